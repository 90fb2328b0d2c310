"""The Laplacian eigenmaps latent variable model (Carreira-Perpiñán and Lu)."""

from dataclasses import dataclass
from typing import ClassVar

from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.solvers.base import Embedding, Options
from eigencut.solvers.gaussian import GaussianMethod, LandmarkKernel


@dataclass(frozen=True)
class LELVM(GaussianMethod):
    """Embed the landmarks alone, and give every point their mean weighted by a Gaussian kernel.

    x(y) = Σ K(y, u) x(u) / Σ K(y, u), so every point lands among the landmarks, never outside them.
    """

    name: ClassVar[str] = "lelvm"

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        kernel = LandmarkKernel.of(nodes.located, options.affinity, nodes.located.landmarks)
        return kernel.embedding(nodes.located.points, *kernel.eigenpairs(n_vectors))
