"""The normalised cut of the reduced problem, Σ_c assoc(c) / (vol(c) + τ), found by annealing.

That reaches better cuts than k-means on the eigenvectors does. τ keeps tiny groups from using up clusters.
"""

from collections.abc import Iterator

import numpy as np

from eigencut._core.union_find import linked
from eigencut.graphs.coarsen import contract, pooled
from eigencut.partition.annealing import anneal
from eigencut.partition.refine import refine_multilevel
from eigencut.partition.supernodes import SMALL, Supernodes

# τ, as shares of a mean cluster's volume. Once clusters are chosen, borders should follow valleys.
_BALANCED, _REFINING = 0.12, (0.02, 0.02, 0.05)
_GROUPS = 10, 150, 500  # Among which to anneal: for each cluster, at least, and at most, as that is dense.


def normalized_cut(supernodes: Supernodes, counts: list[int]) -> Iterator[np.ndarray]:
    most = int(np.clip(_GROUPS[0] * counts[0], *_GROUPS[1:]))
    groups = pooled(supernodes.hierarchy.coarser(most), _GROUPS[2])
    weights = contract(supernodes.graph, groups).toarray()
    for k in supernodes.reachable(counts):
        if len(weights) >= min(2 * k, len(supernodes)):
            rng, volume = supernodes.rng(4, k), weights.sum() / k
            labels = anneal(
                weights, _rewards(supernodes, groups, k), k, _BALANCED * volume, rng, 1 / len(counts)
            )
            labels = refine_multilevel(
                supernodes.graph, labels[groups], [x * volume for x in _REFINING], rng
            )[0]
            if (
                supernodes.moments is None
                or supernodes.pairs is not None
                or _are_connected(supernodes, labels, k)
            ):
                yield labels


def _are_connected(supernodes: Supernodes, labels: np.ndarray, k: int) -> bool:
    """The objective joins unlinked groups by their sizes alone, however far apart their points lie."""
    one, other = supernodes.graph.sources, supernodes.graph.targets
    inside = (one < other) & (labels[one] == labels[other])
    sizes = np.bincount(linked(one[inside], other[inside], len(labels)), supernodes.sizes)
    return bool(np.sum(sizes > SMALL * sizes.sum() / k) <= k)


def _rewards(supernodes: Supernodes, groups: np.ndarray, k: int) -> np.ndarray:
    """For two groups in one cluster. All the pairs together weigh as much as the whole cut."""
    rewards = np.zeros((groups.max() + 1,) * 2)
    if (pairs := supernodes.pairs) is not None:
        reward = k / max(len(pairs.must) + len(pairs.cannot), 4 * k)
        for ends, sign in zip(pairs.renumbered(groups), (1, -1), strict=True):
            np.add.at(rewards, tuple(ends.T), sign * reward)
        np.fill_diagonal(rewards, 0)
    return rewards + rewards.T
