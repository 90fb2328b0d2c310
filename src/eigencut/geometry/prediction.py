"""Plain arrays that carry a fit over to new rows. The model file's schema lists each class."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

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
_TABLE_CELLS = 2**19  # Of rows by clusters, at a time, where only a number a row is wanted.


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
        return self._reduced(points, order, np.argmax)

    def strengths(self, points: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Each point's largest probability."""
        return self._reduced(points, order, np.max)

    def _reduced(self, points: np.ndarray, order: np.ndarray, reduce: Callable[..., Any]) -> np.ndarray:
        def block(rows: slice) -> np.ndarray:
            return reduce(self.probabilities(points[rows])[:, order], axis=1)

        return np.concatenate(map_blocks(block, len(points), _TABLE_CELLS // len(order)))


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
        named, shares = self._ballots(points)
        cells = np.arange(len(points))[:, None] * self.n_clusters + named
        return np.bincount(cells.ravel(), shares.ravel(), len(points) * self.n_clusters).reshape(
            len(points), -1
        )

    def choose(self, points: np.ndarray, order: np.ndarray) -> np.ndarray:
        named, shares = self._ballots(points)
        return _winners(order.argsort()[named], shares)

    def strengths(self, points: np.ndarray, order: np.ndarray) -> np.ndarray:
        return tallies(*self._ballots(points)).max(axis=1)

    def elected(self, nearest: Nearest) -> np.ndarray:
        """The label of each point whose nearest fitted points are at hand."""
        return _winners(*self._cast(nearest.first(_VOTERS + 1)))

    def _ballots(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each point, the labels that its voters name, and their shares of the vote."""
        return self._cast(self.index.query(points, _VOTERS + 1))

    def _cast(self, nearest: Nearest) -> tuple[np.ndarray, np.ndarray]:
        voters = anchor_coding(nearest, len(self.points))
        weights = voters.weights.astype(np.float64)
        np.maximum(
            weights[:, 0], 1.01 * weights[:, 1:].sum(axis=1), out=weights[:, 0], where=are_fitted(nearest)
        )
        return self.labels[voters.indices], weights / weights.sum(axis=1, keepdims=True)

    def leaves(self, points: np.ndarray, chosen: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """Each point's part of its cluster, given the fitted points'. Only that cluster's points vote."""
        voters, fitted = _voters(self.index, points)
        weights = voters.weights * (self.labels[voters.indices] == chosen[:, None])
        named = leaves[voters.indices]
        return named[np.arange(len(points)), np.where(fitted, 0, tallies(named, weights).argmax(axis=1))]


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
        return self._mapped(self._probabilities, table, np.empty((0, len(self.order))))

    def strengths(self, table: Matrix | Source) -> Array:
        """Each row's largest probability."""
        return self._mapped(partial(self.classifier.strengths, order=self.order), table, np.empty(0))

    def labels(self, table: Matrix | Source, leaves: np.ndarray | None = None) -> Array:
        """Each row's cluster; or, given the nodes' `leaves`, its part of that cluster."""
        return self._mapped(partial(self._labels, leaves=leaves), table, np.empty(0, np.intp))

    def _probabilities(self, points: np.ndarray) -> np.ndarray:
        return self.classifier.probabilities(points)[:, self.order]

    def _labels(self, points: np.ndarray, leaves: np.ndarray | None) -> np.ndarray:
        labels = self.classifier.choose(points, self.order)
        if leaves is None:
            return labels
        assert isinstance(self.classifier, Vote)
        return self.classifier.leaves(points, self.order[labels], leaves)

    def _mapped(self, work: Callable[[np.ndarray], Any], table: Matrix | Source, like: np.ndarray) -> Array:
        """`work` on the rows' points, a block at a time. `like` has the result's type and later axes."""
        if isinstance(table, Source):
            return table.map_rows(partial(self._mapped, work, like=like), like)
        size = min(max(2**23 // max(len(self.space.centre), *like.shape), 1024), 16_384)
        return np.concatenate(
            map_blocks(lambda b: work(self.space.transform(table[b])), table.shape[0], size)
        )


def tallies(named: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each ballot, the sum of those in its row that name the same label."""
    return np.einsum("nij,nj->ni", named[:, :, None] == named[:, None, :], shares)


def _winners(named: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A tie goes to the lowest label."""
    votes = tallies(named, shares)
    return np.where(votes == votes.max(axis=1, keepdims=True), named, 2**31 - 1).min(axis=1)


def _voters(index: Index, points: np.ndarray) -> tuple[Coding, np.ndarray]:
    """Weights on the nearest fitted points, and which queries are fitted points themselves."""
    nearest = index.query(points, _VOTERS + 1)
    return anchor_coding(nearest, len(index.points)), are_fitted(nearest)


def are_fitted(nearest: Nearest) -> np.ndarray:
    """Which queries are their nearest point."""
    return nearest.squares[:, 0] <= _SAME_POINT * nearest.squares[:, min(1, nearest.squares.shape[1] - 1)]
