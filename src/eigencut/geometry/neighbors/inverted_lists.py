"""Search by matrix products inside k-means cells: an inverted file."""

import numpy as np
from scipy.spatial import cKDTree

from eigencut._core.blocks import map_blocks
from eigencut._core.jit import filled, helper, in_place, kernel, plain
from eigencut.geometry.neighbors.centres import lloyd, moved_centres

_CHUNK = 96
_EXACT_CELL = 512
_IN_ORDER = 32  # Up to this many of the nearest are kept sorted, by insertion, whose cost is quadratic.
_LANES = 32
_ONE = np.uint64(1)  # Unsigned indices spare numba its test for negative ones.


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
        self._points = points
        self._centres = centres[sizes > 0]
        self._starts = np.r_[0, np.cumsum(sizes[sizes > 0])]
        self.order = np.argsort(homes, kind="stable").astype(np.int32)
        self._members = points[self.order] - centres[homes[self.order]]
        self._norms = np.einsum("ij,ij->i", self._members, self._members)
        self._radii = np.sqrt(np.maximum.reduceat(self._norms, self._starts[:-1]))
        self._exact = exact

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their centres, the points cell by cell, and where each starts. A device visits the same cells."""
        return self._centres, self.order, self._starts

    def adopt_order(self, points: np.ndarray) -> None:
        """Take `points`, the same ones arranged in `order`, as the points."""
        self._points, self.order = points, np.arange(len(points), dtype=np.int32)

    def query(
        self, queries: np.ndarray, count: int, order: np.ndarray | None = None, most_probes: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Indices and squared distances. Taking queries in cell `order` makes the products larger."""
        n_cells = len(self._centres)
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
        map_blocks(search, len(queries), min(size, max(_CHUNK, 2**20 // count)))
        return indices, distances

    def _visit(self, queries: np.ndarray, count: int, n_probes: int) -> tuple[np.ndarray, np.ndarray]:
        if n_probes <= _IN_ORDER:
            probes = _nearest_cells(queries, self._centres, n_probes)
        else:
            scores = np.square(self._centres).sum(axis=1) - 2 * (queries @ self._centres.T)
            probes = plain(np.argsort(scores, axis=1)[:, :n_probes], np.int32)
        cells = self._centres, self._radii, self._starts, self._members, self._norms
        found, squares = _scan(queries, probes, *cells, count)
        _measure(queries, self._points, self.order, found, squares, count)
        return (found, squares) if count <= _IN_ORDER else _in_order(found[:, :count], squares[:, :count])


def _in_order(found: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positive floats are ordered as their bits are, so one sort of 64-bit keys carries the indices along."""
    keys = squares.view(np.uint32).astype(np.uint64)
    keys <<= 32
    keys |= found.view(np.uint32)
    keys.sort(axis=1)
    return keys.astype(np.int32), (keys >> 32).astype(np.uint32).view(np.float32)


@helper
def _insert(found: np.ndarray, squares: np.ndarray, row: int, index: int, square: np.float32) -> None:
    place = np.uint64(found.shape[1] - 1)
    while place > 0 and squares[row, place - _ONE] > square:
        found[row, place], squares[row, place] = found[row, place - _ONE], squares[row, place - _ONE]
        place -= _ONE
    found[row, place], squares[row, place] = index, square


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


@kernel
def _nearest_cells(queries: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    lanes = max(_LANES, count)  # Loops of a constant length would be unrolled, and then not vectorised.
    norms = filled(np.empty(len(centres), np.float32), 0)
    for c in range(len(centres)):
        for axis in range(centres.shape[1]):
            norms[c] += centres[c, axis] * centres[c, axis]
    found = filled(np.empty((len(queries), count), np.int32), 0)
    squares = filled(np.empty((len(queries), count), np.float32), np.inf)
    n_lines, least = -(-len(centres) // lanes), np.empty(lanes, np.float32)
    row = filled(np.empty(n_lines * lanes, np.float32), np.inf)
    hot, hits = np.empty(lanes + 1, np.int32), np.empty(len(row) + 1, np.uint32)
    for first in range(0, len(queries), _CHUNK):
        products = np.dot(queries[first : first + _CHUNK], centres.T)
        for i in range(len(products)):
            for c in range(len(centres)):
                row[c] = norms[c] - np.float32(2) * products[i, c]
            # Each lane's least score, and the `count`-th of those, vectorise. They bound the `count` least.
            for lane in range(lanes):
                least[lane] = np.inf
            for line in range(n_lines):
                for lane in range(lanes):
                    score = row[np.uint64(line * lanes + lane)]
                    least[lane] = score if score < least[lane] else least[lane]
            bound = np.float32(np.inf)
            for lane in range(lanes):
                within = np.int32(0)
                for other in range(lanes):
                    within = np.int32(within + (least[other] <= least[lane]))
                bound = min(bound, least[lane] if within >= count else bound)
            n_hits = np.uint64(0)  # These two lists are made without a branch to mispredict.
            for lane in range(lanes):
                hot[n_hits] = lane
                n_hits += np.uint64(least[lane] <= bound)
            size = np.uint64(0)
            for h in range(n_hits):
                for line in range(n_lines):
                    hits[size] = cell = np.uint64(line * lanes + hot[h])
                    size += np.uint64(row[cell] <= bound)
            for h in range(size):
                if row[hits[h]] < squares[first + i, count - 1]:
                    _insert(found, squares, first + i, hits[h], row[hits[h]])
    return found


@kernel
def _scan(
    queries: np.ndarray,
    probes: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    norms: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Positions in `members` of each query's nearest, or -1 where its cells held too few.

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
    found, held = filled(np.empty((n, room), np.int32), -1), filled(np.empty(n, np.int64), 0)
    squares, farthest = (
        filled(np.empty((n, room), np.float32), np.inf),
        filled(np.empty(n, np.float32), np.inf),
    )
    shifted = np.empty((_CHUNK, d), np.float32)
    rows, lengths = np.empty(_CHUNK, np.int32), np.empty(_CHUNK, np.float32)
    for turn in range(2 * n_cells):
        cell, visit = turn % n_cells, heads[turn]
        first, centre = starts[cell], centres[cell]
        cell_norms = norms[first : starts[cell + 1]]
        while visit >= 0:
            size = 0
            while visit >= 0 and size < _CHUNK:
                i, length = visit % n, np.float32(0)
                query, target = queries[i], shifted[size]
                for axis in range(d):
                    target[axis] = query[axis] - centre[axis]
                    length += target[axis] * target[axis]
                if np.sqrt(length) <= 1.001 * (radii[cell] + np.sqrt(abs(farthest[i]))):
                    rows[size], lengths[size] = i, length
                    size += 1
                visit = following[visit]
            if size == 0:
                continue
            products = np.dot(shifted[:size], members[first : starts[cell + 1]].T)
            for q in range(size):
                i, row = rows[q], products[q]
                bound, hits = farthest[i] - lengths[q], np.int32(0)
                for j in range(len(row)):
                    row[j] = cell_norms[j] - np.float32(2) * row[j]
                    hits = np.int32(hits + (row[j] < bound))
                if hits and room == count:
                    for j in range(len(row)):
                        if row[j] < bound:
                            _insert(found, squares, i, first + j, row[j] + lengths[q])
                            bound = squares[i, count - 1] - lengths[q]
                    farthest[i] = squares[i, count - 1]
                elif hits:
                    own, place, length = np.uint64(i), np.uint64(held[i]), lengths[q]
                    for j in range(len(row)):
                        found[own, place], squares[own, place] = first + j, abs(row[j] + length)
                        place += np.uint64(row[j] < bound)
                        if place == room:
                            farthest[i] = _keep_nearest(found[i], squares[i], room, count)
                            place, bound = np.uint64(count), farthest[i] - length
                    held[i] = place
    for i in range(n):
        if room > count > held[i]:
            found[i, count - 1] = -1  # The place past the last one kept holds whatever was seen last.
        elif held[i] > count:
            _keep_nearest(found[i], squares[i], held[i], count)
    return found, squares


@in_place
def _measure(
    queries: np.ndarray,
    points: np.ndarray,
    order: np.ndarray,
    found: np.ndarray,
    squares: np.ndarray,
    count: int,
) -> None:
    """Turn positions into row numbers, and take distances again by differences, which do not cancel."""
    for i in range(len(queries)):
        if found[i, count - 1] < 0:
            continue
        query = queries[i]
        for rank in range(count):
            index, square = order[found[i, rank]], np.float32(0)
            point = points[index]
            for axis in range(len(query)):
                square += (query[axis] - point[axis]) * (query[axis] - point[axis])
            place = rank
            while place > 0 and count <= _IN_ORDER and squares[i, place - 1] > square:
                found[i, place], squares[i, place] = found[i, place - 1], squares[i, place - 1]
                place -= 1
            found[i, place], squares[i, place] = index, square
