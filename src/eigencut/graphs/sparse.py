"""A graph held as a sparse matrix."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from eigencut._core.blocks import map_blocks, sum_blocks
from eigencut._core.jit import filled, in_place, kernel, plain
from eigencut._core.union_find import components
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs.base import Graph, Square

_DENSE_LANDMARKS = 2500
_LIGHT = 20_000  # Entries.
_FEW_EDGES = 32  # A node. The default graph has fewer.


class SparseGraph(Graph):
    """A symmetric CSR matrix with positive entries, in any order within a row."""

    def __init__(self, starts: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.starts = plain(starts, np.int64)
        self.targets = plain(targets, np.int32)
        self.weights = plain(weights, np.float64)
        self.n_nodes = len(starts) - 1
        self.coarser: tuple[SparseGraph, np.ndarray] | None = None  # Kept by `coarsen.coarsened`.

    @classmethod
    def of_matrix(cls, matrix: sp.sparray | np.ndarray) -> "SparseGraph":
        matrix = sp.csr_array(matrix)
        return cls(matrix.indptr, matrix.indices, matrix.data)

    @classmethod
    def of_neighbors(cls, indices: np.ndarray, weights: np.ndarray) -> "SparseGraph":
        """(A + A')/2, where row i of A has `weights[i]` at the distinct columns `indices[i]`."""
        return cls(*_symmetrize(plain(indices, np.int32), plain(weights, np.float64)))

    def tocsr(self) -> sp.csr_array:
        entries = self.weights.copy(), self.targets.copy(), self.starts.copy()
        # scikit-learn and PyAMG take only 32-bit indices.
        return sp.csr_array(sp.csr_matrix(entries, shape=(self.n_nodes, self.n_nodes)))

    def toarray(self) -> np.ndarray:
        n = self.n_nodes
        return np.bincount(self.sources * np.int64(n) + self.targets, self.weights, n * n).reshape(n, n)

    def rows(self, nodes: np.ndarray) -> sp.csr_array:
        return self.tocsr()[nodes]

    def edges_of(self, nodes: np.ndarray) -> np.ndarray:
        """Places in `targets` and `weights`."""
        counts = self.starts[nodes + 1] - self.starts[nodes]
        return np.arange(counts.sum()) + np.repeat(self.starts[nodes + 1] - np.cumsum(counts), counts)

    @property
    def is_light(self) -> bool:
        """Whether a pass over it is too short to share out among threads."""
        return len(self.targets) < _LIGHT

    @property
    def sources(self) -> np.ndarray:
        """The node at which each entry starts."""
        return np.repeat(np.arange(self.n_nodes, dtype=np.int32), self.starts[1:] - self.starts[:-1])

    def scaled(self, factors: np.ndarray) -> "SparseGraph":
        """diag(factors) W diag(factors)."""
        edges = self.starts, self.targets
        return SparseGraph(*edges, _rescale(*edges, self.weights, plain(factors, np.float64)))

    def balanced(self, steps: int = 3) -> "SparseGraph":
        """Sinkhorn steps towards degrees of 1."""
        factors = self.inverse_roots()
        for _ in range(steps - 1):
            degrees = factors * self.matmat(factors[:, None])[:, 0]
            factors = factors / np.sqrt(np.where(degrees > 0, degrees, 1))
        return self.scaled(factors)

    def arranged(self) -> tuple["SparseGraph", np.ndarray]:
        """The graph renumbered so that linked nodes are close in memory, and the nodes' old numbers."""
        matrix = self.tocsr()
        order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
        rows = matrix[order]
        graph = SparseGraph(rows.indptr, np.argsort(order)[rows.indices], rows.data)
        graph._degrees = self.degrees()[order]
        return graph, order

    def components(self) -> np.ndarray:
        return self._components

    @cached_property
    def _components(self) -> np.ndarray:
        return components(self.starts, self.targets)

    @cached_property
    def _degrees(self) -> np.ndarray:
        _add_rows(self.starts, self.weights, degrees := np.empty(self.n_nodes))
        return degrees

    @cached_property
    def _normalized(self) -> np.ndarray:
        return self.scaled(self.inverse_roots()).weights

    def matmat(self, values: np.ndarray) -> np.ndarray:
        return self._multiply(self.weights, plain(values))

    def normalized_matmat(self, values: np.ndarray) -> np.ndarray:
        return self._multiply(self._normalized, plain(values))

    def _multiply(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        out = np.empty_like(values)
        map_blocks(
            lambda b: _multiply(self.starts[b.start : b.stop + 1], self.targets, weights, values, out[b]),
            self.n_nodes,
            max(1, 2**20 * self.n_nodes // max(len(self.targets) * min(values.shape[1], 8), 1)),
        )
        return out

    def reduce(self, coding: Coding) -> tuple[Square, Square]:
        if coding.n_landmarks <= _DENSE_LANDMARKS:
            return super().reduce(coding)
        basis = coding.tocsr()
        basis.eliminate_zeros()
        transposed = basis.T.tocsr()
        mass = transposed @ (sp.diags_array(self.degrees()) @ basis)
        return mass - transposed @ (self.tocsr() @ basis), mass

    def project(self, coding: Coding) -> np.ndarray:
        edges = self.starts, self.targets, self.weights
        return sum_blocks(
            lambda b: _project(*edges, coding.indices, coding.weights, coding.n_landmarks, b.start, b.stop),
            self.n_nodes,
            coding.rows_per_square() // max(1, len(self.targets) // (_FEW_EDGES * self.n_nodes)),
        )


@in_place
def _add_rows(starts: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(sums)):
        total = 0.0
        for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += weights[edge]
        sums[i] = total


@in_place
def _multiply(
    starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    width, cast = values.shape[1], values.dtype.type
    for i in range(len(out)):
        for c in range(width):
            out[i, c] = 0
        edge, last = starts[i], starts[i + 1]
        if width == 1:
            total = cast(0)
            for place in range(np.uint64(edge), np.uint64(last)):
                total += cast(weights[place]) * values[np.uint32(targets[place]), 0]
            out[i, 0] = total
            continue
        while edge + 4 <= last:  # Four edges a pass keep several cache misses in flight.
            a, b = np.uint32(targets[edge]), np.uint32(targets[edge + 1])
            p, q = np.uint32(targets[edge + 2]), np.uint32(targets[edge + 3])
            wa, wb = cast(weights[edge]), cast(weights[edge + 1])
            wp, wq = cast(weights[edge + 2]), cast(weights[edge + 3])
            for c in range(width):
                out[i, c] += wa * values[a, c] + wb * values[b, c] + wp * values[p, c] + wq * values[q, c]
            edge += 4
        for rest in range(edge, last):
            a, wa = np.uint32(targets[rest]), cast(weights[rest])
            for c in range(width):
                out[i, c] += wa * values[a, c]


@kernel
def _rescale(starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, scale: np.ndarray) -> np.ndarray:
    out = np.empty_like(weights)
    for i in range(len(scale)):
        for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            out[edge] = weights[edge] * (scale[i] * scale[np.uint32(targets[edge])])
    return out


@kernel
def _project(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    indices: np.ndarray,
    shares: np.ndarray,
    m: int,
    first: int,
    last: int,
) -> np.ndarray:
    out = filled(np.empty((m, m)), 0)
    row = filled(np.empty(m), 0)  # Row i of WZ, with the list of its non-zero places.
    touched, seen = np.empty(m + 1, np.uint32), filled(np.empty(m, np.int64), -1)
    for i in range(first, last):
        if (starts[i + 1] - starts[i]) * indices.shape[1] > m:  # The row will be too full to repay a list.
            for edge in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                j, weight = np.uint32(targets[edge]), weights[edge]
                for b in range(indices.shape[1]):
                    row[np.uint32(indices[j, b])] += weight * shares[j, b]
            for a in range(indices.shape[1]):
                landmark, share = np.uint32(indices[i, a]), shares[i, a]
                for other in range(m):
                    out[landmark, other] += share * row[other]
            for other in range(m):
                row[other] = 0
            continue
        count = 0
        for edge in range(starts[i], starts[i + 1]):
            j, weight = np.uint32(targets[edge]), weights[edge]
            for b in range(indices.shape[1]):
                landmark = np.uint32(indices[j, b])
                touched[count] = landmark
                count += seen[landmark] != i
                seen[landmark] = i
                row[landmark] += weight * shares[j, b]
        for a in range(indices.shape[1]):
            landmark, share = np.uint32(indices[i, a]), shares[i, a]
            for t in range(count):
                out[landmark, touched[t]] += share * row[touched[t]]
        for t in range(count):
            row[touched[t]] = 0
    return out


@kernel
def _symmetrize(indices: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n, width = indices.shape
    bounds = filled(np.empty(n + 1, np.int64), 0)
    for i in range(n):
        for a in range(width):
            bounds[indices[i, a] + 1] += 1
    for i in range(n):
        bounds[i + 1] += bounds[i] + width
    targets, halves = np.empty(bounds[n], np.int32), np.empty(bounds[n])
    held = filled(np.empty(n, np.int64), width)
    for i in range(n):
        for a in range(width):
            j = indices[i, a]
            own, mirror = bounds[i] + a, bounds[j] + held[j]
            targets[own], targets[mirror] = j, i
            halves[own] = halves[mirror] = 0.5 * weights[i, a]
            held[j] += 1
    starts, place = filled(np.empty(n + 1, np.int64), 0), filled(np.empty(n, np.int64), -1)
    count = 0
    for i in range(n):  # Add each mutual pair's two entries and drop zeros, in place.
        for edge in range(bounds[i], bounds[i + 1]):
            j, half = targets[edge], halves[edge]
            if place[j] >= starts[i]:
                halves[place[j]] += half
            elif half > 0:
                targets[count], halves[count], place[j] = j, half, count
                count += 1
        starts[i + 1] = count
    return starts, targets[:count], halves[:count]
