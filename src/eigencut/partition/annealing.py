"""Cut a small graph in k, to maximise Σ_c assoc(c) / (vol(c) + τ) plus the rewards inside clusters."""

import math

import numpy as np

from eigencut._core.jit import helper, in_place

_WORK = 3e6  # Node-by-cluster entries that one search may scan.


def anneal(
    weights: np.ndarray,
    rewards: np.ndarray,
    n_clusters: int,
    tau: float,
    rng: np.random.Generator,
    effort: float = 1.0,
) -> np.ndarray:
    """Merge greedily, then anneal. Both matrices are dense and symmetric; `rewards` has a zero diagonal."""
    n_trials = int(effort * min(40 + 12 * n_clusters, 160, _WORK / (len(weights) * n_clusters))) + 1
    merges = merge_order(weights, rewards, tau)
    return improve(weights, rewards, cut_merges(merges, n_clusters), tau, rng.random((n_trials, 3)))


def merge_order(weights: np.ndarray, rewards: np.ndarray, tau: float) -> np.ndarray:
    """A dendrogram: each row names a cluster, and the one that it absorbs."""
    p = len(weights)
    merges, clusters = np.empty((p - 1, 2), np.int64), (weights.sum(axis=1), weights.diagonal().copy())
    partners, gains, alive = np.full(p, -1), np.full(p, np.inf), np.ones(p, bool)
    _merge_greedily(
        weights.copy(), rewards.copy(), *clusters, tau, partners, gains, np.empty(p), alive, merges
    )
    return merges


def cut_merges(merges: np.ndarray, n_clusters: int) -> np.ndarray:
    """The nodes' labels when `n_clusters` are left."""
    parents = np.arange(len(merges) + 1)
    done = merges[: max(0, len(parents) - n_clusters)]
    parents[done[:, 1]] = done[:, 0]
    for _ in range(len(parents).bit_length()):
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]


def improve(
    weights: np.ndarray, rewards: np.ndarray, labels: np.ndarray, tau: float, draws: np.ndarray
) -> np.ndarray:
    """Settle the nodes, then make one annealing trial for each row of three random `draws`."""
    n_clusters = int(labels.max()) + 1
    if not 1 < n_clusters < len(weights):
        return labels
    p, count, volumes = len(weights), n_clusters + 1, weights.sum(axis=1)  # The last cluster is spare.
    members, best = (labels == np.arange(count)[:, None]).astype(np.float64), labels.copy()
    links, pulls = members @ weights, members @ rewards
    sums = np.vecdot(links, members), members @ volumes, np.bincount(labels, minlength=count)
    room = np.empty(p, np.int64), np.empty(p, np.int64), np.empty((2, count, count))
    _anneal((weights, rewards, volumes), (labels.copy(), links, pulls, *sums), tau, draws, best, *room)
    return np.unique(best, return_inverse=True)[1]


@helper
def _share(inside: float, volume: float, tau: float) -> float:
    return inside / (volume + tau)


@helper
def _merge_gain(
    between: np.ndarray, rewards: np.ndarray, volumes: np.ndarray, a: int, b: int, tau: float
) -> float:
    joined = _share(between[a, a] + between[b, b] + 2 * between[a, b], volumes[a] + volumes[b], tau)
    return (
        joined
        - _share(between[a, a], volumes[a], tau)
        - _share(between[b, b], volumes[b], tau)
        + rewards[a, b]
    )


@in_place
def _merge_greedily(
    between: np.ndarray,
    rewards: np.ndarray,
    volumes: np.ndarray,
    inside: np.ndarray,
    tau: float,
    partners: np.ndarray,
    gains: np.ndarray,
    offers: np.ndarray,
    alive: np.ndarray,
    merges: np.ndarray,
) -> None:
    """When a cluster's best partner changes, its old gain stands in until it comes up."""
    p = len(volumes)
    for step in range(p - 1):
        while True:
            a = -1
            for i in range(p):
                a = i if alive[i] and (a < 0 or gains[i] > gains[a]) else a
            if partners[a] >= 0:
                break
            for j in range(p):
                joined = _share(inside[a] + inside[j] + 2 * between[a, j], volumes[a] + volumes[j], tau)
                offers[j] = joined - _share(inside[j], volumes[j], tau) + rewards[a, j]
            for j in range(p):
                if alive[j] and j != a and (partners[a] < 0 or offers[j] > offers[partners[a]]):
                    partners[a] = j
            gains[a] = offers[partners[a]] - _share(inside[a], volumes[a], tau)
        b = partners[a]
        merges[step, 0], merges[step, 1], alive[b], gains[a] = a, b, False, np.inf
        inside[a], volumes[a] = inside[a] + inside[b] + 2 * between[a, b], volumes[a] + volumes[b]
        for i in range(p):
            between[a, i] += between[b, i]
            rewards[a, i] += rewards[b, i]
        for i in range(p):
            between[i, a], rewards[i, a] = between[a, i], rewards[a, i]
            partners[i] = -1 if partners[i] == a or partners[i] == b else partners[i]


@helper
def _move(matrices: tuple, state: tuple, node: int, target: int) -> None:
    weights, rewards, volumes = matrices
    labels, links, pulls, inside, volume, sizes = state
    source = labels[node]
    inside[source] -= 2 * links[source, node] - weights[node, node]
    inside[target] += 2 * links[target, node] + weights[node, node]
    for sums, matrix in ((links, weights), (pulls, rewards)):
        for cluster, sign in ((source, -1.0), (target, 1.0)):
            for j in range(len(labels)):
                sums[cluster, j] += sign * matrix[node, j]
    volume[source], volume[target] = volume[source] - volumes[node], volume[target] + volumes[node]
    sizes[source], sizes[target] = sizes[source] - 1, sizes[target] + 1
    labels[node] = target


