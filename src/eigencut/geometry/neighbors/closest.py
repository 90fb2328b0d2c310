"""One near point for each of very many queries, several times faster than a full search."""

import numpy as np
from scipy.spatial import cKDTree

from eigencut._core.device import on_host
from eigencut._core.jit import filled, kernel, plain
from eigencut.geometry.neighbors.centres import lloyd
from eigencut.geometry.neighbors.index import Index

_TREE_DIMENSIONS = 6
_LEAF = 16
_PROBES = 4
_CANCELLED = 1e-3  # Of a squared length. Products in float32 cannot rank squared distances far below it.


class Closest:
    """Exact in up to three dimensions, and nearly so above. Each of the points finds itself.

    The last `n_added` are searched apart, so that they change no answer but those that they win.
    """

    def __init__(self, points: np.ndarray, n_added: int = 0) -> None:
        few_dimensions, first = points.shape[1] <= _TREE_DIMENSIONS, points[: len(points) - n_added]
        with on_host():  # A loaded model must rebuild the same cells, to give fitted rows their labels.
            self._search = _Tree(first) if few_dimensions else Index(first)
        self._added = Added(points, n_added) if n_added else None

    def query(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Indices and squared distances."""
        if isinstance(self._search, _Tree):
            indices, squares = self._search.query(queries)
        else:
            indices, squares = (x[:, 0] for x in self._search.query(queries, 1, most_probes=_PROBES))
        if self._added is None:
            return indices, squares
        added, gaps = self._added.query(queries)
        return np.where(gaps <= squares, added, indices), np.minimum(gaps, squares)


class Added:
    """The nearest of the last `count` points."""

    def __init__(self, points: np.ndarray, count: int) -> None:
        self._points, self._first = points[-count:], len(points) - count
        self._tree, self._blurs = cKDTree(self._points), _CANCELLED * np.vecdot(self._points, self._points)

    def query(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        indices = lloyd(queries, self._points, steps=0).labels
        steps = queries - self._points[indices]
        squares = np.vecdot(steps, steps)
        close = np.flatnonzero(squares < self._blurs[indices])
        distances, indices[close] = self._tree.query(queries[close])
        squares[close] = distances**2
        return indices + self._first, squares


class _Tree:
    """A balanced KD-tree in arrays. Node 1 is the root, and node i has the children 2i and 2i + 1."""

    def __init__(self, points: np.ndarray) -> None:
        n, d = points.shape
        depth = ((n - 1) // _LEAF).bit_length()
        order = np.arange(-(-n // 2**depth) * 2**depth, dtype=np.int32) % n  # Repeats fill the leaves evenly.
        columns = plain(points.T, np.float32)
        axes, cuts = np.zeros(2**depth, np.int32), np.zeros(2**depth, np.float32)
        boxes = np.zeros((2 ** (depth + 1), 2, d), np.float32)
        for level in range(depth + 1):
            nodes, order = slice(2**level, 2 ** (level + 1)), order.reshape(2**level, -1)
            values = columns[:, order]
            boxes[nodes, 0], boxes[nodes, 1] = values.min(axis=2).T, values.max(axis=2).T
            if level < depth:
                axes[nodes] = (boxes[nodes, 1] - boxes[nodes, 0]).argmax(axis=1)
                along, middle = values[axes[nodes], np.arange(2**level)], order.shape[1] // 2
                ranks = np.argpartition(along, middle, axis=1)
                cuts[nodes] = along[np.arange(2**level), ranks[:, middle]]
                order = np.take_along_axis(order, ranks, axis=1)
        members = np.pad(order, ((0, 0), (0, _LEAF - order.shape[1])), mode="edge")
        self._arrays = axes, cuts, boxes, plain(columns[:, members].swapaxes(0, 1)), plain(members)
        # A branch is skipped unless it could hold a point this many times nearer, in squared distance.
        self._slack = np.float32(1 if d <= 3 else 3)

    def query(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _descend(plain(queries, np.float32), *self._arrays, self._slack)


@kernel
def _descend(
    queries: np.ndarray,
    axes: np.ndarray,
    cuts: np.ndarray,
    boxes: np.ndarray,
    leaves: np.ndarray,
    members: np.ndarray,
    slack: np.float32,
) -> tuple[np.ndarray, np.ndarray]:
    n, d = queries.shape
    found, squares = filled(np.empty(n, np.int32), 0), np.empty(n, np.float32)
    waiting, gaps, distances = np.empty(64, np.uint32), np.empty(64, np.float32), np.empty(_LEAF, np.float32)
    n_leaves = np.uint32(len(leaves))
    for i in range(n):
        best, waiting[0], gaps[0], height = np.float32(np.inf), 1, 0, 1
        while height:
            height -= 1
            if gaps[height] * slack >= best:
                continue
            node, outside = waiting[height], np.float32(0)
            for axis in range(d):
                value = queries[i, axis]
                gap = value - min(max(value, boxes[node, 0, axis]), boxes[node, 1, axis])
                outside += gap * gap
            if outside * slack >= best:
                continue
            while node < n_leaves:
                gap = queries[i, np.uint32(axes[node])] - cuts[node]
                node = np.uint32(2 * node + (gap >= 0))
                waiting[height], gaps[height] = node ^ 1, gap * gap
                height += 1
            leaf = np.uint32(node - n_leaves)
            for slot in range(_LEAF):
                distances[slot] = 0
            for axis in range(d):
                value = queries[i, axis]
                for slot in range(_LEAF):
                    distances[slot] += (leaves[leaf, axis, slot] - value) * (leaves[leaf, axis, slot] - value)
            # Positive floats are ordered as their bits are, and the last four can carry the slot.
            least = np.int32(2**31 - 1)
            for slot in range(_LEAF):
                least = min(least, np.int32(np.float32(distances[slot]).view(np.int32) & -_LEAF | slot))
            if distances[least & (_LEAF - 1)] < best:
                best, found[i] = distances[least & (_LEAF - 1)], members[leaf, least & (_LEAF - 1)]
        squares[i] = best
    return found, squares
