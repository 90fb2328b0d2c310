"""How real a set of clusters is.

A cut through a uniform region costs about as much as cutting either side in half. A cut along a valley costs
much less. The ratio needs no model of the data, and holds in few dimensions and in many.
"""

import numpy as np

from eigencut._core.jit import kernel
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.outliers import SMALLEST_GROUP

# Gaussian, uniform and heavy-tailed noise in 2 to 50 dimensions scores 0.3 to 0.65.
REAL = 0.9
_MANY_DIMENSIONS = 0.2  # A level of `_leakage`.
_LEAST_SIDE = 0.2  # Of a cluster's volume, for a cut to count as halving it.


def separation(weights: np.ndarray, labels: np.ndarray) -> float:
    """The least, over clusters, of (cost of halving it) / (its strongest link to another cluster).

    `weights` is the graph between supernodes, in units of a node's mean degree, and `labels` their clusters.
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
    steady = volumes.mean() > 100 and _leakage(weights) > _MANY_DIMENSIONS
    return least * (1 + 0.1 * min(len(volumes) - 2, 6) * steady)


def _leakage(weights: np.ndarray) -> float:
    """The share of a typical supernode's edges that leave it. It grows with the data's dimension."""
    return float(np.median(1 - weights.diagonal() / np.maximum(weights.sum(axis=1), 1e-12)))


def _costs(weights: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Links between clusters, their volumes, and the cost of halving each."""
    members = Coding.of_groups(labels, labels.max() + 1)
    links = members.restrict(members.restrict(weights).T)
    volumes = links.sum(axis=1)
    np.fill_diagonal(links, 0)
    halving = _halving_costs(weights, labels)
    # A cluster of one supernode cannot be halved. Its inside is taken to be like others' borders.
    return links, volumes, np.where(np.isfinite(halving), halving, volumes * max(_leakage(weights), 0.05) / 4)


@kernel
def _halving_costs(weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Grow one side from a few seeds. Costs are scaled to what an even cut would cost."""
    costs = np.full(labels.max() + 1, np.inf)
    members = np.empty(len(labels), np.int64)
    for cluster in range(len(costs)):
        count = 0
        for supernode in range(len(labels)):
            members[count] = supernode
            count += labels[supernode] == cluster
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
