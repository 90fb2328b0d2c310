"""The default method: eigenvectors only as accurate as the cut search needs."""

from dataclasses import dataclass, replace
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


def rough_vectors(graph: Graph, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
    """A few passes from the landmarks' answer. A network or a grid may have no good ones, and gets more."""
    if not isinstance(graph, SparseGraph):
        return converge(graph, nodes, n_vectors, options, 1e-2, 2)
    count = int(min(options.n_landmarks, np.clip(graph.n_nodes / 12, 5 * n_vectors, max(600, 5 * n_vectors))))
    smaller = replace(options, n_landmarks=count)
    if not options.has_default_graph:
        of_points = nodes.geometry is not None and options.affinity is not None and options.affinity.orderless
        return converge(graph, nodes, n_vectors, smaller, 2e-2 if of_points else 3e-3, 25)
    return converge(graph, nodes, n_vectors, smaller, 2e-2, 3 if graph.n_nodes < 30_000 else 1)
