"""Small, well-separated groups of nodes, found by a sweep from each eigenvector's peak.

k-means pieces have blurred borders, and a few stray nodes are enough to hide a group of ten.
"""

import numpy as np

from eigencut._core.blocks import each
from eigencut._core.jit import kernel
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.separation import SMALLEST_GROUP


def find_pockets(graph: SparseGraph, vectors: np.ndarray, largest: int) -> np.ndarray:
    """For each node, the number of its pocket, or 0. A pocket has at most `largest` nodes."""
    pockets = np.zeros(graph.n_nodes, np.int32)
    if not SMALLEST_GROUP < largest < graph.n_nodes:
        return pockets

    def pocket(column: int) -> np.ndarray:
        vector = vectors[:, column].copy()
        depths = -vector if vector.max() > -vector.min() else vector
        nodes = np.argpartition(depths, largest)[:largest]
        nodes = nodes[np.argsort(depths[nodes], kind="stable")]
        conductances = _sweep(graph.starts, graph.targets, graph.weights, graph.degrees(), nodes)
        size = SMALLEST_GROUP + int(conductances[SMALLEST_GROUP - 1 :].argmin())
        # A sweep that is best near its end met no valley, and only ran out of nodes.
        return nodes[: size if size < 0.8 * largest else 0]

    found = each(pocket, range(vectors.shape[1]))
    for number, nodes in enumerate(sorted(found, key=len, reverse=True), 1):
        pockets[nodes] = number
    return pockets


@kernel
def _sweep(
    starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, degrees: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """cut / volume of every leading part of `nodes`."""
    taken, conductances = np.zeros(len(degrees), np.bool_), np.empty(len(nodes))
    cut = volume = 0.0
    for place in range(len(nodes)):
        i = nodes[place]
        for edge in range(starts[i], starts[i + 1]):
            if targets[edge] != i:
                cut += -weights[edge] if taken[targets[edge]] else weights[edge]
        taken[i], volume = True, volume + degrees[i]
        conductances[place] = cut / volume if volume > 0 else 1.0
    return conductances
