"""A fit that starts from earlier clusters, changes them only on strong evidence, and inherits their ids."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from eigencut._core.errors import InputError
from eigencut.cluster.identity import Identity
from eigencut.cluster.lasting import edits
from eigencut.cluster.lasting.revision import listed_changes, passed_on, regrouped
from eigencut.cluster.lasting.update import placed, updated
from eigencut.cluster.results import Clustering
from eigencut.cluster.routes import Labelled, enforced
from eigencut.data.checks import Matrix
from eigencut.data.sources import Source
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.geometry.prediction import are_fitted
from eigencut.graphs.coarsen import compact
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition
from eigencut.partition.consensus import Opinions, largest, overlaps
from eigencut.partition.ranking import Span

_SAME_ROWS = 0.95  # Of the first rows. If so many are predicted as they were labelled, they are those rows.
_SURE = 0.9  # The chance, among the candidates, at which clusters are merged or split.
_INERTIA = 0.25  # Of a known node's links: what another cluster must lead by.
_ROUNDS = 3


class Earlier(NamedTuple):
    """What an earlier model says of the rows of a new fit."""

    who: Identity
    labels: np.ndarray  # Its clusters' numbers. Higher ones are new groups, and −1 is unknown.
    is_seen: np.ndarray
    moved: np.ndarray  # Rows that the user placed.
    n_clusters: Any = None  # Its setting.


def earlier_nodes(clustering: Clustering, n_rows: int) -> Earlier:
    """Where rows cannot be placed, as in a network, the first are taken to be the earlier ones."""
    known = np.asarray(clustering.labels)
    if n_rows < len(known):
        raise InputError(
            f"The previous model has {len(known):,} nodes, and this graph {n_rows:,}. Nodes are matched by "
            "position, so the earlier ones must come first, in their order."
        )
    labels = np.r_[known, np.full(n_rows - len(known), -1)]
    return Earlier(clustering.who, labels, labels >= 0, clustering.who.moved_rows)


def earlier_rows(clustering: Clustering, table: Matrix | Source) -> Earlier:
    """The rows may come in any order, and earlier ones may be missing."""
    predictor, points, who = clustering.predictor, clustering.node_points, clustering.who
    assert predictor is not None
    labels, known = np.array(predictor.labels(table), np.intp), np.asarray(clustering.labels)
    stacked = None if points is None else placed(predictor, table)
    is_seen, moved, n = np.zeros(len(labels), bool), np.empty(0, np.intp), len(known)
    is_aligned = len(labels) >= n and np.mean(labels[:n] == known) >= _SAME_ROWS
    if points is not None and stacked is not None:
        # Past the first rows' labels, some of their points must be the same too.
        probed = np.arange(0, n, -(-n // 2_000)) if is_aligned else np.arange(0)
        owners = np.arange(n) if clustering.row_to_node is None else np.asarray(clustering.row_to_node)
        gaps = np.square(stacked[probed, :-1] - points[owners[probed]]).sum(axis=1)
        chance = np.square(stacked[probed, :-1] - points[np.roll(owners[probed], 1)]).sum(axis=1)
        is_aligned = is_aligned and np.mean(gaps < chance) > 0.75
        if not is_aligned:
            nearest = Index(points).query(np.ascontiguousarray(stacked[:, :-1]), 2)
            is_seen, nodes = are_fitted(nearest), nearest.indices[:, 0]
            labels[is_seen] = clustering.node_labels[nodes[is_seen]]
            moved = np.flatnonzero(is_seen & np.isin(nodes, owners[who.moved_rows]))
    if is_aligned:
        is_seen[:n], moved = True, who.moved_rows
        labels[moved] = known[moved]
    if stacked is not None and not is_seen.all():
        bare = replace(clustering, levels=None, outliers=None, trust=None)
        labels[~is_seen] = updated(bare, stacked[~is_seen], 1).labels[n:]
    return Earlier(who, labels, is_seen, moved)


def continued(result: Labelled, earlier: Earlier, span: Span) -> Labelled:
    """The earlier clusters, with the changes that the fresh `result` makes and its candidates agree on."""
    state, fresh, k = result.state, result.partition.labels, len(earlier.who.ids)
    nodes = state.nodes
    if nodes.source is not None:  # Its method labels the rows by a rule of its own.
        return result
    rows = slice(None) if nodes.node_to_row is None else nodes.node_to_row
    labels, is_seen = earlier.labels[rows], earlier.is_seen[rows]
    labels = _with_new_groups(labels, fresh, is_seen, k)
    is_free = np.r_[~np.isin(earlier.who.ids, earlier.who.shaped), np.ones(len(labels), bool)]
    is_free = is_free[np.unique(labels)]
    labels = compact(labels)
    is_searched = result.found is not None and result.searched is None
    opinions = Opinions.of(result.found) if result.found and is_searched else Opinions.only(fresh)
    labels = _regrouped(labels, fresh, opinions, is_free, span)
    if not span.least <= labels.max() + 1 <= span.most:
        return result
    if isinstance(state.graph, SparseGraph):
        labels = _settled(state.graph, labels, is_seen)
    if overlaps(labels, fresh).nnz == labels.max() + 1 == result.n_clusters:
        return result
    k = int(labels.max()) + 1
    return result._replace(partition=enforced(state, Partition(labels), k), n_clusters=k)


def _with_new_groups(labels: np.ndarray, fresh: np.ndarray, is_seen: np.ndarray, k: int) -> np.ndarray:
    """A node of no known cluster, or of a mere remnant of one, goes where its fresh cluster does."""
    sizes, seen = (np.bincount(labels + 1, x, k + 1) for x in (None, is_seen))
    labels = np.where(((sizes < SMALLEST_GROUP) & (seen == 0))[labels + 1], -1, labels)
    known, count = labels >= 0, fresh.max() + 1
    homes = labels.max() + 1 + np.arange(count)
    if known.any():
        is_old = ~_are_recent(fresh, known)
        homes[is_old] = largest(overlaps(fresh[known], labels[known]))[np.flatnonzero(is_old)]
    return np.where(known, labels, homes[fresh])


def _are_recent(labels: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """The clusters with less than a third of their due share of the earlier rows."""
    return np.bincount(labels, is_seen) < np.bincount(labels) * is_seen.mean() / 3


def _regrouped(
    labels: np.ndarray, fresh: np.ndarray, opinions: Opinions, is_free: np.ndarray, span: Span
) -> np.ndarray:
    """Split and merge as `fresh` does: where that is sure, and then as far as the span demands."""
    table, partitions = overlaps(labels, fresh), opinions.of_nodes()
    heirs, homes, k = largest(table), largest(table.T.tocsr()), table.shape[0]
    sizes, fresh_sizes, counts = np.bincount(labels), np.bincount(fresh), table.toarray()

    def together(one: np.ndarray, other: np.ndarray) -> float:
        """The chance that a candidate has most of each in the same cluster."""
        same = [np.bincount(x[one]).argmax() == np.bincount(x[other]).argmax() for x in partitions]
        return float(opinions.chances @ same)

    def piece(cluster: int, part: int) -> np.ndarray:
        return np.flatnonzero((labels == cluster) & (fresh == part))

    steps = []  # Each has its support, its change to the count, its nodes, and their new cluster.
    for part, home in enumerate(homes):
        if is_free[home] and part != heirs[home] and 2 * counts[home, part] > fresh_sizes[part]:
            members = piece(home, part)
            steps.append((1 - together(members, piece(home, heirs[home])), 1, members, k + part))
    for cluster, heir in enumerate(heirs):
        host = homes[heir]
        if host != cluster and is_free[[cluster, host]].all() and 2 * counts[cluster, heir] > sizes[cluster]:
            support = together(piece(cluster, heir), piece(host, heir))
            steps.append((support, -1, np.flatnonzero(labels == cluster), host))
    steps.sort(key=lambda step: -step[0])
    taken = [step[0] >= _SURE for step in steps]
    count = k + sum(step[1] for step, is_taken in zip(steps, taken, strict=True) if is_taken)
    for number in sorted(range(len(steps)), key=lambda x: abs(steps[x][0] - _SURE)):
        change = -steps[number][1] if taken[number] else steps[number][1]
        if count < span.least if change > 0 else count > span.most:
            taken[number], count = not taken[number], count + change
    result, names = labels.copy(), np.arange(k + len(homes))
    for (_, change, members, target), is_taken in zip(steps, taken, strict=True):
        if is_taken and change > 0:
            result[members] = target
        elif is_taken:
            names[names == names[labels[members[0]]]] = names[target]
    return compact(names[result])


def _settled(graph: SparseGraph, labels: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """Nodes follow their neighbours, the known ones reluctantly. No cluster is left with less than half."""
    n, sizes = len(labels), np.bincount(labels)
    links = graph.tocsr() + sp.diags_array(graph.degrees() * _INERTIA * is_seen + 1e-30)
    start = labels
    for _ in range(_ROUNDS):
        labels = largest(links @ overlaps(np.arange(n), labels))
        is_eroded = 2 * np.bincount(start, labels == start) < sizes
        labels = np.where(is_eroded[start], start, labels)
    return labels.astype(np.int32)


def inherited(clustering: Clustering, earlier: Earlier, rejoins: bool = False) -> Clustering:
    """Each cluster takes the id and the name of the largest earlier one that mostly went to it.

    With `rejoins`, for labels that `continued` could not change, the parts of a merged cluster are one again.
    """
    who, labels, k = earlier.who, np.asarray(clustering.labels), clustering.n_clusters
    known = (earlier.labels >= 0) & (earlier.labels < len(who.ids))
    is_new = _are_recent(labels, earlier.is_seen) | (2 * np.bincount(labels, known) < np.bincount(labels))
    # Rows that were only guessed into a cluster do not speak for it against those that were in it.
    weights = np.where(earlier.is_seen, 1, 1 / len(labels))[known]
    table = sp.csr_array((weights, (earlier.labels[known], labels[known])), (len(who.ids), k))
    heirs, homes, shares = largest(table), largest(table.T.tocsr()), table.max(axis=1).toarray().ravel()
    guessed = np.bincount(earlier.labels[known], minlength=len(who.ids))
    is_present = (table.sum(axis=1) >= 1) | (guessed >= SMALLEST_GROUP)
    is_present &= (shares >= 1) | (2 * np.bincount(labels, known) >= np.bincount(labels))[heirs]
    ids, next_id = np.empty(k, np.intp), who.next_id
    origins: dict[int, tuple[str, tuple[int, ...]]] = {}
    for cluster in range(k):
        sources = np.flatnonzero(is_present & (heirs == cluster))
        if sources := who.ids[sources[np.argsort(-shares[sources], kind="stable")]].tolist():
            ids[cluster] = sources[0]
            if len(sources) > 1:
                origins[sources[0]] = "merged", tuple(sources)
            continue
        parent = int(who.ids[homes[cluster]])
        if rejoins and parent in who.shaped and not is_new[cluster]:
            ids[cluster] = parent
            continue
        ids[cluster], next_id = next_id, next_id + 1
        origins[ids[cluster].item()] = ("new", ()) if is_new[cluster] else ("split", (parent,))
        if not is_new[cluster]:
            origins.setdefault(parent, ("split", (parent,)))
    result = regrouped(clustering, ids, {id: ("kept", (x,)) for x, id in enumerate(ids.tolist())})
    ids = result.who.ids
    shaped = tuple(id for id in who.shaped if id in ids)
    result = replace(result, identity=Identity(ids, passed_on(who, ids, origins), next_id, shaped))
    if result.predictor is None or result.node_points is not None:
        targets = earlier.labels[earlier.moved]
        for target in np.unique(targets):
            to = who.ids[target] if who.ids[target] in result.who.ids else None
            result = result if to is None else edits.moved(result, earlier.moved[targets == target], to)
    changes = listed_changes(who.ids, result.who.ids, np.array(result.report.cluster_sizes), origins)
    return replace(result, identity=replace(result.who, changes=changes))
