"""The Gaussian kernel between points and landmarks: what Nyström, LELVM and KASP share."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.blocks import map_blocks
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.prediction import Extension
from eigencut.graphs.base import Affinity, Graph
from eigencut.graphs.kernels import Kernel, KernelGraph, named_kernels
from eigencut.graphs.neighbors import typical
from eigencut.graphs.window.affinity import Window
from eigencut.solvers.base import Embedding, Method
from eigencut.solvers.reduced import ReducedProblem, standard_rotation

_FAINTEST = -40.0  # The lowest exponent. Past it, float32 products turn subnormal and slow.
_BLOCK_VALUES = 2**19
_SIGMA_SHARE = 0.7  # Of the distance between neighbouring landmarks.


@dataclass(frozen=True)
class Gaussian(Affinity):
    """exp(−dist² / 2σ²) on every pair, with σ a share of the distance between neighbouring landmarks."""

    def build(self, geometry: Geometry) -> Graph:
        Kernel().check(len(geometry))
        kernel = partial(named_kernels()["rbf"], gamma=_default_gamma(geometry.landmarks))
        return KernelGraph(geometry.points.astype(np.float64), kernel)


class GaussianMethod(Method):
    """A method that evaluates a Gaussian kernel against the landmarks, and never builds the full graph."""

    def check(self, n_rows: int, n_landmarks: int) -> None:
        memory.require(80 * n_landmarks**2, f"A kernel on {n_landmarks:,} landmarks", "Lower n_landmarks.")

    def check_affinity(self, affinity: Affinity, n_rows: int) -> None:
        affinity.check(1 if affinity.orderless else n_rows)  # Its limits on size do not apply.

    def default_affinity(self) -> Affinity:
        return Gaussian()

    def takes(self, affinity: Affinity) -> bool:
        return is_gaussian(affinity)


def _default_gamma(landmarks: np.ndarray) -> float:
    squares = Index(landmarks).query(landmarks, 6).squares[:, -1]
    return 1 / (2 * _SIGMA_SHARE**2 * typical(squares))


def is_gaussian(affinity: Affinity | None) -> bool:
    return (
        affinity.function == "rbf"
        if isinstance(affinity, Kernel)
        else isinstance(affinity, Gaussian | Window)
    )


@dataclass(frozen=True, eq=False)
class LandmarkKernel:
    """K(y, u) = exp(−γ ‖y − u‖²) for the landmarks u, cut off past `reach` along some columns."""

    landmarks: np.ndarray
    gamma: float
    reach: tuple[tuple[int, float], ...] = ()

    @classmethod
    def of(cls, geometry: Geometry, affinity: Affinity | None, landmarks: np.ndarray) -> "LandmarkKernel":
        scale = geometry.space.scale
        if isinstance(affinity, Window):
            radii = np.broadcast_to(affinity.radius, len(affinity.shape)).copy()
            if len(radii) == 3 and np.ndim(affinity.radius) == 0:
                radii[0] = 1  # A clip links adjacent frames only.
            columns = affinity.position_columns(np.asarray(geometry.table), np.arange(len(geometry)))
            reach = zip(columns, (radii[np.array(affinity.shape) > 1] + 0.5) * scale, strict=True)
            gamma = 0.5 / (affinity.sigma * scale) ** 2
            return cls(landmarks, gamma, tuple((c, r) for c, r in reach if c is not None))
        if isinstance(affinity, Kernel) and affinity.gamma is not None:
            return cls(landmarks, affinity.gamma / scale**2)
        gamma = _default_gamma(landmarks)
        progress.choice(f"Gaussian kernel with gamma = {gamma * scale**2:.3g}.")
        return cls(landmarks, gamma)

    @property
    def block_rows(self) -> int:
        return max(64, _BLOCK_VALUES // len(self.landmarks))

    def relative(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """K with each row divided by its largest entry, and those entries.

        Ratios within a row survive however far the point is from every landmark.
        """
        # In float64, since γ magnifies the rounding in a distance that is taken by products.
        rows, landmarks = points.astype(np.float64), self.landmarks.astype(np.float64)
        halves = 0.5 * np.einsum("ij,ij->i", landmarks, landmarks)
        exponents = np.c_[rows, -np.ones(len(rows))] @ (2 * self.gamma * np.c_[landmarks, halves].T)
        for column, reach in self.reach:
            outside = np.abs(points[:, column, None] - self.landmarks[:, column]) > reach
            np.add(exponents, _FAINTEST, out=exponents, where=outside)
        largest = exponents.max(axis=1)
        exponents -= largest[:, None]
        values = np.maximum(exponents, _FAINTEST, out=exponents).astype(np.float32)
        peaks = np.exp(np.minimum(largest - self.gamma * np.einsum("ij,ij->i", rows, rows), 0))
        return np.exp(values, out=values), peaks

    def square(self) -> np.ndarray:
        """K among the landmarks themselves."""
        values = self.relative(self.landmarks)[0].astype(np.float64)
        return (values + values.T) / 2

    def average(self, points: np.ndarray, vectors: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """K V / K masses. The divisor estimates a degree, which is at least the landmarks' own part of it."""
        columns = np.c_[vectors, masses, np.ones(len(masses))]
        out = np.empty((len(points), vectors.shape[1]))

        def fill(rows: slice) -> None:
            sums = self.relative(points[rows])[0] @ columns
            out[rows] = sums[:, :-2] / sums[:, -2:].max(axis=1, keepdims=True)

        map_blocks(fill, len(points), self.block_rows)
        return out

    def embedding(
        self,
        points: np.ndarray,
        eigenvalues: np.ndarray,
        vectors: np.ndarray,
        masses: np.ndarray | None = None,
    ) -> Embedding:
        """Carry the landmarks' `vectors` to `points`, by `average`."""
        masses = np.ones(len(vectors)) if masses is None else masses
        extension = KernelExtension(self.landmarks, vectors, masses, float(self.gamma))
        with progress.stage("all points"):
            return Embedding(self.average(points, vectors, masses), eigenvalues, extension=extension)

    def eigenpairs(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """L x = λ D x on the landmarks alone, without the diagonal."""
        with progress.stage("eigenvectors"):
            weights = self.square()
            if len(weights) > 1:  # With a loop, every lone landmark would take an eigenvector for itself.
                np.fill_diagonal(weights, 0)
            degrees = weights.sum(axis=1)
            values, vectors = ReducedProblem(np.diag(degrees) - weights, np.diag(degrees)).eigenpairs(count)
            return values, vectors @ standard_rotation(vectors, values, degrees)


@dataclass(frozen=True, eq=False)
class KernelExtension(Extension):
    """x(y) = Σ K(y, u) v(u) / Σ K(y, u) mass(u), over the landmarks u in `points`."""

    points: np.ndarray
    vectors: np.ndarray
    masses: np.ndarray
    gamma: float

    def embed(self, points: np.ndarray) -> np.ndarray:
        return LandmarkKernel(self.points, self.gamma).average(points, self.vectors, self.masses)
