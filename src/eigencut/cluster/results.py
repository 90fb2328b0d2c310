"""What a fit leaves: its state, for another cut, and its result, for the user and the model file."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.parts import Array, count, kept, look_up, look_up_labels, map_array
from eigencut._core.report import Report
from eigencut.cluster.alternatives import Alternative
from eigencut.cluster.confidence import Trust
from eigencut.cluster.identity import Identity
from eigencut.cluster.levels import Levels
from eigencut.cluster.outliers import Outliers
from eigencut.cluster.plan import Plan
from eigencut.cluster.spectrum import Eigenproblem
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Classifier, EmbeddedRule, LinearRule, Predictor, Vote
from eigencut.geometry.sampling import ALL_ROWS, NearestVote
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition, by_size
from eigencut.partition.consensus import Opinions
from eigencut.partition.prepared import Prepared
from eigencut.solvers.base import Embedding

_RUNNERS_UP = 3


@dataclass(frozen=True, eq=False)
class FitState:
    plan: Plan
    nodes: Nodes
    graph: Graph | None
    embedding: Embedding | None = None  # Where the labels needed one.
    prepared: Prepared | None = None  # What every search of this graph reads.
    notes: progress.Journal = field(default_factory=progress.Journal)  # As they stood before any cut.
    labels: np.ndarray | None = None  # The nodes' public labels in the last cut.
    opinions: Opinions | None = None  # Its other likely answers, where it searched these nodes.
    weights: np.ndarray | None = None  # The rows', as the user gave them.
    keys: np.ndarray | None = None  # A hash of each name, where a graph's nodes have names.

    def counts(self) -> np.ndarray | None:
        """The rows behind each node, with their copies. None where that is one each."""
        rows, copies = self.nodes.row_to_node, self.plan.copies
        if rows is None:
            return copies
        return (
            count(rows, self.nodes.count) if copies is None else np.bincount(rows, copies, self.nodes.count)
        )

    @property
    def places_new_rows(self) -> bool:
        """New rows have no meaning on a precomputed graph or a grid."""
        return (
            self.plan.affinity is not None
            and self.plan.affinity.orderless
            and self.nodes.geometry is not None
            and not self.plan.from_distances
        )


@dataclass(frozen=True, eq=False)
class Added:
    """The nodes that came with later batches. They follow the fit's."""

    hosts: np.ndarray  # The fit's node whose eigenvector entries each one takes.
    rows: np.ndarray  # The row that each one is. Other later rows only borrow a node.
    is_open: np.ndarray  # To a new cluster: until it founds one, or the user places it.
    first_row: int  # Of the first batch.


