"""k-means on the rows of the embedding, restarted where it is cheap."""

import numpy as np

from eigencut._core.jit import plain
from eigencut.geometry.neighbors.centres import best_kmeans, lloyd
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import LinearRule
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Graph
from eigencut.partition.base import Partition
from eigencut.solvers.base import Embedding, Options

_SAMPLE = 2_000


def kmeans_labels(
    graph: Graph | None, nodes: Nodes, embedding: Embedding, n_clusters: int, options: Options
) -> Partition:
    """Restart `n_init` times on the landmarks' rows, or on a sample, then run once on all from the best."""
    rows = plain(unit_rows(embedding.vectors), np.float32)
    rng = options.rng(3)
    if embedding.landmark_vectors is not None and len(embedding.landmark_vectors) >= 10 * n_clusters:
        few = plain(unit_rows(embedding.landmark_vectors), np.float32)
    else:
        few = rows[rng.choice(len(rows), min(len(rows), max(_SAMPLE, 20 * n_clusters)), replace=False)]
    start = best_kmeans(few, n_clusters, options.n_init, rng).centres
    centres, labels, _ = lloyd(rows, start, steps=100, tolerance=1e-5)
    centres = centres.astype(np.float64)
    return Partition(labels, LinearRule(plain(centres.T), -0.5 * np.square(centres).sum(axis=1)))
