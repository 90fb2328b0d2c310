"""The multilevel partitioner: local moves, refinement and contraction (Traag, Waltman and van Eck, 2019).

It maximises Σ_c assoc(c) − γ vol(c)² / vol, which is modularity at resolution γ. A level costs about one pass
over its edges, however many clusters there are.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut._core.jit import kernel
from eigencut.graphs.coarsen import compact, contract, visiting_order
from eigencut.graphs.sparse import SparseGraph

_SWEEPS = 8  # Later ones move next to nothing.


def communities(
    graph: SparseGraph,
    resolution: float,
    rng: np.random.Generator,
    start: np.ndarray | None = None,
    keep: bool = False,
) -> np.ndarray:
    """Labels 0, 1, … from `start`, or from single nodes. With `keep`, no cluster is opened or emptied."""
    n, degrees = graph.n_nodes, graph.degrees()
    labels = np.arange(n, dtype=np.int32) if start is None else np.array(start, np.int32)
    arrays = graph.starts, graph.targets, graph.weights, degrees, labels, visiting_order(n, rng)
    price = resolution / degrees.sum()
    _move(*arrays, price, keep)
    groups = compact(_refine(*arrays, price))
    if groups.max() + 1 < n:
        coarse = np.empty(groups.max() + 1, np.int32)
        coarse[groups] = compact(labels)
        labels[:] = communities(contract(graph, groups), resolution, rng, coarse, keep)[groups]
        _move(*arrays, price, keep)
    return compact(labels)


def modularity(graph: SparseGraph, labels: np.ndarray) -> tuple[float, float]:
    """Newman's, and the share of the weight that lies between clusters."""
    between = contract(graph, labels)
    shares = between.degrees() / between.degrees().sum()
    inside = between.tocsr().diagonal().sum() / between.degrees().sum()
    return float(inside - shares @ shares), float(1 - inside)


def merged_down(graph: SparseGraph, labels: np.ndarray, n_clusters: int, resolution: float) -> np.ndarray:
    """Join the linked clusters whose union loses least, until `n_clusters` are left or none are linked."""
    while (surplus := labels.max() + 1 - n_clusters) > 0:
        between = contract(graph, labels)
        links, volumes = between.tocsr().tocoo(), between.degrees()
        gains = links.data - resolution * volumes[links.row] * volumes[links.col] / volumes.sum()
        pairs = np.flatnonzero(links.row < links.col)
        if not len(pairs):
            break
        # Half at a time, since a merge changes what its neighbours would gain.
        best = pairs[np.argsort(-gains[pairs], kind="stable")[: (surplus + 1) // 2]]
        joins = sp.coo_array((links.data[best], (links.row[best], links.col[best])), shape=links.shape)
        labels = connected_components(joins, directed=False)[1][labels]
    return labels


def absorbed(graph: SparseGraph, labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each other cluster joins the `kept` one to which it is most linked. One with no path gets −1."""
    names = np.where(kept, np.cumsum(kept) - 1, -1)
    between = None if kept.all() else contract(graph, labels).tocsr()
    while between is not None and len(waiting := np.flatnonzero(names < 0)):
        placed = np.flatnonzero(names >= 0)
        members = sp.csr_array(
            (np.ones(len(placed)), (placed, names[placed])), shape=(len(names), kept.sum())
        )
        links = between[waiting] @ members
        if not links.nnz:
            break
        names[waiting] = np.where(np.diff(links.indptr) > 0, np.ravel(links.argmax(axis=1)), -1)
    return names[labels]


@kernel
def _move(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    price: float,
    keep: bool,
) -> None:
    """Each node joins its best cluster, which may be an empty one. Only nodes beside a move look again."""
    n = len(labels)
    volumes, sizes = np.zeros(n), np.zeros(n, np.int32)
    for i in range(n):
        volumes[labels[i]] += degrees[i]
        sizes[labels[i]] += 1
    empty, n_empty = np.empty(n, np.int32), 0
    for c in range(n):
        empty[n_empty] = c
        n_empty += sizes[c] == 0
    links, touched, waiting = np.zeros(n), np.empty(n + 1, np.int32), np.ones(n, np.bool_)
    for _ in range(_SWEEPS):
        moves = 0
        for i in order:
            if not waiting[i] or (keep and sizes[labels[i]] == 1):
                continue
            own, count, waiting[i] = labels[i], 0, False
            for edge in range(starts[i], starts[i + 1]):
                j = np.uint32(targets[edge])
                if j != i and weights[edge] > 0:
                    c = labels[j]
                    touched[count] = c
                    count += links[c] == 0
                    links[c] += weights[edge]
            cost = price * degrees[i]
            best, highest = own, links[own] - cost * (volumes[own] - degrees[i]) + 1e-10 * degrees[i]
            for t in range(count):
                c = touched[t]
                gain, links[c] = links[c] - cost * volumes[c], 0
                if gain > highest and c != own:
                    best, highest = c, gain
            if highest < 0 and sizes[own] > 1 and not keep:
                n_empty -= 1
                best = empty[n_empty]
            if best != own:
                volumes[own], volumes[best] = volumes[own] - degrees[i], volumes[best] + degrees[i]
                sizes[own], sizes[best], labels[i] = sizes[own] - 1, sizes[best] + 1, best
                empty[n_empty] = own
                n_empty, moves = n_empty + (sizes[own] == 0), moves + 1
                for edge in range(starts[i], starts[i + 1]):
                    waiting[targets[edge]] |= labels[targets[edge]] != best
        if moves == 0:
            break


@kernel
def _refine(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    price: float,
) -> np.ndarray:
    """Connected groups inside each cluster, which the next level can move as wholes."""
    n = len(labels)
    groups, volumes, alone = np.arange(n, dtype=np.int32), degrees.copy(), np.ones(n, np.bool_)
    links, touched = np.zeros(n), np.empty(n + 1, np.int32)
    for i in order:
        if not alone[i]:
            continue
        count, best, highest = 0, i, 0.0
        for edge in range(starts[i], starts[i + 1]):
            j = np.uint32(targets[edge])
            if j != i and labels[j] == labels[i] and weights[edge] > 0:
                touched[count] = groups[j]
                count += links[groups[j]] == 0
                links[groups[j]] += weights[edge]
        for t in range(count):
            c = touched[t]
            gain, links[c] = links[c] - price * degrees[i] * volumes[c], 0
            if gain > highest:
                best, highest = c, gain
        if best != i:
            groups[i], volumes[best], alone[best] = best, volumes[best] + degrees[i], False
    return groups
