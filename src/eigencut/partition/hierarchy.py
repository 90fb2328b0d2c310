"""Partitions of one graph from coarse to fine, each found apart from the others on a graph of supernodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from eigencut._core.blocks import each
from eigencut.graphs.coarsen import contract
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.multilevel import communities

#: The finest level's resolution, which gives about as many clusters. A hierarchy goes finer on demand.
TOP = 128.0
#: Levels over which the resolution doubles.
WINDOW = 3
_BOTTOM = 1e-5  # Below this, only detached parts stay apart.
_BAND = 3 * WINDOW  # Levels that are found on one contracted graph.
_FEW = 2_000  # Groups, among which a level costs too little to contract further.
#: Supernodes in a cluster of the finest level.
SUPERNODES = 4
_WORTH_CONTRACTING = 4  # Nodes in a supernode.


class Level(NamedTuple):
    resolution: float
    labels: np.ndarray  # Of the supernodes. Where the level has been tidied, −1 is a small component.


@dataclass(frozen=True, eq=False)
class Hierarchy:
    supernodes: np.ndarray  # Each node's.
    graph: SparseGraph  # Between them.
    top: float
    seed: int

    @property
    def is_complete(self) -> bool:
        """Whether finer levels would hold only single nodes."""
        return self.top >= len(self.supernodes)

    @cached_property
    def levels(self) -> list[Level]:
        """From coarse to fine."""
        return [*self._broad, *list(self._band(None, 1))[::-1], self._finest]

    def rising(self) -> Iterator[Level]:
        """The levels, of which the fine and costly ones are found only if they are reached."""
        yield from self._broad
        yield from self.levels[len(self._broad) :]

    def _level(self, base: SparseGraph, groups: np.ndarray, number: int) -> Level:
        resolution = min(self.top, len(self.supernodes)) / 2 ** (number / WINDOW)
        return Level(
            resolution, communities(base, resolution, np.random.default_rng([self.seed, 9, number]))[groups]
        )

    def _band(self, groups: np.ndarray | None, first: int) -> Iterator[Level]:
        """The levels from number `first` to the end of its band, which move `groups` whole."""
        base = self.graph if groups is None else contract(self.graph, groups)
        level = partial(self._level, base, np.arange(base.n_nodes) if groups is None else groups)
        return each(level, range(first, (first // _BAND + 1) * _BAND))

    @cached_property
    def _finest(self) -> Level:
        return self._level(self.graph, np.arange(self.graph.n_nodes), 0)

    @cached_property
    def _broad(self) -> list[Level]:
        """Far coarser levels lose little by moving a finer level's clusters whole, and cost much less."""
        levels, source, n_components = list[Level](), self._finest, self.graph.components().max() + 1
        while not levels or (levels[-1].labels.max() >= n_components and levels[-1].resolution > _BOTTOM):
            band = list(self._band(source.labels, _BAND + len(levels)))
            levels, source = levels + band, band[0] if source.labels.max() > _FEW else source
        last = next(
            (i for i, level in enumerate(levels) if level.labels.max() < n_components), len(levels) - 1
        )
        # Nothing changes below that, so the coarsest level holds for two more doublings.
        held = (
            Level(levels[last].resolution / 2 ** (step / WINDOW), levels[last].labels)
            for step in range(1, 2 * WINDOW + 1)
        )
        return [*levels[: last + 1], *held][::-1]


def build_hierarchy(graph: SparseGraph, top: float, seed: int, grain: int = SUPERNODES) -> Hierarchy:
    if graph.n_nodes <= _WORTH_CONTRACTING * grain * top:
        return Hierarchy(np.arange(graph.n_nodes, dtype=np.int32), graph, top, seed)
    supernodes = communities(graph, grain * top, np.random.default_rng([seed, 8]))
    return Hierarchy(supernodes, contract(graph, supernodes), top, seed)


def agreement(first: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> float:
    """The adjusted Rand index of two labellings of groups that have these sizes."""
    cells = np.unique(first.astype(np.int64) * len(second) + second, return_inverse=True)[1]
    both, one, other, pairs = (
        counts @ (counts - 1) for counts in (np.bincount(x, sizes) for x in (cells, first, second, 0 * first))
    )
    chance = one * other / pairs
    return 1.0 if one + other <= 2 * chance else float((both - chance) / ((one + other) / 2 - chance))
