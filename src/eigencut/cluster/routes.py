"""The two ways from a graph to labels: the default's search, and a published method's eigenvectors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigencut._core import progress
from eigencut.cluster.nodes import distinct_nodes
from eigencut.cluster.results import FitState
from eigencut.cluster.spectrum import LEADING
from eigencut.graphs.adaptive import Adaptive, neighbors_for
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition, without_empty
from eigencut.partition.constrained_embedding import constrained_labels, spare_vectors
from eigencut.partition.enforce import enforce_constraints
from eigencut.partition.labelers import LABELERS
from eigencut.partition.prepared import Prepared, prepare_graph
from eigencut.partition.ranking import Span
from eigencut.partition.search import Found, search


class Labelled(NamedTuple):
    partition: Partition
    n_clusters: int
    state: FitState  # With what another cut can reuse.
    found: Found | None = None  # The search, if there was one,
    searched: np.ndarray | None = None  # and each node's node in it, where those differ.


def labelled(state: FitState, span: Span) -> Labelled:
    route = _by_search if state.plan.labeler == "cut_search" else _by_eigenvectors
    result = route(state, _obeying(state, span))
    if isinstance(state.graph, SparseGraph) and (isolated := int(np.sum(state.graph.degrees() == 0))):
        progress.finding(f"{isolated:,} nodes are isolated, so their labels mean nothing.", warn=True)
    return result


def solved(state: FitState, n_vectors: int) -> FitState:
    plan, nodes = state.plan, state.nodes
    embedding = plan.method.solve(state.graph, nodes, min(n_vectors, nodes.count), plan.options)
    return replace(state, embedding=embedding, notes=progress.notes())


def _by_search(state: FitState, span: Span) -> Labelled:
    plan, pairs = state.plan, state.nodes.pairs
    if plan.wants_vectors or not isinstance(state.graph, SparseGraph):
        state = _with_vectors(state, plan.n_clusters)
    with progress.stage("labels"):
        state = replace(state, prepared=(prepared := _prepared(state)))
        found = search(prepared, span, (plan.least_rows - 0.5) / plan.n_counted)
        labels = found.labels if prepared.groups is None else found.labels[prepared.groups]
    partition, k = Partition(labels), max(int(labels.max()) + 1, span.least)
    if pairs is not None or plan.wants_vectors or k > labels.max() + 1:
        state = _with_vectors(state, k, None if state.embedding or plan.wants_vectors else LEADING)
        partition = _mended(state, partition, k)
    return Labelled(partition, k, state, found, prepared.groups)


def _by_eigenvectors(state: FitState, span: Span) -> Labelled:
    k, found, searched = span.least, None, None
    if span.least < span.most:
        with progress.stage("number of clusters"):
            state, found, searched = _counted(state, span)
        k = int(found.labels.max()) + 1
    state = _with_vectors(state, k)
    plan, embedding = state.plan, state.embedding
    assert embedding is not None and plan.labeler is not None
    with progress.stage("labels"):
        if embedding.labels is not None and plan.labeler == plan.method.name:
            partition = enforced(state, Partition(embedding.labels, classifier=embedding.classifier), k)
        else:
            leading = embedding.leading(plan.n_vectors(k))
            partition = _mended(
                state, LABELERS[plan.labeler](state.graph, state.nodes, leading, k, plan.options), k
            )
    if isinstance(state.graph, SparseGraph):
        _note_components(state.graph, k)
    return Labelled(partition, k, state, found, searched)


def _obeying(state: FitState, span: Span) -> Span:
    """Without the numbers of clusters that the nodes or their pairs rule out."""
    nodes, pairs = state.nodes, state.nodes.pairs
    most = nodes.count if pairs is None else int(pairs.groups(nodes.count).max()) + 1
    most = 1 if nodes.geometry is not None and not nodes.geometry.points.any() else most
    most = max(min(span.most, most), span.least)
    return Span(min(max(span.least, 1 + (pairs is not None and len(pairs.cannot) > 0)), most), most)


def _with_vectors(state: FitState, k: int | None, most: int | None = None) -> FitState:
    """With enough for k clusters. Those of an earlier cut may do."""
    plan, wanted = state.plan, state.plan.n_vectors(k)
    if state.nodes.pairs is not None and k is not None and not plan.method.labels_itself:
        plan = plan.with_options(n_spare=spare_vectors(LABELERS.get(plan.labeler or ""), k, wanted))
        wanted += plan.options.n_spare
    at_hand = 0 if state.embedding is None or plan.method.labels_itself else state.embedding.vectors.shape[1]
    if at_hand >= min(k or wanted, wanted):
        return replace(state, plan=plan)
    return solved(replace(state, plan=plan), min(wanted, most or wanted))


def _prepared(state: FitState) -> Prepared:
    if state.prepared is not None and isinstance(state.graph, SparseGraph):
        return state.prepared
    assert state.graph is not None
    return prepare_graph(state.graph, state.nodes, state.embedding, state.plan.options)


def _counted(state: FitState, span: Span) -> tuple[FitState, Found, np.ndarray | None]:
    """A search that only tells a method its number of clusters. Points are judged on the default graph."""
    if state.graph is None or (state.places_new_rows and not state.plan.selects_nodes):
        with progress.recording():
            nodes = distinct_nodes(state.nodes.located, state.nodes.pairs)
            default = Adaptive(neighbors_for(nodes.count, None))
            graph = default.build(nodes.located.continuous)
        prepared = Prepared(graph, nodes, replace(state.plan.options, affinity=default))
        return state, search(prepared, span), nodes.row_to_node
    if not isinstance(state.graph, SparseGraph):
        state = _with_vectors(state, None)
    prepared = _prepared(state)
    return replace(state, prepared=prepared), search(prepared, span), prepared.groups


def _mended(state: FitState, partition: Partition, k: int) -> Partition:
    """Labels that follow any pairs, and leave no cluster empty."""
    plan, nodes, embedding = state.plan, state.nodes, state.embedding
    assert embedding is not None
    if nodes.pairs is not None:
        labeler = LABELERS.get(plan.labeler or "")
        partition = constrained_labels(
            partition, labeler, state.graph, nodes, embedding, k, plan.n_vectors(k), plan.options
        )
    return enforced(state, without_empty(partition, embedding.vectors, k), k)


def enforced(state: FitState, partition: Partition, k: int) -> Partition:
    if (pairs := state.nodes.pairs) is None or not pairs.broken(partition.labels):
        return partition
    assert state.embedding is not None
    return Partition(enforce_constraints(partition.labels, pairs, state.embedding.vectors, state.graph, k))


def _note_components(graph: SparseGraph, n_clusters: int) -> None:
    if (count := int(graph.components().max() + 1 - np.sum(graph.degrees() == 0))) > n_clusters:
        progress.finding(
            f"The graph has {count:,} connected components, more than the {n_clusters} clusters, so its "
            'eigenvectors cannot tell how to group them. Use more neighbours, or method="auto".',
            warn=True,
        )
