"""An ensemble of minimum spanning trees of jittered points (Carreira-Perpiñán and Zemel)."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut._core import memory
from eigencut._core.blocks import each, map_blocks
from eigencut._core.errors import InputError, check_count, check_positive
from eigencut._core.jit import kernel, plain
from eigencut.geometry.base import Geometry
from eigencut.graphs.base import Affinity
from eigencut.graphs.neighbors import Neighbors
from eigencut.graphs.sparse import SparseGraph
from eigencut.graphs.window.affinity import Window

# A window's far cells lie across edges, and jitter on their scale would wipe the edges out.
_WINDOW_NEIGHBORS = 4


@dataclass(frozen=True)
class SpanningTrees(Affinity):
    """An edge's weight is the share of minimum spanning trees that hold it. It needs no bandwidth.

    Each tree spans a jittered copy of the points, along the base graph's edges. A tree crosses a gap
    once, so groups are linked weakly whatever their density.

    Parameters
    ----------
    base : Neighbors or Window
        The edges that a tree may use. Its `sigma` plays no part.
    n_trees : int
        Trees in the ensemble.
    jitter : float
        The deviation of the uniform noise on each coordinate, relative to the point's mean distance to
        its neighbours; in a window, to the nearest four. In d > 3 dimensions it is scaled by √(3/d).

    References
    ----------
    Carreira-Perpiñán and Zemel.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralClustering, graphs, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, affinity=graphs.SpanningTrees(n_trees=5))
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    base: Neighbors | Window = field(default_factory=Neighbors)
    n_trees: int = 10
    jitter: float = 0.4

    @property
    def allows_projection(self) -> bool:  # type: ignore[override]
        return not isinstance(self.base, Window)

    @property
    def orderless(self) -> bool:  # type: ignore[override]
        return not isinstance(self.base, Window)

    def check(self, n_rows: int) -> None:
        if not isinstance(self.base, Neighbors | Window):
            raise InputError(f"base must be graphs.Neighbors(...) or graphs.Window(...), not {self.base!r}.")
        self.base.check(n_rows)
        check_count("n_trees", self.n_trees)
        check_positive("jitter", self.jitter, zero=True)
        memory.require(
            80 * n_rows * self.n_trees, f"{self.n_trees:,} trees on {n_rows:,} rows", "Lower n_trees."
        )

    def features(self, data: Any) -> Any:
        return self.base.features(data)

    def geometry(self, geometry: Geometry) -> Geometry:
        return self.base.geometry(geometry)

    def build(self, geometry: Geometry) -> SparseGraph:
        n, d = geometry.points.shape
        if isinstance(self.base, Window):
            links, count = window_links(self.base), _WINDOW_NEIGHBORS
        else:
            indices = geometry.neighbors(self.base.n_neighbors).indices
            links, count = neighbor_links(indices), indices.shape[1]
        points = geometry.points[links.rows]
        reach = np.zeros(len(points), np.float32)
        map_blocks(
            lambda b: _mean_distances(points, links, count, b.start, reach[b]), len(points), _block(links, d)
        )
        half_widths = np.float32(self.jitter * np.sqrt(3 * min(1, 3 / d))) * reach[:, None]

        def tree(number: int) -> np.ndarray:
            noise = np.random.default_rng([geometry.seed, 7, number]).random(points.shape, np.float32)
            return spanning_forest(points + half_widths * (2 * noise - 1), links)

        ends = np.concatenate(list(each(tree, range(self.n_trees))))
        counts = sp.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(n, n))
        return SparseGraph.of_matrix((counts + counts.T) / self.n_trees)


class Links(NamedTuple):
    """Node i is linked to i + steps[first[i]:last[i]], in rising order. A grid's nodes all share one list."""

    rows: np.ndarray  # Each node's row, or −1 for the padding round a grid.
    first: np.ndarray
    last: np.ndarray
    steps: np.ndarray


def neighbor_links(indices: np.ndarray) -> Links:
    matrix = SparseGraph.of_neighbors(indices, np.ones(indices.shape)).tocsr().sorted_indices()
    rows, starts = np.arange(len(indices)), matrix.indptr.astype(np.int64)
    return Links(rows, starts[:-1], starts[1:], matrix.indices - np.repeat(rows, np.diff(starts)))


