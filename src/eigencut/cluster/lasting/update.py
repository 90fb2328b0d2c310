"""A new batch: its rows join clusters or found new ones, and a bounded number of them stay as nodes."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import row_blocks
from eigencut._core.jit import plain
from eigencut.cluster.confidence import carried
from eigencut.cluster.lasting.revision import listed_changes, require_points, revised, with_new_limit
from eigencut.cluster.outliers import Outliers
from eigencut.cluster.results import Added, Clustering
from eigencut.data.checks import Matrix
from eigencut.data.sources import Source, as_source
from eigencut.data.tables.recipe import Recipe
from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.neighbors.index import Index, Nearest
from eigencut.geometry.prediction import Predictor, Vote, are_fitted
from eigencut.partition.newcomers import NEIGHBORS, Scene, with_newcomers

_BATCH = 50_000  # More rows are taken as several batches.
_ROOM = 2_000  # Later rows that stay as nodes, beside
_FOUNDERS = 300  # these of each new cluster.


def placed(predictor: Predictor, table: Matrix | Source, recipe: Recipe | None) -> np.ndarray:
    """The rows' points, with their residuals last."""
    like = np.empty((0, predictor.space.n_dimensions + 1), np.float32)
    return np.asarray(as_source(table).map_rows(partial(_stacked, predictor, recipe), like))


def _stacked(predictor: Predictor, recipe: Recipe | None, rows: Matrix) -> np.ndarray:
    """An unseen category counts as a blank. As zeros it would set its rows apart from all earlier ones."""
    if recipe is not None and recipe.filler is not None:
        rows, end = np.array(rows), 0
        for column in recipe.columns:
            block = rows[:, end : (end := end + column.width)]
            if column.kind == "category":
                block[~block.any(axis=1)] = np.nan
        recipe.filler.fill(rows, recipe.columns)
    return predictor.space.stacked(rows)


def updated(
    clustering: Clustering, stacked: np.ndarray, least: int, weights: np.ndarray | None = None
) -> Clustering:
    """With more rows, as `placed` gives them. A new cluster needs `least` rows whose weight is not 0."""
    require_points(clustering, "An update")
    before, counted = clustering.who, np.ones(len(stacked), bool) if weights is None else weights > 0
    with progress.stage("new rows"):
        for rows in row_blocks(len(stacked), _BATCH):
            batch, residuals = plain(stacked[rows, :-1]), plain(stacked[rows, -1])
            clustering = _with_batch(clustering, batch, residuals, least, counted[rows])
    who, sizes = clustering.who, np.array(clustering.report.cluster_sizes)
    origins = dict.fromkeys(range(before.next_id, who.next_id), ("new", ()))
    changes = listed_changes(before.ids, who.ids, sizes, origins)
    return replace(clustering, identity=replace(who, changes=changes))


def joined_weights(clustering: Clustering, later: np.ndarray | None, count: int) -> np.ndarray | None:
    """Of the earlier rows and `count` more."""
    earlier = clustering.weights
    if earlier is None:
        return None if later is None else np.r_[np.ones(len(clustering.labels)), later]
    if later is None:
        progress.finding("The earlier rows have weights, and these have none. Each counts as 1.", warn=True)
    return np.r_[earlier, np.ones(count) if later is None else later]


class _Grown(NamedTuple):
    """The old nodes, and after them one for each row of a batch that equals no earlier one."""

    points: np.ndarray
    labels: np.ndarray  # From the model's number of clusters up, those of new ones.
    firsts: np.ndarray  # The batch's row behind each added node.
    owners: np.ndarray  # Each of the batch's rows' node.
    sources: np.ndarray  # For each node, the nearest old one: of its own cluster, if one is near.
    scene: Scene | None  # None if no node was added.

    @property
    def nearest(self) -> Nearest:
        """Of the added nodes."""
        assert self.scene is not None
        return Nearest(*(x[-len(self.firsts) :] for x in self.scene.nearest))


