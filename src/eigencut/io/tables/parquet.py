"""Parquet as a table: whole, or a part of it."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from eigencut._core import memory
from eigencut.data.tables.frames import with_plain_types
from eigencut.data.tables.table import RawTable, column_names
from eigencut.data.tables.values import tidy
from eigencut.data.tables.vectors import entry_columns
from eigencut.io import limits
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.parquet_parts import INDEX, is_numbers_list, open_parquet

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def read_parquet(path: Path, options: ReadOptions) -> RawTable:
    parquet = open_parquet(path)
    n_rows, width = parquet.n_rows, parquet.width
    limits.check_table_shape(path, n_rows, width)
    memory.require(16 * n_rows * width, f"Reading {n_rows:,} rows of {width:,} columns", "Use fewer rows.")
    return as_table(parquet.read(), options)


def as_table(arrow: Any, options: ReadOptions) -> RawTable:
    """From a pyarrow table or batch."""
    named = [
        (name, values, field.metadata == INDEX)
        for field, column in zip(arrow.schema, arrow.columns, strict=True)
        for name, values in _columns(column, shown_name(field.name))
    ]
    names = column_names([name for name, _, _ in named], len(named))
    frame = pd.DataFrame(dict(zip(names, (values for _, values, _ in named), strict=True)), copy=False)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    index = tuple(name for name, (_, _, is_index) in zip(names, named, strict=True) if is_index)
    return with_plain_types(RawTable(frame, True, options.decimal, options.day_first, index))


def shown_name(field: str) -> str:
    return "index" if _UNNAMED_INDEX.fullmatch(field) else tidy(field)


def _columns(column: Any, name: str) -> list[tuple[str, Any]]:
    """Lists of one length are spread here, which is quick. Others are judged as a DataFrame's are."""
    import pyarrow.compute as pc

    if is_numbers_list(column.type) and len(column):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if lengths.min() == lengths.max() > 0:
            values = pc.list_flatten(column).to_numpy(zero_copy_only=False)
            return entry_columns(name, values.reshape(len(column), -1))
    # Whole numbers with gaps must not pass through floats, which would round long ids.
    return [(name, column.to_pandas(integer_object_nulls=True))]
