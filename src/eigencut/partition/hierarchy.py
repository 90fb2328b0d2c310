"""Leiden partitions of one graph, from coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from eigencut._core.blocks import each
from eigencut.graphs.coarsen import contract
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.multilevel import communities, modularity

#: Levels over which the resolution doubles.
WINDOW = 2
_BOTTOM = 1e-5  # Below this resolution, only detached parts stay apart.
_BAND = 4 * WINDOW  # Levels that are found on one contracted graph.
_FALL = 0.23  # Usual, of the log of the number of clusters from one level to the next.
_FEW = 2_000  # Groups. Levels that shared fewer would agree for that reason alone.


class Level(NamedTuple):
    resolution: float
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Levels are numbered from the finest, and found when asked for. A given k needs few of them."""

    graph: SparseGraph
    top: float  # The finest level's resolution.
    seed: int
    _levels: dict[int, Level] = field(init=False, default_factory=dict)
    _bases: dict[int, SparseGraph] = field(init=False, default_factory=dict)

    def level(self, number: int) -> Level:
        """Each is found apart from its neighbours, so that their agreement means something."""
        if number not in self._levels:
            base, groups = self._base(number // _BAND)
            resolution, rng = self.top / 2 ** (number / WINDOW), np.random.default_rng([self.seed, 9, number])
            self._levels[number] = Level(resolution, communities(base, resolution, rng)[groups])
        return self._levels[number]

    @cached_property
    def levels(self) -> list[Level]:
        """All, the coarsest first."""
        levels: list[Level] = []
        while not levels or (
            levels[-1].labels.max() > self.graph.components().max() and len(levels) < self._end
        ):
            base = self._base(len(levels) // _BAND)[0]
            levels += each(self.level, range(len(levels), len(levels) + _BAND), base.is_light)
        return levels[::-1]

    @cached_property
    def modularities(self) -> np.ndarray:
        return np.array([modularity(self.graph, level.labels)[0] for level in self.levels])

    def first(self, count: Callable[[np.ndarray], int], least: int) -> int:
        """The number of a level whose `count` is under `least`, while the one before it has enough.

        It is one past the last if all have enough. Counts fall about as a power of the resolution, so a few
        guesses find it.
        """

        @cache
        def excess(number: int) -> float:
            return float(np.log((count(self.level(number).labels) + 0.5) / least))

        if excess(0) < 0:
            return 0
        fine, coarse, leap = 0, self._end, 1
        while coarse - fine > 1:
            if coarse == self._end:  # Ever further, since components keep the count from falling.
                steps, leap = max(excess(fine) / _FALL, leap), 2 * leap
            else:
                steps = (coarse - fine) * excess(fine) / (excess(fine) - excess(coarse))
            guess = int(np.clip(fine + round(steps), fine + 1, coarse - 1))
            fine, coarse = (fine, guess) if excess(guess) < 0 else (guess, coarse)
        return coarse

    def at(self, resolution: float) -> np.ndarray:
        """The coarsest level that has at least this resolution."""
        return self.level(int(WINDOW * np.log2(max(self.top / resolution, 1)))).labels

    def coarser(self, most: int) -> np.ndarray:
        """A grouping of the nodes into `most` groups or somewhat fewer, or else the coarsest."""
        if self.graph.n_nodes <= most:
            return np.arange(self.graph.n_nodes)
        number, leap = 0, 1
        while (count := self.level(number).labels.max() + 1) > most and number < self._end - 1:
            steps = max(int(np.ceil(np.log(count / most) / _FALL)), leap)
            number, leap = min(number + steps, self._end - 1), 2 * leap
        return self.level(number).labels

    @property
    def _end(self) -> int:
        return _BAND * int(np.ceil((1 + WINDOW * np.log2(self.top / _BOTTOM)) / _BAND))

    def _base(self, band: int) -> tuple[SparseGraph, np.ndarray]:
        """Far coarser levels lose little by moving a finer level's clusters whole, and cost much less."""
        if band == 0:
            return self.graph, np.arange(self.graph.n_nodes)
        source = 0
        while source < (band - 1) * _BAND and self.level(source).labels.max() > _FEW:
            source += _BAND
        groups = self.level(source).labels
        if source not in self._bases:
            self._bases[source] = contract(self.graph, groups)
        return self._bases[source], groups
