"""Weighted sums of graphs on the same nodes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut._core.blocks import each
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs.base import Graph, Square
from eigencut.graphs.sparse import SparseGraph


class Layers:
    """Graphs on the same nodes. Each is reduced once for a given Z, however many sums of them are solved."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self.graphs = graphs
        self.coding: Coding | None = None
        self.reduced: list[Any] = []  # For each graph, Z'LZ and Z'DZ under `coding`.

    def reduce(self, coding: Coding) -> None:
        self.coding, self.reduced = coding, list(each(lambda graph: graph.reduce(coding), self.graphs))

    def reduced_sum(self, factors: np.ndarray) -> tuple[Square, Square]:
        laplacian, mass = (
            sum(c * pair[side] for c, pair in zip(factors, self.reduced, strict=True)) for side in (0, 1)
        )
        return laplacian, mass

    def weighted(self, factors: np.ndarray) -> Graph:
        """Stored graphs give a stored sum, on which the cut search and the graph's own landmarks work."""
        stored = all(isinstance(graph, SparseGraph) for graph in self.graphs)
        return SparseSum(self, factors) if stored else WeightedSum(self, factors)


class WeightedSum(Graph):
    """Σ c_j W_j, for graphs of any kind."""

    def __init__(self, layers: Layers, factors: np.ndarray) -> None:
        self._layers, self._factors = layers, factors
        self._terms = [(float(c), graph) for c, graph in zip(factors, layers.graphs, strict=True) if c > 0]
        self.n_nodes = layers.graphs[0].n_nodes
        self.tolerance = max(graph.tolerance for graph in layers.graphs)

    def _sum(self, part: Callable[[Any], Any]) -> Any:
        return sum(factor * part(graph) for factor, graph in self._terms)

    @cached_property
    def _degrees(self) -> np.ndarray:
        return self._sum(lambda graph: graph.degrees())

    def matmat(self, values: np.ndarray) -> np.ndarray:
        return self._sum(lambda graph: graph.matmat(values))

    def project(self, coding: Coding) -> Square:
        return self._sum(lambda graph: graph.project(coding))

    def reduce(self, coding: Coding) -> tuple[Square, Square]:
        if coding is self._layers.coding:
            return self._layers.reduced_sum(self._factors)
        return super().reduce(coding)

    def rows(self, nodes: np.ndarray) -> sp.csr_array:
        return self._sum(lambda graph: graph.rows(nodes))


class SparseSum(WeightedSum, SparseGraph):
    """Σ c_j W_j of stored graphs. Its entries are added up when a stage reads them, which LLL does not."""

    coarser = None
    matmat, project, rows = SparseGraph.matmat, SparseGraph.project, SparseGraph.rows

    @cached_property
    def _whole(self) -> SparseGraph:
        total = self._sum(SparseGraph.tocsr)
        total.eliminate_zeros()
        return SparseGraph.of_matrix(total)

    starts = property(lambda self: self._whole.starts)
    targets = property(lambda self: self._whole.targets)
    weights = property(lambda self: self._whole.weights)

    @cached_property
    def _components(self) -> np.ndarray:
        joined = any(not term.components().any() for _, term in self._terms)
        return np.zeros(self.n_nodes, np.int32) if joined else self._whole.components()
