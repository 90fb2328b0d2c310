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

    References
    ----------
    Carreira-Perpiñán and Lu.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import LELVM, SpectralClustering, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, method=LELVM(), gamma=0.1)
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    name: ClassVar[str] = "lelvm"

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        kernel = LandmarkKernel.of(nodes.located, options.affinity, nodes.located.landmarks)
        return kernel.embedding(nodes.located.points, *kernel.eigenpairs(n_vectors))
