"""The default method: eigenvectors only as accurate as the labels need."""

from dataclasses import dataclass
from typing import ClassVar

from eigencut.solvers.base import Problem, Solution
from eigencut.solvers.exact import Exact, converge


@dataclass(frozen=True)
class Auto(Exact):
    name: ClassVar[str] = "auto"

    def solve(self, problem: Problem, n_vectors: int) -> Solution:
        if problem.tolerance is not None:
            return super().solve(problem, n_vectors)
        return converge(problem, n_vectors, 1e-2, 10)
