"""Clusters as peaks of the density, for data of so few dimensions that a density can be estimated.

A cut across a thin shape severs few edges, so no cut objective tells it from a valley. Single linkage on
mutual reachability (Campello, Moulavi and Sander) joins peaks at their saddles, and each join is scored by
how far the lesser side stands above it, against what chance gives.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut._core.jit import kernel, plain
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.outliers import SMALLEST_GROUP, crowds, within_group
from eigencut.geometry.space import unit_rows

MOST_DIMENSIONS = 3
_SMOOTHING = 16  # Neighbours in a density. More blur narrow gaps, and fewer make peaks of noise.
_GAP = (
    1.5  # An edge's squared length counts this much, against its ends' mean squared distance to neighbours.
)
# The mean log-density above a saddle that even noise reaches: in a plane however large the side, and more
# for a side of few points.
_PERCOLATION, _LUCK = 0.25, 1.5
_BRIDGE_POINTS = 1_000  # Of a component. A gap that no neighbour crosses is too wide to need more.
#: Significances: of a peak worth considering, of one that no noise gives, and past which more says nothing.
LIKELY, PROVEN, _CERTAIN = 0.6, 2.5, 4.0


@dataclass(frozen=True, eq=False)
class DensityTree:
    """A spanning tree, with the most significant saddle first."""

    edges: np.ndarray  # (n − 1, 2)
    significance: np.ndarray  # About 1 for the highest peaks of noise.
    shares: np.ndarray  # Of all rows, on the smaller side.

    def counts(self) -> list[int]:
        """Numbers of peaks, best first: those after which the significance falls the most."""
        likely = np.flatnonzero(self.significance[:-1] > LIKELY)
        falls = np.minimum(self.significance[likely], _CERTAIN) / np.maximum(
            self.significance[likely + 1], 1e-3
        )
        return [int(count) for count in likely[np.argsort(-falls, kind="stable")] + 2]

    def labels(self, n_clusters: int, least_share: float) -> np.ndarray:
        """Where there are more peaks than clusters, those that hold `least_share` of the rows come first."""
        order = np.argsort((self.significance <= 1) | (self.shares < least_share), kind="stable")
        return _components(self.edges[order[n_clusters - 1 :]], len(self.edges) + 1)


def density_tree(geometry: Geometry) -> DensityTree | None:
    """None where there are too many dimensions or too few points."""
    n = len(geometry)
    count = min(_SMOOTHING, n // 6)
    if count < 4 or _spanned(geometry.points) > MOST_DIMENSIONS:
        return None
    nearest = geometry.neighbors(_SMOOTHING)
    squares = np.maximum(nearest.squares, 1e-30, dtype=np.float64)
    # Within d dimensions, the number of neighbours grows as the d-th power of the distance.
    growth = np.log(squares[:, count - 1] / squares[:, count // 4]) / (2 * np.log(count / (count // 4 + 1)))
    spacing = squares[:, :count].mean(axis=1, where=within_group(nearest)[:, :count])
    rows = np.ones(n) if geometry.weights is None else geometry.weights.astype(np.float64)
    # Equal rows are density: they shrink the spacing as that many scattered ones would.
    shrink = ((rows + rows[nearest.indices[:, :count]].sum(axis=1)) / (count + 1)) ** (-2 * growth.mean())
    spacing[crowds(nearest, rows)] = np.median(spacing)
    edges = np.column_stack([np.repeat(np.arange(n), squares.shape[1]), nearest.indices.ravel()])
    edges = np.r_[edges, _bridges(geometry.points, edges)]
    lengths = np.r_[
        squares.ravel(), np.square(np.subtract(*geometry.points[edges[squares.size :].T])).sum(axis=1)
    ]
    spacing *= shrink
    levels = np.maximum(spacing[edges].max(axis=1), _GAP * lengths * shrink[edges].max(axis=1))
    order = np.lexsort((lengths, levels))
    sums = np.column_stack([np.ones(n), np.log(spacing) / 2, np.clip(growth, 0.1, 1.5), rows])
    joins, sides = _link(plain(edges[order], np.int64), sums)
    points, heights, growths, rows = np.moveaxis(sides, 2, 0)
    dimensions = np.maximum(points / growths, 1)
    heights = dimensions * (np.log(levels[order[joins], None]) / 2 - heights / points)
    # Along a line one chance gap parts the data, and in space a whole wall of them is needed.
    significance = (heights / (_PERCOLATION * (2 / dimensions) ** 2 + _LUCK / np.sqrt(rows))).min(axis=1)
    # A few outliers are no peak of their own, but may be all that is left for a given k.
    significance = np.minimum(significance, np.where(rows.min(axis=1) < SMALLEST_GROUP, LIKELY, np.inf))
    ranks = np.argsort(-significance, kind="stable")
    return DensityTree(
        edges[order[joins[ranks]]], significance[ranks], rows.min(axis=1)[ranks] / rows[-1].sum()
    )


def _spanned(points: np.ndarray) -> int:
    """The dimensions in use: constant and repeated columns add none."""
    sample = points[:: -(-len(points) // 256)]
    return int(np.linalg.matrix_rank(unit_rows(sample - sample[0]), rtol=1e-4))


def _components(edges: np.ndarray, n: int) -> np.ndarray:
    links = sp.csr_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(n, n))
    return connected_components(links, directed=False)[1]


def _bridges(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Short edges that connect the components of the neighbours' graph, by Borůvka's method."""
    parts, found = _components(edges, len(points)), np.empty((0, 2), np.int64)
    order, sizes = np.argsort(parts, kind="stable"), np.bincount(parts)
    ranks = np.arange(len(parts)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    nodes = order[ranks % np.repeat(1 + sizes // _BRIDGE_POINTS, sizes) == 0]
    points, parts = points[nodes], parts[nodes]
    while parts.any():
        ends, squares = np.zeros(len(nodes), np.int64), np.full(len(nodes), np.inf)
        # Any two parts differ in some bit of their numbers, so a few searches find the nearest other part.
        for bit, side in product(range(int(parts.max()).bit_length()), (0, 1)):
            own, other = (np.flatnonzero((parts >> bit) % 2 == value) for value in (side, 1 - side))
            indices, distances = (column[:, 0] for column in Index(points[other]).query(points[own], 1))
            closer = distances < squares[own]
            ends[own[closer]], squares[own[closer]] = other[indices[closer]], distances[closer]
        order = np.lexsort((squares, parts))
        starts = order[np.unique(parts[order], return_index=True)[1]]
        found = np.r_[found, np.column_stack([starts, ends[starts]])]
        parts = _components(parts[found], parts.max() + 1)[parts]
    return nodes[found]


@kernel
def _link(edges: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Kruskal's method on sorted edges: those that join two parts, and each part's `sums` as they do."""
    n, count = len(sums), 0
    parents, joins, sides = np.arange(n), np.empty(n - 1, np.int64), np.empty((n - 1, 2, sums.shape[1]))
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        while parents[a] != a:
            parents[a] = a = parents[parents[a]]
        while parents[b] != b:
            parents[b] = b = parents[parents[b]]
        if a != b:
            for column in range(sums.shape[1]):
                sides[count, 0, column], sides[count, 1, column] = sums[a, column], sums[b, column]
                sums[a, column] += sums[b, column]
            parents[b], joins[count], count = a, edge, count + 1
    return joins[:count], sides[:count]
