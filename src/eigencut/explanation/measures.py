"""Compare each group with the other rows, column by column.

The effect is Cliff's delta: the chance that a member exceeds another row, less that of the opposite.
It reads ranks, so a long tail hides no difference, and numbers and categories share its scale of -1 to 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import erf, ndtri

from eigencut._core.blocks import row_blocks
from eigencut.explanation.groups import membership, ratio

_NOTABLE = 0.25
_STANDARD_ERRORS = 3  # A smaller effect may be chance.
_BY_CHANCE = 0.05  # Among many measures it takes more, to keep a group's risk of a false trait at this.
_SURE = 0.9  # But this much always counts, or the tiniest clusters could have no trait.
# A group "in the middle" has this share of all rows to each side, and at most that share of others among it.
_FLANK, _AMONG = 0.1, 0.3
_FEWEST_IN_THE_MIDDLE = 10
_BLOCK_VALUES = 2**21
# Wild values are at most this share of a column, and this many times as far from its median as any other.
_FEW, _WILD = 0.01, 20
_PROBED, _SCREENED = 20_000, 1_000


class Measure(NamedTuple):
    """What has an average: a column of numbers or dates, or one value of a category."""

    column: str
    kind: str  # "number", "date", "category", or "marker" for one of very many numbers.
    value: str = ""


@dataclass(frozen=True)
class Grouping:
    """The groups of the rows at hand. Averages use all of those rows, and ranks a sample."""

    codes: np.ndarray
    n_groups: int
    weights: np.ndarray | None  # How many rows each stands for, where they are themselves a sample.
    ranked: np.ndarray
    ranked_weights: np.ndarray
    n_measures: int = 1  # That the groups are compared by.
    fewest: int = 0  # An average of fewer values is withheld.

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each group's sum, and then the sum of all."""
        weighted = values if self.weights is None else values * self.weights
        sums = np.bincount(self.codes, weighted, self.n_groups)
        return np.append(sums, sums.sum())

    @cached_property
    def counts(self) -> np.ndarray:
        return self.total(np.ones(len(self.codes)))


class Comparison(NamedTuple):
    """A column for each measure."""

    means: np.ndarray  # A row for each group, and a last one for all rows. NaN where no row has a value.
    spreads: np.ndarray  # One row: the standard deviation over all.
    effects: np.ndarray
    notable: np.ndarray  # Whether the effect is large, and more than chance.
    middle: np.ndarray  # Where the group lies between other rows, the smaller share to its sides; else 0.


class Columns(Protocol):
    @property
    def measures(self) -> list[Measure]: ...

    def compare(self, groups: Grouping) -> Comparison: ...

    def n_known(self, groups: Grouping) -> np.ndarray:
        """How many values lie behind each of the means."""


