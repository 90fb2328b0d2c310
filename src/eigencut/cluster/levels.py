"""Nested labelings of a fit, from broad to fine, around its clusters."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import scipy.sparse as sp

from eigencut._core.parts import Array, count, is_dask, look_up_labels
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.graphs.coarsen import compact
from eigencut.partition.base import by_size
from eigencut.partition.consensus import largest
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

    def with_ids(self, ids: np.ndarray) -> np.ndarray:
        """The table as the user sees it."""
        table = self.table.copy()
        table[:, self.level] = ids[table[:, self.level]]
        return table

    def of_rows(self, labels: Array, row_to_node: Array | None, ids: np.ndarray) -> Array:
        if self.leaves is None:
            return look_up_labels(self.with_ids(ids), labels)
        leaves = self.leaves if row_to_node is None else look_up_labels(self.leaves, row_to_node)
        if not is_dask(leaves):  # A row that is not in its node's cluster takes the first part of its own.
            own = self.table[:, self.level]
            leaves = np.where(own[leaves] == labels, leaves, np.unique(own, return_index=True)[1][labels])
        return look_up_labels(self.with_ids(ids), leaves)

    def around(self, before: np.ndarray, labels: np.ndarray, k: int) -> "Levels":
        """Nested again, after the nodes' labels have changed.

        A cluster lies in the broad group of most of its nodes. A fine part goes with most of its nodes, and
        its other nodes join the largest part of their cluster.
        """
        leaves, n = before if self.leaves is None else self.leaves, len(self.table)
        counts = sp.csr_array((np.ones(len(labels)), (leaves, labels)), (n, k))
        parts = np.flatnonzero(np.diff(counts.indptr))
        owners, mains = largest(counts)[parts], largest(counts.T.tocsr())
        bare = np.setdiff1d(np.arange(k), owners)  # Clusters that got no part are one of their own.
        own, sources = np.r_[owners, bare], np.r_[parts, mains[bare]]
        columns = [compact(self.table[mains, x])[own] for x in range(self.level)]
        columns = [x for x in columns if 0 < x.max() < k - 1]
        columns = [*{x.max(): x for x in columns}.values(), own]
        level, count = len(columns) - 1, k
        for fine in self.table[sources, self.level + 1 :].T:
            column = np.unique(fine.astype(np.int64) * k + own, return_inverse=True)[1]
            if column.max() >= count:
                columns, count = [*columns, column], column.max() + 1
        table = np.column_stack(columns)
        if level == len(columns) - 1:
            return Levels(table[np.unique(own, return_index=True)[1]], level, None)
        order, firsts = np.argsort(np.r_[counts.max(axis=1).toarray().ravel()[parts], bare]), np.empty(k, int)
        firsts[own[order]] = order
        places = np.searchsorted(parts, leaves)
        return Levels(table, level, np.where(own[places] == labels, places, firsts[labels]).astype(np.int32))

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
