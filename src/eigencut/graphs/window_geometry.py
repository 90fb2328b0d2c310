"""Landmarks on a grid, chosen and searched for patch by patch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencut import progress
from eigencut.distinct import distinct_rows
from eigencut.geometry import Geometry
from eigencut.graphs.window_stencil import Shape
from eigencut.neighbors.boxes import nearest_in_order, patch_order
from eigencut.neighbors.index import Nearest

_SAMPLE_PER_LANDMARK = 20
_KMEANS_STEPS = 4


@dataclass(eq=False)
class GridGeometry(Geometry):
    """Points that are the cells of a grid, in C order, with their position among their columns."""

    shape: Shape = (1, 1, 1)

    @cached_property
    def _order(self) -> np.ndarray:
        return patch_order(self.shape)

    @cached_property
    def landmarks(self) -> np.ndarray:
        if not isinstance(self.landmark_rule, str) or self.landmark_rule != "kmeans":
            return super().landmarks
        with progress.stage("landmarks"):
            rng = np.random.default_rng([self.seed, 1])
            landmarks = grid_landmarks(self.points, self._order, self.n_landmarks, rng)
        progress.choice(f"{len(landmarks):,} landmarks (kmeans).")
        return landmarks

    def search_landmarks(self, count: int) -> Nearest:
        return nearest_in_order(self.points, self._order, self.landmarks, count)


def grid_landmarks(points: np.ndarray, order: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Centres after a few k-means steps on a sample of the rows `order`, from an evenly spread start."""
    sample = points[order[_stratified(len(order), _SAMPLE_PER_LANDMARK * count, rng)]]
    centres, rows = sample[_stratified(len(sample), count, rng)], np.arange(len(sample))
    for _ in range(_KMEANS_STEPS if count < len(sample) else 0):
        owners = nearest_in_order(sample, rows, centres, 1).indices[:, 0]
        sizes = np.bincount(owners, minlength=len(centres))
        sums = np.column_stack([np.bincount(owners, column, len(centres)) for column in sample.T])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres[distinct_rows(centres).firsts]


def _stratified(n: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """One of `range(n)` from each of `count` equal stretches."""
    edges = np.arange(min(count, n) + 1) * n // min(count, n)
    return rng.integers(edges[:-1], edges[1:])
