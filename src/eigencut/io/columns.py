"""Decide which columns of a table to use and how, and say so."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from eigencut import progress
from eigencut.errors import InputError, check_choice
from eigencut.io import cells, units
from eigencut.io.layout import is_id_name
from eigencut.io.preparation import Column, Preparation, refuse_unreadable
from eigencut.io.table import Table, find_columns

MAX_CATEGORIES, MAX_CHOSEN_CATEGORIES = 30, 1000
_FILLS = {"median": np.median, "mean": np.mean, "zero": lambda values: 0.0, "refuse": None}
_ANSWER_NAME = re.compile(r"(?i)(true[ _])?(label|class|target|cluster)")
_CODE_NAME = re.compile(r"(?i)(.*[ _])?(zip|zip ?code|post(al)?[ _]?code|plz|phone|phone[ _]number|ssn)")
_CODE = re.compile(r"0\d+|\d{16,}")
_UNNAMED = re.compile(r"column 1|Unnamed: 0")
# Distance between rows of two categories, in standard deviations of a numeric column.
_CATEGORY_DISTANCE = 1.0


@dataclass(frozen=True)
class ColumnOptions:
    """What the user has said about the columns."""

    id: str | None = None
    columns: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    scale: bool | None = None
    fill: str | None = None


class _LeftOut(Exception):
    """Carries the reason."""


def prepare(table: Table, options: ColumnOptions) -> tuple[np.ndarray, Preparation]:
    """The table's features, and the recipe that makes the same of new rows."""
    check_choice("--fill", options.fill or "median", _FILLS)
    frame, names = table.frame, list(table.frame.columns)

    def resolve(words: tuple[str, ...], option: str) -> set[str]:
        return {name for word in words for name in find_columns(word, names, option)}

    wanted, dropped = resolve(options.columns, "--columns") or set(names), resolve(options.drop, "--drop")
    categories = resolve(options.categories, "--categories")
    literal = (part for word in options.columns for part in ([word] if word in names else word.split(",")))
    insisted = resolve(tuple(word for word in literal if "*" not in word), "--columns") | categories
    id_name = find_id(table, options.id, insisted)
    missing = tuple(map(cells.fold, options.missing))

    used: dict[Column, Any] = {}
    left_out: dict[str, list[str]] = defaultdict(list)
    for name, typed in frame.items():
        try:
            if name == id_name and name not in insisted:
                continue
            if name in dropped or name not in wanted | categories:
                raise _LeftOut("as asked")
            if name not in insisted:
                _refuse_by_name(name, len(names))
            if name in categories:
                column, values = _as_category(typed, missing, insisted=True)
            else:
                column, values = _interpret(typed, table, missing, name in insisted)
            used[column] = values
        except _LeftOut as reason:
            left_out[str(reason)].append(name)

    used = _filled_and_scaled(used, options, insisted, table, left_out)
    reasons = "; ".join(f"{cells.listed(names, 6)} ({reason})" for reason, names in left_out.items())
    if not used:
        raise InputError(
            f"No column can be clustered. Left out: {reasons or f'{id_name} (the ids)'}. "
            "If the table was misjudged, give --sep, --header or --columns."
        )
    if reasons:
        progress.choice(f"Left out {reasons}. Change this with --columns or --categories.")
    preparation = Preparation(tuple(used), tuple(names), id_name, table.has_header, missing)
    return preparation.assemble(list(used.values()), frame.index), preparation


def find_id(table: Table, wanted: str | None, not_these: set[str]) -> str | None:
    """The column asked for, or else one that is named like an id, or a first one of distinct names."""
    frame, names = table.frame, list(table.frame.columns)
    if wanted is not None:
        found = find_columns(wanted, names, "--id")
        if len(found) != 1:
            raise InputError(f"--id takes one column, not {cells.listed(found)}.")
        return found[0]
    candidates = [name for name in names if is_id_name(name)]
    top = [cell for cell in frame[names[0]].iloc[:200] if not cells.is_missing(cell)]
    words = [
        isinstance(cell, str)
        and (_CODE.fullmatch(cell) or not (cells.is_number(cell) or cells.is_date(cell)))
        for cell in top
    ]
    if 2 * sum(map(bool, words)) > len(top) or (table.has_header and _UNNAMED.fullmatch(names[0])):
        candidates.append(names[0])
    for name in candidates:
        is_the_id = cells.fold(name) == "id" or frame[name].nunique() >= 0.9 * len(frame)
        if is_the_id and name not in not_these and len(names) > 1:
            progress.choice(f"Took the ids from the column {name!r} (--id).")
            return name
    return None


def _refuse_by_name(name: str, n_columns: int) -> None:
    if _ANSWER_NAME.fullmatch(name) and n_columns > 1:
        raise _LeftOut("named like a known grouping")
    if is_id_name(name) or _CODE_NAME.fullmatch(name):
        raise _LeftOut("named like an id or a code")


