"""Cut a graph into k clusters: make a few candidates on different principles, and keep the best supported."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import each
from eigencut._core.jit import plain
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.neighbors.centres import best_kmeans, lloyd
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.geometry.space import unit_rows
from eigencut.graphs.adaptive import Adaptive, neighbors_for
from eigencut.graphs.coarsen import compact, contract
from eigencut.partition.annealing import anneal
from eigencut.partition.components import assign_rest, group_components
from eigencut.partition.density import LIKELY
from eigencut.partition.hierarchy import TOP, WINDOW, Level, agreement
from eigencut.partition.mixture import linear_rule, log_likelihood
from eigencut.partition.multilevel import LARGE, absorbed, communities, merged_down, modularity
from eigencut.partition.prepared import Prepared
from eigencut.partition.refine import by_walks, refine, refine_multilevel
from eigencut.solvers.auto import LEADING

_SMALL = 0.15  # A group below this share of a mean cluster yields to larger ones.
# τ, as shares of a mean cluster's volume. Once clusters are chosen, borders should follow valleys.
_BALANCED, _REFINING = 0.12, (0.02, 0.02, 0.02, 0.02, 0.05)
_FINER = 4  # Levels, over which the resolution grows 2.5 times.
# Supernodes among which to anneal: for each cluster, at least, and at most, as that search is dense.
_ANNEALED = 10, 150, 400
_KMEANS_ROWS, _KMEANS_STARTS = 2_000, 4  # Restarts need only a sample, as the refinement follows.
_DOUBT = 0.04  # Log-likelihood a dimension that Gaussians must gain to cut e times the graph's weight.
_LEAST_LEAK = 1e-3  # Less weight between clusters than this is as good as none.
_ROUNDING = 1e-12  # Of the weight, in a sum over all edges.
_TIE = 0.01  # Log-likelihood a dimension, within which the graph decides.
_THINNER, _AS_GOOD = 0.5, 0.8  # Shares of a cut's weight and of its modularity, at which another outdoes it.
_SWALLOWED = 0.85  # Of the mean leak of twice as many clusters. Merging that leaves more has mended none.
_SAME = 0.95  # Labels that agree this far are the same clusters.
_MANY = int(TOP)  # Clusters. More lie past the hierarchy's finest level.

Vectors = Callable[[], np.ndarray]  # Finds the leading eigenvectors.


def cut_search(
    prepared: Prepared, n_clusters: int, vectors: Vectors | None = None, level: Level | None = None
) -> np.ndarray:
    """The labels of the nodes: from `level` if it is given, which then has at most `n_clusters`."""
    labels = (
        _search(prepared, n_clusters, vectors)
        if level is None
        else _best(prepared, [_without_crumbs(prepared, level, _refined(prepared, level))])
    )
    # Without points, only the graph can redraw a border. That costs a pass for each cluster.
    is_cheap = n_clusters * (len(prepared.graph.targets) + len(labels)) <= LEADING * LARGE
    if (
        prepared.nodes.geometry is None
        and prepared.groups is None
        and prepared.nodes.pairs is None
        and is_cheap
    ):
        labels = by_walks(prepared.graph, labels)
    labels = assign_rest(labels, prepared.graph.components(), prepared.nodes.geometry)
    return labels if prepared.groups is None else labels[prepared.groups]


def _search(prepared: Prepared, k: int, vectors: Vectors | None) -> np.ndarray:
    """Detached nodes that belong to no cluster get −1."""
    graph, nodes = prepared.graph, prepared.nodes
    if k == 1 or k >= nodes.count:
        return np.arange(nodes.count) % k
    components, isolated = graph.components(), graph.degrees() == 0
    weights = nodes.weights * ~isolated
    small = (np.bincount(components, weights) < _SMALL * weights.sum() / k)[components]
    if _is_shattered(components, small, weights, k):
        if nodes.geometry is not None:
            return _cut_centroids(prepared, k)
        return group_components(components, isolated, k, None)
    tree = prepared.density
    peaks = None if tree is None else tree.labels(k, _SMALL / k)
    if peaks is not None:
        peaks = np.where(small & np.isin(peaks, peaks[~small]), -1, peaks)
    if nodes.pairs is None:
        if peaks is not None and tree is not None and tree.significance[k - 2] >= LIKELY:
            return peaks
        if len(np.unique(components[~small])) >= k:
            return group_components(components, small, k, nodes.geometry)
    has_points = prepared.geometry is not None
    many, is_clear = _agglomerated(prepared, k, small) if k > _MANY and has_points else (None, False)
    if many is not None and is_clear and nodes.pairs is None:
        return many
    levelled = _from_levels(prepared, k)
    candidates = [*levelled, many, balanced := _balanced(prepared, k, small), peaks]
    if not has_points and not _is_settled(prepared, levelled[0], balanced):
        if k > _MANY:
            candidates.append(_agglomerated(prepared, k, small)[0])
        elif vectors and prepared.groups is None and k <= LEADING:
            candidates.append(_spectral(prepared, k, small, vectors()))
    return _best(prepared, [labels for labels in candidates if labels is not None])


def _best(prepared: Prepared, candidates: list[np.ndarray]) -> np.ndarray:
    """Of those that break the fewest pairs, the one that the points, or else the graph, support best."""
    if prepared.geometry is None or prepared.density is not None:
        if len(candidates) == 1:
            return candidates[0]
        # In few dimensions, few shapes are Gaussian. Modularity alone would rather halve a uniform cluster
        # than keep a small one.
        support = [float(_lasts(prepared, labels)) for labels in candidates]
    else:
        candidates, support = _with_gaussians(prepared, candidates)
    if (pairs := prepared.nodes.pairs) is not None:
        broken = np.array([pairs.broken(labels) for labels in candidates])
        support = list(np.where(broken == broken.min(), support, -np.inf))
    tied = [labels for labels, score in zip(candidates, support, strict=True) if score >= max(support) - _TIE]
    quality, leak = np.transpose([modularity(prepared.graph, labels + 1) for labels in tied])
    # Where every cut is thin, modularity sees only the sizes. A far thinner cut makes up for less even ones.
    outdone = ((leak < _THINNER * leak[:, None]) & (quality > _AS_GOOD * quality[:, None])).any(axis=1)
    return tied[np.where(outdone, -np.inf, quality).argmax()]


def _is_settled(prepared: Prepared, levelled: np.ndarray, balanced: np.ndarray | None) -> bool:
    """Whether local moves have found more than noise, so that a network needs no costlier candidate."""
    if balanced is not None and agreement(levelled + 1, balanced + 1, prepared.sizes) > _SAME:
        return True
    # With k too low for them, the communities of plain modularity are clear though no grouping of them is.
    plain_level = next(level for level in prepared.hierarchy.rising() if level.resolution >= 1)
    finer = plain_level.labels[prepared.hierarchy.supernodes]
    return _lasts(prepared, levelled) or (finer.max() > levelled.max() and _lasts(prepared, finer))


def _lasts(prepared: Prepared, labels: np.ndarray) -> bool:
    """Whether the hierarchy holds these clusters while its resolution quadruples."""
    hierarchy, own = prepared.hierarchy, np.empty(prepared.hierarchy.graph.n_nodes, np.int64)
    own[hierarchy.supernodes] = labels + 1
    alike = [agreement(own, level.labels, prepared.supernode_sizes) > _SAME for level in hierarchy.levels]
    return sum(alike) >= 2 * WINDOW


def _with_gaussians(prepared: Prepared, given: list[np.ndarray]) -> tuple[list[np.ndarray], list[float]]:
    """The candidates, also with borders redrawn by Gaussians where that fits; and their likelihoods."""
    graph, k, everything = prepared.graph, int(given[0].max()) + 1, prepared.nodes.located.points
    sample, points = prepared.sample(k)

    def judged(labels: np.ndarray) -> list[tuple[np.ndarray, float]]:
        with progress.recording():
            whole = assign_rest(labels, graph.components(), prepared.geometry)
        own = log_likelihood(points, whole[sample])
        rule = linear_rule(points, whole[sample], k)
        score = log_likelihood(points, rule(points))
        if score <= own - _TIE:
            return [(labels, own)]
        redrawn = rule(everything)
        leaks = [modularity(graph, one)[1] + _LEAST_LEAK for one in (redrawn, whole)]
        score -= _DOUBT * max(np.log(leaks[0] / leaks[1]), 0)
        return [(labels, own), (redrawn, score)][: 1 + np.bincount(redrawn, minlength=k).all()]

    found = [one for some in each(judged, given) for one in some]
    return [labels for labels, _ in found], [score for _, score in found]


def _from_levels(prepared: Prepared, k: int) -> list[np.ndarray]:
    """From the coarsest level that has k groups, however uneven, and from a finer one."""
    hierarchy, sizes = prepared.hierarchy, prepared.supernode_sizes
    least = min(SMALLEST_GROUP, sizes.sum() / (4 * k))
    groups = ((level, np.bincount(level.labels, sizes) >= least) for level in hierarchy.rising())
    enough = list(islice(((level, kept) for level, kept in groups if kept.sum() >= k), _FINER + 1))
    if not enough and not hierarchy.is_complete:
        return _from_levels(prepared.finer, k)
    enough = enough or [(Level(prepared.top, np.arange(len(sizes))), np.ones(len(sizes), bool))]
    # Only points can tell whether the finer one's more even clusters are real.
    starts = enough[:1] if prepared.geometry is None else enough[: _FINER + 1 : _FINER]
    return list(each(lambda start: _merged(prepared, *start, k), starts))


def _merged(prepared: Prepared, level: Level, kept: np.ndarray, k: int) -> np.ndarray:
    labels = _joined(prepared, absorbed(prepared.hierarchy.graph, level.labels, kept), k, level.resolution)
    return _refined(prepared, Level(level.resolution, labels))


def _joined(prepared: Prepared, labels: np.ndarray, k: int, resolution: float | None) -> np.ndarray:
    """The supernodes' labels, brought down to k."""
    # Small components have no edge to merge along, so they share one spare label.
    graph, rest = prepared.hierarchy.graph, labels < 0
    labels = merged_down(graph, np.where(rest, labels.max() + 1, labels), k + int(rest.any()), resolution)
    sizes = np.bincount(labels, prepared.supernode_sizes * ~rest)
    return absorbed(graph, labels, np.argsort(np.argsort(-sizes, kind="stable")) < k)


