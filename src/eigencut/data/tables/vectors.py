"""A column of lists, or of the text of lists, as one column an entry: `name[0]`, `name[1]` and so on."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from eigencut._core import memory
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.tables.table import ENTRY, RawTable, column_names
from eigencut.data.tables.values import is_missing

#: With this many columns that look alike, the table is a picture, a spectrum or an embedding.
MANY_COLUMNS = 16
_PROBED_ROWS = 100
_LISTS = (list, tuple, np.ndarray)
# As JSON, Python, NumPy and PostgreSQL print them.
_BRACKETED = re.compile(r"\s*(?:\[.*\]|\{.*\}|\(.*\))\s*", re.S)
_BARE = re.compile(rf"\s*(?:[-+\d.eE]+[,\s]+){{{MANY_COLUMNS - 1}}}")  # Too many to be a date or a code.
_TYPE_NAME = re.compile(r"np\.[a-z]+\d+")
_PUNCTUATION = str.maketrans("[]{}(),", " " * 7)


def embeddings(names: Iterable[str]) -> dict[str, list[str]]:
    """The entries of each long list among these columns."""
    groups = defaultdict(list)
    for name in names:
        if match := ENTRY.fullmatch(name):
            groups[match[1]].append(name)
    return {stem: entries for stem, entries in groups.items() if len(entries) >= MANY_COLUMNS}


def is_list(cell: str) -> bool:
    """Whether this is the text of several numbers."""
    return (numbers := _numbers(cell)) is not None and len(numbers) > 1


def entry_columns(name: str, matrix: np.ndarray) -> list[tuple[str, np.ndarray]]:
    return [(f"{name}[{index}]", part) for index, part in enumerate(np.ascontiguousarray(matrix.T))]


def with_vectors(table: RawTable, wanted: Callable[[str], bool], known: bool = False) -> RawTable:
    """The table with its `wanted` lists of numbers spread out. Any other list becomes text.

    With `known`, the wanted columns held lists when a model was fitted, so these rows need not prove it.
    """
    frame, changed = table.frame, {}
    for name, dtype in table.types:
        if dtype.kind != "O":
            continue
        if wanted(name) and (width := _width(_probe(frame[name]), name, known)):
            changed[name] = entry_columns(name, _matrix(frame[name], width))
        elif isinstance(dtype, np.dtype) and pd.api.types.infer_dtype(frame[name]).startswith("mixed"):
            changed[name] = [(name, np.array([_hashable(cell) for cell in frame[name]], object))]
    if not changed:
        return table
    pairs = [pair for name, column in frame.items() for pair in changed.get(name, [(name, column.array)])]
    names = column_names([name for name, _ in pairs], len(pairs))
    columns = dict(zip(names, (values for _, values in pairs), strict=True))
    return replace(table, frame=pd.DataFrame(columns, frame.index, copy=False))


def _probe(column: pd.Series) -> list[object]:
    probe = column.iloc[:: max(1, len(column) // _PROBED_ROWS)]
    return (probe if probe.notna().any() else column.dropna().iloc[:_PROBED_ROWS]).tolist()


def _hashable(cell: object) -> object:
    return str(cell) if isinstance(cell, (*_LISTS, dict, set)) else cell


def _numbers(cell: object) -> np.ndarray | None:
    """None if the cell is no list of numbers."""
    try:
        if isinstance(cell, np.ndarray) and cell.dtype.kind in "iuf":
            return cell.ravel()
        if isinstance(cell, _LISTS) and len(cell) and not isinstance(cell[0], Real | None):
            return None
        if isinstance(cell, _LISTS):
            return np.array(cell, np.float64)
        if isinstance(cell, str) and (_BRACKETED.fullmatch(cell) or _BARE.match(cell)):
            words = _TYPE_NAME.sub("", cell).replace("null", "nan").translate(_PUNCTUATION).split()
            return np.array(words, np.float64)
    except (ValueError, TypeError):
        pass
    return None


def _is_blank(cell: object) -> bool:
    return not len(cell) if isinstance(cell, _LISTS) else is_missing(str(cell)[:20]) or cell == "[]"


def _width(probe: list[object], name: str, known: bool) -> int:
    """The length of nearly all the lists, or 0 if these cells are something else."""
    cells = [cell for cell in probe if not _is_blank(cell)]
    texts = {cell for cell in cells if isinstance(cell, str)}
    if texts and all(re.match(r"\s*\[[-+\d.e\s]+ \.\.\.\s", text) for text in texts):
        raise InputError(
            f"The lists in column {name!r} were cut short with '...' when they were saved. Save them as "
            f"Python lists or in Parquet, or leave the column out with {option('drop')}."
        )
    lengths = [len(numbers) for cell in cells if (numbers := _numbers(cell)) is not None]
    width = int(np.bincount(lengths).argmax()) if lengths else 0
    if known:
        return width
    if texts and (width < 2 or (width == 2 and 2 * len(texts) <= len(cells))):  # "(5)", or a band: "[10, 20]"
        return 0
    share = lengths.count(width) / max(len(cells), 1)
    return width if share == 1 or (width >= MANY_COLUMNS and share > 0.5) else 0


def _matrix(column: pd.Series, width: int) -> np.ndarray:
    what = f"Column {column.name!r}, of {len(column):,} × {width:,} values,"
    memory.require(16 * len(column) * width, what, "Save it as .npy or Parquet, which are read in blocks.")
    matrix = np.full((len(column), width), np.nan)
    for row, cell in enumerate(column.tolist()):
        if (numbers := _numbers(cell)) is not None and len(numbers) == width:
            matrix[row] = numbers
        elif not _is_blank(cell):
            found = "no list of numbers" if numbers is None else f"{len(numbers):,} values"
            raise InputError(
                f"Column {column.name!r} has {found} in row {column.index[row]}, where the others have "
                f"{width:,} values. Correct it, or leave the column out with {option('drop')}."
            )
    return matrix
