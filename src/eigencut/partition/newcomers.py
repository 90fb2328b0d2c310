"""Groups of recent points where earlier points are absent: a two-sample test on a graph of neighbours."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import betainc

from eigencut.geometry.neighbors.index import Index, Nearest
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.consensus import largest
from eigencut.partition.multilevel import communities

NEIGHBORS = 12
SMALLEST = 8  # Distinct rows in a new cluster.
_LEVEL = 0.01  # Of the test, shared among all the recent points.
_RARER = 0.15  # Earlier points inside a new group, as a share of those expected.
_CORE = 0.75  # Of a group's points. Where those lie is inside it.
_REMOTE = 9.0  # Times the squared spacing on either side: a gap that needs no test.
_TOUCHING = 0.01  # Of a group's links.
_PROBED = 1_000
_ROUNDS = 5


class Scene(NamedTuple):
    """Points in clusters. Those that came after the fit are `open`: they may found a cluster."""

    points: np.ndarray
    labels: np.ndarray
    arrivals: np.ndarray  # Each point's row, or 0 if it is not open.
    open: np.ndarray  # Rising.
    nearest: Nearest  # Of the open points, among all.
    known: Index  # Of the points before the batch, which come first.


def with_newcomers(scene: Scene, first_row: int, n_rows: int) -> np.ndarray:
    """The points' labels, where those from the highest old one up are new clusters.

    The batch starts at `first_row`. Ever longer stretches of rows count as recent, so that a group is found
    whether it came at once or a few rows at a time.
    """
    labels, length, start = scene.labels, n_rows - first_row, n_rows
    k, oldest = int(labels.max()) + 1, scene.arrivals[scene.open].min()
    while start > oldest:
        start, length = max(n_rows - length, oldest), 3 * length
        is_recent = (scene.arrivals >= start) & (labels < k)
        share = (n_rows - start) / (n_rows - start + np.sum(~is_recent))
        groups = _candidates(scene, is_recent, share)
        if groups := [x for x in groups if _is_new(scene, labels, is_recent, share, x)]:
            labels = _founded(scene, labels, groups)
    return labels


def _candidates(scene: Scene, is_recent: np.ndarray, share: float) -> list[np.ndarray]:
    """Groups of the recent points that have mostly recent neighbours."""
    indices = scene.nearest.indices
    is_suspect = is_recent[scene.open] & (is_recent[indices].mean(axis=1) >= (1 + share) / 2)
    if len(suspects := scene.open[is_suspect]) < SMALLEST:
        return []
    links = _links(Nearest(*(x[is_suspect] for x in scene.nearest)), len(scene.points))[:, suspects]
    if not (links := links + links.T).nnz:
        return []
    groups = communities(SparseGraph.of_matrix(links), 1.0, np.random.default_rng(0))
    if np.bincount(groups).max() < SMALLEST / 2:
        return []
    members = sp.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    large = np.flatnonzero(np.bincount(groups) > 1)
    between, names = (members[large] @ links @ members[large].T).toarray(), np.arange(groups.max() + 1)
    # New clusters are to be no closer to each other than the old ones are.
    usual = _usual_contact(scene)
    while (contact := _contacts(between)).max() > usual:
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


def _usual_contact(scene: Scene) -> float:
    """Between an old cluster and its closest, at the upper quartile."""
    n = len(scene.known.points)
    some = np.random.default_rng(0).permutation(n)[:_PROBED]
    nearest = Nearest(*(x[:, 1:] for x in scene.known.query(scene.points[some], NEIGHBORS + 1)))
    if not nearest.indices.size:
        return _TOUCHING
    members = sp.csr_array((np.ones(n), (np.arange(n), scene.labels[:n])))
    between = (members[some].T @ _links(nearest, n) @ members).toarray()
    return max(np.quantile(_contacts(between).max(axis=1)[scene.labels[some]], 0.75), _TOUCHING)


def _is_new(scene: Scene, labels: np.ndarray, is_recent: np.ndarray, share: float, group: np.ndarray) -> bool:
    """Whether the earlier points inside the group are far fewer than its recent ones would have them be."""
    points, own = scene.points, Index(scene.points[group])
    known = scene.known.query(points[group[:: -(-len(group) // _PROBED)]], NEIGHBORS)
    near = np.union1d(known.indices, scene.nearest.indices[np.searchsorted(scene.open, group)])
    earlier = near[~is_recent[near]]
    reach = np.quantile(own.neighbors(3).squares[:, -1], _CORE)
    inside = 0
    if len(earlier):
        gaps = own.query(points[earlier], 3).squares
        inside = int(np.sum(gaps[:, -1] <= reach))
        spacing = np.median(scene.known.query(points[earlier[:_PROBED]], 4).squares[:, -1])
        if gaps.min() > _REMOTE * max(reach, spacing):
            return True
    # A known cluster may merely have become more common, so its own share of recent points counts too.
    shares = np.bincount(labels, is_recent) / np.maximum(np.bincount(labels), 1)
    share, recent = max(share, shares[labels[group]].mean()), _CORE * len(group)
    chance = betainc(recent, inside + 1, share)  # Of so few earlier points, by the binomial law.
    expected = recent * min(1.0, (1 - share) / share)
    return bool(inside <= _RARER * expected and chance < _LEVEL / is_recent.sum())


def _founded(scene: Scene, labels: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """With a label for each group. Open points then join a group that has most of their neighbours' vote."""
    labels, links, first = labels.copy(), _links(scene.nearest, len(labels)), int(labels.max()) + 1
    for label, group in enumerate(groups, first):
        labels[group] = label
    for _ in range(_ROUNDS):
        chosen = largest(links @ sp.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels))))
        joins = (chosen >= first) & (labels[scene.open] < first)
        labels[scene.open[joins]] = chosen[joins]
    return labels
