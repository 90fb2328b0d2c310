"""Measures of a clustering, and of an embedding against a reference."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from eigencut._core.errors import InputError
from eigencut.data.checks import check_table

__all__ = ["accuracy", "clustering_error", "normalized_cut", "projection_error"]


def accuracy(true_labels: ArrayLike, labels: ArrayLike) -> float:
    """The share of rows that agree, after the best one-to-one (Hungarian) matching of the labels.

    Parameters
    ----------
    true_labels, labels : (n,) array

    Returns
    -------
    float

    Examples
    --------
    >>> from eigencut import metrics
    >>> metrics.accuracy(["a", "a", "b", "b"], [1, 1, 0, 1])
    0.75
    """
    first, second = np.ravel(true_labels), np.ravel(labels)
    if len(first) != len(second) or len(first) == 0:
        raise InputError(f"Expected two equally long lists of labels, not {len(first)} and {len(second)}.")
    table = contingency_matrix(first, second)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(first))


def clustering_error(reference_labels: ArrayLike, labels: ArrayLike) -> float:
    """The share of rows that differ from the reference, after Hungarian matching.

    Parameters
    ----------
    reference_labels, labels : (n,) array

    Returns
    -------
    float

    Examples
    --------
    >>> from eigencut import metrics
    >>> metrics.clustering_error([0, 0, 1, 1], [1, 1, 0, 1])
    0.25
    """
    return 1 - accuracy(reference_labels, labels)


def projection_error(reference: ArrayLike, embedding: ArrayLike) -> float:
    """‖procrustes(embedding) − reference‖ / ‖reference‖, after the best translation, rotation and scale.

    Parameters
    ----------
    reference, embedding : (n, c) array

    Returns
    -------
    float

    Examples
    --------
    >>> from eigencut import metrics
    >>> round(metrics.projection_error([[0, 0], [1, 0], [0, 2]], [[0, 0], [0, 3], [-6, 0]]), 6)
    0.0
    """
    target, moved = (check_table(x).astype(np.float64) for x in (reference, embedding))
    if target.shape != moved.shape:
        raise InputError(f"The embeddings differ in shape: {target.shape} and {moved.shape}.")
    size = np.linalg.norm(target)
    target, moved = target - target.mean(axis=0), moved - moved.mean(axis=0)
    rotation, overlap = orthogonal_procrustes(moved, target)
    scale = overlap / np.sum(moved**2) if moved.any() else 0
    return float(np.linalg.norm(scale * moved @ rotation - target) / size)


def normalized_cut(affinity: Any, labels: ArrayLike) -> float:
    """Σ over clusters of cut(c, rest) / vol(c), for a dense or sparse affinity matrix.

    Parameters
    ----------
    affinity : (n, n) array or sparse matrix
    labels : (n,) array

    Returns
    -------
    float

    Examples
    --------
    >>> from eigencut import metrics
    >>> metrics.normalized_cut([[3, 1], [1, 3]], [0, 1])
    0.5
    """
    weights = check_table(affinity).astype(np.float64)
    groups = np.unique(np.ravel(labels), return_inverse=True)[1]
    if weights.shape != (len(groups), len(groups)):
        raise InputError(
            f"Expected a square matrix with a row for each of {len(groups)} labels: {weights.shape}."
        )
    members = sp.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    between = sp.csr_array(members @ weights @ members.T)
    volumes = between.sum(axis=1)
    linked = volumes > 0
    return float(np.sum((volumes - between.diagonal())[linked] / volumes[linked]))
