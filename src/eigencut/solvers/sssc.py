"""Scalable sparse subspace clustering (Peng, Zhang and Yi)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.blocks import map_blocks
from eigencut._core.errors import InputError, TooLargeError, check_positive
from eigencut._core.jit import kernel, plain
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.choose import random_landmarks
from eigencut.geometry.neighbors.centres import best_kmeans
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Classifier, Extension
from eigencut.geometry.space import Space, unit_rows
from eigencut.graphs.base import Affinity, Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.solvers.base import Embedding, Method, Options
from eigencut.solvers.exact import converge

_BLOCK = 1024
_MOST_ATOMS = 20_000
_SAME_DIRECTION = 1 - 1e-10


@dataclass(frozen=True)
class SparseCodes(Affinity):
    """|C| + |C|', where row i of C is the lasso code of point i by the other points, with largest entry 1."""

    penalty: float

    def build(self, geometry: Geometry) -> SparseGraph:
        if len(geometry) > _MOST_ATOMS:
            raise TooLargeError(
                f"SSSC's graph on {len(geometry):,} points is past the limit of {_MOST_ATOMS:,}. "
                'Leave assign_labels at "auto", and lower n_landmarks.'
            )
        codes = np.abs(sparse_codes(directions(geometry.points, origin_of(geometry.space)), self.penalty))
        codes /= np.maximum(codes.max(axis=1, keepdims=True), 1e-300)
        return SparseGraph.of_matrix(codes + codes.T)


@dataclass(frozen=True)
class SSSC(Method):
    """Cluster points that lie in linear subspaces through the origin.

    Rows are scaled to unit length. A random sample of `n_landmarks` rows is clustered on the graph of its
    lasso codes. Every other row y is coded by ridge regression on the sample, and joins the cluster j with
    the least ‖y − X_j c_j‖ / ‖c_j‖.

    Parameters
    ----------
    penalty : float
        α in min ½‖y − Xc‖² + α‖c‖₁, below 1. A higher one gives sparser codes.
    ridge : float
        Regularisation of the codes of the other rows.

    References
    ----------
    Peng, Zhang and Yi.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.linalg import block_diag
    >>> from eigencut import SSSC, SpectralClustering, metrics
    >>> X = block_diag(*np.random.default_rng(0).normal(size=(2, 50, 4)))  # Two orthogonal subspaces
    >>> metrics.accuracy([0] * 50 + [1] * 50, SpectralClustering(2, method=SSSC()).fit_predict(X))
    1.0
    """

    penalty: float = 0.05
    ridge: float = 1e-6

    name: ClassVar[str] = "sssc"
    labels_itself: ClassVar[bool] = True

    def check(self, n_rows: int, n_landmarks: int) -> None:
        check_positive("penalty", self.penalty)
        check_positive("ridge", self.ridge)
        if self.penalty >= 1:
            raise InputError(f"penalty must be below 1, or every code is zero, not {self.penalty!r}.")
        memory.require(40 * n_landmarks**2, f"Coding {n_landmarks:,} landmarks", "Lower n_landmarks.")

    def default_affinity(self) -> Affinity:
        return SparseCodes(self.penalty)

    def takes(self, affinity: Affinity) -> bool:
        return False

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        geometry = nodes.located
        if isinstance(geometry.landmark_rule, str):  # A k-means centre need not lie in any of the subspaces.
            sample = random_landmarks(geometry.points, options.n_landmarks, options.rng(1))
        else:
            sample = geometry.landmarks
        origin = origin_of(geometry.space)
        sample = _without_twins(sample, origin, n_vectors)
        small = Geometry(sample, geometry.space, len(sample), "random", options.seed)
        codes, count = self.default_affinity().graph(small), min(n_vectors, len(sample))
        embedded = converge(codes, Nodes.of(small), count, options, options.tolerance or 1e-4, 100)
        atoms = directions(sample, origin)
        with progress.stage("all points"):
            rows = plain(unit_rows(embedded.vectors), np.float32)
            atom_labels = best_kmeans(
                rows, n_vectors, options.n_init, options.rng(3), steps=50, tolerance=0
            ).labels
            rule = SubspaceRule(atoms, origin, atom_labels, n_vectors, self.ridge)
            extension = DirectionExtension(atoms, origin, embedded.vectors)
            points = geometry.points
            labels = np.concatenate(
                map_blocks(lambda b: rule.probabilities(points[b]).argmax(axis=1), len(points), _BLOCK)
            )
            embedding = Embedding(extension.embed(points), embedded.eigenvalues, extension=extension)
        if len(np.unique(labels)) < n_vectors:
            raise InputError(
                f"SSSC sees only each row's direction from the origin, and there are too few distinct "
                f"directions for {n_vectors} clusters. Use another method."
            )
        return replace(embedding, labels=labels, classifier=rule)


