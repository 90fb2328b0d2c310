"""Very many rows are represented by a sample, and each row is assigned to its nearest node."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.parts import Array, kept
from eigencut.data.sources import Block, Source
from eigencut.geometry.coverage import Coverage, Uncovered
from eigencut.geometry.neighbors.closest import Closest
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.outlier_scores import Scorer
from eigencut.geometry.prediction import Vote

#: Up to this many rows, all are in the graph.
ALL_ROWS = 150_000
SAMPLE_ROWS = 100_000
#: In very few dimensions a smaller sample covers the data as finely.
FLAT_SAMPLE_ROWS = 40_000
_FLAT_DIMENSIONS = 3
_ROWS_PER_CLUSTER = 200
_FEWEST_ROWS = 5_000


def sample_size(n_rows: int, n_dimensions: int, n_clusters: int, n_vectors: int) -> int:
    """How many rows to put in the graph. It is halved until it fits in half of the free memory."""
    wanted = FLAT_SAMPLE_ROWS if n_dimensions <= _FLAT_DIMENSIONS else SAMPLE_ROWS
    size = wanted = n_rows if n_rows <= ALL_ROWS else min(n_rows, max(wanted, _ROWS_PER_CLUSTER * n_clusters))
    row_bytes = 1000 + 16 * n_dimensions + 100 * n_vectors
    while size >= 2 * max(_FEWEST_ROWS, 10 * n_clusters) and size * row_bytes > memory.available() / 2:
        size //= 2
    if size < wanted:
        progress.finding(f"Free memory allows a graph of {size:,} rows, in place of {wanted:,}.")
    return size


def choose_rows(n_rows: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """A sample's rows, in rising order."""
    if n_rows > 50 * size or size == n_rows:
        return np.sort(rng.choice(n_rows, size, replace=False))
    chosen = np.zeros(n_rows, bool)  # NumPy would shuffle all the rows' numbers.
    while (missing := size - np.count_nonzero(chosen)) > 0:
        chosen[rng.integers(n_rows, size=missing)] = True
    return np.flatnonzero(chosen)


class Assigned(NamedTuple):
    row_to_node: Array  # Each row's node.
    scores: Array  # Each row's, as an outlier.
    uncovered: Uncovered | None


def assign_to_nearest(
    source: Source, nodes: Nodes, sample: np.ndarray, scorer: Scorer, coverage: Coverage | None = None
) -> Assigned:
    """One pass, in which each row finds its nearest node. The rows `sample` keep their own."""
    own = np.arange(len(sample), dtype=np.int32) if nodes.row_to_node is None else nodes.row_to_node
    with progress.stage("all rows"):
        # Built as `NearestVote` will build it, so that `predict` gives the fitted rows their own labels.
        parts = source.blocks.map(_assign, scorer, scorer.closest, coverage, sample, own)
        row_to_node, scores = (
            kept(parts.stack(attrgetter(name), sizes=source.sizes, like=np.empty(0, kind)))
            for name, kind in (("row_to_node", np.int32), ("scores", np.float32))
        )
        uncovered = [found for found in parts.collect(attrgetter("uncovered")) if found is not None]
    return Assigned(row_to_node, scores, Uncovered.worst(uncovered) if uncovered else None)


def _assign(
    block: Block,
    scorer: Scorer,
    closest: Closest,
    coverage: Coverage | None,
    sample: np.ndarray,
    own: np.ndarray,
) -> Assigned:
    row_to_node, uncovered, done = np.empty(block.size, np.int32), [], 0
    scores = np.empty(block.size, np.float32)
    for points, residuals in block.apply(scorer.space.placed):
        found, squares = closest.query(points)
        row_to_node[done : done + len(found)] = found
        scores[done : done + len(found)] = scorer.beside(points, residuals, found, squares)
        if coverage is not None:
            uncovered.append(coverage.uncovered(block.first + done, points, found, squares))
        done += len(found)
    here = slice(*np.searchsorted(sample, [block.first, block.first + block.size]))
    row_to_node[sample[here] - block.first] = own[here]
    scores[sample[here] - block.first] = scorer.scores[own[here]]
    return Assigned(row_to_node, scores, Uncovered.worst(uncovered) if uncovered else None)


@dataclass(frozen=True, eq=False)
class NearestVote(Vote):
    """A new row gets its nearest node's label, as the fitted rows did. The vote says how sure that is."""

    @cached_property
    def _closest(self) -> Closest:
        return Closest(self.points)

    def choose(self, points: np.ndarray, order: np.ndarray) -> np.ndarray:
        return np.argsort(order)[self.labels[self._closest.query(points)[0]]]

    def leaves(self, points: np.ndarray, chosen: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        return leaves[self._closest.query(points)[0]]

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        votes = super().probabilities(points)
        assigned = np.arange(len(points)), self.choose(points, np.arange(self.n_clusters))
        own = votes[assigned]
        votes[assigned] = 0
        votes[assigned] = np.maximum(own, 1.01 * votes.max(axis=1))
        return votes / votes.sum(axis=1, keepdims=True)
