"""Labels from rotating the embedding towards the coordinate axes."""

import numpy as np
import scipy.linalg

from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import LinearRule
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Graph
from eigencut.partition.base import Partition
from eigencut.solvers.base import Embedding, Options
from eigencut.solvers.ongr import polar


def qr_labels(
    graph: Graph | None, nodes: Nodes, embedding: Embedding, n_clusters: int, options: Options
) -> Partition:
    """Damle, Minden and Ying: pivoted QR picks one row a cluster, and these become the axes."""
    return _along(_pivot_axes(embedding.vectors, n_clusters), embedding.vectors)


def discretized_labels(
    graph: Graph | None, nodes: Nodes, embedding: Embedding, n_clusters: int, options: Options
) -> Partition:
    """Yu and Shi: alternate between the nearest indicator matrix and the rotation nearest to that."""
    rows = unit_rows(embedding.vectors)
    partition = _along(_pivot_axes(rows, n_clusters), rows)
    for _ in range(30):
        previous = partition.labels
        partition = _along(polar(Coding.of_groups(previous, n_clusters).restrict(rows).T), rows)
        if np.array_equal(partition.labels, previous):
            break
    return partition


def _pivot_axes(vectors: np.ndarray, count: int) -> np.ndarray:
    pivots = scipy.linalg.qr(vectors.T, mode="r", pivoting=True, check_finite=False)[1]
    return polar(vectors[pivots[:count]].T)


def _along(axes: np.ndarray, vectors: np.ndarray) -> Partition:
    return Partition((vectors @ axes).argmax(axis=1), LinearRule(axes, np.zeros(axes.shape[1])))
