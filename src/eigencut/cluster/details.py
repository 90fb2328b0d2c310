"""Levels, outlier scores and confidence, which a fit adds when first needed, and their use on new rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.parts import Array, count, look_up
from eigencut.cluster.confidence import (
    SAMPLE,
    VOTERS,
    Trust,
    carried,
    prepared_links,
    searched_trust,
    trust_of_points,
)
from eigencut.cluster.levels import Levels, find_levels
from eigencut.cluster.outliers import scored_graph, scored_points, with_limits
from eigencut.cluster.results import Clustering, FitState
from eigencut.data.checks import Matrix
from eigencut.data.sources import Source
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.prediction import Predictor, Vote
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.consensus import judged


def with_levels(clustering: Clustering, state: FitState | None) -> Clustering:
    if clustering.levels is not None or state is None or state.labels is None:
        return clustering
    prepared, predictor = state.prepared, clustering.predictor
    votes = predictor is None or isinstance(predictor.classifier, Vote)
    # Where "auto" found no more structure than chance gives, there is none at a finer level either.
    is_plain = not state.labels.any() and state.plan.n_clusters is None
    if prepared is None or prepared.groups is not None or not votes or is_plain:
        prepared = None
    sizes = count(clustering.labels[: state.plan.n_rows], clustering.n_clusters)
    sizes = sizes if clustering.added is None else sizes[sizes > 0]
    levels = find_levels(state.graph, state.nodes, state.labels, sizes, prepared, state.plan.least_rows)
    if clustering.added is not None:
        leaves = None if levels.leaves is None else clustering.extended(levels.leaves)
        before, labels = clustering.extended(state.labels), clustering.node_labels
        levels = replace(levels, leaves=leaves).around(before, labels, clustering.n_clusters)
    return replace(clustering, levels=levels)


def links(clustering: Clustering, state: FitState | None) -> SparseGraph | None:
    """The graph between the nodes, if the fit or the file has it."""
    if clustering.added is not None:
        return None
    if state is not None and isinstance(state.graph, SparseGraph):
        return state.graph
    problem = clustering.unsolved
    return None if problem is None else SparseGraph(problem.starts, problem.targets, problem.weights)


def can_judge(clustering: Clustering, state: FitState | None) -> bool:
    if state is not None and state.nodes.geometry is not None:
        return state.nodes.source is None or state.places_new_rows
    return clustering.node_points is not None or links(clustering, state) is not None


def with_trust(clustering: Clustering, state: FitState | None) -> Clustering:
    if clustering.trust is not None or not can_judge(clustering, state):
        return clustering
    who, points, graph = clustering.who, clustering.node_points, links(clustering, state)
    labels, whole = clustering.node_labels, np.isin(who.ids, who.shaped)
    if points is None and state is not None and state.nodes.geometry is not None:
        points = state.nodes.geometry.points
    with progress.stage("confidence"):
        if clustering.n_clusters == 1:
            trust = Trust(np.ones(len(labels), np.float32), np.ones(1))
        elif state is not None and state.nodes.source is not None:
            trust = _of_streamed(clustering, state, whole)
        elif state is not None and state.opinions is not None and graph is not None:
            trust = Trust(*judged(graph, points, labels, state.opinions, whole))
        elif points is not None:
            trust = trust_of_points(points, labels, whole)
        else:
            assert graph is not None
            trust = searched_trust(prepared_links(graph, 0), labels, whole)
    return replace(clustering, trust=trust)


def _of_streamed(clustering: Clustering, state: FitState, whole: np.ndarray) -> Trust:
    """Judged on the fit's sample, from which one pass carries it to the rows."""
    predictor, points, source = clustering.predictor, state.nodes.located.points, state.nodes.source
    assert predictor is not None and source is not None
    points = points[:: -(-len(points) // SAMPLE)]
    labels = predictor.classifier.choose(points, predictor.order)
    trust = trust_of_points(points, labels, whole)
    work = partial(_carried_rows, predictor, Index(points), labels, trust.confidence)
    return replace(trust, confidence=np.asarray(source.map_rows(work, np.empty(0, np.float32))))


def _carried_rows(
    predictor: Predictor, index: Index, labels: np.ndarray, confidence: np.ndarray, table: Matrix
) -> np.ndarray:
    points = predictor.space.transform(table)
    own = predictor.classifier.choose(points, predictor.order)
    return carried(index.query(points, VOTERS + 1), own, labels, confidence)


def with_outliers(clustering: Clustering, state: FitState | None) -> Clustering:
    """With scores; and with limits and a word in the report, if the plan labels outliers."""
    if clustering.outliers is not None or state is None:
        return clustering
    plan, k = state.plan, clustering.n_clusters
    if state.nodes.source is not None and not state.places_new_rows:  # A grid that only the workers hold.
        return clustering
    with progress.recording():
        if state.nodes.geometry is not None:
            found = scored_points(state.nodes, plan.selects_nodes)
        else:
            assert isinstance(state.graph, SparseGraph)
            found = scored_graph(state.graph, clustering.labels)
    found = found if state.places_new_rows else replace(found, scorer=None)
    if plan.outliers is None:
        return replace(clustering, outliers=found)
    found = with_limits(found, clustering.labels, k, plan.outliers, plan.least_rows)
    clustering = replace(clustering, outliers=found)
    out, *sizes = map(int, count(clustering.public_labels + 1, k + 1))
    note = f"Outliers, with the label -1: {out:,} of the {plan.n_rows:,} rows."
    report = replace(clustering.report, cluster_sizes=sizes, findings=[*clustering.report.findings, note])
    return replace(clustering, report=report)


def predicted(clustering: Clustering, table: Matrix | Source, level: int | None) -> Array:
    """New rows' labels: at `level`, or else the fit's own clusters."""
    predictor, levels, outliers = clustering.predictor, clustering.levels, clustering.outliers
    assert predictor is not None
    if level is None or levels is None or level == levels.level:
        labels = clustering.as_ids(own := predictor.labels(table))
    elif level < levels.level:
        labels = look_up(levels.above(level), own := predictor.labels(table))
    else:
        leaves = predictor.labels(table, levels.leaves)
        labels, own = (look_up(levels.table[:, column], leaves) for column in (level, levels.level))
    if outliers is None or outliers.limits is None:
        return labels
    return np.where(outliers.are_out(outliers.score(table), own), -1, labels)


def checked_level(level: object, levels: Levels) -> int:
    """As a column's number. A negative one counts from the finest level."""
    n = levels.table.shape[1]
    if isinstance(level, bool) or not isinstance(level, int | np.integer) or not -n <= level < n:
        raise InputError(f"level must be a whole number from 0 to {n - 1}, not {level!r}.")
    return int(level) % n
