"""Landmark-based spectral clustering (Chen and Cai)."""

from dataclasses import dataclass
from typing import ClassVar

from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.solvers.anchored import Anchored, AnchorMethod
from eigencut.solvers.base import Embedding, Options


@dataclass(frozen=True)
class LSC(AnchorMethod):
    """k-means on the leading left singular vectors of Z, where W = ZZ' is the anchor graph.

    `landmarks="kmeans"` gives LSC-K and `landmarks="random"` LSC-R. Set the number of anchors a point with
    `affinity=graphs.Anchors(n_nearest)`.
    """

    name: ClassVar[str] = "lsc"

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        anchored = Anchored.of(nodes, options)
        return anchored.embedding(*anchored.factor.eigenpairs(n_vectors))
