"""Parquet as a table: whole, or a part of it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import memory
from eigencut._core.errors import InputError
from eigencut.data.tables.table import RawTable, column_names
from eigencut.data.tables.values import tidy
from eigencut.io import limits
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.parquet_rows import open_parquet, sample_table


def parquet_shape(path: Path) -> tuple[int, int]:
    n_rows = open_parquet(path).count_rows()
    if not n_rows:
        raise InputError("There are no rows.")
    width = sum(map(len, field_columns(sample_table(path, 1).slice(0, 1)).values()))
    limits.check_table_shape(path, n_rows, width)
    return n_rows, width


def read_parquet(path: Path, options: ReadOptions) -> RawTable:
    n_rows, width = parquet_shape(path)
    memory.require(16 * n_rows * width, f"Reading {n_rows:,} rows of {width:,} columns", "Use fewer rows.")
    return as_table(open_parquet(path).to_table(), options)


def as_table(arrow: Any, options: ReadOptions) -> RawTable:
    """From a pyarrow table or batch."""
    named = [pair for columns in field_columns(arrow).values() for pair in columns]
    names = column_names([name for name, _ in named], len(named))
    frame = pd.DataFrame(dict(zip(names, (values for _, values in named), strict=True)), copy=False)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return RawTable(frame, True, options.decimal, options.day_first)


def field_columns(arrow: Any) -> dict[str, list[tuple[str, Any]]]:
    """Each field's columns, with their names. A list of numbers, such as an embedding, is many columns."""
    return {field: _columns(arrow[field], field) for field in arrow.schema.names}


def _columns(column: Any, field: str) -> list[tuple[str, Any]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    name = "index" if field == "__index_level_0__" else tidy(field)
    if not pa.types.is_nested(column.type):
        # Whole numbers with gaps must not pass through floats, which would round long ids.
        return [(name, column.to_pandas(integer_object_nulls=True))]
    inner = getattr(column.type, "value_type", pa.null())
    if not (pa.types.is_floating(inner) or pa.types.is_integer(inner)):
        return [(name, pd.Series(map(str, column.to_pylist()), dtype=object))]
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if (uneven := lengths != lengths[0]).any():
        row = int(uneven.argmax())
        raise InputError(f"Column {name!r} has {lengths[row]:,} values in row {row + 1}, not {lengths[0]:,}.")
    values = pc.list_flatten(column).to_numpy(zero_copy_only=False).reshape(len(column), lengths[0])
    return [(f"{name}[{index}]", part) for index, part in enumerate(np.ascontiguousarray(values.T))]
