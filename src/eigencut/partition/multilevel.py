"""The multilevel partitioner: local moves, refinement and contraction (Traag, Waltman and van Eck, 2019).

It maximises Σ_c assoc(c) − γ vol(c)² / vol, which is modularity at resolution γ. A level costs about one pass
over its edges, however many clusters there are.
"""

import numpy as np

from eigencut._core.blocks import each
from eigencut._core.jit import filled, in_place, kernel, prefetch
from eigencut._core.union_find import linked
from eigencut.graphs.coarsen import CACHED_NODES, compact, contract, visiting_order, weight_inside
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.batches import move_in_batches

_SWEEPS = 8  # Later ones move next to nothing.
#: Entries in a graph that is too large to contract a few nodes at a time, and in one whose borders are moved
#: by single nodes alone.
LARGE, _HUGE = 2**20, 2**23
_CELL = 500  # Nodes in a group of a large graph, where its cluster has that many.
_TEAMS = 8  # Of clusters, in which groups grow side by side.
_SETTLED = 0.1  # Of a large graph's nodes. Once fewer move in a sweep, the next level does the rest for less.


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
    is_large = len(graph.targets) > (_HUGE if keep else LARGE)
    few = int(_SETTLED * n * is_large)

    def move() -> None:
        if is_large and start is None:
            move_in_batches(graph, labels, price, _SWEEPS, few, rng)
        else:
            _move(*arrays, price, keep, few)

    move()
    if is_large and keep:
        return compact(labels)
    groups = compact(grown_groups(graph, labels, rng) if is_large else _refine(*arrays, price))
    if (m := groups.max() + 1) < n:
        coarse = np.empty(m, np.int32)
        coarse[groups] = compact(labels)
        labels[:] = communities(contract(graph, groups), resolution, rng, coarse, keep)[groups]
        if len(graph.targets) <= _HUGE:  # Otherwise the winner's borders alone are worth another pass.
            move()
    return compact(labels)


