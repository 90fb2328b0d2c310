"""The Nyström method, as Fowlkes, Belongie, Chung and Malik give it and as the LLL paper does."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import sum_blocks
from eigencut._core.errors import check_choice
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.solvers.base import Embedding, Options
from eigencut.solvers.gaussian import GaussianMethod, LandmarkKernel
from eigencut.solvers.reduced import standard_rotation

_CUTOFF = 1e-6  # Eigenvalues of K_mm below this share of the largest are rounding.


@dataclass(frozen=True)
class Nystrom(GaussianMethod):
    """Approximate a Gaussian kernel from its columns at the landmarks.

    Parameters
    ----------
    form : "orthogonal" or "extension"
        "orthogonal" finds the eigenvectors of W = K_nm K_mm⁺ K_mn, with the degrees of that W, at a cost of
        n m². "extension" solves on the landmarks alone and extends each vector by
        x(y) = Σ K(y, u) x(u) / ((1 − λ) Σ K(y, u)), at a cost of n m.

    References
    ----------
    Fowlkes, Belongie, Chung and Malik. The "extension" form is that of the paper cited in `LLL`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import Nystrom, SpectralClustering, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, method=Nystrom(form="extension"), gamma=0.1)
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    form: str = "orthogonal"

    name: ClassVar[str] = "nystrom"

    def check(self, n_rows: int, n_landmarks: int) -> None:
        check_choice("form", self.form, ("orthogonal", "extension"))
        super().check(n_rows, n_landmarks)

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        points = nodes.located.points
        kernel = LandmarkKernel.of(nodes.located, options.affinity, nodes.located.landmarks)
        if self.form == "orthogonal":
            kernel = replace(kernel, reach=())  # Cut off by a window, K_mm would not be positive definite.
            return kernel.embedding(points, *_orthogonal(kernel, points, n_vectors))
        eigenvalues, vectors = kernel.eigenpairs(n_vectors)
        return kernel.embedding(points, eigenvalues, vectors / np.maximum(1 - eigenvalues, _CUTOFF))


def _orthogonal(
    kernel: LandmarkKernel, points: np.ndarray, n_vectors: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Eigenvalues, and the vectors and masses from which `LandmarkKernel.average` gives the eigenvectors."""

    def column_sums(rows: slice) -> np.ndarray:
        values, peaks = kernel.relative(points[rows])
        return peaks @ values

    def scatter(rows: slice) -> np.ndarray:
        """K_mn D⁻¹ K_nm."""
        values, peaks = kernel.relative(points[rows])
        degrees = np.maximum(values @ masses, values.sum(axis=1))
        scaled = values * np.sqrt(np.where(peaks > 1e-100, peaks, 0) / degrees)[:, None]
        return scaled.T @ scaled

    with progress.stage("reduced problem"):
        strengths, axes = np.linalg.eigh(kernel.square())
        kept = strengths > _CUTOFF * strengths[-1]
        root = axes[:, kept] / np.sqrt(strengths[kept])  # K_mm⁺ = root root'
        loads = sum_blocks(column_sums, len(points), kernel.block_rows)
        masses = root @ (root.T @ loads)  # The degrees are K_nm masses.
        reduced = root.T @ sum_blocks(scatter, len(points), 4 * kernel.block_rows) @ root
    with progress.stage("eigenvectors"):
        values, rotation = (x[..., ::-1][..., :n_vectors] for x in np.linalg.eigh(reduced))
        spanned = values > 1e-12 * values[0]
        vectors = root @ rotation[:, spanned] / np.sqrt(values[spanned])
        eigenvalues = np.maximum(1 - values[spanned], 0)
        return eigenvalues, vectors @ standard_rotation(vectors, eigenvalues, loads), masses
