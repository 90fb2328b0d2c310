"""One search interface: a KD-tree in few dimensions, and otherwise cells, or every point on a device."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from eigencut._core.blocks import map_blocks
from eigencut._core.device import current
from eigencut._core.jit import plain
from eigencut.geometry.neighbors.inverted_lists import InvertedLists

_TREE_DIMENSIONS = 6
EXACT_POINTS = 8_000


class Nearest(NamedTuple):
    """For each query, its nearest points in rising order."""

    indices: np.ndarray  # (n, count) int32
    squares: np.ndarray  # (n, count) float32 squared distances

    def first(self, count: int) -> "Nearest":
        return Nearest(plain(self.indices[:, :count]), plain(self.squares[:, :count]))

    def joined(self, other: "Nearest", first: int) -> "Nearest":
        """With the same queries' nearest among other points, which are numbered from `first`."""
        indices, squares = np.c_[self.indices, first + other.indices], np.c_[self.squares, other.squares]
        ranks = np.argsort(squares, axis=1, kind="stable")
        return Nearest(*(np.take_along_axis(x, ranks, 1) for x in (indices, squares)))


def is_exact(points: np.ndarray) -> bool:
    return points.shape[1] <= _TREE_DIMENSIONS or len(points) <= EXACT_POINTS or current() is not None


class Index:
    """Nearest neighbours among float32 points. Approximate only for many points in many dimensions."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = plain(points, np.float32)
        few_dimensions = points.shape[1] <= _TREE_DIMENSIONS
        self._search = (
            cKDTree(self.points, balanced_tree=False)
            if few_dimensions
            else InvertedLists(self.points, len(points) <= EXACT_POINTS)
        )

    @property
    def order(self) -> np.ndarray:
        """The rows in an order that keeps near ones together."""
        return self._search.order if isinstance(self._search, InvertedLists) else self._search.indices

    def arranged(self) -> "Index":
        """An index of `points[order]`. This one is used up."""
        points = self.points[self.order]
        if not isinstance(self._search, InvertedLists):
            return Index(points)
        self.points = points
        self._search.adopt_order(points)
        return self

    def query(
        self, queries: np.ndarray, count: int, order: np.ndarray | None = None, most_probes: int | None = None
    ) -> Nearest:
        """The `count` nearest points to each query, or all the points if they are fewer."""
        count = min(count, len(self.points))
        if isinstance(self._search, InvertedLists):
            if (device := current(len(queries))) is None:
                return Nearest(*self._search.query(queries, count, order, most_probes))
            queries = plain(queries, np.float32)
            indices, squares, doubtful = (
                device.closest(queries, self.points, self._search.cells, most_probes)
                if most_probes and count == 1
                else device.nearest(queries, self.points, count)
            )
            if len(doubtful):  # Where rounding decides, the host's does, so that a saved model agrees.
                indices[doubtful], squares[doubtful] = self._search.query(
                    queries[doubtful], count, None, most_probes
                )
            return Nearest(indices, squares)
        nearest = Nearest(
            np.empty((len(queries), count), np.int32), np.empty((len(queries), count), np.float32)
        )

        def search(block: slice) -> None:
            rows = block if order is None else order[block]
            distances, indices = self._search.query(queries[rows], count)
            nearest.indices[rows] = indices.reshape(-1, count)
            nearest.squares[rows] = np.square(distances).reshape(-1, count)

        map_blocks(search, len(queries), 4096)
        return nearest

    def neighbors(self, count: int) -> Nearest:
        """The `count` nearest other points to each of the index's own."""
        indices, squares = self.query(self.points, count + 1, self.order)
        # Among equal rows, a point may come later than first in its own list, or not at all.
        tied = np.flatnonzero(indices[:, 0] != np.arange(len(indices)))
        rows, ranks = np.nonzero(indices[tied] == tied[:, None])
        indices[tied[rows], ranks] = indices[tied[rows], 0]
        return Nearest(plain(indices[:, 1:]), plain(squares[:, 1:]))
