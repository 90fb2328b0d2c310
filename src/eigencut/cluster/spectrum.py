"""The eigenvectors of a default fit. Its labels need none, so they are solved for only if they are read."""

from dataclasses import dataclass, field

import numpy as np

from eigencut._core.blocks import threads
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.sparse import SparseGraph
from eigencut.solvers.auto import Effort, effort_for
from eigencut.solvers.base import Embedding, Options

#: Vectors that are enough for a picture. Their cost grows with the square.
LEADING = 48


@dataclass(frozen=True, eq=False)
class Eigenproblem(Effort):
    """A stored graph, and how to solve it, as plain values that a model file can hold."""

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    n_vectors: int
    _solved: dict[int, Embedding] = field(init=False, default_factory=dict)

    @classmethod
    def of(cls, graph: SparseGraph, nodes: Nodes, n_vectors: int, options: Options) -> "Eigenproblem":
        count, effort = min(n_vectors, graph.n_nodes), effort_for(graph, nodes, options)
        return cls(
            starts=graph.starts, targets=graph.targets, weights=graph.weights, n_vectors=count, **vars(effort)
        )

    def solved(self, most: int | None = None) -> Embedding:
        count = min(self.n_vectors, most or self.n_vectors)
        if count not in self._solved:
            with threads(None):
                self._solved[count] = self.spent_on(
                    SparseGraph(self.starts, self.targets, self.weights), count
                )
        return self._solved[count]
