"""What a fit leaves: its state, for another cut, and its result, for the user and the model file."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.report import Report
from eigencut.cluster.plan import Plan
from eigencut.cluster.rows import kept_vectors, label_rows
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Classifier, EmbeddedRule, Predictor, Vote
from eigencut.geometry.sampling import NearestVote
from eigencut.graphs.base import Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition
from eigencut.partition.prepared import Prepared
from eigencut.solvers.base import Embedding


@dataclass(frozen=True, eq=False)
class FitState:
    plan: Plan
    nodes: Nodes
    graph: Graph | None
    embedding: Embedding | None = None
    prepared: Prepared | None = None  # The hierarchy that every cut of this graph reads.
    notes: progress.Journal = field(default_factory=progress.Journal)  # As they stood before any cut.

    @property
    def places_new_rows(self) -> bool:
        """New rows have no meaning on a precomputed graph or a grid."""
        return (
            self.plan.affinity is not None
            and self.plan.affinity.orderless
            and self.nodes.geometry is not None
        )


@dataclass(frozen=True, eq=False)
class Clustering:
    """A finished fit: all that the model file holds."""

    labels: np.ndarray  # One for each row.
    n_clusters: int
    vectors: np.ndarray  # One row for each node.
    row_to_node: np.ndarray | None  # Each row's node, where rows were merged or sampled.
    eigenvalues: np.ndarray
    objective: np.ndarray | None
    predictor: Predictor | None  # None where new rows have no meaning: a precomputed graph, or a grid.
    report: Report


def finish(state: FitState, partition: Partition, n_clusters: int, runners_up: list[int]) -> Clustering:
    """The rows' labels, the predictor and the report."""
    nodes, embedding, pairs = state.nodes, state.embedding, state.nodes.row_pairs
    assert embedding is not None
    with progress.stage("labels"):
        labels, order, sizes = label_rows(partition, embedding, nodes.row_to_node, n_clusters)
    predictor = None
    if state.places_new_rows:
        predictor = Predictor(
            nodes.located.space, _classifier(nodes, embedding, partition, n_clusters), order
        )
    report = replace(
        describe(state),
        assign_labels=state.plan.labeler,
        cluster_sizes=[int(size) for size in sizes],
        runners_up=runners_up,
        n_constraints=0 if pairs is None else len(pairs.must) + len(pairs.cannot),
        broken_constraints=0 if pairs is None else pairs.broken(labels),
    )
    arrays = kept_vectors(embedding), nodes.row_to_node, embedding.eigenvalues, embedding.objective
    return Clustering(labels, n_clusters, *arrays, predictor, report)


def describe(state: FitState) -> Report:
    plan, journal = state.plan, progress.notes()
    residuals = None if state.embedding is None else state.embedding.residuals
    return Report(
        n_rows=plan.n_rows,
        n_columns=None if plan.affinity is None else plan.n_columns,
        method=plan.method.name,
        choices=journal.choices,
        findings=journal.findings,
        seconds=journal.seconds,
        residuals=[] if residuals is None else residuals.tolist(),
    )


def affinity_matrix(state: FitState | None) -> sp.csr_array:
    """The graph between rows. A row that is not a node has one edge, to its node, as strong as any there."""
    if state is None or not isinstance(state.graph, SparseGraph):
        raise AttributeError("affinity_matrix_ exists only where the fit stored its graph.")
    matrix, rows = state.graph.tocsr(), state.nodes.node_to_row
    if rows is None:
        return matrix
    nodes, edges = np.asarray(state.nodes.row_to_node), matrix.tocoo()
    others = np.setdiff1d(np.arange(len(nodes)), rows, assume_unique=True)
    hosts, strengths = rows[nodes[others]], matrix.max(axis=1).toarray().ravel()[nodes[others]]
    ends = np.r_[rows[edges.row], others, hosts], np.r_[rows[edges.col], hosts, others]
    entries = np.r_[edges.data, strengths, strengths], (ends[0].astype(np.int32), ends[1].astype(np.int32))
    return sp.csr_array(entries, shape=(len(nodes),) * 2)


def _classifier(nodes: Nodes, embedding: Embedding, partition: Partition, n_clusters: int) -> Classifier:
    voters = nodes.located.points, partition.labels.astype(np.int32), n_clusters
    if nodes.sampled:
        return NearestVote(*voters)
    if embedding.extension is not None and partition.rule is not None:
        return EmbeddedRule(embedding.extension, partition.rule)
    return partition.classifier or Vote(*voters)
