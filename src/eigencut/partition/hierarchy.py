"""Leiden partitions of one graph, from coarse to fine."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eigencut._core.blocks import each
from eigencut.graphs.coarsen import contract
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.multilevel import communities

#: Levels over which the resolution doubles.
WINDOW = 2
_BOTTOM = 1e-5  # Below this resolution, only detached parts stay apart.
_BAND = 4 * WINDOW  # Levels that are found on one contracted graph.
_FEW = 2_000  # Groups, among which a level costs too little to contract further.


class Level(NamedTuple):
    resolution: float
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Hierarchy:
    graph: SparseGraph
    top: float  # The finest level's resolution.
    seed: int

    @cached_property
    def levels(self) -> list[Level]:
        """Each is found apart from its neighbours, so that their agreement means something."""
        levels, n_components = self._band(np.arange(self.graph.n_nodes), 0), self.graph.components().max() + 1
        source = levels[0]
        while levels[-1].labels.max() >= n_components and levels[-1].resolution > _BOTTOM:
            # Far coarser levels lose little by moving a finer level's clusters whole, and cost much less.
            band = self._band(source.labels, len(levels))
            levels, source = levels + band, band[0] if source.labels.max() > _FEW else source
        return levels[::-1]

    def coarser(self, most: int) -> np.ndarray:
        """The finest grouping of the nodes into `most` groups or fewer, or else the coarsest."""
        if self.graph.n_nodes <= most:
            return np.arange(self.graph.n_nodes)
        return next((x.labels for x in self.levels[::-1] if x.labels.max() < most), self.levels[0].labels)

    def _band(self, groups: np.ndarray, first: int) -> list[Level]:
        base = contract(self.graph, groups) if first else self.graph

        def level(number: int) -> Level:
            resolution, rng = self.top / 2 ** (number / WINDOW), np.random.default_rng([self.seed, 9, number])
            return Level(resolution, communities(base, resolution, rng)[groups])

        return list(each(level, range(first, first + _BAND)))