def _interpret(
    typed: pd.Series, table: Table, missing: tuple[str, ...], insisted: bool
) -> tuple[Column, Any]:
    kind = _kind(typed, missing, insisted)
    if kind == "category":
        return _as_category(typed, missing, insisted)
    if kind == "date":
        parsed = cells.parse_dates(typed, table.day_first, missing)
    else:
        parsed = cells.parse_numbers(typed, table.decimal, missing)
    values = parsed.values
    n_bad, n_good = int(parsed.unreadable.sum()), int(np.count_nonzero(values == values))
    if n_bad > max(2, n_good // 9) and not insisted and not pd.api.types.is_numeric_dtype(typed):
        example = cells.place(typed, parsed.unreadable.argmax())
        progress.finding(
            f"{example} is not a {kind}, nor are {n_bad - 1:,} more, so the column counts as text. "
            "If they mean that a value is missing, name them with --missing.",
            warn=True,
        )
        return _as_category(typed, missing, insisted)
    remedy = "Correct it, name it with --missing, or give the column to --drop or --categories."
    refuse_unreadable(typed, parsed.unreadable, kind, remedy)
    if not n_good:
        raise _LeftOut("empty")
    if not insisted:
        if np.nanmin(values) == np.nanmax(values):
            raise _LeftOut("always the same")
        if 10 * n_good < len(values):
            raise _LeftOut("nearly empty")
        if kind == "number" and _counts_rows(values) and table.frame.shape[1] > 1:
            raise _LeftOut("counts the rows")
    return Column(str(typed.name), kind, decimal=parsed.decimal, day_first=parsed.day_first), values


def _kind(typed: pd.Series, missing: tuple[str, ...], insisted: bool) -> str:
    """What most of a column's cells are."""
    if pd.api.types.is_datetime64_any_dtype(typed):
        return "date"
    if pd.api.types.is_bool_dtype(typed):
        return "category"
    if pd.api.types.is_numeric_dtype(typed):
        return "number"
    present = typed[typed.notna() & (typed != "")]
    sample = [cells.fold(cell) for cell in present.iloc[:: max(1, len(present) // 300)]]
    originals = present.iloc[:: max(1, len(present) // 300)]
    kept = [
        cell
        for cell, text in zip(originals, sample, strict=True)
        if text not in cells.MISSING and text not in missing
    ]
    if not insisted and 20 * sum(bool(_CODE.fullmatch(text)) for text in sample) > len(sample):
        return "category"
    if 2 * sum(map(cells.is_date, kept)) > len(kept):
        return "date"
    return "number" if 2 * sum(map(cells.is_number, kept)) >= len(kept) else "category"


def _counts_rows(values: np.ndarray) -> bool:
    return len(values) >= 10 and values[1] - values[0] == 1 and bool((np.diff(values) == 1).all())


def _as_category(typed: pd.Series, missing: tuple[str, ...], insisted: bool) -> tuple[Column, pd.Categorical]:
    most = MAX_CHOSEN_CATEGORIES if insisted else min(MAX_CATEGORIES, max(2, len(typed) // 2))
    # Free text shows itself in the top rows, which spares tidying every cell.
    values = cells.parse_categories(typed.iloc[:5000], missing)
    if len(values.categories) <= most and len(typed) > 5000:
        values = cells.parse_categories(typed, missing)
    count = len(values.categories)
    if count > most and insisted:
        raise InputError(
            f"Column {typed.name!r} has more than {most:,} different values, too many categories."
        )
    if count > most:
        raise _LeftOut("text with many different values")
    if count < 1 or (count == 1 and not insisted):
        raise _LeftOut("always the same" if count else "empty")
    return Column(str(typed.name), "category", categories=tuple(values.categories)), values


def _filled_and_scaled(
    used: dict[Column, Any],
    options: ColumnOptions,
    insisted: set[str],
    table: Table,
    left_out: dict[str, list[str]],
) -> dict[Column, Any]:
    rows = units.sample_rows(len(table.frame), len(used))
    rule = _FILLS[options.fill or "median"]
    fills, samples = {}, {}
    for column, values in used.items():
        if column.kind != "category":
            sample = values[rows]
            known = sample[sample == sample]
            known = known if len(known) > 100 else values[values == values]
            fills[column] = float(rule(known)) if rule else None
            samples[column] = known, np.where(sample == sample, sample, known[0])

    numbers = [column for column in used if column.kind == "number"]
    alike = bool(numbers) and units.share_a_unit(
        np.array([samples[column][1] for column in numbers]).T,
        [column.name for column in numbers] if table.has_header else None,
    )
    if alike and len(numbers) >= units.MANY_COLUMNS:
        if extras := [c for c in used if c.kind != "number" and c.name not in insisted]:
            left_out["beside many numbers in one unit"] += [column.name for column in extras]
        used = {column: values for column, values in used.items() if column not in extras}
    scaled = options.scale if options.scale is not None else not alike

    spreads = {
        column: units.spread(samples[column][0]) or float(np.nanstd(used[column])) or 1.0
        for column in used
        if column.kind != "category" and (scaled or len(numbers) < len(used))
    }
    # Dates and categories have no unit of their own, so they take the size of a typical numeric column.
    unit = 1.0 if scaled or not numbers or not spreads else float(np.median([spreads[c] for c in numbers]))
    result = {}
    for column, values in used.items():
        if column.kind == "category":
            done = replace(column, scale=2**0.5 / (_CATEGORY_DISTANCE * unit))
        elif scaled or column.kind == "date":
            center = float(np.median(samples[column][0]))
            done = replace(column, fill=fills[column], center=center, scale=spreads[column] / unit)
        else:
            done = replace(column, fill=fills[column])
        result[done] = values
    if result:
        _describe(list(result), scaled, options.scale is not None)
    return result


def _describe(columns: list[Column], scaled: bool, asked: bool) -> None:
    def label(column: Column) -> str:
        kinds = {"number": "", "date": " (dates)", "category": f" ({column.width} categories)"}
        return column.name + kinds[column.kind]

    progress.choice(f"Used {cells.counted(len(columns), 'column')}: {cells.listed(map(label, columns), 12)}.")
    numbers = [column.name for column in columns if column.kind == "number"]
    if scaled and numbers:
        why = "" if asked else ", since their units differ (--no-scale)"
        progress.choice(f"Scaled {cells.listed(numbers)} to the same spread{why}.")
    elif len(numbers) > 1 and not asked:
        progress.choice("Left the numbers as they are, since they look like one unit (--scale).")
