"""A fit that starts from earlier clusters, changes them only on strong evidence, and inherits their ids."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.cluster.identity import Identity
from eigencut.cluster.lasting import edits
from eigencut.cluster.lasting.matching import Earlier
from eigencut.cluster.lasting.revision import listed_changes, passed_on, regrouped
from eigencut.cluster.results import Clustering
from eigencut.cluster.routes import Labelled, enforced
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.graphs.coarsen import compact
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition
from eigencut.partition.consensus import Opinions, largest, overlaps
from eigencut.partition.ranking import Span

_SURE = 0.9  # The chance, among the candidates, at which clusters are merged or split.
_DOUBTED = 0.5  # Times the support of a step that only the number of clusters may force.
_INERTIA = 0.25  # Of a known node's links: what another cluster must lead by.
_ROUNDS = 3


def continued(result: Labelled, earlier: Earlier) -> Labelled:
    """The earlier clusters, with the changes that the fresh `result` makes and its candidates agree on."""
    state, fresh, who = result.state, result.partition.labels, earlier.who
    nodes, span = state.nodes, state.plan.span
    if nodes.source is not None:  # Its method labels the rows by a rule of its own.
        return result
    rows = slice(None) if nodes.node_to_row is None else nodes.node_to_row
    labels, is_seen = earlier.labels[rows], earlier.is_seen[rows]
    if earlier.matched_by == "position" and isinstance(state.graph, SparseGraph):
        _require_same_order(state.graph, labels, fresh)
    labels = _with_new_groups(labels, fresh, is_seen, len(who.ids))
    ids = np.r_[who.ids, np.full(len(labels), -1)][np.unique(labels)]
    labels = compact(labels)
    if not earlier.stands:
        is_free, is_named = ~np.isin(ids, who.shaped), np.isin(ids, list(who.named))
        labels = _regrouped(labels, fresh, _opinions(result), is_free, is_named, span)
    if not span.least <= (k := int(labels.max()) + 1) <= span.most:
        if not earlier.stands:
            return result
        progress.finding(
            f"Edits and new rows have led to {k:,} cluster(s), and those stay. For another number, give a "
            f"{option('n_clusters')} that the previous model did not have."
        )
        result = result._replace(found=None)  # Its candidates answer another question.
    if isinstance(state.graph, SparseGraph):
        labels = _settled(state.graph, labels, is_seen)
    if overlaps(labels, fresh).nnz == k == result.n_clusters:
        return result
    return result._replace(partition=enforced(state, Partition(labels), k), n_clusters=k)


def _opinions(result: Labelled) -> Opinions:
    if result.found is None:
        return Opinions.only(result.partition.labels)
    opinions = Opinions.of(result.found)
    return opinions if result.searched is None else opinions._replace(groups=opinions.groups[result.searched])


def _require_same_order(graph: SparseGraph, labels: np.ndarray, fresh: np.ndarray) -> None:
    """On nodes in another order, the earlier clusters hold hardly more of the links than chance would."""
    seen = np.flatnonzero(labels >= 0)
    links = graph.tocsr()[seen][:, seen].tocoo()

    def assortativity(labels: np.ndarray) -> float:
        one, other = labels[seen][links.row], labels[seen][links.col]
        if len(np.unique(one)) < 2:
            return np.nan
        shares = links.data / links.data.sum(dtype=float)
        chance = np.square(np.bincount(one, shares)).sum()
        return (shares[one == other].sum() - chance) / (1 - chance)

    if assortativity(labels) < assortativity(fresh) / 3:
        raise InputError(
            "The previous model's clusters do not fit this graph. Nodes without names are matched by "
            "position, so the earlier ones must come first, in their order."
        )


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
    labels: np.ndarray,
    fresh: np.ndarray,
    opinions: Opinions,
    is_free: np.ndarray,
    is_named: np.ndarray,
    span: Span,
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

    weight = 1.0 if len(partitions) > 1 else _DOUBTED  # A lone answer agrees with itself.
    steps = []  # Each has its support, its change to the count, its nodes, and their new cluster.
    for part, home in enumerate(homes):
        if is_free[home] and part != heirs[home] and 2 * counts[home, part] > fresh_sizes[part]:
            members = piece(home, part)
            support = 1 - together(members, piece(home, heirs[home]))
            steps.append((weight * support, 1, members, k + part))
    for cluster, heir in enumerate(heirs):
        host = homes[heir]
        if host != cluster and is_free[[cluster, host]].all() and 2 * counts[cluster, heir] > sizes[cluster]:
            support = together(piece(cluster, heir), piece(host, heir))
            support *= _DOUBTED if is_named[[cluster, host]].any() else 1  # The user tells them apart.
            steps.append((weight * support, -1, np.flatnonzero(labels == cluster), host))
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
    heir_ids = np.where(np.isin(who.ids, ids), who.ids, np.where(is_present, ids[heirs], -1))
    ids = result.who.ids
    shaped = tuple(id for id in who.shaped if id in ids)
    result = replace(result, identity=Identity(ids, passed_on(who, ids, origins), next_id, shaped))
    if result.predictor is None or result.node_points is not None:
        targets = heir_ids[earlier.targets]
        for to in np.unique(targets):
            result = edits.moved(result, earlier.moved[targets == to], to) if to in result.who.ids else result
    changes = listed_changes(who.ids, result.who.ids, np.array(result.report.cluster_sizes), origins)
    result = replace(result, identity=replace(result.who, changes=changes))
    if result.n_clusters != k:
        return result
    report = replace(result.report, runners_up=clustering.report.runners_up)
    return replace(result, alternatives=clustering.alternatives, report=report)
