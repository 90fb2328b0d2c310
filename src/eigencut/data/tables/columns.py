"""Decide which columns of a table to use, and say so."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import hint, option
from eigencut.data.tables import serials, units, values
from eigencut.data.tables.table import RawTable, find_columns, is_id_name
from eigencut.data.tables.units import Column
from eigencut.data.tables.values import listed, place, refuse_unreadable
from eigencut.data.tables.vectors import embeddings
from eigencut.data.tables.weights import lone_columns

DEFAULT_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_CATEGORIES, MAX_CHOSEN_CATEGORIES = 30, 1000
_ANSWER_NAME = re.compile(r"(?i)(true[ _])?(label|class|target|cluster)")
_CODE_NAME = re.compile(r"(?i)(.*[ _])?(zip|zip ?code|post(al)?[ _]?code|plz|phone|phone[ _]number|ssn)")
_LABEL_NAME = re.compile(r"(?i)(.*[ _])?(name|title|e-?mail|username|filename|path)")
_CODE = re.compile(r"0\d+|\d{16,}")
_UNNAMED = re.compile(r"column 1|Unnamed: 0")


@dataclass(frozen=True)
class ColumnOptions:
    """What the user has said about the columns."""

    id: str | None = None
    columns: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    log: tuple[str, ...] | None = None  # None takes the logarithm of the columns that need it.
    text: tuple[str, ...] = ()  # It describes the clusters, so it does not make them.
    aside: tuple[str, ...] = ()  # A time or an outcome, which is left out even where a pattern names it.
    missing: tuple[str, ...] = ()
    scale: bool | None = None
    fill: str | None = None
    metric: str | None = None  # One that reads the values as they stand.
    embed: str | None = None  # The column of texts that makes all the features,
    model: str = DEFAULT_TEXT_MODEL  # and its model.
    shared: bool = False  # With other files, which may be the ones that have the columns named.

    def named(self, field: str, names: list[str], optional: bool = False) -> set[str]:
        """The columns that one of the options means."""
        words = getattr(self, field) or ()
        return {name for word in words for name in find_columns(word, names, field, optional or self.shared)}


class _LeftOut(Exception):
    """Carries the reason."""


@dataclass(frozen=True)
class Chosen:
    used: dict[Column, Any]  # Each column with its parsed values, in the table's order.
    id: str | None
    insisted: set[str]  # Named by the user, so they count in full.
    left_out: dict[str, str]  # With the reason.


def choose_columns(table: RawTable, options: ColumnOptions) -> Chosen:
    choice = _Choice(table, options)
    used = choice.columns()
    left_out = {name: why for why, names in choice.left_out.items() for name in names}
    if not used:
        raise InputError(
            f"No column can be clustered. Left out: {by_reason(left_out) or f'{choice.id} (the ids)'}. "
            f"If the table was misjudged, give {option(*table.rereads, 'keep')}."
        )
    return Chosen(used, choice.id, choice.insisted, left_out)


def by_reason(left_out: dict[str, str]) -> str:
    groups = defaultdict(list)
    for name, why in left_out.items():
        groups[why].append(name)
    return "; ".join(f"{listed(names, 6)} ({why})" for why, names in groups.items())


def find_id(table: RawTable, wanted: str | None, not_these: set[str]) -> str | None:
    """The column asked for, or else one that is named like an id, or a first one of distinct names."""
    frame, names = table.frame, list(table.frame.columns)
    if wanted is not None:
        found = find_columns(wanted, names, "id")
        if len(found) != 1:
            raise InputError(f"{option('id')} takes one column, not {listed(found)}.")
        return found[0]
    saved = [name for name in table.index if name != "index" and name not in not_these]
    if saved and len(names) > len(table.index):
        name = max(saved, key=lambda name: frame[name].nunique())
        progress.choice(f"Took the ids from the index {name!r}{hint('id')}.")
        return name
    candidates = sorted(
        (name for name in filter(is_id_name, names) if not _has_fractions(frame[name])),
        key=lambda name: values.fold(name) != "id",
    )
    first, unnamed = frame[names[0]], table.has_header and _UNNAMED.fullmatch(names[0])
    if unnamed or kind_of(first, (), False) == "category" or (len(names) > 2 and _is_serial(first)):
        candidates.append(names[0])
    candidates += [name for name in names if _LABEL_NAME.fullmatch(name) and frame[name].dtype.kind == "O"]
    for name in candidates:
        is_the_id = values.fold(name) == "id" or _is_distinct(frame[name])
        if is_the_id and name not in not_these and len(names) > 1:
            progress.choice(f"Took the ids from the column {name!r}{hint('id')}.")
            return name
    return None


class _Choice:
    """The choice of one table's columns. A column that the user names is used unless it is free text."""

    def __init__(self, table: RawTable, options: ColumnOptions) -> None:
        names = list(table.frame.columns)

        named = partial(options.named, names=names)

        self.table, self.missing = table, tuple(map(values.fold, options.missing))
        self.typed = dict(table.frame.items())
        self.categories = named("categories")
        insisted = named("columns") | named("keep") | named("log") | self.categories
        # Naming a column of text among those to use does not keep it from being the id.
        measured = {name for name in insisted if self.typed[name].dtype.kind != "O"}
        self.aside = named("aside", optional=True)  # The explanation refuses a wrong name.
        self.id = find_id(table, options.id, measured | self.categories | named("drop") | self.aside)
        self.insisted = insisted - {self.id}
        self.wanted = (self.insisted if named("columns") else set(names)) - named("drop")
        self.text = named("text")
        self.are_items = options.metric == "jaccard"  # A column may then be only a few ticks among blanks.
        self.embedded = {name for group in embeddings(self.wanted).values() for name in group}
        self.left_out: dict[str, list[str]] = defaultdict(list)

    def columns(self) -> dict[Column, Any]:
        """Each column in use with its values, in the file's order."""
        names = [name for name in self.table.frame.columns if name != self.id]
        kinds = self._each(names, self._kind)
        read = self._each([name for name, kind in kinds.items() if kind != "date"], self._read, kinds)
        dates = [name for name, kind in kinds.items() if kind == "date"]
        read = self._without_serials(read, bool(dates))
        numbers = {column: entries for column, entries in read.values() if column.kind == "number"}
        # When a row was entered seldom bears on what it is, and a date's form may need asking about.
        if len(numbers) - len(units.flags(numbers, self.table.has_header)) >= 2:
            self.left_out["dates, beside measurements"] += [n for n in dates if n not in self.insisted]
            dates = [name for name in dates if name in self.insisted]
        read |= self._each(dates, self._read, kinds)
        return dict(read[name] for name in names if name in read)

    def _without_serials(self, read: dict[str, Any], has_dates: bool) -> dict[str, Any]:
        """Serial numbers and random ids are left out, unless they are all there is."""
        numbers = {
            name: entries
            for name, (column, entries) in read.items()
            if column.kind == "number" and name not in self.insisted and name not in self.embedded
        }
        if len(read) + has_dates < 2:
            return read
        serial = [name for name, entries in numbers.items() if serials.are_serial(entries)]
        if len(serial) == len(read) + has_dates:
            return read
        self.left_out["serial numbers"] += serial
        read = {name: found for name, found in read.items() if name not in serial}
        doubted = [name for name in numbers if name in read and serials.may_be_ids(numbers[name])]
        if 0 < len(doubted) < len(read):
            for column in lone_columns(dict(read.values()), [read[name][0] for name in doubted]):
                self.left_out["like random ids"].append(column.name)
                del read[column.name]
        if doubted := [name for name in doubted if name in read]:
            progress.finding(
                f"Used {listed(doubted)} as a measurement, though long, evenly spread whole numbers are "
                f"often ids. Settle it with {option('id', 'drop', 'keep')}.",
                warn=True,
            )
        return read

    def _each(self, names: list[str], judge: Callable[..., Any], *more: Any) -> dict[str, Any]:
        verdicts = {}
        for name in names:
            try:
                verdicts[name] = judge(name, *more)
            except _LeftOut as reason:
                self.left_out[str(reason)].append(name)
        return verdicts

    def _kind(self, name: str) -> str:
        if name not in self.wanted:
            raise _LeftOut("as asked")
        if name in self.aside:
            raise _LeftOut("it only describes the clusters")
        if name not in self.insisted and len(self.typed) > 1:
            if name in self.text:
                raise _LeftOut("the text that names the clusters")
            if name in self.table.index:
                raise _LeftOut("the index")
            if self.embedded and name not in self.embedded:
                raise _LeftOut("beside an embedding")
            if _ANSWER_NAME.fullmatch(name):
                raise _LeftOut("named like a known grouping")
            if (is_id_name(name) or _CODE_NAME.fullmatch(name)) and not _has_fractions(self.typed[name]):
                raise _LeftOut("named like an id or a code")
        if name in self.categories:
            return "category"
        return kind_of(self.typed[name], self.missing, name in self.insisted)

    def _read(self, name: str, kinds: dict[str, str]) -> tuple[Column, Any]:
        typed, kind, insisted = self.typed[name], kinds[name], name in self.insisted
        insisted |= self.are_items and typed.nunique() <= 2
        if kind == "category":
            return _as_category(typed, self.missing, insisted, name in self.categories)
        if kind == "date":
            parsed = values.parse_dates(typed, self.table.day_first, self.missing)
        else:
            parsed = values.parse_numbers(typed, self.table.decimal, self.missing)
        entries = parsed.values
        n_bad, n_good = int(parsed.unreadable.sum()), int((entries == entries).sum())
        if n_bad > max(2, n_good // 9) and not insisted and not pd.api.types.is_numeric_dtype(typed):
            progress.finding(
                f"{place(typed, parsed.unreadable.argmax())} is not a {kind}, nor are {n_bad - 1:,} "
                "more, so the column counts as text. "
                f"If they mean 'missing', name them with {option('missing')}.",
                warn=True,
            )
            return _as_category(typed, self.missing, insisted, name in self.categories)
        others = option("drop", "categories")
        remedy = f"Correct it, name it with {option('missing')}, or give the column to {others}."
        refuse_unreadable(typed, parsed.unreadable, kind, remedy)
        if not n_good:
            raise _LeftOut("empty")
        if not (insisted or self.are_items):
            if np.nanmin(entries) == np.nanmax(entries):
                raise _LeftOut("always the same")
            if 10 * n_good < len(entries):
                raise _LeftOut("nearly empty")
        return Column(name, kind, decimal=parsed.decimal, day_first=parsed.day_first), entries


def kind_of(typed: pd.Series, missing: tuple[str, ...], insisted: bool) -> str:
    """What most of a column's cells are."""
    if pd.api.types.is_datetime64_any_dtype(typed):
        return "date"
    if pd.api.types.is_bool_dtype(typed):
        return "category"
    if pd.api.types.is_numeric_dtype(typed):
        return "number"
    present = typed.iloc[:: max(1, len(typed) // 30_000)]
    present = present if present.notna().any() else typed
    present = present[present.notna() & (present != "")]
    sample = present.iloc[:: max(1, len(present) // 300)].tolist()
    sample = [cell for cell in sample if not values.is_missing(cell) and values.fold(cell) not in missing]
    codes = sum(bool(_CODE.fullmatch(cell.strip())) for cell in sample if isinstance(cell, str))
    if not insisted and 20 * codes > len(sample):
        return "category"
    if 2 * sum(map(values.is_date, sample)) > len(sample):
        return "date"
    if isinstance(typed.dtype, pd.CategoricalDtype):
        return "category"
    return "number" if 2 * sum(map(values.is_number, sample)) >= len(sample) else "category"


def _has_fractions(typed: pd.Series) -> bool:
    """Whether a column holds measurements, whatever its name: "NO" may be nitric oxide."""
    entries = [next(iter(values.readings(cell)[0].values()), 0.0) for cell in typed.iloc[:100]]
    return values.fold(typed.name) != "id" and 2 * sum(value % 1 > 0 for value in entries) > len(entries)


def _is_distinct(typed: pd.Series) -> bool:
    """Whether nearly every row has a value of its own. The top rows mostly settle it."""
    top = typed.iloc[:5000]
    return top.nunique() >= 0.5 * len(top) and typed.nunique() >= 0.9 * len(typed)


def _is_serial(typed: pd.Series) -> bool:
    """Whether a column is whole numbers that rise with every row."""
    numeric = typed.dtype.kind in "iuf" and len(typed) >= 20
    return numeric and typed.is_monotonic_increasing and typed.is_unique and bool((typed % 1 == 0).all())


def _as_category(
    typed: pd.Series, missing: tuple[str, ...], insisted: bool, declared: bool
) -> tuple[Column, pd.Categorical]:
    most = MAX_CHOSEN_CATEGORIES if insisted else MAX_CATEGORIES
    most = most if declared else min(most, max(2, len(typed) // 2))
    # Free text shows itself in the top rows, which spares tidying every cell.
    entries = values.parse_categories(typed.iloc[:5000], missing)
    if len(entries.categories) <= most and len(typed) > 5000:
        entries = values.parse_categories(typed, missing)
    count = len(entries.categories)
    if count > most and declared:
        raise InputError(
            f"Column {typed.name!r} has more than {most:,} different values: too many categories."
        )
    if count > most:
        raise _LeftOut("text with many different values")
    if count < 1 or (count == 1 and not insisted):
        raise _LeftOut("always the same" if count else "empty")
    return Column(str(typed.name), "category", categories=tuple(entries.categories)), entries
