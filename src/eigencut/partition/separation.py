"""How real a set of clusters is.

A cut through a uniform region costs about as much as cutting either side in half. A cut along a valley costs
much less. The ratio needs no model of the data, and holds in few dimensions and in many.
"""

import numpy as np

from eigencut._core.jit import kernel
from eigencut.geometry.landmarks.coding import Coding
from eigencut.partition.grouping import cut_merges, improve, merge_order

SMALLEST_GROUP = 5  # Fewer nodes than this are never a group in their own right.
# Levels of separation. Gaussian, uniform and heavy-tailed noise in 2 to 50 dimensions scores 0.3 to 0.65.
CHANCE, REAL, CLEAR = 0.7, 0.9, 2.0
MANY_DIMENSIONS = 0.2  # A level of `leakage`.
_LEAST_SIDE = 0.2  # Of a cluster's volume, for a cut to count as halving it.


def separation(weights: np.ndarray, labels: np.ndarray) -> float:
    """The least, over clusters, of (cost of halving it) / (its strongest link to another cluster).

    `weights` is the graph between pieces, in units of a node's mean degree, and `labels` their clusters.
    """
    links, volumes, halving = _costs(weights, labels)
    if volumes.min() < 0.8 * SMALLEST_GROUP:
        return 0.0
    # Where halving is dear the dimension is high, and a chance cut costs twice the next one, not the same.
    halving *= 1 + np.minimum(1, 10 * halving / volumes)
    strongest = links.max(axis=1)
    # The root allows for the luck of the few edges that cross a thin cut.
    least = float(np.min(halving / (strongest + np.sqrt(strongest) + 0.02)))
    # Where many edges cross every border there is little luck, and chance seldom lets many clusters pass.
    steady = volumes.mean() > 100 and leakage(weights) > MANY_DIMENSIONS
    return least * (1 + 0.1 * min(len(volumes) - 2, 6) * steady)


def scan(weights: np.ndarray, counts: range, tau: float) -> np.ndarray:
    """The separation at each number of clusters, along one greedy merging."""
    bonds, no_trials = np.zeros_like(weights), np.empty((0, 3))
    merges = merge_order(weights, bonds, tau)
    cuts = (improve(weights, bonds, cut_merges(merges, k), tau, no_trials) for k in counts)
    return np.array([separation(weights, labels) for labels in cuts])


def has_chance_cut(weights: np.ndarray, labels: np.ndarray) -> bool:
    """Whether two clusters are linked about as strongly as the halves of either."""
    links, _, halving = _costs(weights, labels)
    return bool(np.any((links > 0) & (1.2 * (links + 0.2) >= np.maximum(halving[:, None], halving))))


def leakage(weights: np.ndarray) -> float:
    """The share of a typical piece's edges that leave it. It grows with the data's dimension."""
    return float(np.median(1 - weights.diagonal() / np.maximum(weights.sum(axis=1), 1e-12)))


def _costs(weights: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Links between clusters, their volumes, and the cost of halving each."""
    members = Coding.of_groups(labels, labels.max() + 1)
    links = members.restrict(members.restrict(weights).T)
    volumes = links.sum(axis=1)
    np.fill_diagonal(links, 0)
    halving = _halving_costs(weights, labels)
    # A cluster of one piece cannot be halved here. Its inside is taken to be like other pieces' borders.
    return links, volumes, np.where(np.isfinite(halving), halving, volumes * max(leakage(weights), 0.05) / 4)


@kernel
def _halving_costs(weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Grow one side from a few seeds. Costs are scaled to what an even cut would cost."""
    costs = np.full(labels.max() + 1, np.inf)
    members = np.empty(len(labels), np.int64)
    for cluster in range(len(costs)):
        count = 0
        for piece in range(len(labels)):
            members[count] = piece
            count += labels[piece] == cluster
        volumes, outward, total = np.zeros(count), np.zeros(count), 0.0
        for a in range(count):
            for b in range(count):
                volumes[a] += weights[members[a], members[b]]
            outward[a], total = volumes[a] - weights[members[a], members[a]], total + volumes[a]
        for seed in range(0, count, count // 8 + 1):
            links, taken = np.zeros(count), np.zeros(count, np.bool_)
            a, cut, grown = seed, 0.0, 0.0
            for _ in range(count - 1):
                taken[a], cut, grown = True, cut + outward[a] - 2 * links[a], grown + volumes[a]
                share = grown / total
                if _LEAST_SIDE <= share <= 1 - _LEAST_SIDE:
                    costs[cluster] = min(costs[cluster], max(cut, 0) / (4 * share * (1 - share)))
                last, strongest = members[a], -1.0
                for b in range(count):
                    links[b] += weights[last, members[b]]
                    if not taken[b] and links[b] / (outward[b] + 1e-12) > strongest:
                        a, strongest = b, links[b] / (outward[b] + 1e-12)
    return costs
