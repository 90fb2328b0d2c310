"""Fill a row's blanks with what rows like it hold.

One value for all of a column's blanks would put those rows on a sheet, and so would each row's best guess.
A sheet is denser than the rows around it, and becomes a cluster. Copying from a neighbour makes tight pairs,
which do too. So blanks are drawn at random from a smooth model of the table, given the rest of their row. The
row's own values seed the draw, so it gets the same fill at any time and in any company.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Self

import numpy as np
from scipy.special import ndtri

from eigencut._core.blocks import map_blocks, threads
from eigencut.data.tables.mixture import Mixture, fit_mixture, pick
from eigencut.data.tables.units import Column, tamed

_ROWS, _FEWEST_ROWS, _VALUES = 3_000, 200, 200_000  # Of the sample that is fitted, and of a block.
_FULL_ROWS, _ROWS_PER_BLANK = 800, 4
#: Fewer rows show too little of which are alike, and get the median.
FEWEST_TO_DRAW = 30
_MOST_STEPS, _ROWS_PER_STEP = 64, 5
_FARTHEST = 1e6  # Standard deviations. A row further out would lose the differences between the parts.


class Filler:
    """`mixture` models (features - centre) / unit. `steps` has a feature's values, if they are few."""

    def __init__(
        self,
        centre: np.ndarray,
        unit: np.ndarray,
        mixture: Mixture | Callable[[], Mixture],
        steps: tuple[tuple[float, ...], ...],
    ) -> None:
        self.centre, self.unit, self._mixture, self.steps = centre, unit, mixture, steps

    @property
    def mixture(self) -> Mixture:
        """Fitted at the first blank, or when the model is saved. Most tables never need it."""
        if callable(mixture := self._mixture):
            self._mixture = mixture = mixture()
        return mixture

    @classmethod
    def of(cls, features: np.ndarray) -> Self:
        """Fit features in which blanks are NaN."""
        (n, width), rng = features.shape, np.random.default_rng(0)
        # Every saved model pays for this, so a table with few blanks or none gets a smaller sample.
        worth = max(_FULL_ROWS, _ROWS_PER_BLANK * int(np.isnan(features).sum()))
        sample = features[rng.choice(n, min(n, worth, _rows(width)), replace=False)].astype(np.float64)
        for place in np.flatnonzero(np.isnan(sample).all(axis=0)):  # The sample missed its few values.
            sample[0, place] = np.nanmedian(features[:, place])
        steps = tuple(map(_steps, sample.T))
        sample = tamed(sample) + rng.normal(size=sample.shape) * list(map(_blur, steps))
        centre, unit = np.nanmean(sample, axis=0), np.nanstd(sample, axis=0)
        unit[unit == 0] = 1
        return cls(centre, unit, partial(_fitted, (sample - centre) / unit, rng), steps)

    def fill(self, features: np.ndarray, columns: Sequence[Column]) -> None:
        """Replace each NaN, in place."""
        if not len(gapped := np.flatnonzero(np.isnan(features).any(axis=1))):
            return
        mixture = self.mixture

        def work(block: slice) -> None:
            features[gapped[block]] = self._filled(features[gapped[block]], columns, mixture)

        map_blocks(work, len(gapped), _rows(features.shape[1]))

    def _filled(self, rows: np.ndarray, columns: Sequence[Column], mixture: Mixture) -> np.ndarray:
        gaps = np.isnan(rows)
        standard = ((rows - self.centre) / self.unit).clip(-_FARTHEST, _FARTHEST)
        chances = _chances(standard, 1 + len(columns) + mixture.loadings.shape[1])
        # Rows with no values all get one fill, and that clump does least harm in the middle of a part.
        chances[gaps.all(axis=1)] = 0.5
        _, _, parts, shifts = mixture.draw(standard, chances[:, 0], ndtri(chances[:, 1 + len(columns) :]))
        spreads = mixture.spreads[parts] * self.unit
        means, start = self.centre + mixture.means[parts] * self.unit + spreads * shifts, 0
        for column, chance in zip(columns, chances.T[1:], strict=False):
            place, start = start, start + column.width
            if not len(blank := np.flatnonzero(gaps[:, place])):
                continue
            if column.kind == "category":
                picked = pick(means[blank, place:start].clip(0), chance[blank])
                rows[blank, place:start] = (picked[:, None] == np.arange(column.width)) / column.scale
                continue
            steps = np.array(self.steps[place])
            variances = spreads[blank, place] ** 2 * mixture.noise[place] - _blur(self.steps[place]) ** 2
            drawn = means[blank, place] + np.sqrt(variances.clip(0)) * ndtri(chance[blank])
            rows[blank, place] = (
                steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, drawn)] if len(steps) else drawn
            )
        return rows


def _fitted(rows: np.ndarray, rng: np.random.Generator) -> Mixture:
    with threads(None):
        return fit_mixture(rows, deepcopy(rng))  # A fit that is interrupted must not change the next.


def _rows(width: int) -> int:
    return min(_ROWS, max(_FEWEST_ROWS, _VALUES // width))


def _steps(values: np.ndarray) -> tuple[float, ...]:
    """A rating or a count is filled with one of its own values."""
    values = values[values == values]
    kinds = np.unique(values)
    is_stepped = len(kinds) <= min(_MOST_STEPS, max(2, len(values) // _ROWS_PER_STEP))
    return tuple(kinds.tolist()) if is_stepped else ()


def _blur(steps: tuple[float, ...]) -> float:
    """The noise that hides the steps from the mixture, which would spend a part on each."""
    return float(np.diff(steps).min()) / 2 if len(steps) > 1 else 0.0


def _chances(rows: np.ndarray, count: int) -> np.ndarray:
    """Uniform numbers from a hash of each row. It is blind to the last digits, which a file may change."""
    bits = np.nan_to_num(rows + 0).astype(np.float32).view(np.uint32).astype(np.uint64)
    seeds = _mixed(bits + (np.arange(rows.shape[1], dtype=np.uint64) << np.uint64(32))).sum(axis=1)
    return ((_mixed(seeds[:, None] + np.arange(count, dtype=np.uint64)) >> np.uint64(12)) + 0.5) / 2**52


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64. Saved models rely on these very numbers, which no library promises to keep."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
