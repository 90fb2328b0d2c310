"""Spectral clustering of a few representatives, which the points inherit (Yan, Huang and Jordan)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import map_blocks
from eigencut._core.errors import check_choice
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Extension, Indexed
from eigencut.graphs.anchors import Anchors
from eigencut.graphs.base import Affinity, Graph
from eigencut.solvers.base import Embedding, Options
from eigencut.solvers.exact import Exact
from eigencut.solvers.gaussian import GaussianMethod, LandmarkKernel, is_gaussian

_ROWS_PER_LEAF = 32  # The tree's medians are taken on a sample of this many rows a leaf.


@dataclass(frozen=True)
class KASP(GaussianMethod):
    """Cut the data into `n_landmarks` cells, embed the cells' centres, and give each point its cell's vector.

    The centres are linked by a Gaussian kernel, or by the neighbour graph given as `affinity`.

    Parameters
    ----------
    partition : "landmarks" or "tree"
        "landmarks" takes the cells around the landmarks, which are k-means centres by default. "tree" takes
        the leaves of a random-projection tree that is cut at medians.

    References
    ----------
    Yan, Huang and Jordan.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import KASP, SpectralClustering, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, method=KASP(), n_landmarks=40)
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    partition: str = "landmarks"

    name: ClassVar[str] = "kasp"

    def check(self, n_rows: int, n_landmarks: int) -> None:
        check_choice("partition", self.partition, ("landmarks", "tree"))
        super().check(n_rows, n_landmarks)

    def takes(self, affinity: Affinity) -> bool:
        return is_gaussian(affinity) or not (affinity.reads_table or isinstance(affinity, Anchors))

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        geometry = nodes.located
        if self.partition == "landmarks":
            centres, cells = geometry.landmarks, geometry.nearest_landmarks(1).indices[:, 0]
            eigenvalues, vectors = _embed(geometry, centres, n_vectors, options)
            return Embedding(vectors[cells], eigenvalues, None, CellExtension(centres, vectors), vectors)
        with progress.stage("landmarks"):
            directions, thresholds = grow_tree(geometry.points, options.n_landmarks, options.rng(1))
            leaves = find_leaves(geometry.points, directions, thresholds)
            sizes = np.bincount(leaves, minlength=options.n_landmarks)
            sums = Coding.of_groups(leaves, len(sizes)).restrict(geometry.points)
        used = sizes > 0
        centres = (sums[used] / sizes[used, None]).astype(np.float32)
        eigenvalues, vectors = _embed(geometry, centres, n_vectors, options)
        leaf_vectors = vectors[np.maximum(np.cumsum(used) - 1, 0)]  # An empty leaf follows the one before.
        extension = TreeExtension(directions, thresholds, leaf_vectors)
        return Embedding(leaf_vectors[leaves], eigenvalues, None, extension, vectors)


@dataclass(frozen=True, eq=False)
class CellExtension(Indexed, Extension):
    """The vector of the nearest centre."""

    vectors: np.ndarray

    def embed(self, points: np.ndarray) -> np.ndarray:
        return self.vectors[self.index.query(points, 1).indices[:, 0]]


@dataclass(frozen=True, eq=False)
class TreeExtension(Extension):
    """The vector of the leaf that a point falls in."""

    directions: np.ndarray
    thresholds: np.ndarray
    vectors: np.ndarray

    def embed(self, points: np.ndarray) -> np.ndarray:
        return self.vectors[find_leaves(points, self.directions, self.thresholds)]


def grow_tree(points: np.ndarray, n_leaves: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each inner node's direction and threshold. Node i has the children 2i + 1 and 2i + 2."""
    directions = rng.standard_normal((n_leaves - 1, points.shape[1]))
    thresholds = np.zeros(n_leaves - 1)
    members = [points[rng.choice(len(points), min(len(points), _ROWS_PER_LEAF * n_leaves), replace=False)]]
    for node, direction in enumerate(directions):
        along = members[node] @ direction
        levels = np.unique(along)
        if len(levels) > 1:  # Cut in a gap, so that rounding cannot move a point across.
            above = min(np.searchsorted(levels, np.median(along), side="right"), len(levels) - 1)
            thresholds[node] = levels[above - 1 : above + 1].mean()
        else:
            thresholds[node] = np.finfo(np.float64).max
        members += [members[node][along <= thresholds[node]], members[node][along > thresholds[node]]]
        members[node] = members[node][:0].copy()
    return directions, thresholds


def find_leaves(points: np.ndarray, directions: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    n_inner = len(thresholds)

    def descend(block: slice) -> np.ndarray:
        rows, nodes = points[block].astype(np.float64), np.zeros(block.stop - block.start, np.intp)
        while (inner := nodes < n_inner).any():
            at = np.where(inner, nodes, 0)
            right = np.einsum("ij,ij->i", rows, directions[at]) > thresholds[at]
            nodes = np.where(inner, 2 * nodes + 1 + right, nodes)
        return nodes - n_inner

    return np.concatenate(map_blocks(descend, len(points), 8192))


def _embed(
    geometry: Geometry, centres: np.ndarray, n_vectors: int, options: Options
) -> tuple[np.ndarray, np.ndarray]:
    affinity, count = options.affinity, len(centres)
    if affinity is None or is_gaussian(affinity) or count == 1:
        return LandmarkKernel.of(geometry, affinity, centres).eigenpairs(n_vectors)
    affinity.check(count)
    small = Geometry(centres, geometry.space, count, "random", options.seed)
    options = replace(options, n_landmarks=min(count, 1000), n_spare=0)
    embedding = Exact().solve(affinity.graph(small), Nodes.of(small), min(n_vectors, count), options)
    return embedding.eigenvalues, embedding.vectors
