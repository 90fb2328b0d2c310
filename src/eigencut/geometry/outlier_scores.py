"""How outlying a row is: its spacing, over a power of its neighbours' spacing.

A row's spacing is its mean distance to its nearest nodes. Alone, that marks all of a sparse cluster. Divided
by the neighbours' own, as in the local outlier factor, it misses wide areas of noise. A power between the two
does neither. Distances include the residuals, since what sets a row apart is often what a projection drops.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencut.data.checks import Matrix
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.closest import Closest
from eigencut.geometry.neighbors.index import EXACT_POINTS, Nearest
from eigencut.geometry.outliers import many_copies
from eigencut.geometry.prediction import Indexed
from eigencut.geometry.space import Space

_LOCALITY = 2 / 3
#: Every graph has the fewer at hand. The more see past a tight clump of outliers, and are cheap in few rows.
_NEIGHBORS, _MORE_NEIGHBORS = 12, 24
_ROUNDING = 1e-5  # Of a squared length.
_TINY = np.float32(1e-15)


@dataclass(frozen=True, eq=False)
class Scorer(Indexed):
    """Scores rows against the nodes. A typical row has 1, and a row that is a node gets the node's score."""

    space: Space
    residuals: np.ndarray
    spacings: np.ndarray
    scales: np.ndarray  # What a spacing at each node is divided by.
    scores: np.ndarray
    unit: float
    n_neighbors: int  # With 1, a row is judged by way of its nearest node, as the sampled path can afford.

    @classmethod
    def of(cls, geometry: Geometry, by_nearest: bool) -> "Scorer":
        n, residuals = len(geometry), geometry.residuals
        residuals = np.zeros(n, np.float32) if residuals is None else residuals
        nearest = geometry.neighbors(_MORE_NEIGHBORS if n <= EXACT_POINTS else _NEIGHBORS)
        if n == 1:
            nearest = Nearest(np.zeros((1, 1), np.int32), np.ones((1, 1), np.float32))
        spacings = own = _spacings(nearest, residuals, residuals)
        if by_nearest:
            own = np.sqrt(nearest.squares[:, 0] + residuals + residuals[nearest.indices[:, 0]] + spacings**2)
        scales = spacings[nearest.indices].mean(axis=1) ** _LOCALITY
        unit = np.median(own / scales)
        scores = own / (unit * scales)
        if geometry.weights is not None:
            scores = np.where(many_copies(geometry.weights), np.minimum(scores, 1), scores)
        count = 1 if by_nearest else nearest.indices.shape[1]
        arrays = residuals, spacings, unit * scales, scores
        return cls(geometry.points, geometry.space, *arrays, float(unit), count)

    @cached_property
    def closest(self) -> Closest:
        return Closest(self.points)

    def of_rows(self, table: Matrix) -> np.ndarray:
        return self.of_points(*self.space.placed(table))

    def of_points(self, points: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        if self.n_neighbors == 1:
            return self.beside(points, residuals, *self.closest.query(points))
        nearest = self.index.query(points, self.n_neighbors)
        scales = self.unit * self.spacings[nearest.indices].mean(axis=1) ** _LOCALITY
        scores = _spacings(nearest, residuals, self.residuals) / scales
        return self._or_own(scores, points, residuals, nearest.indices[:, 0], nearest.squares[:, 0])

    def beside(
        self, points: np.ndarray, residuals: np.ndarray, nodes: np.ndarray, squares: np.ndarray
    ) -> np.ndarray:
        """From each point's nearest node, and the squared distance to it."""
        reach = np.sqrt(squares + residuals + self.residuals[nodes] + self.spacings[nodes] ** 2)
        return self._or_own(reach / self.scales[nodes], points, residuals, nodes, squares)

    def _or_own(
        self,
        scores: np.ndarray,
        points: np.ndarray,
        residuals: np.ndarray,
        nodes: np.ndarray,
        squares: np.ndarray,
    ) -> np.ndarray:
        same = np.flatnonzero(squares <= _ROUNDING**1.5 * self.spacings[nodes] ** 2)
        lengths = np.square(points[same]).sum(axis=1) + residuals[same]
        same = same[abs(residuals[same] - self.residuals[nodes[same]]) <= _ROUNDING * lengths]
        scores[same] = self.scores[nodes[same]]
        return np.minimum(scores, 1 / _TINY, dtype=np.float32)


def _spacings(nearest: Nearest, own: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Residuals in many dimensions are all but orthogonal, so their squares add."""
    squares = nearest.squares + own[:, None] + residuals[nearest.indices] if own.any() else nearest.squares
    return np.clip(np.sqrt(squares).mean(axis=1), _TINY, 1 / _TINY)