def grown_groups(graph: SparseGraph, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Groups grown from random nodes inside the large clusters, by which one that is two can come apart.

    In a network, refined groups hold so few of the edges that level after level would cost as much as it.
    """
    n, is_large = len(labels), (np.bincount(labels) > _CELL)[labels]
    groups = np.where(is_large, -1, labels)
    founders = np.flatnonzero(is_large & (rng.random(n) * _CELL < 1))
    groups[founders] = n + np.arange(len(founders))
    unreached = np.where(groups < 0, labels, np.int32(-1))  # Their labels: one look at a node tells both.
    sizes = np.bincount(unreached + 1, minlength=n + 1)[1:]
    teams = (sizes.cumsum() - sizes) * _TEAMS // max(sizes.sum(), 1) % _TEAMS  # Each has whole clusters.

    def grow(team: int) -> None:
        own = founders[teams[labels[founders]] == team]
        queue = np.r_[own, np.empty(sizes @ (teams == team), own.dtype)].astype(np.int32)
        _grow(graph.starts, graph.targets, labels, groups, unreached, queue, len(own))

    list(each(grow, range(_TEAMS)))
    return np.where(groups < 0, labels, groups)


def modularity(graph: SparseGraph, labels: np.ndarray) -> tuple[float, float]:
    """Newman's, and the share of the weight that lies between clusters."""
    volumes = np.bincount(labels, graph.degrees())
    shares, inside = volumes / volumes.sum(), min(weight_inside(graph, labels) / volumes.sum(), 1)
    return float(inside - shares @ shares), float(1 - inside)


def merged_down(
    graph: SparseGraph, labels: np.ndarray, n_clusters: int, resolution: float | None
) -> np.ndarray:
    """Join the linked clusters whose union loses least, until `n_clusters` are left or none are linked.

    Without a resolution, join those whose link is strongest for their size. That has no scale, so it mends a
    large cluster's pieces before it joins two small clusters.
    """
    between, names = contract(graph, labels), np.arange(labels.max() + 1)
    while (surplus := between.n_nodes - n_clusters) > 0:
        volumes, sources = between.degrees(), between.sources
        if not len(pairs := np.flatnonzero(sources < between.targets)):
            break
        one, other, links = sources[pairs], between.targets[pairs], between.weights[pairs]
        if resolution is None:
            gains = links / np.sqrt(volumes)[one] / np.sqrt(volumes)[other]
        else:
            gains = links - resolution * volumes[one] * volumes[other] / volumes.sum()
        # Half at a time, since a merge changes what its neighbours would gain.
        count = min((surplus + 1) // 2, len(gains))
        best = np.flatnonzero(gains >= np.partition(gains, -count)[-count])
        best = best[np.argsort(-gains[best], kind="stable")[:count]]
        joined = linked(one[best], other[best], between.n_nodes)
        between, names = contract(between, joined), joined[names]
    return names[labels]


def absorbed(graph: SparseGraph, labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each other cluster joins the `kept` one to which it is most linked. One with no path gets −1."""
    names, k = np.where(kept, np.cumsum(kept) - 1, -1), np.count_nonzero(kept)
    nodes = np.flatnonzero(~kept[labels])
    edges, counts = graph.edges_of(nodes), graph.starts[nodes + 1] - graph.starts[nodes]
    one, other, weights = labels[nodes].repeat(counts), labels[graph.targets[edges]], graph.weights[edges]
    while len(ready := np.flatnonzero((names[one] < 0) & (names[other] >= 0))):
        pairs, places = np.unique(one[ready] * np.int64(k) + names[other[ready]], return_inverse=True)
        pairs = pairs[np.lexsort((-pairs, np.bincount(places, weights[ready])))]
        names[pairs // k] = pairs % k  # The strongest link is written last.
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
    few: int,
) -> None:
    """Each node joins its best cluster, which may be an empty one. Only nodes beside a move look again."""
    n = len(labels)
    volumes, sizes = filled(np.empty(n), 0), filled(np.empty(n, np.int32), 0)
    for i in range(n):
        volumes[labels[i]] += degrees[i]
        sizes[labels[i]] += 1
    empty, n_empty = np.empty(n, np.int32), 0
    for i in range(n):
        empty[n_empty] = i
        n_empty += sizes[i] == 0
    links, touched, waiting = (
        filled(np.empty(n), 0),
        np.empty(n + 1, np.uint32),
        filled(np.empty(n, np.bool_), True),
    )
    for _ in range(_SWEEPS):
        moves = 0
        for turn, i in enumerate(order):
            if n > CACHED_NODES and turn + 4 < n:
                far, near, nearest = order[turn + 4], order[turn + 2], order[turn + 1]
                for edge in range(starts[far], starts[far + 1] * waiting[far], 8):
                    prefetch(targets, edge)
                    prefetch(weights, edge)
                for edge in range(starts[near], starts[near + 1] * waiting[near]):
                    prefetch(labels, targets[edge])
                for edge in range(starts[nearest], starts[nearest + 1] * waiting[nearest]):
                    prefetch(links, labels[np.uint32(targets[edge])])
                    prefetch(volumes, labels[np.uint32(targets[edge])])
            if not waiting[i] or (keep and sizes[labels[i]] == 1):
                continue
            own, count, waiting[i] = np.uint32(labels[i]), np.uint64(0), False
            first, last = np.uint64(starts[i]), np.uint64(starts[i + 1])
            for edge in range(first, last):
                j = np.uint32(targets[edge])
                c, weight = np.uint32(labels[j]), weights[edge] * (j != i)
                touched[count] = c
                count += np.uint64((links[c] == 0) & (weight > 0))
                links[c] += weight
            cost = price * degrees[i]
            best, highest = own, links[own] - cost * (volumes[own] - degrees[i]) + 1e-10 * degrees[i]
            links[own] = -np.inf
            for t in range(count):
                c = touched[t]
                gain, links[c] = links[c] - cost * volumes[c], 0
                best, highest = c if gain > highest else best, gain if gain > highest else highest
            links[own] = 0
            if highest < 0 and sizes[own] > 1 and not keep:
                n_empty -= 1
                best = np.uint32(empty[n_empty])
            if best != own:
                volumes[own], volumes[best] = volumes[own] - degrees[i], volumes[best] + degrees[i]
                sizes[own], sizes[best], labels[i] = sizes[own] - 1, sizes[best] + 1, best
                empty[n_empty] = own
                n_empty, moves = n_empty + (sizes[own] == 0), moves + 1
                for edge in range(first, last):
                    j = np.uint32(targets[edge])
                    waiting[j] |= labels[j] != best
        if moves <= few:
            break


@in_place
def _grow(
    starts: np.ndarray,
    targets: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    unreached: np.ndarray,
    queue: np.ndarray,
    tail: int,
) -> None:
    """A breadth-first search inside clusters, from the `tail` founders in `queue` at once."""
    head = 0
    while head < tail < len(queue):
        far, near, i = queue[min(head + 6, tail - 1)], queue[min(head + 2, tail - 1)], queue[head]
        prefetch(starts, queue[min(head + 12, tail - 1)])
        prefetch(targets, starts[far])
        for edge in range(starts[near], starts[near + 1]):
            prefetch(unreached, targets[edge])
        for edge in range(starts[i], starts[i + 1]):
            j = np.uint32(targets[edge])
            if unreached[j] == labels[i]:
                unreached[j], groups[j], queue[tail] = -1, groups[i], j
                tail += 1
        head += 1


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
    groups, volumes, alone = np.empty(n, np.int32), np.empty(n), filled(np.empty(n, np.bool_), True)
    for i in range(n):
        groups[i], volumes[i] = i, degrees[i]
    links, touched = filled(np.empty(n), 0), np.empty(n + 1, np.uint32)
    for i in order:
        if not alone[i]:
            continue
        count, best, highest, own = np.uint64(0), i, 0.0, labels[i]
        for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = np.uint32(targets[edge])
            c, weight = np.uint32(groups[j]), weights[edge] * ((j != i) & (labels[j] == own))
            touched[count] = c
            count += np.uint64((links[c] == 0) & (weight > 0))
            links[c] += weight
        for t in range(count):
            c = touched[t]
            gain, links[c] = links[c] - price * degrees[i] * volumes[c], 0
            if gain > highest:
                best, highest = c, gain
        if best != i:
            groups[i], volumes[best], alone[best] = best, volumes[best] + degrees[i], False
    return groups
