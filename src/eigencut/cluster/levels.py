"""Nested labelings of a fit, from broad to fine, around its clusters."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from eigencut._core.parts import Array, count, look_up_labels
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.partition.base import by_size
from eigencut.partition.kinship import broader
from eigencut.partition.prepared import Prepared
from eigencut.partition.subclusters import finer

MOST_LEVELS = 8
_BROADER = 0.9  # A level that keeps a larger share of the clusters only repeats them.


@dataclass(frozen=True, eq=False)
class Levels:
    table: np.ndarray  # For each cluster of the finest level, its label at every level.
    level: int  # The column that has the fit's own clusters.
    leaves: np.ndarray | None  # Each node's row of the table. None if the fit's clusters are the finest.

    def of_rows(self, labels: Array, row_to_node: Array | None) -> Array:
        if self.leaves is None:
            return look_up_labels(self.table, labels)
        nodes = self.table[self.leaves]
        return nodes if row_to_node is None else look_up_labels(nodes, row_to_node)

    def above(self, level: int) -> np.ndarray:
        """Each of the fit's clusters' label at a level that is no finer."""
        labels = np.empty(self.table[:, self.level].max() + 1, np.intp)
        labels[self.table[:, self.level]] = self.table[:, level]
        return labels


def find_levels(
    graph: Graph | None,
    nodes: Nodes,
    labels: np.ndarray,
    sizes: np.ndarray,
    prepared: Prepared | None,
    least: int,
) -> Levels:
    """`labels` are the nodes', and `sizes` the clusters' rows. Only a `prepared` graph has finer levels."""
    leaves, fine = None, list[np.ndarray]()
    if prepared is not None:
        counts = np.ones(nodes.count) if nodes.row_to_node is None else count(nodes.row_to_node, nodes.count)
        atoms, fine = finer(prepared, labels, counts, least)
    # A sample may lack a cluster, which then has no kin.
    broad = broader(graph, nodes, labels) if np.bincount(labels, minlength=len(sizes)).all() else []
    broad = [level for level in broad if level.max() + 1 <= _BROADER * len(sizes)]
    turns = zip_longest(range(len(fine)), range(len(fine), len(fine) + len(broad)))
    chosen = [number for pair in turns for number in pair if number is not None][: MOST_LEVELS - 1]
    n_fine = sum(number < len(fine) for number in chosen)
    fine, broad = sorted(fine[:n_fine], key=np.max), sorted(broad[: len(chosen) - n_fine], key=np.max)
    own = np.arange(len(sizes))
    if fine:
        leaves = fine[-1][atoms].astype(np.int32)
        members = np.empty(leaves.max() + 1, np.int64)
        members[leaves] = np.arange(len(leaves))
        own, sizes, fine = labels[members], np.bincount(leaves, counts), [x[atoms[members]] for x in fine]

    def ranked(level: np.ndarray) -> np.ndarray:
        return np.argsort(by_size(level, int(level.max()) + 1, sizes))[level]

    columns = [*(ranked(level[own]) for level in broad), own, *map(ranked, fine)]
    return Levels(np.column_stack(columns), len(broad), leaves)
