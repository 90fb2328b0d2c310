"""Choose the number of clusters: the largest k whose clusters are all parted by real valleys."""

import numpy as np

from eigencut._blocks import each
from eigencut.graphs.stored import StoredGraph
from eigencut.labeling.cut_search import BALANCED, FREE
from eigencut.labeling.grouping import cut_merges, group_pieces, improve, merge_order
from eigencut.labeling.pieces import embedding_pieces, measure, merged_pieces, subdivided
from eigencut.labeling.separation import CHANCE, CLEAR, REAL, SMALLEST_GROUP, leakage, separation
from eigencut.labeling.terrain import components_of, survey
from eigencut.solvers.base import Problem, Solution

MOST_CLUSTERS = 150  # Unless the graph has more components than that.
_LEAST_SHARE = 0.002  # Of the rows, for a detached group to count as a cluster.
_FINALISTS = 8


def rank_cluster_counts(problem: Problem, solution: Solution) -> list[int]:
    """The best k, then up to three runners-up."""
    scores = _separations(problem, solution)
    if problem.pairs is None or not len(problem.pairs.cannot):
        scores[1] = (CHANCE + REAL) / 2

    def merit(k: int) -> tuple[float, int]:
        # Cutting a corner off a far clearer clustering leaves all its other clusters as clear as they were.
        shadow = scores[k] < min(
            CLEAR, 0.4 * max(scores.get(k - step, 0) for step in (1, 2) if k - step != 1)
        )
        return min(scores[k], CHANCE if shadow else REAL), k

    best = max(scores, key=merit, default=2)
    return [best, *sorted(set(scores) - {best}, key=scores.__getitem__, reverse=True)[:3]]


def _separations(problem: Problem, solution: Solution) -> dict[int, float]:
    """The separation of the best cut found for each k."""
    weights, n_components = _piece_graph(problem, solution)
    volume, bonds = weights.sum(), np.zeros_like(weights)
    counts = range(max(2, n_components), min(max(MOST_CLUSTERS, n_components), len(weights)) + 1)
    many_dimensions = leakage(weights) > 0.2

    def score(labels: np.ndarray) -> float:
        # Where many edges cross every border, chance seldom lets many clusters pass at once.
        k = labels.max() + 1
        credit = 0.1 * min(k - 2, 6) if many_dimensions and volume > 100 * k else 0
        return separation(weights, labels) * (1 + credit)

    def scan(tau: float) -> list[float]:
        merges, no_trials = merge_order(weights, bonds, tau), np.empty((0, 3))
        return [score(improve(weights, bonds, cut_merges(merges, k), tau, no_trials)) for k in counts]

    def search(k: int) -> float:
        rng = np.random.default_rng([problem.seed, k])
        return max(
            score(group_pieces(weights, bonds, k, share * volume / k, rng)) for share in (BALANCED, FREE)
        )

    scanned = np.max(list(each(scan, [FREE * volume / 10, BALANCED * volume / 30])), axis=0)
    scores = dict(zip(counts, scanned.tolist(), strict=True))
    finalists = sorted(scores, key=lambda k: (min(scores[k], REAL), k), reverse=True)[:_FINALISTS]
    finalists = sorted({*finalists, *counts[:3], *(k + 1 for k in finalists[:2] if k + 1 in scores)})
    for k, found in zip(finalists, each(search, finalists), strict=True):
        scores[k] = max(scores[k], found)
    return scores


def _piece_graph(problem: Problem, solution: Solution) -> tuple[np.ndarray, int]:
    """A fine over-segmentation without the crumbs, in units of a node's degree, and its components' number."""
    graph, rng = problem.graph, problem.rng(6)
    n, components = graph.n_nodes, components_of(graph)
    sizes = np.bincount(components, problem.node_sizes())
    least = min(sizes.max(), max(SMALLEST_GROUP, _LEAST_SHARE * sizes.sum()))
    terrain = survey(problem, solution.vectors, (sizes < least)[components])
    of_node = embedding_pieces(terrain, 0, int(np.clip(n // 12, min(n, 8), 120)), rng)
    if isinstance(graph, StoredGraph):
        merged = merged_pieces(terrain, int(np.clip(n // 25, 2, 400)), rng)
        of_node = subdivided(of_node, merged, max(4, n / 1000))
    pieces = measure(terrain, of_node)
    weights = pieces.weights[np.ix_(~pieces.crumbs, ~pieces.crumbs)]
    return weights / terrain.node_volume, int(np.sum(sizes >= least))
