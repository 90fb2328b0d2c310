"""A table as it was read, before any column is interpreted."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.tables.dropped import is_stand_in, stand_in
from eigencut.data.tables.values import as_text, fold, is_missing, is_number, listed, parse_numbers, readings

# Given a column's name and position, whether its cells must stay exactly as typed.
KeepsText = Callable[[str, int], bool]

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid|identifier)|id[ _.-].*|key|index|row|#|no\.?)|.*[a-z](Id|ID)"
)
#: A column that is one entry of a list, with the name of the list.
ENTRY = re.compile(r"(.+)\[\d+\]")
_TOTAL = re.compile(r"(grand |sub)?totals?\b.*|sum|summe|gesamt.*|totale?|average|mean|all|合计|合計|итого|")


@dataclass(frozen=True)
class RawTable:
    frame: pd.DataFrame  # Indexed by the row numbers that a spreadsheet would show.
    has_header: bool = True
    decimal: str | None = "."
    day_first: bool | None = None
    index: tuple[str, ...] = ()  # The columns that pandas saved as its index.
    rereads: tuple[str, ...] = ()  # The options that could have it read in another way.

    @cached_property
    def types(self) -> list[tuple[str, Any]]:
        """Each column's name and dtype, which pandas would gather anew each time."""
        return list(zip(self.frame.columns.tolist(), self.frame.dtypes.tolist(), strict=True))


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def column_names(header: Sequence[str] | None, width: int) -> list[str]:
    """A distinct name for every column. Unnamed ones are numbered from 1."""
    given = [*(header or ()), *[""] * width][:width]
    names, taken = [], set()
    for number, name in enumerate(given, 1):
        name = name or f"column {number}"
        while (key := fold(name)) in taken:
            name = f"{name} ({number})"
        taken.add(key)
        names.append(name)
    return names


def matches(wanted: str, name: str, position: int) -> bool:
    """Whether the user's word means this column: its name in any case, or its number from 1."""
    return fold(wanted) in (fold(name), str(position + 1))


def find_columns(wanted: str, names: list[str], asker: str, optional: bool = False) -> list[str]:
    """The columns meant by a name, a number from 1, a pattern with *, or several of these with commas.

    The name of a list means all its entries. `asker` is the name of the option that wants them.
    """
    key = fold(wanted)
    spelled = stand_in if is_stand_in(key) else fold  # A saved encoder knows a dropped column only so.
    if found := [name for name in names if spelled(name) == key]:
        return found
    if found := [name for name in names if (entry := ENTRY.fullmatch(name)) and spelled(entry[1]) == key]:
        return found
    if "," in wanted:
        return [
            name for part in wanted.split(",") if part for name in find_columns(part, names, asker, optional)
        ]
    if key.isdecimal() and 1 <= int(key) <= len(names):
        return [names[int(key) - 1]]
    if "*" in key and (found := [name for name in names if fnmatchcase(fold(name), key)]):
        return found
    if optional:
        return []
    raise InputError(f"{option(asker)}: there is no column {wanted!r}. The columns are {listed(names, 20)}.")


def without_extra_rows(frame: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Drop what is no record: the header again, notes set off below the table, and rows of totals."""
    if len(frame) and not pd.api.types.is_numeric_dtype(frame.iloc[:, -1]):
        suspects = frame[frame.iloc[:, -1] == frame.columns[-1]]
        again = suspects.index[(suspects.iloc[:, 1:] == frame.columns[1:]).all(axis=1)]
        if len(again) and frame.shape[1] > 1:
            progress.choice(f"Skipped the header where it comes again, in row {listed(again)}.")
            frame = frame.drop(index=again)
    notes = _count_footnotes(frame)
    if notes:
        progress.choice(f"Skipped the notes below the table, from row {frame.index[-notes]}.")
        frame = frame.iloc[:-notes]
    for count in (3, 2, 1):
        if len(frame) > count + 3 and all(
            _is_total(frame.iloc[-back], frame.iloc[:-count], decimal) for back in range(1, count + 1)
        ):
            progress.choice(f"Skipped row {listed(frame.index[-count:])}: totals of the rows above.")
            return frame.iloc[:-count]
    return frame


def _count_footnotes(frame: pd.DataFrame) -> int:
    """How many of the last rows hold only a phrase in the first column, with a blank row above them."""
    count = 0
    for back in range(1, min(len(frame) - 1, 20) if frame.shape[1] > 1 else 0):
        first, *rest = map(as_text, frame.iloc[-back])
        if any(rest) or " " not in first.strip():
            break
        if frame.index[-back] - frame.index[-back - 1] > 1:
            count = back
    return count


def _is_total(row: pd.Series, above: pd.DataFrame, decimal: str | None) -> bool:
    """A label is not enough, since a company may be called Total: the numbers must add up."""
    words = [cell for cell in row if isinstance(cell, str) and cell.strip() and not is_number(cell)]
    label = fold(words[0]).rstrip(":") if words else ""
    if not _TOTAL.fullmatch(label) or not (label or is_missing(row.iloc[0])):
        return False
    agree: list[bool] = []
    for name, cell in row.iloc[:50].items():
        if not is_missing(cell) and (choices := readings(cell)[0]):
            values = parse_numbers(above[name], decimal or ".").values
            if np.isfinite(values).any():
                totals = [np.nansum(values), np.nanmean(values)] if label else [np.nansum(values)]
                claimed = np.array(list(choices.values()))[:, None]
                agree.append(bool(np.isclose(claimed, totals, rtol=5e-3, atol=0.006 if label else 0).any()))
    return bool(agree) and (2 * sum(agree) >= len(agree) if label else all(agree))
