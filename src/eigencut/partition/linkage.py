"""Dendrograms of the supernodes. SciPy's take no weights."""

from typing import NamedTuple

import numpy as np

from eigencut._core.jit import filled, kernel
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.annealing import cut_merges
from eigencut.partition.moments import Moments

#: A dendrogram takes memory and time by the square of this.
MOST_LEAVES = 3_000
_CLEAREST = 2
_UNLINKED = 1e-4  # Of the weight that chance gives, so that every height is finite.


class Dendrogram(NamedTuple):
    merges: np.ndarray  # (m − 1, 2), the lowest first: a cluster, and the one that it absorbs.
    heights: np.ndarray
    smaller: np.ndarray  # The rows on the smaller side.

    def cut(self, k: int) -> np.ndarray:
        return cut_merges(self.merges, k)

    def with_clearest(self, counts: list[int]) -> list[int]:
        """`counts`, and the numbers of clusters among them below which the heights jump the most."""
        between = np.arange(counts[0], min(counts[-1], len(self.heights)) + 1)
        jumps = self.heights[1 - between] / (self.heights[-between] + 1e-12)
        return sorted({*counts, *between[np.argsort(-jumps, kind="stable")[:_CLEAREST]].tolist()})


def of_points(moments: Moments, ward: bool) -> Dendrogram:
    """Ward's, or average linkage on the root mean square distances between the supernodes' points."""
    means, shares = moments.means.astype(np.float32), (1 / moments.sizes).astype(np.float32)
    squares = np.vecdot(means, means) + np.float32(not ward) * moments.spreads.astype(np.float32)
    costs = np.maximum(squares + squares[:, None] - 2 * means @ means.T, 0)
    costs = costs / (shares + shares[:, None]) if ward else np.sqrt(costs)
    return _dendrogram(costs, moments.sizes, moments.sizes, ward)


def of_graph(graph: SparseGraph, sizes: np.ndarray) -> Dendrogram:
    """Average linkage on the weight between two groups, over that of random edges (Bonald et al.)."""
    degrees, edges = graph.degrees() + 1e-9 * graph.degrees().mean(), graph.tocsr().tocoo()
    costs = np.zeros((len(sizes),) * 2, np.float32)
    costs[edges.coords] = -edges.data / degrees[edges.row] * (degrees.sum() / degrees[edges.col])
    tree = _dendrogram(np.minimum(costs, costs.T), degrees / degrees.mean(), sizes, False)
    return tree._replace(heights=1 / (_UNLINKED - tree.heights))


def _dendrogram(costs: np.ndarray, weights: np.ndarray, sizes: np.ndarray, ward: bool) -> Dendrogram:
    merges, heights, smaller = _chain(costs, weights.astype(np.float32), sizes.copy(), ward)
    order = np.argsort(heights, kind="stable")
    return Dendrogram(merges[order], heights[order], smaller[order])


@kernel
def _chain(
    costs: np.ndarray, weights: np.ndarray, sizes: np.ndarray, ward: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nearest-neighbour chain, with Lance and Williams's updates."""
    m, depth, first = len(sizes), 0, 0
    merges, heights, smaller = np.empty((m - 1, 2), np.int64), np.empty(m - 1), np.empty(m - 1)
    chain, gone, last = (
        np.empty(m, np.int64),
        filled(np.empty(m, np.float32), 0),
        filled(np.empty(m), -np.inf),
    )
    for i in range(m):
        costs[i, i] = np.inf
    for step in range(m - 1):
        if depth == 0:
            while gone[first]:
                first += 1
            chain[0], depth = first, 1
        while True:
            a, b = chain[depth - 1], chain[max(depth - 2, 0)]
            least, before = costs[a, b], b
            for j in range(m):
                if costs[a, j] + gone[j] < least:
                    least, b = costs[a, j], j
            if b == before:
                break
            chain[depth], depth = b, depth + 1
        # Rounding must not put a merge below those that it builds on.
        last[a] = max(np.float64(least), max(last[a], last[b]))
        merges[step, 0], merges[step, 1], heights[step], smaller[step] = (
            a,
            b,
            last[a],
            min(sizes[a], sizes[b]),
        )
        depth, gone[b], one, other = depth - 2, np.inf, weights[a], weights[b]
        for j in range(m):
            third = weights[j] * np.float32(ward)
            total = (one + third) * costs[a, j] + (other + third) * costs[b, j] - third * least
            costs[a, j] = costs[j, a] = total / (one + other + third)
        weights[a], sizes[a] = one + other, sizes[a] + sizes[b]
    return merges, heights, smaller
