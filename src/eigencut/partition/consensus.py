"""How far other likely partitions, a node's neighbours and its place bear out its cluster."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from eigencut._core.blocks import map_blocks
from eigencut.graphs.coarsen import compact
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.search import Found

_HEARD = 16  # Candidates. The others have little chance.
_SOFTER = 0.25  # A power of the chances: with other rows, the scores would differ too.
_CLOSED = 0.98  # Of a cluster's weight. With more inside, no fit would join it to another.
#: Log-odds of staying in a refit: a constant, then weights for the three kinds of `evidence`.
#: `python -m benchmarks.lasting --refits` compares the result with real refits.
_WEIGHTS = np.array([-1.0, 0.5, 1.5, 9.0])


class Opinions(NamedTuple):
    """The likeliest candidates of a search."""

    groups: np.ndarray  # Each node's supernode, or −1.
    partitions: np.ndarray  # (c, supernodes)
    chances: np.ndarray

    @classmethod
    def of(cls, found: Found) -> "Opinions":
        if (ranking := found.ranking) is None or found.chance < 0.5:
            return cls.only(found.labels)
        best = np.argsort(-ranking.chances, kind="stable")[:_HEARD]
        partitions = np.array([ranking.pool.cuts[x].labels for x in best])
        chances = ranking.chances[best] ** _SOFTER
        return cls(ranking.pool.supernodes.groups, partitions, chances / chances.sum())

    @classmethod
    def only(cls, labels: np.ndarray) -> "Opinions":
        return cls(labels, np.arange(labels.max() + 1)[None], np.ones(1))

    def of_nodes(self) -> list[np.ndarray]:
        return [np.append(labels, labels.max() + 1)[self.groups] for labels in self.partitions]


def overlaps(one: np.ndarray, other: np.ndarray, weights: np.ndarray | None = None) -> sp.csr_array:
    """The contingency table of two labelings."""
    return sp.csr_array((np.ones(len(one)) if weights is None else weights, (one, other)))


def largest(table: sp.csr_array) -> np.ndarray:
    """The column of each row's largest entry, or 0 for an empty row."""
    cells, best = table.tocoo(), np.zeros(table.shape[0], np.intp)
    order = np.lexsort((-cells.col, cells.data))
    best[cells.row[order]] = cells.col[order]
    return best


def judged(
    graph: SparseGraph, points: np.ndarray | None, labels: np.ndarray, opinions: Opinions, whole: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's confidence, and each cluster's stability. No refit would divide the clusters `whole`."""
    if len(whole) == 1:
        return np.ones(len(labels), np.float32), np.ones(1)
    found, stability = evidence(graph, points, labels, opinions, whole)
    return expit(_WEIGHTS[0] + found @ _WEIGHTS[1:]).astype(np.float32), stability


def evidence(
    graph: SparseGraph, points: np.ndarray | None, labels: np.ndarray, opinions: Opinions, whole: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each node: the log-odds that a candidate keeps it with its cluster, the share of its neighbourhood
    in that cluster, and its silhouette. For each cluster: its expected Jaccard index with its best match.
    """
    n, k, degrees = len(labels), len(whole), np.maximum(graph.degrees(), 1e-300)
    sources = graph.sources
    is_inside = labels[sources] == labels[graph.targets]

    def around(values: np.ndarray) -> np.ndarray:
        return np.bincount(sources, graph.weights * is_inside * values[graph.targets], n) / degrees

    inside, sizes = around(np.ones(n)), np.bincount(labels, minlength=k)
    is_closed = np.bincount(labels, inside * degrees, k) > _CLOSED * np.bincount(labels, degrees, k)
    staying, stability = np.zeros(n), np.zeros(k)
    for other, chance in zip(opinions.of_nodes(), opinions.chances, strict=True):
        other = np.unique(
            other.astype(np.int64) * (k + 1) + (labels + 1) * is_closed[labels], return_inverse=True
        )[1]
        homes = largest(overlaps(other, labels))
        other = compact(np.where(whole[homes], len(homes) + homes, np.arange(len(homes))))[other]
        cells, best = overlaps(labels, other).tocoo(), np.zeros(k)
        jaccard = cells.data / (sizes[cells.row] + np.bincount(other)[cells.col] - cells.data)
        np.maximum.at(best, cells.row, jaccard)
        stability += chance * best
        staying += chance * (largest(cells.tocsr())[labels] == other)
    near = (inside + around(inside)) / 2
    apart = np.zeros(n) if points is None else _silhouettes(points, labels, sizes)
    if np.any(apart < 0):  # Around rings and spirals it says nothing, and then disagrees with the edges.
        apart *= min(1.0, np.mean(1 - inside) / np.mean(apart < 0))
    return np.column_stack([logit(0.01 + 0.98 * staying), near, apart]), stability.clip(0, 1)


def _silhouettes(points: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """With root mean square distances, which follow from each cluster's mean and spread."""
    members = sp.csr_array((1 / sizes[labels], (labels, np.arange(len(labels)))), (len(sizes), len(labels)))
    means, lengths = members @ points, np.einsum("ij,ij->i", points, points, dtype=np.float64)
    spreads = np.where(sizes > 0, members @ lengths, np.inf)

    def block(rows: slice) -> np.ndarray:
        distances = np.sqrt(np.maximum(lengths[rows, None] + spreads - 2 * points[rows] @ means.T, 1e-30))
        own = np.arange(len(distances)), labels[rows]
        within, distances[own] = distances[own], np.inf
        between = np.minimum(distances.min(axis=1), 1e30)
        return (between - within) / np.maximum(between, within)

    return np.concatenate(map_blocks(block, len(labels), max(1, 2**20 // len(sizes))))
