"""Dendrograms of the supernodes. SciPy's take no weights."""

from typing import NamedTuple

import numpy as np

from eigencut._core.blocks import row_blocks
from eigencut._core.jit import filled, helper, kernel
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.annealing import cut_merges
from eigencut.partition.moments import Moments

#: A dendrogram takes memory and time by the square of this.
MOST_LEAVES = 3_000
_CLEAREST = 2
_CACHED = 2**15  # Entries.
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
    costs = means @ means.T
    for rows in row_blocks(len(costs), _CACHED // len(costs)):
        block = np.maximum(squares + squares[rows, None] - 2 * costs[rows], 0)
        costs[rows] = block / (shares + shares[rows, None]) if ward else np.sqrt(block)
    return _dendrogram(costs, moments.sizes, moments.sizes, ward)


def of_graph(graph: SparseGraph, sizes: np.ndarray) -> Dendrogram:
    """Average linkage on the weight between two groups, over that of random edges (Bonald et al.)."""
    degrees, costs = graph.degrees() + 1e-9 * graph.degrees().mean(), np.zeros((len(sizes),) * 2, np.float32)
    upper = graph.sources < graph.targets
    one, other = graph.sources[upper], graph.targets[upper]
    costs[one, other] = costs[other, one] = (
        -graph.weights[upper] / degrees[one] * (degrees.sum() / degrees[other])
    )
    tree = _dendrogram(costs, degrees / degrees.mean(), sizes, False)
    return tree._replace(heights=1 / (_UNLINKED - tree.heights))


def _dendrogram(costs: np.ndarray, weights: np.ndarray, sizes: np.ndarray, ward: bool) -> Dendrogram:
    merges, heights, smaller = _chain(costs, weights.astype(np.float32), sizes.copy(), ward)
    order = np.argsort(heights, kind="stable")
    return Dendrogram(merges[order], heights[order], smaller[order])


@helper
def _refresh(costs: np.ndarray, a: int, merged: np.ndarray, known: np.ndarray, step: int) -> None:
    """A merge writes only its row, as a column misses the cache. Other rows fetch from it when read."""
    for earlier in range(known[a], step):
        j = merged[earlier]
        if j >= 0:
            costs[a, j] = costs[j, a]
    known[a] = step


@kernel
def _chain(
    costs: np.ndarray, weights: np.ndarray, sizes: np.ndarray, ward: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nearest-neighbour chain, with Lance and Williams's updates."""
    m, depth, first = len(sizes), 0, 0
    merges, heights, smaller = np.empty((m - 1, 2), np.int64), np.empty(m - 1), np.empty(m - 1)
    chain, gone = np.empty(m, np.int64), filled(np.empty(m, np.float32), 0)
    # Each cluster's last merge, the merges that its row knows of, and each merge's cluster while that lasts.
    born, known, merged = (
        filled(np.empty(m, np.int64), m - 1),
        filled(np.empty(m, np.int64), 0),
        np.empty(m, np.int64),
    )
    for i in range(m):
        costs[i, i] = np.inf
    for step in range(m - 1):
        if depth == 0:
            while gone[first]:
                first += 1
            chain[0], depth = first, 1
        while True:
            a, b = chain[depth - 1], chain[depth - 2 if depth > 1 else 0]
            _refresh(costs, a, merged, known, step)
            key = np.int64(2**63 - 1)
            for j in range(m):  # A minimum of integers vectorises: the cost's bits, then the index.
                bits = np.float32(costs[a, j] + gone[j]).view(np.int32)
                key = min(key, np.int64(bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32 | j)
            nearest = key & 0xFFFFFFFF
            if not costs[a, nearest] < costs[a, b]:
                break
            chain[depth], depth = nearest, depth + 1
        _refresh(costs, b, merged, known, step)
        least, one, other = costs[a, b], weights[a], weights[b]
        merges[step, 0], merges[step, 1], heights[step] = a, b, least
        for part in (a, b):  # Rounding must not put a merge below those that it builds on.
            if born[part] < step and heights[born[part]] > heights[step]:
                heights[step] = heights[born[part]]
            merged[born[part]] = -1
        smaller[step] = sizes[a] if sizes[a] < sizes[b] else sizes[b]
        for j in range(m):
            third = weights[j] * np.float32(ward)
            total = (one + third) * costs[a, j] + (other + third) * costs[b, j] - third * least
            costs[a, j] = total / (one + other + third)
        depth, gone[b], weights[a], sizes[a] = depth - 2, np.inf, one + other, sizes[a] + sizes[b]
        merged[step], born[a], known[a] = a, step, step + 1
    return merges, heights, smaller
