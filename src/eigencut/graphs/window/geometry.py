"""Landmarks on a grid, chosen and searched for patch by patch."""

from dataclasses import dataclass, field

import numpy as np

from eigencut._core.errors import InputError
from eigencut.geometry.base import Geometry
from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.neighbors.boxes import nearest_in_order
from eigencut.geometry.neighbors.index import Nearest

_SAMPLE_PER_LANDMARK = 20
_KMEANS_STEPS = 4
_LATE_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class GridGeometry(Geometry):
    """Points that are cells of a grid, with their position among their columns."""

    order: np.ndarray = field(kw_only=True)  # The points, a patch after another.

    def __post_init__(self) -> None:
        if self.space.cosine:
            raise InputError('A Window measures Euclidean distances, so metric cannot be "cosine".')
        if not isinstance(self.landmark_rule, str) and self.landmark_rule.shape[1] != self.points.shape[1]:
            raise InputError("Landmarks on a grid need a position: add the coordinates to X, and to them.")

    def choose_landmarks(self, rng: np.random.Generator) -> np.ndarray:
        if self.landmark_rule == "kmeans":
            return grid_landmarks(self.points, self.order, self.n_landmarks, rng)
        return super().choose_landmarks(rng)

    def search_landmarks(self, count: int) -> Nearest:
        return nearest_in_order(self.points, self.order, self.landmarks, count)


def landmark_sample(n: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """The places, in a patch order of n cells, from which `count` landmarks are found."""
    return _stratified(n, _SAMPLE_PER_LANDMARK * count, rng)


def grid_landmarks(points: np.ndarray, order: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Centres after a few k-means steps on a sample of the rows `order`.

    Most start evenly spread. The rest join where those fit worst, which is on small things and at edges.
    """
    sample = points[order[landmark_sample(len(order), count, rng)]]
    if count >= len(sample):
        return sample[distinct_rows(sample).firsts]
    late, rows = int(_LATE_SHARE * count), np.arange(len(sample))
    centres = sample[_stratified(len(sample), count - late, rng.spawn(1)[0])]
    for step in range(_KMEANS_STEPS):
        labels, squares = (column[:, 0] for column in nearest_in_order(sample, rows, centres, 1))
        sizes = np.bincount(labels, minlength=len(centres))
        sums = np.column_stack([np.bincount(labels, column, len(centres)) for column in sample.T])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
        if step == 0 and late:
            centres = np.r_[centres, sample[_weighted(np.square(squares, dtype=np.float64), late)]]
    return centres[distinct_rows(centres).firsts]


def _stratified(n: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """One of `range(n)` from each of `count` equal stretches."""
    edges = np.arange(min(count, n) + 1) * n // min(count, n)
    return rng.integers(edges[:-1], edges[1:])


def _weighted(weights: np.ndarray, count: int) -> np.ndarray:
    """`count` distinct indices, as dense along the list as the weights are."""
    running = np.cumsum(weights)
    picks = np.unique(np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1]))
    heaviest = np.argsort(-weights, kind="stable")[:count]
    return np.r_[picks, heaviest[~np.isin(heaviest, picks)]][:count]
