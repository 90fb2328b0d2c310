"""Several views of the same rows: weigh them, join them, and run the usual stages on the result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.jit import plain
from eigencut.cluster import pipeline
from eigencut.cluster.nodes import Job, prepare
from eigencut.cluster.plan import Plan, Settings, make_plan, note_ignored
from eigencut.data.checks import Matrix
from eigencut.data.pairs import Pairs
from eigencut.geometry.base import Geometry
from eigencut.geometry.space import Space, unit_rows
from eigencut.graphs.adaptive import Adaptive, neighbors_for
from eigencut.graphs.base import Affinity, Graph
from eigencut.graphs.long_range import REACH, LongRange
from eigencut.graphs.sparse import SparseGraph
from eigencut.graphs.weighted import Layers
from eigencut.metrics import accuracy
from eigencut.partition.cut_search import cut_search
from eigencut.partition.terrain import components_of
from eigencut.solvers import LLL, Auto
from eigencut.solvers.aggregation import (
    Fit,
    agreement_rounds,
    fit_in,
    published_rounds,
    reduced_measure,
    trust_in,
)
from eigencut.solvers.auto import rough_vectors
from eigencut.solvers.base import Embedding, Problem, require_edges

_WEIGHING_ROWS, _ROWS_PER_CLUSTER = 4_000, 50  # Tables are weighed on a sample.
_UNKNOWN_K_VECTORS = 10
_LIKE_WEIGHTS = 0.8
_SETTLED_CUT = 0.85  # The share of rows on which two searches agree.
_TRIANGLES = 0.12  # Graphs of nearest neighbours close 0.25 to 0.65 of their paths of two edges.
_SPREAD_ROWS, _NEAR_RANK = 1_000, 12


@dataclass(frozen=True, eq=False)
class JointSpace:
    """The views side by side, each in its own coordinates and times a factor."""

    spaces: Sequence[Space]
    factors: np.ndarray

    def transform(self, tables: Sequence[Matrix]) -> np.ndarray:
        parts = zip(self.spaces, self.factors.tolist(), tables, strict=True)
        return np.hstack([factor * space.transform(table) for space, factor, table in parts])


@dataclass(frozen=True, eq=False, repr=False)
class SumOfViews(Affinity):
    affinities: tuple[Affinity | None, ...]
    layers: Layers
    factors: np.ndarray

    def build(self, geometry: Geometry | None = None) -> Graph:
        return self.layers.weighted(self.factors)

    def __repr__(self) -> str:
        return f"the weighted sum over the views of {', '.join(dict.fromkeys(map(repr, self.affinities)))}"


@dataclass(frozen=True, eq=False)
class Weighed:
    clustering: pipeline.Clustering
    weights: np.ndarray
    joint: JointSpace | None  # What the clustering's predictor takes. None where new rows have no meaning.


@contextmanager
def naming_view(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"View {number} (counting from 0): {error}") from None


def cluster_views(
    settings: Sequence[Settings], tables: Sequence[Matrix], pairs: Pairs | None, journal: progress.Journal
) -> Weighed:
    """`settings` has an entry for each view. They differ at most in their graph and metric."""
    plans = [make_plan(given, table.shape) for given, table in zip(settings, tables, strict=True)]
    note_ignored(plans)
    precomputed = {i: _view_job(i, plan, tables[i]) for i, plan in enumerate(plans) if plan.affinity is None}
    embedded = _graphs_as_tables(plans, tables, precomputed)
    if embedded is not None:
        plans, tables = embedded
    weights, joint = None, None
    if all(plan.affinity is not None and plan.affinity.orderless for plan in plans):
        weights, joint = _weigh_tables(plans, tables)
    if weights is not None and joint is not None and all(plan.selects_nodes for plan in plans):
        # A sum of graphs links rows that are close in any one view, and so inherits each view's confusions.
        progress.choice("Neighbours are found by the views' distances, weighted and added.")
        job = _joint_job(plans[0], joint, tables, pairs, selects_nodes=True)
    else:
        jobs = [precomputed.get(i) or _view_job(i, plan, tables[i]) for i, plan in enumerate(plans)]
        job, weights = _add_graphs(plans, tables, jobs, pairs, weights, joint)
    progress.choice(f"Weights of the {len(tables)} views: {', '.join(f'{v:.3f}' for v in weights)}.")
    clustering, solved = pipeline.cluster_job(job, journal)
    if job.plan.selects_nodes and (wider := _wider_if_unsettled(job, clustering, solved.solution)):
        clustering = pipeline.cluster_job(wider, journal)[0]
    if embedded is not None:
        clustering, joint = replace(clustering, predictor=None), None
    width = None if joint is None else sum(table.shape[1] for table in tables)
    return Weighed(replace(clustering, report=replace(clustering.report, n_columns=width)), weights, joint)


def _wider_if_unsettled(job: Job, clustering: pipeline.Clustering, solution: Embedding) -> Job | None:
    """The job on a graph that reaches farther, if a second search finds other clusters in this one.

    Adding distances makes neighbours so alike that the graph can fall into many tight pieces.
    """
    plan, problem, k = job.plan, job.problem, clustering.n_clusters
    assert isinstance(plan.affinity, Adaptive)
    reach = min(REACH, problem.graph.n_nodes // k)
    if plan.labeler != "cut_search" or plan.settings.n_neighbors or reach < 2 * plan.affinity.n_neighbors:
        return None
    with progress.stage("labels"), progress.recording():
        again = cut_search(replace(problem, seed=plan.seed + 1).with_graph(problem.graph), solution, k).labels
    if accuracy(clustering.labels, again if job.owners is None else again[job.owners]) >= _SETTLED_CUT:
        return None
    progress.choice("Two searches found different clusters, so weak links to farther neighbours were added.")
    wider = LongRange(plan.affinity.n_neighbors, reach=reach)
    return replace(job, plan=replace(plan, affinity=wider), problem=replace(problem, affinity=wider))


def _graphs_as_tables(
    plans: list[Plan], tables: Sequence[Matrix], jobs: dict[int, Job]
) -> tuple[list[Plan], list[Matrix]] | None:
    """For the default method, graphs of neighbours give way to their eigenvectors, so that distances add.

    Other graphs are better summed: a sparse network may show its groups only with all its layers' edges.
    """
    if (
        not jobs
        or not isinstance(plans[0].method, Auto)
        or any(plan.affinity and not plan.selects_nodes for plan in plans)
    ):
        return None
    problems = {number: job.problem for number, job in jobs.items()}
    if not all(_links_neighbors(problem.graph) for problem in problems.values()):
        return None
    # Too few vectors are mere noise on most components, and there may be no other view to outweigh them.
    n_vectors = plans[0].n_vectors(plans[0].n_clusters)
    if sum(components_of(problem.graph).max() >= n_vectors for problem in problems.values()) == len(plans):
        return None
    progress.choice("The graphs link neighbours, so their eigenvectors served as coordinates.")
    plans, tables = list(plans), list(tables)
    for number, problem in problems.items():
        plan = plans[number]
        solution = rough_vectors(problem, min(plan.n_vectors(plan.n_clusters), plan.n_rows))
        tables[number] = unit_rows(_stretched(solution))
        plans[number] = _default_plan(plan, tables[number])
    return plans, tables


def _stretched(solution: Embedding) -> np.ndarray:
    """The vectors, with the smooth ones counting for more, as in commute distances."""
    return solution.vectors / np.sqrt(solution.eigenvalues + 0.1 * solution.eigenvalues[-1] + 1e-9)


def _links_neighbors(graph: Graph) -> bool:
    """Whether the graph is sparse, reaches every node, and often links a node's neighbours to each other."""
    assert isinstance(graph, SparseGraph)
    if not graph.degrees().all() or len(graph.targets) > graph.n_nodes**2 / 5:
        return False
    links = graph.tocsr().sign()
    some = links[:: -(-graph.n_nodes // 200)]
    paths = some @ links
    chance = links.nnz / graph.n_nodes**2
    return bool(paths.multiply(some).sum() > (_TRIANGLES + 2 * chance) * paths.sum())


def _weigh_tables(plans: list[Plan], tables: Sequence[Matrix]) -> tuple[np.ndarray, JointSpace]:
    """Weigh each view by its agreement with the graph of the distance Σ v_j² dist_j², on a sample."""
    plan, n_vectors = plans[0], _n_vectors(plans[0])
    size = max(_WEIGHING_ROWS, _ROWS_PER_CLUSTER * n_vectors)
    rows = np.random.default_rng([plan.seed, 6]).choice(plan.n_rows, min(size, plan.n_rows), replace=False)
    default = Adaptive(neighbors_for(len(rows), plan.n_clusters))
    samples = [table[np.sort(rows)] for table in tables]
    with progress.stage("view weights"):
        with progress.recording():
            jobs = [_view_job(i, replace(view, affinity=default), samples[i]) for i, view in enumerate(plans)]
        graphs = [job.problem.graph for job in jobs]
        geometries = [job.problem.geometry for job in jobs if job.problem.geometry is not None]
        factors = np.array([1 / _spread(geometry) for geometry in geometries])

        def measure(weights: np.ndarray) -> Fit:
            points = np.hstack([c * g.points for c, g in zip(factors * weights, geometries, strict=True)])
            geometry = replace(geometries[0], points=plain(points, np.float32))
            with progress.recording():
                problem = Problem(geometry, default, plan.n_landmarks, plan.seed)
                solution = rough_vectors(problem, min(n_vectors, len(rows)))
            # Vectors past the real clusters follow whichever view leads, so they must count for less.
            return fit_in(graphs, _stretched(solution)[:, 1:])

        weights = agreement_rounds(measure, _trust(graphs, n_vectors), power=0.5)
    return weights, JointSpace([geometry.space for geometry in geometries], factors * weights)


def _add_graphs(
    plans: list[Plan],
    tables: Sequence[Matrix],
    jobs: list[Job],
    pairs: Pairs | None,
    weights: np.ndarray | None,
    joint: JointSpace | None,
) -> tuple[Job, np.ndarray]:
    """W̄ = Σ v_j² W_j, with every view scaled to the same total degree, and one set of landmarks for all."""
    plan, n_vectors = plans[0], _n_vectors(plans[0])
    graphs = [job.problem.graph for job in jobs]
    layers, scales = Layers(graphs), np.array([1 / graph.degrees().mean() for graph in graphs])
    if joint is not None:
        job = _joint_job(plan, joint, tables, pairs, selects_nodes=False)
    else:
        # Stored graphs take landmarks from their sum. Any other graph needs those of its own table.
        unstored = [job.problem.geometry for job in jobs if not isinstance(job.problem.graph, SparseGraph)]
        problem = replace(jobs[0].problem, geometry=unstored[0] if unstored else None)
        job = Job(replace(plan, selects_nodes=False), problem, None, pairs)
    published = not isinstance(plan.method, Auto)
    if weights is None or published:
        with progress.stage("view weights"):
            problem = job.problem
            if problem.geometry is None:
                problem = problem.with_graph(layers.weighted(scales))
            coding = (plan.method if isinstance(plan.method, LLL) else LLL()).coding(problem, n_vectors)
            measure = reduced_measure(layers, scales, coding, n_vectors)
            if weights is None:
                weights = agreement_rounds(measure, _trust(graphs, n_vectors), power=0.2)
            if published:
                weights = published_rounds(measure, weights)
        # Landmarks from the graphs' equal sum follow every view, so a view that lost its weight spoils them.
        if pairs is None and weights.min() > _LIKE_WEIGHTS * weights.max():
            job.problem.coding = coding
    total = SumOfViews(tuple(plan.affinity for plan in plans), layers, np.square(weights) * scales)
    job.problem.affinity, job.problem.make_graph = total, total.build
    return replace(job, plan=replace(job.plan, affinity=None if joint is None else total)), weights


def _view_job(number: int, plan: Plan, table: Matrix) -> Job:
    """One view with its graph. Every row stays a node, and a view alone need not tell k clusters apart."""
    with naming_view(number):
        job = prepare(replace(plan, n_rows=table.shape[0], n_clusters=None, selects_nodes=False), table)
        require_edges(job.problem.graph)
    return job


def _default_plan(plan: Plan, points: np.ndarray) -> Plan:
    """For coordinates made here. Projecting them would keep only what the views repeat."""
    settings = replace(plan.settings, affinity="auto", gamma=None, metric="euclidean", random_state=plan.seed)
    return replace(make_plan(settings, points.shape), n_dimensions=None)


def _spread(geometry: Geometry) -> float:
    """The root of how much farther, in squared distance, any row is than a near neighbour.

    What all distances have in common, as they do in many dimensions, changes no ranking and so is left out.
    """
    points = geometry.points[:: -(-len(geometry) // _SPREAD_ROWS)]
    others = geometry.points[np.random.default_rng(0).integers(len(geometry), size=(8, len(points)))]
    far = np.square(points - others, dtype=np.float64).sum(axis=2)
    near = geometry.index.query(points, min(_NEAR_RANK, 1 + len(geometry) // 4)).squares[:, -1]
    if not far.any():
        return 1.0
    limit = np.quantile(far[far > 0], 0.98, method="lower")  # Outliers must not set the scale.
    far, near = (np.minimum(squares, limit).mean() for squares in (far, near))
    return float(np.sqrt(max(far - near, 0.1 * far)))


def _joint_job(
    plan: Plan, joint: JointSpace, tables: Sequence[Matrix], pairs: Pairs | None, selects_nodes: bool
) -> Job:
    with progress.stage("coordinates"):
        points = joint.transform(tables)
    return prepare(replace(_default_plan(plan, points), selects_nodes=selects_nodes), points, pairs)


def _n_vectors(plan: Plan) -> int:
    return max(plan.n_clusters or _UNKNOWN_K_VECTORS, 2)


def _trust(graphs: list[Graph], n_clusters: int) -> np.ndarray:
    trust = np.array([trust_in(graph, n_clusters) for graph in graphs])
    for number in np.flatnonzero(trust < 0.5 * trust.max()):
        progress.finding(f"View {number} falls into many small pieces, so it was given less weight.")
    return trust
