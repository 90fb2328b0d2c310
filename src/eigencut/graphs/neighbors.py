"""Gaussian and unweighted graphs on nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from eigencut._core import memory
from eigencut._core.errors import check_count, check_positive
from eigencut.geometry.base import Geometry
from eigencut.graphs.base import Affinity
from eigencut.graphs.sparse import SparseGraph

_SELF_TUNING_RANK = 7  # Zelnik-Manor and Perona's choice.
_BYTES_PER_NEIGHBOR = 64


@dataclass(frozen=True)
class Neighbors(Affinity):
    """Gaussian weights on each point's nearest other points, averaged with the transpose.

    Parameters
    ----------
    n_neighbors : int
        Neighbours a point, itself not counted.
    sigma : float, "auto" or "self_tuning"
        A number, in the data's units, gives w = exp(−dist² / 2σ²). "auto" takes σ as the median distance
        to the farthest neighbour. "self_tuning" gives w = exp(−dist² / σ_i σ_j), with σ_i the distance
        from point i to its seventh neighbour, so that dense and sparse regions are linked alike.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralClustering, graphs, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, affinity=graphs.Neighbors(15, sigma="self_tuning"))
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    n_neighbors: int = 10
    sigma: float | str = "auto"

    def check(self, n_rows: int) -> None:
        check_neighbors(self.n_neighbors, n_rows)
        check_positive("sigma", self.sigma, also=("auto", "self_tuning"))

    def build(self, geometry: Geometry) -> SparseGraph:
        indices, squares = geometry.neighbors(self.n_neighbors)
        squares = squares.astype(np.float64)
        width: float | np.ndarray
        if self.sigma == "self_tuning":
            reach = np.sqrt(squares[:, :_SELF_TUNING_RANK][:, -1])
            reach[reach == 0] = typical(reach)
            width = reach[:, None] * reach[indices]
        elif self.sigma == "auto":
            width = 2 * typical(squares[:, -1])
        else:
            width = 2 * (float(self.sigma) * geometry.space.scale) ** 2
        squares /= -width
        return SparseGraph.of_neighbors(indices, np.exp(squares, out=squares))


@dataclass(frozen=True)
class Connectivity(Affinity):
    """scikit-learn's "nearest_neighbors": weight 1 on each neighbour, with the point counted as one."""

    n_neighbors: int = 10

    def check(self, n_rows: int) -> None:
        check_neighbors(self.n_neighbors, n_rows)

    def build(self, geometry: Geometry) -> SparseGraph:
        indices = geometry.neighbors(max(1, self.n_neighbors - 1)).indices
        return SparseGraph.of_neighbors(indices, np.ones(indices.shape))


def check_neighbors(n_neighbors: int, n_rows: int) -> None:
    check_count("n_neighbors", n_neighbors)
    memory.require(
        _BYTES_PER_NEIGHBOR * n_rows * min(n_neighbors, n_rows),
        f"A graph of {n_rows:,} rows with {n_neighbors:,} neighbours each",
        "Use fewer neighbours, or the default settings.",
    )


def typical(lengths: np.ndarray) -> float:
    """The median of the positive lengths: zeros come from equal rows, and say nothing about scale."""
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
