"""A graph made ready to cut: sparse, with usable weights, and with its hierarchy and density tree."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.jit import plain
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.neighbors.centres import lloyd, moved_centres, spread_start
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.outliers import crowds
from eigencut.geometry.space import unit_rows
from eigencut.graphs.adaptive import NEIGHBORS
from eigencut.graphs.base import Graph
from eigencut.graphs.coarsen import compact
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.density import DensityTree, density_tree
from eigencut.partition.hierarchy import SUPERNODES, TOP, Hierarchy, build_hierarchy
from eigencut.partition.mixture import pulled_in
from eigencut.partition.multilevel import LARGE
from eigencut.solvers.base import Embedding, Options, require_edges

_JUDGED_POINTS = 5_000  # Likelihoods and silhouettes are steady on this many.
_POINTS_PER_CLUSTER = 20
_GROUPS_PER_VECTOR = 8
_FINER = 8


@dataclass(frozen=True, eq=False)
class Prepared:
    """What every cut of one graph shares."""

    graph: SparseGraph
    nodes: Nodes
    options: Options
    groups: np.ndarray | None = None  # For a graph that was not stored, each of its nodes' node here.
    top: float = TOP
    grain: int = SUPERNODES

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return build_hierarchy(self.graph, self.top, self.options.seed, self.grain)

    @cached_property
    def density(self) -> DensityTree | None:
        return None if self.geometry is None else density_tree(self.geometry)

    @property
    def geometry(self) -> Geometry | None:
        """The points, unless the user chose a graph in their place."""
        return self.nodes.geometry if self.options.has_default_graph else None

    @cached_property
    def sizes(self) -> np.ndarray:
        """What each node counts for in a group's size: equal rows count once, unless they are a crowd."""
        if self.groups is not None:
            return np.bincount(self.groups).astype(np.float64)
        if self.geometry is None or self.geometry.weights is None:
            return np.ones(self.nodes.count)
        return np.where(crowds(self.geometry.neighbors(NEIGHBORS), self.nodes.weights), self.nodes.weights, 1)

    @cached_property
    def supernode_sizes(self) -> np.ndarray:
        return np.bincount(self.hierarchy.supernodes, self.sizes)

    @cached_property
    def finer(self) -> "Prepared":
        return replace(self, top=_FINER * self.top)

    def sample(self, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
        """Nodes on which to judge labels, and their points."""
        size = min(self.nodes.count, max(_JUDGED_POINTS, _POINTS_PER_CLUSTER * n_clusters))
        nodes = np.sort(self.options.rng(7).choice(self.nodes.count, size, replace=False))
        return nodes, pulled_in(self.nodes.located.points[nodes])


def prepare_graph(graph: Graph, nodes: Nodes, embedding: Embedding | None, options: Options) -> Prepared:
    require_edges(graph)
    if isinstance(graph, SparseGraph):
        if options.has_default_graph:
            return Prepared(graph, nodes, options)
        graph = precondition(graph)
        if len(graph.targets) <= LARGE:
            return Prepared(graph, nodes, options)
        # Breaking up a large network's communities is slow, and mixes them. It waits until it is asked for.
        return Prepared(graph, nodes, options, top=TOP / _FINER, grain=1)
    # Every look at a graph that is not stored costs a pass over all pairs, so it is contracted once.
    assert embedding is not None
    rows, rng = plain(unit_rows(embedding.vectors), np.float32), options.rng(4)
    count = min(nodes.count, _GROUPS_PER_VECTOR * rows.shape[1] + 40)
    sample = rows[rng.choice(len(rows), min(len(rows), 30 * count), replace=False)]
    groups = compact(lloyd(rows, moved_centres(sample, spread_start(sample, count, rng), 4), steps=0).labels)
    weights = sp.csr_array(graph.project(Coding.of_groups(groups, groups.max() + 1))).maximum(0)
    few = Nodes(int(groups.max()) + 1, None, nodes.pairs and nodes.pairs.renumbered(groups))
    return Prepared(SparseGraph.of_matrix((weights + weights.T) / 2), few, options, groups)


def precondition(graph: SparseGraph) -> SparseGraph:
    """Compress weights that span so many decades that each node hangs on one edge, and even out degrees."""
    counts = np.diff(graph.starts)
    linked = counts > 0
    goal = min(8, 0.6 * np.median(counts[linked]))
    some = np.flatnonzero(linked)[:: -(-linked.sum() // _JUDGED_POINTS)]
    edges, firsts = graph.edges_of(some), np.cumsum(counts[some]) - counts[some]

    def effective_edges(candidate: SparseGraph) -> float:
        shares = candidate.weights[edges] / np.repeat(candidate.degrees()[some], counts[some])
        return float(np.median(1 / np.add.reduceat(shares**2, firsts)))

    even = graph
    if effective_edges(graph) < min(2.5, goal / 2):
        while effective_edges(even) < goal:
            even = SparseGraph(graph.starts, graph.targets, np.sqrt(even.weights))
    strengths = even.degrees()[linked] / counts[linked]
    if strengths.max() > 100 * np.quantile(strengths, 0.1):
        even = even.balanced(steps=10)
    if even is not graph:
        progress.finding("The graph's weights span many decades. They were evened out before cutting.")
    return even
