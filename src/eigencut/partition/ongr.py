"""Labels from ONGR's reconstruction, on any graph."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.partition.base import Partition
from eigencut.solvers.base import Embedding, Options
from eigencut.solvers.ongr import ONGR, inverse_root, positive_rotation

_START_ROWS = 2_000
_SETTINGS = ONGR(max_iter=30, tol=1e-4)


class Reconstruction(NamedTuple):
    factor: np.ndarray  # F
    scores: np.ndarray  # G before it is clipped at zero
    objective: list[float]  # Without the constant ‖W‖².


def ongr_labels(
    graph: Graph | None, nodes: Nodes, embedding: Embedding, n_clusters: int, options: Options
) -> Partition:
    """Reconstruct D^(-1/2) W D^(-1/2) as FG', starting from the embedding's vectors."""
    assert graph is not None
    vectors = embedding.vectors * np.sqrt(np.maximum(graph.degrees(), 0))[:, None]
    vectors = vectors @ inverse_root(vectors.T @ vectors)
    rng = options.rng(4)
    few = vectors[rng.permutation(len(vectors))[: max(_START_ROWS, 20 * n_clusters)]]
    # The rows that pivoted QR picks from all stand for any cluster too small for the sample.
    few = np.r_[few, vectors[scipy.linalg.qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]]]
    rotation = positive_rotation(few, n_clusters, options.n_init, rng)
    return Partition(reconstruct(graph, vectors @ rotation, _SETTINGS).scores.argmax(axis=1))


def reconstruct(graph: Graph, factor: np.ndarray, settings: ONGR) -> Reconstruction:
    """ONGR's two updates as written, from F = `factor`. Each step takes two products with the graph."""
    coupling, k, history = settings.coupling, factor.shape[1], list[float]()
    while True:
        scores = (graph.normalized_matmat(factor) + coupling * factor) / (1 + coupling)
        memberships = np.maximum(scores, 0)
        history.append(coupling * k - (1 + coupling) * float(np.vdot(memberships, memberships)))
        if settings.settled(history, k) or len(history) >= settings.max_iter:
            return Reconstruction(factor, scores, history)
        image = graph.normalized_matmat(memberships) + coupling * memberships
        factor = image @ inverse_root(image.T @ image)
