"""A new batch: its rows join clusters or found new ones, and a bounded number of them stay as nodes."""

from dataclasses import replace

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import row_blocks
from eigencut._core.jit import plain
from eigencut.cluster.confidence import carried
from eigencut.cluster.lasting.revision import listed_changes, require_points, revised
from eigencut.cluster.outliers import Outliers
from eigencut.cluster.results import Added, Clustering
from eigencut.data.checks import Matrix
from eigencut.data.sources import Source, as_source
from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.neighbors.index import Index, Nearest
from eigencut.geometry.prediction import Predictor, Vote, are_fitted
from eigencut.partition.newcomers import NEIGHBORS, Scene, with_newcomers

_BATCH = 50_000  # More rows are taken as several batches.
_ROOM = 2_000  # Later rows that stay as nodes, beside
_FOUNDERS = 300  # these of each new cluster.


def placed(predictor: Predictor, table: Matrix | Source) -> np.ndarray:
    """The rows' points, with their residuals last."""
    like = np.empty((0, predictor.space.n_dimensions + 1), np.float32)
    return np.asarray(as_source(table).map_rows(predictor.space.stacked, like))


def updated(clustering: Clustering, stacked: np.ndarray, least: int) -> Clustering:
    """With more rows, as `placed` gives them. A new cluster needs `least` rows."""
    require_points(clustering, "An update")
    before = clustering.who
    with progress.stage("new rows"):
        for rows in row_blocks(len(stacked), _BATCH):
            clustering = _with_batch(clustering, plain(stacked[rows, :-1]), plain(stacked[rows, -1]), least)
    who, sizes = clustering.who, np.array(clustering.report.cluster_sizes)
    origins = dict.fromkeys(range(before.next_id, who.next_id), ("new", ()))
    changes = listed_changes(before.ids, who.ids, sizes, origins)
    return replace(clustering, identity=replace(who, changes=changes))


