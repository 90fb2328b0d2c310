"""Landmark-based spectral clustering (Chen and Cai)."""

from dataclasses import dataclass
from typing import ClassVar

from eigencut.solvers.anchored import Anchored, AnchorMethod
from eigencut.solvers.base import Embedding, Problem


@dataclass(frozen=True)
class LSC(AnchorMethod):
    """k-means on the leading left singular vectors of Z, where W = ZZ' is the anchor graph.

    `landmarks="kmeans"` gives LSC-K and `landmarks="random"` LSC-R. Set the number of anchors a point with
    `affinity=graphs.Anchors(n_nearest)`.
    """

    name: ClassVar[str] = "lsc"

    def solve(self, problem: Problem, n_vectors: int) -> Embedding:
        anchored = Anchored.of(problem)
        return anchored.embedding(*anchored.factor.eigenpairs(n_vectors))