def _grown(clustering: Clustering, batch: np.ndarray, least: int, counted: np.ndarray) -> _Grown:
    predictor, old, labels = clustering.predictor, clustering.node_points, clustering.node_labels
    assert predictor is not None and old is not None
    voters, n_fitted, m, n = predictor.classifier, len(clustering.vectors), len(old), len(clustering.labels)
    fitted = voters.index if isinstance(voters, Vote) and m == n_fitted else Index(old[:n_fitted])
    firsts, kinds = distinct_rows(batch)
    order = Index(batch[firsts]).order  # Near queries share their products.
    found = to_fitted = fitted.query(batch[firsts], NEIGHBORS, order)
    if m > n_fitted:
        found = found.joined(Index(old[n_fitted:]).query(batch[firsts], NEIGHBORS, order), n_fitted).first(
            NEIGHBORS
        )
    is_fresh = ~are_fitted(found)
    owners = np.where(is_fresh, m + np.cumsum(is_fresh) - 1, found.indices[:, 0])[kinds]
    if not len(firsts := firsts[is_fresh]):
        return _Grown(old, labels, firsts, owners, np.arange(m), None)
    found, to_fitted = (Nearest(*(x[is_fresh] for x in nearest)) for nearest in (found, to_fitted))
    if isinstance(voters, Vote):
        voted = np.r_[labels, np.argsort(predictor.order)[voters.elected(found)]]
    else:
        voted = np.r_[labels, voters.choose(batch[firsts], predictor.order)]
    arrivals = np.r_[np.zeros(m, np.int64), n + firsts]
    if clustering.added is not None:
        arrivals[n_fitted:m] = clustering.added.rows * clustering.added.is_open
    if len(waiting := old[arrivals[:m] > 0]):
        to_fitted = Nearest(*map(np.vstack, zip(fitted.query(waiting, NEIGHBORS), to_fitted, strict=True)))
    points = np.r_[old, batch[firsts]]
    scene = Scene(points, voted, arrivals, fitted, to_fitted, predictor.space.is_projected)
    labels = _large_enough(
        with_newcomers(scene, n, n + len(batch)), voted, owners[counted], least, clustering.n_clusters
    )
    ranks = (labels[found.indices] == labels[m:, None]).argmax(axis=1)
    sources = np.r_[np.arange(m), found.indices[np.arange(len(ranks)), ranks]]
    return _Grown(points, labels, firsts, owners, sources, scene)


def _with_batch(
    clustering: Clustering, batch: np.ndarray, residuals: np.ndarray, least: int, counted: np.ndarray
) -> Clustering:
    grown, predictor, who = _grown(clustering, batch, least, counted), clustering.predictor, clustering.who
    assert predictor is not None
    points, labels, _, owners, sources, scene = grown
    k, m, n_fitted = clustering.n_clusters, clustering.n_nodes, len(clustering.vectors)
    trust, levels, n = clustering.trust, clustering.levels, len(clustering.labels)
    added = clustering.added or Added(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, bool), n)
    kept = targets = np.arange(len(points))
    if scene is not None:
        kept = np.flatnonzero(is_kept := _staying(scene, labels, k))
        targets, later = (np.cumsum(is_kept) - 1)[_nearest_kept(scene, labels, is_kept)], kept[n_fitted:]
        hosts = clustering.extended(np.arange(n_fitted, dtype=np.int32))[sources[later]]
        rows = np.r_[added.rows, n + grown.firsts][later - n_fitted]
        added = Added(hosts, rows, (labels[later] < k) & (scene.arrivals[later] > 0), added.first_row)
    if trust is not None and scene is not None:
        confidence = np.where(labels >= k, 1, trust.confidence[sources]).astype(np.float32)
        confidence[m:] = carried(grown.nearest, labels[m:], labels, confidence)
        trust = replace(trust, confidence=confidence[kept])
    if levels is not None and levels.leaves is not None:
        levels = replace(levels, leaves=levels.leaves[sources[kept]])
    kind = type(predictor.classifier) if isinstance(predictor.classifier, Vote) else Vote
    voters = kind(points[kept], clustering.node_labels[sources[kept]], k)
    result = replace(
        clustering,
        row_to_node=targets.astype(np.int32)[np.r_[clustering.owners, owners]],
        predictor=Predictor(predictor.space, voters, np.arange(k)),
        added=added,
        keys=None,
        trust=trust,
        levels=levels,
        outliers=clustering.outliers and _scored(clustering, grown, residuals, kept, voters.points),
    )
    ids = np.r_[who.ids, who.next_id + np.arange(max(labels.max() + 1 - k, 0))]
    row_ids = ids[np.r_[np.asarray(clustering.labels), labels[owners]]]
    return revised(result, row_ids, ids[labels[kept]], dict.fromkeys(ids[k:].tolist(), ("new", ())))


