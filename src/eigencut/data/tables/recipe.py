"""How a table's columns become features: kept with the model, so that new rows are treated alike."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from eigencut._core import memory, progress
from eigencut._core.errors import InputError
from eigencut._core.wording import hint, option
from eigencut.data.tables import values
from eigencut.data.tables.blanks import FEWEST_TO_DRAW, Filler
from eigencut.data.tables.columns import Chosen, ColumnOptions, by_reason, choose_columns
from eigencut.data.tables.dropped import is_stand_in, stand_in
from eigencut.data.tables.frames import raw_table
from eigencut.data.tables.metrics import ABSENT, for_metric, narrowed
from eigencut.data.tables.scaling import MOST_PRECISE_COLUMNS, scale_columns
from eigencut.data.tables.table import ENTRY, RawTable, column_names, find_columns
from eigencut.data.tables.units import Column, codes, logarithm, shown
from eigencut.data.tables.values import counted, listed, quoted, refuse_unreadable
from eigencut.data.tables.vectors import embeddings, with_vectors
from eigencut.data.tables.weights import weigh

_BLANK, _UNSEEN = -1, -2  # In place of a category's number.
_BLOCK_VALUES = 2**16


class Coder(Protocol):
    n_columns: ClassVar[int]

    @property
    def width(self) -> int: ...

    def __call__(self, cells: pd.DataFrame, /) -> Any: ...


@dataclass(frozen=True)
class Recipe:
    columns: tuple[Column, ...]
    names: tuple[str, ...]  # Of every column of the table that was fitted. A dropped one has its `stand_in`.
    id: str | None = None
    has_header: bool = True
    missing: tuple[str, ...] = ()
    reasons: dict[str, str] = field(default_factory=dict)  # By name: why it is left out, or treated so.
    filler: Filler | None = None  # Without one, blanks get their column's `fill`.
    coder: Coder | None = None  # It makes all the features, from the columns of the kind "text".
    fill: str | None = None  # The rule that the user chose, for a refit.

    @classmethod
    def fit_transform(cls, table: RawTable, options: ColumnOptions) -> tuple[np.ndarray, Self]:
        """The table's features, and the recipe that makes the same of new rows."""
        if not table.frame.size:
            raise InputError(
                "The table is empty: it has {:,} rows and {:,} columns.".format(*table.frame.shape)
            )
        names = list(table.frame.columns)
        fill = options.fill
        if options.metric:
            options = for_metric(options, names)
            chosen, reasons = narrowed(choose_columns(table, options), options, names), dict[str, str]()
            weights = {column.name: 1.0 for column in chosen.used if column.kind == "category"}
        else:
            chosen, weights, reasons = _weighed(choose_columns(table, options), table, options)
        dropped = options.named("drop", names) - options.named("text", names) - {chosen.id}
        dropped -= options.named("aside", names, optional=True)
        chosen = replace(chosen, left_out={x: why for x, why in chosen.left_out.items() if x not in dropped})
        _tell(chosen, weights)
        if dropped:
            progress.choice(f"Dropped {counted(len(dropped), 'column')}, as asked.")
        names = [stand_in(name) if name in dropped else name for name in names]
        reasons |= dict.fromkeys(filter(is_stand_in, names), "as asked")
        columns, why = scale_columns(chosen, weights, table, options)
        if options.metric and not options.scale:  # Zero means something.
            columns = tuple(replace(column, center=0.0) for column in columns)
        reasons |= why | chosen.left_out
        if chosen.id is not None:
            reasons[chosen.id] = "names the rows" if options.id is None else "as asked"
        recipe = cls(columns, tuple(names), chosen.id, table.has_header, reasons=reasons, fill=fill)
        recipe = recipe.with_missing(options.missing)
        is_drawn = options.fill in (None, "auto") and len(table.frame) >= FEWEST_TO_DRAW
        entries = [
            _numbered(column, x.codes, x.categories) if column.kind == "category" else x
            for column, x in zip(columns, chosen.used.values(), strict=True)
        ]
        features = recipe._assemble(entries, table.frame.index, is_drawn)
        if is_drawn:  # Even of a full table, since new rows may have blanks.
            recipe = replace(recipe, filler=Filler.of(features))
        return recipe._filled(features), recipe

    @classmethod
    def plain(cls, names: list[str]) -> Self:
        """Numbers as they stand, with no gaps."""
        return cls(tuple(Column(name, "number") for name in names), tuple(names))

    @classmethod
    def coded(
        cls, table: RawTable, options: ColumnOptions, used: list[str], coder: Coder, id: str | None
    ) -> Self:
        """The columns `used` go to `coder`. The others only describe the clusters."""
        names = list(table.frame.columns)
        dropped = options.named("drop", names) - options.named("text", names) - {id}
        dropped -= options.named("aside", names, optional=True)
        names = [stand_in(name) if name in dropped else name for name in names]
        columns = tuple(Column(name, "text") for name in used)
        reasons = {name: "it only describes the clusters" for name in names if name not in used}
        return cls(columns, tuple(names), id, table.has_header, reasons=reasons, coder=coder)

    @property
    def n_features(self) -> int:
        return self.coder.width if self.coder else self._starts[-1]

    @cached_property
    def _starts(self) -> list[int]:
        """Each column's first feature, and the end of the last."""
        return [0, *accumulate(column.width for column in self.columns)]

    @cached_property
    def _spelling(self) -> dict[str, str]:
        return {values.fold(name): name for name in self.names}

    @cached_property
    def _stems(self) -> set[str]:
        """The names of the lists."""
        return {values.fold(match[1]) for column in self.columns if (match := ENTRY.fullmatch(column.name))}

    def dropped(self, names: Iterable[str]) -> list[str]:
        """Those of a table's columns that the user dropped from the fitted one."""
        given, gone = list(names), set(filter(is_stand_in, self.names))
        placed = self.names if not self.has_header and len(given) == len(self.names) else given
        return [x for x, there in zip(given, placed, strict=True) if gone and gone & {stand_in(x), there}]

    def feature_names(self, renamed: dict[str, str]) -> list[str]:
        names = [
            renamed.get(column.name, column.name) + suffix
            for column in self.columns
            for suffix in [f"_{value}" for value in column.categories] or [""]
        ]
        return column_names(names, len(names))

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
        table = raw_table(rows, None if any(column.decimal == "," for column in self.columns) else ".")
        if not table.has_header and isinstance(rows, pd.DataFrame):
            known = {*self.names, *self.dropped(table.frame.columns)}
            table = replace(table, has_header=known >= set(table.frame.columns))
        return self.transform(table)

    def transform(self, table: RawTable) -> np.ndarray:
        frame = (table := self._renamed(self.spread(table))).frame
        if self.coder:
            return self.coder(frame[[column.name for column in self.columns]])
        plain = self._plain_numbers(table)
        entries = [
            plain[column.name] if column.name in plain else self._read(column, frame[column.name], table)
            for column in self.columns
        ]
        return self._filled(self._assemble(entries, frame.index, self.filler is not None))

    def spread(self, table: RawTable) -> RawTable:
        """The table with the lists that the fitted one had, one column an entry."""
        table = with_vectors(table, lambda name: values.fold(name) in self._stems, known=True)
        for stem in self._stems if table.has_header else ():
            now, before = (
                sum(values.fold(name).startswith(f"{stem}[") for name in names)
                for names in (set(table.frame) - set(self.dropped(table.frame)), self.names)
            )
            if now > before:
                raise InputError(
                    f"Column {stem!r} has lists of {now:,} values, and the model's had {before:,}."
                )
        return table

    def aligned(self, table: RawTable) -> pd.DataFrame:
        """The table's frame under the fitted table's names."""
        return self._renamed(self.spread(table)).frame

    def _renamed(self, table: RawTable) -> RawTable:
        frame, used = table.frame, [column.name for column in self.columns]
        if table.has_header:
            given = [name for name, _ in table.types]
            known = [self._spelling.get(values.fold(name), name) for name in given]
            if not (lacking := set(used).difference(known)):
                return table if known == given else replace(table, frame=frame.set_axis(known, axis=1))
            if self.has_header:
                raise InputError(
                    f"The model needs the column {listed(repr(x) for x in used if x in lacking)}. "
                    f"These rows have {listed(frame.columns, 20)}."
                )
        for names in (self.names, [name for name in self.names if name != self.id], used):
            if len(names) == frame.shape[1]:
                return replace(table, frame=frame.set_axis(list(names), axis=1))
        raise InputError(
            f"These rows have {counted(frame.shape[1], 'column')}, and the model needs {len(used):,}: "
            f"{listed(used, 20)}."
        )

    def _plain_numbers(self, table: RawTable) -> dict[str, np.ndarray]:
        """The columns that need no parsing, taken many at a time. An infinity is left for `_read` to name."""
        wanted = {column.name for column in self.columns if column.kind == "number"}
        frame, names, found = table.frame, [name for name, _ in table.types], dict[str, np.ndarray]()
        kinds = {
            x: kind for x, (name, kind) in enumerate(table.types) if name in wanted and values.is_plain(kind)
        }
        for places in _batches(kinds, len(frame)):
            # One column is a view, so a long table is never copied.
            part = frame.take(places, axis=1) if len(places) > 1 else frame[names[places[0]]]
            block = values.without_markers(np.atleast_2d(part.to_numpy().T), self.missing)
            if not np.isinf(block).any():
                found.update(zip((names[x] for x in places), block, strict=True))
        return found

    def _read(self, column: Column, typed: pd.Series, table: RawTable) -> np.ndarray:
        if column.kind == "category":
            places, names = values.category_names(typed, self.missing)
            if unseen := set(filter(None, names)).difference(column.categories, ABSENT):
                progress.finding(
                    f"Column {column.name!r} has values that the model has not seen, and that count for no "
                    f"cluster: {listed(map(quoted, sorted(unseen)))}.",
                    warn=True,
                )
            return _numbered(column, places, names)
        if column.kind == "date":
            day_first = column.day_first if table.day_first is None else table.day_first
            parsed = values.parse_dates(typed, day_first, self.missing)
        else:
            parsed = values.parse_numbers(typed, table.decimal or column.decimal, self.missing)
        remedy = f"Correct it, or name it with {option('missing')}."
        refuse_unreadable(typed, parsed.unreadable, column.kind, remedy)
        return parsed.values

    def _assemble(self, entries: list[np.ndarray], row_numbers: pd.Index, is_drawn: bool) -> np.ndarray:
        """Scale and stack the parsed columns. A blank gets its column's fill, or NaN if that `is_drawn`."""
        n, width = len(row_numbers), self.n_features
        # A few columns may be times or map coordinates, whose differences float32 would lose.
        dtype = np.dtype(np.float64 if width <= MOST_PRECISE_COLUMNS else np.float32)
        memory.require(2 * n * width * dtype.itemsize, f"A table of {n:,} × {width:,}", "Use fewer columns.")
        features = np.zeros((width, n), dtype)
        blanks, empty = np.zeros(len(entries), int), np.ones(n, bool)
        kinds = {
            x: (c.kind == "category", c.log is None, entries[x].dtype) for x, c in enumerate(self.columns)
        }
        for places in _batches(kinds, n):
            columns, block = [self.columns[x] for x in places], np.array([entries[x] for x in places])
            starts, scales = np.array([self._starts[x] for x in places]), np.array([c.scale for c in columns])
            if columns[0].kind == "category":
                absent = block < 0
                which, cells = np.nonzero(~absent)
                features[starts[which] + block[which, cells], cells] = (1 / scales)[which]
                blank = (block == _BLANK) & is_drawn
                for x in blank.any(axis=1).nonzero()[0]:
                    features[starts[x] : starts[x] + columns[x].width, blank[x]] = np.nan
            else:
                blank = absent = np.isnan(block)
                for x in () if is_drawn else blank.any(axis=1).nonzero()[0]:
                    block[x, blank[x]] = columns[x].fill
                if columns[0].log is not None:
                    unit = np.array([[c.log] for c in columns], np.result_type(block, 1.0))
                    block = logarithm(block, unit)
                centres = np.array([c.center for c in columns], np.float64)
                features[starts] = (block - centres[:, None]) / scales[:, None]
            blanks[places] = blank.sum(axis=1)
            empty &= absent.all(axis=0)
        gaps = []
        for place in blanks.nonzero()[0]:
            column, how = self.columns[place], ""
            if column.kind != "category":
                if column.fill is None:
                    raise InputError(
                        f"Row {row_numbers[np.isnan(entries[place]).argmax()]} has no value in column "
                        f"{column.name!r}. Fill it in, or cluster with {option(fill='median')}."
                    )
                how = "" if is_drawn else f" with {shown(column, column.fill)}"
            gaps.append(f"{column.name} ({blanks[place]:,}{how})")
        if gaps:
            source = ", from similar rows" if is_drawn else ""
            progress.choice(f"Filled in missing values: {listed(gaps)}{source}{hint('fill')}.")
        if empty.any():
            rows = listed(row_numbers[empty][:1000]) if empty.sum() <= 1000 else f"{empty.sum():,} rows"
            progress.finding(f"A row with no values gets an arbitrary cluster: row {rows}.", warn=True)
        return np.ascontiguousarray(features.T)

    def _filled(self, features: np.ndarray) -> np.ndarray:
        if self.filler is not None:
            self.filler.fill(features, self.columns)
        return features

    def with_missing(self, markers: Iterable[str]) -> Self:
        return replace(self, missing=(*self.missing, *map(values.fold, markers)))


