"""A weighted sum of graphs on the same nodes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.graphs.base import Graph, Square
from eigencut.graphs.stored import StoredGraph
from eigencut.landmarks.coding import Coding


class WeightedSum(Graph):
    """Σ c_j W_j, for graphs of any kind."""

    def __init__(self, graphs: Sequence[Graph], factors: np.ndarray) -> None:
        self._terms = [(float(c), graph) for c, graph in zip(factors, graphs, strict=True) if c > 0]
        self.n_nodes = graphs[0].n_nodes
        self.tolerance = max(graph.tolerance for graph in graphs)

    def _sum(self, part: Callable[[Graph], Any]) -> Any:
        return sum(factor * part(graph) for factor, graph in self._terms)

    @cached_property
    def _degrees(self) -> np.ndarray:
        return self._sum(lambda graph: graph.degrees())

    def degrees(self) -> np.ndarray:
        return self._degrees

    def matmat(self, values: np.ndarray) -> np.ndarray:
        return self._sum(lambda graph: graph.matmat(values))

    def project(self, coding: Coding) -> Square:
        return self._sum(lambda graph: graph.project(coding))

    def rows(self, nodes: np.ndarray) -> sp.csr_array:
        return self._sum(lambda graph: graph.rows(nodes))


def weighted_sum(graphs: Sequence[Graph], factors: np.ndarray) -> Graph:
    """Stored graphs give a stored sum, on which the cut search and the graph's own landmarks work."""
    stored = [graph for graph in graphs if isinstance(graph, StoredGraph)]
    if len(stored) < len(graphs):
        return WeightedSum(graphs, factors)
    total: sp.csr_array = sum(factor * graph.tocsr() for factor, graph in zip(factors, stored, strict=True))
    total.eliminate_zeros()
    return StoredGraph.of_matrix(total)
