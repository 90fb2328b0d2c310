"""A graph made ready to cut: sparse, with usable weights, and with the supernodes found so far."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.jit import plain
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.neighbors.centres import lloyd, moved_centres, spread_start
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Graph
from eigencut.graphs.coarsen import compact
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.components import tiny
from eigencut.partition.multilevel import LARGE
from eigencut.partition.supernodes import Supernodes, find_supernodes
from eigencut.solvers.base import Embedding, Options, require_edges

# Resolutions. In a network, coarser supernodes mix communities. In a large one, finer ones are too slow.
_OF_POINTS, _OF_NETWORKS, _OF_LARGE_NETWORKS = 128, 384, 16
_FULL = 0.5  # Of the entries.
_PROBED_NODES = 5_000
_GROUPS_PER_VECTOR = 8


@dataclass(frozen=True, eq=False)
class Prepared:
    """What every cut of one graph shares."""

    graph: SparseGraph
    nodes: Nodes
    options: Options
    groups: np.ndarray | None = None  # For a graph that was not stored, each of its nodes' node here.
    _found: dict[tuple[int, int], Supernodes] = field(init=False, default_factory=dict)

    @property
    def geometry(self) -> Geometry | None:
        """The points, unless the user chose a graph in their place."""
        return self.nodes.geometry if self.options.has_default_graph else None

    @property
    def weights(self) -> np.ndarray:
        """The rows behind each node."""
        return self.nodes.weights if self.groups is None else np.bincount(self.groups).astype(np.float64)

    def resolution_for(self, n_clusters: int) -> int:
        """At which to look for supernodes first."""
        if self.geometry is None and len(self.graph.targets) > LARGE:
            return _OF_LARGE_NETWORKS
        return max(_OF_NETWORKS if self.geometry is None else _OF_POINTS, 2 * n_clusters)

    def supernodes(self, resolution: int, n_clusters: int) -> Supernodes:
        """For at least `n_clusters`."""
        aside = self.aside(n_clusters)
        if (key := (resolution, int(aside.sum()))) not in self._found:
            given = self.graph, self.geometry, self.weights, aside, self.nodes.pairs
            self._found[key] = find_supernodes(*given, resolution, self.options.seed)
        return self._found[key]

    def aside(self, n_clusters: int) -> np.ndarray:
        """The nodes that no search sees. Points say for themselves which of them stand apart."""
        if self.geometry is not None:
            return np.zeros(self.graph.n_nodes, bool)
        return tiny(self.graph, self.weights, n_clusters)


def prepare_graph(graph: Graph, nodes: Nodes, embedding: Embedding | None, options: Options) -> Prepared:
    require_edges(graph)
    if isinstance(graph, SparseGraph):
        return Prepared(
            graph if options.has_default_graph else _evened(_above_background(graph)), nodes, options
        )
    # Every look at a graph that is not stored costs a pass over all pairs, so it is contracted once.
    assert embedding is not None
    rows, rng = plain(unit_rows(embedding.vectors), np.float32), options.rng(4)
    count = min(nodes.count, _GROUPS_PER_VECTOR * rows.shape[1] + 40)
    sample = rows[rng.choice(len(rows), min(len(rows), 30 * count), replace=False)]
    groups = compact(lloyd(rows, moved_centres(sample, spread_start(sample, count, rng), 4), steps=0).labels)
    weights = sp.csr_array(graph.project(Coding.of_groups(groups, groups.max() + 1))).maximum(0)
    few = Nodes(int(groups.max()) + 1, None, nodes.pairs and nodes.pairs.renumbered(groups))
    return Prepared(SparseGraph.of_matrix((weights + weights.T) / 2), few, options, groups)


def _above_background(graph: SparseGraph) -> SparseGraph:
    """In a full matrix, such as of correlations, all is alike. Only what exceeds the degrees' share tells."""
    n, degrees = graph.n_nodes, graph.degrees()
    if len(graph.targets) < _FULL * n * (n - 1):
        return graph
    chance = np.repeat(degrees / degrees.sum(), np.diff(graph.starts)) * degrees[graph.targets]
    matrix = sp.csr_array(
        (np.maximum(graph.weights - chance, 0), graph.targets.copy(), graph.starts.copy()), (n, n)
    )
    matrix = matrix.minimum(matrix.T)  # Rounding differs between the two.
    matrix.eliminate_zeros()
    return SparseGraph.of_matrix(matrix) if matrix.nnz else graph


def _evened(graph: SparseGraph) -> SparseGraph:
    """Compress weights that span so many decades that each node hangs on one edge, and even out degrees."""
    counts = np.diff(graph.starts)
    linked = counts > 0
    goal = min(8, 0.6 * np.median(counts[linked]))
    some = np.flatnonzero(linked)[:: -(-linked.sum() // _PROBED_NODES)]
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
