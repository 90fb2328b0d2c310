"""Run the stages: prepare, solve, label, report."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.report import Report
from eigencut.cluster.nodes import Job, prepare, require_distinct
from eigencut.cluster.plan import Plan
from eigencut.cluster.rows import kept_vectors, label_rows
from eigencut.data.checks import Matrix
from eigencut.data.pairs import Pairs, check_pairs
from eigencut.geometry.prediction import (
    Classifier,
    EmbeddedRule,
    Extension,
    NeighborExtension,
    Predictor,
    Vote,
)
from eigencut.geometry.sampling import Follow
from eigencut.geometry.space import Space
from eigencut.graphs.adaptive import Adaptive
from eigencut.graphs.constrained import constrain
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition import LABELERS
from eigencut.partition.base import Partition, without_empty
from eigencut.partition.choose_k import rank_cluster_counts
from eigencut.partition.constrained_embedding import constrained_labels, spare_vectors
from eigencut.partition.enforce import enforce_constraints
from eigencut.solvers.auto import rough_vectors
from eigencut.solvers.base import Embedding, Problem


@dataclass(frozen=True, eq=False)
class Clustering:
    """A finished fit: all that the model file holds."""

    labels: np.ndarray  # One for each row.
    n_clusters: int
    vectors: np.ndarray  # One row for each node.
    owners: np.ndarray | None  # Each row's node, where rows were merged or sampled.
    eigenvalues: np.ndarray
    objective: np.ndarray | None
    predictor: Predictor | None  # None where new rows have no meaning: a precomputed graph, or a grid.
    report: Report


@dataclass(frozen=True, eq=False)
class Solved:
    """What another labelling of the same data can reuse."""

    job: Job
    solution: Embedding
    choices: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()


def cluster(
    plan: Plan, table: Matrix, pairs: Pairs | None, journal: progress.Journal
) -> tuple[Clustering, Solved]:
    return cluster_job(prepare(plan, table, pairs), journal)


def cluster_job(job: Job, journal: progress.Journal) -> tuple[Clustering, Solved]:
    plan = job.plan
    linked = job.problem.pairs = job.node_pairs()
    if linked is not None and plan.method.takes_graphs:
        job.problem.graph = constrain(job.problem.graph, linked, two_classes=plan.n_clusters == 2)
    return _cut(job, None, plan.n_clusters, journal)


def solve(job: Job, n_vectors: int, journal: progress.Journal) -> Solved:
    problem, plan = job.problem, job.plan
    n_nodes = plan.n_rows if problem.geometry is None else len(problem.geometry)
    if plan.affinity is not None:
        progress.choice(f"Graph: {plan.affinity!r}.")
    solution = plan.method.solve(problem, min(n_vectors, n_nodes))
    return Solved(job, solution, tuple(journal.choices), tuple(journal.findings))


def recut(solved: Solved, n_clusters: int | None, journal: progress.Journal) -> tuple[Clustering, Solved]:
    """Label again. The graph is always reused, and so are the vectors if there are enough."""
    journal.choices += solved.choices
    journal.findings += solved.findings
    job, geometry = solved.job, solved.job.problem.geometry
    if job.pairs is not None:
        check_pairs(*job.pairs, job.plan.n_rows, n_clusters)
    if n_clusters is not None and geometry is not None:
        if job.sampled and n_clusters > len(geometry):
            raise InputError(
                f"The graph holds only {len(geometry):,} of the rows. Fit again for more clusters."
            )
        require_distinct(geometry, n_clusters)
    return _cut(job, solved, n_clusters, journal)


def _cut(
    job: Job, solved: Solved | None, n_clusters: int | None, journal: progress.Journal
) -> tuple[Clustering, Solved]:
    plan, runners_up = job.plan, list[int]()
    if n_clusters is None:
        solved = (
            _solve_if_short(job, solved, 20, plan.n_vectors(None), journal)
            if plan.method.takes_graphs
            else None
        )
        n_clusters, *runners_up = _count_clusters(job, solved)
    job = replace(job, plan=replace(plan, n_clusters=n_clusters))
    wanted = plan.n_vectors(n_clusters)
    if job.pairs is not None and not plan.method.labels_itself:
        job.problem.n_spare = spare_vectors(LABELERS[plan.labeler], job.problem, n_clusters, wanted)
        wanted += job.problem.n_spare
    solved = _solve_if_short(job, None if plan.method.labels_itself else solved, n_clusters, wanted, journal)
    clustering, solved = label(solved, n_clusters, journal)
    return replace(clustering, report=replace(clustering.report, runners_up=runners_up)), solved


def _solve_if_short(
    job: Job, solved: Solved | None, least: int, wanted: int, journal: progress.Journal
) -> Solved:
    if solved is not None and solved.solution.vectors.shape[1] >= min(least, wanted):
        return replace(solved, job=job)
    return solve(job, wanted, journal)


def _count_clusters(job: Job, solved: Solved | None) -> list[int]:
    """Values of k, best first. A method that has no graph of its own borrows the default one."""
    problem = job.problem
    with progress.stage("number of clusters"):
        if problem.geometry is not None and not problem.geometry.points.any():
            return [1]
        if solved is not None:
            return rank_cluster_counts(problem, solved.solution)
        geometry = problem.geometry
        assert geometry is not None
        problem = Problem(geometry, Adaptive(), problem.n_landmarks, problem.seed, pairs=problem.pairs)
        return rank_cluster_counts(problem, rough_vectors(problem, min(40, len(geometry))))


def label(solved: Solved, n_clusters: int, journal: progress.Journal) -> tuple[Clustering, Solved]:
    job, solution = solved.job, solved.solution
    plan, problem, pairs = job.plan, job.problem, job.problem.pairs
    with progress.stage("labels"):
        if solution.labels is not None and plan.labeler == plan.method.name:
            labeling, classifier = Partition(solution.labels), solution.classifier
        else:
            labeler, count = LABELERS[plan.labeler], plan.n_vectors(n_clusters)
            labeling = labeler(problem, _leading(solution, count), n_clusters)
            if pairs is not None:
                labeling = constrained_labels(labeling, labeler, problem, solution, n_clusters, count, pairs)
            labeling, classifier = without_empty(labeling, solution.vectors, n_clusters), None
        if pairs is not None and pairs.broken(labeling.labels):
            obedient = enforce_constraints(
                labeling.labels, pairs, solution.vectors, problem.built_graph, n_clusters
            )
            labeling, classifier = Partition(obedient), None
        labels, order, sizes = label_rows(labeling, solution, job.owners, n_clusters)
        _note_pieces(job, n_clusters)
    predictor = None
    if problem.geometry is not None and plan.affinity is not None and plan.affinity.orderless:
        if job.sampled:
            classifier = Follow(problem.geometry.points, labeling.labels.astype(np.int32), n_clusters)
        classifier = classifier or _classifier(problem.geometry.points, solution, labeling, n_clusters)
        predictor = Predictor(problem.geometry.space, classifier, order)
    report = replace(
        describe(solved, journal),
        assign_labels=plan.labeler,
        cluster_sizes=[int(size) for size in sizes],
        n_constraints=0 if job.pairs is None else len(job.pairs.must) + len(job.pairs.cannot),
        broken_constraints=0 if job.pairs is None else job.pairs.broken(labels),
    )
    arrays = kept_vectors(solution), job.owners, solution.eigenvalues, solution.objective
    return Clustering(labels, n_clusters, *arrays, predictor, report), solved


def embedder(solved: Solved) -> tuple[Space, Extension] | None:
    """What embeds new rows, where they have a meaning."""
    geometry, affinity = solved.job.problem.geometry, solved.job.plan.affinity
    if geometry is None or affinity is None or not affinity.orderless:
        return None
    solution = solved.solution
    return geometry.space, solution.extension or NeighborExtension(geometry.points, solution.vectors)


def affinity_matrix(solved: Solved | None) -> sp.csr_array:
    """The graph between rows. A row that is not a node has one edge, to its node, as strong as any there."""
    graph = None if solved is None else solved.job.problem.built_graph
    if solved is None or not isinstance(graph, SparseGraph):
        raise AttributeError("affinity_matrix_ exists only where the fit stored its graph.")
    matrix, rows = graph.tocsr(), solved.job.node_rows
    if rows is None:
        return matrix
    owners, edges = np.asarray(solved.job.owners), matrix.tocoo()
    others = np.setdiff1d(np.arange(len(owners)), rows, assume_unique=True)
    hosts, strengths = rows[owners[others]], matrix.max(axis=1).toarray().ravel()[owners[others]]
    ends = np.r_[rows[edges.row], others, hosts], np.r_[rows[edges.col], hosts, others]
    entries = np.r_[edges.data, strengths, strengths], (ends[0].astype(np.int32), ends[1].astype(np.int32))
    return sp.csr_array(entries, shape=(len(owners),) * 2)


def describe(solved: Solved, journal: progress.Journal) -> Report:
    plan, residuals = solved.job.plan, solved.solution.residuals
    return Report(
        n_rows=plan.n_rows,
        n_columns=None if plan.affinity is None else plan.n_columns,
        method=plan.method.name,
        choices=list(journal.choices),
        findings=list(journal.findings),
        seconds=dict(journal.seconds),
        residuals=[] if residuals is None else residuals.tolist(),
    )


def _leading(solution: Embedding, count: int) -> Embedding:
    landmark_vectors = None if solution.landmark_vectors is None else solution.landmark_vectors[:, :count]
    return replace(solution, vectors=solution.vectors[:, :count], landmark_vectors=landmark_vectors)


def _classifier(points: np.ndarray, solution: Embedding, labeling: Partition, n_clusters: int) -> Classifier:
    if solution.extension is not None and labeling.rule is not None:
        return EmbeddedRule(solution.extension, labeling.rule)
    return Vote(points, labeling.labels.astype(np.int32), n_clusters)


def _note_pieces(job: Job, n_clusters: int) -> None:
    graph = job.problem.built_graph
    if not isinstance(graph, SparseGraph):
        return
    isolated = int(np.sum(graph.degrees() == 0))
    if isolated:
        progress.finding(f"{isolated:,} nodes are isolated, so their labels mean nothing.", warn=True)
    count = int(graph.components.max()) + 1 - isolated
    if count > n_clusters and job.plan.labeler != "cut_search":
        progress.finding(
            f"The graph has {count:,} connected components, more than the {n_clusters} clusters, so its "
            'eigenvectors cannot tell how to group them. Use more neighbours, or method="auto".',
            warn=True,
        )
