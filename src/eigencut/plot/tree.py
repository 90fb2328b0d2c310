"""Nested labelings as an icicle: a column for each level, and a box as tall as its rows for each group."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.transforms import Bbox, TransformedBbox

from eigencut.plot.figures import cluster_colours

_FONT = 8
_GAP = 0.04  # Between columns, as a share of one's width.
_NAMED_WIDTH = 3


def draw_tree(ax: Axes, levels: np.ndarray, chosen: int, names: Mapping[Any, str] | None) -> None:
    """Level `chosen` has the clusters' colours, and finer groups a paler tint of their cluster's."""
    depth = levels.shape[1]
    _, firsts, counts = np.unique(levels[:, -1], return_index=True, return_counts=True)
    paths, sizes = levels[firsts], counts / len(levels)
    order = np.lexsort(paths.T[::-1])
    paths, edges = paths[order], np.r_[0, np.cumsum(sizes[order])]
    widths = np.where(np.arange(depth) == chosen, _NAMED_WIDTH if names else 1, 1)
    lefts, points = np.cumsum(widths) - widths, 72 * ax.bbox.height / ax.figure.dpi
    ticks = []
    for level, (left, right) in enumerate(zip(lefts, lefts + widths - _GAP, strict=True)):
        starts = np.flatnonzero(~pd.Series(paths[:, level]).duplicated())
        tops, bottoms = edges[starts], edges[np.r_[starts[1:], len(paths)]]
        tint = 0.75 if level == chosen else 0.35
        colours: Any = "0.85" if level < chosen else 1 - tint * (1 - cluster_colours(paths[starts, chosen]))
        boxes = [[(left, a), (right, a), (right, b), (left, b)] for a, b in zip(tops, bottoms, strict=True)]
        lines = np.minimum(1, (bottoms - tops) * points / 5)  # A border must not swallow a thin box.
        ax.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="white", linewidths=lines))
        for label, top, bottom in zip(paths[starts, level], tops, bottoms, strict=True):
            if (bottom - top) * points >= _FONT:
                name = f"{label}  {names.get(label, '')}" if names and level == chosen else str(label)
                text = ax.text(
                    left + 0.05, (top + bottom) / 2, name, size=_FONT, va="center", parse_math=False
                )
                text.set(clip_on=True, in_layout=False)
                text.set_clip_box(TransformedBbox(Bbox([[left, 0], [right, 1]]), ax.transData))
        ticks.append(f"level {level}\n{len(starts):,} group{'s' * (len(starts) > 1)}")
    ax.set(xlim=(0, widths.sum()), ylim=(1, 0), yticks=[], frame_on=False)
    ax.set_xticks(lefts + widths / 2, ticks, size=_FONT + 1)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.get_xticklabels()[chosen].set_fontweight("bold")
