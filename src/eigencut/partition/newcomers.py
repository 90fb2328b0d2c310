"""Groups of recent points where earlier points are absent: a two-sample test on a graph of neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut.geometry.neighbors.index import Index, Nearest
from eigencut.graphs.coarsen import compact
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.consensus import largest, overlaps
from eigencut.partition.multilevel import communities

NEIGHBORS = 16
SMALLEST = 8  # Distinct rows in a new cluster.
_LEVEL = 1.0  # A group's p-value, times the number of recent points.
_RARER = 0.5  # Earlier points inside a new group, as a share of those expected.
_CORE = 0.75  # Of a group's points. Where those lie is inside it.
_REMOTE = 9.0  # Times the squared spacing on either side: a gap that needs no test.
_TOUCHING = 0.01  # Of a group's links.
_PROBED = 1_000
_ROUNDS = 5
#: Of the way from the usual share of recent neighbours to all. The second finds a core whose rim has failed.
_SUSPECT = 0.3, 0.5
_PULL = 5.0  # A centre that is a fifth farther loses as much as all the votes.
_FAVOUR = 0.33  # For a new cluster, whose rivals have the votes of all the earlier rows too.


@dataclass(frozen=True, eq=False)
class Scene:
    """Points in clusters. The fit's come first. Later ones are open to a new cluster until they found one."""

    points: np.ndarray
    labels: np.ndarray
    arrivals: np.ndarray  # Each point's row, or 0 if it is not open.
    fitted: Index  # Of the fit's points.
    to_fitted: Nearest  # Of the open points.
    is_projected: bool

    @cached_property
    def open(self) -> np.ndarray:
        return np.flatnonzero(self.arrivals)

    @cached_property
    def nearest(self) -> Nearest:
        """Of the open points, among all others."""
        n = len(self.fitted.points)
        later = Index(self.points[n:])
        order = np.argsort(np.argsort(later.order)[self.open - n])  # Near queries share their products.
        indices, squares = later.query(self.points[self.open], NEIGHBORS + 1, order)
        squares = np.where(n + indices == self.open[:, None], np.inf, squares + self.lifts[n + indices])
        count = min(NEIGHBORS, len(self.points) - 1)
        return self.to_fitted.joined(Nearest(indices, squares), n).first(count)

    @cached_property
    def lifts(self) -> np.ndarray:
        """What to add to a squared distance to each point.

        Principal axes hold more of the noise of the rows that they were fitted on than of later rows. Those
        then lie nearer the middle of their cluster, and would all be each other's neighbours.
        """
        lifts = np.zeros(len(self.points), np.float32)
        if self.is_projected:
            some, nearest = self._probed
            spacings, gaps = (x.squares.mean(axis=1) + 1e-30 for x in (nearest, self.to_fitted))
            medians = pd.Series(spacings).groupby(self.labels[some]).median()
            own, usual = (
                medians.reindex(x, fill_value=np.median(spacings)).to_numpy()
                for x in (self.labels[some], self.labels[self.to_fitted.indices[:, 0]])
            )
            # New groups only lengthen the gaps, so the shortest tell how much the later rows have shrunk.
            shrinkage = max(np.quantile(spacings / own, 0.1) - np.quantile(gaps / usual, 0.1), 0)
            lifts[self.open] = np.clip(usual - gaps, 0, 2 * shrinkage * usual)
        return lifts

    @cached_property
    def usual_contact(self) -> float:
        """Between one of the fit's clusters and its closest, at the upper quartile."""
        (some, nearest), n = self._probed, len(self.fitted.points)
        members = overlaps(np.arange(n), self.labels[:n])
        between = (members[some].T @ _links(nearest, n) @ members).toarray()
        return max(np.quantile(_contacts(between).max(axis=1)[self.labels[some]], 0.75), _TOUCHING)

    @cached_property
    def _probed(self) -> tuple[np.ndarray, Nearest]:
        """Some of the fit's points, and their nearest others."""
        some = np.random.default_rng(0).permutation(len(self.fitted.points))[:_PROBED]
        found = self.fitted.query(self.points[some], NEIGHBORS + 1)
        return some, Nearest(*(x[:, min(1, x.shape[1] - 1) :] for x in found))


def with_newcomers(scene: Scene, first_row: int, n_rows: int) -> np.ndarray:
    """The points' labels, where those from the highest old one up are new clusters.

    The batch starts at `first_row`. Ever longer stretches of rows count as recent, so that a group is found
    whether it came at once or a few rows at a time.
    """
    labels, length, start = scene.labels, n_rows - first_row, n_rows
    k, oldest = int(labels.max()) + 1, scene.arrivals[scene.open].min()
    while start > oldest:
        start, length = max(n_rows - length, oldest), 3 * length
        for strictness in _SUSPECT:
            is_recent = (scene.arrivals >= start) & (labels < k)
            share = (n_rows - start) / (n_rows - start + np.sum(~is_recent))
            groups = _candidates(scene, is_recent, share + strictness * (1 - share))
            if not groups:
                break
            if groups := [x for x in groups if _is_new(scene, labels, is_recent, share, x)]:
                labels = _founded(scene, labels, groups)
    return labels


