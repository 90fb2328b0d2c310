"""Average linkage on the graph and on the points, which finds groups however uneven their sizes are."""

from collections.abc import Iterator

import numpy as np

from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.graphs.coarsen import contract, pooled
from eigencut.partition.linkage import MOST_LEAVES, Dendrogram, of_graph, of_points
from eigencut.partition.supernodes import Supernodes

_GROUPS = 1_500
_SMALL = 0.03  # Of a mean cluster. The last merges take in outliers, which must not use up the clusters.


def average_linkage(supernodes: Supernodes, counts: list[int]) -> Iterator[np.ndarray]:
    groups = pooled(supernodes.hierarchy.coarser(_GROUPS), MOST_LEAVES)
    tree = of_graph(contract(supernodes.graph, groups), np.bincount(groups, supernodes.sizes))
    yield from _cuts(supernodes, tree, groups, supernodes.reachable(tree.with_clearest(counts)))
    if supernodes.moments is not None and len(supernodes) <= MOST_LEAVES:
        tree = of_points(supernodes.moments, ward=False)
        yield from _cuts(supernodes, tree, np.arange(len(supernodes)), tree.with_clearest(counts))


def _cuts(
    supernodes: Supernodes, tree: Dendrogram, groups: np.ndarray, counts: list[int]
) -> Iterator[np.ndarray]:
    for k in counts:
        mean = supernodes.sizes.sum() / k
        splits = np.flatnonzero(tree.smaller[::-1] >= min(max(SMALLEST_GROUP, _SMALL * mean), mean / 4))
        if len(splits) >= k - 1:
            yield supernodes.largest(tree.cut(splits[k - 2] + 2)[groups], k)
