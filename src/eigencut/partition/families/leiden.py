"""The levels of the Leiden hierarchy, as they are and merged down to each number of clusters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from eigencut.partition.hierarchy import Level
from eigencut.partition.multilevel import merged_down
from eigencut.partition.supernodes import Supernodes, sizeable

_FINER = 3  # Levels.


@dataclass(frozen=True, eq=False)
class _Start:
    """A level, and which of its clusters are large enough to count."""

    supernodes: Supernodes
    level: Level
    kept: np.ndarray

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.kept))

    @cached_property
    def labels(self) -> np.ndarray:
        return self.supernodes.keeping(self.level.labels, self.kept)

    def merged(self, k: int) -> np.ndarray:
        return self.supernodes.largest(
            merged_down(self.supernodes.graph, self.labels, k, self.level.resolution), k
        )


def leiden(supernodes: Supernodes, counts: list[int]) -> Iterator[np.ndarray]:
    hierarchy, least, alone = supernodes.hierarchy, counts[0], np.arange(len(supernodes))

    def kept_of(labels: np.ndarray) -> np.ndarray:
        return sizeable(np.bincount(labels, supernodes.sizes), least)

    @cache
    def start(number: int) -> _Start:
        """Before the finest level, each supernode is a cluster."""
        if number < 0:
            return _Start(supernodes, Level(supernodes.resolution, alone), np.ones(len(alone), bool))
        return _Start(supernodes, hierarchy.level(number), kept_of(hierarchy.level(number).labels))

    if len(counts) > 1:
        starts = [start(number) for number in range(len(hierarchy.levels))[::-1]]
        yield from (x.labels for x in starts if x.count >= least)
        for k in supernodes.reachable(counts):
            if all(x.count != k for x in starts):
                yield next((x for x in starts if x.count > k), start(-1)).merged(k)
        return
    last = hierarchy.first(lambda labels: kept_of(labels).sum(), least) - 1
    for number in range(last + 1)[::-1][: _FINER + 1]:
        if start(number).count != least:
            break
        yield start(number).labels
    if supernodes.reachable(counts):
        # With one number to try, there is time for a finer start too, which gives more even clusters.
        starts = [start(number) for number in (last, last - _FINER) if number >= -1]
        yield from (x.merged(least) for x in starts if x.count >= least)
        # No one resolution suits clusters of very different sizes.
        yield supernodes.largest(merged_down(supernodes.graph, alone, least, None), least)
