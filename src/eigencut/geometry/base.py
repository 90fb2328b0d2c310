"""The points of one job, with their neighbours, landmarks and weights, each found once and on demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencut._core import progress
from eigencut.data.checks import Matrix
from eigencut.geometry.landmarks.choose import kmeans_landmarks, random_landmarks
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.landmarks.weights import linear_coding
from eigencut.geometry.neighbors.index import Index, Nearest
from eigencut.geometry.space import Space


@dataclass(eq=False)
class Geometry:
    """Nothing here depends on the graph, so one Geometry serves every bandwidth, view and constraint set."""

    points: np.ndarray  # (n, p) float32
    space: Space
    n_landmarks: int
    landmark_rule: str | np.ndarray  # "kmeans", "random", or points in the user's units
    seed: int
    table: Matrix | None = None  # The rows as given, kept only for graphs that need them.
    copies: np.ndarray | None = None  # Rows that each point stands for, where equal rows were merged.

    def __post_init__(self) -> None:
        self._neighbors: Nearest | None = None
        self._nearest_landmarks: Nearest | None = None
        self._codings: dict[tuple[int, float], Coding] = {}

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def index(self) -> Index:
        return Index(self.points)

    @cached_property
    def landmarks(self) -> np.ndarray:
        """(m, p) float32. There may be fewer than asked for, where the data has few distinct rows."""
        if not isinstance(self.landmark_rule, str):
            return self.space.transform(self.landmark_rule)
        choose = kmeans_landmarks if self.landmark_rule == "kmeans" else random_landmarks
        with progress.stage("landmarks"):
            landmarks = choose(self.points, self.n_landmarks, np.random.default_rng([self.seed, 1]))
        progress.choice(f"{len(landmarks):,} landmarks ({self.landmark_rule}).")
        return landmarks

    def arrange(self) -> np.ndarray:
        """Put near points together, before anything else is computed. Returns each point's new number.

        Every later pass over the graph then finds most neighbours in cache.
        """
        with progress.stage("neighbours"):
            order = self.index.order
            self.index = self.index.arranged()
        self.points, self.copies = self.index.points, None if self.copies is None else self.copies[order]
        numbers = np.empty(len(order), np.int32)
        numbers[order] = np.arange(len(order))
        return numbers

    def neighbors(self, count: int) -> Nearest:
        """Each point's nearest other points; `count` is clamped to n − 1."""
        count = min(count, len(self) - 1)
        if self._neighbors is None or self._neighbors.indices.shape[1] < count:
            with progress.stage("neighbours"):
                self._neighbors = self.index.neighbors(count)
            if not self.index.exact:
                progress.choice("Approximate neighbours, searched in the nearest k-means cells.")
        return self._neighbors.first(count)

    def nearest_landmarks(self, count: int) -> Nearest:
        """Each point's nearest landmarks; `count` is clamped to their number."""
        count = min(count, len(self.landmarks))
        if self._nearest_landmarks is None or self._nearest_landmarks.indices.shape[1] < count:
            with progress.stage("nearest landmarks"):
                self._nearest_landmarks = self.search_landmarks(count)
        return self._nearest_landmarks.first(count)

    def search_landmarks(self, count: int) -> Nearest:
        return Index(self.landmarks).query(self.points, count)

    def linear_coding(self, n_nearest: int, ridge: float) -> Coding:
        """The locally linear weights Z."""
        if (n_nearest, ridge) not in self._codings:
            indices = self.nearest_landmarks(n_nearest).indices
            with progress.stage("landmark weights"):
                self._codings[n_nearest, ridge] = linear_coding(self.points, self.landmarks, indices, ridge)
        return self._codings[n_nearest, ridge]
