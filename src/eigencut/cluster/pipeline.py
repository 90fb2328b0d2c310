"""The stages of a fit: select nodes, build the graph, solve, partition, finish. Each returns a new value."""

from dataclasses import replace
from functools import partial

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.parts import count
from eigencut._core.wording import option
from eigencut.cluster.details import with_outliers
from eigencut.cluster.nodes import distinct_nodes, require_distinct, select_nodes, whole
from eigencut.cluster.plan import Plan, note_ignored, on_dask
from eigencut.cluster.results import Clustering, FitState, finish
from eigencut.data.checks import Matrix
from eigencut.data.pairs import Pairs, check_pairs
from eigencut.data.sources import Source
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.adaptive import Adaptive, neighbors_for
from eigencut.graphs.base import Graph
from eigencut.graphs.constrained import constrain
from eigencut.graphs.precomputed import affinity_graph, check_square, distance_graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition, without_empty
from eigencut.partition.choose_k import choose_k
from eigencut.partition.constrained_embedding import constrained_labels, spare_vectors
from eigencut.partition.cut_search import cut_search
from eigencut.partition.enforce import enforce_constraints
from eigencut.partition.hierarchy import Level
from eigencut.partition.kinship import kinship, without_small
from eigencut.partition.labelers import LABELERS
from eigencut.partition.multilevel import modularity
from eigencut.partition.prepared import Prepared, prepare_graph
from eigencut.solvers.auto import LEADING, Auto, Deferred
from eigencut.solvers.base import Embedding

_RETRIES = 10
_APART = 1e9  # More than any kinship.
_TOUCHING = 0.01  # Of the weight, between clusters.


def prepare(X: Matrix | Source, pairs: Pairs | None, plan: Plan) -> FitState:
    """The stages that do not depend on how the graph is cut."""
    note_ignored([plan])
    if isinstance(X, Source) and X.distributed:
        plan = on_dask(plan, pairs is not None)
    nodes = select_nodes(X, pairs, plan)
    require_distinct(nodes, plan.n_clusters)
    graph = build_graph(X, nodes, plan)
    return FitState(plan, nodes, constrained(graph, nodes, plan))


def cut(state: FitState) -> tuple[Clustering, FitState]:
    """The rest of the stages. The state that comes back holds the vectors, for another cut."""
    n_clusters, runners_up, level = state.plan.n_clusters, list[int](), None
    if n_clusters is None:
        with progress.stage("number of clusters"):
            state, (n_clusters, *runners_up), level = _count_clusters(state)
    chosen = state.plan.n_clusters is None
    _require_rows(state.plan, 1 if chosen else n_clusters)
    labels, state = _labelled(state, n_clusters, level)
    if state.plan.least_rows > 1:
        labels, state = _large_enough(state, labels, n_clusters, chosen)
    if level is not None or state.plan.least_rows > 1:
        n_clusters = int(labels.labels.max()) + 1
        runners_up = [
            k for k in runners_up if k != n_clusters and k * state.plan.least_rows <= state.plan.n_rows
        ]
    if chosen and isinstance(state.graph, SparseGraph):
        _note_touching(state.graph, labels.labels)
    clustering, state = finish(state, labels, n_clusters, runners_up)
    return (clustering if state.plan.outliers is None else with_outliers(clustering, state)), state


def _labelled(state: FitState, n_clusters: int, level: Level | None = None) -> tuple[Partition, FitState]:
    state = _with_vectors_for(state, n_clusters)
    with progress.stage("labels"):
        state = _with_hierarchy(state) if state.plan.labeler == "cut_search" else state
        return partition(state, n_clusters, level), state


def _require_rows(plan: Plan, n_clusters: int) -> None:
    if n_clusters * plan.least_rows > plan.n_rows:
        raise InputError(
            f"{plan.n_rows:,} rows are too few for {n_clusters} cluster(s) of at least {plan.least_rows:,} "
            f"each. Lower {option('min_cluster_size')}."
        )


