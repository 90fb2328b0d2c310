"""How a table's columns become features: kept with the model, so that new rows are treated alike."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from eigencut._core import memory, progress
from eigencut._core.errors import InputError, check_choice
from eigencut._core.wording import hint, option
from eigencut.data.tables import values
from eigencut.data.tables.columns import ColumnOptions, choose_columns
from eigencut.data.tables.table import RawTable, column_names
from eigencut.data.tables.units import FILLS, Column, fill_and_scale, shown
from eigencut.data.tables.values import counted, listed, quoted, refuse_unreadable


@dataclass(frozen=True)
class Recipe:
    columns: tuple[Column, ...]
    names: tuple[str, ...]  # Of every column of the table that was fitted, used or not.
    id: str | None = None
    has_header: bool = True
    missing: tuple[str, ...] = ()
    reasons: dict[str, str] = field(default_factory=dict)  # By name: why it is left out, or treated so.

    @classmethod
    def fit_transform(cls, table: RawTable, options: ColumnOptions) -> tuple[np.ndarray, Self]:
        """The table's features, and the encoder that makes the same of new rows."""
        check_choice(option("fill"), fill := options.fill or "median", FILLS)
        used, id, reasons = choose_columns(table, options)
        columns = fill_and_scale(used, fill, options.scale, table.has_header)
        encoder = cls(columns, tuple(table.frame.columns), id, table.has_header, reasons=reasons)
        encoder = encoder.with_missing(options.missing)
        return encoder._assemble(list(used.values()), table.frame.index), encoder

    @classmethod
    def plain(cls, names: list[str]) -> Self:
        """Numbers as they stand, with no gaps."""
        return cls(tuple(Column(name, "number") for name in names), tuple(names))

    @property
    def n_features(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def summary_(self) -> pd.DataFrame:
        """A row for each fitted column: whether it is `used`, its `treatment`, and the `reason`."""
        treatments = {column.name: column.treatment for column in self.columns}
        rows = [
            (
                name in treatments,
                treatments.get(name, "ids" if name == self.id else "left out"),
                self.reasons.get(name, ""),
            )
            for name in self.names
        ]
        return pd.DataFrame(rows, pd.Index(self.names, name="column"), ["used", "treatment", "reason"])

    def __call__(self, rows: Any) -> np.ndarray:
        """The features of a DataFrame, matched by name, or of an array, matched by position."""
        if isinstance(rows, pd.DataFrame):
            named = any(isinstance(name, str) for name in rows.columns) or set(self.names) >= set(
                map(str, rows.columns)
            )
            names = column_names([values.tidy(name) for name in rows.columns], rows.shape[1])
            return self.transform(RawTable(rows.set_axis(names, axis=1), has_header=named))
        array = rows.toarray() if hasattr(rows, "toarray") else np.asarray(rows)
        if array.ndim != 2:
            raise InputError(f"Expected a table of rows and columns, not an array of shape {array.shape}.")
        return self.transform(RawTable(pd.DataFrame(array, copy=False), has_header=False))

    def transform(self, table: RawTable) -> np.ndarray:
        frame = self.aligned(table)
        entries = [self._read(column, frame[column.name], table) for column in self.columns]
        return self._assemble(entries, frame.index)

    def aligned(self, table: RawTable) -> pd.DataFrame:
        """The table's frame under the fitted table's names."""
        frame, used = table.frame, [column.name for column in self.columns]
        if table.has_header:
            spelling = {values.fold(name): name for name in self.names}
            renamed = frame.rename(columns=lambda name: spelling.get(values.fold(name), name))
            absent = [name for name in used if name not in renamed.columns]
            if not absent:
                return renamed
            if self.has_header:
                raise InputError(
                    f"The model needs the column {listed(map(repr, absent))}. "
                    f"These rows have {listed(frame.columns, 20)}."
                )
        for names in (self.names, [name for name in self.names if name != self.id], used):
            if len(names) == frame.shape[1]:
                return frame.set_axis(list(names), axis=1)
        raise InputError(
            f"These rows have {counted(frame.shape[1], 'column')}, and the model needs {len(used):,}: "
            f"{listed(used, 20)}."
        )

    def _read(self, column: Column, typed: pd.Series, table: RawTable) -> np.ndarray | pd.Categorical:
        if column.kind == "category":
            names = values.parse_categories(typed, self.missing)
            if unseen := [name for name in names.categories if name not in column.categories]:
                progress.finding(
                    f"Column {column.name!r} has values that the model has not seen, and that count for no "
                    f"cluster: {listed(map(quoted, unseen))}.",
                    warn=True,
                )
            return names
        if column.kind == "date":
            day_first = column.day_first if table.day_first is None else table.day_first
            parsed = values.parse_dates(typed, day_first, self.missing)
        else:
            parsed = values.parse_numbers(typed, table.decimal or column.decimal, self.missing)
        remedy = f"Correct it, or name it with {option('missing')}."
        refuse_unreadable(typed, parsed.unreadable, column.kind, remedy)
        return parsed.values

    def _assemble(self, entries: list[Any], row_numbers: pd.Index) -> np.ndarray:
        """Fill, scale and stack the parsed columns."""
        n, width = len(row_numbers), self.n_features
        # A few columns may be times or map coordinates, whose differences float32 would lose.
        dtype = np.dtype(np.float64 if width <= 32 else np.float32)
        memory.require(2 * n * width * dtype.itemsize, f"A table of {n:,} × {width:,}", "Use fewer columns.")
        features = np.zeros((width, n), dtype)
        gaps, empty, start = {}, np.ones(n, bool), 0
        for column, parsed in zip(self.columns, entries, strict=True):
            if column.kind == "category":
                codes = parsed.set_categories(column.categories).codes
                absent = codes < 0
                features[start + codes[~absent].astype(int), np.flatnonzero(~absent)] = 1 / column.scale
            else:
                absent = np.isnan(parsed)
                if count := int(absent.sum()):
                    if column.fill is None:
                        raise InputError(
                            f"Row {row_numbers[absent.argmax()]} has no value in column {column.name!r}. "
                            f"Fill it in, or cluster with {option(fill='median')}."
                        )
                    gaps[column.name] = f"{column.name} ({count:,} with {shown(column, column.fill)})"
                    parsed = np.where(absent, column.fill, parsed)
                features[start] = np.subtract(parsed, column.center, dtype=np.float64) / column.scale
            empty &= absent
            start += column.width
        if gaps:
            progress.choice(f"Filled in missing values: {listed(gaps.values())}{hint('fill')}.")
        if empty.any():
            rows = listed(row_numbers[empty][:1000]) if empty.sum() <= 1000 else f"{empty.sum():,} rows"
            progress.finding(f"A row with no values gets an arbitrary cluster: row {rows}.", warn=True)
        return np.ascontiguousarray(features.T)

    def with_missing(self, markers: Iterable[str]) -> Self:
        return replace(self, missing=(*self.missing, *map(values.fold, markers)))
