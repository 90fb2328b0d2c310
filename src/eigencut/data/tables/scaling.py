"""Give each column its fill value, logarithm and scale, so that distances between rows mean something."""

from dataclasses import replace
from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError, check_choice
from eigencut._core.wording import hint, option
from eigencut.data.tables import units
from eigencut.data.tables.columns import Chosen, ColumnOptions
from eigencut.data.tables.table import RawTable
from eigencut.data.tables.units import FILLS, Column, spread
from eigencut.data.tables.values import listed
from eigencut.data.tables.vectors import MANY_COLUMNS, embeddings

#: Wider tables are encoded in float32.
MOST_PRECISE_COLUMNS = 32
_FAR = 1000  # Spreads from zero, past which float32 keeps too few of a column's digits.
_SKEWED = 2.0  # An exponential distribution's skewness.
_KNEE = 0.25  # The quantile of a column's sizes below which its logarithm is nearly a straight line.
_COLUMNS_PER_EMBEDDING = 8  # An embedding counts as much as this many other columns.


def scale_columns(
    chosen: Chosen, weights: dict[str, float], table: RawTable, options: ColumnOptions
) -> tuple[tuple[Column, ...], dict[str, str]]:
    """The finished columns, and the reason for each treatment. `weights` are of categories and codes."""
    check_choice(option("fill"), fill := options.fill or "auto", FILLS)
    used, scale = chosen.used, options.scale
    rows = units.sample_rows(len(table.frame), len(used))
    known = {column: _known(values, rows) for column, values in used.items() if column.kind != "category"}
    lists = {} if scale else embeddings(column.name for column in known)
    listed_in = {name: stem for stem, names in lists.items() for name in names}
    measured = {
        column: used[column]
        for column in known
        if column.kind == "number" and column.name not in weights and column.name not in listed_in
    }
    alike = scale is not True and units.alike(measured, table.has_header)
    logs = _logarithms(known, measured, alike, table, options)
    # A logarithm has no unit in common with any other column.
    scaled = (not alike or bool(logs) or bool(lists)) if scale is None else scale

    def size(column: Column) -> float:
        bent = replace(column, log=logs.get(column.name)).bent
        return spread(bent(known[column])) or float(np.nanstd(bent(used[column]))) or 1.0

    # Dates and categories have no unit of their own, so they take the size of a typical measurement.
    unit, totals = 1.0, dict.fromkeys(lists, 0.0)
    if (lists and len(listed_in) < len(used)) or len(lists) > 1:
        for column in (column for column in known if column.name in listed_in):
            totals[listed_in[column.name]] += float(known[column].var())
        unit = (next(iter(totals.values())) / _COLUMNS_PER_EMBEDDING) ** 0.5 or 1.0
    elif not scaled and 0 < len(measured) < len(used):
        unit = float(np.median([size(column) for column in measured]))
    wide = sum(column.width for column in used) > MOST_PRECISE_COLUMNS
    rule, columns, reasons = FILLS[fill], [], {}
    for column in used:
        name, weight = column.name, weights.get(column.name)
        if column.kind == "category":  # At full weight, two categories lie one such size apart.
            columns.append(replace(column, scale=2**0.5 / (unit * weights[name]), weight=weight))
            continue
        values, made = known[column], replace(column, log=logs.get(name), weight=weight)
        made = replace(made, fill=float(rule(values)) if rule else None)
        if weight is not None:
            if scale is not False:  # As two categories do, no and yes lie one size apart.
                step = np.diff(np.unique(values)).min() if np.ptp(values) else 1.0
                made = replace(made, scale=max(size(column), float(step)) / (unit * weight))
        elif name in listed_in:
            if scale is None and len(lists) > 1 and (total := totals[listed_in[name]]):
                made = replace(made, scale=(total / _COLUMNS_PER_EMBEDDING) ** 0.5 / unit)
            reasons[name] = "part of an embedding"
        elif scaled or column.kind == "date":
            made = replace(made, center=float(np.median(made.bent(values))), scale=size(column) / unit)
            reasons[name] = "as asked" if scale else "the units differ"
        else:
            reasons[name] = "as asked" if scale is False else "the numbers look comparable"
        if wide and not made.center and made.log is None and abs(values[0]) > _FAR * np.ptp(values) > 0:
            made = replace(made, center=float(values[0]))
        if name in logs:
            reasons[name] = "a long tail of large values" if options.log is None else "as asked"
        columns.append(made)
    if logs and options.log is None:
        progress.choice(f"Took the logarithm of {listed(logs)}, for their long tails{hint(log=False)}.")
    if scaled and measured:
        why = "" if scale else f", since their units differ{hint(scale=False)}"
        progress.choice(f"Scaled {listed(column.name for column in measured)} to the same spread{why}.")
    elif len(measured) > 1 and scale is None:
        progress.choice(f"Left the numbers as they are, since they look comparable{hint(scale=True)}.")
    return tuple(columns), reasons


def _known(values: Any, rows: slice | np.ndarray) -> np.ndarray:
    """A sample of a column's values, without its gaps."""
    sample = values[rows].astype(np.float64)
    sample = sample[sample == sample]
    return sample if len(sample) > 100 else values[values == values].astype(np.float64)


def _logarithms(
    known: dict[Column, np.ndarray],
    measured: dict[Column, np.ndarray],
    alike: bool,
    table: RawTable,
    options: ColumnOptions,
) -> dict[str, float]:
    """The columns that take a logarithm, each with the size below which it hardly bends."""
    if options.log is not None:
        asked = options.named("log", list(table.frame.columns))
        numbers = {column.name: values for column, values in known.items() if column.kind == "number"}
        if others := sorted(asked - set(numbers) - options.named("drop", list(table.frame.columns))):
            raise InputError(f"{option('log')} takes columns of numbers, and {others[0]!r} is not one.")
        return {name: _knee(values) for name, values in numbers.items() if name in asked}
    if options.scale is False or (alike and len(measured) >= MANY_COLUMNS):
        return {}
    return {column.name: _knee(known[column]) for column in measured if _has_long_tail(known[column])}


def _knee(values: np.ndarray) -> float:
    sizes = np.abs(values[values != 0])
    return float(np.quantile(sizes, _KNEE)) if len(sizes) else 1.0


def _has_long_tail(values: np.ndarray) -> bool:
    """Whether these are amounts or counts of which a few dwarf the rest, and a logarithm would mend that."""
    if len(values) < 30 or np.quantile(values, 0.02) < 0:
        return False
    values = np.clip(values, *np.quantile(values, [0.002, 0.998], method="nearest"))  # A typo is no tail.
    before = _skewness(values)
    return before > _SKEWED and abs(_skewness(Column("", "", log=_knee(values)).bent(values))) < before / 2


def _skewness(values: np.ndarray) -> float:
    deviations = values - values.mean()
    deviations /= np.abs(deviations).max() or 1.0
    squares = deviations * deviations
    return float((squares * deviations).mean() / (squares.mean() ** 1.5 or 1.0))