@dataclass(frozen=True, eq=False)
class Clustering:
    """A finished fit: all that the model file holds."""

    labels: np.ndarray  # One for each row, outliers too. They count the ids from 0.
    n_clusters: int
    vectors: np.ndarray  # One row for each of the fit's nodes.
    row_to_node: np.ndarray | None  # Each row's node, where rows were merged or sampled.
    eigenvalues: np.ndarray
    objective: np.ndarray | None
    predictor: Predictor | None  # None where new rows have no meaning: a precomputed graph, or a grid.
    report: Report
    levels: Levels | None = None  # These two are found when first needed. Files of version 1 lack them.
    outliers: Outliers | None = None
    unsolved: Eigenproblem | None = None  # With it, `vectors` has no columns yet.
    alternatives: tuple[Alternative, ...] | None = None  # Files before version 3 lack them.
    identity: Identity | None = None  # None after a plain fit.
    trust: Trust | None = None  # Found when first needed.
    points: np.ndarray | None = None  # The nodes', where the predictor does not hold them.
    added: Added | None = None
    weights: np.ndarray | None = None  # The rows', as the user gave them.
    keys: np.ndarray | None = None  # A hash of each name, where a graph's nodes have names.

    @property
    def who(self) -> Identity:
        return self.identity or Identity.plain(self.n_clusters)

    @property
    def n_nodes(self) -> int:
        return len(self.vectors) + (0 if self.added is None else len(self.added.hosts))

    @property
    def owners(self) -> np.ndarray:
        """Each row's node."""
        return np.arange(len(self.labels)) if self.row_to_node is None else np.asarray(self.row_to_node)

    @property
    def own_rows(self) -> np.ndarray:
        """Which rows their nodes were made of."""
        is_own = np.ones(len(self.labels), bool)
        if self.added is not None:
            is_own[self.added.first_row :] = False
            is_own[self.added.rows] = True
        return is_own

    @property
    def _voters(self) -> Vote | None:
        voters = None if self.predictor is None else self.predictor.classifier
        return voters if isinstance(voters, Vote) and len(voters.points) == self.n_nodes else None

    @property
    def node_points(self) -> np.ndarray | None:
        return self.points if self._voters is None else self._voters.points

    @cached_property
    def node_labels(self) -> np.ndarray:
        if self._voters is None or self.predictor is None:
            return self.of_nodes(np.asarray(self.labels))
        return np.argsort(self.predictor.order)[self._voters.labels]

    def of_nodes(self, values: np.ndarray) -> np.ndarray:
        """For each node, the value of one of its rows."""
        if self.row_to_node is None:
            return values
        found = np.zeros(self.n_nodes, values.dtype)
        found[np.asarray(self.row_to_node)] = values
        return found

    def extended(self, values: np.ndarray) -> np.ndarray:
        """Values of the fit's nodes, for all nodes."""
        return values if self.added is None else np.r_[values, values[self.added.hosts]]

    def as_ids(self, labels: Array) -> Array:
        """−1 stays so."""
        return labels if self.identity is None else look_up(np.append(self.identity.ids, -1), labels)

    def solved(self, most: int | None = None) -> "Clustering":
        """With its eigenvectors, or at least the `most` leading ones."""
        if self.unsolved is None:
            return self
        found = self.unsolved.solved(most)
        return replace(self, vectors=found.vectors, eigenvalues=found.eigenvalues, unsolved=None)

    def for_saving(self) -> "Clustering":
        """A file holds the vectors, or the graph if that is smaller, as it is with many clusters.

        A network keeps its graph, which a split needs.
        """
        problem = self.unsolved
        is_large = problem is not None and problem.n_vectors * len(self.vectors) >= 3 * len(problem.targets)
        return self if is_large or self.report.n_columns is None else self.solved()

    @cached_property
    def public_labels(self) -> Array:
        """Ids, with −1 for outliers."""
        ids, outliers = self.as_ids(self.labels), self.outliers
        if outliers is None or outliers.limits is None:
            return ids
        if outliers.flagged is None:
            return kept(np.where(outliers.are_out(outliers.scores, self.labels), -1, ids))
        ids = np.array(ids)
        ids[outliers.flagged] = -1
        return ids

    @property
    def outlier_rows(self) -> np.ndarray:
        if self.outliers is not None and self.outliers.flagged is not None:
            return self.outliers.flagged
        return np.flatnonzero(np.asarray(self.public_labels) < 0)


