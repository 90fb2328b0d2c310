"""Several views of the same rows: weigh them, join them, and run the usual stages on the result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.jit import plain
from eigencut.cluster import pipeline
from eigencut.cluster.nodes import require_distinct, select_nodes
from eigencut.cluster.plan import Plan, Settings, make_plan, note_ignored
from eigencut.cluster.results import Clustering, FitState
from eigencut.data.checks import Matrix
from eigencut.data.inputs import ViewInput
from eigencut.data.pairs import Pairs
from eigencut.geometry.base import Geometry
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.space import Space, unit_rows
from eigencut.graphs.adaptive import Adaptive, neighbors_for
from eigencut.graphs.base import Affinity, Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.graphs.weighted import Layers
from eigencut.partition.ranking import Span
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
from eigencut.solvers.base import Embedding, Options, require_edges

_WEIGHING_ROWS, _ROWS_PER_CLUSTER = 4_000, 50  # Tables are weighed on a sample.
_UNKNOWN_K_VECTORS = 10
_DIFFUSION, _SPARE_VECTORS = 4, 4
_LIKE_WEIGHTS = 0.8
# Added distances make neighbours so alike that fewer of them leave the graph in many tight groups.
_MOST_NEIGHBORS = 60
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


@dataclass(frozen=True, eq=False)
class Views:
    """What a model of several views keeps beside its clustering."""

    inputs: tuple[ViewInput, ...]
    weights: np.ndarray
    joint: JointSpace | None


@dataclass(frozen=True, eq=False, repr=False)
class SumOfViews(Affinity):
    affinities: tuple[Affinity | None, ...]
    layers: Layers
    factors: np.ndarray

    def build(self, geometry: Geometry | None = None) -> Graph:
        return self.layers.weighted(self.factors)

    def __repr__(self) -> str:
        names = dict.fromkeys(repr(affinity or "precomputed") for affinity in self.affinities)
        return f"the weighted sum over the views of {', '.join(names)}"


@dataclass(frozen=True, eq=False)
class Weighed:
    clustering: Clustering
    state: FitState
    weights: np.ndarray
    joint: JointSpace | None  # What the clustering's predictor takes. None where new rows have no meaning.


class View(NamedTuple):
    nodes: Nodes
    graph: Graph


@contextmanager
def naming_view(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"View {number} (counting from 0): {error}") from None


def cluster_views(settings: Sequence[Settings], tables: Sequence[Matrix], pairs: Pairs | None) -> Weighed:
    """`settings` has an entry for each view. They differ at most in their graph and metric."""
    plans = [make_plan(given, table.shape) for given, table in zip(settings, tables, strict=True)]
    note_ignored(plans)
    # For coordinates that are made here.
    common = replace(
        settings[0], affinity="auto", gamma=None, metric="euclidean", random_state=plans[0].options.seed
    )
    precomputed = {i: _view(i, plan, tables[i]) for i, plan in enumerate(plans) if plan.affinity is None}
    if embedded := _are_better_embedded(plans, precomputed):
        progress.choice("The graphs' eigenvectors served as coordinates.")
        tables = list(tables)
        for number, view in precomputed.items():
            tables[number] = _coordinates(view, plans[number])
            plans[number] = _default_plan(common, tables[number])
    weights, joint, joined = None, None, None
    if all(plan.affinity is not None and plan.affinity.orderless for plan in plans):
        weights, joint = _weigh_tables(plans, tables)
        with progress.stage("coordinates"):
            points = joint.transform(tables)
        plan = replace(_default_plan(common, points), selects_nodes=all(plan.selects_nodes for plan in plans))
        joined = FitState(plan, select_nodes(points, pairs, plan), None)
    if weights is not None and joined is not None and joined.plan.selects_nodes:
        # A sum of graphs links rows that are close in any one view, and so inherits each view's confusions.
        progress.choice("Neighbours are found by the views' distances, weighted and added.")
        if not common.n_neighbors:
            plan = plan.with_options(
                affinity=Adaptive(neighbors_for(plan.n_rows, plan.n_clusters, _MOST_NEIGHBORS))
            )
        state = FitState(plan, joined.nodes, pipeline.build_graph(None, joined.nodes, plan))
    else:
        views = [precomputed.get(i) or _view(i, plan, tables[i]) for i, plan in enumerate(plans)]
        state, weights = _add_graphs(plans, views, joined, pairs, weights)
    progress.choice(f"Weights of the {len(tables)} views: {', '.join(f'{v:.3f}' for v in weights)}.")
    require_distinct(state.nodes, state.plan.span.least)
    clustering, state = pipeline.cut(pipeline.begun(state.plan, state.nodes, state.graph))
    if embedded or joint is None:
        clustering, joint = replace(clustering, predictor=None), None
    width = None if joint is None else sum(table.shape[1] for table in tables)
    return Weighed(
        replace(clustering, report=replace(clustering.report, n_columns=width)), state, weights, joint
    )


def _are_better_embedded(plans: list[Plan], precomputed: dict[int, View]) -> bool:
    """For the default method, graphs of neighbours give way to their eigenvectors, so that distances add.

    So does any graph beside a table. Layers of a network are better summed, as it may show its groups only
    with all their edges.
    """
    graphs, n_vectors = [view.graph for view in precomputed.values()], plans[0].n_vectors(plans[0].n_clusters)
    has_table = len(graphs) < len(plans)
    return (
        bool(graphs)
        and isinstance(plans[0].method, Auto)
        and all(plan.affinity is None or plan.selects_nodes for plan in plans)
        and all(isinstance(graph, SparseGraph) and (has_table or _links_neighbors(graph)) for graph in graphs)
        # Too few vectors are mere noise on most components, and there may be no other view to outweigh them.
        and sum(graph.components().max() >= n_vectors for graph in graphs) < len(plans)
    )


def _coordinates(view: View, plan: Plan) -> np.ndarray:
    n_vectors = min(plan.n_vectors(plan.n_clusters), plan.n_rows)
    embedding = rough_vectors(view.graph, view.nodes, n_vectors, plan.options)
    # A few steps of diffusion silence the vectors that a network's random edges give it.
    return unit_rows(_stretched(embedding) * np.maximum(1 - embedding.eigenvalues, 0) ** _DIFFUSION)


def _stretched(embedding: Embedding) -> np.ndarray:
    """The vectors, with the smooth ones counting for more, as in commute distances."""
    return embedding.vectors / np.sqrt(embedding.eigenvalues + 0.1 * embedding.eigenvalues[-1] + 1e-9)


def _links_neighbors(graph: SparseGraph) -> bool:
    """Whether the graph is sparse, reaches every node, and often links a node's neighbours to each other."""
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
    # With only the clusters' own vectors, the smoothest would outweigh those that another view gives.
    spare = _SPARE_VECTORS * isinstance(plan.method, Auto)
    size = max(_WEIGHING_ROWS, _ROWS_PER_CLUSTER * n_vectors)
    rows = plan.options.rng(6).choice(plan.n_rows, min(size, plan.n_rows), replace=False)
    default = Adaptive(neighbors_for(len(rows), plan.n_clusters))
    samples = [table[np.sort(rows)] for table in tables]
    with progress.stage("view weights"):
        with progress.recording():
            views = [_view(i, own.with_options(affinity=default), samples[i]) for i, own in enumerate(plans)]
        graphs, geometries = [view.graph for view in views], [view.nodes.located for view in views]
        options = Options(default, plan.options.n_landmarks, plan.options.seed)
        factors = np.array([1 / _spread(geometry) for geometry in geometries])

        def measure(weights: np.ndarray) -> Fit:
            points = np.hstack([c * g.points for c, g in zip(factors * weights, geometries, strict=True)])
            geometry = replace(geometries[0], points=plain(points, np.float32))
            with progress.recording():
                embedding = rough_vectors(
                    default.build(geometry), Nodes.of(geometry), min(n_vectors + spare, len(rows)), options
                )
            # Vectors past the real clusters follow whichever view leads, so they must count for less.
            return fit_in(graphs, _stretched(embedding)[:, 1:n_vectors])

        weights = agreement_rounds(measure, _trust(graphs, n_vectors), power=0.5)
    return weights, JointSpace([geometry.space for geometry in geometries], factors * weights)


