"""The anchor graph's factor Z, held in parts: what ONGR and LSC share, on one machine or on many."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.blocks import row_blocks
from eigencut._core.parts import Array, LocalParts, Parts
from eigencut.data.sources import Block
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.landmarks.weights import anchor_coding
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Extension, Indexed
from eigencut.geometry.space import Space
from eigencut.graphs.anchors import Anchors
from eigencut.graphs.base import Affinity
from eigencut.solvers.base import Embedding, Method, Options
from eigencut.solvers.lll import LLL
from eigencut.solvers.reduced import ReducedProblem, standard_rotation

_PART_ROWS = 32_768


@dataclass(frozen=True, eq=False)
class AnchorExtension(Indexed, Extension):
    """A new point's own anchor weights, applied to the anchors' vectors."""

    vectors: np.ndarray
    n_nearest: int

    def embed(self, points: np.ndarray) -> np.ndarray:
        return shares_of(points, self.index, self.n_nearest).lift(self.vectors)


class AnchorMethod(Method):
    """A method that reads the points only through their weights on the nearest anchors."""

    streams: ClassVar[bool] = True

    def check(self, n_rows: int, n_landmarks: int) -> None:
        LLL().check(n_rows, n_landmarks)

    def default_affinity(self) -> Affinity:
        return Anchors()

    def takes(self, affinity: Affinity) -> bool:
        return isinstance(affinity, Anchors)


@dataclass(frozen=True, eq=False)
class Factor:
    """W = P Λ⁻¹ P', where row i of P holds point i's shares of its nearest anchors and Λ = diag(P'1)."""

    shares: Parts  # Of Coding.
    sizes: Sequence[int]

    @classmethod
    def of_coding(cls, shares: Coding) -> "Factor":
        parts = [shares[rows] for rows in row_blocks(len(shares), _PART_ROWS)]
        return cls(LocalParts(parts), [len(part) for part in parts])

    @cached_property
    def gram(self) -> sp.csr_array:
        """P'P, which is sparse: most pairs of anchors share no point."""
        return self.shares.sum(_gram)

    @cached_property
    def loads(self) -> np.ndarray:
        return self.gram.sum(axis=1)  # The rows of P sum to 1.

    @cached_property
    def inverse_loads(self) -> np.ndarray:
        return np.divide(1, self.loads, out=np.zeros_like(self.loads), where=self.loads > 0)[:, None]

    def eigenpairs(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The smallest eigenvalues of I − W, and V such that PV holds orthonormal eigenvectors.

        With Z = P Λ^(-1/2) these are Z's left singular vectors, found from the m × m matrix Z'Z.
        """
        with progress.stage("eigenvectors"):
            mass = sp.diags_array(self.loads).tocsr()
            values, vectors = ReducedProblem(mass - self.gram, mass).eigenpairs(count)
            spanned = values < 1 - 1e-6
            values, vectors = values[spanned], vectors[:, spanned] / np.sqrt(1 - values[spanned])
            return values, vectors @ standard_rotation(vectors, values, self.loads)

    def lift(self, values: np.ndarray) -> Array:
        return self.shares.stack(Coding.lift, values, sizes=self.sizes, like=values)


@dataclass(frozen=True, eq=False)
class Anchored:
    """The anchors, and the weights on them."""

    anchors: np.ndarray
    n_nearest: int
    nodes: Coding  # For the nodes, which may be a sample.
    factor: Factor  # For all rows.
    streamed: bool

    @classmethod
    def of(cls, nodes: Nodes, options: Options) -> "Anchored":
        geometry, source = nodes.located, nodes.source
        assert isinstance(options.affinity, Anchors)
        anchors, n_nearest = geometry.landmarks, options.affinity.n_nearest
        coding = anchor_coding(geometry.nearest_landmarks(n_nearest + 1), len(anchors))
        with progress.stage("anchor graph"):
            if source is None:
                factor = Factor.of_coding(coding)
            else:
                shares = source.blocks.map(_block_shares, geometry.space, Index(anchors), n_nearest)
                factor = Factor(shares, source.sizes)
            factor.loads  # noqa: B018  (waits for the workers, so that this stage holds their time)
        return cls(anchors, n_nearest, coding, factor, source is not None)

    def embedding(self, eigenvalues: np.ndarray, anchor_vectors: np.ndarray) -> Embedding:
        vectors = self.nodes.lift(anchor_vectors)
        extension = AnchorExtension(self.anchors, anchor_vectors, self.n_nearest)
        used = anchor_vectors[self.factor.loads > 0]
        row_vectors = self.factor.lift(anchor_vectors.astype(np.float32)) if self.streamed else None
        return Embedding(vectors, eigenvalues, None, extension, used, row_vectors=row_vectors)


def shares_of(points: np.ndarray, anchors: Index, n_nearest: int) -> Coding:
    return anchor_coding(anchors.query(points, n_nearest + 1), len(anchors.points))


def _block_shares(block: Block, space: Space, anchors: Index, n_nearest: int) -> Coding:
    chunks = list(block.apply(lambda rows: shares_of(space.transform(rows), anchors, n_nearest)))
    indices, weights = np.vstack([c.indices for c in chunks]), np.vstack([c.weights for c in chunks])
    return Coding(indices, weights, len(anchors.points))


def _gram(shares: Coding) -> sp.csr_array:
    return sp.csr_array(shares.gram(np.ones(len(shares))))
