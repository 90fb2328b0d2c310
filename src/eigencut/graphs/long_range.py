"""The default graph with a few weak links to farther neighbours."""

from dataclasses import dataclass

import numpy as np

from eigencut.geometry.base import Geometry
from eigencut.graphs.adaptive import NEIGHBORS, Adaptive
from eigencut.graphs.sparse import SparseGraph

REACH = 100
_FAR_SHARE = 0.1  # Of a node's degree: enough to break ties, and too little to move a real border.


@dataclass(frozen=True)
class LongRange(Adaptive):
    """Among many more tight groups than clusters, near neighbours do not tell which groups belong together.

    A dozen of the neighbours up to rank `reach` do, and they only double the edges.
    """

    reach: int = REACH

    def build(self, geometry: Geometry) -> SparseGraph:
        indices = geometry.neighbors(self.reach).indices
        ranks = np.unique(np.linspace(self.count(geometry), indices.shape[1] - 1, NEIGHBORS).astype(int))
        near = super().build(geometry)
        far = SparseGraph.of_neighbors(indices[:, ranks], np.ones((len(indices), len(ranks)))).balanced()
        return SparseGraph.of_matrix(near.tocsr() + far.scaled(np.sqrt(_FAR_SHARE * near.degrees())).tocsr())
