"""Give a finished clustering other labels, and keep all of its parts in step."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from eigencut._core.errors import InputError
from eigencut.cluster.alternatives import Alternative
from eigencut.cluster.confidence import Trust
from eigencut.cluster.identity import Change, Identity
from eigencut.cluster.results import Clustering
from eigencut.geometry.prediction import Merged, Predictor, Vote

#: For each id that changes: how, and the ids that it comes from, of which the first passes on its settings.
Origins = Mapping[int, tuple[str, tuple[int, ...]]]


def require_points(clustering: Clustering, action: str) -> np.ndarray:
    if (points := clustering.node_points) is None:
        raise InputError(
            f"{action} needs the coordinates of the fitted rows. A published method keeps none in a file "
            "from an older eigencut, or for very many rows. Fit again with the default method, and this "
            "model as the previous one."
        )
    return points


def regrouped(clustering: Clustering, ids: np.ndarray, origins: Origins) -> Clustering:
    """Each cluster takes its entry of `ids`. A published method's rule for new rows still serves."""
    rows, nodes = ids[np.asarray(clustering.labels)], ids[clustering.node_labels]
    result, predictor = revised(clustering, rows, nodes, origins), clustering.predictor
    if predictor is None or isinstance(predictor.classifier, Vote):
        return result
    rule, groups = predictor.classifier, np.searchsorted(result.who.ids, ids)[np.argsort(predictor.order)]
    merged = Merged(rule.rule, groups[rule.groups]) if isinstance(rule, Merged) else Merged(rule, groups)
    predictor = Predictor(predictor.space, merged, np.arange(result.n_clusters))
    return replace(result, predictor=predictor, points=clustering.points)


def revised(clustering: Clustering, rows: np.ndarray, nodes: np.ndarray, origins: Origins) -> Clustering:
    """With these ids for the rows and the nodes. Outliers stay outliers, and the nodes vote on new rows."""
    who, ids = clustering.who, np.flatnonzero(np.bincount(rows))
    places = np.full(max(ids[-1], nodes.max()) + 1, -1)
    places[ids] = np.arange(k := len(ids))
    labels, nodes = places[rows], places[nodes]
    if (nodes < 0).any():  # Their cluster has lost its last row.
        nodes = np.where(nodes < 0, clustering.of_nodes(labels), nodes)
    changed = [origins.get(id, ("kept", (id,))) for id in ids.tolist()]
    parents = np.array([np.searchsorted(who.ids, earlier[0]) if earlier else -1 for _, earlier in changed])
    sizes, outliers = np.bincount(labels), clustering.outliers
    if outliers is not None and outliers.limits is not None:
        flagged, limits = clustering.outlier_rows, with_new_limit(outliers.limits)
        loosest = [limits[np.searchsorted(who.ids, x)].max() if x else limits[-1] for _, x in changed]
        outliers = replace(outliers, limits=np.array(loosest, np.float32), flagged=flagged)
        sizes = sizes - np.bincount(labels[flagged], minlength=k)
    predictor, trust, levels = clustering.predictor, clustering.trust, clustering.levels
    if predictor is not None and (points := clustering.node_points) is not None:
        voters = predictor.classifier if isinstance(predictor.classifier, Vote) else Vote(points, nodes, k)
        predictor = Predictor(
            predictor.space, replace(voters, labels=nodes.astype(np.int32), n_clusters=k), np.arange(k)
        )
    if trust is not None:
        own = np.bincount(nodes, trust.confidence, k) / np.maximum(np.bincount(nodes, minlength=k), 1)
        trust = Trust(trust.confidence, np.where(parents < 0, own, trust.stability[parents]))
    identity = replace(
        who,
        ids=ids,
        names=passed_on(who, ids, origins),
        next_id=max(who.next_id, int(ids[-1]) + 1),
        shaped=tuple(id for id in who.shaped if id in ids),
        changes=listed_changes(who.ids, ids, sizes, origins),
    )
    return replace(
        clustering,
        labels=labels,
        n_clusters=k,
        predictor=predictor,
        points=None,
        report=replace(clustering.report, n_rows=len(labels), cluster_sizes=sizes.tolist(), runners_up=[]),
        # The search's scores were of other labels.
        alternatives=clustering.alternatives
        and (Alternative(k, None, clustering.alternatives[0].family, 1.0),),
        levels=levels and levels.around(clustering.node_labels, nodes, k),
        outliers=outliers,
        identity=identity,
        trust=trust,
    )


def with_new_limit(limits: np.ndarray) -> np.ndarray:
    """The clusters' limits for outliers, and last that of a new cluster, which takes what is typical."""
    return np.append(limits, np.median(limits))


def passed_on(who: Identity, ids: np.ndarray, origins: Origins) -> tuple[str, ...]:
    """The names of these ids. A merged cluster has that of its largest part that had one."""
    names = who.named
    for id, (change, earlier) in origins.items():
        if change == "merged":
            names[id] = next((names[x] for x in earlier if x in names), "")
    return tuple(names.get(id, "") for id in ids.tolist())


def listed_changes(
    before: np.ndarray, ids: np.ndarray, sizes: np.ndarray, origins: Origins
) -> tuple[Change, ...]:
    changes = []
    for id, size in zip(ids.tolist(), sizes.tolist(), strict=True):
        change, earlier = origins.get(id, ("kept", (id,)))
        changes.append(Change(id, change, int(size), earlier))
    gone = set(before.tolist()).difference(*(x.earlier for x in changes))
    return tuple(sorted([*changes, *(Change(id, "gone", 0, (id,)) for id in gone)], key=lambda x: x.cluster))
