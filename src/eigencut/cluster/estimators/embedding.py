"""The embedding estimator."""

from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eigencut._core.blocks import threads
from eigencut._core.device import on_device
from eigencut._core.errors import InputError, check_count
from eigencut._core.parts import look_up
from eigencut.cluster import pipeline
from eigencut.cluster.estimators.base import no_new_rows
from eigencut.cluster.estimators.conventions import Conventions
from eigencut.cluster.plan import PRECOMPUTED, make_plan
from eigencut.cluster.results import affinity_matrix, describe
from eigencut.cluster.routes import solved
from eigencut.data.checks import Matrix, check_table
from eigencut.data.sources import Source, as_source
from eigencut.geometry.prediction import NeighborExtension
from eigencut.graphs.kernels import Kernel


class SpectralEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Conventions):
    """Laplacian eigenmaps: eigenvectors 2 to `n_components` + 1 of L x = λ D x, scaled to x'Dx = 1.

    Parameters
    ----------
    n_components : int
        Coordinates a row. The constant vector is left out.
    method, affinity, metric, n_landmarks, landmarks, n_neighbors, gamma, eigen_solver, eigen_tol
        As in `SpectralClustering`. `affinity` may also be a function from X to its (n, n) similarities.
    encoder, random_state, n_jobs, device, verbose
        Likewise.

    Attributes
    ----------
    embedding_ : (n, n_components) array
        float32 if X is.
    eigenvalues_ : (n_components + 1,) array
        Ascending, the zero included.
    affinity_matrix_ : (n, n) array or sparse matrix
        A precomputed matrix as it was given, a kernel as an array, and any other graph as a sparse matrix.
    encoder_, report_
        As in `SpectralClustering`.

    Examples
    --------
    >>> from sklearn.datasets import make_s_curve
    >>> from eigencut import SpectralEmbedding
    >>> X, _ = make_s_curve(300, random_state=0)
    >>> model = SpectralEmbedding(2)
    >>> model.fit_transform(X).shape, model.transform(X[:5]).shape
    ((300, 2), (5, 2))
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        method: Any = "auto",
        affinity: Any = "auto",
        metric: str = "euclidean",
        n_landmarks: int | str = "auto",
        landmarks: Any = "kmeans",
        n_neighbors: int | None = None,
        gamma: float | None = None,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        encoder: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.affinity = affinity
        self.metric = metric
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.encoder = encoder
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed X, and return the model.

        Parameters
        ----------
        X, y
            As in `SpectralClustering.fit`.
        """
        check_count("n_components", self.n_components)
        n_vectors = self.n_components + 1
        with self._fitting():
            table, affinity, _ = self._fitted_table(X, self.affinity)
            dtype = np.dtype(np.float32) if getattr(table, "dtype", None) == np.float32 else None
            if _takes_whole_table(affinity):
                rows = table.whole("A function of X") if isinstance(table, Source) else table
                table, affinity = check_table(affinity(rows)), PRECOMPUTED[0]
            plan = make_plan(self._settings(affinity=affinity, n_components=n_vectors), table.shape)
            state = solved(pipeline.prepare(table, None, plan), n_vectors)
            embedding, nodes = state.embedding, state.nodes
            assert embedding is not None
            if embedding.vectors.shape[1] < n_vectors:
                raise InputError(
                    f"n_components={self.n_components} needs at least {n_vectors} distinct rows and "
                    f"landmarks, and these span only {embedding.vectors.shape[1]} vectors."
                )
            self._state, self._n_features_out, self._extension = state, self.n_components, None
            if state.places_new_rows:
                self._extension = embedding.extension or NeighborExtension(
                    nodes.located.points, embedding.vectors
                )
            self._precomputed = (
                table if affinity == PRECOMPUTED[0] and not isinstance(table, Source) else None
            )
            vectors = embedding.kept_vectors[:, 1:]
            vectors = vectors if dtype is None else vectors.astype(dtype)
            if nodes.sampled:  # Rows outside the sample are owed places of their own.
                self.embedding_ = self._embed(table, vectors.dtype)
            else:
                self.embedding_ = (
                    vectors if nodes.row_to_node is None else look_up(vectors, nodes.row_to_node)
                )
            self.eigenvalues_, self.report_ = embedding.eigenvalues, describe(state)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Embed X, and return `embedding_`.

        Parameters
        ----------
        X, y
            As in `SpectralClustering.fit`.
        """
        return self.fit(X).embedding_

    def transform(self, X: Any) -> np.ndarray:
        """Embed new rows.

        Parameters
        ----------
        X : (m, d) table

        Returns
        -------
        (m, n_components) array
        """
        return self._embed(self._new_table(X), self.embedding_.dtype)

    @property
    def affinity_matrix_(self) -> Any:
        """The graph, where it is stored."""
        check_is_fitted(self)
        if self._precomputed is not None:
            return self._precomputed
        matrix, kernel = affinity_matrix(self._state), self._state.plan.affinity
        if isinstance(kernel, Kernel):
            matrix = matrix.toarray()
            np.fill_diagonal(matrix, kernel.diagonal(self._state.nodes.located))
        return matrix.astype(self.embedding_.dtype)

    def _embed(self, table: Matrix | Source, dtype: np.dtype) -> np.ndarray:
        if self._extension is None:
            raise no_new_rows()
        space, extension = self._state.nodes.located.space, self._extension
        like = np.empty((0, self._n_features_out), dtype)
        with threads(self.n_jobs), on_device(self.device):
            return as_source(table).map_rows(lambda rows: extension.embed(space.transform(rows))[:, 1:], like)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "embedding_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _takes_whole_table(affinity: Any) -> bool:
    """scikit-learn's SpectralEmbedding takes a function of X, and its SpectralClustering one of two rows."""
    try:
        arguments = signature(affinity).parameters.values()
    except (TypeError, ValueError):  # No function, or one that keeps its arguments to itself.
        return False
    needed = [x.kind for x in arguments if x.default is x.empty and x.kind <= x.VAR_POSITIONAL]
    return not isinstance(affinity, type) and len(needed) == 1 and needed[0] != Parameter.VAR_POSITIONAL
