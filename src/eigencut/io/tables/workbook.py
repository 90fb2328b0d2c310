"""Excel workbooks (.xlsx)."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from eigencut._core import memory, progress
from eigencut._core.errors import InputError
from eigencut._core.wording import hint
from eigencut.data.tables.table import RawTable, column_names, without_extra_rows
from eigencut.data.tables.values import as_text, decimal_mark, fold, listed
from eigencut.io import limits
from eigencut.io.tables.layout import ReadOptions, find_layout

_TOP_ROWS = 200
_ZERO_PADDED = re.compile("00+")


def read_workbook(path: Path, options: ReadOptions) -> RawTable:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_limit(path, unpacked, limits.MAX_WORKBOOK_BYTES, "bytes when unpacked", "Save it as CSV.")
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles and extensions.
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            rows = list(_rows(_choose_sheet(book, options.sheet)))
    margin = min(
        (next(i for i, cell in enumerate(row) if cell is not None) for row in rows if row), default=0
    )
    width = max(map(len, rows), default=0) - margin
    top = [
        [as_text(cell) for cell in row[margin:]] + [""] * (width - len(row[margin:]))
        for row in rows[: (options.skip_rows or 0) + _TOP_ROWS]
    ]
    layout = find_layout(top, options)
    body = {n: row[margin:] for n, row in enumerate(rows[layout.first_row :], layout.first_row + 1) if row}
    if not body:
        raise InputError("There is a header but no rows of data.")
    memory.require(
        24 * len(body) * width, f"A sheet of {len(body):,} × {width:,} cells", "Delete stray cells."
    )
    padded = [row + [None] * (width - len(row)) for row in body.values()]
    frame = pd.DataFrame(padded, list(body), column_names(layout.header, width), dtype=object)
    typed = (cell for row in islice(body.values(), _TOP_ROWS) for cell in row if isinstance(cell, str))
    decimal = options.decimal or decimal_mark(typed)
    frame = without_extra_rows(frame, decimal).infer_objects()
    return RawTable(frame, layout.header is not None, decimal, options.day_first)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Each row's values, without the empty cells at its end."""
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for row in sheet.iter_rows():
        values = [_value(cell) for cell in row]
        while values and values[-1] is None:
            values.pop()
        yield values


def _value(cell: Any) -> Any:
    value = cell.value
    if type(value) is int and _ZERO_PADDED.fullmatch(cell.number_format or ""):
        return f"{value:0{len(cell.number_format)}}"  # An id that the sheet shows as 00003.
    return None if isinstance(value, str) and not value.strip() else value


def _choose_sheet(book: Any, wanted: str | None) -> Any:
    """The sheet asked for, or else the first visible one that holds a fair share of the data."""
    titles = [sheet.title for sheet in book.worksheets]
    if wanted is not None:
        by_name = [sheet for sheet in book.worksheets if fold(sheet.title) == fold(wanted)]
        by_number = [sheet for number, sheet in enumerate(book.worksheets, 1) if str(number) == wanted]
        if not by_name + by_number:
            raise InputError(f"There is no sheet {wanted!r}. The sheets are {listed(titles, 20)}.")
        return (by_name + by_number)[0]
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"] or book.worksheets
    sizes = [sum(len(row) for row in islice(_rows(sheet), _TOP_ROWS) if len(row) > 1) for sheet in visible]
    sheet = next(sheet for sheet, size in zip(visible, sizes, strict=True) if 4 * size >= max(sizes))
    if len(titles) > 1:
        progress.choice(f"Read the sheet {sheet.title!r}, of {listed(titles)}{hint('sheet')}.")
    return sheet
