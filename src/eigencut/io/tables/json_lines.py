"""JSON Lines: one object a line. pandas' reader names no faulty line, and rounds long ids beside a gap."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from eigencut._core import memory
from eigencut._core.errors import InputError
from eigencut.data.tables.table import RawTable, column_names
from eigencut.data.tables.values import tidy
from eigencut.io import limits
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.text import find_encoding, open_text


def read_json_lines(path: Path, options: ReadOptions) -> RawTable:
    memory.require(6 * path.stat().st_size, f"Reading {path.name}", "Save it as Parquet.")
    with open_text(path, options.encoding or find_encoding(path)) as file:
        records = {number: _record(line, number) for number, line in enumerate(file, 1) if line.strip()}
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    if not keys:
        raise InputError("There are no rows.")
    limits.check_table_shape(path, len(records), len(keys))
    memory.require(16 * len(records) * len(keys), f"A table of {len(keys):,} columns", "Use fewer keys.")
    columns = (_typed([record.get(key) for record in records.values()]) for key in keys)
    frame = pd.DataFrame(dict(zip(column_names(list(map(tidy, keys)), len(keys)), columns, strict=True)))
    return RawTable(frame.set_axis(list(records)), True, options.decimal or ".", options.day_first)


def _record(line: str, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {number:,} is not JSON ({error.msg}, at character {error.pos + 1:,})."
        ) from None
    return dict(_flat(record, "")) if isinstance(record, dict) else {"value": record}


def _flat(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _typed(cells: list[Any]) -> pd.Series:
    column = pd.Series(cells, dtype=object)
    kind = pd.api.types.infer_dtype(column)
    if kind in ("floating", "mixed-integer-float"):
        return column.astype(float)
    return column if kind == "integer" and column.hasnans else column.infer_objects()