def _with_batch(clustering: Clustering, batch: np.ndarray, residuals: np.ndarray, least: int) -> Clustering:
    predictor, old, known = clustering.predictor, require_points(clustering, ""), clustering.node_labels
    assert predictor is not None
    voters, k, m, n = predictor.classifier, clustering.n_clusters, len(old), len(clustering.labels)
    index = voters.index if isinstance(voters, Vote) else Index(old)
    added = clustering.added or Added(np.empty(0, np.int32), np.empty(0, np.int64))
    n_fitted = m - len(added.hosts)

    # Each row that equals no node and no earlier row becomes a node, at least for now.
    firsts, kinds = distinct_rows(batch)
    found = index.query(batch[firsts], NEIGHBORS)
    is_fresh = ~are_fitted(found)
    owners = np.where(is_fresh, m + np.cumsum(is_fresh) - 1, found.indices[:, 0])[kinds]
    firsts, found = firsts[is_fresh], Nearest(*(x[is_fresh] for x in found))
    fresh = batch[firsts]
    points, labels, nearest = np.r_[old, fresh], known, found
    arrivals = np.r_[np.zeros(n_fitted, np.int64), added.arrivals, n + firsts]
    gaps = np.zeros(len(points))
    if len(fresh):
        if isinstance(voters, Vote):
            labels = np.r_[known, np.argsort(predictor.order)[voters.elected(found)]]
        else:
            labels = np.r_[known, voters.choose(fresh, predictor.order)]
        waiting = np.flatnonzero(arrivals[:m])
        if len(waiting):
            again = index.query(old[waiting], NEIGHBORS)
            nearest = Nearest(*(np.r_[x, y] for x, y in zip(again, found, strict=True)))
        scene = _scene(points, labels, arrivals, nearest, index)
        labels = _large_enough(with_newcomers(scene, n, n + len(batch)), labels, owners, least, k)
        nearest = Nearest(*(x[len(waiting) :] for x in scene.nearest))
        gaps[scene.open] = _isolation(scene)

    # The nodes that stay, and for every other the nearest of them in its cluster.
    is_kept = _staying(labels, arrivals, gaps, k)
    kept, numbers = np.flatnonzero(is_kept), np.cumsum(is_kept) - 1
    sources = _stand_ins(np.arange(m), found, labels)
    targets = np.arange(len(points))
    if len(dropped := np.flatnonzero(~is_kept)):
        targets[dropped] = _nearest_kept(scene, labels, is_kept, dropped)
    rows = np.arange(n) if clustering.row_to_node is None else np.asarray(clustering.row_to_node)
    row_to_node = numbers[targets].astype(np.int32)[np.r_[rows, owners]]
    hosts = np.r_[np.arange(n_fitted), added.hosts][sources].astype(np.int32)
    arrivals = np.where(labels >= k, 0, arrivals)

    trust, levels, outliers, staying = clustering.trust, clustering.levels, clustering.outliers, points[kept]
    if trust is not None:
        prior = np.where(labels >= k, 1, trust.confidence[sources]).astype(np.float32)
        own = carried(nearest, labels[m:], labels, prior)
        trust = replace(trust, confidence=np.r_[prior[:m], own][kept])
    if levels is not None and levels.leaves is not None:
        levels = replace(levels, leaves=levels.leaves[sources[kept]])
    if outliers is not None:
        outliers = _scored(clustering, staying, fresh, residuals[firsts], nearest, kept, owners, labels)
    before = known[sources[kept]].astype(np.int32)
    voters = type(voters)(staying, before, k) if isinstance(voters, Vote) else Vote(staying, before, k)
    grown = replace(
        clustering,
        row_to_node=row_to_node,
        predictor=Predictor(predictor.space, voters, np.arange(k)),
        added=Added(hosts[kept[n_fitted:]], arrivals[kept[n_fitted:]]),
        trust=trust,
        levels=levels,
        outliers=outliers,
    )
    who = clustering.who
    ids = np.r_[who.ids, who.next_id + np.arange(max(labels.max() + 1 - k, 0))]
    origins = dict.fromkeys(ids[k:].tolist(), ("new", ()))
    return revised(
        grown, ids[np.r_[np.asarray(clustering.labels), labels[owners]]], ids[labels[kept]], origins
    )


def _scene(points: np.ndarray, labels: np.ndarray, arrivals: np.ndarray, old: Nearest, index: Index) -> Scene:
    """`old` has the open points' nearest among those of `index`."""
    m, open = len(index.points), np.flatnonzero(arrivals)
    new = Index(points[m:]).query(points[open], NEIGHBORS + 1)
    indices, squares = np.c_[old.indices, m + new.indices], np.c_[old.squares, new.squares]
    squares[indices == open[:, None]] = np.inf
    ranks = np.argsort(squares, axis=1, kind="stable")[:, : min(NEIGHBORS, squares.shape[1] - 1)]
    nearest = Nearest(*(np.take_along_axis(x, ranks, 1) for x in (indices, squares)))
    return Scene(points, labels, arrivals, open, nearest, index)


def _large_enough(
    labels: np.ndarray, voted: np.ndarray, owners: np.ndarray, least: int, k: int
) -> np.ndarray:
    """New clusters wait until they have `least` rows of one batch. The others are numbered by size."""
    sizes = np.bincount(labels[owners], minlength=max(labels.max() + 1, k))[k:]
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    labels = np.r_[np.arange(k), np.where(sizes >= least, k + ranks, -1)][labels]
    return np.where(labels < 0, voted, labels)


def _isolation(scene: Scene) -> np.ndarray:
    """Each open point's squared distance to the nearest that is not open, as far as its neighbours show."""
    indices, squares = scene.nearest
    return np.where(scene.arrivals[indices] == 0, squares, np.inf).min(axis=1)


