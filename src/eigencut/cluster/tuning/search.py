"""Run the candidates of a grid on shared work, and keep the best."""

import time
import warnings
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.blocks import each
from eigencut._core.device import from_tensor, on_device
from eigencut._core.errors import EigencutWarning, InputError
from eigencut._core.run import running
from eigencut.cluster import pipeline
from eigencut.cluster.estimators.base import affinity_for, read_input
from eigencut.cluster.estimators.clustering import SpectralClustering
from eigencut.cluster.nodes import require_distinct, sample_size, select_nodes
from eigencut.cluster.plan import Settings, make_plan
from eigencut.cluster.results import FitState
from eigencut.cluster.tuning.grid import Candidate, default_grid, make_candidates
from eigencut.cluster.tuning.scores import KnownLabels, Structure
from eigencut.data.checks import Matrix, check_table
from eigencut.data.sources import Source
from eigencut.partition.prepared import Prepared, prepare_graph
from eigencut.partition.ranking import Span

# Up to this size each thread takes whole candidates. Larger candidates use all threads.
_SIDE_BY_SIDE_ROWS = 50_000

Score = Callable[[np.ndarray], dict[str, float]]


class Search(NamedTuple):
    """`table` has a row for each candidate: its settings, then `score`. `best_model` is fitted."""

    table: pd.DataFrame
    best_model: SpectralClustering


class Trial(NamedTuple):
    number: int
    facts: dict[str, Any]
    labels: np.ndarray | None = None  # Until they are scored.


def tune(model: SpectralClustering, X: Any, grid: Any = None, y: Any = None) -> Search:
    """Fit `model` under every combination of settings, and return the table of scores and the best model.

    Parameters
    ----------
    model : SpectralClustering
        Gives the settings that are not searched, and the `device`. It is not changed.
    X : anything that `fit` takes
    grid : dict of lists, or a list of such dicts
        Keys are the model's arguments, or those of its graph or method, such as "sigma", "perplexity" and
        "ridge". By default, neighbours and bandwidths that suit X.
    y : labels, optional
        With labels the score is accuracy. Mark rows that have none with −1, None or NaN. Without any, the
        score is the adjusted Rand index to expect with the best of the default's own candidates.

    Returns
    -------
    table : DataFrame
        A row for each combination: its settings, then `score`.
    best_model : SpectralClustering
        Fitted.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralClustering, tune
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> table, best_model = tune(SpectralClustering(), X, {"n_clusters": [2, 4]}, y)
    >>> len(table), best_model.n_clusters_
    (2, 2)
    """
    if not isinstance(model, SpectralClustering):
        kind = type(model)
        raise InputError(f"tune takes an eigencut.SpectralClustering, not {kind.__module__}.{kind.__name__}.")
    with running(model.n_jobs, model.verbose), on_device(model.device):
        X, y = from_tensor(X), from_tensor(y)
        dataset = read_input(X, model.encoder, model.affinity, model.metric)
        if dataset.is_graph:
            model = copy(model).set_params(affinity=affinity_for(dataset, model.affinity))
        table = dataset.X.whole("tune") if isinstance(dataset.X, Source) else check_table(dataset.X)
        known = None if y is None else KnownLabels(y, table.shape[0])
        candidates = make_candidates(model, default_grid(model, table) if grid is None else grid, table.shape)
        # Poor candidates are expected, and their warnings go to the table.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EigencutWarning)
            trials = sorted(_trials(candidates, table, known), key=lambda trial: trial.number)
    results = pd.DataFrame([trial.facts for trial in trials])
    if results["score"].isna().all():
        raise InputError(f"No candidate of the grid could be fitted. The first says: {results['note'][0]}")
    best, settings = results["score"].idxmax(), pd.DataFrame([candidate.values for candidate in candidates])
    results = results[list(trials[best].facts)].drop(columns=settings.columns, errors="ignore")
    # A fit of its own, since candidates share an approximate search for neighbours.
    return Search(pd.concat([settings, results], axis=1), candidates[best].model.fit(X))


