"""Plain arrays that carry a fit over to new rows. The model file's schema lists each class."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import softmax

from eigencut._core.blocks import map_blocks
from eigencut._core.parts import Array
from eigencut.data.checks import Matrix
from eigencut.data.sources import Source
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.landmarks.weights import anchor_coding, linear_coding
from eigencut.geometry.neighbors.index import Index, Nearest
from eigencut.geometry.space import Space, unit_rows

_VOTERS = 10
_SAME_POINT = 1e-7  # A squared distance, relative to the next nearest, that is only rounding.
_SHARPNESS = 8.0


class Extension(ABC):
    """Embeds new points."""

    @abstractmethod
    def embed(self, points: np.ndarray) -> np.ndarray:
        """(n, c) vectors for float32 points."""


class Classifier(ABC):
    """Puts new points in clusters."""

    @abstractmethod
    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """(n, k) rows that sum to 1. The largest entry is the label."""

    def choose(self, points: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Each point's cluster, as its place in `order`."""
        return self.probabilities(points)[:, order].argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Indexed:
    """Points among which new ones are looked up."""

    points: np.ndarray

    @cached_property
    def index(self) -> Index:
        return Index(self.points)


@dataclass(frozen=True, eq=False)
class LinearExtension(Indexed, Extension):
    """LLL's: a new point's own locally linear weights, applied to the landmarks' vectors."""

    vectors: np.ndarray
    n_nearest: int
    ridge: float

    def embed(self, points: np.ndarray) -> np.ndarray:
        indices = self.index.query(points, self.n_nearest).indices
        return linear_coding(points, self.points, indices, self.ridge).lift(self.vectors)


@dataclass(frozen=True, eq=False)
class NeighborExtension(Indexed, Extension):
    """A weighted mean over the nearest fitted points. A fitted point gets its own vector back."""

    vectors: np.ndarray

    def embed(self, points: np.ndarray) -> np.ndarray:
        voters, fitted = _voters(self.index, points)
        voters.weights[fitted] = np.eye(1, voters.weights.shape[1])
        return voters.lift(self.vectors)


@dataclass(frozen=True, eq=False)
class Vote(Indexed, Classifier):
    """A weighted vote of the nearest fitted points. A fitted point holds the majority over itself."""

    labels: np.ndarray
    n_clusters: int

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        return self._shares(self.index.query(points, _VOTERS + 1))

    def elected(self, nearest: Nearest) -> np.ndarray:
        """The label of each point whose nearest fitted points are at hand."""
        return self._shares(nearest.first(_VOTERS + 1)).argmax(axis=1)

    def _shares(self, nearest: Nearest) -> np.ndarray:
        voters, fitted, n = (
            anchor_coding(nearest, len(self.points)),
            are_fitted(nearest),
            len(nearest.indices),
        )
        weights = voters.weights.astype(np.float64)
        weights[fitted, 0] = np.maximum(weights[fitted, 0], 1.01 * weights[fitted, 1:].sum(axis=1))
        cells = np.arange(n)[:, None] * self.n_clusters + self.labels[voters.indices]
        votes = np.bincount(cells.ravel(), weights.ravel(), n * self.n_clusters)
        return votes.reshape(n, -1) / weights.sum(axis=1, keepdims=True)

    def leaves(self, points: np.ndarray, chosen: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """Each point's part of its cluster, given the fitted points'. Only that cluster's points vote."""
        voters, fitted = _voters(self.index, points)
        weights = voters.weights * (self.labels[voters.indices] == chosen[:, None])
        named = leaves[voters.indices]
        votes = np.einsum("nij,nj->ni", named[:, :, None] == named[:, None, :], weights)
        return named[np.arange(len(points)), np.where(fitted, 0, votes.argmax(axis=1))]


@dataclass(frozen=True, eq=False)
class LinearRule:
    """The label is the largest entry of (row at unit length) @ matrix + offset."""

    matrix: np.ndarray  # (c, k)
    offset: np.ndarray  # (k,)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return unit_rows(vectors[:, : len(self.matrix)]) @ self.matrix + self.offset


@dataclass(frozen=True, eq=False)
class EmbeddedRule(Classifier):
    """Embeds a point, then labels it as the fitted points were."""

    extension: Extension
    rule: LinearRule

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        return softmax(_SHARPNESS * self.rule.scores(self.extension.embed(points)).astype(np.float64), axis=1)


@dataclass(frozen=True, eq=False)
class Merged(Classifier):
    """A rule whose clusters were merged or numbered anew."""

    rule: Classifier
    groups: np.ndarray  # The label of each of the rule's clusters.

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        return self.rule.probabilities(points) @ np.eye(self.groups.max() + 1)[self.groups]


@dataclass(frozen=True, eq=False)
class Predictor:
    """From a user's rows to public labels."""

    space: Space
    classifier: Classifier
    order: np.ndarray  # The classifier's cluster behind each public label.

    def probabilities(self, table: Matrix | Source) -> Array:
        if isinstance(table, Source):
            return table.map_rows(self.probabilities, np.empty((0, len(self.order))))
        return np.vstack(map_blocks(lambda b: self._block(table[b]), table.shape[0], self._block_rows))

    def labels(self, table: Matrix | Source, leaves: np.ndarray | None = None) -> Array:
        """Each row's cluster; or, given the nodes' `leaves`, its part of that cluster."""
        if isinstance(table, Source):
            return table.map_rows(partial(self.labels, leaves=leaves), np.empty(0, np.intp))

        def choose(rows: slice) -> np.ndarray:
            points = self.space.transform(table[rows])
            labels = self.classifier.choose(points, self.order)
            if leaves is None:
                return labels
            assert isinstance(self.classifier, Vote)
            return self.classifier.leaves(points, self.order[labels], leaves)

        return np.concatenate(map_blocks(choose, table.shape[0], self._block_rows))

    @property
    def _block_rows(self) -> int:
        return int(np.clip(2**23 // max(len(self.space.centre), len(self.order)), 1024, 16_384))

    def _block(self, rows: Matrix) -> np.ndarray:
        return self.classifier.probabilities(self.space.transform(rows))[:, self.order]


def _voters(index: Index, points: np.ndarray) -> tuple[Coding, np.ndarray]:
    """Weights on the nearest fitted points, and which queries are fitted points themselves."""
    nearest = index.query(points, _VOTERS + 1)
    return anchor_coding(nearest, len(index.points)), are_fitted(nearest)


def are_fitted(nearest: Nearest) -> np.ndarray:
    """Which queries are their nearest point."""
    return nearest.squares[:, 0] <= _SAME_POINT * nearest.squares[:, min(1, nearest.squares.shape[1] - 1)]
