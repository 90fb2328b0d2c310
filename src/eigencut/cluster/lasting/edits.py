"""The user's corrections: rename, merge, split and move."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.cluster.confidence import prepared_links, prepared_points
from eigencut.cluster.lasting.revision import regrouped, require_points, revised
from eigencut.cluster.plan import span_of
from eigencut.cluster.results import Clustering
from eigencut.geometry.distinct import distinct_rows
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import by_size
from eigencut.partition.kinship import kinship, without_small
from eigencut.partition.ranking import Span
from eigencut.partition.search import search


def renamed(clustering: Clustering, names: Any) -> Clustering:
    if not hasattr(names, "items"):
        raise InputError('rename takes a mapping from ids to names, such as {0: "Billing"}.')
    who, found = clustering.who, list(clustering.who.names)
    for id, name in names.items():
        if not isinstance(name, str | None):
            raise InputError(f"A name must be text, or None for no name. Cluster {id} was given {name!r}.")
        found[who.place(id)] = str(name or "").strip()
    return replace(clustering, identity=replace(who, names=tuple(found)))


def merged(clustering: Clustering, groups: Iterable[Any]) -> Clustering:
    """Each of `groups` lists ids that become one."""
    who, sizes = clustering.who, clustering.report.cluster_sizes
    ids, origins = who.ids.copy(), {}
    for group in groups:
        is_list = isinstance(group, Iterable) and not isinstance(group, str | Mapping)
        places = sorted({who.place(id) for id in group} if is_list else (), key=lambda x: (-sizes[x], x))
        if len(places) < 2:
            raise InputError(f"merge takes two or more different ids, such as [3, 7], not {group!r}.")
        ids[places] = who.ids[places[0]]
        origins[int(ids[places[0]])] = "merged", tuple(who.ids[places].tolist())
    return _shaped(regrouped(clustering, ids, origins), origins)


def split(
    clustering: Clustering, id: Any, n_clusters: Any, graph: SparseGraph | None, least_rows: int
) -> Clustering:
    """By the default's search, on the cluster's own points or links. The largest part keeps the id."""
    who, labels, node_labels = clustering.who, np.asarray(clustering.labels), clustering.node_labels
    rows = np.flatnonzero(labels == (place := who.place(id)))
    owners = clustering.owners[rows]
    nodes = np.union1d(owners, np.flatnonzero(node_labels == place))
    if clustering.predictor is None and clustering.points is None:
        if graph is None:
            raise InputError("split needs the graph, and this model does not hold it. Fit the model again.")
        links, points, count = graph.tocsr()[nodes][:, nodes], None, len(nodes)
        if not links.nnz:
            raise InputError(f"Cluster {id} has no links inside, so nothing says how to split it.")
    else:
        points = require_points(clustering, "split")[nodes]
        count = len(distinct_rows(points).firsts)
    least, most = span_of(n_clusters, np.iinfo(np.int32).max)
    if most < 2:
        raise InputError("A split needs n_clusters of at least 2.")
    if (least := max(least, 2)) > count:
        raise InputError(f"Cluster {id} has {count:,} distinct row(s), too few for {least:,} parts.")
    weights = (
        np.ones(len(rows)) if clustering.weights is None or least_rows == 1 else clustering.weights[rows]
    )
    too_small = InputError(
        f"Found no {least:,} parts of cluster {id} with at least {least_rows:,} rows each. "
        "Ask for fewer, or lower min_cluster_size."
    )
    if (most := min(most, count, int(weights.sum() // least_rows))) < least:
        raise too_small
    with progress.recording():
        prepared = (
            prepared_links(SparseGraph.of_matrix(links), 0)
            if points is None
            else prepared_points(points, least if least == most else None, 0)
        )
        parts = search(prepared, Span(least, most)).labels
    within = np.arange(len(nodes)) if prepared.nodes.row_to_node is None else prepared.nodes.row_to_node
    sizes = np.bincount(parts[within][np.searchsorted(nodes, owners)], weights, parts.max() + 1)
    if least_rows > 1 and sizes.min() < least_rows:
        parts = without_small(kinship(prepared.graph, prepared.nodes, parts), sizes, least_rows, most)[parts]
        if parts.max() + 1 < least:
            raise too_small
    parts = parts[within]
    of_rows, k = parts[np.searchsorted(nodes, owners)], int(parts.max()) + 1
    ids = np.r_[int(id), who.next_id + np.arange(k - 1)][np.argsort(by_size(of_rows, k))]
    row_ids, node_ids, own = who.ids[labels], who.ids[node_labels], node_labels[nodes] == place
    row_ids[rows], node_ids[nodes[own]] = ids[of_rows], ids[parts[own]]
    origins = dict.fromkeys(ids[np.unique(of_rows)].tolist(), ("split", (int(id),)))
    return _shaped(revised(clustering, row_ids, node_ids, origins), origins)


def moved(clustering: Clustering, rows: Any, to: Any) -> Clustering:
    who, labels = clustering.who, np.asarray(clustering.labels)
    place, rows = who.place(to), _row_numbers(rows, len(labels))
    if clustering.predictor is not None:
        require_points(clustering, "move")
    row_ids, node_ids = who.ids[labels], who.ids[clustering.node_labels]
    row_ids[rows] = to
    # Outliers alone keep no cluster alive.
    flagged = np.setdiff1d(clustering.outlier_rows, rows)
    emptied = np.setdiff1d(who.ids[labels[rows]], np.delete(row_ids, flagged))
    row_ids[np.isin(row_ids, emptied)] = to
    # A node goes where half of its own rows do. A later row that only borrows it has no say.
    owners, is_own = clustering.owners, clustering.own_rows
    nodes = np.unique(owners[rows[is_own[rows]]])
    nodes = nodes[
        2 * np.bincount(owners, is_own & (row_ids == to))[nodes] >= np.bincount(owners, is_own)[nodes]
    ]
    if (
        added := clustering.added
    ) is not None:  # No update may drop these nodes, or give them to a new cluster.
        is_moved = np.isin(len(clustering.vectors) + np.arange(len(added.rows)), nodes)
        clustering = replace(clustering, added=replace(added, is_open=added.is_open & ~is_moved))
    node_ids[nodes] = to
    if (outliers := clustering.outliers) is not None and outliers.limits is not None:
        scorer = outliers.scorer
        if scorer is not None and len(scorer.points) == len(node_ids):
            scores = scorer.scores.copy()
            scores[nodes] = np.minimum(scores[nodes], outliers.limits[place])
            scorer = replace(scorer, scores=scores)
        outliers = replace(outliers, scorer=scorer, flagged=flagged)
    identity = replace(who, moved=np.union1d(who.moved_rows, rows))
    return revised(replace(clustering, outliers=outliers, identity=identity), row_ids, node_ids, {})


def _row_numbers(rows: Any, n_rows: int) -> np.ndarray:
    given = np.atleast_1d(np.asarray(list(rows) if isinstance(rows, set) else rows))
    if given.dtype == bool and given.shape == (n_rows,):
        return np.flatnonzero(given)
    if given.ndim > 1 or (given.size and given.dtype.kind not in "iu"):
        raise InputError(f"rows must be row numbers, or one True or False for each of the {n_rows:,} rows.")
    if len(wrong := given[(given < -n_rows) | (given >= n_rows)]):
        raise InputError(f"There is no row {wrong[0]}. The rows are numbered from 0 to {n_rows - 1:,}.")
    return given.astype(np.intp) % n_rows


def _shaped(clustering: Clustering, ids: Iterable[int]) -> Clustering:
    who = clustering.who
    return replace(clustering, identity=replace(who, shaped=tuple(sorted({*who.shaped, *ids}))))
