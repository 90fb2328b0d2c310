"""Locally Linear Landmarks (Vladymyrov and Carreira-Perpiñán)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.errors import check_count, check_positive
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import LinearExtension
from eigencut.graphs.base import Graph
from eigencut.graphs.coarsen import aggregate, diffused_coding, pooled
from eigencut.graphs.sparse import SparseGraph
from eigencut.solvers.base import Embedding, Method, Options, require_edges
from eigencut.solvers.reduced import ReducedProblem, standard_rotation


@dataclass(frozen=True)
class LLL(Method):
    """Solve the spectral problem among vectors X = ZV that are locally linear in the landmarks.

    Z holds each point's weights on its nearest landmarks, and V solves Z'LZ v = λ Z'DZ v. Every point's
    edges shape the answer, yet the eigenproblem is only m × m.

    Parameters
    ----------
    n_nearest : int or "auto"
        Landmarks a point. "auto" is the paper's, one more than the number of vectors, kept from 5 to 12.
        Above 16 dimensions it is 5: there, farther landmarks mostly belong to other clusters.
    ridge : float
        Regularisation of the weights, relative to the mean squared distance to those landmarks.

    References
    ----------
    Vladymyrov and Carreira-Perpiñán, "Fast, Accurate Spectral Clustering Using Locally Linear Landmarks".

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import LLL, SpectralClustering, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, method=LLL(n_nearest=4), n_landmarks=40)
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    n_nearest: int | str = "auto"
    ridge: float = 0.03

    name: ClassVar[str] = "lll"
    takes_graphs: ClassVar[bool] = True

    def check(self, n_rows: int, n_landmarks: int) -> None:
        check_count("n_nearest", self.n_nearest, also=("auto",))
        check_positive("ridge", self.ridge, zero=True)
        memory.require(
            48 * n_landmarks**2, f"The reduced problem on {n_landmarks:,} landmarks", "Lower n_landmarks."
        )

    def coding(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Coding:
        """Z. A graph without features takes its basis from groups of its own nodes."""
        most = 5 if nodes.geometry is not None and nodes.geometry.points.shape[1] > 16 else 12
        published = np.clip(n_vectors - options.n_spare + 1, 5, most)
        n_nearest = int(published if self.n_nearest == "auto" else self.n_nearest)
        if nodes.geometry is not None:
            return nodes.geometry.linear_coding(n_nearest, self.ridge)
        if options.coding is not None:
            return options.coding
        assert isinstance(graph, SparseGraph)
        return graph_coding(graph, options.n_landmarks, options.rng(2), n_nearest, steps=3)

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        assert graph is not None
        coding = self.coding(graph, nodes, n_vectors, options)
        # Spare vectors converge last, and only give the embedding room to turn.
        tolerance = 1e-2 if options.n_spare else 1e-8
        embedding = lift(graph, coding, reduce(graph, coding), n_vectors, tolerance)
        if nodes.geometry is None or embedding.landmark_vectors is None:
            return embedding
        width = coding.indices.shape[1]
        extension = LinearExtension(nodes.geometry.landmarks, embedding.landmark_vectors, width, self.ridge)
        return replace(embedding, extension=extension)


def graph_coding(graph: SparseGraph, count: int, rng: np.random.Generator, width: int, steps: int) -> Coding:
    """Smoothed indicators of about `count` groups of nodes. They never span two components."""
    with progress.stage("landmarks"):
        if graph.n_nodes <= count:
            return Coding.of_groups(np.arange(graph.n_nodes), graph.n_nodes)
        return diffused_coding(graph, pooled(aggregate(graph, count, rng), count - 1), width, steps)


def reduce(graph: Graph, coding: Coding) -> ReducedProblem:
    with progress.stage("reduced problem"):
        matrices = graph.reduce(coding)
        require_edges(graph)
        return ReducedProblem(*matrices)


def lift(
    graph: Graph, coding: Coding, reduced: ReducedProblem, n_vectors: int, tolerance: float = 1e-8
) -> Embedding:
    """Solve the reduced problem, and carry its vectors to every point."""
    with progress.stage("eigenvectors"):
        eigenvalues, landmark_vectors = reduced.eigenpairs(n_vectors, tolerance)
        vectors = coding.lift(landmark_vectors)
        rotation = standard_rotation(vectors, eigenvalues, graph.degrees())
        return Embedding(vectors @ rotation, eigenvalues, landmark_vectors=landmark_vectors @ rotation)
