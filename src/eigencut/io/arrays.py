"""NumPy and SciPy files: .npy, and .npz with a sparse matrix or a dense array."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.npz import open_npz
from eigencut.data.tables.values import listed
from eigencut.io import limits

_CSR_PARTS = ("data", "indices", "indptr", "shape")


def read_array(path: Path) -> Any:
    """A matrix of numbers. A .npy file is memory-mapped."""
    matrix = _read_npz(path) if path.suffix.lower() == ".npz" else read_npy(path)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"The array holds {matrix.dtype}, and only real numbers can be clustered.")
    if matrix.ndim == 0 or 0 in matrix.shape:
        raise InputError(f"The array has the shape {matrix.shape}, so it has no rows of values.")
    if matrix.ndim > 2:
        if not matrix.flags.c_contiguous:
            raise InputError(
                f"The array has the shape {matrix.shape}. Save it with two axes, rows by columns."
            )
        progress.choice(f"Took each item of shape {matrix.shape[1:]} as one row.")
    if matrix.ndim != 2:
        matrix = matrix.reshape(matrix.shape[0], -1)
    limits.check_limit(path, matrix.shape[0], limits.MAX_ROWS, "rows")
    limits.check_limit(path, matrix.shape[1], limits.MAX_ARRAY_COLUMNS, "columns")
    return matrix


def read_npy(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        if "object" in str(error):
            raise InputError(
                "The array holds Python objects, which are unsafe to load. Save numbers."
            ) from None
        raise InputError(f"This is not a .npy file, or it was cut short ({error}).") from None


def _read_npz(path: Path) -> Any:
    with open_npz(path) as archive:
        names = list(archive.files)
        if "format" in names:
            return checked_sparse(sp.load_npz(path))
        if set(_CSR_PARTS) <= set(names):
            data, indices, indptr, shape = (archive[name] for name in _CSR_PARTS)
            return checked_sparse(sp.csr_array((data, indices, indptr), shape=tuple(shape)))
        if len(names) == 1:
            return archive[names[0]]
        if "X" in names:
            progress.choice(f"Read the array X, of {listed(names)}.")
            return archive["X"]
    raise InputError(
        f"There are several arrays ({listed(names)}). Name the one to cluster X, or save it as .npy."
    )


def checked_sparse(matrix: Any) -> Any:
    """Refuse indices that point outside the matrix, since SciPy's loops and ours trust them."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix
