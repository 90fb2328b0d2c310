"""Cut a small graph in k, to maximise Σ_c assoc(c) / (vol(c) + τ) plus the rewards inside clusters."""

import numpy as np

from eigencut._core.jit import kernel

_WORK = 3e6  # Node-by-cluster entries that one search may scan.


def anneal(
    weights: np.ndarray,
    rewards: np.ndarray,
    n_clusters: int,
    tau: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Merge greedily, then anneal. Both matrices are dense and symmetric; `rewards` has a zero diagonal."""
    n_trials = int(min(40 + 12 * n_clusters, 160, _WORK / (len(weights) * n_clusters))) + 1
    merges = merge_order(weights, rewards, tau)
    return improve(weights, rewards, cut_merges(merges, n_clusters), tau, rng.random((n_trials, 3)))


def merge_order(weights: np.ndarray, rewards: np.ndarray, tau: float) -> np.ndarray:
    """A dendrogram: each row names a cluster, and the one that it absorbs."""
    return _merge_greedily(weights, rewards, weights.sum(axis=1), tau)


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
    labels = _anneal(weights, rewards, weights.sum(axis=1), labels, n_clusters, tau, draws)
    return np.unique(labels, return_inverse=True)[1]


@kernel
def _share(inside: float, volume: float, tau: float) -> float:
    return inside / (volume + tau)


@kernel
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


@kernel
def _merge_greedily(weights: np.ndarray, rewards: np.ndarray, volumes: np.ndarray, tau: float) -> np.ndarray:
    between, rewards, volumes = weights.copy(), rewards.copy(), volumes.copy()
    p = len(volumes)
    merges, alive = np.empty((p - 1, 2), np.int64), np.ones(p, np.bool_)
    inside = np.empty(p)
    for i in range(p):
        inside[i] = between[i, i]
    # Each cluster's best partner. When that partner changes, the old gain stands in until it comes up.
    partners, gains, offers = np.full(p, -1), np.full(p, np.inf), np.empty(p)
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
    return merges


@kernel
def _move(matrices: tuple, state: tuple, node: int, target: int) -> None:
    weights, rewards, volumes = matrices
    labels, links, pulls, inside, volume, sizes = state
    source = labels[node]
    inside[source] -= 2 * links[source, node] - weights[node, node]
    inside[target] += 2 * links[target, node] + weights[node, node]
    for j in range(len(labels)):
        links[source, j] -= weights[node, j]
    for j in range(len(labels)):
        links[target, j] += weights[node, j]
    for j in range(len(labels)):
        pulls[source, j] -= rewards[node, j]
    for j in range(len(labels)):
        pulls[target, j] += rewards[node, j]
    volume[source], volume[target] = volume[source] - volumes[node], volume[target] + volumes[node]
    sizes[source], sizes[target] = sizes[source] - 1, sizes[target] + 1
    labels[node] = target


@kernel
def _objective(state: tuple, tau: float) -> float:
    labels, _, pulls, inside, volume, sizes = state
    total = 0.0
    for c in range(len(sizes)):
        total += _share(inside[c], volume[c], tau) if sizes[c] else 0.0
    for node in range(len(labels)):
        total += 0.5 * pulls[labels[node], node]
    return total


@kernel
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


@kernel
def _split(matrices: tuple, state: tuple, seed: int, spare: int, tau: float) -> None:
    """Grow the empty cluster `spare` from `seed` through the seed's cluster, and stop where that is best."""
    volumes = matrices[2]
    labels, links, pulls, inside, volume, sizes = state
    source = labels[seed]
    taken = np.empty(sizes[source] - 1, np.int64)
    node, best, keep, rewarded = seed, -np.inf, 0, 0.0
    for step in range(len(taken)):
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
    for step in range(keep, len(taken)):
        _move(matrices, state, taken[step], source)


@kernel
def _merge_two(matrices: tuple, state: tuple, first: int, second: int, forced: int, tau: float) -> int:
    """Merge the best pair but (`first`, `second`), with `forced` in it unless −1. Returns the one freed."""
    labels, links, pulls, _, volume, sizes = state
    count = len(sizes)
    between, rewards = np.zeros((count, count)), np.zeros((count, count))
    for c in range(count):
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


@kernel
def _anneal(
    weights: np.ndarray,
    rewards: np.ndarray,
    volumes: np.ndarray,
    start: np.ndarray,
    k: int,
    tau: float,
    draws: np.ndarray,
) -> np.ndarray:
    """Each trial splits a cluster, merges two others and settles: single moves cannot get that far."""
    p = len(volumes)
    matrices = weights, rewards, volumes
    # All nodes begin in an extra cluster, which is then the spare one.
    labels, links, pulls = np.full(p, k), np.zeros((k + 1, p)), np.zeros((k + 1, p))
    inside, volume, sizes = np.zeros(k + 1), np.zeros(k + 1), np.zeros(k + 1, np.int64)
    for node in range(p):
        links[k, node], inside[k], volume[k] = (
            volumes[node],
            inside[k] + volumes[node],
            volume[k] + volumes[node],
        )
        for j in range(p):
            pulls[k, node] += rewards[node, j]
    sizes[k] = p
    state = labels, links, pulls, inside, volume, sizes
    for node in range(p):
        _move(matrices, state, node, start[node])
    _settle(matrices, state, tau)
    spare, current = k, _objective(state, tau)
    best, best_labels, accepted = current, labels.copy(), labels.copy()
    heat = 0.06 * abs(k - current) / k
    for trial in range(len(draws)):
        seed = int(draws[trial, 0] * p)
        source = labels[seed]
        if sizes[source] == 1:
            continue
        _split(matrices, state, seed, spare, tau)
        forced = int(2 * draws[trial, 1] * (k + 1)) if draws[trial, 1] < 0.5 else -1
        emptied = _merge_two(matrices, state, source, spare, forced, tau)
        _settle(matrices, state, tau)
        objective = _objective(state, tau)
        if objective > current + heat * (1 - trial / len(draws)) * np.log(draws[trial, 2]):
            spare, current, accepted = emptied, objective, labels.copy()
            if objective > best:
                best, best_labels = objective, accepted
        else:
            for node in range(p):
                if labels[node] != accepted[node]:
                    _move(matrices, state, node, accepted[node])
    return best_labels
