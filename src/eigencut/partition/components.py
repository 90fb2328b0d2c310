"""Where the detached parts of a graph of the user's belong, which its edges cannot say."""

import heapq

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import cdist, squareform

from eigencut._core import progress
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Index
from eigencut.graphs.coarsen import compact
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.supernodes import SMALL, sizeable

_SAMPLE = 2_000


def tiny(graph: SparseGraph, weights: np.ndarray, n_clusters: int) -> np.ndarray:
    """The nodes of components that cost nothing to cut off, and so would use up the clusters."""
    components = graph.components()
    sizes = np.bincount(components, weights * (graph.degrees() > 0))
    kept = sizeable(sizes)
    if kept.sum() != n_clusters > 1:
        kept &= sizes >= min(SMALL * sizes.sum() / n_clusters, sizes.max() / 4)
    return ~kept[components] & (np.sum(kept[components]) >= max(n_clusters, 2))


def group_components(
    components: np.ndarray, small: np.ndarray, n_clusters: int, geometry: Geometry | None
) -> np.ndarray:
    """Labels where the components that are not small are enough: none is split, and near ones are joined."""
    nodes = np.flatnonzero(~small)
    parts = compact(components[nodes])
    sizes = np.bincount(parts)
    groups = np.arange(len(sizes))
    if len(sizes) > n_clusters:
        joined = "The nearest were joined." if geometry else "They were joined into clusters of even size."
        progress.finding(
            f"The graph has {len(sizes):,} sizeable components, more than the {n_clusters} clusters. "
            f"{joined}",
        )
        groups = (
            _packed(sizes, n_clusters)
            if geometry is None
            else _linked(geometry.points[nodes], parts, n_clusters)
        )
    labels = np.full(len(components), -1, np.int32)
    labels[nodes] = groups[parts]
    return labels


def assign_rest(labels: np.ndarray, components: np.ndarray, geometry: Geometry | None) -> np.ndarray:
    """Give each component labelled −1 the cluster of the nearest other point, or else the largest cluster."""
    labels, rest = labels.copy(), labels < 0
    if not rest.any():
        return labels
    parts = compact(components[rest])
    sizes = np.bincount(parts)
    where = (
        f"{rest.sum():,} {'rows' if geometry else 'nodes'} lie in {len(sizes):,} tiny detached component(s)"
    )
    if geometry is None:
        labels[rest] = np.bincount(labels[~rest]).argmax()
        if sizes.max() > 1:
            progress.finding(
                f"{where}. No edge says where they belong: they are in the largest cluster.", warn=True
            )
        return labels
    hosts = np.flatnonzero(~rest)
    hosts = hosts[:: -(-len(hosts) // (3 * _SAMPLE))]
    nearest = Index(geometry.points[hosts]).query(geometry.points[rest], 1)
    order = np.lexsort((nearest.squares[:, 0], parts))
    closest = order[np.cumsum(sizes) - sizes]
    labels[rest] = labels[hosts[nearest.indices[closest, 0]]][parts]
    progress.finding(f"{where}, perhaps outliers. Each joined its nearest cluster.")
    return labels


def _packed(sizes: np.ndarray, n_clusters: int) -> np.ndarray:
    groups, loads = np.empty(len(sizes), np.int32), [(0, cluster) for cluster in range(n_clusters)]
    for part in np.argsort(-sizes, kind="stable"):
        load, groups[part] = loads[0]
        heapq.heapreplace(loads, (load + sizes[part], int(groups[part])))
    return groups


def _linked(points: np.ndarray, parts: np.ndarray, n_clusters: int) -> np.ndarray:
    """Average linkage on the gaps between components, measured on a sample of each."""
    sizes = np.bincount(parts)
    taken = np.minimum(sizes, max(3, _SAMPLE // len(sizes)))
    order, firsts = np.argsort(parts, kind="stable"), np.cumsum(sizes) - sizes
    picks = [
        first + np.arange(count) * size // count
        for first, count, size in zip(firsts, taken, sizes, strict=True)
    ]
    sample, starts = points[order[np.concatenate(picks)]], np.cumsum(taken) - taken
    gaps = np.minimum.reduceat(np.minimum.reduceat(cdist(sample, sample), starts, axis=0), starts, axis=1)
    return cut_tree(linkage(squareform(gaps, checks=False), "average"), n_clusters)[:, 0]
