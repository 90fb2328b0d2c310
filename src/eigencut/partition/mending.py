"""Join the pieces of a large cluster. No one resolution both keeps it whole and parts small ones from it."""

from functools import cache

import numpy as np

from eigencut.graphs.coarsen import compact, contract
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.mixture import linear_rule, means_of

_TRIED = 5  # Of the thickest borders. If none of them runs through one Gaussian, thinner ones hardly do.
_RIDGE = 1e-4  # Of the mean variance, for directions in which the points do not vary.


def mended(graph: SparseGraph, labels: np.ndarray, sample: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Touching clusters are joined where one Gaussian is likelier than several, but two are always left.

    `points` lie at the nodes `sample`. Label 0 is for nodes of no cluster, and stays so.
    """
    sampled, between = labels[sample], contract(graph, labels)
    pieces = names = np.arange(between.n_nodes)

    @cache
    def gain(one: tuple[int, ...], other: tuple[int, ...]) -> float:
        rows = np.isin(sampled, one + other)
        return _gain_as_one(points[rows], np.isin(sampled[rows], other).astype(np.intp))

    while names.max() > 2:
        links = contract(between, names).tocsr().tocoo()
        volumes, kept = links.sum(axis=1), (links.row > 0) & (links.row < links.col)
        ends = np.c_[links.row, links.col][kept]
        thickest = ends[np.argsort(-links.data[kept] / volumes[ends].min(axis=1), kind="stable")[:_TRIED]]
        gains = [gain(*(tuple(pieces[names == end]) for end in pair)) for pair in thickest]
        if max(gains, default=0) <= 0:
            break
        one, other = thickest[np.argmax(gains)]
        names = compact(np.where(names == other, one, names))
    # Real clusters fit badly too within a graph's noisy borders. So each whole must also beat straight ones.
    for name in np.flatnonzero(np.bincount(names) > 1):
        rows = names[sampled] == name
        inside, own = points[rows], compact(sampled[rows])
        if _gain_as_one(inside, compact(linear_rule(inside, own, int(own.max()) + 1)(inside))) < 0:
            names = np.where(names == name, len(pieces) + pieces, names)
    return compact(names)[labels]


def _gain_as_one(points: np.ndarray, labels: np.ndarray) -> float:
    """The log-likelihood a point of one Gaussian, less that of the labels and Gaussians of one covariance.

    It is 0.19 for the halves of a Gaussian, and 0 for two that lie three deviations apart.
    """
    sizes = np.bincount(labels)
    if not sizes.all() or not 1 < len(sizes) < len(points):
        return 0.0
    ridge = (_RIDGE * points.var(axis=0).mean() or 1.0) * np.eye(points.shape[1])

    def spread(groups: np.ndarray) -> float:
        residuals = points - means_of(points, groups)[0][groups]
        return np.linalg.slogdet(residuals.T @ residuals / (len(points) - groups.max() - 1) + ridge)[1] / 2

    return float(spread(labels) - spread(0 * labels) - sizes @ np.log(sizes / len(points)) / len(points))
