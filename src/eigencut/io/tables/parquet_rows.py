"""Parquet files too large to hold: row groups, read in batches."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigencut._core.errors import InputError, import_extra
from eigencut.data.sources import Source, chunk_rows, source_of

Convert = Callable[[Any], np.ndarray]  # From a pyarrow.RecordBatch.

_BUFFER = 2**20
_SAMPLED_GROUPS = 16


def open_parquet(path: Path) -> Any:
    """A file, or a folder of files, as a pyarrow dataset."""
    return import_extra("pyarrow.dataset", "parquet", "Reading Parquet").dataset(path, format="parquet")


def parquet_source(
    path: Path, columns: Sequence[str] | None = None, convert: Convert | None = None
) -> Source:
    """The rows of a file or a folder of files. Without `convert`, columns hold numbers or their lists."""
    groups = _row_groups(path)
    names = None if columns is None else list(columns)
    if convert is None:
        first = next(_batches(groups[0][0], [groups[0][1]], names, 1))
        widths = {name: _numbers(first, name).shape[1] for name in first.schema.names}
        names, convert = list(widths), partial(_matrix, widths)
        labels = [
            name if width == 1 else f"{name}[{i}]" for name, width in widths.items() for i in range(width)
        ]
    else:
        labels = None
    width = convert(next(_batches(groups[0][0], [groups[0][1]], names, 1))).shape[1]
    runs: list[tuple[str, list[int]]] = []
    sizes: list[int] = []
    for file, group, size in groups:  # Small row groups share a block.
        if not runs or runs[-1][0] != file or sizes[-1] >= chunk_rows(width):
            runs.append((file, []))
            sizes.append(0)
        runs[-1][1].append(group)
        sizes[-1] += size
    readers = [partial(_read, *run, names, chunk_rows(width), convert) for run in runs]
    return source_of(readers, sizes, width, labels)


def sample_table(path: Path, n_rows: int) -> Any:
    """About `n_rows` rows as a pyarrow.Table: the first few of row groups spread over the file."""
    import pyarrow as pa

    groups = _row_groups(path)
    groups = groups[:: -(-len(groups) // max(_SAMPLED_GROUPS, n_rows // groups[0][2]))]
    share = -(-n_rows // len(groups))
    return pa.Table.from_batches([next(_batches(file, [group], None, share)) for file, group, _ in groups])


def _row_groups(path: Path) -> list[tuple[str, int, int]]:
    """The file, number and size of each row group that has rows."""
    fragments = open_parquet(path.resolve()).get_fragments()
    groups = [
        (x.path, group.id, group.num_rows) for x in fragments for group in x.row_groups if group.num_rows
    ]
    if not groups:
        raise InputError("There are no rows.")
    return groups


def _batches(file: str, groups: list[int], columns: list[str] | None, size: int) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False) as reader:
            if absent := [name for name in columns or () if name not in reader.schema_arrow.names]:
                raise InputError(f"{file} has no column {absent[0]!r}.")
            yield from reader.iter_batches(size, groups, columns, use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{file} cannot be read as Parquet ({error}).") from None


def _read(
    file: str, groups: list[int], columns: list[str] | None, size: int, convert: Convert
) -> Iterator[Any]:
    return map(convert, _batches(file, groups, columns, size))


def _matrix(widths: dict[str, int], batch: Any) -> np.ndarray:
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