def _add_graphs(
    plans: list[Plan],
    views: list[View],
    joined: FitState | None,
    pairs: Pairs | None,
    weights: np.ndarray | None,
) -> tuple[FitState, np.ndarray]:
    """W̄ = Σ v_j² W_j, with every view scaled to the same total degree, and one set of landmarks for all."""
    n_vectors, graphs = _n_vectors(plans[0]), [view.graph for view in views]
    layers, scales = Layers(graphs), np.array([1 / graph.degrees().mean() for graph in graphs])
    if joined is not None:
        plan, nodes = joined.plan, joined.nodes
    else:
        # Stored graphs take landmarks from their sum. Any other graph needs those of its own table.
        unstored = (view.nodes.geometry for view in views if not isinstance(view.graph, SparseGraph))
        plan, nodes = (
            replace(plans[0], selects_nodes=False),
            Nodes(plans[0].n_rows, next(unstored, None), pairs),
        )
    published = not isinstance(plan.method, Auto)
    if weights is None or published:
        with progress.stage("view weights"):
            method = plan.method if isinstance(plan.method, LLL) else LLL()
            coding = method.coding(layers.weighted(scales), nodes, n_vectors, plan.options)
            measure = reduced_measure(layers, scales, coding, n_vectors)
            if weights is None:
                weights = agreement_rounds(measure, _trust(graphs, n_vectors), power=0.2)
            if published:
                weights = published_rounds(measure, weights)
        # Landmarks from the graphs' equal sum follow every view, so a view that lost its weight spoils them.
        if pairs is None and weights.min() > _LIKE_WEIGHTS * weights.max():
            plan = plan.with_options(coding=coding)
    total = SumOfViews(tuple(own.affinity for own in plans), layers, np.square(weights) * scales)
    return FitState(plan.with_options(affinity=total), nodes, total.build()), weights


def _view(number: int, plan: Plan, table: Matrix) -> View:
    """Every row stays a node, and a view alone need not tell k clusters apart."""
    plan = replace(plan, n_rows=table.shape[0], span=Span(1, table.shape[0]), selects_nodes=False)
    with naming_view(number):
        nodes = select_nodes(table, None, plan)
        graph = pipeline.build_graph(table, nodes, plan)
        assert graph is not None
        require_edges(graph)
    return View(nodes, graph)


def _default_plan(settings: Settings, points: np.ndarray) -> Plan:
    """Projecting coordinates that were made here would keep only what the views repeat."""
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


def _n_vectors(plan: Plan) -> int:
    return max(plan.n_clusters or _UNKNOWN_K_VECTORS, 2)


def _trust(graphs: list[Graph], n_clusters: int) -> np.ndarray:
    trust = np.array([trust_in(graph, n_clusters) for graph in graphs])
    for number in np.flatnonzero(trust < 0.5 * trust.max()):
        progress.finding(f"View {number} falls into many small pieces, so it was given less weight.")
    return trust
