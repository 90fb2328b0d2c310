"""Small groups of rows that stand apart, of which a uniform sample holds too few to make a cluster."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut.geometry.base import Geometry
from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.outliers import CoverageScore

_NEIGHBORS = 10
#: A sample needs this many distinct rows before it has neighbourhoods to speak of.
FEWEST_KINDS = _NEIGHBORS + 2
_MOST_UNCOVERED = 2048
_SMALLEST_GROUP = FEWEST_KINDS  # Fewer distinct rows cannot hold their own neighbours, and are outliers.
_ROWS_PER_GROUP = 64
_CLEAR = 4  # Times the volume of a node's neighbourhood, within which a clump is part of its cluster.
_STRAYS = 0.2  # Of a group: its own rows that none of the others has as a neighbour.


class Uncovered(NamedTuple):
    """Rows that the sample stands for worst."""

    rows: np.ndarray
    scores: np.ndarray
    points: np.ndarray

    @classmethod
    def worst(cls, found: list["Uncovered"]) -> "Uncovered":
        rows, scores, points = (np.concatenate(field) for field in zip(*found, strict=True))
        kept = np.lexsort((rows, -scores))[:_MOST_UNCOVERED]
        return cls(rows[kept], scores[kept], points[kept])


class Coverage:
    """For a sample with very few kinds of row: every other kind is worth having."""

    def uncovered(
        self, first_row: int, points: np.ndarray, nodes: np.ndarray, squares: np.ndarray
    ) -> Uncovered:
        """Those among a chunk's points, given their nearest nodes and the squared distances to them."""
        rows = np.flatnonzero(squares)
        return Uncovered(first_row + rows, squares[rows], points[rows])

    def missed_rows(self, uncovered: Uncovered, geometry: Geometry) -> np.ndarray:
        """Rows to add to the sample."""
        return uncovered.rows[distinct_rows(uncovered.points).firsts]


class GroupCoverage(Coverage):
    """For any other sample: only whole groups of badly covered rows are worth having."""

    def __init__(self, geometry: Geometry, n_rows: int) -> None:
        nearest = geometry.neighbors(_NEIGHBORS)
        self._scores = CoverageScore(nearest)
        own_scores = self._scores(np.arange(len(geometry)), nearest.squares[:, 0])
        share = np.clip(_MOST_UNCOVERED / n_rows, 1e-3, 1)
        self._threshold = np.quantile(own_scores, 1 - share, method="lower")
        reach = _CLEAR ** (2 / geometry.points.shape[1]) * nearest.squares[:, -1]
        self._reach = np.where(own_scores > self._threshold, -1, reach)

    def uncovered(
        self, first_row: int, points: np.ndarray, nodes: np.ndarray, squares: np.ndarray
    ) -> Uncovered:
        scores = self._scores(nodes, squares)
        rows = np.flatnonzero(scores > self._threshold)
        return Uncovered(first_row + rows, scores[rows], points[rows])

    def missed_rows(self, uncovered: Uncovered, geometry: Geometry) -> np.ndarray:
        """Some rows of each group that would be a component of its own in the sample's graph."""
        firsts = distinct_rows(uncovered.points).firsts
        rows, points, n = uncovered.rows[firsts], uncovered.points[firsts], len(firsts)
        found = [rows[:0]]
        if n < _SMALLEST_GROUP:
            return found[0]
        mutual = Index(points).neighbors(_NEIGHBORS)
        links = np.ones(mutual.indices.size), mutual.indices.ravel(), _NEIGHBORS * np.arange(n + 1)
        # A stray row may reach into a group, which does not reach back.
        groups = connected_components(sp.csr_array(links, shape=(n, n)), connection="strong")[1]
        sampled = geometry.index.query(points, _NEIGHBORS + 2)
        for group in np.flatnonzero(np.bincount(groups) >= _SMALLEST_GROUP):
            members = np.flatnonzero(groups == group)
            near, squares = sampled.indices[members], sampled.squares[members]
            # A clump in a large cluster is within reach of well covered nodes or, in a tail, has other
            # uncovered rows within its own width.
            width = 4 * points[members].var(axis=0).sum()
            around = np.sum(Index(points[members]).query(points, 1).squares <= width)
            if np.all(squares > self._reach[near]) and around <= (1 + _STRAYS) * len(members):
                members = members[squares[:, 0] > 0]  # The others are nodes already.
                found.append(np.sort(rows[members])[:: 1 + len(members) // _ROWS_PER_GROUP])
        return np.concatenate(found)
