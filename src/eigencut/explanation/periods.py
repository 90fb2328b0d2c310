"""Count each group's rows in each period of time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.tables import values
from eigencut.data.tables.columns import kind_of
from eigencut.explanation.groups import Groups, ratio

_MOST_PERIODS, _MOST_NUMBERS = 60, 1_000
_UNITS = {"min": "minute", "h": "hour", "D": "day", "W": "week", "M": "month", "Q": "quarter", "Y": "year"}
_STRAYS = 0.01  # At each end. A placeholder such as 1900-01-01 must not set the length of a period.
_MARKED = 1.5  # A share that changed by less is steady.


@dataclass(frozen=True)
class Periods:
    unit: str
    counts: pd.DataFrame  # Period by label.
    n_undated: int

    def trends(self) -> list[str]:
        """For each group "rising", "falling" or "": its share of the last third of the rows, against before.

        Shares are compared, so a last period that is not yet over misleads no one.
        """
        counts = self.counts.to_numpy()
        totals = counts.sum(axis=1)
        split = min(int(np.searchsorted(totals.cumsum(), 2 / 3 * totals.sum())) + 1, len(counts) - 1)
        early, late = counts[:split].sum(axis=0), counts[split:].sum(axis=0)
        if not early.sum():
            return [""] * counts.shape[1]
        before, after, usual = early / early.sum(), late / late.sum(), (early + late) / totals.sum()
        error = np.sqrt(usual * (1 - usual) * (1 / early.sum() + 1 / late.sum()))
        is_sure = np.abs(ratio(after - before, error)) > -ndtri(0.01 / 2 / len(usual))
        cases = [is_sure & (after >= _MARKED * before), is_sure & (before >= _MARKED * after)]
        return np.select(cases, ["rising", "falling"], "").tolist()


def count_periods(
    typed: pd.Series,
    groups: Groups,
    missing: tuple[str, ...],
    day_first: bool | None,
    weights: np.ndarray | None = None,
) -> Periods:
    moments = _moments(typed, missing, day_first)
    known = moments.notna().to_numpy()
    if moments.dtype.kind == "M":
        unit, stamps, index = _periods(pd.DatetimeIndex(moments[known]))
    else:
        stamps = pd.Index(moments[known], np.int64)
        unit, index = str(typed.name), stamps.unique().sort_values()
    cells = index.get_indexer(stamps) * len(groups) + groups.codes[known]
    counts = np.bincount(
        cells, None if weights is None else weights[known], len(index) * len(groups)
    ).reshape(len(index), -1)
    table = pd.DataFrame(counts, index.rename(typed.name), pd.Index(groups.labels, name="cluster"))
    return Periods(unit, table, int((~known).sum()))


def _moments(typed: pd.Series, missing: tuple[str, ...], day_first: bool | None) -> pd.Series:
    """Dates, or whole numbers that name periods, such as years."""
    if isinstance(typed.dtype, pd.PeriodDtype):
        typed = typed.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(typed):  # By the local clock, or a day would begin at dusk.
        typed = pd.to_datetime(typed).dt.tz_localize(None)
    typed = typed.astype(object) if isinstance(typed.dtype, pd.CategoricalDtype) else typed
    kind = kind_of(typed, missing, True)
    if kind == "date":
        parsed = values.parse_dates(typed, day_first, missing)
        if not np.isnan(parsed.values).all():
            return pd.Series(pd.to_datetime((parsed.values * 86_400).round(), unit="s"))
    elif kind == "number":
        numbers = pd.Series(values.parse_numbers(typed, ".", missing).values)
        if 0 < numbers.nunique() <= _MOST_NUMBERS and (numbers.dropna() % 1 == 0).all():
            return numbers
    raise InputError(
        f"{option('time')}: column {typed.name!r} must hold dates, such as 2024-03-31, or up to "
        f"{_MOST_NUMBERS:,} distinct whole numbers, such as years."
    )


def _periods(moments: pd.DatetimeIndex) -> tuple[str, pd.Index, pd.Index]:
    """The shortest unit that gives few periods, each moment's period, and all periods, the empty ones too."""
    ordered, strays = moments.sort_values(), int(_STRAYS * len(moments))
    first, last, distinct = ordered[strays], ordered[-1 - strays], ordered.unique()
    # Monthly figures are not counted by the day, nor dates by the hour.
    exact = (x for x in reversed(_UNITS) if (distinct.to_period(x).start_time == distinct).all())
    finest = next(exact, "min") if len(distinct) > 1 else "D"
    codes = list(_UNITS)[list(_UNITS).index(finest) :]
    code = next((x for x in codes if (last.to_period(x) - first.to_period(x)).n < _MOST_PERIODS), "Y")
    stamps = moments.to_period(code)
    near = stamps[
        (stamps >= first.to_period(code) - _MOST_PERIODS) & (stamps <= last.to_period(code) + _MOST_PERIODS)
    ]
    return _UNITS[code], stamps, pd.period_range(near.min(), near.max()).union(stamps.unique())
