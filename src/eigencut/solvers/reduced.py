"""The m × m problem A v = λ B v, solved safely when B is singular."""

from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from eigencut.graphs.base import Downdated, Square
from eigencut.solvers.factors import Envelope, Solve, downdated

_SHIFT = 1e-6
_BRIEF_SIZE = 1_500  # SciPy solves this in under a second.
_DENSE_SIZE, _LARGE_SIZE = 200, 2000
_SPARSE_SHARE = 0.04  # Below this share of non-zeros, a sparse factorisation wins.
_LANCZOS_SHARE = 1 / 16  # Of all the vectors. For more, Lanczos builds a basis that fills most of the space.
_LOW_RANK = 0.1  # Of the size.


class ReducedProblem:
    """Works on the pencil (B, K) with K = A + δB + εI, whose largest eigenvalues are 1/(λ + δ).

    Duplicate or dependent landmarks make A and B vanish together. Such directions have eigenvalue 0 in
    that pencil, so they are never chosen. Unused landmarks are dropped, and the rest scaled to B_aa = 1.
    """

    def __init__(self, laplacian: Square | Downdated, mass: Square) -> None:
        self._downdate: Downdated | None = None
        if isinstance(laplacian, Downdated):
            if mass.shape[0] > max(_LARGE_SIZE, laplacian.rows.shape[0] / _LOW_RANK):
                self._downdate = laplacian
            laplacian = laplacian.matrix if self._downdate else laplacian.formed()
        diagonal = mass.diagonal()
        self._size = len(diagonal)
        self._used = np.flatnonzero(diagonal > 0)
        self._scale = diagonal[self._used, None] ** -0.5
        entries = (laplacian != 0).sum()
        m = len(self._used)
        self._sparse_factor = m > _DENSE_SIZE and entries < _SPARSE_SHARE * m**2
        self._sparse = self._sparse_factor or (m > _LARGE_SIZE and sp.issparse(laplacian))
        self._laplacian, self._mass = self._scaled(laplacian), self._scaled(mass)

    def _scaled(self, matrix: Square) -> Square:
        if self._sparse:
            scale = sp.diags_array(self._scale[:, 0])
            return scale @ sp.csr_array(matrix)[self._used][:, self._used] @ scale
        matrix = _dense(matrix)
        matrix = matrix if len(self._used) == self._size else matrix[np.ix_(self._used, self._used)]
        matrix = matrix * self._scale
        matrix *= self._scale.T
        return matrix

    def _whole(self, matrix: Square) -> Square | Downdated:
        if self._downdate is None:
            return matrix
        rows = self._downdate.rows[:, self._used] @ sp.diags_array(self._scale[:, 0])
        return Downdated(matrix, rows, self._downdate.mixing)

    @cached_property
    def _factor(self) -> tuple[Square | Downdated, Solve]:
        """K, and a function that solves with it."""
        shifted, ridge = self._laplacian + _SHIFT * self._mass, 1e-8 if self._sparse_factor else 1e-10
        while True:
            if self._sparse:
                shifted = shifted + ridge * sp.eye_array(len(self._used))
            else:
                shifted[np.diag_indices_from(shifted)] += ridge
            try:
                whole, solve = self._whole(shifted), self._solver(shifted)
                return whole, downdated(solve, whole) if isinstance(whole, Downdated) else solve
            except np.linalg.LinAlgError:  # Rounding in float32 sums made A slightly indefinite.
                if ridge > 1:
                    raise
                ridge *= 30

    def _solver(self, matrix: Square) -> Solve:
        if self._sparse_factor:
            options = {"SymmetricMode": True}
            return splu(sp.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve
        if self._sparse:
            return Envelope(sp.csr_array(matrix)).solve
        factor = np.linalg.cholesky(matrix).T, False
        return partial(scipy.linalg.cho_solve, factor, check_finite=False)

    def solve(self, right_side: np.ndarray) -> np.ndarray:
        """(A + δB)⁻¹ R: the coarse correction of the two-level preconditioner."""
        return self._expanded(self._factor[1](self._scale * right_side[self._used]))

    def eigenpairs(self, count: int, tolerance: float = 1e-8) -> tuple[np.ndarray, np.ndarray]:
        """The smallest `count` eigenvalues and B-orthonormal vectors; fewer if the rank is lower."""
        m = len(self._used)
        count = min(count, m)
        if m <= _DENSE_SIZE or count >= _LANCZOS_SHARE * m:
            strengths, vectors = _largest(_dense(self._mass), _dense(self._factor[0]), count)
        else:
            strengths, vectors = self._block_lanczos(count, tolerance)
        vectors = vectors[:, strengths > 0.1]  # True eigenvalues are at most 2.
        values, rotation = _eigh(
            *(vectors.T @ (x @ vectors) for x in (self._whole(self._laplacian), self._mass))
        )
        return np.maximum(values, 0), self._expanded(vectors @ rotation)

    def _expanded(self, vectors: np.ndarray) -> np.ndarray:
        full = np.zeros((self._size, vectors.shape[1]))
        full[self._used] = self._scale * vectors
        return full

    def _block_lanczos(self, count: int, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """Shift-and-invert on a block wider than `count`, which cannot skip a repeated eigenvalue."""
        shifted, solve = self._factor
        m = len(self._used)
        basis = images = masses = np.empty((m, 0))  # Q, K Q and B Q, with Q'KQ = I.
        right_side = self._mass @ np.random.default_rng(0).standard_normal((m, count + 2))
        strengths, rotation, previous = np.empty(0), np.empty((0, 0)), None
        for _ in range(40):
            block = np.linalg.qr(solve(right_side))[0]
            block -= basis @ (images.T @ block)
            block = scipy.linalg.orth(block, 1e-9)
            block -= basis @ (images.T @ block)
            image = shifted @ block
            energies, axes = np.linalg.eigh(block.T @ image)
            axes = axes[:, energies > 1e-13] / np.sqrt(energies[energies > 1e-13])
            if axes.shape[1] == 0:
                break
            right_side = self._mass @ (block @ axes)
            basis, images = np.hstack([basis, block @ axes]), np.hstack([images, image @ axes])
            masses = np.hstack([masses, right_side])
            strengths, rotation = (x[..., -count:] for x in np.linalg.eigh(basis.T @ masses))
            values = 1 / np.maximum(strengths, 0.1)
            settled = previous is not None and np.all(previous - values <= tolerance * values + 1e-13)
            if settled or basis.shape[1] + count + 2 > m:
                break
            previous = values if len(values) == count else None
        return strengths, basis @ rotation


def _largest(mass: np.ndarray, shifted: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    m = len(mass)
    if max(_DENSE_SIZE, 4 * count) < m <= _BRIEF_SIZE:
        # Twice as fast as the whole spectrum, but it can fail on many equal eigenvalues.
        with suppress(np.linalg.LinAlgError):
            part = scipy.linalg.eigh(mass, shifted, subset_by_index=(m - count, m - 1), check_finite=False)
            if len(part[0]) == count:
                return part
    strengths, vectors = _eigh(mass, shifted)
    return strengths[-count:], vectors[:, -count:]


def _eigh(matrix: np.ndarray, metric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`scipy.linalg.eigh`, which holds the GIL throughout, and so would keep Ctrl-C from being heard."""
    root = np.linalg.inv(np.linalg.cholesky(metric))
    values, vectors = np.linalg.eigh(root @ matrix @ root.T)
    return values, root.T @ vectors


def _dense(matrix: Square | Downdated) -> np.ndarray:
    matrix = matrix.formed() if isinstance(matrix, Downdated) else matrix
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def standard_rotation(vectors: np.ndarray, eigenvalues: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The c × c matrix that puts the constant vector first, and makes each vector's largest entry positive.

    On a graph in several components the zero eigenvalue repeats, and a solver returns any mix of its vectors.
    """
    rotation = np.eye(len(eigenvalues))
    zeros = int(np.sum(eigenvalues < 1e-7))
    if zeros > 1:
        overlap = degrees @ vectors[:, :zeros]
        rotation[:zeros, :zeros] = np.linalg.qr(overlap[:, None], mode="complete")[0]
    sample = vectors[:: -(-len(vectors) // 20_000)] @ rotation
    return rotation * np.where(sample.max(axis=0) >= -sample.min(axis=0), 1, -1)
