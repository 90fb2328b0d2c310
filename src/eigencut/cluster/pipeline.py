"""The stages of a fit: select nodes, build the graph, label it by one of two routes, and finish."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.cluster.alternatives import Alternative, alternatives_of
from eigencut.cluster.details import with_outliers
from eigencut.cluster.nodes import require_distinct, searched, select_nodes, whole
from eigencut.cluster.plan import Plan, Settings, make_plan, note_ignored, on_dask
from eigencut.cluster.results import Clustering, FitState, finish
from eigencut.cluster.routes import Labelled, labelled
from eigencut.data.checks import Matrix
from eigencut.data.node_features import NodeFeatures
from eigencut.data.pairs import Pairs, check_pairs
from eigencut.data.sources import Source
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.attributed import joint_points, without_foes
from eigencut.graphs.base import Graph
from eigencut.graphs.constrained import constrain
from eigencut.graphs.precomputed import affinity_graph, check_square, distance_graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition
from eigencut.partition.consensus import Opinions
from eigencut.partition.kinship import kinship, without_small
from eigencut.partition.ranking import Span
from eigencut.solvers.base import require_edges

_RETRIES = 10
_APART = 1e9  # More than any kinship.


def prepare(X: Matrix | Source, pairs: Pairs | None, plan: Plan) -> FitState:
    """The stages that do not depend on how the graph is cut."""
    note_ignored([plan])
    if isinstance(X, Source) and X.distributed:
        plan = on_dask(plan, pairs is not None)
    nodes = select_nodes(X, pairs, plan)
    require_distinct(nodes, plan.span.least)
    return begun(plan, nodes, build_graph(X, nodes, plan))


def begun(plan: Plan, nodes: Nodes, graph: Graph | None) -> FitState:
    """The state before any cut, with the pairs spread through the graph."""
    if graph is not None and nodes.pairs is not None and plan.method.takes_graphs:
        graph = constrain(graph, nodes.pairs, two_classes=plan.n_clusters == 2)
    if plan.affinity is not None:
        progress.choice(f"Graph: {plan.affinity!r}.")
    return FitState(plan, nodes, graph, notes=progress.notes())


def cut(state: FitState, amend: Callable[[Labelled], Labelled] | None = None) -> tuple[Clustering, FitState]:
    """The rest of the stages. The state that comes back holds what another cut can reuse.

    `amend` may change the nodes' labels, as a refit does.
    """
    plan = state.plan
    result = labelled(state, _with_room(plan))
    result = _large_enough(result if amend is None else amend(result))
    opinions = Opinions.of(result.found) if result.found and result.searched is None else None
    state = replace(result.state, opinions=opinions if plan.labeler == "cut_search" else None)
    clustering, state = finish(state, result.partition, result.n_clusters, _alternatives(result))
    return (clustering if plan.outliers is None else with_outliers(clustering, state)), state


def recut(state: FitState, span: Span) -> tuple[Clustering, FitState]:
    """Cut again. The graph is always reused, and so are the supernodes or the vectors if they serve."""
    progress.replay(state.notes)
    nodes, plan = state.nodes, replace(state.plan, span=span)
    if nodes.row_pairs is not None:
        check_pairs(*nodes.row_pairs, plan.n_rows, plan.n_clusters)
    if nodes.node_to_row is not None and span.least > nodes.count and (nodes.sampled or nodes.merged):
        raise InputError(f"The graph holds only {nodes.count:,} of the rows. Fit again for more clusters.")
    require_distinct(nodes, span.least)
    return cut(replace(state, plan=plan))


def build_graph(X: Matrix | Source, nodes: Nodes, plan: Plan) -> Graph | None:
    """None if no stage reads it."""
    if plan.affinity is None:
        check_square(matrix := whole(X, plan))
        with progress.stage("graph"):
            nearest = plan.distance_neighbors
            if nearest:
                return distance_graph(matrix, nearest)
            return affinity_graph(without_foes(matrix, plan.n_clusters, plan.options.rng(13)))
    if plan.selects_nodes:  # The plan could not know their number.
        plan.affinity.check(nodes.count)
    if not plan.needs_graph:
        return None
    return plan.affinity.graph(
        searched(plan, nodes.located.continuous) if plan.searches_points else nodes.located
    )


def with_attributes(
    X: Matrix | Source, attributes: NodeFeatures, plan: Plan, settings: Settings
) -> tuple[Matrix, Plan]:
    """A network's nodes as points that both their links and their attributes have placed."""
    graph = build_graph(X, Nodes(plan.n_rows), plan)
    assert isinstance(graph, SparseGraph)
    require_edges(graph)
    with progress.stage("coordinates"):
        points = joint_points(graph.tocsr(), *attributes, plan.span.least, plan.options.rng(14))
    own = make_plan(replace(settings, metric="euclidean", random_state=plan.options.seed), points.shape)
    return points, replace(
        own, from_distances=True, from_network=True, ignored=own.ignored | (plan.ignored & {"metric"})
    )


def _with_room(plan: Plan) -> Span:
    least, most = plan.span
    if least * plan.least_rows > plan.n_counted:
        raise InputError(
            f"{plan.n_counted:,} rows are too few for {least} cluster(s) of at least {plan.least_rows:,} "
            f"each. Lower {option('min_cluster_size')}."
        )
    return Span(least, min(most, plan.n_counted // plan.least_rows))


def _large_enough(result: Labelled) -> Labelled:
    """Small clusters join their kin. Where too few are then left, ever finer cuts make up for them."""
    state, labels, asked = result.state, result.partition.labels, result.n_clusters
    nodes, least, span, trial = state.nodes, state.plan.least_rows, state.plan.span, state
    counts = None if least == 1 else state.counts()
    if least == 1 or np.bincount(labels, counts).min() >= least:
        return result
    for attempt in range(_RETRIES):
        kin = kinship(state.graph, nodes, labels)
        if nodes.pairs is not None:
            one, other = labels[nodes.pairs.cannot].T
            kin[one, other] = kin[other, one] = -_APART
        groups = without_small(kin, np.bincount(labels, counts), least, result.n_clusters)
        if (k := int(groups.max()) + 1) >= span.least:
            progress.finding(f"Groups of fewer than {least:,} rows joined their nearest clusters.")
            return result._replace(partition=Partition(groups[labels]), n_clusters=k)
        if asked == nodes.count:
            break
        asked = min(nodes.count, asked + (span.least - k) * 2 ** (attempt // 2))
        with progress.recording():
            finer = labelled(trial, Span(asked, asked))
        labels, trial = finer.partition.labels, finer.state
    raise InputError(
        f"Found no {span.least} clusters of at least {least:,} rows each. "
        f"Lower {option('min_cluster_size', 'n_clusters')}."
    )


def _alternatives(result: Labelled) -> tuple[Alternative, ...]:
    plan, labels = result.state.plan, result.partition.labels
    if result.found is None:
        return (Alternative(result.n_clusters, None, plan.method.name, 1.0),)
    nodes = np.arange(len(labels)) if result.searched is None else result.searched
    return alternatives_of(result.found, labels, nodes, result.n_clusters, plan.n_clusters is None)
