"""Merge strongly linked nodes. It gives a graph without features its landmarks."""

import numpy as np

from eigencut._core.blocks import map_blocks, sum_blocks
from eigencut._core.jit import filled, in_place, kernel, plain, prefetch
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs.sparse import SparseGraph

#: With more nodes than this, a pass over a graph mostly waits for memory, and so fetches ahead.
CACHED_NODES = 120_000
_BLOCK_EDGES = 1_000_000


def contract(graph: SparseGraph, groups: np.ndarray) -> SparseGraph:
    """The graph between groups 0, 1, …; the weight inside a group becomes its self-loop."""
    groups = plain(groups, np.int32)
    m = int(groups.max()) + 1
    firsts, members = np.zeros(m + 2, np.int64), np.empty(len(groups), np.int32)
    _by_group(groups, firsts, members)
    arrays = graph.starts, graph.targets, graph.weights, groups, members
    blocks = map_blocks(lambda b: _contract(*arrays, firsts[b.start : b.stop + 1], m), m, _block(graph, m))
    if len(blocks) == 1:
        return SparseGraph(*blocks[0])
    starts, targets, weights = zip(*blocks, strict=True)
    lengths = np.concatenate([[0], *map(np.diff, starts)])
    return SparseGraph(lengths.cumsum(), np.concatenate(targets), np.concatenate(weights))


def weight_inside(graph: SparseGraph, labels: np.ndarray) -> float:
    """Of the edges whose ends have one label."""
    arrays, n = (graph.targets, graph.weights, plain(labels, np.int32)), graph.n_nodes
    return sum_blocks(
        lambda b: _inside(graph.starts[b.start : b.stop + 1], *arrays, b.start), n, _block(graph, n)
    )


def _block(graph: SparseGraph, count: int) -> int:
    return _BLOCK_EDGES * count // max(len(graph.targets), 1)


def compact(names: np.ndarray) -> np.ndarray:
    """Renumber small non-negative integers as 0, 1, … in their order, without a sort."""
    return ((np.bincount(names) > 0).cumsum(dtype=np.int32) - 1).take(names)


def visiting_order(n: int, rng: np.random.Generator) -> np.ndarray:
    """Random within stretches of nodes, so that the nodes in hand stay in cache."""
    if n <= (stretch := 2048):
        return rng.permutation(n)
    order = (np.arange(0, n, stretch)[:, None] + rng.permutation(stretch)).ravel()
    return order[order < n]


def merge_strongest(
    graph: SparseGraph, order: np.ndarray, walls: np.ndarray, goal: int, aloof: float = 0.1
) -> np.ndarray:
    """Groups of a few nodes, none reaching across two values of `walls`, and no fewer than `goal`.

    A node whose share of outside edges is under `aloof` times the mean joins no one: it is a group already.
    """
    edges = graph.starts, graph.targets, graph.weights
    return _merge(*edges, graph.degrees(), plain(order, np.int64), plain(walls, np.int32), goal, float(aloof))


def aggregate(graph: SparseGraph, count: int, rng: np.random.Generator) -> np.ndarray:
    """About `count` connected groups. Isolated nodes share one; other components never do."""
    groups = np.arange(graph.n_nodes, dtype=np.int32)
    if graph.n_nodes > 40 * count or count == graph.n_nodes // 20:
        graph, groups = coarsened(graph)
    return _merge_down(graph, groups, count, rng)[1]


def pooled(groups: np.ndarray, last: int) -> np.ndarray:
    """Groups numbered from the largest. Components cannot merge by edges, so the smallest share `last`."""
    return np.minimum(np.argsort(np.argsort(-np.bincount(groups), kind="stable")), last)[groups]


