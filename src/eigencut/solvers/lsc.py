"""Landmark-based spectral clustering (Chen and Cai)."""

from dataclasses import dataclass
from typing import ClassVar

from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.solvers.anchored import Anchored, AnchorMethod
from eigencut.solvers.base import Embedding, Options


@dataclass(frozen=True)
class LSC(AnchorMethod):
    """k-means on the leading left singular vectors of Z, where W = ZZ' is the anchor graph.

    `landmarks="kmeans"` gives LSC-K and `landmarks="random"` LSC-R. Set the number of anchors a point with
    `affinity=graphs.Anchors(n_nearest)`.

    References
    ----------
    Chen and Cai.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import LSC, SpectralClustering, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, method=LSC(), n_landmarks=40)
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    name: ClassVar[str] = "lsc"

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        anchored = Anchored.of(nodes, options)
        return anchored.embedding(*anchored.factor.eigenpairs(n_vectors))
