"""The points of one job, with their neighbours, landmarks and weights, each found once and on demand."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from eigencut._core import progress
from eigencut.data.checks import Matrix
from eigencut.geometry.landmarks.choose import kmeans_landmarks, random_landmarks
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.landmarks.weights import linear_coding
from eigencut.geometry.lattice import dithered, unbridged
from eigencut.geometry.neighbors.index import Index, Nearest, is_exact
from eigencut.geometry.outliers import middle
from eigencut.geometry.space import Space, unit_rows


@dataclass(frozen=True, eq=False)
class Geometry:
    """Nothing here depends on the graph, so one Geometry serves every bandwidth, view and constraint set."""

    points: np.ndarray  # (n, p) float32
    space: Space
    n_landmarks: int
    landmark_rule: str | np.ndarray  # "kmeans", "random", or points in the user's units
    seed: int
    table: Matrix | None = None  # The rows as given, kept only for graphs that need them.
    weights: np.ndarray | None = None  # Rows that each point stands for, where equal rows were merged.
    residuals: np.ndarray | None = None  # The squared lengths that the projection dropped.
    n_added: int = 0  # The last of the points, which joined a sample later.
    steps: np.ndarray | None = None  # (c, p), of the discrete columns, where the default looked for them.
    _searches: dict[str, Nearest] = field(init=False, default_factory=dict)  # The widest so far.
    _codings: dict[tuple[int, float], Coding] = field(init=False, default_factory=dict)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def index(self) -> Index:
        return Index(self.points)

    @cached_property
    def directions(self) -> float:
        """How many the points have of comparable spread."""
        sample = self.points[:: -(-len(self) // 2000)]
        sample = unit_rows(sample - middle(sample))
        scatter = sample.T @ sample
        return float(scatter.trace() ** 2 / (np.square(scatter).sum() or 1))

    @cached_property
    def _dithered(self) -> "Geometry | None":
        if self.steps is None or not (steps := unbridged(self.index, self.steps)).any():
            return None
        return replace(self, points=dithered(self.points, steps, np.random.default_rng([self.seed, 11])))

    @property
    def continuous(self) -> "Geometry":
        """The points, dithered along columns whose steps would cut the graph into layers."""
        return self._dithered or self

    @cached_property
    def landmarks(self) -> np.ndarray:
        """(m, p) float32. There may be fewer than asked for, where the data has few distinct rows."""
        if not isinstance(self.landmark_rule, str):
            return self.space.transform(self.landmark_rule)
        with progress.stage("landmarks"):
            landmarks = self.choose_landmarks(np.random.default_rng([self.seed, 1]))
        progress.choice(f"{len(landmarks):,} landmarks ({self.landmark_rule}).")
        return landmarks

    def choose_landmarks(self, rng: np.random.Generator) -> np.ndarray:
        choose = kmeans_landmarks if self.landmark_rule == "kmeans" else random_landmarks
        return choose(self.points, self.n_landmarks, rng)

    def arranged(self) -> tuple["Geometry", np.ndarray]:
        """The points with near ones together, so that passes over a graph stay in cache; and their order."""
        with progress.stage("neighbours"):
            index = Index(self.points)
            order, index = index.order, index.arranged()
        weights, residuals = (None if x is None else x[order] for x in (self.weights, self.residuals))
        other = replace(self, points=index.points, weights=weights, residuals=residuals)
        vars(other)["index"] = index
        return other, order

    def grown(self, points: np.ndarray, residuals: np.ndarray) -> "Geometry":
        """With a few more points that lie apart, so that only their own neighbours need searching again."""
        assert self.residuals is not None
        n, known = len(self), self.known_neighbors
        count, everything = known.indices.shape[1], np.r_[self.points, points]
        rows = np.r_[np.unique(self.index.query(points, count).indices), n + np.arange(len(points))]
        old, new = (index.query(everything[rows], count + 1) for index in (self.index, Index(points)))
        indices, squares = np.c_[old.indices, n + new.indices], np.c_[old.squares, new.squares]
        ranks = np.argsort(np.where(indices == rows[:, None], np.inf, squares), axis=1, kind="stable")[
            :, :count
        ]
        nearest = Nearest(*(np.pad(x, ((0, len(points)), (0, 0))) for x in known))
        nearest.indices[rows], nearest.squares[rows] = (
            np.take_along_axis(x, ranks, 1) for x in (indices, squares)
        )
        weights = None if self.weights is None else np.pad(self.weights, (0, len(points)), constant_values=1)
        other = replace(
            self,
            points=everything,
            weights=weights,
            residuals=np.r_[self.residuals, residuals],
            n_added=len(points),
        )
        other._searches["neighbours"] = nearest
        return other

    def fork(self) -> "Geometry":
        """A copy that starts from the searches made so far, and keeps wider ones to itself."""
        other = copy.copy(self)
        vars(other)["_searches"] = dict(self._searches)
        return other

    def neighbors(self, count: int) -> Nearest:
        """Each point's nearest other points; `count` is clamped to n − 1."""
        nearest = self._widest("neighbours", min(count, len(self) - 1), lambda n: self.index.neighbors(n))
        if not is_exact(self.points):
            progress.choice("Approximate neighbours, searched in the nearest k-means cells.")
        return nearest

    @property
    def known_neighbors(self) -> Nearest:
        """The widest search so far."""
        return self._searches["neighbours"]

    def nearest_landmarks(self, count: int) -> Nearest:
        """Each point's nearest landmarks; `count` is clamped to their number."""
        return self._widest("nearest landmarks", min(count, len(self.landmarks)), self.search_landmarks)

    def _widest(self, name: str, count: int, search: Callable[[int], Nearest]) -> Nearest:
        if name not in self._searches or self._searches[name].indices.shape[1] < count:
            with progress.stage(name):
                self._searches[name] = search(count)
        return self._searches[name].first(count)

    def search_landmarks(self, count: int) -> Nearest:
        return Index(self.landmarks).query(self.points, count)

    def linear_coding(self, n_nearest: int, ridge: float) -> Coding:
        """The locally linear weights Z."""
        if (n_nearest, ridge) not in self._codings:
            indices = self.nearest_landmarks(n_nearest).indices
            with progress.stage("landmark weights"):
                self._codings[n_nearest, ridge] = linear_coding(self.points, self.landmarks, indices, ridge)
        return self._codings[n_nearest, ridge]
