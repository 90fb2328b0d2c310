"""Graphs that users bring: check them, and mend what has only one sensible reading."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut._core import memory, progress
from eigencut._core.blocks import map_blocks
from eigencut._core.errors import InputError
from eigencut._core.jit import in_place
from eigencut.data.checks import Matrix
from eigencut.graphs.sparse import SparseGraph

_BYTES_PER_ENTRY = 60
_PROBED_ROWS = 300
_BALANCING_STEPS = 10
_BLOCK = 2**16
_MIXER, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def check_square(matrix: Matrix) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"A precomputed matrix must be square, not {matrix.shape[0]:,} × {matrix.shape[1]:,}. "
            'For a table of features, use affinity="auto".'
        )
    memory.require(
        _BYTES_PER_ENTRY * (matrix.nnz if sp.issparse(matrix) else matrix.size / 2),
        f"A precomputed matrix with {matrix.shape[0]:,} rows",
        "Keep only each row's strongest entries, in a sparse matrix.",
    )


def affinity_graph(matrix: Matrix) -> SparseGraph:
    """The graph of a matrix of similarities. The diagonal is ignored, as in scikit-learn."""
    weights = sp.csr_array(matrix, dtype=None if sp.issparse(matrix) else np.float64)  # SciPy has no float16.
    weights = sp.csr_array((weights.data.astype(np.float64), weights.indices, weights.indptr), weights.shape)
    if _holds_distances(weights):
        raise InputError(
            "The precomputed matrix looks like distances, not similarities: its diagonal is zero and its "
            'largest entries join the least alike rows. Use affinity="precomputed_nearest_neighbors", '
            "or convert it, for example with exp(-distance**2 / (2 * sigma**2))."
        )
    if _is_sound(graph := SparseGraph.of_matrix(weights)):
        return graph
    weights = sp.csr_array(weights - sp.diags_array(weights.diagonal()))
    negative = np.flatnonzero(weights.data < 0)
    if len(negative):
        row, column = (
            np.searchsorted(weights.indptr, negative[0], side="right") - 1,
            weights.indices[negative[0]],
        )
        where = f"{len(negative):,} negative entries, the first at row {row}, column {column}"
        if len(negative) == weights.nnz:
            raise InputError(f"The precomputed matrix has {where}, and no positive one. Pass similarities.")
        if weights.data.min() < -1e-9 * weights.data.max():
            progress.finding(f"The affinity matrix has {where}. They were set to zero.", warn=True)
        weights.data[negative] = 0
    weights.eliminate_zeros()
    if weights.nnz and not 1e-100 < weights.data.max() < 1e100:
        weights.data /= weights.data.max()
    mirror = weights.T.tocsr()
    if weights.nnz and abs(weights - mirror).max() > 1e-6 * weights.data.max():
        progress.finding(
            "The affinity matrix is not symmetric. It was averaged with its transpose.", warn=True
        )
    weights = (weights + mirror) / 2
    weights.eliminate_zeros()
    return SparseGraph.of_matrix(weights)


def distance_graph(matrix: Matrix, n_neighbors: int) -> SparseGraph:
    """Weight 1 on each row's nearest, from distances. As in scikit-learn, a row counts itself."""
    if matrix.min() < 0:
        raise InputError("Distances cannot be negative, and the precomputed matrix has negative entries.")
    n = matrix.shape[0]
    count = min(max(1, n_neighbors - 1), n - 1)
    if not sp.issparse(matrix):
        distances = np.array(matrix, np.float64)
        np.fill_diagonal(distances, np.inf)
        indices = np.argpartition(distances, count - 1, axis=1)[:, :count]
        return SparseGraph.of_neighbors(indices, np.ones(indices.shape))
    entries = matrix.tocoo()
    order = np.lexsort((entries.data, entries.row))
    order = order[entries.row[order] != entries.col[order]]
    rows, columns = entries.row[order], entries.col[order]
    near = np.arange(len(rows)) - np.searchsorted(rows, rows) < count
    links = sp.csr_array((np.full(near.sum(), 0.5), (rows[near], columns[near])), shape=(n, n))
    return SparseGraph.of_matrix(links + links.T)


def _is_sound(graph: SparseGraph) -> bool:
    """Whether there is nothing to mend, which spares a large graph its copies and its transpose."""
    weights = graph.weights
    if not (len(weights) and weights.min() > 0 and 1e-100 < weights.max() < 1e100):
        return False
    arrays = graph.starts, graph.targets, weights.view(np.uint64)
    sums = map_blocks(lambda b: _asymmetry(*arrays, b.start, b.stop), graph.n_nodes, _BLOCK)
    return sum(map(int, sums)) % 2**64 == 0


@in_place
def _asymmetry(starts: np.ndarray, targets: np.ndarray, bits: np.ndarray, first: int, last: int) -> Any:
    """The sum of the hashes of these rows' entries above the diagonal, less those on it and below."""
    total = np.uint64(0)
    for i in range(first, last):
        for edge in range(starts[i], starts[i + 1]):
            j = int(targets[edge])
            code = (np.uint64(min(i, j)) << _HALF | np.uint64(max(i, j))) * _MIXER
            code = (code ^ code >> _HALF ^ bits[edge]) * _MIXER
            code = (code ^ code >> _HALF) * _MIXER
            code ^= code >> _HALF
            total += code if i < j else np.uint64(0) - code
    return total


def _holds_distances(matrix: sp.csr_array) -> bool:
    """Under similarities, rows joined by a large entry look alike. Under distances, they look least alike."""
    n = matrix.shape[0]
    if n < 3 or matrix.nnz < 0.5 * n * (n - 1) or matrix.data.min() < 0:
        return False
    if np.abs(matrix.diagonal()).max() > 1e-6 * matrix.data.max():
        return False
    probed = np.arange(0, n, -(-n // _PROBED_ROWS))
    block = matrix[probed][:, probed].toarray() / matrix.data.max()
    first, second = np.triu_indices(len(block), 1)
    if len(np.unique(block[first, second])) < 3:  # An unweighted graph.
        return False
    # Hubs have large entries and unlike rows under either reading, so the rows' totals are evened out.
    for _ in range(_BALANCING_STEPS):
        roots = np.sqrt(np.maximum(block.sum(axis=1), 1e-12))
        block = block / roots / roots[:, None]
    entries, squares = block[first, second], np.square(block).sum(axis=1)
    # The pair's own two columns are left out of the comparison.
    unlike = (squares[:, None] + squares - 2 * block @ block.T - block**2 - block.T**2)[first, second]
    if len(block) < 8 or unlike.std() == 0:
        return False
    return bool(np.corrcoef(entries, np.sqrt(np.maximum(unlike, 0)))[0, 1] > 0.3)
