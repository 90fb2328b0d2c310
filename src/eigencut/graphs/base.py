"""The graph as an operator, and the settings objects that build one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding

Square: TypeAlias = np.ndarray | sp.sparray  # m × m float64; sparse pays where landmarks are many and local.


@dataclass(frozen=True, eq=False)
class Downdated:
    """matrix − R'MR for a few rows R. The product would link far landmarks, and fill a sparse matrix."""

    matrix: Square
    rows: sp.csr_array
    mixing: sp.csr_array

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        return self.matrix @ values - self.rows.T @ (self.mixing @ (self.rows @ values))

    def formed(self) -> Square:
        return self.matrix - self.rows.T @ (self.mixing @ self.rows)


class Graph(ABC):
    """A symmetric, non-negative affinity W that need not be stored."""

    n_nodes: int
    #: The residual at which `method="exact"` stops by default; looser where products are in float32.
    tolerance: float = 1e-6

    def degrees(self) -> np.ndarray:
        """Row sums of W, in float64."""
        return self._degrees

    @cached_property
    def _degrees(self) -> np.ndarray:
        """This costs a pass over the graph, so override it where the sums are at hand."""
        return self.matmat(np.ones((self.n_nodes, 1)))[:, 0]

    @abstractmethod
    def matmat(self, values: np.ndarray) -> np.ndarray:
        """W V for V of shape (n, c), in V's float type."""

    @abstractmethod
    def project(self, coding: Coding) -> Square:
        """Z'WZ."""

    def components(self) -> np.ndarray:
        """The connected component of each node. A graph that is not stored is taken to be connected."""
        return np.zeros(self.n_nodes, np.int32)

    def rows(self, nodes: np.ndarray) -> sp.csr_array:
        """A few rows of W. This costs a pass over the graph, so override it where rows are at hand."""
        marks = np.zeros((self.n_nodes, len(nodes)))
        marks[nodes, np.arange(len(nodes))] = 1
        return sp.csr_array(self.matmat(marks).T)

    def inverse_roots(self) -> np.ndarray:
        """The diagonal of D^(-1/2), with 0 for an isolated node."""
        degrees = self.degrees()  # Below `tiny`, the product of two entries would overflow.
        return np.where(degrees > 0, 1 / np.sqrt(np.maximum(degrees, np.finfo(float).tiny)), 0)

    def normalized_matmat(self, values: np.ndarray) -> np.ndarray:
        """D^(-1/2) W D^(-1/2) V."""
        scale = self.inverse_roots().astype(values.dtype)[:, None]
        return scale * self.matmat(scale * values)

    def reduce(self, coding: Coding) -> tuple[Square | Downdated, Square]:
        """The reduced problem: Z'LZ and Z'DZ."""
        affinity = self.project(coding)
        mass = coding.gram(self.degrees())
        return mass - affinity, mass


class Affinity(ABC):
    """Settings that turn points into a Graph. Subclasses are frozen dataclasses."""

    #: Whether wide data may be replaced by its leading principal components first.
    allows_projection: ClassVar[bool] = True
    #: Whether the graph reads the rows as given, `Geometry.table`, and not only the points.
    reads_table: ClassVar[bool] = False
    #: Whether the graph depends on the rows' values alone, so that equal rows can be merged and rows sampled.
    orderless: ClassVar[bool] = True

    @abstractmethod
    def build(self, geometry: Geometry) -> Graph:
        """The graph over `geometry`'s rows."""

    def graph(self, geometry: Geometry) -> Graph:
        """`build`, as a stage of a run."""
        with progress.stage("graph"):
            return self.build(geometry)

    def check(self, n_rows: int) -> None:  # noqa: B027
        """Refuse wrong settings, or a job too large, before any work."""

    def features(self, data: Any) -> Any:
        """The columns in which landmarks live, given the checked input."""
        return data

    def geometry(self, geometry: Geometry) -> Geometry:
        """The geometry to work in. A grid substitutes one that looks for landmarks near each cell."""
        return geometry
