"""From the labels of the nodes to those of the user's rows, wherever the rows are."""

from typing import NamedTuple

import numpy as np

from eigencut._core.parts import Array, count, kept, look_up_labels, map_array
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.prediction import LinearRule
from eigencut.geometry.space import unit_rows
from eigencut.partition.base import Partition, by_size
from eigencut.solvers.base import Embedding


class RowLabels(NamedTuple):
    labels: Array  # Counted from the largest cluster.
    order: np.ndarray  # The nodes' label behind each of those.
    sizes: np.ndarray


def label_rows(
    partition: Partition, embedding: Embedding, row_to_node: Array | None, n_clusters: int
) -> RowLabels:
    if embedding.row_vectors is not None:
        labels = embedding.row_labels
        if partition.labels is not embedding.labels:
            rule = partition.rule or _nearest_mean(partition.labels, embedding.vectors, n_clusters)
            labels = kept(map_array(embedding.row_vectors, _apply, rule, like=np.empty(0, np.int32)))
        sizes = count(labels, n_clusters)
        order = np.argsort(-sizes, kind="stable")
        return RowLabels(look_up_labels(np.argsort(order), labels), order, sizes[order])
    counts = None if row_to_node is None else count(row_to_node, len(partition.labels))
    order = by_size(partition.labels, n_clusters, counts)
    labels = np.argsort(order)[partition.labels]
    sizes = np.bincount(labels, counts, n_clusters)
    return RowLabels(labels if row_to_node is None else look_up_labels(labels, row_to_node), order, sizes)


def kept_vectors(embedding: Embedding) -> Array:
    """The vectors that the fit keeps: every row's where the method found them, and the nodes' otherwise."""
    return embedding.vectors if embedding.row_vectors is None else embedding.row_vectors


def _nearest_mean(labels: np.ndarray, vectors: np.ndarray, n_clusters: int) -> LinearRule:
    sums = Coding.of_groups(labels, n_clusters).restrict(unit_rows(vectors))
    means = sums / np.maximum(np.bincount(labels, minlength=n_clusters), 1)[:, None]
    return LinearRule(means.T, -0.5 * np.square(means).sum(axis=1))


def _apply(vectors: np.ndarray, rule: LinearRule) -> np.ndarray:
    return rule.scores(vectors).argmax(axis=1)
