"""The default graph: neighbours at each point's own scale, balanced so that every point counts alike."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Nearest
from eigencut.geometry.outliers import crowds, remote
from eigencut.graphs.base import Affinity
from eigencut.graphs.neighbors import check_neighbors
from eigencut.graphs.sparse import SparseGraph

#: The fewest keep thin manifolds apart, and the most average out the noise of many dimensions.
NEIGHBORS, MOST_NEIGHBORS = 12, 30
_FALL = 4.0  # The farthest neighbour weighs e⁻⁴ of a point at no distance.
_COMMON_PART = 0.7
_WEAKEST = 1e-4  # Of an edge's weight, so that far groups stay attached.
_ROWS_PER_NEIGHBOR = 4
_COSTLY_ROWS = (
    20_000  # Past this, more neighbours than the fewest are worth their time only in large clusters.
)


@dataclass(frozen=True, repr=False)
class Adaptive(Affinity):
    """w = exp(−4 (dist² − c) / (farthest² − c)) on each point's neighbours, with c = 0.7 nearest².

    In many dimensions all of a point's neighbours are almost equally far. Taking off most of the nearest
    distance restores the contrast, and changes little in few dimensions. An edge that reaches past its
    target's own neighbours is weakened in proportion, which parts sparse groups from dense ones. Degrees are
    then evened out, so that hubs do not glue clusters together and outliers stay attached.

    Coordinates that only approximate given distances say little of density: dropped axes pack some items
    tightly, and leave their kin around them as a sparse halo. There, no edge is weakened.
    """

    n_neighbors: int = NEIGHBORS
    fixed: bool = False  # Whether the user chose that number. Otherwise it is the most that may be used.
    trusts_density: bool = True

    def check(self, n_rows: int) -> None:
        check_neighbors(self.n_neighbors, n_rows)

    def count(self, geometry: Geometry) -> int:
        """Half as many neighbours as the points have directions of comparable spread."""
        if self.fixed or self.n_neighbors <= NEIGHBORS:
            return self.n_neighbors
        return int(np.clip(geometry.directions / 2, NEIGHBORS, self.n_neighbors))

    def __repr__(self) -> str:
        return f"{'' if self.fixed else 'up to '}{self.n_neighbors} neighbours, each point at its own scale"

    def build(self, geometry: Geometry) -> SparseGraph:
        indices, squares = geometry.neighbors(self.count(geometry))
        squares = np.maximum(squares, np.float32(1e-30))
        common, farthest = _COMMON_PART * squares[:, :1], squares[:, -1:]
        weights = np.exp((squares - common) * (-_FALL / (farthest - common)))
        if self.trusts_density:
            weights *= np.maximum(np.minimum(farthest[:, 0][indices], squares) / squares, _WEAKEST)
        graph = _weighted_by_dimension(SparseGraph.of_neighbors(indices, weights).balanced(), squares)
        rows = np.ones(len(geometry)) if geometry.weights is None else geometry.weights
        groups = crowds(Nearest(indices, squares), rows)
        if outliers := int(rows[remote(Nearest(indices, squares))[1] & ~groups].sum()):
            progress.finding(f"Possible outliers, far from the other rows: {outliers:,}.")
        return graph if geometry.weights is None else _with_copies(graph, rows, groups)


def neighbors_for(n_rows: int, n_clusters: int | None, most: int = MOST_NEIGHBORS) -> int:
    """The most neighbours: fewer where clusters are so small that they would reach far outside them."""
    size = n_rows // (n_clusters or _ROWS_PER_NEIGHBOR)
    if n_rows > _COSTLY_ROWS:
        most = int(np.clip(size // _ROWS_PER_NEIGHBOR, NEIGHBORS, most))
    return int(np.clip(size, 3, most))


def _weighted_by_dimension(graph: SparseGraph, squares: np.ndarray) -> SparseGraph:
    """Degrees in proportion to the root of the local dimension (Levina and Bickel's estimate, smoothed).

    Cutting is cheap where the data has few dimensions, so a class that varies little gets split while two
    richer ones stay joined. With less volume, it is less worth splitting.
    """
    if squares.shape[1] < NEIGHBORS:  # Too few distances for an estimate.
        return graph
    logs = np.log(squares)
    log_dimensions = -np.log(logs[:, -1] - logs[:, :-1].mean(axis=1) + 1e-3)[:, None]
    for _ in range(3):
        log_dimensions = graph.matmat(log_dimensions) / graph.degrees().astype(np.float32)[:, None]
    return graph.scaled(np.exp(np.clip(log_dimensions[:, 0] - np.median(log_dimensions), -1, 1) / 4))


def _with_copies(graph: SparseGraph, copies: np.ndarray, groups: np.ndarray) -> SparseGraph:
    """Copies are density, so they strengthen their edges. A remote crowd of them is a group in itself."""
    graph = graph.scaled(np.sqrt(np.where(groups, 1, copies)))
    if not groups.any():
        return graph
    return SparseGraph.of_matrix(graph.tocsr() + sp.diags_array(np.where(groups, copies, 0.0)))