def _large_enough(
    labels: np.ndarray, voted: np.ndarray, owners: np.ndarray, least: int, k: int
) -> np.ndarray:
    """New clusters wait until they have `least` rows of one batch. The others are numbered by size."""
    sizes = np.bincount(labels[owners], minlength=max(labels.max() + 1, k))[k:]
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    labels = np.r_[np.arange(k), np.where(sizes >= least, k + ranks, -1)][labels]
    return np.where(labels < 0, voted, labels)


def _staying(scene: Scene, labels: np.ndarray, k: int) -> np.ndarray:
    """Half of the room is for an even sample of the later rows. Half is for the most isolated, among which a
    new group may be gathering.
    """
    arrivals, gaps = scene.arrivals, np.zeros(len(labels))
    gaps[scene.open] = scene.to_fitted.squares[:, 0] * (
        labels[scene.to_fitted.indices[:, 0]] == labels[scene.open]
    )
    lots = arrivals * 0.6180339887498949 % 1  # A row draws the same lot in every batch.
    is_kept, waiting = arrivals == 0, np.flatnonzero((arrivals > 0) & (labels < k))
    by_lot, by_gap = (np.argsort(np.lexsort((lots[waiting], x))) for x in (lots[waiting], -gaps[waiting]))
    is_kept[waiting[np.argsort(np.minimum(by_lot, by_gap), kind="stable")[:_ROOM]]] = True
    for label in range(k, labels.max() + 1):
        members = np.flatnonzero(labels == label)
        is_kept[members[np.argsort(lots[members])[:_FOUNDERS]]] = True
    return is_kept


def _nearest_kept(scene: Scene, labels: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Each node itself if it stays, and otherwise a near one of its cluster that does."""
    nodes, dropped = np.arange(len(labels)), np.flatnonzero(~is_kept)
    near = scene.nearest.indices[np.searchsorted(scene.open, dropped)]
    serves = is_kept[near] & (labels[near] == labels[dropped, None])
    targets, lost = near[np.arange(len(near)), serves.argmax(axis=1)], np.flatnonzero(~serves.any(axis=1))
    for label in np.unique(labels[dropped[lost]]):
        some, members = lost[labels[dropped[lost]] == label], np.flatnonzero(is_kept & (labels == label))
        members = members if len(members) else np.flatnonzero(is_kept)
        members = members[:: -(-len(members) // _ROOM)]
        nearest = Index(scene.points[members]).query(scene.points[dropped[some]], 1)
        targets[some] = members[nearest.indices[:, 0]]
    nodes[dropped] = targets
    return nodes


def _scored(
    clustering: Clustering, grown: _Grown, residuals: np.ndarray, kept: np.ndarray, staying: np.ndarray
) -> Outliers:
    """With the batch's scores. A new cluster's rows are judged among themselves, now and in `predict`."""
    outliers, m = clustering.outliers, clustering.n_nodes
    assert outliers is not None and outliers.scorer is not None
    scorer, labels, owners = outliers.scorer, grown.labels, grown.owners
    fresh, residuals = grown.points[m:], residuals[grown.firsts]
    if len(scorer.points) == m:
        scorer = scorer.grown(fresh, residuals, grown.nearest) if len(fresh) else scorer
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
        limits = with_new_limit(outliers.limits)
        are_out = scores > limits[np.minimum(labels[owners], clustering.n_clusters)]
        flagged = np.r_[clustering.outlier_rows, len(clustering.labels) + np.flatnonzero(are_out)]
    scores = np.r_[np.asarray(outliers.scores), scores].astype(np.float32)
    return Outliers(scores, scorer, outliers.limits, flagged)
