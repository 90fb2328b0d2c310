"""Lay a graph out in the plane, so that linked nodes lie together.

The forces are those of LargeVis and UMAP, with a Cauchy kernel: a node is pulled to a random neighbour and
pushed from random strangers. All nodes take each step at once, so a step is a few passes over one array.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

_DRAWS = 96  # Of each node's neighbours, by weight.
_FEWEST_STEPS, _MOST_STEPS, _MOST_MOVES = 800, 5_000, 120_000_000
_GATHERING = 0.55  # The first share of the steps, whose single push lets groups pass through each other.
_PUSHES, _PUSH = 5, 1.0
_SOFTENING = 0.1  # Bounds the push between nodes that nearly coincide.
_GRAVITY = 4e-4  # Keeps parts without links in the picture.
_START, _RATE = 4.0, 1.5


def lay_out(graph: sp.csr_array, start: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(n, 2) places, from a rough `start` in any unit. Linked nodes end up about 1 apart."""
    n = len(start)
    # In a random order, the node a fixed number of places further on is a stranger.
    order = rng.permutation(n)
    places = np.argsort(order)
    # The root evens out the weights, or each node would hang on its nearest few alone.
    neighbours = np.ascontiguousarray(places[_drawn_neighbours(graph.sqrt(), rng)[order]].T)
    start = start[order] - np.median(start, axis=0)
    start = np.clip(start / (np.median(np.abs(start)) or 1), -5, 5) + rng.normal(0, 0.01, start.shape)
    points = np.ascontiguousarray(_START * start.T, np.float32)
    steps = int(np.clip(min(2 * n, _MOST_MOVES / n), _FEWEST_STEPS, _MOST_STEPS))
    for step in range(steps):
        rate, has_gathered = _RATE * (1 - step / steps), step > _GATHERING * steps
        gaps = points.take(neighbours[step % _DRAWS], axis=1) - points
        damping = 1 + _squares(gaps)
        # Later a link that stayed long is likely a false one, and pulls less.
        points += gaps * (rate / (damping * np.sqrt(np.sqrt(damping)) if has_gathered else damping))
        twice = np.tile(points, 2)
        for shift in rng.integers(1, max(n, 2), _PUSHES if has_gathered else 1):
            gaps = points - twice[:, shift : shift + n]
            squares = _squares(gaps)
            gaps *= _PUSH * rate / ((_SOFTENING + squares) * (1 + squares))
            points += gaps
        points *= 1 - _GRAVITY * rate
    points = points.T[places].astype(np.float64)
    points -= points.mean(axis=0)
    return points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]  # The long way across, as screens are.


def _squares(gaps: np.ndarray) -> np.ndarray:
    return gaps[0] * gaps[0] + gaps[1] * gaps[1]


def _drawn_neighbours(graph: sp.csr_array, rng: np.random.Generator) -> np.ndarray:
    """For each node, neighbours as often as their weights ask. A node without any gets itself."""
    graph = sp.csr_array(graph + sp.diags_array(1.0 * (graph.sum(axis=1) == 0)), dtype=np.float64)
    n = graph.shape[0]
    ends = np.cumsum(graph.data / np.repeat(graph.sum(axis=1), np.diff(graph.indptr)))
    marks = np.arange(n)[:, None] + (np.arange(_DRAWS) + rng.random((n, 1))) / _DRAWS
    entries = np.searchsorted(ends, marks).clip(graph.indptr[:-1, None], graph.indptr[1:, None] - 1)
    return rng.permuted(graph.indices[entries], axis=1)


def contracted(graph: sp.csr_array, kept: np.ndarray) -> sp.csr_array:
    """The graph between the nodes `kept`, each with the links of the other nodes that are nearest to it."""
    if len(kept) < graph.shape[0]:
        lengths = sp.csr_array(
            (1 / np.maximum(graph.data, 1e-30, dtype=float), graph.indices, graph.indptr), graph.shape
        )
        owners = dijkstra(lengths, indices=kept, min_only=True, return_predecessors=True)[2]
        reached = np.flatnonzero(owners >= 0)
        entries = np.ones(len(reached)), (reached, np.searchsorted(kept, owners[reached]))
        members = sp.csr_array(entries, shape=(graph.shape[0], len(kept)))
        graph = members.T @ graph @ members
    graph = sp.csr_array(graph - sp.diags_array(graph.diagonal()))
    graph.eliminate_zeros()
    return graph
