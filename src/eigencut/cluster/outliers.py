"""A fit's outlier scores, and the limits above which rows get the label −1."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eigencut._core.blocks import map_blocks
from eigencut._core.parts import Array, computed, kept, look_up
from eigencut.data.checks import Matrix
from eigencut.data.sources import Source, as_source
from eigencut.geometry.base import Geometry
from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.outlier_scores import UNTIED, Scorer, far_out
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.graphs.sparse import SparseGraph

_REFERENCE_ROWS = 2_000  # For methods that search no neighbours: about what their landmarks cost.
_JUDGED_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Outliers:
    scores: Array  # One for each row.
    scorer: Scorer | None  # None for a precomputed graph.
    limits: np.ndarray | None = None  # For each cluster, if outliers are labelled.
    flagged: np.ndarray | None = None  # The rows past them, once those rows or limits may have changed.

    def score(self, table: Matrix | Source) -> Array:
        assert self.scorer is not None
        return as_source(table).map_rows(self.scorer.of_rows, np.empty(0, np.float32))

    def are_out(self, scores: Array, labels: Array) -> Array:
        assert self.limits is not None
        return scores > look_up(self.limits, labels)


def scored_points(nodes: Nodes, are_distinct: bool) -> Outliers:
    """`are_distinct` nodes, which are the default's, have had their neighbours found."""
    geometry = nodes.located
    if nodes.scored is not None:
        scorer, gaps = nodes.scored
        return Outliers(kept(scorer.beside(nodes.row_to_node, gaps)), scorer)
    if are_distinct:
        scorer = Scorer.of(geometry, by_nearest=False)
        return Outliers(
            scorer.scores if nodes.row_to_node is None else scorer.scores[nodes.row_to_node], scorer
        )
    n, points = nodes.count, geometry.points
    residuals = np.zeros(n, np.float32) if geometry.residuals is None else geometry.residuals
    rows = np.sort(np.random.default_rng([geometry.seed, 11]).permutation(n)[:_REFERENCE_ROWS])
    firsts, kinds = distinct_rows(points[rows])
    few = Geometry(points[rows[firsts]], geometry.space, 1, "random", 0, weights=np.bincount(kinds))
    scorer = Scorer.of(replace(few, residuals=residuals[rows[firsts]]), by_nearest=n > len(rows))
    if nodes.source is not None:
        return Outliers(kept(nodes.source.map_rows(scorer.of_rows, np.empty(0, np.float32))), scorer)
    scores = np.concatenate(map_blocks(lambda b: scorer.of_points(points[b], residuals[b]), n, 16_384))
    return Outliers(scores if nodes.row_to_node is None else scores[nodes.row_to_node], scorer)


def scored_graph(graph: SparseGraph, labels: np.ndarray) -> Outliers:
    """√(the median node's weight into its own cluster / this node's). A tiny detached part has none."""
    own = graph.sources
    ties = np.bincount(own, graph.weights * (labels[own] == labels[graph.targets]), graph.n_nodes)
    parts = graph.components()
    ties *= np.bincount(parts)[parts] >= np.minimum(SMALLEST_GROUP, np.bincount(labels)[labels])
    shares = ties / (np.median(ties[ties > 0]) if ties.any() else 1)
    return Outliers((1 / np.sqrt(np.maximum(shares, UNTIED**-2))).astype(np.float32), None)


def with_limits(outliers: Outliers, labels: Array, k: int, rule: str | float, least: int) -> Outliers:
    """`rule` is a share of the rows, or "auto". Every cluster keeps its `least` most typical rows."""
    step = -(-len(labels) // _JUDGED_ROWS)
    scores, labels = computed(outliers.scores[::step], labels[::step])
    order, sizes = np.lexsort((scores, labels)), np.bincount(labels, minlength=k)
    least = max(least, SMALLEST_GROUP)
    last_kept = order[np.minimum(np.cumsum(sizes) - sizes + least, len(order)) - 1]
    floors = np.where(sizes >= least, scores[last_kept], np.inf)
    if rule == "auto":
        # A row must stand out among all rows, and in its own cluster too, which may be a loose one.
        # Rows that are tied to nothing may share a cluster, and do not make it loose.
        logs = pd.Series(np.log(scores, dtype=np.float64))
        own = (
            logs.where(scores < UNTIED)
            .groupby(labels)
            .quantile(np.array([0.25, 0.75]))
            .unstack()
            .reindex(range(k))
        )
        fences = [far_out(*quartiles) for quartiles in (logs.quantile([0.25, 0.75]), own.T.values)]
        limit = np.exp(np.fmax(*fences))
    else:
        free = np.sort(np.where(scores > floors[labels], scores, 0))
        limit = free[-1 - min(round(float(rule) * len(scores)), len(scores) - 1)]
    return replace(outliers, limits=np.maximum(floors, limit).astype(np.float32))
