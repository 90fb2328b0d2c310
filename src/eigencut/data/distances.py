"""From distances between items to their full matrix, and to a graph of each item's nearest."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial.distance import is_valid_y, squareform

from eigencut._core import memory, progress
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.checks import check_table
from eigencut.data.dataset import Dataset
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.values import fold, tidy

_NEIGHBORS, _SCALE_RANK = 15, 7  # The rank is that of Zelnik-Manor and Perona's self-tuning.
_FAINTEST = 1e-6  # So that a remote item still follows its nearest.
_BLOCK_VALUES = 2**22


def distance_dataset(matrix: Any, ids: pd.Series | None = None) -> Dataset:
    if matrix.shape[1] == 1 and not sp.issparse(matrix) and is_valid_y(matrix.ravel()):  # From SciPy's pdist.
        matrix = squareform(matrix.ravel())
    return Dataset(distance_weights(matrix), ids, is_graph=True, distances=matrix)


def completed(matrix: Any) -> np.ndarray | None:
    """The symmetric matrix, of which one triangle is enough. None unless all distances are known."""
    n = matrix.shape[0]
    if sp.issparse(matrix):
        if matrix.nnz < n * (n - 1) // 2:
            return None
        entries = sp.coo_array(matrix)
        matrix = np.full((n, n), np.nan)
        matrix[entries.row, entries.col] = entries.data
    memory.require(9 * n * n, f"The distances between {n:,} items", "Give the nearest, in a sparse matrix.")
    full = np.fmax(matrix, matrix.T)
    np.fill_diagonal(full, 0)
    return full if np.isfinite(full).all() and full.min() >= 0 and full.any() else None


def as_distances(data: Any) -> Dataset:
    """Each item's distances as its row, where all are known. Otherwise the graph of the nearest."""
    if not isinstance(data, Dataset):
        data = check_table(np.reshape(data, (-1, 1)) if getattr(data, "ndim", 2) == 1 else data, finite=False)
        data = distance_dataset(data)
    if data.distances is None:
        raise InputError('metric="precomputed" takes a matrix of distances.')
    if (full := completed(data.distances)) is None:
        return data
    names = [] if data.ids is None else list(map(tidy, data.ids))
    is_named = len(set(map(fold, names))) == len(full)
    return Dataset(full, data.ids, Recipe.plain(names) if is_named else None)


def distance_weights(matrix: Any) -> sp.csr_array:
    """exp(−d² / σᵢσⱼ). An entry that is NaN, infinite or not stored is no link; one triangle is enough."""
    n = matrix.shape[0]
    if matrix.shape != (n, n) or n < 2:
        raise InputError(f"A matrix of distances must be square, and this is {n:,} × {matrix.shape[1]:,}.")
    rows, columns, lengths = _stored(matrix) if sp.issparse(matrix) else _dense(matrix)
    if np.any(lengths < 0):
        raise InputError(f"Distances cannot be negative. For similarities, use {option('edges')}.")
    if np.any(matrix.diagonal() > 1e-3 * lengths.max(initial=0)):
        raise InputError(
            f"The diagonal is not zero, as it is for distances. For similarities, use {option('edges')}."
        )
    if not lengths.any():
        raise InputError("There is no distance above zero.")
    order = np.lexsort((lengths, rows))
    rows, columns, lengths = rows[order], columns[order], lengths[order] / lengths.max()
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    scales, close = np.zeros(n), ranks < min(_SCALE_RANK, max(1, n // 6))
    np.maximum.at(scales, rows[close], lengths[close])
    scales[scales == 0] = np.median(lengths[lengths > 0])
    rows, columns, lengths = (part[ranks < _NEIGHBORS] for part in (rows, columns, lengths))
    weights = np.maximum(np.exp(-(lengths**2) / (scales[rows] * scales[columns])), _FAINTEST)
    progress.choice("Took the values as distances.")
    half = sp.csr_array((weights / 2, (rows, columns)), shape=(n, n))
    return half + half.T


def _stored(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair both ways, at its shortest."""
    entries = sp.coo_array(matrix, dtype=np.float64)
    rows, columns = np.r_[entries.row, entries.col], np.r_[entries.col, entries.row]
    lengths = np.tile(entries.data, 2)
    order = np.argsort(lengths, kind="stable")
    order = order[((rows != columns) & np.isfinite(lengths))[order]]
    kept = order[
        np.unique(rows[order].astype(np.int64) * matrix.shape[0] + columns[order], return_index=True)[1]
    ]
    return rows[kept], columns[kept], lengths[kept]


def _dense(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's nearest, a block of rows at a time. The larger direction counts, as a blank may be a 0."""
    n, found = len(matrix), []
    count, step = min(_NEIGHBORS, n - 1), max(1, _BLOCK_VALUES // n)
    for first in range(0, n, step):
        block = np.fmax(matrix[first : first + step], matrix[:, first : first + step].T, dtype=np.float64)
        np.fill_diagonal(block[:, first:], np.inf)
        nearest = np.argpartition(block, count - 1, axis=1)[:, :count]
        lengths = np.take_along_axis(block, nearest, axis=1)
        row, rank = np.nonzero(np.isfinite(lengths))
        found.append((first + row, nearest[row, rank], lengths[row, rank]))
    rows, columns, lengths = map(np.concatenate, zip(*found, strict=True))
    return rows, columns, lengths
