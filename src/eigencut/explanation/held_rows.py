"""The rows that the page holds, column by column, packed to fit in a file that can be mailed."""

import base64
import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut.data.tables.values import as_text
from eigencut.explanation.account import Account
from eigencut.explanation.measures import Categories, Markers, Numbers

_PROBED = 2_000
_MOST_COLUMNS = 130
# What is tried in turn until the columns fit: the most characters of a text, and whether to round fractions.
_SAVINGS = (
    (2_000, False),
    (2_000, True),
    (300, True),
    (200, True),
    (150, True),
    (120, True),
    (100, True),
    (80, True),
)
_WHOLE = 2**53  # A script has no larger whole numbers.


def packed(values: Any) -> str:
    """A list as JSON, zipped, in base 64. No text of the user's can break out of that."""
    values = values.tolist() if isinstance(values, np.ndarray) else values
    text = json.dumps(values, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), 6, mtime=0)).decode()


@dataclass(frozen=True)
class _Column:
    name: str
    kind: str  # "id", "text", "category", "number" or "date"
    texts: list[str] | None  # As typed, unless the numbers say the same.
    numbers: np.ndarray | None = None  # To colour by.

    def pack(self, longest: int, rounded: bool, step: int = 1) -> dict[str, str]:
        parts = {}
        if self.texts is not None:
            most = longest if self.kind == "text" else _SAVINGS[0][0]
            parts["texts"] = packed(
                [x if len(x) <= most else x[: most - 1] + "…" for x in self.texts[::step]]
            )
        if self.numbers is not None:
            parts["numbers"] = packed(_listed(self.numbers, rounded, step))
        return parts


@dataclass(frozen=True)
class HeldRows:
    columns: list[dict[str, str]]
    left_out: list[str]  # For lack of room.
    longest: int | None  # Where texts were cut short.
    is_rounded: bool


def hold(account: Account, rows: np.ndarray, markers: list[str], room: int) -> HeldRows:
    """`room` is in characters. Texts are cut and fractions rounded before any column is given up."""
    columns = list(_columns(account, rows, markers))
    first = [account.subject.text, account.time, account.outcome_column]
    columns.sort(key=lambda x: (x.kind != "id", x.name not in first, x.name in account.subject.unused))
    step, wanted = 1 + len(rows) // _PROBED, columns[:_MOST_COLUMNS]
    for longest, rounded in _SAVINGS:
        if step * sum(len(part) for x in wanted for part in x.pack(longest, rounded, step).values()) <= room:
            break
    held = []
    for column in wanted:
        guess = step * sum(map(len, column.pack(longest, rounded, step).values()))
        parts = column.pack(longest, rounded) if guess < 2 * room else None
        if parts and (size := sum(map(len, parts.values()))) <= room:
            held.append({"name": column.name, "kind": column.kind, **parts})
            room -= size
    names = {column["name"] for column in held}
    is_cut = any(len(text) > longest for x in wanted if x.kind == "text" for text in x.texts or ())
    is_rounded = rounded and any(x.kind == "number" and x.texts is None for x in wanted)
    return HeldRows(
        held, [x.name for x in columns if x.name not in names], longest if is_cut else None, is_rounded
    )


def _columns(account: Account, rows: np.ndarray, markers: list[str]) -> Iterator[_Column]:
    """The ids, what describes the clusters, and free text. Of very many numbers, only the `markers`."""
    subject = account.subject
    places, typed = subject.places(rows), {name: x[name] for x in subject.frames for name in x}
    id_name = None if subject.ids is None else str(subject.ids.name)
    if id_name is not None and id_name != subject.text:
        yield _Column(id_name, "id", list(map(as_text, account.ids(rows))))
        typed.pop(subject.id_column or "", None)
    for column in subject.columns:
        if isinstance(column, Markers):
            is_typed = isinstance(column.matrix, pd.DataFrame)
            for name in column.names:
                if is_typed:
                    typed.pop(name, None)
            chosen = [column.names.index(name) for name in markers if name in column.names]
            block = column.matrix.iloc[:, chosen] if is_typed else column.matrix[:, chosen]
            block = block.to_numpy(float, na_value=np.nan) if is_typed else block
            for place, numbers in zip(chosen, _dense(block[places]).T, strict=True):
                yield _Column(column.names[place], "number", None, numbers)
        elif isinstance(column, Categories):
            typed.pop(column.name)
            names = np.array([*column.values.categories, ""], object)
            yield _Column(column.name, "category", names[column.values.codes[places]].tolist())
        elif isinstance(column, Numbers):
            cells, numbers = typed.pop(column.name, None), np.asarray(column.values[places])
            is_plain = cells is None or (cells.dtype.kind in "iufm" and not (abs(numbers) >= _WHOLE).any())
            yield _Column(column.name, column.kind, None if is_plain else _texts(cells, places), numbers)
    for name, cells in typed.items():
        if name not in subject.results and all(map(pd.api.types.is_scalar, cells.iloc[:100])):
            yield _Column(name, "text", _texts(cells, places))


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def _texts(cells: Any, places: np.ndarray) -> list[str]:
    some = cells.iloc[places]
    return list(map(as_text, (some.astype("string") if some.dtype.kind == "M" else some).tolist()))


def _listed(numbers: np.ndarray, rounded: bool, step: int) -> list[float | int | None]:
    """Rounding keeps a hundredth of the usual distance from the median."""
    values = numbers[::step]
    # As a float64, 0.1 in float32 would be written 0.10000000149.
    values = (values.astype(str) if values.dtype == np.float32 and not rounded else values).astype(np.float64)
    known = np.isfinite(values)
    if rounded and known.any():
        usual = np.abs(values[known] - np.median(values[known]))
        if usual.any():
            digits = int(np.clip(2 - np.floor(np.log10(np.median(usual[usual > 0]))), 0, 300))
            values = np.where(np.abs(values) < _WHOLE, values.clip(-_WHOLE, _WHOLE).round(digits), values)
    is_whole = (np.abs(values[known]) < _WHOLE).all() and not (values[known] % 1).any()
    cells = (np.where(known, values, 0).astype(np.int64) if is_whole else values).astype(object)
    return np.where(known, cells, np.array(None)).tolist()
