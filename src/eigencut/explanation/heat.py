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


def heat_lines(description: Description, shown: list[int]) -> list[Line]:
    traits = description.traits
    means, _, effects, _, _ = traits.compared
    # Colour only where ranks and average agree, so that it never contradicts the figure that it lies under.
    agreed = np.where(effects * np.sign(means[:-1] - means[-1]) > 0, effects, 0)
    shades = np.clip((agreed * (_SHADES + 1)).astype(int), -_SHADES, _SHADES)
    return [
        Line(
            traits.measures[index].column,
            traits.mark(index),
            traits.measures[index].value,
            [
                *((traits.shown(group, index), shades[group, index]) for group in shown),
                (traits.shown(-1, index), 0),
            ],
        )
        for index in _chosen(description, shown)
    ]


def _chosen(description: Description, shown: list[int]) -> list[int]:
    """The best markers, every other number, and the most telling categories. Used columns go first."""
    traits = description.traits
    reach = np.abs(traits.compared.effects).max(axis=0)
    by_column = defaultdict(list)
    for index, measure in enumerate(traits.measures):
        if measure.kind != "marker":
            by_column[measure.column].append(index)
    chosen = []
    if description.subject.text is None:
        each = int(np.clip(_MOST_MARKERS // len(shown), 1, _MARKERS_EACH))
        chosen = list(dict.fromkeys(index for group in shown for index in traits.markers(group)[:each]))
        chosen = chosen[:_MOST_MARKERS]
    for indices in by_column.values():
        if len(indices) == 2:  # One share gives the other. "yes" and "true" sort last.
            indices = indices[1:]
        chosen += sorted(sorted(indices, key=lambda index: -reach[index])[:MOST_VALUES])
    return sorted(chosen, key=traits.mark)