def _batches(kinds: Mapping[int, Hashable], n_rows: int) -> Iterator[list[int]]:
    """The places of columns of one kind, as many at a time as stay in the processor's cache."""
    groups, size = defaultdict(list), max(1, _BLOCK_VALUES // max(n_rows, 1))
    for place, kind in kinds.items():
        groups[kind].append(place)
    return (places[x : x + size] for places in groups.values() for x in range(0, len(places), size))


def _numbered(column: Column, places: np.ndarray, names: Iterable[str | None]) -> np.ndarray:
    """Each cell's number among the column's categories, given its place in `names`."""
    known: dict[str | None, int] = {name: number for number, name in enumerate(column.categories)}
    numbers = [known.get(name, _BLANK if name is None else _UNSEEN) for name in names]
    return np.array([*numbers, _BLANK], np.int32)[places]


def with_lists_spread(table: RawTable, options: ColumnOptions) -> RawTable:
    """The table to fit. A list that the options leave out is not read, so it cannot be at fault."""

    def means(words: tuple[str, ...], name: str) -> bool:
        """Whether the words name this list, or an entry of it."""
        parts = [part for word in words for part in (word, *word.split(",")) if not part.isdecimal()]
        return any(find_columns(part.partition("[")[0], [name], "", optional=True) for part in parts)

    def wanted(name: str) -> bool:
        whole = tuple(word for word in (*options.drop, *options.categories) if "[" not in word)
        if means(whole, name):
            return False
        by_number = any(part.isdecimal() for word in options.columns for part in word.split(","))
        return not options.columns or by_number or means((*options.columns, *options.keep), name)

    return with_vectors(table, wanted)


def _weighed(
    chosen: Chosen, table: RawTable, options: ColumnOptions
) -> tuple[Chosen, dict[str, float], dict[str, str]]:
    """The columns that count, the weights of the categories and codes among them, and the reasons."""
    logged = options.named("log", list(table.frame.columns))
    numbers = {
        c: entries for c, entries in chosen.used.items() if c.kind == "number" and c.name not in logged
    }
    coded = set(codes(numbers, table.has_header))
    weights = weigh(chosen.used, [c for c in chosen.used if c.kind == "category" or c in coded])
    reasons = dict.fromkeys(weights, "weighed by its agreement with other columns")
    # Without scaling, numbers stay as they are.
    fixed = chosen.insisted | {column.name for column in coded if options.scale is False}
    for name in fixed.intersection(weights):
        weights[name], reasons[name] = 1.0, "as asked"
    lone = {name: "agrees with no other column" for name, weight in weights.items() if not weight}
    used = {column: entries for column, entries in chosen.used.items() if column.name not in lone}
    weights = {name: weight for name, weight in weights.items() if weight}
    return replace(chosen, used=used, left_out=chosen.left_out | lone), weights, reasons


def _tell(chosen: Chosen, weights: dict[str, float]) -> None:
    kinds = {"number": "", "date": " (dates)", "category": " ({} categories)"}
    names = {column.name: column.name + kinds[column.kind].format(column.width) for column in chosen.used}
    for stem, entries in embeddings(names).items():
        names |= dict.fromkeys(entries, f"{stem} ({len(entries):,} values)")
    shortened = listed(dict.fromkeys(names.values()), 12)
    progress.choice(f"Used {counted(len(names), 'column')}: {shortened}{hint('drop')}.")
    if chosen.left_out:
        advice = (
            ""
            if set(chosen.left_out.values()) == {"as asked"}
            else f" Add any of them with {option('keep')}."
        )
        progress.choice(f"Left out {by_reason(chosen.left_out)}.{advice}")
    if light := [f"{name} {weight:.2f}" for name, weight in weights.items() if weight < 0.995]:
        progress.choice(f"Weighed by their agreement with other columns: {listed(light, 12)}{hint('keep')}.")