def _staying(labels: np.ndarray, arrivals: np.ndarray, gaps: np.ndarray, k: int) -> np.ndarray:
    """Half of the room is for an even sample of the later rows. Half is for the most isolated, among which a
    new group may be gathering.
    """
    lots = arrivals * 0.6180339887498949 % 1  # A row draws the same lot in every batch.
    is_kept, waiting = arrivals == 0, np.flatnonzero((arrivals > 0) & (labels < k))
    by_lot, by_gap = (np.argsort(np.lexsort((lots[waiting], x))) for x in (lots[waiting], -gaps[waiting]))
    room = _ROOM if gaps.any() else len(waiting)
    is_kept[waiting[np.argsort(np.minimum(by_lot, by_gap), kind="stable")[:room]]] = True
    for label in range(k, labels.max() + 1):
        members = np.flatnonzero(labels == label)
        is_kept[members[np.argsort(lots[members])[:_FOUNDERS]]] = True
    return is_kept


def _stand_ins(old: np.ndarray, found: Nearest, labels: np.ndarray) -> np.ndarray:
    """For each point, the nearest old node, of its own cluster if one is near."""
    is_alike = labels[found.indices] == labels[len(old) :, None]
    return np.r_[old, found.indices[np.arange(len(is_alike)), is_alike.argmax(axis=1)]]


def _nearest_kept(scene: Scene, labels: np.ndarray, is_kept: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    near = scene.nearest.indices[np.searchsorted(scene.open, dropped)]
    serves = is_kept[near] & (labels[near] == labels[dropped, None])
    targets, lost = near[np.arange(len(near)), serves.argmax(axis=1)], np.flatnonzero(~serves.any(axis=1))
    for label in np.unique(labels[dropped[lost]]):
        some, members = lost[labels[dropped[lost]] == label], np.flatnonzero(is_kept & (labels == label))
        members = members if len(members) else np.flatnonzero(is_kept)
        members = members[:: -(-len(members) // _ROOM)]
        nearest = Index(scene.points[members]).query(scene.points[dropped[some]], 1)
        targets[some] = members[nearest.indices[:, 0]]
    return targets


def _scored(
    clustering: Clustering,
    staying: np.ndarray,
    fresh: np.ndarray,
    residuals: np.ndarray,
    nearest: Nearest,
    kept: np.ndarray,
    owners: np.ndarray,
    labels: np.ndarray,
) -> Outliers:
    """With the batch's scores. A new cluster's rows are judged among themselves, now and in `predict`."""
    outliers, m = clustering.outliers, clustering.n_nodes
    assert outliers is not None and outliers.scorer is not None
    scorer = outliers.scorer
    if len(scorer.points) == m:
        scorer = scorer.grown(fresh, residuals, nearest)
        scores, scorer = scorer.scores[owners], replace(scorer.among(kept), points=staying)
    else:  # A published method scores against a sample of its own.
        founders = kept[(kept >= m) & (labels[kept] >= clustering.n_clusters)] - m
        if len(founders):
            around = Index(np.r_[scorer.points, fresh[founders]]).query(fresh[founders], NEIGHBORS + 1)
            scorer = scorer.grown(fresh[founders], residuals[founders], Nearest(*(x[:, 1:] for x in around)))
        of_nodes = clustering.of_nodes(np.asarray(outliers.scores))
        scores = np.r_[of_nodes, scorer.of_points(fresh, residuals) if len(fresh) else []][owners]
    flagged = None
    if outliers.limits is not None:
        limits = np.append(outliers.limits, np.median(outliers.limits))
        are_out = scores > limits[np.minimum(labels[owners], clustering.n_clusters)]
        flagged = np.r_[clustering.outlier_rows, len(clustering.labels) + np.flatnonzero(are_out)]
    scores = np.r_[np.asarray(outliers.scores), scores].astype(np.float32)
    return Outliers(scores, scorer, outliers.limits, flagged)
