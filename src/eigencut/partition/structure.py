"""Whether the data has any groups at all: a logistic model of some evidence, fitted beside the score."""

import numpy as np
from scipy.special import expit, ndtri

from eigencut.geometry.base import Geometry
from eigencut.geometry.lattice import dithered
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition import score
from eigencut.partition.measures import Cut, explained_variance
from eigencut.partition.moments import Moments, summed
from eigencut.partition.multilevel import modularity
from eigencut.partition.prepared import Prepared
from eigencut.partition.ranking import Ranking

_ROWS = 6_000  # More would show dips that are too shallow to matter.
_DIRECTIONS = 8  # Clusters of a candidate, along which to look.
_BINS, _BINS_PER_DEVIATION = 80, 3
_BY_CHANCE = 0.5, 0.13  # A random graph's assortativity stays under the first, less the second times log k.


def chance_of_groups(prepared: Prepared, ranking: Ranking, labels: np.ndarray) -> float:
    """`labels` are the winner's, refined."""
    return float(expit(score.weighted(*evidence(prepared, ranking, labels))))


def evidence(prepared: Prepared, ranking: Ranking, labels: np.ndarray) -> tuple[str, dict[str, np.ndarray]]:
    """As `score.terms` has it, for one candidate."""
    # Chance makes clusters too, but other ones at each resolution.
    found = {"bias": 1.0, "recurrence": np.sort(ranking.pool.with_levels[ranking.winner])[-3:-1].mean()}
    if prepared.geometry is None:
        kind, found = "groups in graphs", found | _of_graph(prepared.graph, labels)
    else:
        kind, found = "groups in points", found | _of_points(prepared.geometry, ranking)
    return kind, {name: np.array([value]) for name, value in found.items()}