def finish(
    state: FitState, partition: Partition, n_clusters: int, alternatives: tuple[Alternative, ...]
) -> tuple[Clustering, FitState]:
    """The rows' labels, the predictor and the report."""
    nodes, embedding, pairs = state.nodes, state.embedding, state.nodes.row_pairs
    with progress.stage("labels"):
        labels, order, sizes = _label_rows(partition, state, n_clusters)
    predictor = None
    if state.places_new_rows:
        predictor = Predictor(
            nodes.located.space, _classifier(nodes, embedding, partition, n_clusters), order
        )
    report = replace(
        describe(state),
        assign_labels=state.plan.labeler,
        cluster_sizes=[int(size) for size in sizes],
        runners_up=[k for k in dict.fromkeys(x.n_clusters for x in alternatives) if k != n_clusters][
            :_RUNNERS_UP
        ],
        n_constraints=0 if pairs is None else len(pairs.must) + len(pairs.cannot),
        broken_constraints=0 if pairs is None else pairs.broken(labels),
    )
    vectors, eigenvalues, objective = np.empty((nodes.count, 0), np.float32), np.empty(0), None
    plan, unsolved = state.plan, None
    if plan.labeler == "cut_search" and isinstance(state.graph, SparseGraph) and not plan.wants_vectors:
        unsolved = Eigenproblem.of(state.graph, nodes, plan.n_vectors(n_clusters), plan.options)
    elif embedding is not None:
        vectors, eigenvalues, objective = embedding.kept_vectors, embedding.eigenvalues, embedding.objective
    clustering = Clustering(
        labels,
        n_clusters,
        vectors,
        nodes.row_to_node,
        eigenvalues,
        objective,
        predictor,
        report,
        unsolved=unsolved,
        alternatives=alternatives,
        weights=state.weights,
        keys=state.keys,
    )
    if predictor is not None or plan.from_distances:
        is_held = nodes.source is None and nodes.count <= ALL_ROWS
        if is_held and clustering.node_points is None:
            clustering = replace(clustering, points=nodes.located.points)
    state = replace(state, labels=np.argsort(order).astype(np.int32)[partition.labels])
    return clustering, state


def describe(state: FitState) -> Report:
    plan, journal = state.plan, progress.notes()
    residuals = None if state.embedding is None else state.embedding.residuals
    return Report(
        n_rows=plan.n_rows,
        n_columns=None if plan.affinity is None or plan.from_network else plan.n_columns,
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


def _classifier(
    nodes: Nodes, embedding: Embedding | None, partition: Partition, n_clusters: int
) -> Classifier:
    voters = nodes.located.points, partition.labels.astype(np.int32), n_clusters
    if nodes.sampled:
        return NearestVote(*voters, nodes.located.n_added)
    if embedding is not None and embedding.extension is not None and partition.rule is not None:
        return EmbeddedRule(embedding.extension, partition.rule)
    return partition.classifier or Vote(*voters)


def _label_rows(
    partition: Partition, state: FitState, n_clusters: int
) -> tuple[Array, np.ndarray, np.ndarray]:
    """The rows' labels, counted from the largest cluster; the nodes' label behind each; and the sizes."""
    embedding, row_to_node = state.embedding, state.nodes.row_to_node
    if embedding is not None and embedding.row_vectors is not None:
        labels = embedding.row_labels
        if partition.labels is not embedding.labels:
            rule = partition.rule or _nearest_mean(partition.labels, embedding.vectors, n_clusters)
            labels = kept(map_array(embedding.row_vectors, _apply, rule, like=np.empty(0, np.int32)))
        sizes = count(labels, n_clusters)
        order = np.argsort(-sizes, kind="stable")
        return look_up_labels(np.argsort(order), labels), order, sizes[order]
    counts = None if row_to_node is None else count(row_to_node, len(partition.labels))
    order = by_size(partition.labels, n_clusters, counts if state.plan.copies is None else state.counts())
    labels = np.argsort(order)[partition.labels]
    sizes = np.bincount(labels, counts, n_clusters)
    return labels if row_to_node is None else look_up_labels(labels, row_to_node), order, sizes


def _nearest_mean(labels: np.ndarray, vectors: np.ndarray, n_clusters: int) -> LinearRule:
    sums = Coding.of_groups(labels, n_clusters).restrict(unit_rows(vectors))
    means = sums / np.maximum(np.bincount(labels, minlength=n_clusters), 1)[:, None]
    return LinearRule(means.T, -0.5 * np.square(means).sum(axis=1))


def _apply(vectors: np.ndarray, rule: LinearRule) -> np.ndarray:
    return rule.scores(vectors).argmax(axis=1)