def _agglomerated(prepared: Prepared, k: int, small: np.ndarray) -> tuple[np.ndarray | None, bool]:
    """Many clusters, of sizes that no one resolution suits; and whether twice as many would cut far more.

    Where clusters touch, one swallows the rest. Little is then cut in all, but the others leak as before.
    """
    hierarchy, graph = prepared.hierarchy, prepared.graph
    apart = np.bincount(hierarchy.supernodes, small) > 0
    if np.sum(~apart) < 2 * k:
        return (None, False) if hierarchy.is_complete else _agglomerated(prepared.finer, k, small)
    twice = _joined(prepared, np.where(apart, -1, np.cumsum(~apart) - 1), 2 * k, None)
    labels = _joined(prepared, twice, k, None)

    def mean_leak(groups: np.ndarray) -> float:
        between = contract(hierarchy.graph, groups + 1)
        return float(1 - np.mean(between.tocsr().diagonal()[1:] / np.maximum(between.degrees()[1:], 1e-300)))

    if mean_leak(labels) > _SWALLOWED * mean_leak(twice):
        return None, False
    leak, more = (modularity(hierarchy.graph, x + 1)[1] for x in (labels, twice))
    nodes, tau = labels[hierarchy.supernodes], _REFINING[0] * graph.degrees().sum() / k
    refined = refine(graph, np.where(nodes < 0, k, nodes), tau)[0]
    return np.where(nodes < 0, -1, refined), leak < _THINNER * more


