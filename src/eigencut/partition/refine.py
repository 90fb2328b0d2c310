"""Move nodes between clusters while Σ_c assoc(c) / (vol(c) + τ) rises."""

from collections.abc import Sequence

import numpy as np

from eigencut._core.jit import filled, kernel
from eigencut.graphs.coarsen import contract, merge_strongest, visiting_order
from eigencut.graphs.sparse import SparseGraph

_HELD = 0.6  # Of a node's links. With more in its own cluster, it is on no border.
_WALKS, _STEPS, _ONWARD = 8, 3, 0.7  # A walker that sometimes stays cannot swing between two sides.


def refine(
    graph: SparseGraph, labels: np.ndarray, tau: float, sweeps: int = 30
) -> tuple[np.ndarray, np.ndarray]:
    """Coordinate descent (Nie et al.). Returns the labels, and each cluster's association and volume."""
    labels = np.array(labels, np.int32)
    edges = graph.starts, graph.targets, graph.weights
    return labels, _descend(*edges, graph.degrees(), labels, int(labels.max()) + 1, float(tau), sweeps)


def refine_multilevel(
    graph: SparseGraph, labels: np.ndarray, taus: Sequence[float], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Refine from coarse to fine: a tight group of nodes can cross a border that none would cross alone.

    `taus` has τ for each level from the finest up; the last one serves all the coarser levels.
    """
    if graph.n_nodes > 8 * (labels.max() + 1):
        groups = merge_strongest(graph, visiting_order(graph.n_nodes, rng), labels, 1)
        if groups.max() < 0.8 * graph.n_nodes:
            coarse = np.empty(groups.max() + 1, np.int32)
            coarse[groups] = labels
            labels = refine_multilevel(contract(graph, groups), coarse, taus[1:] or taus, rng)[0][groups]
    return refine(graph, labels, taus[0])


def by_walks(graph: SparseGraph, labels: np.ndarray) -> np.ndarray:
    """Each node joins the cluster in which a short random walk from it ends most often, beyond chance.

    Single moves count every neighbour as sure of its cluster. In a walk, one on a border counts for less.
    """
    k, shares = int(labels.max()) + 1, graph.degrees() / graph.degrees().sum()
    onward = (_ONWARD / np.maximum(graph.degrees(), 1e-300))[graph.sources]
    walk = SparseGraph(graph.starts, graph.targets, graph.weights * onward)
    for _ in range(_WALKS):
        ends = np.eye(k + 1, k, dtype=np.float32)[labels]
        chance = np.bincount(labels + 1, shares, k + 1)[1:]
        for _ in range(_STEPS):
            ends = walk.matmat(ends) + np.float32(1 - _ONWARD) * ends
        # The thinner the borders, the less of a walk's end is chance.
        strayed = 1 - shares @ np.where(labels < 0, 1, ends[np.arange(len(labels)), labels])
        ends -= (chance * min(1, strayed / (1 - chance @ chance))).astype(np.float32)
        moved = np.where(labels < 0, -1, ends.argmax(axis=1))
        if np.array_equal(moved, labels) or not np.bincount(moved + 1, minlength=k + 1)[1:].all():
            break
        labels = moved
    return labels


@kernel
def _descend(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    k: int,
    tau: float,
    sweeps: int,
) -> np.ndarray:
    n = len(labels)
    totals, sizes = filled(np.empty((2, k)), 0), filled(np.empty(k, np.int64), 0)
    inside, volume = totals[0], totals[1]
    waiting = filled(np.empty(n, np.bool_), False)  # Only nodes on a border, or beside a move, are looked at.
    for i in range(n):
        own, kept, loop = labels[i], 0.0, 0.0
        for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            kept += weights[edge] * (labels[np.uint32(targets[edge])] == own)
            loop += weights[edge] * (targets[edge] == i)
        inside[own], volume[own], sizes[own] = inside[own] + kept, volume[own] + degrees[i], sizes[own] + 1
        waiting[i] = kept - loop < _HELD * (degrees[i] - loop)
    links, touched, seen = (
        filled(np.empty(k), 0),
        np.empty(k + 1, np.uint32),
        filled(np.empty(k, np.bool_), False),
    )
    for _ in range(sweeps):
        moves = 0
        for i in range(n):
            own = labels[i]
            if not waiting[i] or sizes[own] == 1:
                continue
            waiting[i] = False
            count, loop = np.uint64(0), 0.0
            for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                c = np.uint32(labels[np.uint32(targets[edge])])
                touched[count] = c
                count += np.uint64(not seen[c])
                seen[c] = True
                links[c] += weights[edge]
                loop += weights[edge] * (targets[edge] == i)
            left = inside[own] - 2 * links[own] + loop
            best, highest = own, inside[own] / (volume[own] + tau) - left / (volume[own] - degrees[i] + tau)
            highest += 1e-9 * abs(highest)
            for t in range(count):
                c = touched[t]
                gain = (inside[c] + 2 * links[c] + loop) / (volume[c] + degrees[i] + tau)
                gain -= inside[c] / (volume[c] + tau)
                if c != own and gain > highest:
                    best, highest = c, gain
            if best != own:
                inside[own], inside[best] = left, inside[best] + 2 * links[best] + loop
                volume[own], volume[best] = volume[own] - degrees[i], volume[best] + degrees[i]
                sizes[own], sizes[best] = sizes[own] - 1, sizes[best] + 1
                labels[i] = best
                moves += 1
                for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    waiting[np.uint32(targets[edge])] = True
            for t in range(count):
                links[touched[t]], seen[touched[t]] = 0, False
        if moves == 0:
            break
    return totals
