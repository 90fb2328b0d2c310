"""What a column's numbers are: measurements in one unit or in several, codes, or answers of yes and no."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from eigencut.data.tables.vectors import MANY_COLUMNS

FILLS: dict[str, Callable[[np.ndarray], Any] | None] = {
    "auto": np.median,  # Where the recipe has no filler.
    "median": np.median,
    "mean": np.mean,
    "zero": lambda values: 0.0,
    "refuse": None,
}
_MOST_CODES, _ROWS_PER_CODE = 12, 5


@dataclass(frozen=True)
class Column:
    """A column in use. It gives the feature (value - center) / scale, or 1 / scale for a row's category."""

    name: str
    kind: str  # "number", "date", "category", or "text" for a recipe's coder
    center: float = 0.0
    scale: float = 1.0
    fill: float | None = None  # None refuses gaps.
    categories: tuple[str, ...] = ()
    decimal: str | None = None
    day_first: bool | None = None
    log: float | None = None  # If set, ±log(1 + |value| / log) takes the value's place.
    weight: float | None = None  # Of a category or a code, beside a measurement's 1. `scale` includes it.

    @property
    def width(self) -> int:
        return len(self.categories) if self.kind == "category" else 1

    @property
    def treatment(self) -> str:
        if self.kind == "text":
            return "text"
        if self.kind == "category" or self.weight is not None:
            what = f"{self.width} categories" if self.kind == "category" else "code"
            return what if self.weight is None else f"{what}, weight {self.weight:.2f}"
        steps = {"days": self.kind == "date", "logarithm": self.log is not None, "scaled": self.scale != 1}
        return ", ".join(step for step, taken in steps.items() if taken) or "as it is"

    def bent(self, values: np.ndarray) -> np.ndarray:
        """The values after the logarithm, if the column takes one."""
        return values if self.log is None else logarithm(values, self.log)

    def original(self, feature: Any) -> Any:
        """A feature of a number or a date, back in the user's units."""
        value = feature * self.scale + self.center
        return value if self.log is None else np.sign(value) * np.expm1(np.abs(value)) * self.log


def logarithm(values: np.ndarray, unit: Any) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values) / unit)


def shown(column: Column, value: float) -> str:
    """A value of this column, for a person to read."""
    if column.kind == "date":
        return str(np.datetime64(round(value), "D"))
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def codes(numbers: dict[Column, np.ndarray], named: bool) -> list[Column]:
    """The columns of a few whole numbers, such as 1 to 3 for a region, unless all are of a kind with them."""

    def is_code(values: np.ndarray) -> bool:
        kinds = pd.unique(values)
        kinds = kinds[kinds == kinds]
        return len(kinds) <= min(_MOST_CODES, len(values) // _ROWS_PER_CODE) and not (kinds % 1).any()

    binary = set(flags(numbers, named))
    rest = {column: values for column, values in numbers.items() if column not in binary}
    if len(rest) >= MANY_COLUMNS and alike(rest, named):  # Faint pixels, or rare genes.
        rest = {}
    found = {
        c for c, values in rest.items() if len(pd.unique(values[:200])) <= _MOST_CODES + 1 and is_code(values)
    }
    if found and len(found) == len(rest) and alike(rest, named):  # Ratings on one scale.
        found = set()
    return [column for column in numbers if column in binary or column in found]


def flags(numbers: dict[Column, np.ndarray], named: bool) -> list[Column]:
    """The columns of 0 and 1 that answer yes or no, as against faint pixels or rare words among many."""

    def is_binary(values: np.ndarray) -> bool:
        return not ((values != 0) & (values != 1) & (values == values)).any()

    found = [column for column, values in numbers.items() if is_binary(values[:200]) and is_binary(values)]
    return [] if found and len(numbers) - len(found) >= MANY_COLUMNS and alike(numbers, named) else found


def alike(numbers: dict[Column, np.ndarray], named: bool) -> bool:
    if len(numbers) < 2:
        return True
    rows = sample_rows(len(next(iter(numbers.values()))), len(numbers))
    sample = np.array([values[rows] for values in numbers.values()], np.float64)
    for part in sample:
        if (gaps := np.isnan(part)).any():
            part[gaps] = 0 if gaps.all() else np.median(part[~gaps])
    return share_a_unit(sample.T, [column.name for column in numbers] if named else None)


def sample_rows(n: int, width: int) -> slice | np.ndarray:
    """Enough rows to judge the columns by, the same on every run."""
    count = max(5_000, 4_000_000 // max(width, 1))
    return slice(None) if n <= count else np.sort(np.random.default_rng(0).choice(n, count, replace=False))


def spread(values: np.ndarray) -> float:
    """The standard deviation, but for wild values: one mistyped number must not flatten its column."""
    return float(np.std(tamed(values)))


def tamed(values: np.ndarray) -> np.ndarray:
    """Each column with its wild values clipped. Blanks stay."""
    quantile = np.nanquantile if np.isnan(values).any() else np.quantile
    low, middle, high = quantile(values, [0.05, 0.5, 0.95], axis=0)
    reach = np.where(high > low, 10 * (high - low), np.inf)
    return np.clip(values, middle - reach, middle + reach)


def share_a_unit(sample: np.ndarray, names: Sequence[str] | None) -> bool:
    """Whether the columns of `sample`, which has no gaps, are comparable as they stand."""
    ranges = sample.max(axis=0).astype(np.float64) - sample.min(axis=0)
    varying = ranges > 0
    if varying.sum() < 2:
        return True
    deviations, ranges = sample.std(axis=0, dtype=np.float64)[varying], ranges[varying]
    if deviations.max() <= 3 * deviations.min():
        return True
    if names is not None:
        stated = {match[1] if (match := re.search(r"[(\[](.+)[)\]]$", name)) else None for name in names}
        if len(stated) == 1 and None not in stated:
            return True
    numbered = names is None or len({re.sub(r"\d+", "", name) for name in names}) <= 1 + len(names) // 32
    # Principal components are centred and come in order of their spread, which carries their meaning.
    centred = np.abs(sample.mean(axis=0, dtype=np.float64)[varying]) < 0.2 * deviations
    if numbered and len(ranges) > 3 and centred.all() and (deviations[1:] < 1.1 * deviations[:-1]).all():
        return True
    if len(ranges) < (MANY_COLUMNS if numbered else 2 * MANY_COLUMNS):
        return False
    typical = np.median(ranges)
    if ranges.max() <= 10 * typical and (np.quantile(ranges, 0.25) >= typical / 10 or sample.min() >= 0):
        return True
    return bool(sample.min() >= 0 and np.mean(sample == 0) > 0.8 and ranges.max() <= 200 * typical)  # Counts.
