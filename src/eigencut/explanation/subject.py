"""Read the user's columns for describing: each one's kind, its values, and whether it was used."""

import copy
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core.blocks import row_blocks
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.cells import normalised
from eigencut.data.sources import Source
from eigencut.data.tables import values
from eigencut.data.tables.columns import kind_of
from eigencut.data.tables.table import ENTRY, column_names, is_id_name
from eigencut.data.tables.units import Column
from eigencut.explanation.groups import Groups
from eigencut.explanation.measures import Categories, Columns, Grouping, Longitudes, Markers, Numbers
from eigencut.explanation.numerals import average
from eigencut.explanation.views import View

if TYPE_CHECKING:
    from eigencut.explanation.keywords import Vocabulary

WIDE = 64  # More columns of numbers than this are markers.
_SAMPLE_ROWS, _SAMPLE_VALUES = 100_000, 8_000_000
_RANKED_ROWS, _RANKED_OF_EACH = 20_000, 100
_MOST_CATEGORIES = 200
_TOTAL = 10_000  # Each cell's counts are scaled to this, as in Seurat, or deep cells would own every marker.


class Subject:
    """The rows at hand: all of them, or a sample of a table that is not held in memory.

    `is_result` tells whether a column, at these rows or at all, only repeats what the model found.
    """

    def __init__(
        self,
        views: list[View],
        groups: Groups,
        text: Any = None,
        is_result: Callable[[pd.Series, np.ndarray | None], bool] = lambda column, rows: False,
        copies: np.ndarray | None = None,
    ) -> None:
        self.views, self.n_rows, self._is_result = views, len(groups.codes), is_result
        self.rows: np.ndarray | None = None  # In the sample.
        self._weights: np.ndarray | None = None
        if all(view.is_held for view in views):
            self._ranked = groups.sample(_RANKED_ROWS, _RANKED_OF_EACH)
            self._worded = self._ranked if text is None else groups.sample(_SAMPLE_ROWS)
        else:
            width = max(1 if view.X is None else view.X.shape[1] for view in views)
            self.rows, self._weights = groups.sample(min(_SAMPLE_ROWS, _SAMPLE_VALUES // width))
            self._ranked = self._worded = np.arange(len(self.rows)), self._weights
        self.fewest = 0  # The rows that an average or a keyword needs.
        self.copies = copies  # The user's weights.
        if copies is not None:
            own = copies[slice(None) if self.rows is None else self.rows] / copies.mean()
            self._ranked, self._worded = (
                (x[own[x] > 0], (y * own[x])[own[x] > 0]) for x, y in (self._ranked, self._worded)
            )
            self._weights = (1 if self._weights is None else self._weights) * own / own[own > 0].min()
        self.columns: list[Columns] = []
        self.unused: set[str] = set()
        self.results: set[str] = set()  # Columns that only repeat what the model found.
        self.labels: dict[str, Any] = {}  # By the name shown, the user's own label of a column.
        self.frames = [self._frame(view) for view in views]
        self._name_columns()
        self.text = None if text is None else self.find(text, "text")
        for view, frame in zip(views, self.frames, strict=True):
            self._read(view, frame)

    def on_the_globe(self) -> None:
        """Take the second of the two clustered columns as longitudes."""
        recipe = self.views[0].encoder
        numbers = [x for x in self.columns if isinstance(x, Numbers) and x.name not in self.unused]
        names = [values.fold(x.name) for x in (recipe.columns if recipe else numbers)]
        for place, column in enumerate(self.columns):
            if isinstance(column, Numbers) and [values.fold(column.name)] == names[1:]:
                self.columns[place] = Longitudes(column.name, column.kind, column.values)

    def without_rare(self, fewest: int) -> "Subject":
        """With the categories of fewer rows as one, since they may be people's names.

        It gives no average or keyword that comes from fewer rows.
        """

        def pooled(column: Categories) -> Categories:
            cells = pd.Series(column.values, dtype=object)
            is_rare = cells.map(cells.value_counts()) < fewest
            return Categories(column.name, pd.Categorical(cells.mask(is_rare, "(rare)")))

        other = copy.copy(self)
        other.fewest = fewest
        other.columns = [pooled(x) if isinstance(x, Categories) else x for x in self.columns]
        return other

    def grouping(self, groups: Groups) -> Grouping:
        codes = groups.codes if self.rows is None else groups.codes[self.rows]
        return Grouping(codes, len(groups), self._weights, *self._ranked, fewest=self.fewest)

    @cached_property
    def cautions(self) -> list[str]:
        """What to know before trusting the averages."""
        found = []
        for column in self.columns:
            if isinstance(column, Numbers) and len(column.wild):
                worst = average(column.measures[0], float(column.values[column.wild[-1]]), 0)
                found.append(
                    f"Column {column.name!r} has {values.counted(len(column.wild), 'extreme value')} "
                    f"(as far as {worst}). Averages leave such values out, except in a cluster made of them."
                )
            elif isinstance(column, Markers) and column.with_wild:  # One wrong row may touch thousands.
                names = values.listed([repr(x.name) for x in column.with_wild.values()])
                found.append(
                    f"There are extreme values in {names}. "
                    "Averages leave such values out, except in a cluster made of them."
                )
        return found

    def keywords(self, groups: Groups, parents: np.ndarray) -> list[list[str]]:
        rows, weights = self._worded
        return self._vocabulary.keywords(self.grouping(groups).codes[rows], weights, parents, self.fewest)

    @cached_property
    def _vocabulary(self) -> "Vocabulary":
        from eigencut.explanation.keywords import Vocabulary  # Slow to import, and most runs have no text.

        texts = next(frame[self.text] for frame in self.frames if self.text in frame)
        return Vocabulary(list(map(values.as_text, texts.iloc[self._worded[0]].tolist())))

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows are among those at hand."""
        return rows if self.rows is None else np.searchsorted(self.rows, rows)

    def _holder(self, name: str) -> tuple[View, pd.DataFrame]:
        return next(pair for pair in zip(self.views, self.frames, strict=True) if name in pair[1])

    def missing(self, name: str) -> tuple[str, ...]:
        """The user's words for a blank in this column."""
        recipe = self._holder(name)[0].encoder
        return recipe.missing if recipe else ()

    def was_used(self, name: str) -> bool:
        recipe = self._holder(name)[0].encoder
        return recipe is not None and self._keys[name] in {values.fold(x.name) for x in recipe.columns}

    def parsed(self, name: str) -> Columns | None:
        """A column at the rows at hand, even one that describes no cluster."""
        found = [x for x in self.columns if getattr(x, "name", None) == name]
        return next(iter(found or _column(self._holder(name)[1][name], None, self.missing(name))), None)

    def whole(self, name: str) -> pd.Series:
        """A column at every row, though only a sample be at hand."""
        view, frame = self._holder(name)
        place = frame.columns.get_loc(name)
        if view.fetch is None:
            return view.frame.iloc[:, place].rename(name)  # type: ignore[union-attr]
        blocks = row_blocks(self.n_rows, max(1, _SAMPLE_VALUES // frame.shape[1]))
        parts = [view.fetch(np.arange(x.start, x.stop)).iloc[:, place].copy() for x in blocks]
        return pd.concat(parts, ignore_index=True).rename(name)

    def cells(self, rows: np.ndarray) -> pd.DataFrame:
        """Some rows of the tables, as they were typed."""
        distinct, order = np.unique(rows, return_inverse=True)
        parts = []
        for view, frame in zip(self.views, self.frames, strict=True):
            if view.fetch or view.frame is not None:
                part = view.fetch(distinct) if view.fetch else view.frame.iloc[distinct]  # type: ignore[union-attr]
                parts.append(part.iloc[order].set_axis(frame.columns, axis=1).reset_index(drop=True))
        return pd.concat(parts, axis=1) if parts else pd.DataFrame(index=range(len(rows)))

    @cached_property
    def ids(self) -> pd.Series | None:
        view = self.views[0]
        if view.ids is None and view.frame is not None and (name := self.id_column):
            return view.frame.iloc[:, self.frames[0].columns.get_loc(name)].rename(name)
        return view.ids

    @cached_property
    def id_column(self) -> str | None:
        """The column of the first table that names its rows."""
        return next(
            (name for name in self.frames[0] if self._is_id(self.views[0], self.frames[0], name)), None
        )

    def _frame(self, view: View) -> pd.DataFrame:
        if view.fetch:
            assert self.rows is not None
            return view.fetch(self.rows)
        if view.frame is None:
            return pd.DataFrame()
        return view.frame if self.rows is None else view.frame.iloc[self.rows]

    def _name_columns(self) -> None:
        """Give each column a name that is text, and its alone."""
        tables = [
            column_names([x if isinstance(x, str) else f"column {x}" for x in frame.columns], frame.shape[1])
            for frame in self.frames
        ]
        uses = Counter(name for names in tables for name in names)
        self._keys: dict[str, str] = {}  # By the name shown, that in the recipe.
        for place, (view, frame, names) in enumerate(zip(self.views, self.frames, tables, strict=True)):
            shown = [f"{name} (view {place + 1})" if uses[name] > 1 else name for name in names]
            self._keys |= dict(zip(shown, map(values.fold, frame.columns), strict=True))
            if len(self.views) == 1 and frame.columns.is_unique and view.frame is not None:
                self.labels = dict(zip(shown, frame.columns, strict=True))
            self.frames[place] = frame.set_axis(shown, axis=1)

    def find(self, given: Any, argument: str) -> str:
        """The name shown of the column that the user gave as `argument`."""
        if not isinstance(given, str | int):
            raise InputError(f"{option(argument)} takes the name of a column, not {type(given).__name__}.")
        for name in sorted(self._keys, key=lambda name: name != given):
            if self._keys[name] == values.fold(given):
                return name
        there = (
            f"The columns are {values.listed(self._keys, 20)}"
            if self._keys
            else "The data has no named columns"
        )
        raise InputError(f"{option(argument)}: there is no column {given!r}. {there}.")

    def _is_id(self, view: View, frame: pd.DataFrame, name: str) -> bool:
        if view.encoder and view.encoder.id:
            return self._keys[name] == values.fold(view.encoder.id)
        return (
            name != self.text and is_id_name(name) and frame[name].dtype.kind != "f" and frame[name].is_unique
        )

    def _read(self, view: View, frame: pd.DataFrame) -> None:
        recipe = view.encoder
        if view.describes_matrix:
            self._read_matrix(view)
        used = {values.fold(column.name): column for column in recipe.columns} if recipe else {}
        given = used.keys() | {match[1] for name in used if (match := ENTRY.fullmatch(name))}  # And lists.
        if view.describes_matrix or (view.is_graph and not (recipe and view.is_file)):
            self.unused |= set(frame)
        elif (recipe and view.is_file) or given & {self._keys[name] for name in frame}:
            self.unused |= {name for name in frame if self._keys[name] not in given}
        missing = recipe.missing if recipe else ()
        dtypes = {name: dtype for name, dtype in frame.dtypes.items() if name != self.text}
        for name in [name for name in dtypes if self._keys[name] not in given]:
            if self._is_result(frame[name], self.rows):
                del dtypes[name]
                self.results.add(name)
        for is_unused in (False, True):
            numbers = [
                name
                for name, dtype in dtypes.items()
                if dtype.kind in "iuf" and (name in self.unused) == is_unused and not is_id_name(name)
                if getattr(used.get(self._keys[name]), "kind", "number") == "number"
            ]
            if len(numbers) > WIDE:
                wide = frame[numbers]
                gaps = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
                self.columns.append(Markers(numbers, wide.mask(wide.isin(list(gaps))) if len(gaps) else wide))
                dtypes = {name: dtypes[name] for name in dtypes.keys() - set(numbers)}
        for name in filter(dtypes.__contains__, frame):
            known = used.get(self._keys[name])
            if known and known.kind == "text":
                continue
            if known or not (self._is_id(view, frame, name) or _is_code(name, frame[name])):
                self.columns += _column(frame[name], known, missing)

    def _read_matrix(self, view: View) -> None:
        X, width = view.X, view.X.shape[1]
        if self.rows is not None:
            X = view.take(self.rows)
        assert not isinstance(X, Source)
        prefix = f"{view.name}, " if len(self.views) > 1 else ""
        names = view.names or (list(view.encoder.names) if _names_fit(view) else None)  # type: ignore[union-attr]
        names = column_names(names, width)
        if view.encoder and not view.names and (dropped := view.encoder.dropped(names)):
            kept = np.flatnonzero(~np.isin(names, dropped))
            X, names = (sp.csr_array(X) if sp.issparse(X) else X)[:, kept], [names[place] for place in kept]
        names = [prefix + name for name in names]
        if width > WIDE or view.is_counts:
            matrix = sp.csr_array(X) if sp.issparse(X) else X
            self.columns.append(
                Markers(names, matrix, normalised(matrix, _TOTAL) if view.is_counts else None)
            )
        else:
            X = X.toarray() if sp.issparse(X) else X
            self.columns += [Numbers(name, "number", X[:, place]) for place, name in enumerate(names)]


def _names_fit(view: View) -> bool:
    return view.encoder is not None and len(view.encoder.names) == view.X.shape[1]


def _is_code(name: str, typed: pd.Series) -> bool:
    """Whole numbers under a name such as "store_id" have no meaningful average."""
    return is_id_name(name) and typed.dtype.kind in "iu"


def _column(typed: pd.Series, known: Column | None, missing: tuple[str, ...]) -> list[Columns]:
    """The column as it was clustered, or else as it looks. Nothing for free text, or what cannot be read."""
    name = str(typed.name)
    if typed.dtype.kind == "m":
        return [Numbers(name, "number", (typed / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan))]
    if typed.dtype.kind == "c" or not all(map(pd.api.types.is_scalar, typed.iloc[:100])):
        return []
    declared = isinstance(typed.dtype, pd.CategoricalDtype)
    column = known or Column(name, "category" if declared else kind_of(typed, missing, False))
    if column.kind != "category":
        with suppress(InputError):  # The decimal mark or the order of day and month is in doubt.
            if column.kind == "date":
                parsed = values.parse_dates(typed, column.day_first, missing)
            else:
                parsed = values.parse_numbers(typed, column.decimal or ".", missing)
            if known or 10 * parsed.unreadable.sum() <= len(typed) or typed.dtype.kind == "f":
                return [Numbers(name, column.kind, parsed.values)] if np.isfinite(parsed.values).any() else []
    most = min(_MOST_CATEGORIES, max(2, len(typed) // 2))
    if not known and (typed.iloc[:5000].nunique() > most or typed.nunique() > most):
        return []
    categories = _as_spelled(typed, missing)
    return [Categories(name, categories)] if len(categories.categories) else []


def _as_spelled(typed: pd.Series, missing: tuple[str, ...]) -> pd.Categorical:
    """The encoder's categories, each under its commonest spelling."""
    parsed, spellings = values.parse_categories(typed, missing), typed.value_counts()
    spellings = pd.Series(spellings.index[spellings > 0])
    names: dict[str, str] = {}
    for folded, spelling in zip(values.parse_categories(spellings, missing), spellings.tolist(), strict=True):
        names.setdefault(folded, values.tidy(values.as_text(spelling)))
    return parsed.rename_categories(names)
