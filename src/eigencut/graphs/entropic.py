"""Entropic affinities: a bandwidth for each point that gives it a set number of effective neighbours."""

import math
from dataclasses import dataclass

import numpy as np

from eigencut._core.blocks import map_blocks
from eigencut._core.errors import InputError, check_positive
from eigencut._core.jit import kernel
from eigencut.geometry.base import Geometry
from eigencut.graphs.base import Affinity
from eigencut.graphs.neighbors import check_neighbors
from eigencut.graphs.sparse import SparseGraph


@dataclass(frozen=True)
class Entropic(Affinity):
    """p_j ∝ exp(−β dist_j²) over 3 × `perplexity` neighbours, averaged with the transpose.

    Each point's β makes the entropy of its p equal to log(perplexity).

    Parameters
    ----------
    perplexity : float
        Effective neighbours a point, at least 1.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralClustering, graphs, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, affinity=graphs.Entropic(perplexity=10))
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    perplexity: float = 30

    @property
    def n_neighbors(self) -> int:
        return math.ceil(3 * self.perplexity)

    def check(self, n_rows: int) -> None:
        check_positive("perplexity", self.perplexity)
        if self.perplexity < 1:
            raise InputError(f"perplexity must be at least 1, not {self.perplexity!r}.")
        check_neighbors(self.n_neighbors, n_rows)

    def build(self, geometry: Geometry) -> SparseGraph:
        indices, squares = geometry.neighbors(self.n_neighbors)
        # With very few rows the full perplexity would weigh all of them equally.
        perplexity = min(self.perplexity, max(1.5, (len(geometry) - 1) / 3))
        return SparseGraph.of_neighbors(indices, entropic_weights(squares, perplexity))


def entropic_weights(squares: np.ndarray, perplexity: float) -> np.ndarray:
    """Rows that sum to 1 and have the given perplexity, from rising squared distances."""
    weights = np.empty(squares.shape)
    map_blocks(lambda b: _calibrate(squares[b], float(perplexity), weights[b]), len(squares), 4096)
    return weights


@kernel
def _calibrate(squares: np.ndarray, perplexity: float, weights: np.ndarray) -> None:
    """Bracketed Newton steps on log β, where dH/d log β = −β² Var(dist²)."""
    count, goal = squares.shape[1], np.log(perplexity)
    gaps = np.empty(count)
    for i in range(len(squares)):
        ties = 0
        for j in range(count):
            gaps[j] = np.float64(squares[i, j]) - squares[i, 0]
            ties += gaps[j] == 0
        if ties >= perplexity or ties == count or count <= perplexity:  # There is no root.
            shared = ties if ties >= perplexity else count
            for j in range(count):
                weights[i, j] = (j < shared) / shared
            continue
        low, high = -np.inf, np.inf
        log_beta = np.log(2 / gaps[min(max(int(perplexity), ties), count - 1)])
        total = 1.0
        for _ in range(100):
            beta = np.exp(log_beta)
            total = mean = second = 0.0
            for j in range(count):
                energy = beta * gaps[j]
                weight = np.exp(-energy)
                weights[i, j] = weight
                total, mean, second = total + weight, mean + weight * energy, second + weight * energy**2
            mean, second = mean / total, second / total
            excess = np.log(total) + mean - goal
            if abs(excess) < 1e-7:
                break
            low, high = (log_beta, high) if excess > 0 else (low, log_beta)
            log_beta += min(2.0, max(-2.0, excess / max(second - mean**2, 1e-30)))
            if not low < log_beta < high:
                log_beta = (low + high) / 2
        for j in range(count):
            weights[i, j] /= total
