"""What every method takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.pairs import Pairs
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.prediction import Classifier, Extension
from eigencut.graphs.adaptive import Adaptive
from eigencut.graphs.base import Affinity, Graph


@dataclass(eq=False)
class Problem:
    """Points, a graph, or both. The graph is built on first use: a method that needs none pays nothing."""

    geometry: Geometry | None  # None for a precomputed graph.
    affinity: Affinity | None
    n_landmarks: int
    seed: int
    n_init: int = 20
    tolerance: float | None = None  # `eigen_tol`, where the user gave one.
    make_graph: Callable[[], Graph] | None = None  # Used in place of `affinity.build`.
    pairs: Pairs | None = None  # In node numbers.
    coding: Coding | None = None  # Z, where an earlier stage chose it.
    n_spare: int = 0  # Of the vectors asked for, those that only make room for the pairs.

    @cached_property
    def graph(self) -> Graph:
        with progress.stage("graph"):
            if self.make_graph is not None:
                graph, self.make_graph = self.make_graph(), None
            else:
                assert self.affinity is not None and self.geometry is not None
                graph = self.affinity.build(self.geometry)
        return graph

    @property
    def built_graph(self) -> Graph | None:
        """The graph, if any stage has needed it."""
        return vars(self).get("graph")

    @property
    def has_default_graph(self) -> bool:
        return isinstance(self.affinity, Adaptive)

    def node_sizes(self) -> np.ndarray:
        """The rows behind each node."""
        copies = None if self.geometry is None else self.geometry.copies
        return np.ones(self.graph.n_nodes) if copies is None else copies

    def with_graph(self, graph: Graph) -> "Problem":
        """The same points and landmarks under another graph."""
        other = replace(self, make_graph=None)
        other.graph = graph
        return other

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
    #: Whether it can solve on rows that are read in blocks. Its memory is then checked in `preparation`.
    streams: ClassVar[bool] = False

    @abstractmethod
    def solve(self, problem: Problem, n_vectors: int) -> Embedding:
        """Up to `n_vectors` vectors: fewer only where the landmarks span no more."""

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
