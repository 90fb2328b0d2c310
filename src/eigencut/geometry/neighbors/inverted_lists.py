"""Search by matrix products inside k-means cells: an inverted file."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from eigencut._core.blocks import map_blocks
from eigencut._core.jit import filled, helper, in_place, kernel, plain, prefetch
from eigencut._core.simd import COLUMNS, LANES, ROWS, at_most, bit_count, insert, lowest_bit, multiply
from eigencut.geometry.neighbors.centres import lloyd, moved_centres

_EXACT_CELL = 512
_IN_ORDER = COLUMNS  # Up to this many of the nearest are kept sorted, by insertion.
_LARGEST = np.finfo(np.float32).max
_ONE = np.uint64(1)  # Unsigned indices spare numba its test for negative ones.


class _Cells(NamedTuple):
    """Points about their cells' centres, in panels for `multiply`: −2 x, and then |x|²."""

    centres: np.ndarray
    radii: np.ndarray
    starts: np.ndarray  # Each cell's first panel.
    panels: np.ndarray
    members: np.ndarray  # The point in each column of the panels.

    @classmethod
    def of(cls, points: np.ndarray, centres: np.ndarray, sizes: np.ndarray, order: np.ndarray) -> "_Cells":
        """`order` lists the points cell by cell."""
        counts, d = -(-sizes // COLUMNS), points.shape[1]
        starts, homes = np.r_[0, counts.cumsum()], np.repeat(np.arange(len(sizes)), counts)
        members = np.full((starts[-1], COLUMNS), -1, np.int32)
        blanks_before = COLUMNS * starts[:-1] - (sizes.cumsum() - sizes)
        members.ravel()[np.arange(len(order)) + blanks_before.repeat(sizes)] = order
        # A vector that straddles two cache lines is read half as fast.
        room = np.empty(members.size * (d + 1) + 16, np.float32)
        panels = room[-room.ctypes.data // 4 % 16 :][: members.size * (d + 1)].reshape(-1, d + 1, COLUMNS)

        def pack(some: slice) -> np.ndarray:
            shifted, is_blank = points[members[some]] - centres[homes[some], None], members[some] < 0
            shifted[is_blank] = 0
            norms = np.einsum("pij,pij->pi", shifted, shifted)
            np.multiply(shifted.swapaxes(1, 2), -2, out=panels[some, :-1])
            panels[some, -1] = np.where(is_blank, np.inf, norms)
            return norms.max(axis=1)

        widest = np.concatenate(map_blocks(pack, len(panels), 2**13 // d))
        return cls(
            centres, np.sqrt(np.maximum.reduceat(widest, starts[:-1])), starts, panels, members.ravel()
        )


class InvertedLists:
    """A query visits its nearest cells; with `exact`, every cell that could hold a neighbour.

    Products are taken about each cell's own centre, so float32 stays accurate far from the origin.
    """

    def __init__(self, points: np.ndarray, exact: bool) -> None:
        n = len(points)
        n_cells = -(-n // _EXACT_CELL) if exact else int(2 * np.sqrt(n))
        # The index depends on the points alone, so a loaded model rebuilds the same one.
        sample = points[np.random.default_rng(0).choice(n, min(n, 20 * n_cells), replace=False)]
        centres = moved_centres(sample, sample[:n_cells], steps=3)
        # Cells that are numbered close together should lie close together.
        centres = centres[cKDTree(centres, leafsize=2).indices]
        homes = lloyd(points, centres, steps=0).labels
        sizes = np.bincount(homes, minlength=n_cells)
        centres, sizes = centres[sizes > 0], sizes[sizes > 0]
        self.order = np.argsort(homes, kind="stable").astype(np.int32)
        self._points, self._exact, self._sizes = points, exact, sizes
        self._cells = _Cells.of(points, centres, sizes, self.order)
        self._centres = _Cells.of(centres, 0 * centres[:1], np.array([len(sizes)]), np.arange(len(sizes)))

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their centres, the points cell by cell, and where each starts. A device visits the same cells."""
        return self._cells.centres, self.order, np.r_[0, self._sizes.cumsum()]

    def adopt_order(self, points: np.ndarray) -> None:
        """Take `points`, the same ones arranged in `order`, as the points."""
        self._points, self.order = points, np.arange(len(points), dtype=np.int32)
        self._cells.members[self._cells.members >= 0] = self.order

    def query(
        self, queries: np.ndarray, count: int, order: np.ndarray | None = None, most_probes: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Indices and squared distances. Taking queries in cell `order` makes the products larger."""
        n_cells = len(self._cells.centres)
        n_probes = (
            n_cells
            if self._exact
            else min(n_cells, 9 + count * n_cells // len(self._points) * 8 + count // 8)
        )
        n_probes = min(n_probes, most_probes or n_probes)
        indices = np.empty((len(queries), count), np.int32)
        distances = np.empty((len(queries), count), np.float32)

        def search(block: slice) -> None:
            rows = block if order is None else order[block]
            chunk = plain(queries[rows])
            found, squares = self._visit(chunk, count, n_probes)
            short = np.flatnonzero(found[:, -1] < 0)  # The cells visited held too few points.
            if len(short):
                found[short], squares[short] = self._visit(chunk[short], count, n_cells)
            indices[rows], distances[rows] = found, squares

        size = 32_768 if most_probes else 4096 if len(queries) > 8192 else 512
        map_blocks(search, len(queries), min(size, max(96, 2**20 // count)))
        return indices, distances

    def _visit(self, queries: np.ndarray, count: int, n_probes: int) -> tuple[np.ndarray, np.ndarray]:
        only_cell = np.zeros((len(queries), 1), np.int32)
        probes = _in_order(*_scan(queries, only_cell, *self._centres, n_probes), n_probes)[0]
        found, squares = _scan(queries, probes, *self._cells, count)
        _measure(queries, self._points, found, squares, count)
        return _in_order(found, squares, count)


def _in_order(found: np.ndarray, squares: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Positive floats are ordered as their bits are, so one sort of 64-bit keys carries the indices along."""
    if count <= _IN_ORDER:
        return found, squares
    found, squares = found[:, :count], squares[:, :count]
    keys = squares.view(np.uint32).astype(np.uint64)
    keys <<= 32
    keys |= found.view(np.uint32)
    keys.sort(axis=1)
    return keys.astype(np.int32), (keys >> 32).astype(np.uint32).view(np.float32)


@helper
def _keep_nearest(found: np.ndarray, squares: np.ndarray, size: int, count: int) -> np.float32:
    """Move the `count` least of the first `size` to the front, in any order, and return a bound on them.

    The bound comes from a bisection on the floats' bits: counting vectorises, and a partition does not.
    """
    bits = squares.view(np.int32)
    low, high, below = (
        np.int32(2**31 - 1),
        np.int32(0),
        np.int32(0),
    )  # Of the bits, `below` are less than `low`.
    for j in range(size):
        low, high = min(low, bits[j]), max(high, bits[j])
    while low < high:
        middle, within = np.int32(low + (high - low) // 2), np.int32(0)
        for j in range(size):
            within = np.int32(within + (bits[j] <= middle))
        if within < count:
            low, below = np.int32(middle + 1), within
        else:
            high = middle
    kept, ties = np.uint64(0), count - below
    for j in range(size):
        value = bits[j]
        found[kept], bits[kept] = found[j], value
        ties -= value == high
        kept += np.uint64((value < high) | ((value == high) & (ties >= 0)))
    return np.int32(high).view(np.float32)


@helper
def _bound(scores: np.ndarray, row: int, width: int, count: int, least: np.ndarray) -> np.float32:
    """On a row's `count` least scores: the `count`-th among each lane's least, which vectorises."""
    for lane in range(len(least)):
        least[lane] = np.inf
    for first in range(0, width, LANES):
        for lane in range(len(least)):
            score = scores[row, np.uint64(first + lane)]
            least[lane] = score if score < least[lane] else least[lane]
    bound, lanes = _LARGEST, at_most(least, 0, _LARGEST)
    while lanes:
        trial = least[lowest_bit(lanes)]
        within = at_most(least, 0, trial)
        is_enough = bit_count(within) >= count
        bound, lanes = (
            trial if is_enough else bound,
            lanes & (lanes - _ONE) & (within if is_enough else ~within),
        )
    return bound


@kernel
def _scan(
    queries: np.ndarray,
    probes: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    starts: np.ndarray,
    panels: np.ndarray,
    members: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's nearest members, or -1 where its cells held too few.

    Few neighbours are kept in order. Many are gathered in rows twice as wide, which are thinned when full.
    """
    n, d = queries.shape
    n_cells = len(centres)
    # Visits are grouped by cell. Each query's own cell goes first: it sets a bound that few others beat.
    heads = filled(np.empty(2 * n_cells, np.int32), -1)
    following = np.empty(probes.size, np.int32)
    for i in range(n):
        for rank in range(probes.shape[1]):
            turn, visit = probes[i, rank] + (n_cells if rank else 0), rank * n + i
            following[visit], heads[turn] = heads[turn], visit
    room = count if count <= _IN_ORDER else 2 * count
    # `insert` reads past the last row's end.
    found, held = filled(np.empty((n + COLUMNS, room), np.int32), -1), filled(np.empty(n, np.int64), 0)
    squares = filled(np.empty((n + COLUMNS, room), np.float32), np.inf)
    farthest = filled(np.empty(n, np.float32), np.inf)
    stride = 0
    for cell in range(n_cells):
        stride = max(stride, (starts[cell + 1] - starts[cell]) * COLUMNS + LANES)
    shifted, scores = filled(np.empty((ROWS, d), np.float32), 0), np.empty((ROWS, stride), np.float32)
    rows, lengths, least = np.empty(ROWS, np.int32), np.empty(ROWS, np.float32), np.empty(LANES, np.float32)
    for turn in range(2 * n_cells):
        cell, visit = turn % n_cells, heads[turn]
        first, width = starts[cell], (starts[cell + 1] - starts[cell]) * COLUMNS
        for q in range(ROWS):
            for j in range(COLUMNS):
                scores[q, np.uint64(width + j)] = np.inf
        while visit >= 0:
            size = 0
            while visit >= 0 and size < ROWS:
                own, length = np.uint32(visit) % np.uint32(n), np.float32(0)
                visit = following[visit]
                for axis in range(0, d, 16):
                    prefetch(queries, np.uint32(visit) % np.uint32(n) * d + axis)
                for axis in range(d):
                    step = queries[own, axis] - centres[cell, axis]
                    shifted[np.uint64(size), axis], length = step, length + step * step
                rows[size], lengths[size] = own, length
                size += np.sqrt(length) <= 1.001 * (radii[cell] + np.sqrt(abs(farthest[own])))
            for panel in range(first, starts[cell + 1] * (size > 0)):
                multiply(shifted, panels, panel, scores, (panel - first) * COLUMNS)
            for q in range(size):
                own, length = np.uint32(rows[q]), lengths[q]
                bound = farthest[own] - length
                bound = bound if bound < np.inf else _bound(scores, q, width, count, least)
                for line in range(0, width, LANES):
                    hits = at_most(scores, q * stride + line, bound)
                    while hits:
                        place, hits = np.uint64(line + lowest_bit(hits)), hits & (hits - _ONE)
                        member = members[np.uint64(first * COLUMNS) + place]
                        square = scores[q, place] + length
                        if room == count:
                            insert(squares, found, own * room, count, square, member)
                        elif square < farthest[own]:
                            found[own, held[own]], squares[own, held[own]] = member, abs(square)
                            held[own] += 1
                            if held[own] == room:
                                farthest[own] = _keep_nearest(found[own], squares[own], room, count)
                                held[own] = count
                if room == count:
                    farthest[own] = squares[own, count - 1]
    for i in range(n):
        if held[i] > count:
            _keep_nearest(found[i], squares[i], held[i], count)
    return found[:n], squares[:n]


@in_place
def _measure(
    queries: np.ndarray,
    points: np.ndarray,
    found: np.ndarray,
    squares: np.ndarray,
    count: int,
) -> None:
    """Take the distances again by differences, which do not cancel."""
    for i in range(len(queries)):
        if found[i, count - 1] < 0:
            continue
        query = queries[i]
        for rank in range(count):
            index, square = found[i, rank], np.float32(0)
            point = points[index]
            for axis in range(len(query)):
                square += (query[axis] - point[axis]) * (query[axis] - point[axis])
            place = rank
            while place > 0 and count <= _IN_ORDER and squares[i, place - 1] > square:
                found[i, place], squares[i, place] = found[i, place - 1], squares[i, place - 1]
                place -= 1
            found[i, place], squares[i, place] = index, square
