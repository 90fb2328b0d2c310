"""The default graph."""

from dataclasses import dataclass

import numpy as np

from eigencut.geometry import Geometry
from eigencut.graphs.base import Affinity
from eigencut.graphs.neighbors import check_neighbors, typical
from eigencut.graphs.stored import StoredGraph


@dataclass(frozen=True)
class Adaptive(Affinity):
    n_neighbors: int = 10

    def check(self, n_rows: int) -> None:
        check_neighbors(self.n_neighbors, n_rows)

    def build(self, geometry: Geometry) -> StoredGraph:
        indices, squares = geometry.neighbors(self.n_neighbors)
        reach = squares[:, -1:].copy()
        reach[reach == 0] = typical(reach)
        return StoredGraph.of_neighbors(indices, np.exp(-4 * squares / reach))
