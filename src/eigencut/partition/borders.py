"""Take the winner from the supernodes to the nodes, and redraw its borders there."""

import numpy as np

from eigencut._core.blocks import map_blocks
from eigencut._core.jit import filled, kernel, plain
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.agreement import agreements
from eigencut.partition.families import FAMILIES
from eigencut.partition.measures import Cut
from eigencut.partition.moments import Moments
from eigencut.partition.multilevel import LARGE
from eigencut.partition.refine import by_walks, refine, refine_multilevel

_ROUNDS = 6
_SAME = 0.9  # The adjusted Rand index of partitions that differ only at their borders.
_TRUST = 0.3  # A nat of the Gaussians' log-likelihood, against all of a node's edges.
_MOST_SCORES = 2_000_000  # Points times clusters, on which the Gaussians are tried.
_TAU = 0.02  # Of a mean cluster's volume.
_MOST_WALKED = 16 * LARGE  # Clusters times edges.
_ROUNDING = 1e-9  # Of the weight. With less between the clusters, there is no border.
_BLOCK = 8_192


def redrawn(graph: SparseGraph, cut: Cut, family: str) -> np.ndarray:
    """The nodes' labels, with −1 for those that were set aside."""
    supernodes, k = cut.supernodes, len(cut.sizes)
    labels, tau = supernodes.lifted(cut.labels), _TAU * graph.degrees().sum() / k
    if supernodes.moments is not None:
        trust = _trust(supernodes.moments, labels, cut)
        if trust < 1 and not FAMILIES[family].by_points and cut.on_graph[1] > _ROUNDING:
            # Moving whole groups can reach another partition, which the score has passed over.
            moved = refine_multilevel(graph, labels.copy(), [tau], supernodes.rng(10))[0]
            is_same = agreements([labels], [moved], np.ones(len(labels)))[0, 0] > _SAME
            labels = moved if is_same else refine(graph, labels, tau)[0]
        return _by_votes(graph, supernodes.moments, labels, k, _TRUST * trust)
    aside = labels < 0
    labels = refine(graph, np.where(aside, k, labels), tau)[0]
    labels[aside] = -1
    return by_walks(graph, labels) if k * (len(graph.targets) + len(labels)) <= _MOST_WALKED else labels


def _trust(moments: Moments, labels: np.ndarray, cut: Cut) -> float:
    """From 0 to 1: whether Gaussians give back the labels as well as the edges do.

    Where clusters overlap, the edges draw noisy borders, and Gaussians draw better ones. Around rings they
    draw nonsense.
    """
    matrix, offsets = moments.discriminants(cut.centres, cut.sizes)
    some = slice(None, None, 1 + len(labels) * len(offsets) // _MOST_SCORES)
    wrong = np.mean(
        (moments.points[some] @ matrix.astype(np.float32) + offsets).argmax(axis=1) != labels[some]
    )
    return min(1.0, (cut.on_graph[1] + _ROUNDING) / (wrong + _ROUNDING)) ** 3


def _by_votes(graph: SparseGraph, moments: Moments, labels: np.ndarray, k: int, trust: float) -> np.ndarray:
    """Each node joins the cluster that its neighbours and a Gaussian mixture favour together."""
    for _ in range(_ROUNDS):
        matrix, offsets = moments.discriminants(*moments.centres_of_nodes(labels, k))
        moved = _voted(graph, labels, moments.points, plain(trust * matrix.T, np.float32), trust * offsets)
        moved = np.where(np.bincount(moved, minlength=k)[labels] > 0, moved, labels)
        if np.array_equal(moved, labels) or not np.bincount(moved, minlength=k).all():
            break
        labels = moved
    return labels


def _voted(
    graph: SparseGraph, labels: np.ndarray, points: np.ndarray, directions: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    arrays = graph.starts, graph.targets, graph.weights, graph.degrees(), labels, points, directions, offsets
    return np.concatenate(map_blocks(lambda b: _votes(*arrays, b.start, b.stop), len(labels), _BLOCK))


@kernel
def _votes(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    points: np.ndarray,
    directions: np.ndarray,
    offsets: np.ndarray,
    first: int,
    last: int,
) -> np.ndarray:
    """Of the clusters that a node has an edge to, the one whose share of the edges plus score is highest."""
    chosen, k = np.empty(last - first, np.int32), len(offsets)
    links, touched = filled(np.empty(k), 0), np.empty(k + 1, np.uint32)
    for i in range(first, last):
        count, best, highest, foreign = 0, labels[i], -np.inf, 0
        begin, end = np.uint64(starts[i]), np.uint64(starts[i + 1])
        for edge in range(begin, end):
            foreign |= labels[np.uint32(targets[edge])] ^ best
        for edge in range(begin, end if foreign else begin):
            c = np.uint32(labels[np.uint32(targets[edge])])
            touched[count] = c
            count += (links[c] == 0) & (weights[edge] > 0)
            links[c] += weights[edge]
        for t in range(count):
            c, along = touched[t], np.float32(0)
            for axis in range(points.shape[1]):
                along += points[np.uint64(i), axis] * directions[c, axis]
            score, links[c] = links[c] / degrees[i] + along + offsets[c], 0
            if score > highest:
                best, highest = c, score
        chosen[i - first] = best
    return chosen
