"""The default method's eigenvectors: rough ones, from a few passes over the graph."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.solvers.base import Embedding, Options
from eigencut.solvers.exact import Exact, converge


@dataclass(frozen=True)
class Auto(Exact):
    name: ClassVar[str] = "auto"

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        assert graph is not None
        solve = rough_vectors if options.tolerance is None else super().solve
        return solve(graph, nodes, n_vectors, options)


@dataclass(frozen=True, eq=False)
class Effort:
    n_landmarks: int
    seed: int
    tolerance: float
    max_passes: int

    def spent_on(self, graph: SparseGraph, count: int) -> Embedding:
        landmarks = min(self.n_landmarks, np.clip(graph.n_nodes / 12, 5 * count, max(600, 5 * count)))
        options = Options(None, int(landmarks), self.seed)
        return converge(graph, Nodes(graph.n_nodes), count, options, self.tolerance, self.max_passes)


def effort_for(graph: SparseGraph, nodes: Nodes, options: Options) -> Effort:
    """A few passes from the landmarks' answer. A network or a grid may have poor ones, and gets more."""
    of_points = nodes.geometry is not None and options.affinity is not None and options.affinity.orderless
    passes = 25 if not options.has_default_graph else 3 if graph.n_nodes < 30_000 else 1
    return Effort(options.n_landmarks, options.seed, 2e-2 if of_points else 3e-3, passes)


def rough_vectors(graph: Graph, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
    if isinstance(graph, SparseGraph):
        return effort_for(graph, nodes, options).spent_on(graph, min(n_vectors, graph.n_nodes))
    return converge(graph, nodes, n_vectors, options, 1e-2, 2)
