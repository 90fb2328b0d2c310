"""What the score reads of each candidate. Every measure is free of the data's scale, and continuous in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eigencut._core.blocks import each
from eigencut._core.union_find import linked
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.partition.agreement import agreements
from eigencut.partition.multilevel import modularity as modularity_and_leak
from eigencut.partition.supernodes import Supernodes

_MOST_DISTANCES = 1_000_000  # From supernodes to centres, in one silhouette.
_ALIKE = 0.8  # A difference in the log of the number of clusters.


class Valleys(NamedTuple):
    """Of the density: the narrowest between two clusters, and those inside one. A level is a log width."""

    between: float
    levels: np.ndarray
    smaller: np.ndarray  # The rows on the smaller side,
    shares: np.ndarray  # and those as a share of the cluster.
    pieces: np.ndarray  # Each supernode's part of its cluster that the spanning tree holds together.
    is_lesser: np.ndarray  # Of each piece: not its cluster's largest. Their valleys follow the tree's.


@dataclass(frozen=True, eq=False)
class Cut:
    """One partition of the supernodes, and the sums that several measures share."""

    supernodes: Supernodes
    labels: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels, self.supernodes.sizes)

    @cached_property
    def shares(self) -> np.ndarray:
        return self.sizes / self.sizes.sum()

    @cached_property
    def on_graph(self) -> tuple[float, float]:
        """The modularity, and the share of the weight that is cut."""
        return modularity_and_leak(self.supernodes.graph, self.labels)

    @cached_property
    def centres(self) -> np.ndarray:
        return self.supernodes.points.centres(self.labels, len(self.sizes))[0]

    @cached_property
    def saddles(self) -> np.ndarray:
        return self.supernodes.peaks.saddles(self.labels)

    @cached_property
    def peaks(self) -> np.ndarray:
        """How surely each cluster is a peak of the density, from 0 to 1."""
        return _saturated(self.supernodes.peaks.prominence(self.labels, self.saddles))

    @cached_property
    def valleys(self) -> Valleys:
        """A cluster that is several pieces of the spanning tree holds the valley around each lesser one."""
        density = self.supernodes.peaks
        (one, other), levels = density.edges[density.joins].T, density.levels[density.joins]
        is_inside = self.labels[one] == self.labels[other]
        pieces = linked(one[is_inside], other[is_inside], len(self.labels))
        rows = np.bincount(pieces, self.supernodes.sizes)
        owners, around, largest = (
            np.empty(len(rows), int),
            np.full(len(rows), np.inf),
            np.zeros(len(self.sizes), int),
        )
        owners[pieces], order = self.labels, rows.argsort(kind="stable")
        largest[owners[order]] = order
        for ends in (one, other):
            np.minimum.at(around, pieces[ends[~is_inside]], levels[~is_inside])
        lesser = largest[owners] != np.arange(len(rows))
        smaller = np.concatenate([density.smaller, rows[lesser]])
        return Valleys(
            levels[~is_inside].min(),
            np.concatenate([np.where(is_inside, levels, -np.inf), around[lesser]]),
            smaller,
            smaller / self.sizes[np.concatenate([self.labels[density.peaks[:, 0]], owners[lesser]])],
            pieces,
            lesser,
        )

    @cached_property
    def gaussians(self) -> float:
        """The log-likelihood a row that a Gaussian for each cluster gains over one, less Akaike's penalty."""
        moments, sizes = self.supernodes.points, self.sizes
        shared = moments.shared_covariance(self.centres, sizes)
        own = moments.own_covariances(self.labels, self.centres, sizes)
        q, logdet = own.shape[1], lambda matrix: np.linalg.slogdet(matrix)[1]
        gain = moments.logdet - logdet(shared) + logdet(shared[:q, :q]) - self.shares @ logdet(own)
        used, leading = moments.in_use.sum(), moments.in_use[:q].sum()
        parameters = (len(sizes) - 1) * (used + 1) + leading * (leading + 1) / 4 * np.sum(
            sizes / (sizes + 2 * q + 2)
        )
        return float(gain / 2 + self.shares @ np.log(self.shares) - parameters / sizes.sum())


@dataclass(frozen=True, eq=False)
class Pool:
    """All the candidates of one search."""

    supernodes: Supernodes
    cuts: list[Cut]  # No two are the same.
    votes: np.ndarray  # How often each was proposed.
    k_is_given: bool

    @cached_property
    def agreements(self) -> np.ndarray:
        """The adjusted Rand index of each with each."""
        labels = [cut.labels for cut in self.cuts]
        return agreements(labels, labels, self.supernodes.sizes)

    @cached_property
    def with_levels(self) -> np.ndarray:
        """The same of each with the Leiden levels, and never negative."""
        levels = [level.labels for level in self.supernodes.hierarchy.levels]
        return agreements([cut.labels for cut in self.cuts], levels, self.supernodes.sizes).clip(0)


Measure = Callable[[Pool], np.ndarray]


def _of_each(measure: Callable[[Cut], float]) -> Measure:
    def of_pool(pool: Pool) -> np.ndarray:
        is_light = pool.supernodes.moments is None or len(pool.supernodes) < 1_500
        return np.array(list(each(measure, pool.cuts, is_light)))

    return of_pool


def modularity(cut: Cut) -> float:
    return cut.on_graph[0]


def conductance(cut: Cut) -> float:
    """The log of the weight that is cut, over what random links would leave between the same clusters."""
    quality, leak = cut.on_graph
    return float(np.log(leak / max(leak + quality, 1e-12) + 0.003))


def count(cut: Cut) -> float:
    return float(np.log(len(cut.sizes)))


def balance(cut: Cut) -> float:
    """The log of the chance that two rows are in different clusters."""
    return float(np.log(1.001 - cut.shares @ cut.shares))


