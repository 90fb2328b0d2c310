"""The default graph: neighbours at each point's own scale, balanced so that every point counts alike."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Nearest
from eigencut.geometry.outliers import remote
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Affinity
from eigencut.graphs.neighbors import check_neighbors
from eigencut.graphs.sparse import SparseGraph

NEIGHBORS = 12
_FALL = 4.0  # The farthest neighbour weighs e⁻⁴ of a point at no distance.
_COMMON_PART = 0.7
_LINE_NEIGHBORS = 60
_REAL_SHARE = 0.02  # Remote equal rows that are fewer than this share of all are placeholders, not a group.


@dataclass(frozen=True)
class Adaptive(Affinity):
    """w = exp(−4 (dist² − c) / (farthest² − c)) on each point's neighbours, with c = 0.7 nearest².

    In many dimensions all of a point's neighbours are almost equally far. Taking off most of the nearest
    distance restores the contrast, and changes little in few dimensions. An edge that reaches past its
    target's own neighbours is weakened in proportion, which parts sparse groups from dense ones. Degrees are
    then evened out, so that hubs do not glue clusters together and outliers stay attached.
    """

    n_neighbors: int = NEIGHBORS
    fixed: bool = False  # Whether the user chose that number.

    def check(self, n_rows: int) -> None:
        check_neighbors(self.n_neighbors, n_rows)

    def build(self, geometry: Geometry) -> SparseGraph:
        on_a_line = _lies_on_a_line(geometry.points, geometry.neighbors(self.n_neighbors).squares[:, -1])
        # On a line, a short list of neighbours breaks at every chance gap.
        widen = on_a_line and not self.fixed and self.n_neighbors == NEIGHBORS
        count = max(self.n_neighbors, min(len(geometry) // 20, _LINE_NEIGHBORS) * widen)
        indices, squares = geometry.neighbors(count)
        squares = np.maximum(squares, np.float32(1e-30))
        common, farthest = _COMMON_PART * squares[:, :1], squares[:, -1:]
        target_reach = farthest[:, 0][indices]
        weights = np.exp((squares - common) * (-_FALL / (farthest - common)))
        weights *= np.clip(target_reach / squares, 1e-4, 1)
        graph = SparseGraph.of_neighbors(indices, weights).balanced()
        graph = _weighted_by_density(graph, farthest) if on_a_line else _weighted_by_dimension(graph, squares)
        beyond, far = remote(Nearest(indices, squares))
        copies = np.ones(len(beyond)) if geometry.weights is None else geometry.weights
        groups = beyond & (copies >= max(5, _REAL_SHARE * copies.sum()))
        if outliers := int(copies[far & ~groups].sum()):
            progress.finding(f"Possible outliers, far from the other rows: {outliers:,}.")
        return graph if geometry.weights is None else _with_copies(graph, copies, groups)


def neighbors_for(n_rows: int, n_clusters: int | None) -> int:
    """Fewer neighbours where clusters are so small that the usual number would reach far outside them."""
    return int(np.clip(n_rows // (n_clusters or 4), 3, NEIGHBORS))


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


def _lies_on_a_line(points: np.ndarray, farthest: np.ndarray) -> bool:
    """Whether most points are far nearer to one straight line than to their own farthest neighbours."""
    sample = points[:: -(-len(points) // 256)].astype(np.float64)
    sample -= np.median(sample, axis=0)
    axis = np.linalg.svd(unit_rows(sample), full_matrices=False)[2][0]
    astray = np.square(sample - np.outer(sample @ axis, axis)).sum(axis=1)
    return bool(np.quantile(astray, 0.9) < 0.05 * np.median(farthest))


def _weighted_by_density(graph: SparseGraph, farthest: np.ndarray) -> SparseGraph:
    """On a line every cut severs as many edges, so valleys show only if edges follow the density.

    Self-loops make up the degrees.
    """
    densities = np.minimum(1, np.sqrt(np.median(farthest) / farthest[:, 0]))
    thinned = graph.scaled(np.sqrt(densities))
    loops = np.maximum(graph.degrees() - thinned.degrees(), 0)
    return SparseGraph.of_matrix(thinned.tocsr() + sp.diags_array(loops))


def _with_copies(graph: SparseGraph, copies: np.ndarray, groups: np.ndarray) -> SparseGraph:
    """Copies are density, so they strengthen their edges. A remote crowd of them is a group in itself."""
    graph = graph.scaled(np.sqrt(np.where(groups, 1, copies)))
    if not groups.any():
        return graph
    return SparseGraph.of_matrix(graph.tocsr() + sp.diags_array(np.where(groups, copies, 0.0)))
