"""Partitions of one graph from coarse to fine, each found apart from the others on a graph of supernodes."""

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
_FINE_LEVELS = 3 * WINDOW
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
        highest = min(self.top, len(self.supernodes))
        resolutions = np.exp(np.arange(np.log(highest), np.log(_BOTTOM), -np.log(2) / WINDOW))

        def level(base: SparseGraph, groups: np.ndarray, number: int) -> Level:
            rng = np.random.default_rng([self.seed, 9, number])
            return Level(float(resolutions[number]), communities(base, resolutions[number], rng)[groups])

        fine = min(_FINE_LEVELS, len(resolutions))
        levels = list(each(partial(level, self.graph, np.arange(self.graph.n_nodes)), range(fine)))
        # Far coarser levels lose little by moving the finest level's clusters whole, and cost much less.
        groups, n_components = levels[0].labels, self.graph.components().max() + 1
        for found in each(
            partial(level, contract(self.graph, groups), groups), range(fine, len(resolutions))
        ):
            levels.append(found)
            if found.labels.max() < n_components:
                break
        # Nothing changes below that, so the coarsest level holds for two more doublings.
        last, steps = levels[-1], range(1, 2 * WINDOW + 1)
        levels += [last._replace(resolution=last.resolution / 2 ** (step / WINDOW)) for step in steps]
        return levels[::-1]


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
