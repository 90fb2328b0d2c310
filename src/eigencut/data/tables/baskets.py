"""A table with an order and an item on each line, as a matrix of orders by items."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.table import RawTable, find_columns
from eigencut.data.tables.values import as_text, counted, fold, listed, quoted, tidy

_ORDERS = "order|basket|cart|transaction|invoice|receipt", "session|customer|user|member"
_ITEMS = "item|product|sku|article|stock ?code", "description"
_FEWEST_ORDERS = 10
_SUFFIX = r"[ _.-]?(id|no\.?|number|name|code|description)?"


@dataclass(frozen=True)
class Baskets:
    n_columns: ClassVar[int] = 2
    items: tuple[str, ...]

    @classmethod
    def fit(cls, lines: pd.DataFrame) -> Self:
        names = numbered(lines.iloc[:, 1])[1]
        keys = _keys(names)
        return cls(tuple(np.array(names, object)[~keys.duplicated() & (keys != "")]))

    @property
    def width(self) -> int:
        return len(self.items)

    def __call__(self, lines: pd.DataFrame) -> sp.csr_array:
        """A row for each order, by first appearance."""
        (rows, orders), (codes, items) = (numbered(column) for _, column in lines.items())
        if "" in orders:
            row = lines.index[np.argmax(rows == orders.index(""))]
            raise InputError(f"Row {row} names no order in column {lines.columns[0]!r}.")
        places = _keys(self.items).get_indexer(_keys(items))
        if unseen := [item for item, place in zip(items, places, strict=True) if item and place < 0]:
            names = listed(map(quoted, unseen))
            progress.finding(
                f"Left out {counted(len(unseen), 'item')} that the model has not seen: {names}.", warn=True
            )
        known = places[codes] >= 0
        entries = np.ones(known.sum(), np.float32), (rows[known], places[codes[known]])
        return sp.csr_array(entries, (len(orders), self.width)).sign()


def _keys(items: Iterable[str]) -> pd.Index:
    """Spellings are one item as they would be one category."""
    return pd.Index([fold(item).rstrip(".") for item in items], dtype=object)


def numbered(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the distinct names. Spaces round a name do not make another."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    merged, names = pd.factorize(np.array([tidy(as_text(cell)) for cell in cells], object))
    return merged[codes], names.tolist()


def basket_columns(table: RawTable, options: ColumnOptions) -> list[str] | None:
    """The order's and the item's, if the table lists baskets and does not have a column for each item."""
    names = list(table.frame.columns)
    chosen = [name for word in options.columns for name in find_columns(word, names, "columns")]
    apart = options.named("drop", names) | options.named("aside", names, optional=True)
    names = [name for name in chosen or names if name not in apart]

    def named(patterns: tuple[str, ...]) -> list[str]:
        return [x for words in patterns for x in names if re.fullmatch(f"({words}){_SUFFIX}", fold(x))][:1]

    pair = [*named(_ORDERS), *named(_ITEMS)]
    pair = names if len(names) == 2 and (chosen or len(pair) < 2) else pair
    if len(pair) < 2:
        return None
    orders, items = (table.frame[name] for name in pair)
    return pair if not orders.is_unique and min(orders.nunique(), items.nunique()) > 2 else None


def may_list_baskets(frame: pd.DataFrame) -> bool:
    """Whether the first column comes in many runs, as orders do, beside one that could name items."""
    first = frame.iloc[:, 0]
    runs = int((first != first.shift()).sum())
    return (
        _FEWEST_ORDERS <= runs <= 0.9 * len(frame)
        and runs == first.nunique()
        and any(column.nunique() > 2 for _, column in frame.iloc[:, 1:].items())
    )
