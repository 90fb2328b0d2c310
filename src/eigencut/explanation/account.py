"""All that is known of one clustering, worked out on demand: for the tables, the page and the terminal."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from eigencut.data.tables.values import as_text
from eigencut.explanation.description import Description
from eigencut.explanation.fitted import Fitted
from eigencut.explanation.groups import Groups
from eigencut.explanation.neighbourhood import Neighbourhood, survey
from eigencut.explanation.numerals import percent
from eigencut.explanation.own_results import is_result
from eigencut.explanation.subject import Subject
from eigencut.explanation.views import View, without_dropped


class Account:
    def __init__(
        self, model: Any, views: list[View], text: str | None = None, level: int | None = None
    ) -> None:
        views = [without_dropped(view, model, text) for view in views]
        self.fitted, self._views, self._text = Fitted(model, views, level), views, text

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.fitted.labels)

    @cached_property
    def subject(self) -> Subject:
        return Subject(self._views, self.groups, self._text, partial(is_result, self.fitted))

    @cached_property
    def description(self) -> Description:
        return Description(self.subject, self.groups)

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return survey(self.fitted, self.groups)

    @cached_property
    def names(self) -> list[str]:
        return self.description.names(None if self.fitted.network is None else self._hubs(self.neighbourhood))

    def names_of(self, groups: Groups, parents: np.ndarray) -> list[str]:
        """For another level, whose groups lie within these parents."""
        hubs = None if self.fitted.network is None else self._hubs(survey(self.fitted, groups))
        return Description(self.subject, groups, parents).names(hubs)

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
