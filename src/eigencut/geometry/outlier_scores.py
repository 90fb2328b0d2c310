"""How outlying a row is: its spacing, over a power of its neighbours' spacing.

A row's spacing is its mean distance to its nearest nodes. Alone, that marks all of a sparse cluster. Divided
by the neighbours' own, as in the local outlier factor, it misses wide areas of noise. A power between the two
does neither. Distances include the residuals, since what sets a row apart is often what a projection drops.

In many dimensions no distance is much longer than that between unrelated rows, so no ratio gets large. There
a stranger shows otherwise: its neighbours are unusually far, and hardly nearer than any row.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigencut._core.blocks import map_blocks
from eigencut._core.jit import kernel, plain
from eigencut._core.parts import Array, look_up
from eigencut.data.checks import Matrix
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.closest import Closest
from eigencut.geometry.neighbors.index import EXACT_POINTS, Nearest
from eigencut.geometry.outliers import many_copies
from eigencut.geometry.prediction import Indexed
from eigencut.geometry.space import Space, unit_rows

_LOCALITY = 0.6
#: Every graph has the fewer at hand. The more see past a tight clump of outliers, and are cheap in few rows.
_NEIGHBORS, _MORE_NEIGHBORS = 12, 24
_STEPS = 4_000  # Between neighbours, from which their usual directions are estimated.
_MOST_STRETCHED = 400  # Dimensions.
_ROUNDING = 1e-5  # Of a squared length.
_TINY = np.float32(1e-15)
_MANY_DIMENSIONS = 16
_UNRELATED = 0.6  # Of a row's mean squared distance to all rows.
_MOST_STRANGERS = 0.08  # More of the rows than this are a loose group.
#: Added to the score of a row that is tied to nothing.
UNTIED = 100.0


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
    stretch: np.ndarray | None  # Makes a step long if neighbours seldom differ in its direction.
    n_added: int = 0  # The last of the points, which joined the sample later.
    horizons: np.ndarray | None = None  # The spacing at each node past which a row is a stranger.

    @classmethod
    def of(cls, geometry: Geometry, by_nearest: bool) -> "Scorer":
        n, points, residuals, stretch = len(geometry), geometry.points, geometry.residuals, None
        residuals = np.zeros(n, np.float32) if residuals is None else residuals
        nearest = geometry.neighbors(_MORE_NEIGHBORS if n <= EXACT_POINTS else _NEIGHBORS)
        stretched = points
        if n == 1:
            nearest = Nearest(np.zeros((1, 1), np.int32), np.ones((1, 1), np.float32))
        elif not by_nearest and points.shape[1] <= _MOST_STRETCHED:
            stretch = _whitening(points, nearest.indices)
            stretched = points @ stretch
            nearest = _measured(stretched, stretched, nearest.indices)
        spacings = own = _spacings(nearest, residuals, residuals)
        if by_nearest:
            own = np.sqrt(nearest.squares[:, 0] + residuals + residuals[nearest.indices[:, 0]] + spacings**2)
        scales = _scales(spacings, nearest.indices)
        unit = np.median(own / scales)
        scores, horizons = own / (unit * scales), None
        if points.shape[1] >= _MANY_DIMENSIONS:
            horizons = _horizons(own, stretched, residuals)
            scores = _marked(scores, own, horizons)
        if geometry.weights is not None:
            scores = np.where(many_copies(geometry.weights), np.minimum(scores, 1), scores)
        count = 1 if by_nearest else nearest.indices.shape[1]
        values = residuals, spacings, unit * scales, scores
        return cls(points, geometry.space, *values, float(unit), count, stretch, geometry.n_added, horizons)

    def grown(self, points: np.ndarray, residuals: np.ndarray, nearest: Nearest) -> "Scorer":
        """With more nodes, given their nearest among the old nodes and themselves."""
        everything, dropped = np.r_[self.points, points], np.r_[self.residuals, residuals]
        if self.stretch is not None:
            stretched = plain(everything @ self.stretch, np.float32)
            nearest = _measured(stretched[len(self.points) :], stretched, plain(nearest.indices, np.int32))
        spacings = own = _spacings(nearest, residuals, dropped)
        if self.n_neighbors == 1:
            own = np.sqrt(nearest.squares[:, 0] + residuals + dropped[nearest.indices[:, 0]] + spacings**2)
        spacings = np.r_[self.spacings, spacings]
        scales, horizons = self.unit * _scales(spacings, nearest.indices), self.horizons
        scores = own / scales
        if horizons is not None:
            horizons = np.pad(horizons, (0, len(points)), "median")
            horizons[len(self.points) :] = horizons[nearest.indices[:, 0]]
            scores = _marked(scores, own, horizons[len(self.points) :])
        return replace(
            self,
            points=everything,
            residuals=dropped,
            spacings=spacings,
            scales=np.r_[self.scales, scales],
            scores=np.r_[self.scores, np.minimum(scores, 1 / _TINY)],
            n_added=0,
            horizons=horizons,
        )

    def among(self, nodes: np.ndarray) -> "Scorer":
        """With only these nodes."""
        names = "points", "residuals", "spacings", "scales", "scores", "horizons"
        parts = {name: x[nodes] for name in names if (x := getattr(self, name)) is not None}
        return replace(self, n_added=0, **parts)

    @cached_property
    def closest(self) -> Closest:
        return Closest(self.points, self.n_added)

    @cached_property
    def _stretched(self) -> np.ndarray:
        return plain(self.points @ self.stretch, np.float32)

    def of_rows(self, table: Matrix) -> np.ndarray:
        return self.of_points(*self.space.placed(table))

    def of_points(self, points: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        if self.n_neighbors == 1:
            nodes, squares = self.closest.query(points)
            return self.beside(nodes, self.gaps(points, residuals, nodes, squares))
        found = nearest = self.index.query(points, self.n_neighbors)
        if self.stretch is not None:
            nearest = _measured(plain(points @ self.stretch, np.float32), self._stretched, found.indices)
        spacings, nodes = _spacings(nearest, residuals, self.residuals), found.indices[:, 0]
        gaps = self.gaps(points, residuals, nodes, found.squares[:, 0])
        return self._scored(spacings, self.unit * _scales(self.spacings, found.indices), nodes, gaps)

    def gaps(
        self, points: np.ndarray, residuals: np.ndarray, nodes: np.ndarray, squares: np.ndarray
    ) -> np.ndarray:
        """Each point's squared distance to its nearest node, plus its residual; or −1 if it is that node."""
        same = np.flatnonzero(squares <= _ROUNDING**1.5 * self.spacings[nodes] ** 2)
        lengths, gaps = np.square(points[same]).sum(axis=1) + residuals[same], squares + residuals
        gaps[same[abs(residuals[same] - self.residuals[nodes[same]]) <= _ROUNDING * lengths]] = -1
        return gaps

    def beside(self, nodes: Array, gaps: Array) -> Array:
        """From each row's nearest node, and its gap."""
        reach = np.sqrt(abs(gaps) + look_up(self.residuals + self.spacings**2, nodes))
        return self._scored(reach, look_up(self.scales, nodes), nodes, gaps)

    def _scored(self, spacings: Array, scales: Array, nodes: Array, gaps: Array) -> Array:
        scores = spacings / scales
        if self.horizons is not None:
            scores = _marked(scores, spacings, look_up(self.horizons, nodes))
        return np.minimum(np.where(gaps < 0, look_up(self.scores, nodes), scores), 1 / _TINY).astype(
            np.float32
        )


