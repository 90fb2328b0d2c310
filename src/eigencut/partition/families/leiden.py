"""The levels of the Leiden hierarchy, as they are and merged down to each number of clusters."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from eigencut.partition.hierarchy import Level
from eigencut.partition.multilevel import merged_down
from eigencut.partition.supernodes import Supernodes, sizeable

_FINER = 3  # Levels.


def leiden(supernodes: Supernodes, counts: list[int]) -> Iterator[np.ndarray]:
    hierarchy = supernodes.hierarchy

    def kept_of(labels: np.ndarray) -> np.ndarray:
        return sizeable(np.bincount(labels, supernodes.sizes), counts[0])

    if len(counts) > 1:
        some = hierarchy.levels
    else:
        end = hierarchy.first(lambda labels: kept_of(labels).sum() < counts[0])
        some = [hierarchy.level(number) for number in range(end)[::-1][: _FINER + 1]]
    levels = [*some, Level(supernodes.resolution, np.arange(len(supernodes)))]
    kept = [*(kept_of(level.labels) for level in some), np.ones(len(supernodes), bool)]
    found = [np.count_nonzero(x) for x in kept]

    @cache
    def tidy(number: int) -> np.ndarray:
        return supernodes.keeping(levels[number].labels, kept[number])

    for number, count in enumerate(found[:-1]):
        if count == counts[0] or (count > counts[0] and len(counts) > 1):
            yield tidy(number)
    for k in supernodes.reachable(counts):
        enough = [number for number, count in enumerate(found) if count >= k]
        # With one number to try, there is time for a finer start too, which gives more even clusters.
        for number in enough[: _FINER + 1 : _FINER] if len(counts) == 1 else enough[: k not in found[:-1]]:
            yield supernodes.largest(
                merged_down(supernodes.graph, tidy(number), k, levels[number].resolution), k
            )
        if len(counts) == 1:  # No one resolution suits clusters of very different sizes.
            yield supernodes.largest(merged_down(supernodes.graph, levels[-1].labels, k, None), k)