def _large_enough(state: FitState, found: Partition, k: int, chosen: bool) -> tuple[Partition, FitState]:
    """Small clusters join their kin. Where k was given, ever finer cuts make up for them."""
    nodes, least, asked, trial = state.nodes, state.plan.least_rows, k, state
    counts = None if nodes.row_to_node is None else count(nodes.row_to_node, nodes.count)
    if np.bincount(found.labels, counts).min() >= least:
        return found, state
    for attempt in range(_RETRIES):
        kin = kinship(state.graph, nodes, found.labels)
        if nodes.pairs is not None:
            one, other = found.labels[nodes.pairs.cannot].T
            kin[one, other] = kin[other, one] = -_APART
        groups = without_small(kin, np.bincount(found.labels, counts), least, k)
        if chosen or groups.max() + 1 == k:
            progress.finding(f"Groups of fewer than {least:,} rows joined their nearest clusters.")
            return Partition(groups[found.labels]), state
        if asked == nodes.count:
            break
        asked = min(nodes.count, asked + (k - int(groups.max()) - 1) * 2 ** (attempt // 2))
        with progress.recording():
            found, trial = _labelled(trial, asked)
    raise InputError(
        f"Found no {k} clusters of at least {least:,} rows each. "
        f"Lower {option('min_cluster_size', 'n_clusters')}."
    )


def recut(state: FitState, n_clusters: int | None) -> tuple[Clustering, FitState]:
    """Cut again. The graph is always reused, and so are the vectors if there are enough."""
    progress.replay(state.notes)
    nodes = state.nodes
    if nodes.row_pairs is not None:
        check_pairs(*nodes.row_pairs, state.plan.n_rows, n_clusters)
    if nodes.sampled and (n_clusters or 0) > nodes.count:
        raise InputError(f"The graph holds only {nodes.count:,} of the rows. Fit again for more clusters.")
    require_distinct(nodes, n_clusters)
    return cut(replace(state, plan=replace(state.plan, n_clusters=n_clusters)))


def build_graph(X: Matrix | Source, nodes: Nodes, plan: Plan) -> Graph | None:
    """None if no stage reads it."""
    if plan.affinity is None:
        check_square(matrix := whole(X, plan))
        with progress.stage("graph"):
            nearest = plan.distance_neighbors
            return distance_graph(matrix, nearest) if nearest else affinity_graph(matrix)
    if plan.selects_nodes:  # The plan could not know their number.
        plan.affinity.check(nodes.count)
    return plan.affinity.graph(nodes.located) if plan.needs_graph else None


def constrained(graph: Graph | None, nodes: Nodes, plan: Plan) -> Graph | None:
    if graph is None or nodes.pairs is None or not plan.method.takes_graphs:
        return graph
    return constrain(graph, nodes.pairs, two_classes=plan.n_clusters == 2)


def solve(state: FitState, n_vectors: int) -> FitState:
    plan, nodes, graph = state.plan, state.nodes, state.graph
    if plan.affinity is not None:
        progress.choice(f"Graph: {plan.affinity!r}.")
    by_search = (
        plan.labeler == "cut_search" and isinstance(plan.method, Auto) and plan.options.tolerance is None
    )
    if by_search and isinstance(graph, SparseGraph):
        deferred = Deferred.of(graph, nodes, n_vectors, plan.options)
        embedding = Embedding(np.empty((nodes.count, 0), np.float32), np.empty(0))
    else:
        deferred, embedding = None, plan.method.solve(graph, nodes, min(n_vectors, nodes.count), plan.options)
    return replace(state, embedding=embedding, deferred=deferred, notes=progress.notes())


def partition(state: FitState, n_clusters: int, level: Level | None = None) -> Partition:
    plan, nodes, graph, embedding = state.plan, state.nodes, state.graph, state.embedding
    assert embedding is not None and plan.labeler is not None
    if embedding.labels is not None and plan.labeler == plan.method.name:
        found = Partition(embedding.labels, classifier=embedding.classifier)
    else:
        labeler, count = LABELERS.get(plan.labeler), plan.n_vectors(n_clusters)
        if labeler is not None:
            found = labeler(graph, nodes, embedding.leading(count), n_clusters, plan.options)
        else:
            assert state.prepared is not None
            found = Partition(cut_search(state.prepared, n_clusters, partial(state.vectors, LEADING), level))
            n_clusters = n_clusters if level is None else int(found.labels.max()) + 1
        if nodes.pairs is not None:
            embedding = embedding if state.deferred is None else state.deferred.solved(LEADING)
            found = constrained_labels(
                found, labeler, graph, nodes, embedding, n_clusters, count, plan.options
            )
        if not np.bincount(found.labels, minlength=n_clusters).all():
            found = without_empty(found, state.vectors(LEADING), n_clusters)
    if nodes.pairs is not None and nodes.pairs.broken(found.labels):
        found = Partition(
            enforce_constraints(found.labels, nodes.pairs, embedding.vectors, graph, n_clusters)
        )
    if isinstance(graph, SparseGraph):
        _note_components(graph, n_clusters, plan.labeler)
    return found


def _with_vectors_for(state: FitState, n_clusters: int) -> FitState:
    plan = replace(state.plan, n_clusters=n_clusters)
    wanted = plan.n_vectors(n_clusters)
    if plan.method.labels_itself:
        return solve(replace(state, plan=plan), wanted)
    if state.nodes.pairs is not None:
        plan = plan.with_options(n_spare=spare_vectors(LABELERS.get(plan.labeler or ""), n_clusters, wanted))
    return _solve_if_short(replace(state, plan=plan), n_clusters, wanted + plan.options.n_spare)


def _solve_if_short(state: FitState, least: int, wanted: int) -> FitState:
    at_hand = 0 if state.embedding is None else state.embedding.vectors.shape[1]
    at_hand = at_hand if state.deferred is None else state.deferred.n_vectors
    return state if at_hand >= min(least, wanted) else solve(state, wanted)


def _with_hierarchy(state: FitState) -> FitState:
    if state.graph is None or (state.prepared is not None and isinstance(state.graph, SparseGraph)):
        return state
    return replace(
        state, prepared=prepare_graph(state.graph, state.nodes, state.embedding, state.plan.options)
    )


def _count_clusters(state: FitState) -> tuple[FitState, list[int], Level | None]:
    """Values of k, best first, and the first one's level. Points are always judged on the default graph."""
    plan, nodes = state.plan, state.nodes
    if nodes.geometry is not None and not nodes.geometry.points.any():
        return state, [1], None
    if state.graph is None or (state.places_new_rows and not plan.selects_nodes):
        with progress.recording():
            distinct = distinct_nodes(nodes.located, nodes.pairs)
            default = Adaptive(neighbors_for(distinct.count, None))
            graph = default.build(distinct.located)
        return (
            state,
            choose_k(Prepared(graph, distinct, replace(plan.options, affinity=default))).counts,
            None,
        )
    if not isinstance(state.graph, SparseGraph):
        state = _solve_if_short(state, plan.n_vectors(None), plan.n_vectors(None))
    prepared = _with_hierarchy(state).prepared
    assert prepared is not None
    counts, level, prepared = choose_k(prepared)
    return replace(state, prepared=prepared), counts, level if prepared.groups is None else None


def _note_touching(graph: SparseGraph, labels: np.ndarray) -> None:
    if (leak := modularity(graph, labels)[1]) > _TOUCHING:
        progress.finding(f"The clusters touch: {leak:.0%} of the graph's weight lies between them.")


def _note_components(graph: SparseGraph, n_clusters: int, labeler: str) -> None:
    isolated = int(np.sum(graph.degrees() == 0))
    if isolated:
        progress.finding(f"{isolated:,} nodes are isolated, so their labels mean nothing.", warn=True)
    count = int(graph.components().max()) + 1 - isolated
    if count > n_clusters and labeler != "cut_search":
        progress.finding(
            f"The graph has {count:,} connected components, more than the {n_clusters} clusters, so its "
            'eigenvectors cannot tell how to group them. Use more neighbours, or method="auto".',
            warn=True,
        )
