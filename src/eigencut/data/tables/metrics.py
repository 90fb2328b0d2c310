"""The columns that a metric reads as they stand: places, sets and series. Scaling would spoil them."""

import re
from dataclasses import replace
from typing import Any

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.tables.columns import Chosen, ColumnOptions
from eigencut.data.tables.table import find_columns
from eigencut.data.tables.units import Column
from eigencut.data.tables.values import fold, listed

RAW_METRICS = ("haversine", "jaccard", "correlation")
#: Words that say that a row lacks an item.
ABSENT = {"no", "n", "false", "f", "0"}
_LATITUDE = re.compile(r"(.*[\W_])?lat([\W_].*)?|.*latitud.*|y")
_LONGITUDE = re.compile(r"(.*[\W_])?(lon|lng|long)([\W_].*)?|.*longitud.*|x")
# Where the words of "startLat", "GPSLat" and "lat1" meet.
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=(?i:lat|lon|lng|ong))(?=\d)")


def for_metric(options: ColumnOptions, names: list[str]) -> ColumnOptions:
    """What the metric implies, where the user has not said otherwise."""
    if options.metric == "haversine":
        if options.scale or options.log or options.categories:
            raise InputError(
                f"Degrees are used as they are: leave out {option('scale', 'log', 'categories')}."
            )
        options = replace(options, columns=options.columns or _coordinates(names))
    fill = {"haversine": "refuse", "jaccard": "zero"}.get(options.metric or "")
    return replace(
        options,
        scale=bool(options.scale),
        log=options.log or (),
        fill=fill if options.fill in (None, "auto") else options.fill,
    )


def narrowed(chosen: Chosen, options: ColumnOptions, names: list[str]) -> Chosen:
    """Without the columns that mean nothing to the metric, and in its order."""
    kinds = ("number", "category") if options.metric == "jaccard" else ("number",)
    used = {_as_items(column): values for column, values in chosen.used.items() if column.kind in kinds}
    used = {column: values for column, values in used.items() if column.width}
    others = {column.name for column in chosen.used} - {column.name for column in used}
    if options.metric == "haversine":
        by_name = {column.name: column for column in used}
        asked = [name for word in options.columns for name in find_columns(word, names, "columns", True)]
        order = list(dict.fromkeys(name for name in (*asked, *by_name) if name in by_name))
        if len(order) != 2:
            raise InputError(
                f"The haversine metric takes two columns of numbers, and here are {listed(order) or 'none'}. "
                f"Name the latitude and the longitude with {option('columns')}."
            )
        order = list(_coordinates(order) or order)
        progress.choice(f"Took {order[0]!r} as the latitude and {order[1]!r} as the longitude.")
        used = {by_name[name]: used[by_name[name]] for name in order}
    if options.metric == "jaccard" and (amounts := [x.name for x in used if _are_amounts(x, used[x])]):
        progress.finding(
            f"Jaccard sees only whether {listed(amounts)} is zero, and it never is. If each line is an order "
            f"and an item, name those two with {option('columns')}.",
            warn=True,
        )
    if not used:
        raise InputError(f"The {options.metric} metric needs columns of numbers, and there are none.")
    left_out = {name: f"of no use to {options.metric}" for name in names if name in others}
    return replace(chosen, used=used, left_out=chosen.left_out | left_out)


def names_longitude_first(names: list[str]) -> bool:
    return list(_coordinates(names)) == names[::-1]


def _coordinates(names: list[str]) -> tuple[str, ...]:
    """The latitude's and the longitude's, if the names tell."""
    north, east = (
        [name for name in names if pattern.fullmatch(fold(_JOINT.sub(" ", name)))]
        for pattern in (_LATITUDE, _LONGITUDE)
    )
    if len(names) == 2 and len(told := north + east) == 1 and len(told[0]) > 1:  # Then the other is known.
        others = [name for name in names if name not in told]
        north, east = north or others, east or others
    return (north[0], east[0]) if len(north) == len(east) == 1 and north != east else ()


def _are_amounts(column: Column, values: Any) -> bool:
    return column.kind == "number" and bool(values.min() > 0 and values.max() > values.min())


def _as_items(column: Column) -> Column:
    """Two rows that both lack an item are no more alike for it."""
    return replace(column, categories=tuple(name for name in column.categories if name not in ABSENT))
