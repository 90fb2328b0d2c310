"""Find an earlier model's rows, or its nodes, among those of a new fit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eigencut._core.blocks import map_blocks
from eigencut._core.errors import InputError
from eigencut.cluster.identity import Identity
from eigencut.cluster.lasting.update import placed, updated
from eigencut.cluster.results import Clustering
from eigencut.data.checks import Matrix
from eigencut.data.dataset import Dataset
from eigencut.data.sources import Source
from eigencut.data.tables.recipe import Recipe
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.prediction import are_fitted
from eigencut.geometry.sampling import NearestVote

_SAME_ROWS = 0.95  # Of the first rows. If so many are predicted as they were labelled, they are those rows.
_ROUNDING = 1e-11  # A squared distance, relative to the points' squared lengths.
_BLOCK = 16_384


class Earlier(NamedTuple):
    """What an earlier model says of the rows of a new fit."""

    who: Identity
    labels: np.ndarray  # Its clusters' numbers. Higher ones are new groups, and −1 is unknown.
    is_seen: np.ndarray
    moved: np.ndarray  # Rows that the user placed,
    targets: np.ndarray  # and their clusters' numbers.
    matched_by: str = "point"  # Or "name", or "position".
    n_clusters: Any = None  # Its setting.
    has_weights: bool = False
    stands: bool = False  # Whether its clusters stay as they are, whatever number the new fit searches for.


def node_keys(dataset: Dataset) -> np.ndarray | None:
    """A hash of each node's name, if the names tell the nodes apart."""
    if dataset.ids is None or not dataset.ids.is_unique:
        return None
    return pd.util.hash_array(dataset.ids.to_numpy(object), categorize=False)


def earlier_nodes(clustering: Clustering, n_rows: int, keys: np.ndarray | None = None) -> Earlier:
    """Where rows cannot be placed, as in a network: by name if both have names, and otherwise by position."""
    known, who = np.asarray(clustering.labels), clustering.who
    if keys is not None and clustering.keys is not None:
        places, matched_by = pd.Index(keys).get_indexer(pd.Index(clustering.keys)), "name"
        if (places < 0).all():
            raise InputError("No node of this graph has the name of one of the previous model's.")
    elif n_rows < len(known):
        raise InputError(
            f"The previous model has {len(known):,} nodes, and this graph {n_rows:,}. Nodes without names "
            "are matched by position, so the earlier ones must come first, in their order."
        )
    else:
        places, matched_by = np.arange(len(known)), "position"
    labels, moved = np.full(n_rows, -1), who.moved_rows[places[who.moved_rows] >= 0]
    labels[places[places >= 0]] = known[places >= 0]
    return Earlier(who, labels, labels >= 0, places[moved], known[moved], matched_by)


def earlier_rows(clustering: Clustering, table: Matrix | Source, recipe: Recipe | None) -> Earlier:
    """The rows may come in any order, and earlier ones may be missing."""
    predictor, points, who = clustering.predictor, clustering.node_points, clustering.who
    assert predictor is not None
    labels, known = np.array(predictor.labels(table), np.intp), np.asarray(clustering.labels)
    is_seen, n, none = np.zeros(len(labels), bool), len(known), np.empty(0, np.intp)
    is_aligned = bool(len(labels) >= n and np.mean(labels[:n] == known) >= _SAME_ROWS)
    if points is None:
        is_seen[:n] = is_aligned
        return Earlier(who, labels, is_seen, none, none)
    stacked, owners = placed(predictor, table, recipe), clustering.owners
    if is_aligned:  # Past the first rows' labels, some of their points must be the same too.
        probed = np.arange(0, n, -(-n // 2_000))
        gaps = np.square(stacked[probed, :-1] - points[owners[probed]]).sum(axis=1)
        chance = np.square(stacked[probed, :-1] - points[np.roll(owners[probed], 1)]).sum(axis=1)
        is_aligned = bool(np.mean(gaps < chance) > 0.75)
    if is_aligned:
        is_seen[:n] = True
    else:
        nearest = Index(points).query(np.ascontiguousarray(stacked[:, :-1]), 2)
        is_seen = are_fitted(nearest)
        labels[is_seen] = clustering.node_labels[nearest.indices[is_seen, 0]]
    if not is_seen.all():
        bare = replace(clustering, levels=None, outliers=None, trust=None)
        labels[~is_seen] = updated(bare, stacked[~is_seen], 1).labels[n:]
    places = _moved_places(clustering, points, stacked[:, :-1], is_aligned) if len(who.moved_rows) else none
    return Earlier(who, labels, is_seen, places[places >= 0], known[who.moved_rows[places >= 0]])


def _moved_places(
    clustering: Clustering, points: np.ndarray, rows: np.ndarray, is_aligned: bool
) -> np.ndarray:
    """Where among `rows` each row is that the user placed, or −1."""
    moved, owners = clustering.who.moved_rows, clustering.owners
    limit, n = _ROUNDING * np.vecdot(points, points).max(), min(len(owners), len(rows))

    def are_at(some: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        return np.square(some - points[nodes]).sum(axis=1) <= limit

    in_place = np.flatnonzero(
        np.concatenate(map_blocks(lambda x: are_at(rows[:n][x], owners[:n][x]), n, _BLOCK))
    )
    places = np.where(np.isin(moved, in_place), moved, -1)
    is_sought = (places < 0) & _have_points(clustering, moved)
    if len(nodes := np.unique(owners[moved[is_sought]])):
        index = Index(points[nodes])

        def node_of(block: slice) -> np.ndarray:
            nearest = nodes[index.query(np.ascontiguousarray(rows[block]), 1).indices[:, 0]]
            return np.where(are_at(rows[block], nearest), nearest, -1)

        found = np.concatenate([node_of(slice(x, x + _BLOCK)) for x in range(0, len(rows), _BLOCK)])
        found[places[places >= 0]] = -1
        # Of equal rows, as many are moved as were before.
        places[is_sought] = np.r_[np.flatnonzero(found >= 0), -1][
            _numbered(found[found >= 0]).get_indexer(_numbered(owners[moved[is_sought]]))
        ]
    if is_aligned:  # Without its point, a row has only its number, which a deletion before it would shift.
        is_whole = len(np.unique(owners[in_place])) == len(points)
        is_unshifted = is_whole | (moved < in_place.max(initial=0))
        places = np.where((places < 0) & is_unshifted & ~np.isin(moved, places), moved, places)
    return places


def _have_points(clustering: Clustering, moved: np.ndarray) -> np.ndarray:
    """Which of these rows lie at their nodes. In a sample, the node may be any of the rows behind it."""
    owners, is_own = clustering.owners, clustering.own_rows
    if clustering.predictor is not None and isinstance(clustering.predictor.classifier, NearestVote):
        return is_own[moved] & (np.bincount(owners, is_own)[owners[moved]] == 1)
    return is_own[moved]


def _numbered(nodes: np.ndarray) -> pd.MultiIndex:
    """Each with the number of times that it came before."""
    return pd.MultiIndex.from_arrays([nodes, pd.Series(nodes).groupby(nodes).cumcount()])
