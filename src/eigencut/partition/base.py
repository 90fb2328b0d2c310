"""What every way of labelling gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Classifier, LinearRule
from eigencut.graphs.base import Graph
from eigencut.solvers.base import Embedding, Options


class Partition(NamedTuple):
    labels: np.ndarray
    rule: LinearRule | None = None  # Labels new vectors the same way, where that can be done.
    classifier: Classifier | None = None  # Labels new points, where the method read the labels off itself.


Labeler = Callable[[Graph | None, Nodes, Embedding, int, Options], Partition]


def by_size(labels: np.ndarray, n_clusters: int, counts: np.ndarray | None = None) -> np.ndarray:
    """Clusters from largest to smallest. Of two equal ones, the one that appears first leads."""
    firsts = np.full(n_clusters, len(labels))
    firsts[labels[::-1]] = np.arange(len(labels))[::-1]
    return np.lexsort((firsts, -np.bincount(labels, counts, n_clusters)))


def without_empty(partition: Partition, vectors: np.ndarray, n_clusters: int) -> Partition:
    """Give each empty cluster the outlying half of the largest one."""
    labels = partition.labels.copy()
    empty = np.flatnonzero(np.bincount(labels, minlength=n_clusters) == 0)
    for cluster in empty:
        rows = np.flatnonzero(labels == np.bincount(labels).argmax())
        offsets = vectors[rows] - vectors[rows].mean(axis=0)
        along = offsets @ offsets[np.square(offsets).sum(axis=1).argmax()]
        outlying = along > 0 if 0 < np.sum(along > 0) < len(rows) else np.arange(len(rows)) >= len(rows) // 2
        labels[rows[outlying]] = cluster
    return Partition(labels) if len(empty) else partition
