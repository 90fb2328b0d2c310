"""Levels and outlier scores, which a fit adds when they are first needed, and their use on new rows."""

from dataclasses import replace

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.parts import Array, count, look_up
from eigencut.cluster.levels import Levels, find_levels
from eigencut.cluster.outliers import Outliers, scored_graph, scored_points, with_limits
from eigencut.cluster.results import Clustering, FitState
from eigencut.data.checks import Matrix
from eigencut.data.sources import Source
from eigencut.geometry.prediction import Predictor, Vote
from eigencut.graphs.sparse import SparseGraph


def with_levels(clustering: Clustering, state: FitState | None) -> Clustering:
    if clustering.levels is not None or state is None or state.labels is None:
        return clustering
    prepared, predictor = state.prepared, clustering.predictor
    votes = predictor is None or isinstance(predictor.classifier, Vote)
    # Where "auto" found no more structure than chance gives, there is none at a finer level either.
    is_plain = clustering.n_clusters == 1 and state.plan.n_clusters is None
    if prepared is None or prepared.groups is not None or not votes or is_plain:
        prepared = None
    sizes = count(clustering.labels, clustering.n_clusters)
    levels = find_levels(state.graph, state.nodes, state.labels, sizes, prepared, state.plan.least_rows)
    return replace(clustering, levels=levels)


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


def predicted(
    predictor: Predictor,
    levels: Levels | None,
    outliers: Outliers | None,
    table: Matrix | Source,
    level: int | None,
) -> Array:
    """New rows' labels: at `level`, or else the fit's own clusters."""
    if level is None or levels is None:
        labels = own = predictor.labels(table)
    elif level <= levels.level:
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
