"""Very many rows are represented by a sample, and each row is assigned to its nearest node."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.parts import Array, kept
from eigencut.data.sources import CHUNKS, Block, Source
from eigencut.geometry.coverage import Coverage, Uncovered
from eigencut.geometry.neighbors.closest import Added, Closest
from eigencut.geometry.neighbors.index import Nearest
from eigencut.geometry.outlier_scores import Scorer
from eigencut.geometry.prediction import Vote, tallies

#: Up to this many rows, all are in the graph.
ALL_ROWS = 150_000
SAMPLE_ROWS = 100_000
#: In very few dimensions a smaller sample covers the data as finely.
FLAT_SAMPLE_ROWS = 40_000
_FLAT_DIMENSIONS = 3
_ROWS_PER_CLUSTER = 200
_FEWEST_ROWS = 5_000


def sample_size(n_rows: int, n_dimensions: int, n_clusters: int, n_vectors: int, more: float = 1) -> int:
    """How many rows to put in the graph. It is halved until it fits in half of the free memory."""
    wanted = FLAT_SAMPLE_ROWS if n_dimensions <= _FLAT_DIMENSIONS else int(more * SAMPLE_ROWS)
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
    gaps: Array  # To that node, as `Scorer.gaps` gives them.
    uncovered: Uncovered | None


def assign_to_nearest(
    source: Source, scorer: Scorer, sample: np.ndarray, own: np.ndarray, coverage: Coverage | None
) -> Assigned:
    """One pass, in which each row finds its nearest node. The rows `sample` keep their `own`."""
    # Built as `NearestVote` will build it, so that `predict` gives the fitted rows their own labels.
    return _pass(source, scorer, scorer.closest, coverage, sample, own)


def reassigned(source: Source, first: Assigned, scorer: Scorer) -> Assigned:
    """After nodes were added: a pass that searches those alone, and so costs little more than reading."""
    none = np.empty(0, np.int32)
    second = _pass(source, scorer, Added(scorer.points, scorer.n_added), None, none, none)
    row_to_node = kept(np.where(second.gaps <= first.gaps, second.row_to_node, first.row_to_node))
    return Assigned(row_to_node, kept(np.minimum(first.gaps, second.gaps)), None)


def _pass(source: Source, *shared: object) -> Assigned:
    with progress.stage("all rows"):
        parts = source.blocks.map(_assign, *shared)
        row_to_node, gaps = (
            kept(parts.stack(attrgetter(name), sizes=source.sizes, like=np.empty(0, kind)))
            for name, kind in (("row_to_node", np.int32), ("gaps", np.float32))
        )
        uncovered = [found for found in parts.collect(attrgetter("uncovered")) if found is not None]
    return Assigned(row_to_node, gaps, Uncovered.worst(uncovered) if uncovered else None)


def _assign(
    block: Block,
    scorer: Scorer,
    closest: Closest | Added,
    coverage: Coverage | None,
    sample: np.ndarray,
    own: np.ndarray,
) -> Assigned:
    row_to_node, uncovered, done = np.empty(block.size, np.int32), [], 0
    gaps = np.empty(block.size, np.float32)
    chunks = block.apply(scorer.space.placed)
    while some := list(islice(chunks, CHUNKS)):
        points, residuals = map(np.concatenate, zip(*some, strict=True))
        found, squares = closest.query(points)
        rows = slice(done, done + len(found))
        row_to_node[rows], gaps[rows] = found, scorer.gaps(points, residuals, found, squares)
        if coverage is not None:
            uncovered.append(coverage.uncovered(block.first + done, points, found, squares))
        done += len(found)
    here = slice(*np.searchsorted(sample, [block.first, block.first + block.size]))
    places = sample[here] - block.first
    row_to_node[places], gaps[places] = own[here], -1
    return Assigned(row_to_node, gaps, Uncovered.worst(uncovered) if uncovered else None)


@dataclass(frozen=True, eq=False)
class NearestVote(Vote):
    """A new row gets its nearest node's label, as the fitted rows did. The vote says how sure that is."""

    n_added: int = 0  # The last of the points, which joined the sample later.

    @cached_property
    def _closest(self) -> Closest:
        return Closest(self.points, self.n_added)

    def choose(self, points: np.ndarray, order: np.ndarray) -> np.ndarray:
        return np.argsort(order)[self.labels[self._closest.query(points)[0]]]

    def elected(self, nearest: Nearest) -> np.ndarray:
        return self.labels[nearest.indices[:, 0]]

    def leaves(self, points: np.ndarray, chosen: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        return leaves[self._closest.query(points)[0]]

    def _ballots(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With one more, which gives the nearest node's label the lead."""
        named, shares = super()._ballots(points)
        assigned = self.labels[self._closest.query(points)[0], None]
        own, rival = (shares * (named == assigned)).sum(axis=1), tallies(named, shares * (named != assigned))
        shares = np.column_stack([shares, np.maximum(1.01 * rival.max(axis=1) - own, 0)])
        return np.column_stack([named, assigned]), shares / shares.sum(axis=1, keepdims=True)