def _of_graph(graph: SparseGraph, labels: np.ndarray) -> dict[str, float]:
    """Assortativity is the log of the weight kept inside beyond chance, over a node's own variation."""
    quality, leak = modularity(graph, labels + 1)
    some = np.flatnonzero(graph.degrees() > 0)[:: -(-graph.n_nodes // (4 * _ROWS))]
    counts = np.diff(graph.starts)[some]
    squares = np.add.reduceat(np.square(graph.weights[graph.edges_of(some)]), np.cumsum(counts) - counts)
    noise, count = np.sqrt(squares).sum() / graph.degrees()[some].sum(), np.log(labels.max() + 1)
    assortativity = np.log(max(quality / (quality + leak + 1e-12), 1e-3) / noise)
    excess = max(assortativity - _BY_CHANCE[0] + _BY_CHANCE[1] * count, 0)
    return {"assortativity": assortativity, "excess": excess, "count": count}


def _of_points(geometry: Geometry, ranking: Ranking) -> dict[str, float]:
    cuts, supernodes = ranking.pool.cuts, ranking.pool.supernodes
    moments, density, rng = supernodes.points, supernodes.peaks, supernodes.rng(6)
    counts, gains = np.array([len(cut.sizes) for cut in cuts]), np.array([cut.gaussians for cut in cuts])
    has_crumbs = [cut.sizes.min() < min(SMALLEST_GROUP, cut.sizes.sum() / 6) for cut in cuts]
    gains = np.where(has_crumbs, gains.min(), gains)  # A stray row gains much, and is no group.
    # The winner of a cloud is arbitrary, so the best of the candidates with few clusters are looked at too.
    others = (counts <= 6, gains), (counts == counts.min(), gains), (counts <= 4, ranking.scores)
    best = [int(np.where(allowed, merits, -np.inf).argmax()) for allowed, merits in others]
    picks = [cuts[x] for x in dict.fromkeys([ranking.winner, *best])]
    values, inside = _projections(moments, picks, rng)
    n, axes = len(values), moments.in_use.sum()
    # In many dimensions, more rows make even a cloud's clusters recur.
    height = float(np.clip(np.log(axes / 3) / np.log(5), 0, 1))
    mixture = np.arcsinh(gains.max(where=counts <= 10, initial=0) * np.sqrt(n))
    nodes = rng.choice(len(geometry), min(len(geometry), _ROWS // 2), replace=False)
    median, far = np.quantile(np.square(moments.points[nodes]).sum(axis=1), [0.5, 0.95]) + 1e-30
    dependence = _dependence(geometry, nodes, rng)
    return {
        "dip": np.log(0.5 + dips(values, inside).max()),
        "kurtosis": np.log(_bimodality(values).min() + 1e-9),
        "mixture": mixture,
        "mixture_in_long_tails": mixture * np.log(far / median),  # Gaussians gain from any long tail.
        "explained_variance": explained_variance(ranking.best),  # Any cut of a thin cloud explains much.
        "dependence": np.log(dependence + 0.02),
        "long_tails_of_unrelated_columns": np.log(far / median) / (1 + 5 * dependence),
        "local_dimension": min(np.log(density.dimension / axes), 0),
        "dimension": np.log(supernodes.dimension),
        "rows_in_many_dimensions": height * np.log(n),
    }


def _dependence(geometry: Geometry, nodes: np.ndarray, rng: np.random.Generator) -> float:
    """Of the columns on each other, by the correlations of their normal scores. Groups cause some."""
    points, n = geometry.points[nodes], len(nodes)
    points = points if geometry.steps is None else dithered(points, geometry.steps, rng)
    scores = ndtri((np.arange(n) + 0.5) / n)[points.argsort(axis=0).argsort(axis=0)]
    information = -np.log(np.linalg.eigvalsh(scores.T @ scores / n) + 0.01).mean()
    by_chance = points.shape[1] / (2 * n)
    return float(max(information - by_chance, 0))


def _projections(
    moments: Moments, cuts: list[Cut], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Some rows along Fisher's directions, from a cluster to the rest and to the nearest; and its own.

    Each row is left out of its own direction, or in many dimensions any cluster would seem to stand apart.
    """
    n, weights = len(moments.points), moments.weights
    is_few = weights.sum() <= _ROWS
    nodes = (
        np.repeat(np.arange(n), weights.astype(int))
        if is_few
        else rng.choice(n, _ROWS, p=weights / weights.sum())
    )
    points = dithered(moments.points[nodes], moments.steps, rng).astype(np.float64)
    duals = points @ np.linalg.inv(np.diag(moments.variances + 0.02) + moments.floor)
    own = np.vecdot(points, duals)[:, None]

    def towards(members: np.ndarray) -> np.ndarray:
        return (duals @ (points.T @ members) - members * own) / np.maximum(members.sum(axis=0) - members, 1)

    values, inside = [], []
    for cut in cuts:
        labels = cut.labels[cut.supernodes.groups[nodes]]
        sizes = np.bincount(labels, minlength=len(cut.sizes))
        means = summed(points, labels, np.ones(len(labels)), len(sizes)) / np.maximum(sizes, 1)[:, None]
        largest = np.argsort(-sizes, kind="stable")[: np.clip(np.sum(sizes > 2), 1, _DIRECTIONS)]
        squares = np.square(means[largest, None] - means).sum(axis=2)
        squares[np.arange(len(largest)), largest] = np.inf
        members = labels[:, None] == largest
        values += [
            towards(members) - towards(x) for x in (~members, labels[:, None] == squares.argmin(axis=1))
        ]
        inside += [members, members]
    return np.hstack(values), np.hstack(inside)


def dips(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """For each column: by how many standard errors its histogram falls between two higher places."""
    sides = [(values * x).sum(axis=0) / np.maximum(x.sum(axis=0), 1) for x in (inside, ~inside)]
    spreads = np.sqrt(np.mean(np.square(values - np.where(inside, *sides)), axis=0)) + 1e-9
    widths = np.maximum(spreads, np.abs(sides[0] - sides[1]) / 16) / _BINS_PER_DEVIATION
    bins = np.clip((values - np.mean(sides, axis=0)) / widths + _BINS / 2, 0, _BINS - 1).astype(int)
    counts = np.bincount((bins + _BINS * np.arange(len(widths))).ravel(), minlength=_BINS * len(widths))
    running, deepest = counts.reshape(-1, _BINS)[:, 1:-1].cumsum(axis=1), np.zeros(len(widths))
    for window in (2, 4):
        roots = np.sqrt(2 * (running[:, window:] - running[:, :-window] + 0.4))  # Their variance is a half.
        left, right = np.maximum.accumulate(roots, axis=1), np.maximum.accumulate(roots[:, ::-1], axis=1)
        deepest = np.maximum(deepest, (np.minimum(left, right[:, ::-1]) - roots).max(axis=1))
    return deepest


def _bimodality(values: np.ndarray) -> np.ndarray:
    """Kurtosis less squared skewness: 3 for a Gaussian, more for a long tail, and 1 for two points."""
    scores = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
    squares = scores * scores
    return np.mean(squares * squares, axis=0) - np.mean(squares * scores, axis=0) ** 2