def _refined(prepared: Prepared, level: Level) -> np.ndarray:
    """The level's clusters with their borders moved node by node."""
    labels, rng = level.labels[prepared.hierarchy.supernodes], prepared.options.rng(10)
    if modularity(prepared.hierarchy.graph, level.labels + 1)[1] < _ROUNDING:  # There is no border.
        return labels
    start = np.where(labels < 0, labels.max() + 1, labels)
    refined = communities(prepared.graph, level.resolution, rng, start, keep=True)
    return np.where(labels < 0, -1, (np.cumsum(np.bincount(refined, labels >= 0) > 0) - 1)[refined])


def _without_crumbs(prepared: Prepared, level: Level, labels: np.ndarray) -> np.ndarray:
    """A cluster that refining has all but emptied was noise among the supernodes."""
    before = np.bincount(level.labels + 1, prepared.supernode_sizes)
    kept = np.bincount(labels + 1, prepared.sizes) >= np.minimum(before / 2, SMALLEST_GROUP)
    return absorbed(prepared.graph, labels + 1, kept) - 1


def _balanced(prepared: Prepared, k: int, small: np.ndarray) -> np.ndarray | None:
    """The best normalised cut that annealing finds, with τ keeping tiny groups from using up clusters."""
    graph, hierarchy, rng = prepared.graph, prepared.hierarchy, prepared.options.rng(4)
    most, kept = np.clip(_ANNEALED[0] * k, *_ANNEALED[1:]), np.bincount(hierarchy.supernodes, ~small) > 0
    groups = np.arange(graph.n_nodes)
    if np.sum(~small) > most:
        few = takewhile(lambda level: len(np.unique(level.labels[kept])) <= most, hierarchy.rising())
        groups = [next(hierarchy.rising()), *few][-1].labels[hierarchy.supernodes]
    groups = compact(np.where(small, 0, groups + 1)) - small.any()
    if groups.max() < min(2 * k, graph.n_nodes - 1) - 1:
        return None
    weights = contract(graph, groups + 1).tocsr()[1:, 1:].toarray()
    volume, rewards = weights.sum() / k, np.zeros((len(weights) + 1,) * 2)
    if (pairs := prepared.nodes.pairs) is not None:
        # All the pairs together weigh as much as the whole cut.
        reward = k / max(len(pairs.must) + len(pairs.cannot), 4 * k)
        for ends, sign in zip(pairs.renumbered(groups + 1), (1, -1), strict=True):
            np.add.at(rewards, tuple(ends.T), sign * reward)
        np.fill_diagonal(rewards, 0)
    labels = anneal(weights, np.ascontiguousarray((rewards + rewards.T)[1:, 1:]), k, _BALANCED * volume, rng)
    taus = [share * volume for share in _REFINING]
    start = np.empty(hierarchy.graph.n_nodes, np.int32)
    start[hierarchy.supernodes] = np.r_[labels, k][groups]
    start = refine_multilevel(hierarchy.graph, start, taus[2:], rng)[0][hierarchy.supernodes]
    return np.where(small, -1, refine(graph, start, taus[0])[0])


