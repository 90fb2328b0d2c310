"""Check what users pass as data, and name the place where it is wrong."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Number
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut._core.blocks import map_blocks
from eigencut._core.device import from_tensor
from eigencut._core.errors import InputError

Matrix = Any  # A 2-D NumPy array of numbers, possibly memory-mapped, or a canonical CSR array.


def is_from(data: Any, library: str, name: str) -> bool:
    """Whether `data` is of this class of another library, which is never imported to find out."""
    return any(
        kind.__name__ == name and kind.__module__.partition(".")[0] == library for kind in type(data).__mro__
    )


def check_kind(data: Any, expected: str = "an array, a sparse matrix or a DataFrame") -> None:
    """Refuse what is no array, before NumPy walks through it an item at a time."""
    if sp.issparse(data) or _is_array(data):
        return
    name, advice = _type_name(data), ""
    if isinstance(data, str | bytes | PathLike):
        advice = " Read the file first, as with pandas.read_csv."
    elif is_from(data, "polars", "LazyFrame"):
        advice = " Call its collect() first."
    elif not isinstance(data, Mapping):
        with suppress(Exception):  # Whatever an object raises that cannot be indexed like a list.
            first = data[0] if len(data) else ()
            if _is_array(first) or (isinstance(first, Number | Sequence) and not isinstance(first, str)):
                return
            name += f" of {_type_name(first)}"
            advice = " Turn texts into embeddings first, as encoder=TextEncoder() does." * isinstance(
                first, str
            )
            advice += " Make it a DataFrame." * isinstance(first, Mapping)
    raise InputError(f"Cannot use an object of type {name} here. Expected {expected}.{advice}")


def _is_array(data: Any) -> bool:
    protocols = "__array__", "__array_interface__", "__array_struct__"
    return isinstance(data, memoryview) or any(
        hasattr(type(data), name) or name in getattr(data, "__dict__", ()) for name in protocols
    )


def _type_name(data: Any) -> str:
    kind = type(data)
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def check_table(data: Any, *, finite: bool = True) -> Matrix:
    """A 2-D table of numbers. A numeric array is never copied."""
    check_kind(data := from_tensor(data))
    names = list(data.columns) if hasattr(data, "columns") else None
    if np.ma.is_masked(data):
        data = data.astype(np.float64).filled(np.nan)
    try:
        table = _check_sparse(data) if sp.issparse(data) else _check_dense(data, names)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
    if table.shape[0] == 0:
        raise InputError(f"The data has no rows: found 0 sample(s) (shape={table.shape}).")
    if finite:
        check_finite(table, names)
    return table


def check_finite(table: Matrix, names: list[Any] | None = None, first_row: int = 0) -> None:
    """Refuse NaN and infinity. `first_row` is the number of the table's first row, if it is a block."""
    if table.dtype.kind != "f":
        return
    if sp.issparse(table):
        for entry in np.flatnonzero(~np.isfinite(table.data))[:1]:
            row = np.searchsorted(table.indptr, entry, side="right") - 1
            raise _not_finite(table.data[entry], _place(first_row + row, table.indices[entry], names))
        return

    def check(rows: slice) -> None:
        good = np.isfinite(table[rows])
        if not good.all():
            row, column = np.argwhere(~good)[0]
            raise _not_finite(table[rows][row, column], _place(first_row + rows.start + row, column, names))

    map_blocks(check, len(table), max(1, 2**20 // table.shape[1]))


def _check_dense(data: Any, names: list[Any] | None) -> np.ndarray:
    if hasattr(data, "dtypes") and hasattr(data, "iloc") and data.ndim == 2:
        for column, dtype in enumerate(data.dtypes):
            if dtype.kind in "mM":
                raise InputError(f"Column {data.columns[column]!r} holds dates or times, not numbers.")
    table = np.asarray(data)
    if table.dtype == object and table.ndim == 1 and len(table) and np.ndim(table[0]) == 1:
        table = np.array(table.tolist())  # A column of embeddings.
    if table.dtype.kind in "OUS" and table.ndim == 2:
        table = _to_numbers(data.to_numpy(object, na_value=np.nan) if hasattr(data, "iloc") else table, names)
    if table.dtype.kind in "mM":
        raise InputError("The data holds dates or times, not numbers.")
    is_sound = table.ndim == 2 and table.shape[1] and table.dtype.kind in "biuf"
    return table if is_sound else _checked(table, dtype="numeric")


def _checked(array: Any, **options: Any) -> Any:
    from sklearn.utils import check_array  # Slow to import, and to call.

    return check_array(array, ensure_all_finite=False, ensure_min_samples=0, **options)


def _to_numbers(table: np.ndarray, names: list[Any] | None) -> np.ndarray:
    try:
        return table.astype(np.float64)
    except ValueError:
        for (row, column), value in np.ndenumerate(table):
            try:
                float(np.nan if value is None else value)
            except ValueError:
                raise InputError(
                    f"Found the text {str(value)[:40]!r} at {_place(row, column, names)}. "
                    "Leave that column out, or encode it as numbers."
                ) from None
        raise


def _check_sparse(data: Any) -> sp.csr_array:
    # Neither SciPy's conversions nor our kernels check bounds. The copy keeps the user's matrix as it was.
    matrix = data.copy()
    try:
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"The sparse matrix is damaged: {error}") from error
    matrix = _checked(sp.csr_array(matrix), accept_sparse="csr")
    matrix.sum_duplicates()
    return matrix


def _place(row: int, column: int, names: list[Any] | None) -> str:
    return f"row {row}, column {column if names is None else repr(names[column])}"


def _not_finite(value: float, place: str) -> InputError:
    what = "a missing value (NaN)" if np.isnan(value) else "infinity"
    return InputError(f"Found {what} at {place} (counting from 0). Fill it in, or drop the row.")
