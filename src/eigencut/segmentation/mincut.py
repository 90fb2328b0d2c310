"""Minimum cuts: choose between two labels at every node of a graph at once."""

import numpy as np

from eigencut._core.jit import kernel, plain

_FREE, _ROOT, _ORPHAN = -1, -2, -3  # In place of the arc to a node's parent.


def contested(
    labels: np.ndarray, rivals: np.ndarray, gains: np.ndarray, ends: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each node keeps its label, or takes its rival for its gain. An edge between labels costs its weight.

    Neighbours that choose between the same two labels choose together, and take all others as fixed. With two
    labels that is the best choice of all, and with any number it is one cut.
    """
    labels, rivals = plain(labels, np.int32), plain(rivals, np.int32)
    pulls, joint = plain(np.where(rivals > labels, gains, -gains), np.float64), np.empty(len(ends), np.bool_)
    ends, weights = plain(ends, np.int32), plain(weights, np.float64)
    _add_fixed_neighbours(labels, rivals, ends, weights, pulls, joint)
    higher = source_side(pulls, ends[joint], weights[joint])
    return np.where(higher, np.maximum(labels, rivals), np.minimum(labels, rivals))


def source_side(pulls: np.ndarray, ends: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The smallest set of nodes with the greatest sum of pulls, less the weight of the edges leaving it."""
    heads = plain(ends[:, ::-1], np.int32).ravel()  # Arcs 2e and 2e + 1 are the two ways along edge e.
    return _max_flow(np.array(pulls, np.float64), heads, np.repeat(plain(weights, np.float64), 2)) > 0


@kernel
def _add_fixed_neighbours(
    labels: np.ndarray,
    rivals: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    pulls: np.ndarray,
    joint: np.ndarray,
) -> None:
    for edge in range(len(ends)):
        a, b = ends[edge, 0], ends[edge, 1]
        same = labels[a] == labels[b] and rivals[a] == rivals[b]
        joint[edge] = labels[a] != rivals[a] and (same or (labels[a] == rivals[b] and rivals[a] == labels[b]))
        if not joint[edge]:
            for node, other in ((a, b), (b, a)):
                if labels[other] == max(labels[node], rivals[node]):
                    pulls[node] += weights[edge]
                elif labels[other] == min(labels[node], rivals[node]):
                    pulls[node] -= weights[edge]


@kernel
def _max_flow(pulls: np.ndarray, heads: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Boykov and Kolmogorov's method (2004). Returns 1 for the source's tree, −1 for the sink's, or 0.

    A tree grows from each terminal until they touch. The path is filled, and the nodes that this cuts off
    look for new parents, so that the trees are never built again.
    """
    n = len(pulls)
    first, following = np.full(n, -1, np.int32), np.empty(len(heads), np.int32)
    for arc in range(len(heads)):
        following[arc], first[heads[arc ^ 1]] = first[heads[arc ^ 1]], arc
    tree, parent = np.zeros(n, np.int8), np.full(n, _FREE, np.int32)
    depth, checked = np.ones(n, np.int32), np.zeros(n, np.int64)  # `checked`: when `depth` was last true.
    queue, queued, orphans = np.empty(n + 1, np.int32), np.zeros(n, np.bool_), np.empty(n + 1, np.int32)
    front = back = clock = 0
    for node in range(n):
        if pulls[node] != 0:
            tree[node], parent[node] = 1 if pulls[node] > 0 else -1, _ROOT
            queue[back], queued[node], back = node, True, back + 1
    while front != back:
        node, bridge = queue[front], -1
        arc = first[node] if tree[node] else -1
        while arc >= 0 and bridge < 0:
            other, onward = heads[arc], arc ^ (tree[node] < 0)
            if room[onward] > 0 and tree[other] == 0:
                tree[other], parent[other] = tree[node], arc ^ 1
                depth[other], checked[other] = depth[node] + 1, checked[node]
                if not queued[other]:
                    queue[back], queued[other], back = other, True, (back + 1) % (n + 1)
            elif room[onward] > 0 and tree[other] != tree[node]:
                bridge = onward
            arc = following[arc]
        if bridge < 0:
            queued[node], front = False, (front + 1) % (n + 1)
            continue
        clock += 1
        done, last = 0, _fill(bridge, pulls, heads, room, parent, orphans)
        while done != last:
            node, done = orphans[done], (done + 1) % (n + 1)
            inward, least, arc = int(tree[node] > 0), n + 1, first[node]
            while arc >= 0:
                if tree[heads[arc]] == tree[node] and room[arc ^ inward] > 0:
                    steps = _depth(heads[arc], heads, parent, depth, checked, clock)
                    if steps < least:
                        least, bridge = steps, arc
                arc = following[arc]
            if least <= n:
                parent[node], depth[node], checked[node] = bridge, least + 1, clock
                continue
            arc = first[node]
            while arc >= 0:
                other = heads[arc]
                if tree[other] == tree[node]:
                    if room[arc ^ inward] > 0 and not queued[other]:
                        queue[back], queued[other], back = other, True, (back + 1) % (n + 1)
                    if parent[other] == arc ^ 1:
                        parent[other], orphans[last], last = _ORPHAN, other, (last + 1) % (n + 1)
                arc = following[arc]
            tree[node], parent[node] = 0, _FREE
    return tree


@kernel
def _fill(
    bridge: int,
    pulls: np.ndarray,
    heads: np.ndarray,
    room: np.ndarray,
    parent: np.ndarray,
    orphans: np.ndarray,
) -> int:
    """Send all that fits along the path through `bridge`. Returns the number of nodes cut off."""
    flow, count = room[bridge], 0
    for inward in range(2):
        node = heads[bridge ^ inward]
        while parent[node] != _ROOT:
            flow, node = min(flow, room[parent[node] ^ inward]), heads[parent[node]]
        flow = min(flow, abs(pulls[node]))
    room[bridge] -= flow
    room[bridge ^ 1] += flow
    for inward in range(2):
        node = heads[bridge ^ inward]
        while parent[node] != _ROOT:
            arc = parent[node]
            room[arc ^ inward] -= flow
            room[arc ^ inward ^ 1] += flow
            if room[arc ^ inward] <= 0:
                parent[node], orphans[count], count = _ORPHAN, node, count + 1
            node = heads[arc]
        pulls[node] -= flow if inward else -flow
        if pulls[node] == 0:
            parent[node], orphans[count], count = _ORPHAN, node, count + 1
    return count


@kernel
def _depth(
    start: int, heads: np.ndarray, parent: np.ndarray, depth: np.ndarray, checked: np.ndarray, clock: int
) -> int:
    """The steps from a node to its terminal, or more than there are nodes if it is cut off."""
    node, steps = start, 0
    while checked[node] != clock:
        if parent[node] == _ORPHAN:
            return len(parent) + 1
        if parent[node] == _ROOT:
            depth[node], checked[node] = 1, clock
        else:
            node, steps = heads[parent[node]], steps + 1
    total, node = steps + depth[node], start
    for step in range(steps):
        depth[node], checked[node], node = total - step, clock, heads[parent[node]]
    return total
