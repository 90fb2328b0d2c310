"""How close whole clusters are to one another, and the two uses of that: broad levels, and a least size."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.graphs.coarsen import aggregate, compact, contract, pooled
from eigencut.graphs.sparse import SparseGraph

_FAINT = 1e-6  # The centres' say, which decides only between clusters that no edge joins.
_MOST_CLUSTERS = 3_000  # In one dendrogram, which is dense.
_APART = 1.5  # The least ratio between the numbers of clusters of two broad levels.
# A level is no view of the data once merging has put this share of the rows in one cluster.
_LARGEST, _CRUMB = 0.78, 0.05
_TIE = 0.1  # Between the logs of two heights.


def kinship(graph: Graph | None, nodes: Nodes, labels: np.ndarray) -> np.ndarray:
    """(k, k): the weight between two clusters, over what random edges would put there."""
    k = int(labels.max()) + 1
    kin = np.zeros((k, k))
    if isinstance(graph, SparseGraph):
        kin = contract(graph, labels).tocsr().toarray()
        volumes = np.maximum(kin.sum(axis=1), 1e-300)
        kin = kin / volumes * (volumes.sum() / volumes[:, None])
    if nodes.geometry is not None and k > 1:
        sums = Coding.of_groups(labels, k).restrict(nodes.geometry.points)
        squares = pdist(sums / np.maximum(np.bincount(labels), 1)[:, None], "sqeuclidean")
        typical = np.median(squares) or 1.0
        kin += squareform(_FAINT * typical / np.maximum(squares, 1e-4 * typical))
    np.fill_diagonal(kin, 0)
    return kin


def broader(graph: Graph | None, nodes: Nodes, labels: np.ndarray) -> list[np.ndarray]:
    """Nested groupings of the clusters, the clearest first: cuts of their average linkage."""
    units = np.arange(labels.max() + 1)
    if len(units) > _MOST_CLUSTERS:
        if not isinstance(graph, SparseGraph):
            return []
        merged = aggregate(contract(graph, labels), _MOST_CLUSTERS, np.random.default_rng(0))
        units = pooled(merged, _MOST_CLUSTERS)
    if (k := int(units.max()) + 1) < 3:
        return []
    kin = squareform(kinship(graph, nodes, units[labels]), checks=False)
    tree = linkage(kin.max() - kin, "average")
    heights = -np.log(np.maximum(kin.max() - tree[:, 2], 1e-12 * kin.max() + 1e-300))
    shares, groups, cuts = np.bincount(units[labels], minlength=2 * k) / len(labels), np.arange(k), []
    evenness = 1 - shares @ shares
    for step, (one, other) in enumerate(tree[:-1, :2].astype(int)):
        groups = np.where((groups == one) | (groups == other), k + step, groups)
        shares[k + step], evenness = shares[one] + shares[other], evenness - 2 * shares[one] * shares[other]
        if shares[k + step] > max(_LARGEST, shares[:k].max() + _CRUMB):
            break
        if (gap := heights[step + 1] - heights[step]) > _TIE:
            cuts.append((gap * evenness, k - 1 - step, groups))
    chosen: dict[int, np.ndarray] = {}
    for _, count, groups in sorted(cuts, key=lambda cut: -cut[0]):
        if all(max(count, other) >= _APART * min(count, other) for other in chosen):
            chosen[count] = compact(groups)[units]
    return list(chosen.values())


def without_small(kin: np.ndarray, sizes: np.ndarray, least: int, most: int) -> np.ndarray:
    """Each cluster's group. The smallest joins its closest kin, until `most` or fewer have `least` rows."""
    kin, sizes, groups = kin.copy(), sizes.astype(np.float64), np.arange(len(sizes))
    for left in range(len(sizes), 1, -1):
        small = int(sizes.argmin())
        if sizes[small] >= least and left <= most:
            break
        others = np.setdiff1d(np.flatnonzero(np.isfinite(sizes)), small)
        host = others[np.lexsort((sizes[others], kin[small, others]))[-1]]
        pair = [small, host]
        kin[host] = kin[:, host] = np.average(kin[pair], axis=0, weights=sizes[pair] + 1e-9)
        groups[groups == small], sizes[host], sizes[small] = host, sizes[pair].sum(), np.inf
    return compact(groups)