def _trials(candidates: list[Candidate], table: Matrix, known: Score | None) -> Iterator[Trial]:
    families: dict[tuple, list[int]] = {}
    for number, candidate in enumerate(candidates):
        families.setdefault(_family(candidate), []).append(number)
    references: dict[tuple[str, bool], Score] = {}
    span = Span(min(x.plan.span.least for x in candidates), max(x.plan.span.most for x in candidates))
    for numbers in families.values():
        numbers.sort(key=lambda number: _appetite(candidates[number]), reverse=True)
        plan = candidates[numbers[0]].plan
        with progress.recording():
            nodes = select_nodes(table, None, plan)
            graph = pipeline.build_graph(table, nodes, plan) if plan.affinity is None else None
            shared = FitState(plan, nodes, graph)
        first = _trial(candidates, shared, numbers[0])
        metric = plan.metric, plan.affinity is None
        if known is None and metric not in references:
            with progress.recording():
                references[metric] = Structure(_reference(shared, table), span)
        score = known or references[metric]
        yield _scored(first, score)
        with progress.stage(f"trying {len(numbers):,} settings"):
            rest = each if plan.n_rows <= _SIDE_BY_SIDE_ROWS else map
            yield from rest(partial(_private_trial, candidates, shared, score), numbers[1:])


def _family(candidate: Candidate) -> tuple:
    """Equal for candidates that can share their points and landmarks."""
    plan, affinity, options = candidate.plan, candidate.plan.affinity, candidate.plan.options
    if affinity is None:
        return plan.distance_neighbors, options.seed, options.n_landmarks
    landmarks = plan.landmarks if isinstance(plan.landmarks, str) else id(candidate.model.landmarks)
    points = (
        plan.metric,
        plan.n_dimensions,
        plan.selects_nodes,
        plan.searches_points,
        affinity.reads_table,
        getattr(affinity, "grid", None),
    )
    # A method that does not take graphs may hold its rows in a way of its own.
    method = None if plan.method.takes_graphs else (plan.method.name, plan.labeler)
    return *points, sample_size(plan), method, landmarks, options.n_landmarks, options.seed


def _appetite(candidate: Candidate) -> tuple[float, int]:
    """The hungriest candidate runs first, so that the others find their neighbours and landmarks ready."""
    affinity = getattr(candidate.plan.affinity, "base", candidate.plan.affinity)
    neighbors = getattr(affinity, "n_neighbors", 0) or 3 * getattr(affinity, "perplexity", 0)
    return neighbors, candidate.plan.n_vectors(candidate.plan.n_clusters)


def _trial(candidates: list[Candidate], shared: FitState, number: int) -> Trial:
    plan, nodes, start = candidates[number].plan, shared.nodes, time.perf_counter()
    with progress.recording() as journal:
        try:
            require_distinct(nodes, plan.span.least)
            graph = shared.graph or pipeline.build_graph(None, nodes, plan)
            clustering = pipeline.cut(pipeline.begun(plan, nodes, graph))[0]
        except InputError as error:
            return Trial(number, {"score": np.nan, "note": str(error)})
    facts = {
        "n_clusters": clustering.n_clusters,
        "smallest_cluster": min(clustering.report.cluster_sizes),
        "seconds": time.perf_counter() - start,
        "note": " ".join(journal.findings),
    }
    return Trial(number, facts, clustering.labels)


def _private_trial(candidates: list[Candidate], shared: FitState, score: Score, number: int) -> Trial:
    """What this candidate adds to the geometry stays its own, so the order of the threads changes nothing."""
    nodes = replace(shared.nodes, geometry=shared.nodes.geometry and shared.nodes.geometry.fork())
    with progress.listening(progress.Listener()):
        return _scored(_trial(candidates, replace(shared, nodes=nodes), number), score)


def _scored(trial: Trial, score: Score) -> Trial:
    return trial if trial.labels is None else Trial(trial.number, score(trial.labels) | trial.facts)


def _reference(state: FitState, table: Matrix) -> Prepared:
    """The user's own graph, or the default graph of the points."""
    plan, nodes, graph = state.plan, state.nodes, state.graph
    if graph is None:
        plan = make_plan(Settings("auto", metric=plan.metric, random_state=plan.options.seed), table.shape)
        nodes = nodes if state.plan.searches_points else select_nodes(table, None, plan)
        graph = pipeline.build_graph(table, nodes, plan)
    assert graph is not None
    return prepare_graph(graph, nodes, None, plan.options)