def _spectral(prepared: Prepared, k: int, small: np.ndarray, vectors: np.ndarray) -> np.ndarray | None:
    """k-means on k eigenvectors. They see faint communities, in which local moves only find noise."""
    graph, rng = prepared.graph, prepared.options.rng(3)
    if vectors.shape[1] < k:
        return None
    rows = plain(unit_rows(vectors[:, :k]), np.float32)
    few = rows[rng.choice(len(rows), min(len(rows), _KMEANS_ROWS), replace=False)]
    labels = compact(
        np.where(small, k, lloyd(rows, best_kmeans(few, k, _KMEANS_STARTS, rng).centres, 3).labels)
    )
    if labels.max() + 1 < k + small.any():
        return None
    return np.where(small, -1, refine(graph, labels, _REFINING[0] * graph.degrees().sum() / k)[0])


def _is_shattered(components: np.ndarray, small: np.ndarray, weights: np.ndarray, k: int) -> bool:
    """Whether small components are the data: they hold most rows, or many while no component is large."""
    in_small, largest = (
        np.average(small, weights=weights),
        np.bincount(components, weights).max() / weights.sum(),
    )
    return bool(in_small > 0.7 or (in_small > 0.1 and largest < 0.5 / k))


def _cut_centroids(prepared: Prepared, k: int) -> np.ndarray:
    """Near-copies fill each other's neighbour lists. Cluster one point for each clump of them instead."""
    nodes, components = prepared.nodes, prepared.graph.components()
    count, sizes = int(components.max()) + 1, np.bincount(components, nodes.weights)
    progress.finding(f"The rows form {count:,} tight clumps (components), which were clustered as wholes.")
    centroids = (
        Coding.of_groups(components, count).restrict(nodes.located.points) / np.bincount(components)[:, None]
    )
    geometry = Geometry(centroids.astype(np.float32), nodes.located.space, count, "kmeans", 0, weights=sizes)
    clumps, affinity = (
        Nodes.of(geometry, nodes.pairs and nodes.pairs.renumbered(components)),
        Adaptive(neighbors_for(count, k)),
    )
    with progress.recording():
        return cut_search(
            Prepared(affinity.build(geometry), clumps, replace(prepared.options, affinity=affinity)), k
        )[components]
