"""The anchor graph of Liu, He and Chang: points are linked through the landmarks that they share."""

from dataclasses import dataclass

import numpy as np

from eigencut._core.errors import check_count
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.landmarks.weights import anchor_coding
from eigencut.graphs.base import Affinity, Graph


@dataclass(frozen=True)
class Anchors(Affinity):
    """W = P diag(P'1)⁻¹ P', which is doubly stochastic and never formed.

    Row i of P sums to 1, with weights ∝ dist²_(s+1) − dist²_j on the s = `n_nearest` nearest landmarks.

    Parameters
    ----------
    n_nearest : int
        Landmarks a point.

    References
    ----------
    Liu, He and Chang.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralClustering, graphs, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, method="lsc", affinity=graphs.Anchors(4), n_landmarks=40)
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    n_nearest: int = 5

    def check(self, n_rows: int) -> None:
        check_count("n_nearest", self.n_nearest)

    def build(self, geometry: Geometry) -> "AnchorGraph":
        nearest = geometry.nearest_landmarks(self.n_nearest + 1)
        return AnchorGraph(anchor_coding(nearest, len(geometry.landmarks)))


class AnchorGraph(Graph):
    def __init__(self, shares: Coding) -> None:
        self.shares = shares
        self.n_nodes = len(shares)
        loads = shares.restrict(np.ones((self.n_nodes, 1)))
        self.inverse_loads = np.divide(1, loads, out=np.zeros_like(loads), where=loads > 0)
        self._degrees = shares.weights.sum(axis=1, dtype=np.float64)

    def matmat(self, values: np.ndarray) -> np.ndarray:
        return self.shares.lift((self.inverse_loads * self.shares.restrict(values)).astype(values.dtype))

    def project(self, coding: Coding) -> np.ndarray:
        overlap = (self.shares.tocsr().T @ coding.tocsr()).toarray()
        return overlap.T @ (self.inverse_loads * overlap)
