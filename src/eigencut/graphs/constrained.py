"""Lu and Carreira-Perpiñán's constrained affinity, in the factored form of the LLL paper.

    W̄ = (W⁻¹ + H E⁻¹ H')⁻¹ = W − (WH)(E + H'WH)⁻¹(WH)'

H has a column e_i − e_j for each must-link and e_i + e_j for each cannot-link, and E = diag(ε²). With C the
columns of W at the constrained nodes this is W + C M C', for a small matrix M. As published it has negative
entries, hence negative degrees and an indefinite Laplacian: `constrain` returns a graph that has none.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut.data.pairs import Pairs
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs.base import Downdated, Graph, Square
from eigencut.graphs.sparse import SparseGraph

SOFTNESS = 0.01  # ε², as a share of the two nodes' mean self-affinity.
# With only the added terms, hard links weld whole neighbourhoods together, odd pixels and all.
_UNSTORED_SOFTNESS = 10.0
_JOINT_NODES = 1_000  # More constrained nodes than this are taken in batches that ignore each other.
_NEGLIGIBLE = 1e-3
#: A node with edges this much weaker than others' has no surroundings for a pair to spread through.
DETACHED = 1e-9
_COLUMN_ENTRIES = 10_000_000
_STORED_ENTRIES = 5_000_000


class Correction(NamedTuple):
    """W̄ − W = C M C'."""

    rows: sp.csr_array  # C', (p, n)
    mixing: sp.csr_array  # M, (p, p)


class ConstrainedGraph(Graph):
    """W + C M C' on any graph W, with the product never formed."""

    def __init__(self, base: Graph, correction: Correction) -> None:
        self.base, (self._rows, self._mixing) = base, correction
        self.n_nodes, self.tolerance = base.n_nodes, base.tolerance
        self._added_degrees = self._added(np.ones(self.n_nodes))

    def _added(self, values: np.ndarray) -> np.ndarray:
        return self._rows.T @ (self._mixing @ (self._rows @ values))

    @cached_property
    def _degrees(self) -> np.ndarray:
        return self.base.degrees() + self._added_degrees

    def matmat(self, values: np.ndarray) -> np.ndarray:
        return self.base.matmat(values) + self._added(values).astype(values.dtype)

    def project(self, coding: Coding) -> Square:
        return Downdated(self.base.project(coding), self._reduced(coding)[0], -self._mixing).formed()

    def reduce(self, coding: Coding) -> tuple[Downdated, Square]:
        # Left to the base graph, which may find its degrees in the same pass.
        laplacian, mass = self.base.reduce(coding)
        overlap, added_mass = self._reduced(coding)
        return Downdated(laplacian + added_mass, overlap, self._mixing), mass + added_mass

    def _reduced(self, coding: Coding) -> tuple[sp.csr_array, sp.csr_array]:
        """C'Z, and what the correction adds to Z'DZ."""
        near = np.flatnonzero(np.bincount(self._rows.indices, minlength=self.n_nodes))
        basis = coding[near].tocsr()
        mass = basis.T.tocsr() @ (sp.diags_array(self._added_degrees[near]) @ basis)
        return self._rows[:, near] @ basis, mass


def constrain(graph: Graph, pairs: Pairs, two_classes: bool) -> Graph:
    """W̄ without negative entries. Cannot-links count only for two classes, which is all that they model.

    A stored graph gives max(W̄, 0), stored. Any other has no entries to clip, so it keeps those terms of
    C M C' that add affinity.
    """
    pairs = Pairs(_distinct(pairs.must), _distinct(pairs.cannot if two_classes else pairs.cannot[:0]))
    if not len(pairs.rows()):
        return graph
    with progress.stage("constraints"):
        progress.choice("The constraints were spread through the graph (Lu and Carreira-Perpiñán).")
        stored = isinstance(graph, SparseGraph)
        rows, mixing = correction(graph, pairs, SOFTNESS if stored else _UNSTORED_SOFTNESS)
        if not mixing.nnz:
            return graph
        if not isinstance(graph, SparseGraph):
            return ConstrainedGraph(graph, Correction(rows, mixing.maximum(0)))
        rows = _strongest(rows, max(2, int(np.sqrt(_STORED_ENTRIES / mixing.nnz))))
        change = rows.T @ mixing @ rows
        change = (change + change.T) / 2 - sp.diags_array(change.diagonal())
        clipped = sp.csr_array((graph.tocsr() + change).maximum(0))
        clipped.eliminate_zeros()
        return SparseGraph.of_matrix(clipped) if clipped.nnz else graph


