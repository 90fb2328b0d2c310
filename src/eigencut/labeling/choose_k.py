"""Choose the number of clusters."""

import numpy as np

from eigencut._blocks import each
from eigencut.graphs.stored import StoredGraph
from eigencut.labeling.cut_search import BALANCED, FREE, CutSearch
from eigencut.labeling.pieces import embedding_pieces, measure, merged_pieces, subdivided
from eigencut.labeling.terrain import survey
from eigencut.solvers.base import Problem, Solution

MOST_CLUSTERS = 150
_CLEAR, _ABOVE_CHANCE = 2.5, 1.5
_LEAST_SHARE = 0.001  # Of the nodes, for a detached group to count as a cluster.


def separations(problem: Problem, solution: Solution) -> dict[int, float]:
    """The separation of the best cut for each k that was tried."""
    graph, rng = problem.graph, problem.rng(6)
    n = graph.n_nodes
    components = graph.components if isinstance(graph, StoredGraph) else np.zeros(n, np.int32)
    sizes = np.bincount(components)
    terrain = survey(problem, solution.vectors, (sizes < min(n, max(5, _LEAST_SHARE * n)))[components])
    count = int(np.clip(n // 12, min(n, 6), 120))
    of_node = embedding_pieces(terrain, 0, count, rng)
    if isinstance(graph, StoredGraph):
        of_node = subdivided(
            of_node, merged_pieces(terrain, int(np.clip(n // 25, 2, 400)), rng), max(4, n / 1200)
        )
    pieces = measure(terrain, of_node)
    most = min(MOST_CLUSTERS, int(np.sum(~pieces.crumbs)), n // 4)
    n_components = len(np.unique(components[~terrain.crumbs]))

    def score(k: int) -> float:
        search, stream = CutSearch(terrain, k, problem.pairs), np.random.default_rng([problem.seed, k])
        cuts = (search.group(pieces, share, stream, effort=0.1) for share in (BALANCED, FREE))
        return max(search.separation(pieces, groups) for groups in cuts)

    scores: dict[int, float] = {}
    first = max(2, n_components - 3)
    while first <= max(most, n_components):
        batch = range(first, min(first + 10, max(most, n_components) + 1))
        scores |= zip(batch, each(score, batch), strict=True)
        first = batch.stop
    return scores


def choose_k(problem: Problem, solution: Solution) -> list[int]:
    scores = separations(problem, solution)
    return [1]
