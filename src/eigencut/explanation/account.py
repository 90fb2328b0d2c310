"""All that is known of one clustering, worked out on demand: for the tables, the page and the terminal."""

import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from eigencut.data.tables.values import as_text, counted, fold
from eigencut.data.texts.reading import takes_texts
from eigencut.explanation.description import Description
from eigencut.explanation.fitted import Fitted
from eigencut.explanation.groups import Groups
from eigencut.explanation.map import Map, make_map
from eigencut.explanation.neighbourhood import Neighbourhood, survey
from eigencut.explanation.numerals import percent
from eigencut.explanation.outcome import Outcome, measure_outcome
from eigencut.explanation.own_results import is_result
from eigencut.explanation.periods import Periods, count_periods
from eigencut.explanation.subject import Subject
from eigencut.explanation.views import View, without_dropped

MOST_GROUPS = 1_000  # In a level that is described.
FEWEST_SHARED = 5  # The figures of a smaller group would give its rows away.


class Account:
    shows_rows = True

    def __init__(
        self,
        model: Any,
        views: list[View],
        text: str | None = None,
        level: int | None = None,
        *,
        time: str | None = None,
        outcome: str | None = None,
        day_first: bool | None = None,
    ) -> None:
        text = _embedded_column(views[0]) if text is None else text
        asked = [name for name in (text, time, outcome) if name is not None]
        views = [without_dropped(view, model, asked) for view in views]
        self.fitted, self._views, self._text = Fitted(model, views, level), views, text
        self._time, self._outcome, self._day_first = time, outcome, day_first

    def check(self) -> None:
        """Refuse now a column that was asked for, and is missing or unfit."""
        if self._text is not None:
            self.subject  # noqa: B018
        self.periods, self.outcome  # noqa: B018

    def without_rows(self) -> "Account":
        """One whose names quote no node, and that describes no tiny group or rare category."""
        other = copy.copy(self)
        other.shows_rows = False
        other.subject = self.subject.without_rare(FEWEST_SHARED)
        other.outcome = self.outcome and self.outcome.without_few(FEWEST_SHARED)
        for name in ("description", "names", "levels"):
            vars(other).pop(name, None)
        return other

    def is_hidden(self, groups: Groups, group: int) -> bool:
        return not self.shows_rows and groups.sizes[group] < FEWEST_SHARED

    @cached_property
    def time(self) -> str | None:
        return None if self._time is None else self.subject.find(self._time, "time")

    @cached_property
    def periods(self) -> Periods | None:
        if (name := self.time) is None:
            return None
        return count_periods(
            self.subject.whole(name),
            self.groups,
            self.subject.missing(name),
            self._day_first,
            self.subject.copies,
        )

    @cached_property
    def outcome_column(self) -> str | None:
        return None if self._outcome is None else self.subject.find(self._outcome, "outcome")

    @cached_property
    def outcome(self) -> Outcome | None:
        name = self.outcome_column
        return None if name is None else measure_outcome(self.subject, self.groups, name)

    @property
    def cautions(self) -> list[str]:
        """About the time and the outcome. They quote no value."""
        found = []
        if self.periods and self.periods.n_undated:
            rows = counted(self.periods.n_undated, "row")
            found.append(f"The counts over time leave out {rows} with no date in column {self.time!r}.")
        if self.outcome_column is not None and self.subject.was_used(self.outcome_column):
            found.append(
                f"Column {self.outcome_column!r} was clustered on, so the clusters are bound to differ. "
                "Leave it out of the fit to learn what they say about it."
            )
        return found

    @cached_property
    def map(self) -> Map:
        return make_map(self.fitted, self.groups, self.subject)

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.fitted.labels)

    @cached_property
    def subject(self) -> Subject:
        subject = Subject(
            self._views, self.groups, self._text, partial(is_result, self.fitted), self.fitted.record.weights
        )
        if self.fitted.is_globe:
            subject.on_the_globe()
        return subject

    @cached_property
    def weights(self) -> np.ndarray | None:
        """Each group's total, where the rows are weighted."""
        return None if self.subject.copies is None else np.bincount(self.groups.codes, self.subject.copies)

    @cached_property
    def description(self) -> Description:
        return Description(self.subject, self.groups)

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return survey(self.fitted, self.groups)

    @cached_property
    def names(self) -> list[str]:
        return self._named(self.description, self.fitted.names)

    def names_of(self, groups: Groups, parents: np.ndarray | None = None) -> list[str]:
        """For another labelling, whose groups may lie within these parents."""
        return self._named(Description(self.subject, groups, parents), {})

    def _named(self, description: Description, given: dict[int, str]) -> list[str]:
        groups, hubs = description.groups, None
        if self.fitted.network is not None and self.shows_rows:
            hubs = self._hubs(self.neighbourhood if groups is self.groups else survey(self.fitted, groups))
        hidden = {label: "" for group, label in enumerate(groups.labels) if self.is_hidden(groups, group)}
        return description.names(hubs, hidden | given)

    @cached_property
    def levels(self) -> list[tuple[Groups, list[str], np.ndarray]]:
        """From the broadest on: the groups, their names, and each one's group in the level before."""
        fitted, found = self.fitted, list[tuple[Groups, list[str], np.ndarray]]()
        above = np.zeros(len(fitted.labels), np.int32)
        for level in range(0 if fitted.levels is None or fitted.level is None else fitted.levels.shape[1]):
            groups = self.groups if level == fitted.level else Groups.of(fitted.labels_at(level))
            if groups.n_clusters > MOST_GROUPS:
                break
            parents = np.zeros(len(groups), np.int32)
            parents[groups.codes] = above
            parents[groups.n_clusters :] = parents.max() + 1  # The outliers are no group's siblings.
            found.append(
                (groups, self.names if groups is self.groups else self.names_of(groups, parents), parents)
            )
            above = groups.codes
        return found

    def _hubs(self, around: Neighbourhood) -> list[str]:
        node = "node " if self.subject.ids is None or self.subject.ids.dtype.kind in "iu" else ""
        return [
            f"around {' and '.join(node + as_text(id) for id in self.ids(rows[:2]))}"
            for rows in around.typical
        ]

    def ids(self, rows: np.ndarray) -> list[Any]:
        return (rows if self.subject.ids is None else self.subject.ids.iloc[rows]).tolist()

    @cached_property
    def typical_cells(self) -> list[pd.DataFrame]:
        """Each group's typical rows, as they were typed."""
        typical = self.neighbourhood.typical
        cells, ends = self.subject.cells(np.concatenate(typical)), np.cumsum(list(map(len, typical)))
        return [cells.iloc[end - len(rows) : end] for rows, end in zip(typical, ends, strict=True)]

    @property
    def examples(self) -> list[list[Any]]:
        if self.subject.text is None:
            return list(map(self.ids, self.neighbourhood.typical))
        return [list(map(as_text, cells[self.subject.text].tolist())) for cells in self.typical_cells]

    def inside(self, group: int) -> str:
        """How much of a network's cluster keeps to itself. Empty where that says nothing."""
        links = None if self.fitted.network is None else self.neighbourhood.links
        if links is None or not group < links.shape[0] > 1:
            return ""
        own, weight = self._weights
        if not weight[group]:
            return "it has no links"
        share, chance = own[group] / weight[group], weight[group] / weight.sum()
        return f"{percent(share)} of its link weight stays inside ({percent(chance)} by chance)"

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's weight within itself, and in all."""
        network, links = self.fitted.network, self.neighbourhood.links
        assert network is not None and links is not None
        return links.diagonal(), np.bincount(self.groups.codes, network.sum(axis=1))


def _embedded_column(view: View) -> str | None:
    """The texts that were clustered name the clusters, if they are at hand."""
    if view.encoder is None or view.frame is None or not takes_texts(view.encoder):
        return None
    wanted = fold(view.encoder.columns[0].name)
    return next((name for name in view.frame.columns if fold(name) == wanted), None)
