"""Put comparisons into words: each group's traits, and a name that no other group has."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from eigencut.explanation.groups import ratio
from eigencut.explanation.measures import Comparison, Measure
from eigencut.explanation.numerals import average

UNUSED = "*"  # Marks a column that the clustering did not see.
_TRAITS, _MARKERS, _IN_A_NAME = 6, 10, 3
_SHORT = 60  # Characters. A longer name drops its last part, if it stays distinct.
_CANDIDATES = 30
_APART = 0.5  # Groups whose effects differ by this much are told apart.
_OFF_CENTRE = 0.5  # With rows to both its sides, a group needs this effect to be high or low, not medium.
# A group within this many standard deviations of the average is ordinary if a cluster is this much further.
_NEAR, _DWARFED = 0.5, 4
_WITHOUT_RIVALS = 0.2  # Lets strength decide, once no other group reads alike.
_NEARLY_ALL = 0.8  # A name gives the share of a category that fewer of the rows have.
_PLAIN = {"higher": "high", "lower": "low", "later": "late", "earlier": "early", "in the middle": "medium"}


@dataclass(frozen=True)
class Trait:
    measure: Measure
    how: str  # "higher", "later", "in the middle", "is Oslo" ...
    inside: str
    overall: str
    mark: str
    phrase: str  # Its part in a name.

    def __str__(self) -> str:
        return f"{self.measure.column} {self.how} ({self.inside} against {self.overall}){self.mark}"


@dataclass(frozen=True)
class Traits:
    measures: list[Measure]
    compared: Comparison
    shares: np.ndarray  # Of the rows, in each group.
    unused: Collection[str]
    n_clusters: int

    def shown(self, group: int, index: int) -> str:
        """An average as text. Group -1 is all rows."""
        return average(
            self.measures[index], self.compared.means[group, index], self.compared.spreads[0, index]
        )

    def mark(self, index: int) -> str:
        return UNUSED * (self.measures[index].column in self.unused)

    @cached_property
    def _kinds(self) -> np.ndarray:
        return np.array([measure.kind for measure in self.measures], str)

    @cached_property
    def _is_used(self) -> np.ndarray:
        return np.array([measure.column not in self.unused for measure in self.measures], bool)

    @cached_property
    def _leaning(self) -> np.ndarray:
        """Where a group is higher or lower by its ranks and by the average that is shown beside the word."""
        means, spreads, effects, notable, middle = self.compared
        notable = notable & ((middle == 0) | (np.abs(effects) >= _OFF_CENTRE))
        signed = np.isin(self._kinds, ("number", "date"))  # Markers and categories tell by being there.
        gaps = np.nan_to_num(means[:-1] - means[-1])
        clusters = gaps[: self.n_clusters]
        furthest = np.where(gaps > 0, clusters.max(axis=0, initial=0), -clusters.min(axis=0, initial=0))
        ordinary = np.abs(gaps) < np.minimum(_NEAR * spreads, furthest / _DWARFED)
        return notable & (effects * np.sign(gaps) > 0) & np.where(signed, ~ordinary, effects > 0)

    @cached_property
    def _strengths(self) -> np.ndarray:
        means, spreads, effects, _, middle = self.compared
        gaps = np.nan_to_num(ratio(np.abs(means[:-1] - means[-1]), spreads))
        # Ranks tie where clusters are far apart, and then the wider gap goes first.
        return np.where(self._leaning, np.abs(effects) + 0.01 * np.minimum(gaps, 5), middle)

    def _best(self, group: int, among: np.ndarray, most: int) -> list[int]:
        """The strongest measures, one to a column."""
        strengths = self._strengths[group] * among
        found = np.flatnonzero(strengths)
        by_column: dict[str, int] = {}
        for index in found[np.argsort(-strengths[found], kind="stable")]:
            by_column.setdefault(self.measures[index].column, int(index))
            if len(by_column) == most:
                break
        return list(by_column.values())

    def _telling(
        self, group: int, among: np.ndarray, most: int, parents: np.ndarray | None = None
    ) -> list[int]:
        """The strongest measure, then those that best part the group from others that still read alike.

        Under one of several parents, only siblings count, and what they all share is not worth saying.
        """
        candidates = self._best(group, among, _CANDIDATES)
        strengths = self._strengths[group, candidates]
        # Against all rows, not the rest: else groups with the same values would differ by their sizes.
        effects = self.compared.effects[:, candidates] * (1 - self.shares[:, None])
        apart = np.minimum(np.abs(effects - effects[group]) / _APART, 1)
        alike, scores, chosen = 1.0 * (np.arange(len(effects)) != group), strengths, list[int]()
        if parents is not None and (parents != parents[group]).any():
            alike *= parents == parents[group]
            differs = (apart * alike[:, None]).max(axis=0)
            strengths = scores = strengths * differs * (2 * differs >= differs.max(initial=0))
        for _ in range(min(most, int(np.count_nonzero(strengths)))):
            chosen.append(int(scores.argmax()))
            alike *= 1 - apart[:, chosen[-1]]
            scores = strengths * (_WITHOUT_RIVALS + alike @ apart)
            scores[chosen] = -1
        return [candidates[place] for place in chosen]

    def markers(self, group: int) -> list[int]:
        return self._best(group, self._kinds == "marker", _MARKERS)

    def of(self, group: int, with_markers: bool = True) -> list[Trait]:
        among = (self._kinds != "marker") | with_markers
        return [self._trait(group, index) for index in self._telling(group, among, _TRAITS)]

    def _trait(self, group: int, index: int) -> Trait:
        measure, inside, mark = self.measures[index], self.shown(group, index), self.mark(index)
        if measure.kind == "category":
            how, phrase = f"is {measure.value}", f"{measure.column}{mark}: {measure.value}"
            phrase += f" ({inside})" * bool(self.compared.means[group, index] < _NEARLY_ALL)
        else:
            words = ("earlier", "later") if measure.kind == "date" else ("lower", "higher")
            leaning = self._leaning[group, index]
            how = words[int(self.compared.effects[group, index] > 0)] if leaning else "in the middle"
            phrase = f"{_PLAIN[how]} " * (measure.kind != "marker") + measure.column + mark
        return Trait(measure, how, inside, self.shown(-1, index), mark, phrase)

    def names(self, parents: np.ndarray) -> list[str]:
        """From the columns that were clustered, where any stands out. Groups that read alike get figures."""
        phrases = []
        for group in range(self.n_clusters):
            used, unused = self._is_used, ~self._is_used
            best = self._telling(group, used, _IN_A_NAME, parents) or self._telling(
                group, unused, _IN_A_NAME, parents
            )
            phrases.append({self.measures[i].column: self._trait(group, i).phrase for i in best})
        for _ in range(2):
            for alike in repeats((frozenset(parts.values()) for parts in phrases), parents):
                self._tell_apart(alike, phrases)
        starts = Counter(frozenset(pair) for parts in phrases for pair in combinations(parts.values(), 2))
        names = []
        for parts in phrases:
            start, whole = list(parts.values())[:2], ", ".join(parts.values())
            names.append(", ".join(start) if len(whole) > _SHORT and starts[frozenset(start)] == 1 else whole)
        return names

    def _tell_apart(self, alike: list[int], phrases: list[dict[str, str]]) -> None:
        means = self.compared.means[alike]
        gaps = np.nan_to_num(ratio(np.ptp(means, axis=0), self.compared.spreads[0])) * self._is_used
        if not phrases[alike[0]] or not gaps.any():
            return
        column, kind, _ = self.measures[best := int(gaps.argmax())]
        values = np.flatnonzero([measure.column == column for measure in self.measures])
        for group in alike:
            commonest = values[np.nan_to_num(self.compared.means[group, values]).argmax()]
            phrases[group][column] = (
                self._trait(group, commonest).phrase
                if kind == "category"
                else f"{column} ≈ {self.shown(group, best)}"
            )


def repeats(names: Iterable[Hashable], parents: np.ndarray) -> list[list[int]]:
    """The positions of each name that comes more than once under one parent."""
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[parents[place], name].append(place)
    return [found for found in places.values() if len(found) > 1]