def correction(graph: Graph, pairs: Pairs, softness: float = SOFTNESS) -> Correction:
    """The published formula.

    It needs a positive definite W, and these graphs have no diagonal. So each constrained node takes as its
    self-affinity its strongest edge plus its edges to other constrained nodes, which makes their block so.
    """
    nodes = pairs.rows()
    pairs, count = pairs.among(nodes), len(nodes)
    width, step = max(2, _COLUMN_ENTRIES // count), max(1, _COLUMN_ENTRIES // graph.n_nodes)
    step = count if isinstance(graph, SparseGraph) else step
    parts = [_strongest(graph.rows(nodes[first : first + step]), width) for first in range(0, count, step)]
    rows = sp.csr_array(sp.vstack(parts), dtype=np.float64)
    between = rows[:, nodes].maximum(rows[:, nodes].T)
    selves = rows.max(axis=1).toarray().ravel() + between.sum(axis=1)
    # Two linked outliers would form a component, and take a cluster. The labelling enforces their pairs.
    pairs = pairs.within(selves > DETACHED * selves.max())
    if not len(pairs.rows()):
        return Correction(rows, sp.csr_array((count, count)))
    rows = rows + sp.csr_array((selves, (np.arange(count), nodes)), shape=rows.shape)
    block = sp.csr_array(between + sp.diags_array(selves))

    ends = np.vstack(pairs)
    signs = np.r_[-np.ones(len(pairs.must)), np.ones(len(pairs.cannot))]
    batches = [np.arange(len(ends))]
    if count > _JOINT_NODES:
        order = np.argsort(Pairs(ends, ends[:0]).groups(count)[ends[:, 0]], kind="stable")
        batches = np.array_split(order, -(-2 * len(ends) // _JOINT_NODES))
    mixing = sum(_mixing(block, ends[batch], signs[batch], softness) for batch in batches if len(batch))
    return Correction(rows, sp.csr_array(mixing))


def _mixing(block: sp.csr_array, ends: np.ndarray, signs: np.ndarray, softness: float) -> sp.csr_array:
    """M = −H (E + H'WH)⁻¹ H', as −(I + P W)⁻¹ P with P = H E⁻¹ H': its size is the nodes', not the pairs'."""
    nodes, places = np.unique(ends, return_inverse=True)
    places, selves = places.reshape(-1, 2), block.diagonal()[nodes]
    entries = np.c_[np.ones(len(ends)), signs] / np.sqrt(
        softness * selves[places].mean(axis=1, keepdims=True)
    )
    roots = np.sqrt(selves)  # Scaled to a unit diagonal, so that "negligible" means the same everywhere.
    columns = sp.csr_array(((entries * roots[places]).ravel(), places.ravel(), 2 * np.arange(len(ends) + 1)))
    precision = (columns.T @ columns).toarray()
    kernel = sp.diags_array(1 / roots) @ block[nodes][:, nodes] @ sp.diags_array(1 / roots)
    mixing = -np.linalg.solve(np.eye(len(nodes)) + precision @ kernel, precision)
    mixing = (mixing + mixing.T) / 2
    first, second = np.nonzero(np.abs(mixing) > _NEGLIGIBLE / len(nodes))
    values = mixing[first, second] / roots[first] / roots[second]
    return sp.csr_array((values, (nodes[first], nodes[second])), shape=block.shape)


def _distinct(ends: np.ndarray) -> np.ndarray:
    return np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]], axis=1), axis=0)


def _strongest(rows: sp.csr_array, width: int) -> sp.csr_array:
    """At most `width` entries of each row."""
    lengths = np.diff(rows.indptr)
    if lengths.max() <= width:
        return rows
    rows = rows.copy()
    for row in np.flatnonzero(lengths > width):
        values = rows.data[rows.indptr[row] : rows.indptr[row + 1]]
        values[np.argpartition(values, -width)[:-width]] = 0
    rows.eliminate_zeros()
    return rows
