"""The sliding-window graph as an operator: a sum over tiles, with no weight stored."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice

import numpy as np
import scipy.sparse as sp

from eigencut._core.blocks import each
from eigencut._core.jit import plain
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs.base import Graph
from eigencut.graphs.window import kernels
from eigencut.graphs.window.stencil import Box, Stencil, Tile

_FARTHEST = 1e18  # Its square is finite in float32.


class WindowGraph(Graph):
    """w = stencil × exp(−‖Δcolour‖² / 2σ²) between the cells of a grid, in C order.

    `colours` is (frames, rows, columns, channels). Cells where `inside` is false have no links. With `own`,
    the graph holds only the links from those cells to later ones, so that the graphs of a grid's parts,
    each with its halo, sum to the whole.
    """

    tolerance = 1e-5

    def __init__(
        self,
        colours: np.ndarray,
        stencil: Stencil,
        sigma: float,
        inside: np.ndarray | None = None,
        own: Box = (slice(None),) * 3,
    ) -> None:
        scale = np.float32(min(np.sqrt(0.5 / np.log(2)) / sigma, _FARTHEST))
        with np.errstate(over="ignore"):
            self._colours = plain(np.clip(colours * scale, -_FARTHEST, _FARTHEST), np.float32)
        if inside is not None:
            self._colours[~inside, 0] = np.inf
        self.shape = colours.shape[0], colours.shape[1], colours.shape[2]
        self.n_nodes = int(np.prod(self.shape))
        self._layout, self._tiles = stencil.layout, stencil.tiles(self.shape, own)
        self._logs = stencil.logs

    @cached_property
    def _degrees(self) -> np.ndarray:
        return self.matmat(np.ones((self.n_nodes, 1), np.float32))[:, 0].astype(np.float64)

    def matmat(self, values: np.ndarray) -> np.ndarray:
        grid = values.reshape(*self.shape, -1)
        out = np.zeros(grid.shape, values.dtype)

        def multiply(tile: Tile) -> np.ndarray:
            part = self._cut(values, tile)
            return kernels.multiply(plain(self._colours[tile.box]), tile.own, self._layout, part)

        for tile, part in zip(self._tiles, each(multiply, self._tiles), strict=True):
            out[tile.box] += part.reshape(out[tile.box].shape)
        return out.reshape(values.shape)

    def rows(self, nodes: np.ndarray) -> sp.csr_array:
        weights, targets = [], []
        for cell in zip(*np.unravel_index(nodes, self.shape), strict=True):
            reach = [at + np.arange(n) - n // 2 for at, n in zip(cell, self._logs.shape, strict=True)]
            kept = [(axis >= 0) & (axis < n) for axis, n in zip(reach, self.shape, strict=True)]
            box = np.ix_(*(axis[keep] for axis, keep in zip(reach, kept, strict=True)))
            with np.errstate(invalid="ignore", over="ignore"):  # Cells outside the picture are infinite.
                squares = np.square(self._colours[box] - self._colours[cell]).sum(axis=3)
            row, places = np.exp2(self._logs[np.ix_(*kept)] - squares), np.ravel_multi_index(box, self.shape)
            linked = (row > 1e-30) & (places != np.ravel_multi_index(cell, self.shape))
            weights.append(row[linked])
            targets.append(np.extract(linked, places))
        entries = np.concatenate(weights), np.concatenate(targets), np.cumsum([0, *map(len, targets)])
        return sp.csr_array(entries, shape=(len(nodes), self.n_nodes))

    def project(self, coding: Coding) -> sp.csr_array:
        return self.sums(coding)[0]

    def reduce(self, coding: Coding) -> tuple[sp.csr_array, sp.csr_array]:
        affinity, mass = self.sums(coding)
        return mass - affinity, mass

    def sums(self, coding: Coding) -> tuple[sp.csr_array, sp.csr_array]:
        """Z'WZ and Z'DZ in one pass, which gives the degrees too."""
        m, degrees = coding.n_landmarks, np.zeros(self.shape)

        def reduce(tile: Tile) -> tuple[np.ndarray, sp.csr_array]:
            indices, shares = self._cut(coding.indices, tile), self._cut(coding.weights, tile)
            met = np.zeros(m, bool)
            met[indices] = True
            names = np.flatnonzero(met)
            local = Coding((np.cumsum(met, dtype=np.int32) - 1)[indices], shares, len(names))
            part, half = kernels.project(
                plain(self._colours[tile.box]), tile.own, self._layout, local.indices, shares, len(names)
            )
            return part, sp.vstack([_renamed(half, names, m), _renamed(local.gram(part), names, m)], "csr")

        def parts() -> Iterable[sp.csr_array]:
            for tile, (part, stacked) in zip(self._tiles, each(reduce, self._tiles), strict=True):
                degrees[tile.box] += part.reshape(degrees[tile.box].shape)
                yield stacked

        total = _total(parts(), (2 * m, m))
        vars(self).setdefault("_degrees", degrees.ravel())
        return sp.csr_array(total[:m] + total[:m].T), total[m:]

    def _cut(self, rows: np.ndarray, tile: Tile) -> np.ndarray:
        return plain(rows.reshape(*self.shape, -1)[tile.box]).reshape(-1, rows.shape[1])


def _renamed(square: np.ndarray, names: np.ndarray, m: int) -> sp.csr_array:
    """`square` as the rows and columns `names` of an m × m matrix."""
    filled = square != 0
    counts = np.zeros(m + 1, np.int32)
    counts[names + 1] = np.count_nonzero(filled, axis=1)
    columns = np.broadcast_to(names.astype(np.int32), square.shape)[filled]
    return sp.csr_array((square[filled], columns, np.cumsum(counts, dtype=np.int32)), shape=(m, m))


def _total(parts: Iterable[sp.csr_array], shape: tuple[int, int]) -> sp.csr_array:
    """The sum, in batches: an addition costs as much as the larger of its terms."""
    parts, total = iter(parts), sp.csr_array(shape)
    while batch := list(islice(parts, 8)):
        total = total + sum(batch[1:], batch[0])
    return total
