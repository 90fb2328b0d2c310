"""What the edges cannot decide: where detached parts of a graph belong."""

import heapq

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import cdist, squareform

from eigencut._core import progress
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Index
from eigencut.partition.pieces import compact

_SAMPLE = 2_000


def group_components(
    components: np.ndarray, crumbs: np.ndarray, n_clusters: int, geometry: Geometry | None
) -> np.ndarray:
    """Labels where the components that are not crumbs are enough: none is split, and near ones are joined."""
    nodes = np.flatnonzero(~crumbs)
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
    labels = np.zeros(len(components), np.int32)
    labels[nodes] = groups[parts]
    return labels


def adopt_strays(
    labels: np.ndarray, strays: np.ndarray, components: np.ndarray, geometry: Geometry | None
) -> None:
    """Give each stray component the cluster of the nearest other point, or else the largest cluster."""
    if not strays.any():
        return
    parts = compact(components[strays])
    sizes = np.bincount(parts)
    where = (
        f"{strays.sum():,} {'rows' if geometry else 'nodes'} lie in {len(sizes):,} tiny detached component(s)"
    )
    if geometry is None:
        labels[strays] = np.bincount(labels[~strays]).argmax()
        if sizes.max() > 1:
            progress.finding(
                f"{where}. No edge says where they belong: they are in the largest cluster.", warn=True
            )
        return
    hosts = np.flatnonzero(~strays)
    hosts = hosts[:: -(-len(hosts) // (3 * _SAMPLE))]
    nearest = Index(geometry.points[hosts]).query(geometry.points[strays], 1)
    order = np.lexsort((nearest.squares[:, 0], parts))
    closest = order[np.cumsum(sizes) - sizes]
    labels[strays] = labels[hosts[nearest.indices[closest, 0]]][parts]
    progress.finding(f"{where}, perhaps outliers. Each joined its nearest cluster.")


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
