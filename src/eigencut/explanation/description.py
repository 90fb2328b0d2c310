"""What the data says of one labelling: averages, traits, keywords and names."""

from functools import cached_property

import numpy as np
import pandas as pd

from eigencut.data.tables.values import fold
from eigencut.explanation.groups import Groups
from eigencut.explanation.measures import compare
from eigencut.explanation.subject import Subject
from eigencut.explanation.traits import Trait, Traits, repeats

_WORDS_IN_A_NAME, _MOST_WORDS = 3, 5
EVERYONE = "all"


class Description:
    """Given each group's parent, names say what parts a group from the others of that parent."""

    def __init__(self, subject: Subject, groups: Groups, parents: np.ndarray | None = None) -> None:
        self.subject, self.groups = subject, groups
        self._parents = np.zeros(len(groups), int) if parents is None else parents
        self._unit = "cluster" if parents is None else "group"

    @cached_property
    def traits(self) -> Traits:
        columns = self.subject.columns
        measures = [measure for column in columns for measure in column.measures]
        compared = compare(columns, self.subject.grouping(self.groups))
        sizes = np.bincount(self.groups.codes, self.subject.copies)
        shares = sizes / sizes.sum()
        return Traits(measures, compared, shares, self.subject.unused, self.groups.n_clusters)

    def traits_of(self, group: int) -> list[Trait]:
        # The very many columns beside a text are its embedding, and mean nothing one by one.
        return self.traits.of(group, with_markers=self.subject.text is None)

    @cached_property
    def keywords(self) -> list[list[str]]:
        """Of the text, or else the markers of wide data."""
        if self.subject.text is not None:
            return self.subject.keywords(self.groups, self._parents)
        measures = self.traits.measures
        return [[measures[i].column for i in self.traits.markers(group)] for group in range(len(self.groups))]

    def names(self, otherwise: list[str] | None = None, given: dict[int, str] | None = None) -> list[str]:
        """No two are alike. `otherwise` goes before names from the columns, and after those from a text.

        `given` has names by label that stand as they are. An empty one leaves only the label.
        """
        given = given or {}
        k = self.groups.n_clusters
        if self.subject.text is not None:
            names = [", ".join(words[:_WORDS_IN_A_NAME]) for words in self.keywords[:k]]
            for group in (group for alike in repeats(names, self._parents) for group in alike):
                names[group] = ", ".join(self.keywords[group][:_MOST_WORDS])
        else:
            names = (otherwise or self.traits.names(self._parents))[:k]
        if len(self.groups) == 1 and k == 1 and self.subject.text is None:
            names = ["everything"]
        labels = self.groups.labels
        names = [given.get(x, name) or f"{self._unit} {x}" for name, x in zip(names, labels, strict=False)]
        names += ["outliers"] * (len(self.groups) - k)
        for group in (group for alike in repeats(map(fold, names), self._parents) for group in alike):
            if group < k and not given.get(labels[group]):
                names[group] += f" ({self._unit} {labels[group]})"
        return names

    def profile(self) -> pd.DataFrame:
        """Averages of numbers and dates, and each category column's commonest value."""
        index = pd.Index([*self.groups.labels.tolist(), EVERYONE], name="cluster", dtype=object)
        parts, start = [pd.DataFrame(index=index)], 0
        for column in self.subject.columns:
            measures = column.measures
            means, first = self.traits.compared.means[:, start : start + len(measures)], measures[0]
            start += len(measures)
            if {measure.value.lower() for measure in measures} <= {"true", "false"}:  # As pandas averages it.
                is_true = [measure.value.lower() == "true" for measure in measures]
                parts.append(pd.DataFrame({first.column: means @ is_true}, index))
            elif first.kind == "category":
                values = np.array([measure.value for measure in measures], object)[
                    np.nan_to_num(means).argmax(axis=1)
                ]
                parts.append(
                    pd.DataFrame({first.column: np.where(np.isnan(means[:, 0]), None, values)}, index)
                )
            elif first.kind == "date":
                parts.append(
                    pd.DataFrame(
                        {first.column: pd.to_datetime((means[:, 0] * 86_400).round(), unit="s")}, index
                    )
                )
            else:
                parts.append(pd.DataFrame(means, index, [measure.column for measure in measures]))
        table = pd.concat(parts, axis=1)
        return table.rename(columns=self.subject.labels)
