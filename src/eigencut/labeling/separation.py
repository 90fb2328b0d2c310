"""How real a set of clusters is.

A cut through a uniform region costs about as much as cutting either side in half. A cut along a valley costs
much less. The ratio needs no model of the data, and holds in few dimensions and in many.
"""

import numpy as np

from eigencut._jit import kernel
from eigencut.labeling.pieces import SMALLEST_GROUP

_LEAST_SIDE = 0.2  # Of a cluster's volume, for a cut to count as halving it.


def separation(weights: np.ndarray, labels: np.ndarray, node_volume: float) -> float:
    """The least, over clusters, of (cost of halving it) / (its strongest link to another). About 1 is chance.

    `weights` is the graph between pieces, and `labels` their clusters.
    """
    weights = weights / node_volume
    members = np.eye(labels.max() + 1)[labels]
    between = members.T @ weights @ members
    volumes = between.sum(axis=1)
    if volumes.min() < 0.8 * SMALLEST_GROUP:
        return 0.0
    np.fill_diagonal(between, 0)
    links = between.max(axis=1)
    halving = _halving_costs(weights, labels)
    # A cluster of one piece cannot be halved here. Its inside is taken to be like other pieces' borders.
    leak = np.median(1 - weights.diagonal() / np.maximum(weights.sum(axis=1), 1e-12))
    halving = np.where(np.isfinite(halving), halving, volumes * max(leak, 0.05) / 4)
    # Where halving is dear the dimension is high, and a chance cut costs twice the next one, not the same.
    halving *= 1 + np.minimum(1, 10 * halving / volumes)
    # The root allows for the luck of the few edges that cross a thin cut.
    return float(np.min(halving / (links + np.sqrt(links) + 0.02)))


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
