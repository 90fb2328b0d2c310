"""Each group's rate, or average, of a column that the user cares about."""

from dataclasses import dataclass, replace

import numpy as np

from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.tables.values import fold, listed
from eigencut.explanation.groups import Groups
from eigencut.explanation.measures import Categories, Measure, Numbers
from eigencut.explanation.numerals import average
from eigencut.explanation.subject import Subject

_YES, _NO = {"yes", "true", "y", "t", "1"}, {"no", "false", "n", "f", "0"}
_Z = 1.96


@dataclass(frozen=True)
class Outcome:
    measure: Measure  # Of the kind "category" for a rate.
    rates: np.ndarray  # For each group, and then for all rows.
    spread: float
    seen: np.ndarray  # The rows with a value, behind each of those.

    @property
    def title(self) -> str:
        return ": ".join(filter(None, (self.measure.column, self.measure.value)))

    def without_few(self, fewest: int) -> "Outcome | None":
        """As if the groups with fewer values had none."""
        if (are_few := self.seen < fewest)[-1]:
            return None
        return replace(self, rates=np.where(are_few, np.nan, self.rates), seen=self.seen * ~are_few)

    def shown(self, group: int) -> str:
        """Group -1 is all rows."""
        return average(self.measure, self.rates[group], self.spread)

    def interval(self, group: int) -> tuple[float, float] | None:
        """Wilson's, at 95%, for a rate."""
        rate, n = self.rates[group], self.seen[group]
        if self.measure.kind != "category" or not n:
            return None
        middle, reach = rate * n + _Z**2 / 2, _Z * np.sqrt(n * rate * (1 - rate) + _Z**2 / 4)
        return max(0, (middle - reach) / (n + _Z**2)), min(1, (middle + reach) / (n + _Z**2))


def measure_outcome(subject: Subject, groups: Groups, name: str) -> Outcome:
    """Of two values the rate is that of "yes", or else of the rarer one."""
    column = subject.parsed(name)
    if isinstance(column, Categories) and 0 < len(kinds := list(column.values.categories)) <= 2:
        codes, folded = column.values.codes, list(map(fold, kinds))
        counts = np.bincount(codes + 1, minlength=3)[1 : 1 + len(kinds)]
        chosen = min(range(len(kinds)), key=lambda x: (folded[x] not in _YES, folded[x] in _NO, counts[x]))
        # Where only the cases are marked, a blank is a no.
        is_blank = (codes < 0) & (len(kinds) > 1 or folded[0] in _NO)
        numbers = np.where(is_blank, np.nan, codes == chosen)
        measure = Measure(name, "category", kinds[chosen])
    elif isinstance(column, Numbers) and column.kind == "number":
        numbers = column.values
        is_flag = np.isin(numbers[np.isfinite(numbers)], (0, 1)).all()
        measure = Measure(name, "category" if is_flag else "number")
    else:
        found = f", not {listed(column.values.categories, 5)}" if isinstance(column, Categories) else ""
        raise InputError(
            f"{option('outcome')}: column {name!r} must hold numbers, or two values like yes and no{found}."
        )
    grouping = subject.grouping(groups)
    compared = Numbers(name, "number", numbers).compare(grouping)
    seen = np.bincount(grouping.codes, np.isfinite(numbers), len(groups))
    return Outcome(measure, compared.means[:, 0], compared.spreads[0, 0], np.r_[seen, seen.sum()])