@helper
def _objective(state: tuple, tau: float) -> float:
    labels, _, pulls, inside, volume, sizes = state
    total = 0.0
    for c in range(len(sizes)):
        total += _share(inside[c], volume[c], tau) if sizes[c] else 0.0
    for node in range(len(labels)):
        total += 0.5 * pulls[labels[node], node]
    return total


@helper
def _settle(matrices: tuple, state: tuple, tau: float) -> None:
    """Move single nodes while the objective rises, and leave no cluster empty."""
    weights, _, volumes = matrices
    labels, links, pulls, inside, volume, sizes = state
    for _ in range(20):
        moved = False
        for node in range(len(labels)):
            own, loop, size = labels[node], weights[node, node], volumes[node]
            if sizes[own] == 1:
                continue
            left = _share(inside[own] - 2 * links[own, node] + loop, volume[own] - size, tau)
            best, highest = own, _share(inside[own], volume[own], tau) - left + pulls[own, node] + 1e-12
            # A node that is tied to its cluster can only gain in one to which it has some tie too.
            hold = links[own, node] - loop
            least = 0.05 * hold if hold > 1e-3 * size and pulls[own, node] > -1e-12 else -np.inf
            for c in range(len(sizes)):
                if (links[c, node] > least or pulls[c, node] > 1e-12) and c != own and sizes[c]:
                    joined = _share(inside[c] + 2 * links[c, node] + loop, volume[c] + size, tau)
                    gain = joined - _share(inside[c], volume[c], tau) + pulls[c, node]
                    if gain > highest:
                        best, highest = c, gain
            if best != own:
                _move(matrices, state, node, best)
                moved = True
        if not moved:
            break


@helper
def _split(matrices: tuple, state: tuple, seed: int, spare: int, tau: float, taken: np.ndarray) -> None:
    """Grow the empty cluster `spare` from `seed` through the seed's cluster, and stop where that is best."""
    volumes = matrices[2]
    labels, links, pulls, inside, volume, sizes = state
    source = labels[seed]
    most = sizes[source] - 1
    node, best, keep, rewarded = seed, -np.inf, 0, 0.0
    for step in range(most):
        rewarded += pulls[spare, node] - pulls[source, node]
        _move(matrices, state, node, spare)
        taken[step] = node
        objective = (
            _share(inside[source], volume[source], tau) + _share(inside[spare], volume[spare], tau) + rewarded
        )
        if objective > best:
            best, keep = objective, step + 1
        strongest = -np.inf
        for j in range(len(labels)):
            if labels[j] == source:
                share = links[spare, j] / (volumes[j] - matrices[0][j, j] + 1e-9 * tau) + pulls[spare, j]
                if share > strongest:
                    strongest, node = share, j
    for step in range(keep, most):
        _move(matrices, state, taken[step], source)


@helper
def _merge_two(
    matrices: tuple, state: tuple, first: int, second: int, forced: int, tau: float, room: np.ndarray
) -> int:
    """Merge the best pair but (`first`, `second`), with `forced` in it unless −1. Returns the one freed."""
    labels, links, pulls, _, volume, sizes = state
    count = len(sizes)
    between, rewards = room[0], room[1]
    for c in range(count):
        for other in range(count):
            between[c, other] = rewards[c, other] = 0
        for node in range(len(labels)):
            between[c, labels[node]] += links[c, node]
            rewards[c, labels[node]] += pulls[c, node]
    best, keep, drop = -np.inf, first, second
    for a in range(count):
        for b in range(a):
            if (
                (a == first and b == second)
                or (a == second and b == first)
                or (forced >= 0 and forced != a and forced != b)
            ):
                continue
            gain = _merge_gain(between, rewards, volume, a, b, tau)
            if gain > best:
                best, keep, drop = gain, a, b
    for node in range(len(labels)):
        if labels[node] == drop:
            _move(matrices, state, node, keep)
    return drop


@helper
def _restore(matrices: tuple, state: tuple, accepted: np.ndarray) -> None:
    """Called from the kernel itself, `_move` would be compiled a second time."""
    for node in range(len(accepted)):
        if state[0][node] != accepted[node]:
            _move(matrices, state, node, accepted[node])


@in_place
def _anneal(
    matrices: tuple,
    state: tuple,
    tau: float,
    draws: np.ndarray,
    best: np.ndarray,
    accepted: np.ndarray,
    taken: np.ndarray,
    room: np.ndarray,
) -> None:
    """Each trial splits a cluster, merges two others and settles: single moves cannot get that far."""
    labels, sizes = state[0], state[5]
    p, k = len(labels), len(sizes) - 1
    spare, emptied, current, highest, heat = k, k, -np.inf, -np.inf, 0.0
    for trial in range(-1, len(draws)):  # The start is only settled.
        if trial >= 0:
            seed = int(draws[trial, 0] * p)
            source = labels[seed]
            if sizes[source] == 1:
                continue
            _split(matrices, state, seed, spare, tau, taken)
            forced = int(2 * draws[trial, 1] * (k + 1)) if draws[trial, 1] < 0.5 else -1
            emptied = _merge_two(matrices, state, source, spare, forced, tau, room)
        _settle(matrices, state, tau)
        objective = _objective(state, tau)
        heat = heat if trial >= 0 else 0.06 * abs(k - objective) / k
        if objective > current + heat * (1 - trial / len(draws)) * math.log(draws[trial, 2]):
            for node in range(p):
                accepted[node], best[node] = labels[node], labels[node] if objective > highest else best[node]
            spare, current, highest = emptied, objective, max(objective, highest)
        _restore(matrices, state, accepted)
