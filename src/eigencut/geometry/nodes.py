"""The nodes of a graph, and how they stand for the user's rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencut._core.parts import Array
from eigencut.data.pairs import Pairs
from eigencut.data.sources import Source
from eigencut.geometry.base import Geometry
from eigencut.geometry.outlier_scores import Scorer


@dataclass(frozen=True, eq=False)
class Nodes:
    count: int
    geometry: Geometry | None = None  # None for a precomputed graph.
    row_pairs: Pairs | None = None
    row_to_node: Array | None = None  # Where rows were merged or sampled.
    node_to_row: np.ndarray | None = None  # With `row_to_node`: the row that each node is.
    sampled: bool = False  # Whether some rows are only assigned to their nearest node.
    source: Source | None = None  # All rows, where the method solves on them and the nodes are a sample.
    scored: tuple[Scorer, Array] | None = None  # With the rows' gaps, where one pass over them had to do.

    merged: bool = False  # Whether near-copies share a node.

    @classmethod
    def of(cls, geometry: Geometry, pairs: Pairs | None = None) -> "Nodes":
        """A node for each point."""
        return cls(len(geometry), geometry, pairs)

    @cached_property
    def pairs(self) -> Pairs | None:
        """In node numbers."""
        pairs = self.row_pairs
        return pairs if pairs is None or self.row_to_node is None else pairs.renumbered(self.row_to_node)

    @property
    def located(self) -> Geometry:
        """The geometry, for a step that the plan allows only on points."""
        assert self.geometry is not None
        return self.geometry

    @property
    def weights(self) -> np.ndarray:
        """The equal rows behind each node."""
        weights = None if self.geometry is None else self.geometry.weights
        return np.ones(self.count) if weights is None else weights
