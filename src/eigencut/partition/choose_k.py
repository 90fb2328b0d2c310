"""Choose the number of clusters: the finest clustering whose clusters are all parted by real valleys."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist

from eigencut._core.blocks import each
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.adaptive import NEIGHBORS
from eigencut.graphs.base import Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.cut_search import BALANCED, FREE
from eigencut.partition.grouping import group_pieces
from eigencut.partition.pieces import embedding_pieces, measure, merged_pieces, subdivided, with_pockets
from eigencut.partition.separation import (
    CLEAR,
    MANY_DIMENSIONS,
    REAL,
    SMALLEST_GROUP,
    leakage,
    scan,
    separation,
)
from eigencut.partition.terrain import survey
from eigencut.solvers.base import Embedding, Options

MOST_CLUSTERS = 150  # Unless the graph has more components than that.
_LEAST_SHARE = 0.002  # Of the rows, for a detached group to count as a cluster.
_FINALISTS = 8


def rank_cluster_counts(graph: Graph, nodes: Nodes, embedding: Embedding, options: Options) -> list[int]:
    """The best k, then up to three runners-up."""
    if _is_a_few_kinds(nodes):
        return [graph.n_nodes]
    n = graph.n_nodes
    most = n if nodes.pairs is None else nodes.pairs.groups(n).max() + 1
    scores = {k: score for k, score in _separations(graph, nodes, embedding, options).items() if k <= most}
    ranked = sorted(scores, key=partial(_merit, scores), reverse=True)
    if nodes.pairs is None or not len(nodes.pairs.cannot):
        ranked.insert(sum(score >= REAL for score in scores.values()), 1)
    return ranked[:4] or [2]


def _is_a_few_kinds(nodes: Nodes) -> bool:
    """A few crowds of equal rows, about equally far apart: there is no valley between them to measure."""
    sizes, geometry = nodes.weights, nodes.geometry
    if geometry is None or nodes.pairs or len(sizes) > NEIGHBORS or sizes.min() < 2 * SMALLEST_GROUP:
        return False
    distances = pdist(geometry.points)
    return bool(distances.max() < 2.5 * distances.min())


def _merit(scores: dict[int, float], k: int) -> float:
    """Past CLEAR, more separation says no more, and more clusters tell more about the data."""
    score = scores[k]
    if score < REAL:
        return score - REAL
    # Cutting a corner off a far clearer clustering leaves its other clusters as clear as they were.
    shadow = score < min(CLEAR, 0.4 * max(scores.get(k - 1, 0), scores.get(k - 2, 0)))
    return 0 if shadow else (min(score, CLEAR) - 0.5) * float(np.log(k))


def _separations(graph: Graph, nodes: Nodes, embedding: Embedding, options: Options) -> dict[int, float]:
    """The separation of the best cut found for each k."""
    weights, n_components = _piece_graph(graph, nodes, embedding, options)
    if len(weights) < 2:
        return {}
    volume, bonds = weights.sum(), np.zeros_like(weights)
    counts = range(max(2, n_components), min(max(MOST_CLUSTERS, n_components), len(weights)) + 1)

    def search(k: int) -> float:
        rng = np.random.default_rng([options.seed, k])
        return max(
            separation(weights, group_pieces(weights, bonds, k, share * volume / k, rng))
            for share in (BALANCED, FREE)
        )

    scanned = np.max(
        list(each(partial(scan, weights, counts), [FREE * volume / 10, BALANCED * volume / 30])), axis=0
    )
    scores = dict(zip(counts, scanned.tolist(), strict=True))
    finalists = sorted(scores, key=lambda k: _merit(scores, k), reverse=True)[:_FINALISTS]
    finalists = sorted({*finalists, *counts[:3], *(k + 1 for k in finalists[:2] if k + 1 in scores)})
    for k, found in zip(finalists, each(search, finalists), strict=True):
        scores[k] = max(scores[k], found)
    # In few dimensions luck is large, but it does not strike dozens of clusters at once.
    credit = 0.03 if leakage(weights) <= MANY_DIMENSIONS else 0
    return {k: score * (1 + credit * int(np.clip(k - 10, 0, 15))) for k, score in scores.items()}


def _piece_graph(
    graph: Graph, nodes: Nodes, embedding: Embedding, options: Options
) -> tuple[np.ndarray, int]:
    """A fine over-segmentation without the crumbs, in units of a row's degree; and the components."""
    rng = options.rng(6)
    n, components = graph.n_nodes, graph.components()
    sizes = np.bincount(components, nodes.weights)
    least = min(sizes.max(), max(SMALLEST_GROUP, _LEAST_SHARE * sizes.sum()))
    terrain = survey(graph, nodes, embedding.vectors, (sizes < least)[components], options)
    of_node = embedding_pieces(terrain, 0, int(min(n, np.clip(sizes.sum() // 12, 8, 120))), rng)
    if isinstance(graph, SparseGraph):
        merged = merged_pieces(terrain, int(np.clip(n // 25, 2, 400)), rng)
        of_node = subdivided(of_node, merged, max(4, n / 1000))
    pieces = measure(terrain, with_pockets(terrain, of_node, n // 20))
    weights = pieces.weights[np.ix_(~pieces.crumbs, ~pieces.crumbs)]
    return weights / terrain.node_volume * sizes.sum() / n, int(np.sum(sizes >= least))
