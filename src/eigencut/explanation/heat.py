"""The profile as a heat table."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from eigencut.explanation.description import Description

MOST_VALUES = 5  # Of a column of categories.
_MARKERS_EACH, _MOST_MARKERS = 3, 60
_SHADES = 4


class Line(NamedTuple):
    """One measure: its cell in each group and then in all rows, as text and a shade from -4 to 4."""

    column: str
    mark: str
    value: str
    cells: list[tuple[str, int]]
    is_one_of_few: bool = False  # Some of the column's categories are not shown.
    is_commonest: bool = False  # Each cell names its own category.


def heat_lines(description: Description, shown: list[int]) -> list[Line]:
    """The best markers, every other number, and the most telling categories. Used columns go first."""
    traits, groups = description.traits, [*shown, -1]
    means, _, effects, _, _ = traits.compared
    # Colour only where ranks and average agree, so that it never contradicts the figure that it lies under.
    agreed = np.where(effects * np.sign(means[:-1] - means[-1]) > 0, effects, 0)
    shades = np.pad(np.clip((agreed * (_SHADES + 1)).astype(int), -_SHADES, _SHADES), ((0, 1), (0, 0)))
    reach = np.abs(effects).max(axis=0)

    def line(index: int, is_one_of_few: bool = False) -> Line:
        column, _, value = traits.measures[index]
        cells = [(traits.shown(group, index), shades[group, index]) for group in groups]
        return Line(column, traits.mark(index), value, cells, is_one_of_few)

    def named_cell(group: int, index: int) -> tuple[str, int]:
        share = traits.shown(group, index)
        if np.isnan(means[group, index]):
            return share, 0
        return f"{traits.measures[index].value} {share}", shades[group, index]

    lines = list(map(line, _best_markers(description, shown)))
    by_column = defaultdict(list)
    for index, measure in enumerate(traits.measures):
        if measure.kind != "marker":
            by_column[measure.column].append(index)
    for column, indices in by_column.items():
        commonest = np.array(indices)[np.nan_to_num(means[np.ix_(groups, indices)]).argmax(axis=1)]
        if len(set(commonest[:-1])) > MOST_VALUES:  # A few categories' shares would be 0% in most groups.
            cells = list(map(named_cell, groups, commonest))
            lines.append(Line(column, traits.mark(indices[0]), "", cells, is_commonest=True))
            continue
        if len(indices) == 2:  # One share gives the other. "yes" and "true" sort last.
            indices = indices[1:]
        telling = sorted(sorted(indices, key=lambda index: -reach[index])[:MOST_VALUES])
        lines += [line(index, len(indices) > MOST_VALUES) for index in telling]
    return sorted(lines, key=lambda line: line.mark)


def _best_markers(description: Description, shown: list[int]) -> list[int]:
    if description.subject.text is not None:
        return []
    each = int(np.clip(_MOST_MARKERS // len(shown), 1, _MARKERS_EACH))
    best = dict.fromkeys(index for group in shown for index in description.traits.markers(group)[:each])
    return list(best)[:_MOST_MARKERS]
