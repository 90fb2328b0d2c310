"""From the labels of a problem's nodes to those of the user's rows, wherever the rows are."""

from typing import NamedTuple

import numpy as np

from eigencut._core.parts import Array, count, kept, look_up_labels, map_array
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.prediction import LinearRule
from eigencut.geometry.space import unit_rows
from eigencut.partition.base import Labeling, by_size
from eigencut.solvers.anchored import StreamedSolution
from eigencut.solvers.base import Solution


class RowLabels(NamedTuple):
    labels: Array  # Counted from the largest cluster.
    order: np.ndarray  # The nodes' label behind each of those.
    sizes: np.ndarray


def label_rows(labeling: Labeling, solution: Solution, owners: Array | None, n_clusters: int) -> RowLabels:
    if isinstance(solution, StreamedSolution):
        labels = solution.row_labels
        if labeling.labels is not solution.labels:
            rule = labeling.rule or _nearest_mean(labeling.labels, solution.vectors, n_clusters)
            labels = kept(map_array(solution.row_vectors, _apply, rule, like=np.empty(0, np.int32)))
        sizes = count(labels, n_clusters)
        order = np.argsort(-sizes, kind="stable")
        return RowLabels(look_up_labels(np.argsort(order), labels), order, sizes[order])
    counts = None if owners is None else count(owners, len(labeling.labels))
    order = by_size(labeling.labels, n_clusters, counts)
    labels = np.argsort(order)[labeling.labels]
    sizes = np.bincount(labels, counts, n_clusters)
    return RowLabels(labels if owners is None else look_up_labels(labels, owners), order, sizes)


def kept_vectors(solution: Solution) -> Array:
    """The vectors that the fit keeps: every row's where the method found them, and the nodes' otherwise."""
    return solution.row_vectors if isinstance(solution, StreamedSolution) else solution.vectors


def _nearest_mean(labels: np.ndarray, vectors: np.ndarray, n_clusters: int) -> LinearRule:
    sums = Coding.of_groups(labels, n_clusters).restrict(unit_rows(vectors))
    means = sums / np.maximum(np.bincount(labels, minlength=n_clusters), 1)[:, None]
    return LinearRule(means.T, -0.5 * np.square(means).sum(axis=1))


def _apply(vectors: np.ndarray, rule: LinearRule) -> np.ndarray:
    return rule.scores(vectors).argmax(axis=1)
