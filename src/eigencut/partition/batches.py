"""Local moves on a large graph, on every core.

The nodes of a batch choose at once, from the labels as they stood. A batch is so small a share of the graph
that few of its nodes are neighbours, and the result does not depend on the number of threads.
"""

from functools import partial

import numpy as np

from eigencut._core.blocks import each
from eigencut._core.jit import filled, in_place, kernel, prefetch
from eigencut.graphs.sparse import SparseGraph

_BATCHES, _RUNS = 24, 2**14
_HELD = 0.5  # Of a node's links. With more in its cluster, it sits out the next sweep.
_BLOCK_EDGES = 150_000
_MIXER = np.uint32(0x9E3779B1)


def move_in_batches(
    graph: SparseGraph, labels: np.ndarray, price: float, sweeps: int, few: int, rng: np.random.Generator
) -> None:
    """Change `labels` until at most `few` nodes move in a sweep. `price` is resolution / volume."""
    degrees, n_blocks = graph.degrees(), 2 * -(-len(graph.targets) // (2 * _BATCHES * _BLOCK_EDGES))
    volumes, is_held = np.bincount(labels, degrees, len(labels)), np.zeros(len(labels), bool)
    edges = graph.starts, graph.targets, graph.weights
    choose = partial(_choices, *edges, degrees, labels, volumes, price, is_held)
    # Nodes join a batch in runs, whose links lie together in memory.
    run = max(len(labels) // _RUNS, 1)
    turns = rng.integers(_BATCHES, size=-(-len(labels) // run), dtype=np.uint8).repeat(run)[: len(labels)]
    batches = np.split(np.argsort(turns, kind="stable"), np.cumsum(np.bincount(turns))[:-1])
    for _ in range(sweeps):
        moves = 0
        for batch in batches:
            resting = is_held[batch]
            is_held[batch], batch = False, batch[~resting]
            chosen = np.concatenate(list(each(choose, np.array_split(batch, n_blocks))))
            moves += _adopt(batch, chosen, degrees, labels, volumes)
        if moves <= few:
            break


@in_place
def _adopt(
    nodes: np.ndarray, chosen: np.ndarray, degrees: np.ndarray, labels: np.ndarray, volumes: np.ndarray
) -> int:
    moves = 0
    for turn, i in enumerate(nodes):
        volumes[labels[i]] -= degrees[i]
        volumes[chosen[turn]] += degrees[i]
        moves += labels[i] != chosen[turn]
        labels[i] = chosen[turn]
    return moves


@kernel
def _choices(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    volumes: np.ndarray,
    price: float,
    is_held: np.ndarray,
    nodes: np.ndarray,
) -> np.ndarray:
    """Each node's best cluster; fills `is_held`. Links are summed in a hash table, which stays in cache."""
    size, last = 1024, len(nodes) - 1
    for i in nodes:
        while size < 2 * (starts[i + 1] - starts[i]):
            size *= 2
    names, links, mask = filled(np.empty(size, np.int32), -1), filled(np.empty(size), 0), np.uint32(size - 1)
    chosen, slots = np.empty(len(nodes), np.int32), np.empty(size, np.uint32)
    for turn, i in enumerate(nodes):
        far, near = nodes[min(turn + 6, last)], nodes[min(turn + 2, last)]
        prefetch(starts, nodes[min(turn + 12, last)])
        prefetch(degrees, far)
        for edge in range(starts[far], starts[far + 1] + 7, 8):
            prefetch(targets, edge)
            prefetch(weights, edge)
        for edge in range(starts[near], starts[near + 1]):
            prefetch(labels, targets[edge])
        own, kept, count = labels[i], 0.0, 0
        for edge in range(starts[i], starts[i + 1]):
            c, weight = labels[np.uint32(targets[edge])], weights[edge] * (targets[edge] != i)
            slot = np.uint32(np.uint32(c) * _MIXER >> np.uint32(8)) & mask
            while (names[slot] != c) & (names[slot] >= 0):
                slot = np.uint32(slot + 1) & mask
            prefetch(volumes, c)
            slots[count] = slot
            count, kept = count + (names[slot] < 0), kept + weight * (c == own)
            names[slot], links[slot] = c, links[slot] + weight
        cost = price * degrees[i]
        best, highest = own, kept - cost * (volumes[own] - degrees[i]) + 1e-10 * degrees[i]
        for t in range(count):
            c, gain = names[slots[t]], links[slots[t]] - cost * volumes[np.uint32(names[slots[t]])]
            names[slots[t]], links[slots[t]] = -1, 0
            if (gain > highest) & (c != own):
                best, highest = c, gain
        chosen[turn], is_held[i] = best, highest > _HELD * degrees[i]
    return chosen
