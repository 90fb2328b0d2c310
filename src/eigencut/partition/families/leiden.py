"""The levels of the Leiden hierarchy, as they are and merged down to each number of clusters."""

from collections.abc import Iterator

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
    levels = [(x, kept_of(x.labels)) for x in some]
    found = [kept.sum() for _, kept in levels]
    for (level, kept), count in zip(levels, found, strict=True):
        if count == counts[0] or (count > counts[0] and len(counts) > 1):
            yield supernodes.keeping(level.labels, kept)
    levels.append((Level(supernodes.resolution, np.arange(len(supernodes))), np.ones(len(supernodes), bool)))
    for k in supernodes.reachable(counts):
        enough = [(level, kept) for level, kept in levels if kept.sum() >= k]
        # With one number to try, there is time for a finer start too, which gives more even clusters.
        for level, kept in enough[: _FINER + 1 : _FINER] if len(counts) == 1 else enough[: k not in found]:
            labels = supernodes.keeping(level.labels, kept)
            yield supernodes.largest(merged_down(supernodes.graph, labels, k, level.resolution), k)
        if len(counts) == 1:  # No one resolution suits clusters of very different sizes.
            yield supernodes.largest(merged_down(supernodes.graph, np.arange(len(supernodes)), k, None), k)