@dataclass(frozen=True, eq=False)
class DirectionExtension(Extension):
    """The vector of the sampled row that is nearest in direction."""

    atoms: np.ndarray
    origin: np.ndarray
    vectors: np.ndarray

    def embed(self, points: np.ndarray) -> np.ndarray:
        def nearest(rows: slice) -> np.ndarray:
            return np.abs(directions(points[rows], self.origin) @ self.atoms.T).argmax(axis=1)

        return self.vectors[np.concatenate(map_blocks(nearest, len(points), _BLOCK))]


@dataclass(frozen=True, eq=False)
class SubspaceRule(Classifier):
    """Weighs a cluster by its part of a ridge code, over that part's residual. Atoms keep their labels."""

    atoms: np.ndarray  # (m, p), of unit length
    origin: np.ndarray
    labels: np.ndarray
    n_clusters: int
    ridge: float

    @cached_property
    def _clusters(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each cluster, maps from a row to its code and from that to its reconstruction.

        Where a cluster has more atoms than dimensions, the code is turned so that it needs fewer numbers.
        """
        left, values, right = np.linalg.svd(self.atoms, full_matrices=False)
        coder = (left * (values / (values**2 + self.ridge))) @ right
        found = []
        for cluster in range(self.n_clusters):
            members = self.labels == cluster
            axes, triangle = np.linalg.qr(coder[members])
            found.append((triangle.T, axes.T @ self.atoms[members]))
        return found

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        rows = directions(points, self.origin)
        weights = np.empty((len(rows), self.n_clusters))
        for cluster, (coder, decoder) in enumerate(self._clusters):
            codes = rows @ coder
            residuals = rows - codes @ decoder
            weights[:, cluster] = _squares(codes) / (_squares(residuals) + 1e-30) + 1e-300
        cosines = rows @ self.atoms.T
        nearest = cosines.argmax(axis=1)
        own = np.flatnonzero(cosines[np.arange(len(rows)), nearest] >= _SAME_DIRECTION)
        weights[own, self.labels[nearest[own]]] += weights[own].sum(axis=1)
        return weights / weights.sum(axis=1, keepdims=True)


def origin_of(space: Space) -> np.ndarray:
    """Where the user's origin lies among the points, which are centred."""
    origin = -space.centre * space.scale
    return origin if space.basis is None else origin @ space.basis


def directions(points: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return unit_rows(points - origin)


def _without_twins(sample: np.ndarray, origin: np.ndarray, least: int) -> np.ndarray:
    """Rows in one direction would code only each other, and the graph would fall into pairs."""
    atoms = directions(sample.astype(np.float64), origin)
    first = ~np.tril(np.abs(atoms @ atoms.T) > 1 - 1e-9, -1).any(axis=1)
    return sample[first] if first.sum() > least else sample


def sparse_codes(atoms: np.ndarray, penalty: float) -> np.ndarray:
    """Row i minimises ½‖x_i − Σ c_j x_j‖² + penalty ‖c‖₁ with c_i = 0, for rows x of unit length."""
    gram = plain(atoms @ atoms.T, np.float64)
    codes = np.zeros(gram.shape)
    map_blocks(lambda b: _lasso(gram, float(penalty), b.start, codes[b]), len(gram), 32)
    return codes


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


@kernel
def _lasso(gram: np.ndarray, penalty: float, first: int, codes: np.ndarray) -> None:
    """Coordinate descent on the atoms in use, admitting the one that most breaks optimality each round."""
    m = len(gram)
    slopes, active = np.empty(m), np.empty(m, np.int64)
    for row in range(len(codes)):
        code, size = codes[row], 0
        for _ in range(300):
            for j in range(m):
                slopes[j] = gram[first + row, j]
            for a in range(size):
                weight, column = code[active[a]], gram[active[a]]
                for j in range(m):
                    slopes[j] -= weight * column[j]
            entering, steepest = -1, 1.001 * penalty
            for j in range(m):
                if abs(slopes[j]) > steepest and code[j] == 0 and j != first + row:
                    entering, steepest = j, abs(slopes[j])
            if entering < 0:
                break
            active[size] = entering
            size += 1
            for _ in range(200):
                moved = 0.0
                for a in range(size):
                    j = active[a]
                    free = code[j] + slopes[j]
                    change = np.sign(free) * max(abs(free) - penalty, 0.0) - code[j]
                    code[j] += change
                    moved = max(moved, abs(change))
                    for b in range(size):
                        slopes[active[b]] -= change * gram[j, active[b]]
                if moved < 1e-4 * penalty:
                    break
            kept = 0
            for a in range(size):
                active[kept] = active[a]
                kept += code[active[a]] != 0
            size = kept
