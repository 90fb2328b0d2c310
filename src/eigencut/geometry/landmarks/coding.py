"""Points written as weighted sums of a few landmarks."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut._core.blocks import map_blocks, sum_blocks
from eigencut._core.jit import filled, in_place, kernel, plain

_BLOCK = 32_768


@dataclass(frozen=True)
class Coding:
    """The n × m matrix Z with s entries a row. Padding has weight 0 and any valid index."""

    indices: np.ndarray  # (n, s) int32
    weights: np.ndarray  # (n, s) float32
    n_landmarks: int

    @classmethod
    def of_groups(cls, groups: np.ndarray, n_groups: int) -> "Coding":
        """The indicator matrix of a partition."""
        return cls(plain(groups[:, None], np.int32), np.ones((len(groups), 1), np.float32), n_groups)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: slice | np.ndarray) -> "Coding":
        return Coding(self.indices[rows], self.weights[rows], self.n_landmarks)

    def lift(self, values: np.ndarray) -> np.ndarray:
        """Z V for V of shape (m, c), in V's float type."""
        values = plain(values)
        out = np.zeros((len(self), values.shape[1]), values.dtype)
        map_blocks(lambda b: _lift(self.indices[b], self.weights[b], values, out[b]), len(self), _BLOCK)
        return out

    def restrict(self, values: np.ndarray) -> np.ndarray:
        """Z'R for R of shape (n, c), summed in float64."""
        values = plain(values)
        return sum_blocks(
            lambda b: _restrict(self.indices[b], self.weights[b], values[b], self.n_landmarks),
            len(self),
            _BLOCK,
        )

    def gram(self, diagonal: np.ndarray) -> np.ndarray:
        """Z' diag(d) Z as a dense m × m float64 array."""
        diagonal = plain(diagonal, np.float64)
        return sum_blocks(
            lambda b: _gram(self.indices[b], self.weights[b], diagonal[b], self.n_landmarks),
            len(self),
            self.rows_per_square(),
        )

    def rows_per_square(self) -> int:
        """Rows in a block that fills an m × m array of its own: enough to repay making that array."""
        return max(_BLOCK, 2 * self.n_landmarks**2 // self.indices.shape[1] ** 2)

    def tocsr(self) -> sp.csr_array:
        n, width = self.indices.shape
        starts = np.arange(0, n * width + 1, width)
        entries = self.weights.ravel().astype(np.float64), self.indices.flatten(), starts
        return sp.csr_array(entries, shape=(n, self.n_landmarks))


@in_place
def _lift(indices: np.ndarray, weights: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(indices)):
        for a in range(indices.shape[1]):
            weight, source = weights[i, a], values[indices[i, a]]
            for c in range(len(source)):
                out[i, c] += weight * source[c]


@kernel
def _restrict(indices: np.ndarray, weights: np.ndarray, values: np.ndarray, m: int) -> np.ndarray:
    out = filled(np.empty((m, values.shape[1])), 0)
    for i in range(len(indices)):
        for a in range(indices.shape[1]):
            weight, target = np.float64(weights[i, a]), out[indices[i, a]]
            for c in range(len(target)):
                target[c] += weight * values[i, c]
    return out


@kernel
def _gram(indices: np.ndarray, weights: np.ndarray, diagonal: np.ndarray, m: int) -> np.ndarray:
    out = filled(np.empty((m, m)), 0)
    for i in range(len(indices)):
        for a in range(indices.shape[1]):
            weight, target = diagonal[i] * weights[i, a], out[indices[i, a]]
            for b in range(indices.shape[1]):
                target[indices[i, b]] += weight * weights[i, b]
    return out