def crumbs(cut: Cut) -> float:
    """The share of the clusters that are too small to be groups."""
    return float(np.mean(1 / (1 + cut.sizes / SMALLEST_GROUP)))


def persistence(pool: Pool) -> np.ndarray:
    """The log of how many Leiden levels have these clusters.

    A level counts by its modularity, as one huge cluster beside a few tiny ones lasts through many levels.
    """
    qualities = np.maximum(pool.supernodes.hierarchy.modularities, 1e-3)
    return np.log(0.5 + pool.with_levels**4 @ (qualities / qualities.max()))


def distinctness(pool: Pool) -> np.ndarray:
    """The persistence, less the mean among candidates with about as many clusters."""
    counts, lasting = _of_each(count)(pool), persistence(pool)
    near = np.exp(-np.square((counts[:, None] - counts) / _ALIKE) / 2)
    return lasting - near @ lasting / near.sum(axis=1)


def consensus(pool: Pool) -> np.ndarray:
    """The share of the candidates that are much the same. One proposed often counts a little more."""
    return np.average(pool.agreements.clip(0) ** 3, axis=1, weights=np.sqrt(pool.votes))


def log_consensus(pool: Pool) -> np.ndarray:
    """Among candidates of every k, the shares are small and span a decade."""
    return np.log(consensus(pool))


def silhouette(pool: Pool) -> np.ndarray:
    """As a share of the best candidate's, since it shrinks with the dimension."""
    widths = _of_each(mean_width)(pool).clip(0) + 0.03
    return widths / widths.max()


def mean_width(cut: Cut) -> float:
    """Rousseeuw's silhouette, on root mean square distances, which need only means and spreads."""
    moments, sizes = cut.supernodes.points, cut.sizes
    some = slice(None, None, 1 + len(cut.labels) * len(sizes) // _MOST_DISTANCES)
    labels, squares = cut.labels[some], moments.squares[some]
    distances = -2 * cut.centres @ moments.means[some].T  # A minimum down the columns is the faster.
    distances += (np.bincount(cut.labels, moments.squares * moments.sizes) / sizes)[:, None]
    own = labels, np.arange(len(labels))
    inside = np.sqrt(np.maximum(distances[own] + squares, 1e-12) * (sizes / np.maximum(sizes - 1, 1))[labels])
    distances[own] = np.inf
    outside = np.sqrt(np.maximum(distances.min(axis=0) + squares, 0))
    widths = (outside - inside) / np.maximum(inside, outside) * (sizes[labels] > 1)
    return float(np.average(widths, weights=moments.sizes[some]))


def explained_variance(cut: Cut) -> float:
    return float(np.vecdot(cut.centres, cut.centres) @ cut.shares / cut.supernodes.points.variances.sum())


def likelihood(pool: Pool) -> np.ndarray:
    """−log of how far a Gaussian mixture falls short of the best one, as a share of that one's gain."""
    gains = _of_each(lambda cut: cut.gaussians)(pool) / np.sqrt(pool.supernodes.points.in_use.sum())
    return -np.log(0.1 + (gains.max() - gains) / (0.3 + max(gains.max(), 0)))


def rows_in_peaks(cut: Cut) -> float:
    return float(cut.peaks @ cut.shares)


def clusters_that_are_peaks(cut: Cut) -> float:
    return float(cut.peaks.mean())


def isolation(cut: Cut) -> float:
    """How much wider the narrowest valley around a cluster is than the widest inside it, on average."""
    density, labels = cut.supernodes.peaks, cut.labels
    widest = np.bincount(labels, density.sums[:, 1]) / np.bincount(labels, density.sums[:, 0])
    joins = density.joins[density.smaller >= SMALLEST_GROUP]
    one, other = labels[density.edges[joins]].T
    np.maximum.at(widest, one[one == other], density.levels[joins[one == other]])
    return float(np.average(np.arcsinh(cut.saddles - widest), weights=np.sqrt(cut.shares)))


def missed_peak(cut: Cut) -> float:
    """The root of the share of the rows that lie in a lesser peak of their cluster."""
    density, pieces, is_lesser = cut.supernodes.peaks, cut.valleys.pieces, cut.valleys.is_lesser
    apart = density.prominence(pieces, density.saddles(pieces))[is_lesser] if is_lesser.any() else []
    significance = np.concatenate([density.significance * np.equal(*cut.labels[density.peaks].T), apart])
    return float(np.sqrt(_saturated(significance**2) @ cut.valleys.smaller / cut.sizes.sum()))


def gap(cut: Cut) -> float:
    """How much wider the narrowest valley between clusters is than the widest inside one, if at all."""
    density, valleys = cut.supernodes.peaks, cut.valleys
    inside = valleys.levels[valleys.smaller >= SMALLEST_GROUP].max(initial=density.usual_level)
    return float(np.arcsinh(max(valleys.between - inside, 0)))


def missed_gap(cut: Cut) -> float:
    """The valleys inside clusters that are far wider than one between them, by the shares that they part."""
    excess = np.clip(cut.valleys.levels - cut.valleys.between - 1, 0, 2)
    return float(np.tanh(excess @ np.minimum(cut.valleys.shares, 0.5)))


def _saturated(significance: np.ndarray) -> np.ndarray:
    return significance**2 / (1 + significance**2)


MEASURES: dict[str, Measure] = {
    measure.__name__: _of_each(measure)
    for measure in (
        *(modularity, conductance, count, balance, crumbs, explained_variance),
        *(rows_in_peaks, clusters_that_are_peaks, isolation, missed_peak, gap, missed_gap),
    )
} | {x.__name__: x for x in (persistence, distinctness, consensus, log_consensus, silhouette, likelihood)}
