"""How the clusters lie: their typical rows, and the links within and between them."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut.explanation.fitted import Fitted
from eigencut.explanation.groups import Groups, leaders, membership, ratio
from eigencut.geometry.neighbors.index import Index

NEIGHBOURS = 10
_SAMPLE = 10_000
_TYPICAL, _NEAREST = 5, 3


@dataclass(frozen=True)
class Neighbourhood:
    typical: list[np.ndarray]  # For each group, rows. The outliers' are the most outlying.
    nearest: list[np.ndarray]  # For each group, other groups.
    links: sp.csr_array | None  # Cluster by cluster: a network's weight, or the count of nearest neighbours.
    n_rows: int  # That were looked at.

    @property
    def leaving(self) -> np.ndarray:
        """The share of each cluster's links that lead to another."""
        assert self.links is not None
        totals = self.links.sum(axis=1)
        return ratio(totals - self.links.diagonal(), totals)


def survey(fitted: Fitted, groups: Groups) -> Neighbourhood:
    found = _of_points(fitted, groups) if fitted.network is None else _of_network(fitted.network, groups)
    if groups.n_clusters < len(groups):
        rows = np.flatnonzero(groups.codes == groups.n_clusters)
        if (scores := getattr(fitted.model, "outlier_scores_", None)) is not None:
            rows = rows[np.argsort(-np.asarray(scores[rows]), kind="stable")]
        found.typical.append(rows[:_TYPICAL])
        found.nearest.append(np.empty(0, int))
    return found


def centrality(fitted: Fitted, groups: Groups, rows: np.ndarray) -> np.ndarray:
    """Higher for the more typical of these rows, which rise."""
    if fitted.network is not None:
        return _inner_weights(fitted.network, groups.codes)[rows]
    points, codes = fitted.points(rows), groups.codes[rows]
    points = fitted.vectors(rows, groups.n_clusters) if points is None else points
    return _closeness(points, codes, len(groups))[0]


def _inner_weights(network: sp.csr_array, codes: np.ndarray) -> np.ndarray:
    edges = network.tocoo()
    return np.bincount(edges.row, edges.data * (codes[edges.row] == codes[edges.col]), len(codes))


def _closeness(points: np.ndarray, codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """How near each point lies to its group's mean, and the means."""
    means = membership(codes, count) @ points / np.maximum(np.bincount(codes, minlength=count), 1)[:, None]
    return -np.square(points - means[codes]).sum(axis=1), means


def _of_network(network: sp.csr_array, groups: Groups) -> Neighbourhood:
    """Central nodes have the most weight within their cluster."""
    codes, k = groups.codes, groups.n_clusters
    inner = _inner_weights(network, codes)
    members = membership(codes, len(groups))[:k]
    links = sp.csr_array(members @ network @ members.T)
    nearest = []
    for group in range(k):
        weights = links[[group]].toarray()[0] * (np.arange(k) != group)
        best = np.argsort(-weights, kind="stable")[:_NEAREST]
        nearest.append(best[weights[best] > 0])
    return Neighbourhood(leaders(codes, inner, len(groups), _TYPICAL)[:k], nearest, links, len(codes))


def _of_points(fitted: Fitted, groups: Groups) -> Neighbourhood:
    """Typical rows lie nearest the mean. Near clusters hold many neighbours, or else have a near mean."""
    k, rows = groups.n_clusters, groups.sample(_SAMPLE)[0]
    rows = fitted.distinct(rows[groups.codes[rows] < k])
    codes, own = groups.codes[rows], fitted.points(rows)
    points = fitted.vectors(rows, k) if own is None else own
    closeness, means = _closeness(points, codes, k)
    typical = [rows[best] for best in leaders(codes, closeness, k, _TYPICAL)]
    links = None
    if own is not None and len(rows) > 1:  # Among the eigenvectors, any clusters look apart.
        found = Index(points).neighbors(min(NEIGHBOURS, len(rows) - 1)).indices
        # A small cluster has too few rows to fill the list, however far apart it lies.
        row, rank = np.nonzero(np.arange(found.shape[1]) < np.maximum(np.bincount(codes) - 1, 1)[codes, None])
        links = sp.csr_array((np.ones(len(row)), (codes[row], codes[found[row, rank]])), shape=(k, k))
    nearest = []
    for group in range(k):
        shared = np.zeros(k) if links is None else links[[group]].toarray()[0]
        order = np.lexsort((np.square(means - means[group]).sum(axis=1), -shared))
        nearest.append(order[order != group][:_NEAREST])
    return Neighbourhood(typical, nearest, links, len(rows))
