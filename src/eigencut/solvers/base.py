"""What every method takes and gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigencut._core.errors import InputError
from eigencut._core.parts import Array
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Classifier, Extension
from eigencut.graphs.adaptive import Adaptive
from eigencut.graphs.base import Affinity, Graph


@dataclass(frozen=True, eq=False)
class Options:
    """The part of a plan that solvers and partitioners read."""

    affinity: Affinity | None  # None for a precomputed graph.
    n_landmarks: int
    seed: int
    n_init: int = 20
    tolerance: float | None = None  # `eigen_tol`, where the user gave one.
    coding: Coding | None = None  # Z, where an earlier stage chose it.
    n_spare: int = 0  # Of the vectors asked for, those that only make room for the pairs.

    @property
    def has_default_graph(self) -> bool:
        return isinstance(self.affinity, Adaptive)

    def rng(self, stream: int) -> np.random.Generator:
        """Random numbers of a stage's own, whatever the stages before it drew."""
        return np.random.default_rng([self.seed, stream])


@dataclass(frozen=True, eq=False)
class Embedding:
    """Eigenvectors of L x = λ D x, or a method's stand-in for them, the constant one first."""

    vectors: np.ndarray  # (n, c), scaled to x'Dx = 1
    eigenvalues: np.ndarray  # (c,), ascending
    residuals: np.ndarray | None = None  # ‖D^(-1/2)(Lx − λDx)‖, where measured
    extension: Extension | None = None  # Embeds new points. Without one, they follow their neighbours.
    landmark_vectors: np.ndarray | None = None  # (m, c): where k-means can restart cheaply
    # A method that reads labels off by itself gives them here, with the rule for new points.
    labels: np.ndarray | None = None
    classifier: Classifier | None = None
    objective: np.ndarray | None = None  # The history of an iterative method's objective.
    # Where the nodes are a sample and the method solved on all rows, their vectors and labels.
    row_vectors: Array | None = None
    row_labels: Array | None = None

    @property
    def kept_vectors(self) -> Array:
        """Those that the fit keeps: every row's where the method found them, and the nodes' otherwise."""
        return self.vectors if self.row_vectors is None else self.row_vectors

    def leading(self, count: int) -> "Embedding":
        landmark_vectors = None if self.landmark_vectors is None else self.landmark_vectors[:, :count]
        return replace(self, vectors=self.vectors[:, :count], landmark_vectors=landmark_vectors)


class Method(ABC):
    """The settings of one method, and the method itself. Subclasses are frozen dataclasses."""

    name: ClassVar[str]
    #: Whether it works on a precomputed graph.
    takes_graphs: ClassVar[bool] = False
    #: Whether wide data may be replaced by its leading principal components first.
    allows_projection: ClassVar[bool] = True
    #: Whether it reads the rows as given, `Geometry.table`, and not only the points.
    reads_table: ClassVar[bool] = False
    #: Whether `Embedding.labels` is set. Then `solve` is asked for as many vectors as clusters.
    labels_itself: ClassVar[bool] = False
    #: Whether it can solve on rows that are read in blocks. Its memory is then checked with the nodes.
    streams: ClassVar[bool] = False

    @abstractmethod
    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        """Up to `n_vectors` vectors: fewer only where the landmarks span no more.

        The graph is there if the method `takes_graphs`.
        """

    def check(self, n_rows: int, n_landmarks: int) -> None:  # noqa: B027
        """Refuse wrong settings, or a job too large, before any work."""

    def check_affinity(self, affinity: Affinity, n_rows: int) -> None:
        """Refuse wrong settings of the graph, or one too large to build."""
        affinity.check(n_rows)

    def default_affinity(self) -> Affinity | None:
        """The graph meant by `affinity="auto"`; None for the library's default."""
        return None

    def takes(self, affinity: Affinity) -> bool:
        """Whether it can work on a graph that the user chose."""
        return True


def require_edges(graph: Graph) -> None:
    if not graph.degrees().any():
        raise InputError(
            "The graph has no edges: every node is isolated. If it comes from a kernel, the bandwidth is "
            "too small for the data's units (raise sigma, or lower gamma)."
        )