def far_out(low: Array, high: Array) -> Array:
    """Tukey's outer fence, from the quartiles."""
    return high + 3 * (high - low)


def _horizons(spacings: np.ndarray, points: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Squared distances are sums over many dimensions, and so near enough to normal for a fence."""
    squares, offsets = np.square(spacings, dtype=np.float64), points - points.mean(axis=0, dtype=np.float32)
    radii = np.einsum("ij,ij->i", offsets, offsets, dtype=np.float64) + residuals
    limits = np.maximum(_UNRELATED * (radii + radii.mean()), far_out(*np.quantile(squares, [0.25, 0.75])))
    if (beyond := squares > limits).mean() > _MOST_STRANGERS:
        limits = np.maximum(limits, far_out(*np.quantile(squares[beyond], [0.25, 0.75])))
    return np.sqrt(limits).astype(np.float32)


def _marked(scores: Array, spacings: Array, horizons: Array) -> Array:
    return np.where(spacings > horizons, scores + UNTIED, scores)


def _by_rank(values: np.ndarray) -> np.ndarray:
    """Each row's mean, in which the r-th neighbour weighs 1 / r."""
    weights = 1 / np.arange(1, values.shape[1] + 1, dtype=np.float32)
    return values @ (weights / weights.sum())


def _spacings(nearest: Nearest, own: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Residuals in many dimensions are all but orthogonal, so their squares add."""
    squares = nearest.squares + own[:, None] + residuals[nearest.indices] if own.any() else nearest.squares
    return np.clip(_by_rank(np.sqrt(squares)), _TINY, 1 / _TINY)


def _scales(spacings: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return np.exp(_LOCALITY * _by_rank(np.log(spacings)[indices]))


def _whitening(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Of the directions from points to their nearest. The prior keeps a few rows from fitting themselves."""
    rows, d = slice(None, None, -(-len(points) * 3 // _STEPS)), points.shape[1]
    steps = unit_rows((points[rows, None] - points[indices[rows, :3]]).reshape(-1, d).astype(np.float64))
    variances, axes = np.linalg.eigh((steps.T @ steps + np.eye(d)) * (d / (len(steps) + d)))
    return plain(axes / np.sqrt(variances), np.float32)


def _measured(queries: np.ndarray, points: np.ndarray, indices: np.ndarray) -> Nearest:
    squares = map_blocks(lambda b: _squares(queries[b], points, indices[b]), len(queries), 16_384)
    return Nearest(indices, np.concatenate(squares))


@kernel
def _squares(queries: np.ndarray, points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    squares = np.empty(indices.shape, np.float32)
    for i in range(len(queries)):
        for rank in range(indices.shape[1]):
            query, point, square = queries[i], points[indices[i, rank]], np.float32(0)
            for axis in range(len(query)):
                square += (query[axis] - point[axis]) * (query[axis] - point[axis])
            squares[i, rank] = square
    return squares
