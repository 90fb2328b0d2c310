"""The default method: rough eigenvectors, found when someone first needs them. Most cuts do not."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from eigencut._core.blocks import threads
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.solvers.base import Embedding, Options
from eigencut.solvers.exact import Exact, converge

#: Vectors that are enough for a picture, and the most that a cut asks for. Their cost grows with the square.
LEADING = 48


@dataclass(frozen=True)
class Auto(Exact):
    name: ClassVar[str] = "auto"

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        assert graph is not None
        solve = rough_vectors if options.tolerance is None else super().solve
        return solve(graph, nodes, n_vectors, options)


@dataclass(frozen=True, eq=False)
class Deferred:
    """A stored graph's eigenproblem, as plain values that a model file can hold."""

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    n_vectors: int
    n_landmarks: int
    seed: int
    tolerance: float
    max_passes: int
    _solved: dict[int, Embedding] = field(init=False, default_factory=dict)

    @classmethod
    def of(cls, graph: SparseGraph, nodes: Nodes, n_vectors: int, options: Options) -> "Deferred":
        """A few passes from the landmarks' answer. A network or a grid may have poor ones, and gets more."""
        of_points = nodes.geometry is not None and options.affinity is not None and options.affinity.orderless
        passes = 25 if not options.has_default_graph else 3 if graph.n_nodes < 30_000 else 1
        settings = options.n_landmarks, options.seed, 2e-2 if of_points else 3e-3, passes
        return cls(graph.starts, graph.targets, graph.weights, min(n_vectors, graph.n_nodes), *settings)

    def solved(self, most: int | None = None) -> Embedding:
        count = min(self.n_vectors, most or self.n_vectors)
        if count not in self._solved:
            graph = SparseGraph(self.starts, self.targets, self.weights)
            landmarks = min(self.n_landmarks, np.clip(graph.n_nodes / 12, 5 * count, max(600, 5 * count)))
            options = Options(None, int(landmarks), self.seed)
            with threads(None):
                self._solved[count] = converge(
                    graph, Nodes(graph.n_nodes), count, options, self.tolerance, self.max_passes
                )
        return self._solved[count]

    def residuals(self) -> list[float]:
        return np.asarray(self.solved(LEADING).residuals).tolist()


def rough_vectors(graph: Graph, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
    if isinstance(graph, SparseGraph):
        return Deferred.of(graph, nodes, n_vectors, options).solved()
    return converge(graph, nodes, n_vectors, options, 1e-2, 2)
