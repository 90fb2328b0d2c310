"""Parquet files that fit in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigencut import memory
from eigencut.errors import InputError, import_extra
from eigencut.io import cells, limits
from eigencut.io.layout import ReadOptions, column_names
from eigencut.io.table import Table


def read_parquet(path: Path, options: ReadOptions) -> Table:
    """Read a file or a folder of files. A column of lists, such as embeddings, becomes many columns."""
    datasets = import_extra("pyarrow.dataset", "parquet", "Reading Parquet")
    dataset = datasets.dataset(path, format="parquet", partitioning="hive")
    n_rows = dataset.count_rows()
    if not n_rows:
        raise InputError("There are no rows.")
    width = sum(len(_columns(dataset.head(1), name)) for name in dataset.schema.names)
    limits.check_table_shape(path, n_rows, width)
    memory.require(16 * n_rows * width, f"Reading {n_rows:,} rows of {width:,} columns", "Save it as .npy.")
    arrow = dataset.to_table()
    named = [pair for name in arrow.column_names for pair in _columns(arrow, name)]
    names = column_names([cells.tidy(name) for name, _ in named], len(named))
    frame = pd.DataFrame(dict(zip(names, (values for _, values in named), strict=True)), copy=False)
    frame.index = pd.RangeIndex(1, n_rows + 1)
    return Table(frame, True, options.decimal, options.day_first)


def _columns(arrow: Any, name: str) -> list[tuple[str, Any]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    column = arrow[name]
    name = "index" if name == "__index_level_0__" else name
    if not pa.types.is_nested(column.type):
        # Whole numbers with gaps must not pass through floats, which would round long ids.
        return [(name, column.to_pandas(integer_object_nulls=True))]
    inner = getattr(column.type, "value_type", pa.null())
    if not (pa.types.is_floating(inner) or pa.types.is_integer(inner)):
        return [(name, pd.Series(map(str, column.to_pylist()), dtype=object))]
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if (uneven := lengths != lengths[0]).any():
        row = int(uneven.argmax())
        raise InputError(
            f"Column {name!r} has {lengths[0]:,} values in row 1 and {lengths[row]:,} in row {row + 1:,}."
        )
    values = pc.list_flatten(column).to_numpy().reshape(len(column), lengths[0])
    return [(f"{name}[{index}]", part) for index, part in enumerate(np.ascontiguousarray(values.T))]
