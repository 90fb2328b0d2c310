"""The default method: eigenvectors only as accurate as the cut search needs."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigencut.graphs.sparse import SparseGraph
from eigencut.solvers.base import Embedding, Problem
from eigencut.solvers.exact import Exact, converge


@dataclass(frozen=True)
class Auto(Exact):
    name: ClassVar[str] = "auto"

    def solve(self, problem: Problem, n_vectors: int) -> Embedding:
        return (
            rough_vectors(problem, n_vectors)
            if problem.tolerance is None
            else super().solve(problem, n_vectors)
        )


def rough_vectors(problem: Problem, n_vectors: int) -> Embedding:
    """A few passes from the landmarks' answer. A network or a grid may have no good ones, and gets more."""
    graph = problem.graph
    if not isinstance(graph, SparseGraph):
        return converge(problem, n_vectors, 1e-2, 2)
    count = int(min(problem.n_landmarks, np.clip(graph.n_nodes / 12, 5 * n_vectors, max(600, 5 * n_vectors))))
    smaller = replace(problem, n_landmarks=count).with_graph(graph)
    if not problem.has_default_graph:
        of_points = (
            problem.geometry is not None and problem.affinity is not None and problem.affinity.orderless
        )
        return converge(smaller, n_vectors, 2e-2 if of_points else 3e-3, 25)
    return converge(smaller, n_vectors, 2e-2, 3 if graph.n_nodes < 30_000 else 1)
