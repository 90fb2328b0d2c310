"""The density of the points over the supernodes, and the spanning tree that joins its peaks at their saddles.

A cut across a thin shape severs few edges, so no cut objective tells it from a valley. Single linkage on
mutual reachability (Campello, Moulavi and Sander) does. A peak is scored by how far it stands above its
saddle, against what chance gives.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from eigencut._core.jit import filled, kernel, plain
from eigencut._core.union_find import linked
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.outliers import SMALLEST_GROUP, crowds, within_group
from eigencut.partition.moments import summed

#: Neighbours in a density. More blur narrow gaps, and fewer make peaks of noise.
SMOOTHING = 16
_GAP = (
    1.5  # An edge's squared length counts this much, against its ends' mean squared distance to neighbours.
)
# The mean log-density above a saddle that even noise reaches: in a plane however large the side, and more
# for a side of few points.
_PERCOLATION, _LUCK = 0.25, 1.5
_PIERS = 1_000  # Supernodes among which bridges are sought, besides one of each part.


@dataclass(frozen=True, eq=False)
class Density:
    """A level is the log of a distance between neighbours, so the lowest are the densest."""

    sums: np.ndarray  # (m, 4) over each supernode's nodes: 1, the level, 1 / the local dimension, the rows.
    edges: np.ndarray  # (e, 2) between supernodes, by rising level.
    levels: np.ndarray  # (e,)
    joins: np.ndarray  # The m − 1 edges of the spanning tree, the most significant saddle first.
    significance: np.ndarray  # (m − 1,): about 1 for the highest peaks of noise.
    smaller: np.ndarray  # (m − 1,): the rows on the smaller side.
    peaks: np.ndarray  # (m − 1, 2): the densest supernode on each side.

    @property
    def dimension(self) -> float:
        """The intrinsic dimension of the points."""
        return float(self.sums[:, 0].sum() / self.sums[:, 2].sum())

    @cached_property
    def usual_level(self) -> float:
        """The median over the spanning tree."""
        return float(np.median(self.levels[self.joins]))

    def parts(self, cut: np.ndarray) -> np.ndarray:
        """The supernodes' labels, once the tree has lost the joins `cut`."""
        return _components(self.edges[np.delete(self.joins, cut)], len(self.sums))

    def saddles(self, labels: np.ndarray) -> np.ndarray:
        """The level of each cluster's densest border."""
        return _saddles(self.edges, self.levels, plain(labels, np.int32), int(labels.max()) + 1)

    def prominence(self, labels: np.ndarray, saddles: np.ndarray) -> np.ndarray:
        """How significantly each cluster stands above its saddle."""
        is_above = self.sums[:, 1] < saddles[labels] * self.sums[:, 0]
        above = summed(self.sums, labels, is_above.astype(np.float64), len(saddles))
        return _significance(above, saddles)