def coarsened(graph: SparseGraph) -> tuple[SparseGraph, np.ndarray]:
    """The graph at a twentieth of its nodes, and each node's group. Kept, as these levels cost most."""
    if graph.coarser is None:
        nodes = np.arange(graph.n_nodes, dtype=np.int32)
        graph.coarser = _merge_down(graph, nodes, graph.n_nodes // 20, np.random.default_rng(0))
    return graph.coarser


def _merge_down(
    graph: SparseGraph, groups: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[SparseGraph, np.ndarray]:
    for aloof in (0.1, 0.0):
        while graph.n_nodes > count:
            n = graph.n_nodes
            merged = merge_strongest(graph, visiting_order(n, rng), np.zeros(n), count, aloof)
            graph, groups = contract(graph, merged), merged[groups]
            if graph.n_nodes > 0.95 * n:
                break
    return graph, groups


def diffused_coding(graph: SparseGraph, groups: np.ndarray, width: int, steps: int) -> Coding:
    """The groups' indicators after lazy random-walk steps, cut to `width` entries a row that sum to 1."""
    coding = Coding.of_groups(groups, int(groups.max()) + 1)
    for _ in range(steps):
        coding = _diffuse_once(graph, coding, width)
    return coding


def _diffuse_once(graph: SparseGraph, coding: Coding, width: int) -> Coding:
    n, m = graph.n_nodes, coding.n_landmarks
    out = Coding(np.zeros((n, width), np.int32), np.zeros((n, width), np.float32), m)
    arrays = graph.starts, graph.targets, graph.weights, graph.degrees(), coding.indices, coding.weights
    map_blocks(lambda b: _diffuse(*arrays, m, b.start, out.indices[b], out.weights[b]), n, 8192)
    return out


@kernel
def _merge(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    order: np.ndarray,
    walls: np.ndarray,
    goal: int,
    aloof: float,
) -> np.ndarray:
    n = len(degrees)
    outward, all_outward, total = filled(np.empty(n), 0), 0.0, 1e-300
    for i in range(n):
        away = 0.0
        for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            away += weights[edge] * (targets[edge] != i)
        outward[i], all_outward, total = away, all_outward + away, total + degrees[i]
    least_share = aloof * all_outward / total
    groups = filled(np.empty(n, np.int32), -1)
    volumes, pull = filled(np.empty(n + 1), 0), filled(np.empty(n + 1), 0)
    count, left, lonely = 0, n, -1
    for i in order:
        if groups[i] >= 0:
            continue
        best, strongest = -1, 0.0
        if left > goal and outward[i] > least_share * degrees[i]:
            first, last, wall = np.uint64(starts[i]), np.uint64(starts[i + 1]), walls[i]
            for edge in range(first, last):  # Free nodes share the first place.
                pull[np.uint32(groups[np.uint32(targets[edge])] + 1)] += weights[edge]
            for edge in range(first, last):
                j = np.uint32(targets[edge])
                group = np.uint32(groups[j] + 1)
                link, volume = pull[group], volumes[group]
                link, volume = link if group else weights[edge], volume if group else degrees[j]
                # Dividing by the volume makes small groups the more attractive, and so keeps sizes even.
                strength = link / (volume + degrees[i]) * ((j != i) & (walls[j] == wall))
                if strength > strongest:
                    best, strongest = int(targets[edge]), strength
            for edge in range(first, last):
                pull[np.uint32(groups[np.uint32(targets[edge])] + 1)] = 0
        if degrees[i] == 0:
            best, lonely = (lonely if lonely >= 0 and walls[lonely] == walls[i] else -1), i
        if best < 0 or groups[best] < 0:
            founder = i if best < 0 else best
            groups[founder], volumes[count + 1] = count, degrees[founder]
            count += 1
        if best >= 0:
            groups[i] = groups[best]
            volumes[groups[i] + 1] += degrees[i]
            left -= 1
    return groups


@in_place
def _by_group(groups: np.ndarray, firsts: np.ndarray, members: np.ndarray) -> None:
    """A counting sort: the nodes as `members`, each group's from its entry of `firsts` on. One is spare."""
    for i in range(len(groups)):
        firsts[groups[i] + 2] += 1
    for place in range(2, len(firsts)):
        firsts[place] += firsts[place - 1]
    for i in range(len(groups)):
        members[firsts[groups[i] + 1]] = i
        firsts[groups[i] + 1] += 1


@kernel
def _contract(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    members: np.ndarray,
    firsts: np.ndarray,
    m: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the groups whose members start at `firsts`: their starts, targets and weights."""
    room, last = 0, firsts[-1] - 1
    for turn in range(firsts[0], firsts[-1]):
        room += starts[members[turn] + 1] - starts[members[turn]]
    room = min(room, m * (len(firsts) - 1)) + 1
    new_starts, new_targets = filled(np.empty(len(firsts), np.int64), 0), np.empty(room, np.int32)
    sums, row, count = np.empty(room), filled(np.empty(m), 0), np.uint64(0)
    for group in range(len(firsts) - 1):
        first = count
        for turn in range(firsts[group], firsts[group + 1]):
            if len(groups) > CACHED_NODES:
                far, near = members[min(turn + 6, last)], members[min(turn + 2, last)]
                for edge in range(starts[far], starts[far + 1] + 7, 8):
                    prefetch(targets, edge)
                    prefetch(weights, edge)
                for edge in range(starts[near], starts[near + 1]):
                    prefetch(groups, targets[edge])
            for edge in range(np.uint64(starts[members[turn]]), np.uint64(starts[members[turn] + 1])):
                other = np.uint32(groups[np.uint32(targets[edge])])
                new_targets[count] = other
                count += np.uint64((row[other] == 0) & (weights[edge] > 0))
                row[other] += weights[edge]
        for entry in range(first, count):
            other = np.uint32(new_targets[entry])
            sums[entry], row[other] = row[other], 0
        new_starts[group + 1] = count
    return new_starts, new_targets[:count], sums[:count]


@in_place
def _inside(
    starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, labels: np.ndarray, first: int
) -> float:
    total = 0.0
    for i in range(len(starts) - 1):
        own = labels[first + i]
        for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += weights[edge] * (labels[np.uint32(targets[edge])] == own)
    return total


@kernel
def _diffuse(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    indices: np.ndarray,
    shares: np.ndarray,
    m: int,
    first: int,
    new_indices: np.ndarray,
    new_shares: np.ndarray,
) -> None:
    row, touched, seen = filled(np.empty(m), 0), np.empty(m + 1, np.uint32), filled(np.empty(m, np.int64), -1)
    for out in range(len(new_indices)):
        i, count = first + out, 0
        for edge in range(starts[i], starts[i + 1] + 1):
            stays = edge == starts[i + 1]
            j, step = (i, 0.25) if stays else (targets[edge], 0.75 * weights[edge] / degrees[i])
            for b in range(indices.shape[1]):
                group = np.uint32(indices[j, b])
                touched[count] = group
                count += seen[group] != i
                seen[group] = i
                row[group] += step * shares[j, b]
        total = 0.0
        for a in range(min(count, new_indices.shape[1])):
            best = touched[0]
            for t in range(count):
                best = touched[t] if row[touched[t]] > row[best] else best
            new_indices[out, a], new_shares[out, a] = best, row[best]
            total, row[best] = total + row[best], 0
        for a in range(new_indices.shape[1]):
            new_shares[out, a] /= total
        for t in range(count):
            row[touched[t]] = 0
