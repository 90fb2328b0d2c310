"""A DataFrame or an array in memory, as the table that a file of it would give."""

from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core.errors import InputError, import_extra
from eigencut.data.checks import check_kind, is_from
from eigencut.data.tables.table import RawTable, column_names
from eigencut.data.tables.values import tidy


def as_pandas(data: Any) -> pd.DataFrame | None:
    """Anything with named columns, or one column taken out of it, in pandas' own types. Otherwise None."""
    if is_from(data, "polars", "DataFrame"):  # Its own `to_pandas` needs pyarrow.
        return pd.DataFrame({series.name: _from_polars(series) for series in data}, copy=False)
    if isinstance(data, np.ndarray):
        return pd.DataFrame(data) if data.ndim == 1 and data.dtype.names else None
    if any(is_from(data, "pyarrow", name) for name in ("Array", "ChunkedArray")):
        data = pd.arrays.ArrowExtensionArray(data)
    if isinstance(data, pd.api.extensions.ExtensionArray):
        column = _from_arrow(data) if isinstance(data.dtype, pd.ArrowDtype) else data
        kind = pd.api.types.infer_dtype(np.asarray(column[:1000], object))
        if kind == "mixed":  # Lists, which are the rows of a matrix.
            return None
        return pd.DataFrame({"text" if kind == "string" else "column 1": column})
    if not isinstance(data, pd.DataFrame):
        if not (hasattr(type(data), "__arrow_c_stream__") and hasattr(type(data), "schema")):
            return None
        data = import_extra("pyarrow", "parquet", "Reading Arrow's tables").table(data).to_pandas()
    places = [place for place, dtype in enumerate(data.dtypes.tolist()) if isinstance(dtype, pd.ArrowDtype)]
    frame = data.copy(deep=False) if places else data
    for place in places:
        frame.isetitem(place, _from_arrow(data.iloc[:, place].array))
    return frame


def _from_arrow(values: Any) -> Any:
    """Arrow's types lack some of pandas' operations, and tell their kind in another way."""
    import pyarrow as pa

    column = pa.array(values)
    if pa.types.is_integer(column.type) and column.null_count:  # Floats would round long ids.
        return pd.arrays.IntegerArray(np.array(column.fill_null(0)), np.array(column.is_null()))
    return column.to_pandas(date_as_object=False).array


def _from_polars(series: Any) -> Any:
    values = series.to_numpy()
    if values.ndim > 1 or series.dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object)
    is_category = any(is_from(series.dtype, "polars", name) for name in ("Categorical", "Enum"))
    return pd.Categorical(values) if is_category else values


def holds_only_numbers(frame: pd.DataFrame) -> bool:
    """True and False count as numbers, as they do in an array."""

    def is_numbers(column: pd.Series) -> bool:
        return column.dtype == object and all(isinstance(cell, Number | np.bool_ | None) for cell in column)

    others = [place for place, dtype in enumerate(frame.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
    return all(is_numbers(frame.iloc[:, place]) for place in others)


def raw_table(data: Any, decimal: str | None = None, day_first: bool | None = None) -> RawTable:
    """Columns that have no names are numbered from 1, as in a file."""
    frame = as_pandas(data)
    if frame is None:
        check_kind(data)
        array = data.toarray() if hasattr(data, "toarray") else np.asarray(data)
        if array.ndim != 2:
            raise InputError(
                f"Expected rows and columns, not an array of shape {array.shape}. Reshape your data."
            )
        frame = pd.DataFrame(array, columns=column_names(None, array.shape[1]), copy=False)
        return with_plain_types(RawTable(frame.infer_objects(), False, decimal, day_first))
    given = frame.columns.tolist()
    labels = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in given]
    names = column_names([tidy(label) for label in labels], frame.shape[1])
    named = any(isinstance(label, str) for label in labels)
    if names != given or type(frame.columns) is not pd.Index:
        frame = frame.set_axis(names, axis=1)
    return with_plain_types(RawTable(frame, named, decimal, day_first))


def with_plain_types(table: RawTable) -> RawTable:
    """The rarer types of pandas, as the numbers or dates that they hold."""
    frame, changed = table.frame, {}
    for name, dtype in table.types:
        if dtype.kind == "c":
            raise InputError(f"Complex data not supported: column {name!r} holds {dtype}.")
        if dtype == np.float16:
            changed[name] = frame[name].astype(np.float32)
        elif dtype.kind == "m":
            changed[name] = frame[name].dt.total_seconds()
        elif isinstance(dtype, pd.PeriodDtype):
            changed[name] = frame[name].dt.to_timestamp()
        elif isinstance(dtype, pd.SparseDtype):
            changed[name] = frame[name].sparse.to_dense()
    if not changed:
        return table
    columns = {name: changed.get(name, column).array for name, column in frame.items()}
    return replace(table, frame=pd.DataFrame(columns, frame.index))
