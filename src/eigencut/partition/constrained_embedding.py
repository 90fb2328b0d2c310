"""Look among mixes of the eigenvectors for labels that follow the pairs in whole regions, not row by row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.linalg

from eigencut._core import progress
from eigencut.data.pairs import Pairs
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.graphs.constrained import DETACHED
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Labeler, Partition
from eigencut.solvers.base import Embedding, Options

SPARE_VECTORS = 4
_TWO_CLASS_VECTORS = 16
_STRENGTHS = (0.3, 1.5, 8.0)  # Relative to the largest eigenvalue at hand.
_STIFFNESS = (3.0, 100.0)  # Of a pair, relative to a node's mean degree.


def spare_vectors(labeler: Labeler | None, n_clusters: int, count: int) -> int:
    """Vectors to compute beyond the `count` that the labeller reads, to give the mixes some room.

    A labeller of None is the cut search.
    """
    if labeler is None and n_clusters != 2:
        return 0  # It weighs the pairs itself.
    return max(SPARE_VECTORS, _TWO_CLASS_VECTORS - count if n_clusters == 2 else 0)


def constrained_labels(
    partition: Partition,
    labeler: Labeler | None,
    graph: Graph | None,
    nodes: Nodes,
    embedding: Embedding,
    n_clusters: int,
    count: int,
    options: Options,
) -> Partition:
    """Whichever breaks the fewest pairs: `partition`, or labels from a mix of the embedding's vectors."""
    pairs = nodes.pairs
    assert pairs is not None
    if not (1 < count < embedding.vectors.shape[1] and spare_vectors(labeler, n_clusters, count)):
        return partition
    if graph is not None:
        # A mix could suit an outlier's pairs only by giving it a cluster of its own.
        pairs = pairs.within(graph.degrees() > DETACHED * graph.degrees().mean())
        if not len(pairs.rows()):
            return partition
    # On a graph that is not stored the cut search has only coarse groups, so it loses a tie.
    fewest = pairs.broken(partition.labels) + (labeler is None and not isinstance(graph, SparseGraph))
    if n_clusters == 2 and len(pairs.cannot):
        candidates = _by_sign(embedding, pairs)
    elif labeler is None:
        return partition
    else:
        candidates = (
            labeler(graph, nodes, x, n_clusters, options).labels for x in _turned(embedding, count, pairs)
        )
    while fewest and (labels := next(candidates, None)) is not None:
        if (broken := pairs.broken(labels)) < fewest:
            partition, fewest = Partition(labels), broken
            progress.choice("The eigenvectors were mixed to suit the constraints before labelling.")
    return partition


def _by_sign(embedding: Embedding, pairs: Pairs) -> Iterator[np.ndarray]:
    """Two classes: the sign of the x that minimises x'Lx + μ Σ_must (x_i − x_j)² + μ Σ_cannot (x_i + x_j)².

    Its length is fixed on the constrained nodes alone, so specks elsewhere cannot claim a cluster.
    """
    vectors, eigenvalues = embedding.vectors, embedding.eigenvalues
    must, cannot = (vectors[ends].astype(np.float64) for ends in pairs)
    misfits = np.vstack([must[:, 0] - must[:, 1], cannot[:, 0] + cannot[:, 1]])
    marked = vectors[pairs.rows()].astype(np.float64)
    degree = 1 / np.square(vectors[:, 0], dtype=np.float64).sum()  # The constant vector has x'Dx = 1.
    smoothness = np.diag(eigenvalues + 0.02 * eigenvalues[-1] + 1e-9)
    for stiffness in _STIFFNESS:
        energy = stiffness * degree * misfits.T @ misfits
        energy += smoothness + 1e-12 * energy.trace() * np.eye(len(energy))
        mix = scipy.linalg.eigh(marked.T @ marked, energy)[1][:, -1]
        labels = (vectors @ mix > 0).astype(np.int32)
        if 0 < labels.sum() < len(labels):
            yield labels


def _turned(embedding: Embedding, count: int, pairs: Pairs) -> Iterator[Embedding]:
    """Any number of classes: `count` vectors that minimise x'Lx + α (Σ_must − Σ_cannot) (x_i − x_j)²."""
    vectors, eigenvalues = embedding.vectors[:, 1:], embedding.eigenvalues[1:]
    close, far = (vectors[ends[:, 0]] - vectors[ends[:, 1]] for ends in pairs)
    # Each kind is averaged on its own: most random pairs are cannot-links, which say the least.
    strain = close.T @ close / max(len(close), 1) - far.T @ far / max(len(far), 1)
    strain *= max(eigenvalues[-1], 1e-12) / (2 * np.mean(np.square(vectors)))
    for strength in _STRENGTHS:
        turn = np.eye(len(eigenvalues) + 1, count)
        turn[1:, 1:] = np.linalg.eigh(np.diag(eigenvalues) + strength * strain)[1][:, : count - 1]
        landmarks = None if embedding.landmark_vectors is None else embedding.landmark_vectors @ turn
        yield replace(embedding, vectors=embedding.vectors @ turn, landmark_vectors=landmarks)
