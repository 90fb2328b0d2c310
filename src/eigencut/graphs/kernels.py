"""Full graphs given by a kernel on every pair of rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from eigencut._core.blocks import map_blocks, sum_blocks
from eigencut._core.errors import InputError, TooLargeError, check_positive
from eigencut.data.checks import Matrix
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Affinity, Graph
from eigencut.graphs.neighbors import typical
from eigencut.graphs.sparse import SparseGraph

STORED_ROWS = 3_000
MAX_ROWS = 300_000

Pairwise = Callable[[Matrix, Matrix], np.ndarray]


@dataclass(frozen=True)
class Kernel(Affinity):
    """A kernel that scikit-learn knows by name, or a function of two rows. The diagonal is left out."""

    function: str | Callable[..., float] = "rbf"
    gamma: float | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)

    allows_projection: ClassVar[bool] = False
    reads_table: ClassVar[bool] = True

    def check(self, n_rows: int) -> None:
        check_positive("gamma", self.gamma, zero=True, also=(None,))
        if n_rows > MAX_ROWS:
            raise TooLargeError(
                f"A full kernel on {n_rows:,} rows is too large: it has {n_rows**2:.1e} pairs, which "
                f'would not fit in memory. The limit is {MAX_ROWS:,} rows. Use affinity="auto".'
            )

    def rbf_gamma(self, geometry: Geometry) -> float:
        """γ for `geometry.points`. By default 1/2σ², with σ the median distance to the tenth neighbour."""
        if self.gamma is not None:
            return self.gamma / geometry.space.scale**2
        sample = geometry.points[:: -(-len(geometry) // 500)]
        return 1 / (2 * typical(geometry.index.query(sample, 11).squares[:, -1]))

    def build(self, geometry: Geometry) -> Graph:
        graph = KernelGraph(*self._rows_and_function(geometry))
        return SparseGraph.of_matrix(graph.matrix()) if graph.n_nodes <= STORED_ROWS else graph

    def diagonal(self, geometry: Geometry) -> np.ndarray:
        """Each row's kernel with itself."""
        rows, pairwise = self._rows_and_function(geometry)
        return np.concatenate(map_blocks(lambda b: pairwise(rows[b], rows[b]).diagonal(), rows.shape[0], 32))

    def _rows_and_function(self, geometry: Geometry) -> tuple[Matrix, Pairwise]:
        from sklearn.metrics.pairwise import pairwise_kernels  # Slow to import.

        assert geometry.table is not None
        rows = unit_rows(geometry.table) if geometry.space.cosine else geometry.table
        if self.function == "rbf":
            if not sp.issparse(rows):
                rows = rows - geometry.space.centre
            gamma = self.rbf_gamma(geometry) * geometry.space.scale**2
            pairwise = partial(pairwise_kernels, metric="rbf", gamma=gamma)
        else:
            parameters = {**self.parameters, **({} if self.gamma is None else {"gamma": self.gamma})}
            pairwise = partial(pairwise_kernels, metric=self.function, **parameters)
        return rows.astype(np.float64), pairwise


class KernelGraph(Graph):
    """Computes a block of rows of W whenever it needs them."""

    def __init__(self, rows: Matrix, pairwise: Pairwise) -> None:
        self._rows, self._pairwise = rows, pairwise
        self.n_nodes = rows.shape[0]
        self._block = max(16, 2**21 // self.n_nodes)

    def _weights(self, block: slice) -> np.ndarray:
        weights = self._pairwise(self._rows[block], self._rows)
        np.fill_diagonal(weights[:, block], 0)
        if not 0 <= weights.min() <= weights.max() < np.inf:
            row, column = np.argwhere(~(np.isfinite(weights) & (weights >= 0)))[0]
            raise InputError(
                f"The kernel gives {weights[row, column]:g} for rows {block.start + row} and {column}. "
                "An affinity must be finite and not negative."
            )
        return weights

    def rows(self, nodes: np.ndarray) -> sp.csr_array:
        weights = np.maximum(self._pairwise(self._rows[nodes], self._rows), 0)
        weights[np.arange(len(nodes)), nodes] = 0
        return sp.csr_array(weights)

    def matrix(self) -> np.ndarray:
        weights = np.vstack(map_blocks(self._weights, self.n_nodes, self._block))
        return (weights + weights.T) / 2

    def matmat(self, values: np.ndarray) -> np.ndarray:
        blocks = map_blocks(lambda b: self._weights(b) @ values, self.n_nodes, self._block)
        return np.vstack(blocks).astype(values.dtype, copy=False)

    def project(self, coding: Coding) -> np.ndarray:
        basis = coding.tocsr()
        return sum_blocks(
            lambda b: basis[b].T @ coding.restrict(self._weights(b).T).T, self.n_nodes, self._block
        )


def named_kernels() -> Mapping[str, Callable[..., np.ndarray]]:
    from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS  # Slow to import.

    return PAIRWISE_KERNEL_FUNCTIONS
