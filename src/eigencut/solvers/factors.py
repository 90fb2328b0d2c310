"""Solve with a positive definite matrix that is banded, or downdated by a product of small rank."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from eigencut.graphs.base import Downdated

Solve = Callable[[np.ndarray], np.ndarray]
_PANEL = 128


class Envelope:
    """A Cholesky factor as dense panels of rows, each from its first non-zero column to the diagonal.

    It suits a matrix too full for SuperLU. LAPACK's banded solver takes one right side at a time.
    """

    def __init__(self, matrix: sp.csr_array) -> None:
        self._order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
        places = np.argsort(self._order).astype(matrix.indices.dtype)
        # The first column, the part left of the diagonal block, and that block's inverse.
        self._panels: list[tuple[int, np.ndarray, np.ndarray]] = []
        for top in range(0, len(places), _PANEL):
            rows = matrix[self._order[top : top + _PANEL]]
            rows = sp.csr_array((rows.data, places[rows.indices], rows.indptr), shape=rows.shape)
            first = min(top, int(rows.indices.min())) // _PANEL * _PANEL
            left = rows[:, first:top].toarray()
            for column in range(first, top, _PANEL):
                its_first, its_left, inverse = self._panels[column // _PANEL]
                shared, block = max(first, its_first), left[:, column - first :][:, :_PANEL]
                block -= left[:, shared - first : column - first] @ its_left[:, shared - its_first :].T
                block[:] = block @ inverse.T
            root = np.linalg.cholesky(rows[:, top : top + _PANEL].toarray() - left @ left.T)
            self._panels.append((first, left, scipy.linalg.lapack.dtrtri(root, lower=True)[0]))

    def solve(self, right_side: np.ndarray) -> np.ndarray:
        x = right_side[self._order]
        for first, left, inverse in self._panels:
            top = first + left.shape[1]
            x[top : top + _PANEL] = inverse @ (x[top : top + _PANEL] - left @ x[first:top])
        for first, left, inverse in reversed(self._panels):
            top = first + left.shape[1]
            x[top : top + _PANEL] = inverse.T @ x[top : top + _PANEL]
            x[first:top] -= left.T @ x[top : top + _PANEL]
        return x[np.argsort(self._order)]


def downdated(solve: Solve, whole: Downdated) -> Solve:
    """From a solver for `whole.matrix`, one for `whole`, by Woodbury's identity. It must be definite too."""
    images = solve(whole.rows.T.toarray())
    taken = whole.mixing @ (whole.rows @ images)
    if np.linalg.eigvals(taken).real.max() >= 1:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    core = np.linalg.solve(np.eye(len(taken)) - taken, whole.mixing.toarray())
    return lambda right_side: solve(right_side) + images @ (core @ (images.T @ right_side))
