"""The Laplacian eigenmaps latent variable model (Carreira-Perpiñán and Lu)."""

from dataclasses import dataclass
from typing import ClassVar

from eigencut.solvers.base import Embedding, Problem
from eigencut.solvers.gaussian import GaussianMethod, LandmarkKernel


@dataclass(frozen=True)
class LELVM(GaussianMethod):
    """Embed the landmarks alone, and give every point their mean weighted by a Gaussian kernel.

    x(y) = Σ K(y, u) x(u) / Σ K(y, u), so every point lands among the landmarks, never outside them.
    """

    name: ClassVar[str] = "lelvm"

    def solve(self, problem: Problem, n_vectors: int) -> Embedding:
        assert problem.geometry is not None
        kernel = LandmarkKernel.of(problem, problem.geometry.landmarks)
        return kernel.embedding(problem.geometry.points, *kernel.eigenpairs(n_vectors))