def window_links(window: Window) -> Links:
    stencil = Window(window.shape, window.radius).stencil()
    cells = np.arange(np.prod(window.grid)).reshape(window.grid)
    rows = np.pad(cells, [(radius, radius) for radius in stencil.radii], constant_values=-1)
    steps = (np.argwhere(stencil.logs > -np.inf) - stencil.radii) @ (np.array(rows.strides) // rows.itemsize)
    rows, steps = rows.ravel(), steps[steps != 0]
    return Links(rows, np.zeros_like(rows), np.where(rows < 0, 0, len(steps)), steps)


def spanning_forest(points: np.ndarray, links: Links) -> np.ndarray:
    """The (count, 2) rows at the ends of the minimum spanning forest's edges, by Borůvka's method."""
    n, points = len(points), plain(points, np.float32)
    groups = np.where(links.rows < 0, -1, np.arange(n)).astype(np.int32)
    nearest, squares = np.where(links.rows < 0, -1, np.arange(n)), np.zeros(n, np.float32)
    edges = [np.empty((0, 2), np.int64)]
    while True:
        map_blocks(
            lambda b: _nearest_outside(points, links, groups, b.start, nearest[b], squares[b]),
            n,
            _block(links, points.shape[1]),
        )
        nodes = np.flatnonzero(nearest >= 0)
        if len(nodes) == 0:
            return links.rows[np.concatenate(edges)]
        count = groups.max() + 1
        shortest, chosen = np.full(count, np.inf, np.float32), np.full(count, n * n)
        np.minimum.at(shortest, groups[nodes], squares[nodes])
        nodes = nodes[squares[nodes] == shortest[groups[nodes]]]
        # Equal lengths are ordered by their ends, or components could choose a cycle.
        keys = np.minimum(nodes, nearest[nodes]) * n + np.maximum(nodes, nearest[nodes])
        np.minimum.at(chosen, groups[nodes], keys)
        chosen = np.sort(chosen[chosen < n * n])
        edges.append(np.column_stack(np.divmod(chosen[np.diff(chosen, prepend=-1) > 0], n)))
        joins = sp.coo_array(
            (np.ones(len(edges[-1]), bool), tuple(groups[edges[-1]].T)), shape=(count, count)
        )
        groups[:] = np.r_[connected_components(joins, directed=False)[1], -1][groups]


def _block(links: Links, d: int) -> int:
    return max(1, int(2**24 / (d * max(np.mean(links.last - links.first), 1))))


@kernel
def _square(points: np.ndarray, i: int, j: int) -> np.float32:
    total, low, high = np.float32(0), np.uint64(i), np.uint64(j)
    for axis in range(points.shape[1]):
        total += (points[low, axis] - points[high, axis]) ** 2
    return total


@kernel
def _mean_distances(points: np.ndarray, links: Links, count: int, start: int, out: np.ndarray) -> None:
    """The mean distance to the `count` nearest of each node's neighbours."""
    nearest = np.empty(count, np.float32)
    for i in range(start, start + len(out)):
        found = 0
        for link in range(links.first[i], links.last[i]):
            j = i + links.steps[link]
            square = _square(points, i, j)
            if links.rows[j] >= 0 and (found < count or square < nearest[count - 1]):
                found = min(found + 1, count)
                rank = found - 1
                while rank > 0 and nearest[rank - 1] > square:
                    nearest[rank], rank = nearest[rank - 1], rank - 1
                nearest[rank] = square
        total = 0.0
        for rank in range(found):
            total += np.sqrt(nearest[rank])
        out[i - start] = total / max(found, 1)


@kernel
def _nearest_outside(
    points: np.ndarray, links: Links, groups: np.ndarray, start: int, nearest: np.ndarray, squares: np.ndarray
) -> None:
    """Each node's nearest neighbour in another component, or −1. One still outside is still nearest."""
    steps = links.steps
    for row in range(len(nearest)):
        i = start + row
        own = groups[i]
        if nearest[row] < 0 or groups[nearest[row]] != own:
            continue
        best, shortest = -1, np.float32(np.inf)
        for link in range(links.first[i], links.last[i]):
            j = i + steps[np.uint64(link)]
            if groups[np.uint64(j)] != own and groups[np.uint64(j)] >= 0:
                square = _square(points, i, j)
                if square < shortest:
                    best, shortest = j, square
        nearest[row], squares[row] = best, shortest
