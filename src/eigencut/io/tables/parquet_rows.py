"""Parquet files too large to hold: row groups, read in batches."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigencut._core.errors import InputError
from eigencut.data.sources import Source, block_rows, chunk_rows, source_of
from eigencut.io.tables.parquet_parts import Parquet, RowGroup, batches, open_parquet

Convert = Callable[[Any], np.ndarray]  # From a pyarrow.RecordBatch.


def parquet_source(path: Path, columns: Sequence[str] | None = None) -> Source:
    """The rows of a file or a folder of files, whose columns hold numbers or their lists."""
    parquet = open_parquet(path)
    first = next(batches(parquet.groups[:1], parquet.fields(columns), 1))
    widths = {name: _numbers(first, name).shape[1] for name in first.schema.names}
    labels = [name if width == 1 else f"{name}[{i}]" for name, width in widths.items() for i in range(width)]
    return converted(parquet, list(widths), partial(as_matrix, widths), len(labels), labels)


def converted(
    parquet: Parquet,
    fields: Sequence[str] | None,
    convert: Convert,
    width: int,
    labels: list[str] | None = None,
) -> Source:
    """The rows that `convert` makes of these fields."""
    runs: list[list[RowGroup]] = []
    sizes: list[int] = []
    for group in parquet.groups:  # Small row groups share a block.
        if not runs or runs[-1][0].file != group.file or sizes[-1] >= block_rows(width):
            runs.append([])
            sizes.append(0)
        runs[-1].append(group)
        sizes[-1] += group.size
    schema = parquet.fields(fields)
    readers = [partial(_read, run, schema, chunk_rows(width), convert) for run in runs]
    return source_of(readers, sizes, width, labels)


def _read(run: list[RowGroup], schema: Any, size: int, convert: Convert) -> Iterator[Any]:
    return map(convert, batches(run, schema, size))


def as_matrix(widths: dict[str, int], batch: Any) -> np.ndarray:
    parts = [_numbers(batch, name, width) for name, width in widths.items()]
    return parts[0] if len(parts) == 1 else np.vstack([part.T for part in parts]).T


def _numbers(batch: Any, name: str, width: int | None = None) -> np.ndarray:
    """One column as a matrix, with NaN for its gaps."""
    import pyarrow as pa
    import pyarrow.compute as pc

    column = batch[name]
    if pa.types.is_nested(column.type) and hasattr(column.type, "value_type"):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if (uneven := lengths != (width or lengths[0])).any():
            raise InputError(
                f"Column {name!r} has {width:,} values in row 1 and {lengths[uneven][0]:,} in a later row."
            )
        column = column.flatten()
    if pa.types.is_boolean(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        raise InputError(f"Column {name!r} holds {column.type}, not numbers. Leave it out.")
    return column.to_numpy(zero_copy_only=False).reshape(len(batch), -1)