def density_of(geometry: Geometry, groups: np.ndarray) -> Density:
    n, m = len(geometry), int(groups.max()) + 1
    nearest, count = geometry.neighbors(SMOOTHING), min(SMOOTHING, max(n // 6, 2), n - 1)
    squares = np.maximum(nearest.squares, np.float32(1e-30))
    # Within d dimensions, the number of neighbours grows as the d-th power of the distance.
    growth = np.log(squares[:, count - 1] / squares[:, count // 4]) / (
        2 * np.log(max(count, 2) / (count // 4 + 1))
    )
    spacing = squares[:, :count].mean(axis=1, where=within_group(nearest)[:, :count], dtype=np.float64)
    rows, shrink = np.ones(n), np.ones(n)
    if geometry.weights is not None:
        # Equal rows are density: they shrink the spacing as that many scattered ones would.
        rows = geometry.weights.astype(np.float64)
        shrink = ((rows + rows[nearest.indices[:, :count]].sum(axis=1)) / (count + 1)) ** (-2 * growth.mean())
        spacing[crowds(nearest, rows)] = np.median(spacing)
    spacing *= shrink
    sums = summed(
        np.c_[np.ones(n), np.log(spacing) / 2, np.clip(growth, 0.02, 1.5), rows], groups, np.ones(n), m
    )
    members = np.argsort(groups, kind="stable").astype(np.int32)
    edges, lengths = _borders(nearest.indices, squares, spacing, shrink, plain(groups, np.int32), members, m)
    bridges, gaps = _bridges(geometry.points, groups, _components(edges, m))
    edges, lengths = np.r_[edges, bridges].astype(np.int32), np.r_[lengths, _GAP * gaps + 1e-30]
    own = sums[:, 1] / sums[:, 0]
    levels = np.maximum(np.log(lengths) / 2, own[edges].max(axis=1))
    order = np.lexsort((lengths, levels))
    edges, levels = edges[order], levels[order]
    joins, sides, peaks = _link(edges, sums.copy(), own)
    significance = _significance(sides, levels[joins, None]).min(axis=1)
    ranks = np.argsort(-significance, kind="stable")
    smaller = sides[:, :, 3].min(axis=1)
    return Density(sums, edges, levels, joins[ranks], significance[ranks], smaller[ranks], peaks[ranks])


def _significance(sums: np.ndarray, saddles: np.ndarray) -> np.ndarray:
    nodes, levels, growths, rows = np.moveaxis(sums + 1e-30, -1, 0)
    dimensions = np.maximum(nodes / growths, 1)
    heights = dimensions * np.maximum(saddles - levels / nodes, 0)
    # Along a line one chance gap parts the data, and in space a whole wall of them is needed.
    significance = heights / (_PERCOLATION * (2 / dimensions) ** 2 + _LUCK / np.sqrt(rows))
    # A few outliers are no peak of their own, but may be all that is left for a given k.
    return np.where(rows < SMALLEST_GROUP, np.minimum(significance, 0.6), significance)


def _components(edges: np.ndarray, n: int) -> np.ndarray:
    return linked(edges[:, 0], edges[:, 1], n)


def _bridges(points: np.ndarray, groups: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Short edges that connect the `parts` of the supernodes, by Borůvka's method, and their squared lengths.

    A gap that no neighbour crosses is so wide that one point of each supernode measures it.
    """
    members = np.empty(len(parts), np.int64)
    members[groups] = np.arange(len(groups))
    step = -(-len(parts) // _PIERS)
    piers = np.union1d(np.unique(parts, return_index=True)[1], np.arange(0, len(parts), step))
    points, parts, found = points[members[piers]], parts[piers], np.empty((0, 2), np.int64)
    if parts.any():  # Where the parts are many and small, one search joins most of them.
        near = Index(points).neighbors(min(SMOOTHING, len(parts) - 1)).indices
        starts, ranks = np.nonzero(parts[near] != parts[:, None])
        found = np.column_stack([starts, near[starts, ranks]])
        parts = _components(parts[found], parts.max() + 1)[parts]
    while parts.any():
        ends, squares = np.zeros(len(parts), np.int64), np.full(len(parts), np.inf)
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
    return piers[found], np.square(points[found[:, 0]] - points[found[:, 1]], dtype=np.float64).sum(axis=1)


@kernel
def _borders(
    indices: np.ndarray,
    squares: np.ndarray,
    spacing: np.ndarray,
    shrink: np.ndarray,
    groups: np.ndarray,
    members: np.ndarray,
    m: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The supernodes that neighbours link, and the least mutual reachability between them, squared."""
    edges, lengths = np.empty((indices.size, 2), np.int32), np.empty(indices.size)
    places, count = filled(np.empty(m, np.int64), -1), 0
    for i in members:
        for rank in range(indices.shape[1]):
            j = indices[i, rank]
            own, other = groups[i], groups[j]
            if own != other:
                if places[other] < 0 or edges[places[other], 0] != own:
                    places[other], edges[count, 0], edges[count, 1], lengths[count] = (
                        count,
                        own,
                        other,
                        np.inf,
                    )
                    count += 1
                reach = max(max(spacing[i], spacing[j]), _GAP * squares[i, rank] * max(shrink[i], shrink[j]))
                lengths[places[other]] = min(lengths[places[other]], reach)
    return edges[:count], lengths[:count]


@kernel
def _link(
    edges: np.ndarray, sums: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Kruskal's method on sorted edges: those that join two parts, and each part's `sums` and peak then."""
    n, count = len(sums), 0
    parents, joins = np.empty(n, np.int32), np.empty(n - 1, np.int64)
    sides, peaks = np.empty((n - 1, 2, sums.shape[1])), np.empty((n - 1, 2), np.int32)
    for i in range(n):
        parents[i] = i
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        while parents[a] != a:
            parents[a] = a = parents[parents[a]]
        while parents[b] != b:
            parents[b] = b = parents[parents[b]]
        if a != b:
            a, b = (a, b) if levels[a] <= levels[b] else (b, a)  # So that a part's root is its peak.
            for column in range(sums.shape[1]):
                sides[count, 0, column], sides[count, 1, column] = sums[a, column], sums[b, column]
                sums[a, column] += sums[b, column]
            peaks[count, 0], peaks[count, 1], parents[b], joins[count] = a, b, a, edge
            count += 1
    return joins, sides, peaks


@kernel
def _saddles(edges: np.ndarray, levels: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    saddles = filled(np.empty(k), levels[-1])
    for edge in range(len(edges)):
        a, b = labels[edges[edge, 0]], labels[edges[edge, 1]]
        if a != b:
            saddles[a], saddles[b] = min(saddles[a], levels[edge]), min(saddles[b], levels[edge])
    return saddles