@dataclass(frozen=True)
class Numbers:
    """One column of numbers or dates, with NaN for its gaps."""

    name: str
    kind: str
    values: np.ndarray

    @property
    def measures(self) -> list[Measure]:
        return [Measure(self.name, self.kind)]

    @cached_property
    def wild(self) -> np.ndarray:
        """The rows of a few values that a wide gap parts from the rest, as a typo's. A long tail has none."""
        values = np.asarray(self.values, np.float64)
        probe = values[:: 1 + len(values) // _PROBED]
        if not len(probe := probe[np.isfinite(probe)]):
            return np.empty(0, int)
        centre, few = np.median(probe), int(np.ceil(_FEW * len(probe)))
        # A column that is nearly all one value has no spread to judge the others by.
        if not (usual := np.sort(np.abs(probe - centre))[max(len(probe) - few - 1, 0)]):
            return np.empty(0, int)
        distances = np.abs(values - centre)
        rows = np.flatnonzero((distances > usual) & np.isfinite(values))
        rows = rows[np.argsort(distances[rows], kind="stable")]
        gaps = distances[rows] / _WILD > np.r_[usual, distances[rows]][:-1]
        return rows[np.cumsum(gaps) > 0]

    def _means(self, values: np.ndarray, known: np.ndarray, groups: Grouping) -> np.ndarray:
        """Without the wild values, except in a group that is made of them."""
        if known.all():
            means = ratio(groups.total(values), groups.counts)
        else:
            means = ratio(groups.total(np.where(known, values, 0)), groups.total(known))
        if not len(self.wild):
            return means
        tame = known.copy()
        tame[self.wild] = False
        counts = groups.total(tame)
        return np.where(
            2 * counts >= groups.total(known), ratio(groups.total(np.where(tame, values, 0)), counts), means
        )

    def n_known(self, groups: Grouping) -> np.ndarray:
        return groups.total(np.isfinite(self.values))[:, None]

    def compare(self, groups: Grouping) -> Comparison:
        values = np.ascontiguousarray(self.values, np.float64)
        known = np.isfinite(values)
        means = self._means(values, known, groups)
        kept = known[groups.ranked]
        rows, weights = groups.ranked[kept], groups.ranked_weights[kept]
        codes, count = groups.codes[rows], groups.n_groups
        if not len(rows):
            return Comparison(means[:, None], np.zeros((1, 1)), *np.zeros((3, count, 1), bool))
        distinct, places = np.unique(values[rows], return_inverse=True)
        shares = np.bincount(places, weights) / weights.sum()
        below = np.cumsum(shares) - shares
        centred = 2 * below + shares - 1  # Each value's effect against all rows.
        inside, seen = np.bincount(codes, weights, count) / weights.sum(), np.bincount(codes, None, count)
        sums = np.bincount(codes, weights * centred[places], count) / weights.sum()
        effects = np.nan_to_num(ratio(sums, inside * (1 - inside) * (seen < len(rows))))
        notable = _is_notable(effects, np.sqrt(shares @ centred**2), seen, len(rows), groups)

        # Nine in ten of a group's rows lie between these two of its values.
        ordered = np.sort(codes.astype(np.int64) * len(distinct) + places) % len(distinct)
        ends, tail = np.cumsum(seen), seen // 20
        low, high = (ordered.take(at, mode="clip") for at in (ends - seen + tail, ends - 1 - tail))
        flank = np.minimum(below[low], 1 - below[high] - shares[high])
        is_narrow = below[high] + shares[high] - below[low] - inside <= _AMONG
        middle = np.where(is_narrow & (flank >= _FLANK) & (seen >= _FEWEST_IN_THE_MIDDLE), flank, 0)
        offsets = np.where(np.isin(distinct, values[self.wild]), 0, distinct - means[-1])
        reach = np.abs(offsets).max() or 1.0  # Squares of huge values would overflow.
        spread = reach * np.sqrt(shares @ (offsets / reach) ** 2)
        return Comparison(*(x.reshape(-1, 1) for x in (means, spread, effects, notable, middle)))


class Longitudes(Numbers):
    """Degrees around a circle, on which the mean of 179 and −179 is 180."""

    def _means(self, values: np.ndarray, known: np.ndarray, groups: Grouping) -> np.ndarray:
        sines, cosines = (groups.total(np.where(known, f(np.radians(values)), 0)) for f in (np.sin, np.cos))
        means = np.where(groups.total(known) > 0, np.degrees(np.arctan2(sines, cosines)), np.nan)
        return means % 360 if values.max(where=known, initial=0) > 180 else means


@dataclass(frozen=True)
class Categories:
    """One column of categories. The average of a category is its share of the rows that have any."""

    name: str
    values: pd.Categorical

    @property
    def measures(self) -> list[Measure]:
        return [Measure(self.name, "category", value) for value in self.values.categories]

    def n_known(self, groups: Grouping) -> np.ndarray:
        return groups.total(self.values.codes >= 0)[:, None]

    def compare(self, groups: Grouping) -> Comparison:
        width = len(self.values.categories) + 1
        cells = groups.codes.astype(np.int64) * width + self.values.codes + 1
        counts, seen = (
            np.bincount(cells, weights, groups.n_groups * width).reshape(-1, width)[:, 1:]
            for weights in (groups.weights, None)
        )
        overall = counts.sum(axis=0, keepdims=True)
        inside, rest, usual = (
            ratio(x, x.sum(axis=1, keepdims=True)) for x in (counts, overall - counts, overall)
        )
        effects, spreads = np.nan_to_num(inside - rest), np.sqrt(usual * (1 - usual))
        notable = _is_notable(effects, spreads, seen.sum(axis=1, keepdims=True), seen.sum(), groups)
        return Comparison(np.r_[inside, usual], spreads, effects, notable, np.zeros(effects.shape))


@dataclass(frozen=True)
class Markers:
    """Too many columns to rank, such as genes. Effects are those of bell curves with the same moments."""

    names: list[str]
    matrix: Any  # An array, a CSR matrix or a DataFrame of numbers.
    judged: Any = None  # The same in other units, if the effects are to be taken from those.

    @cached_property
    def measures(self) -> list[Measure]:
        return [Measure(name, "marker") for name in self.names]

    @cached_property
    def with_wild(self) -> dict[int, Numbers]:
        """By place, the columns that hold wild values. Counts and sparse columns are spared."""
        if self.judged is not None or sp.issparse(self.matrix):
            return {}
        (n, width), rows_of = self.matrix.shape, getattr(self.matrix, "iloc", self.matrix)
        step = max(1, _BLOCK_VALUES // width)
        probe = pd.DataFrame(_floats(rows_of[:: 1 + n // min(step, _SCREENED)]))
        centre = probe.median().to_numpy()
        # A lower quantile than `wild` takes, so that the screen lets all of its finds through.
        usual, farthest = (probe - centre).abs().quantile(1 - 3 * _FEW, interpolation="lower").to_numpy(), 0.0
        for rows in row_blocks(n, step):
            farthest = np.fmax(farthest, np.fmax.reduce(np.abs(_floats(rows_of[rows]) - centre)))
        suspects = np.flatnonzero((usual > 0) & (farthest / _WILD > usual)).tolist()
        columns = {at: Numbers(self.names[at], "marker", _floats(rows_of[:, at])) for at in suspects}
        return {place: column for place, column in columns.items() if len(column.wild)}

    def n_known(self, groups: Grouping) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            counts = self._moments(groups)[1][0]
        return np.vstack([counts, counts.sum(axis=0)])

    def compare(self, groups: Grouping) -> Comparison:
        """A wild value would swamp its column's moments, so such a column is ranked after all."""
        with np.errstate(over="ignore", invalid="ignore"):
            found = self._by_moments(groups)
        for place, column in self.with_wild.items():
            for whole, own in zip(found[:4], column.compare(groups), strict=False):
                whole[:, place] = own[:, 0]
        return found

    def _by_moments(self, groups: Grouping) -> Comparison:
        origin, moments = self._moments(groups)
        overall = moments.sum(axis=1, keepdims=True)
        (inside, variance), (rest, rest_variance), (usual, usual_variance) = map(
            _mean_and_variance, (moments, overall - moments, overall)
        )
        # The last term keeps a column that is constant in both from dividing by zero.
        scale = np.sqrt(2 * (variance + rest_variance) + 1e-3 * usual_variance)
        effects = np.nan_to_num(erf(ratio(inside - rest, scale)))
        seen = np.bincount(groups.codes, minlength=groups.n_groups)[:, None]
        notable = _is_notable(effects, 3**-0.5, seen, seen.sum(), groups)
        means = np.r_[inside, usual] + origin
        if self.judged is not None:
            _, _, effects, notable, _ = Markers(self.names, self.judged)._by_moments(groups)
        return Comparison(means, np.sqrt(usual_variance), effects, notable, np.zeros(effects.shape))

    def _moments(self, groups: Grouping) -> tuple[np.ndarray, np.ndarray]:
        """An origin, and each group's counts, sums and sums of squares about it."""
        n, width = self.matrix.shape
        sparse, rows_of = sp.issparse(self.matrix), getattr(self.matrix, "iloc", self.matrix)
        origin = np.zeros(width) if sparse else np.nan_to_num(_floats(rows_of[:1])[0], posinf=0, neginf=0)
        moments = np.zeros((3, groups.n_groups, width))
        for rows in row_blocks(n, max(1, _BLOCK_VALUES // (self.matrix.nnz // n + 1 if sparse else width))):
            weights = None if groups.weights is None else groups.weights[rows]
            members = membership(groups.codes[rows], groups.n_groups, weights)
            block = (
                sp.csr_array(rows_of[rows]).astype(np.float64) if sparse else _floats(rows_of[rows]) - origin
            )
            gaps = block.copy()
            entries, marks = (block.data, gaps.data) if sparse else (block, gaps)
            marks[...] = ~np.isfinite(entries)
            entries[marks > 0] = 0
            moments[0] += members.sum(axis=1)[:, None]
            moments[0] -= members @ gaps
            moments[1] += members @ block
            moments[2] += members @ (block * block)
        return origin, moments


def compare(columns: list[Columns], groups: Grouping) -> Comparison:
    """All the measures side by side."""
    groups = replace(groups, n_measures=max(1, sum(len(column.measures) for column in columns)))
    heights = groups.n_groups + 1, 1, *[groups.n_groups] * 3
    kinds = float, float, float, bool, float
    nothing = [np.zeros((height, 0), kind) for height, kind in zip(heights, kinds, strict=True)]
    return Comparison(*map(np.hstack, zip(nothing, *(_compared(x, groups) for x in columns), strict=True)))


def _compared(column: Columns, groups: Grouping) -> Comparison:
    found = column.compare(groups)
    if not groups.fewest:
        return found
    are_few = column.n_known(replace(groups, weights=None)) < groups.fewest
    return found._replace(means=np.where(are_few, np.nan, found.means))


def _floats(rows: Any) -> np.ndarray:
    return (
        rows.to_numpy(np.float64, na_value=np.nan) if hasattr(rows, "iloc") else np.asarray(rows, np.float64)
    )


def _mean_and_variance(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.where(moments[0] > 0.5, moments[0], 0)  # Weights leave crumbs where they should cancel.
    mean = ratio(moments[1], counts)
    return mean, np.maximum(ratio(moments[2], counts) - mean**2, 0)


def _is_notable(
    effects: np.ndarray, spread: Any, seen: np.ndarray, total: int, groups: Grouping
) -> np.ndarray:
    error = spread * np.sqrt(1 / np.maximum(seen, 1) + 1 / np.maximum(total - seen, 1))
    errors = max(_STANDARD_ERRORS, -ndtri(_BY_CHANCE / 2 / groups.n_measures))
    return np.abs(effects) >= np.clip(errors * error, _NOTABLE, _SURE)
