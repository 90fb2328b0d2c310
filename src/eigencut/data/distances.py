"""From distances between items to coordinates, and to a graph of each item's nearest."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial.distance import is_valid_y, squareform

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.dataset import Dataset
from eigencut.data.tables.values import counted

_NEIGHBORS, _SCALE_RANK = 15, 7  # The rank is that of Zelnik-Manor and Perona's self-tuning.
_FAINTEST = 1e-6  # So that a remote item still follows its nearest.
_BLOCK_VALUES = 2**22
_LANDMARKS, _AXES = 800, 50


def distance_dataset(matrix: Any, ids: pd.Series | None = None) -> Dataset:
    if matrix.shape[1] == 1 and not sp.issparse(matrix) and is_valid_y(matrix.ravel()):  # From SciPy's pdist.
        matrix = squareform(matrix.ravel())
    return Dataset(distance_weights(matrix), ids, is_graph=True, distances=matrix)


def distance_points(matrix: Any) -> np.ndarray | None:
    """Classical scaling on landmarks (de Silva and Tenenbaum). None unless their distances are all known."""
    n = matrix.shape[0]
    if sp.issparse(matrix):
        if matrix.nnz < n * (n - 1) // 2:
            return None
        entries = sp.coo_array(matrix)
        matrix = np.full((n, n), np.nan)
        matrix[entries.row, entries.col] = entries.data
    landmarks = np.sort(np.random.default_rng(0).permutation(n)[:_LANDMARKS])
    lengths = np.fmax(matrix[:, landmarks], matrix[landmarks].T, dtype=np.float64)
    lengths[landmarks, np.arange(len(landmarks))] = 0
    if not (np.isfinite(lengths).all() and lengths.min() >= 0 and lengths[landmarks].any()):
        return None
    squares = np.square(lengths / lengths.max())
    squares -= squares[landmarks].mean(axis=0)
    values, axes = np.linalg.eigh((squares[landmarks].mean(axis=1, keepdims=True) - squares[landmarks]) / 2)
    # Axes no longer than the most negative one only make up for distances that are not Euclidean.
    kept = np.flatnonzero(values >= min(max(-values[0], 1e-9 * values[-1]), values[-1]))[-_AXES:]
    progress.choice(f"Placed the items in {counted(len(kept), 'dimension')}, to match their distances.")
    return squares @ (axes[:, kept] / np.sqrt(values[kept]) / -2)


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