def _candidates(scene: Scene, is_recent: np.ndarray, least: float) -> list[np.ndarray]:
    """Groups of the recent points of whose neighbours the share `least` is recent."""
    indices = scene.nearest.indices
    is_suspect = is_recent[scene.open] & (is_recent[indices].mean(axis=1) >= least)
    if len(suspects := scene.open[is_suspect]) < SMALLEST:
        return []
    links = _links(Nearest(*(x[is_suspect] for x in scene.nearest)), len(scene.points))[:, suspects]
    if not (links := links + links.T).nnz:
        return []
    groups = communities(SparseGraph.of_matrix(links), 1.0, np.random.default_rng(0))
    if np.bincount(groups).max() < SMALLEST / 2:
        return []
    members = overlaps(groups, np.arange(len(groups)))
    large = np.flatnonzero(np.bincount(groups) > 1)
    between, names = (members[large] @ links @ members[large].T).toarray(), np.arange(groups.max() + 1)
    # New clusters are to be no closer to each other than the old ones are.
    while (contact := _contacts(between)).max() > scene.usual_contact:
        one, other = np.unravel_index(contact.argmax(), contact.shape)
        between[one] += between[other]
        between[:, one] += between[:, other]
        between[other] = between[:, other] = 0
        names[names == large[other]] = large[one]
    groups = names[groups]
    return [suspects[groups == x] for x in np.flatnonzero(np.bincount(groups) >= SMALLEST)]


def _links(nearest: Nearest, n_points: int) -> sp.csr_array:
    """Each row sums to 1, and falls to nothing at the farthest neighbour."""
    weights = nearest.squares[:, -1:] - nearest.squares.astype(np.float64) + 1e-30
    weights /= weights.sum(axis=1, keepdims=True)
    starts = weights.shape[1] * np.arange(len(weights) + 1)
    return sp.csr_array((weights.ravel(), nearest.indices.flatten(), starts), (len(weights), n_points))


def _contacts(between: np.ndarray) -> np.ndarray:
    """The share of each group's links that go to each other group."""
    return (between - np.diag(between.diagonal())) / np.maximum(between.sum(axis=1, keepdims=True), 1e-30)


def _is_new(scene: Scene, labels: np.ndarray, is_recent: np.ndarray, share: float, group: np.ndarray) -> bool:
    """Whether the earlier points inside the group are far fewer than its recent ones would have them be."""
    from scipy.stats import binom, hypergeom  # Slow to import.

    points, own = scene.points, Index(scene.points[group])
    known = scene.fitted.query(points[group[:: -(-len(group) // _PROBED)]], NEIGHBORS)
    near = np.union1d(known.indices, scene.nearest.indices[np.searchsorted(scene.open, group)])
    earlier = near[~is_recent[near]]
    reach = np.quantile(own.neighbors(3).squares[:, -1] + scene.lifts[group], _CORE)
    inside = 0
    if len(earlier):
        gaps = own.query(points[earlier], 3).squares + scene.lifts[earlier, None]
        inside = int(np.sum(gaps[:, -1] <= reach))
        spacing = np.median(scene.fitted.query(points[earlier[:_PROBED]], 4).squares[:, -1])
        if gaps.min() > _REMOTE * max(reach, spacing):
            return True
    # A known cluster may merely have become more common, so the group must stand out in its own too.
    hosts = (np.bincount(labels, x)[labels[group]].mean() for x in (~is_recent, is_recent))
    n_earlier, n_recent = (max(round(x), least) for x, least in zip(hosts, (inside, len(group)), strict=True))
    recent = round(_CORE * len(group))
    overall = binom.cdf(inside, inside + recent, 1 - share)
    in_host = hypergeom.cdf(inside, n_earlier + n_recent, n_earlier, inside + recent)
    expected = recent * min(1.0, (1 - share) / share, n_earlier / n_recent)
    return bool(inside <= _RARER * expected and max(overall, in_host) < _LEVEL / is_recent.sum())


def _founded(scene: Scene, labels: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """With a label for each group. Open points then choose among their neighbours' clusters, by the vote
    and by the distance to each centre, which in many dimensions is the steadier of the two.
    """
    before, labels, first = labels, labels.copy(), int(labels.max()) + 1
    for label, group in enumerate(groups, first):
        labels[group] = label
    members, links = (
        overlaps(labels, np.arange(len(labels))).astype(np.float32),
        _links(scene.nearest, len(labels)),
    )
    centres = members @ scene.points / np.maximum(members.sum(axis=1), 1)[:, None]
    for _ in range(_ROUNDS):
        rows = np.flatnonzero((labels[scene.nearest.indices] >= first).any(axis=1))
        if not len(rows):
            break
        votes, nodes = links[rows] @ overlaps(np.arange(len(labels)), labels), scene.open[rows]
        counts = np.diff(votes.indptr)
        distances = (
            np.linalg.norm(scene.points[nodes.repeat(counts)] - centres[votes.indices], axis=1) + 1e-20
        )
        distances /= np.minimum.reduceat(distances, votes.indptr[:-1]).repeat(counts)
        votes.data += _FAVOUR * (votes.indices >= first) - _PULL * distances
        chosen = largest(votes)
        labels[nodes] = np.where(chosen >= first, chosen, before[nodes])
    return np.where(labels >= first, first + compact(np.maximum(labels - first, -1) + 1) - 1, labels)
