"""The clustering of one table or graph, from its fit to its file."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import threads
from eigencut._core.device import from_tensor, on_device
from eigencut._core.errors import InputError, check_choice
from eigencut._core.parts import look_up
from eigencut._core.run import running
from eigencut._core.wording import option
from eigencut.cluster import details, pipeline
from eigencut.cluster.estimators.base import OLDER, read_input
from eigencut.cluster.estimators.lasting import Lasting
from eigencut.cluster.lasting import matching, refit
from eigencut.cluster.lasting.update import joined_weights, placed, updated
from eigencut.cluster.levels import Levels
from eigencut.cluster.nodes import with_coordinates
from eigencut.cluster.outliers import Outliers
from eigencut.cluster.plan import PRECOMPUTED, make_plan, span_of
from eigencut.cluster.results import Clustering, affinity_matrix
from eigencut.data.node_features import matched_features
from eigencut.data.pairs import check_pairs
from eigencut.data.row_weights import check_weights
from eigencut.data.sources import open_table
from eigencut.data.tables.dropped import hidden, is_stand_in

_ON_WORKERS = "A Window on Dask has no outlier scores."


class Model(Lasting):
    """All that `SpectralClustering` does, and describes, apart from its place among scikit-learn's classes.

    The command fits this one, since importing scikit-learn takes longer than clustering a small table.
    """

    def __init__(
        self,
        n_clusters: int | str | tuple[int, int] = 8,
        *,
        method: Any = "auto",
        affinity: Any = "auto",
        metric: str = "euclidean",
        min_cluster_size: int | str = "auto",
        outliers: float | str | None = None,
        n_landmarks: int | str = "auto",
        landmarks: Any = "kmeans",
        assign_labels: str = "auto",
        n_neighbors: int | None = None,
        gamma: float | None = None,
        n_components: int | None = None,
        n_init: int = 20,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Mapping[str, Any] | None = None,
        encoder: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.affinity = affinity
        self.metric = metric
        self.min_cluster_size = min_cluster_size
        self.outliers = outliers
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.assign_labels = assign_labels
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.n_components = n_components
        self.n_init = n_init
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.encoder = encoder
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        node_features: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
        previous: Any = None,
    ) -> Self:
        """Cluster X, and return the model.

        Parameters
        ----------
        X : (n, d) array, sparse matrix, DataFrame, PyTorch tensor, memory map or Dask collection
            Or a networkx or igraph graph, an AnnData, or an (n, n) matrix with a precomputed `affinity`.
        y : ignored
        sample_weight : (n,) array, optional
            A row of weight 3 counts as three equal rows. One of weight 0 follows its nearest.
        node_features : DataFrame, array or sparse matrix, optional
            For a graph: attributes of its nodes, which are clustered together with the links. A DataFrame is
            matched by the nodes' names, if its index or a column has them, and anything else by position.
        must_link, cannot_link : (r, 2) array, optional
            Pairs of row numbers that belong together, or apart.
        previous : fitted SpectralClustering, optional
            Start from its clusters, and inherit their ids, names and corrections. X needs its columns. A
            graph's nodes are matched by name. Without names, the earlier ones come first, in their order.

        Examples
        --------
        >>> from eigencut import SpectralClustering
        >>> X = [[x] for x in [*range(20), *range(100, 120)]]
        >>> labels = SpectralClustering(2).fit(X, cannot_link=[(0, 1)]).labels_
        >>> print(labels[0] == labels[1])
        False
        """
        with self._fitting():
            X = from_tensor(X)
            earlier = previous if isinstance(previous, matching.Earlier | None) else earlier_of(previous, X)
            affinity = self.affinity
            if node_features is not None:
                check_choice("With node_features, affinity", affinity, ("auto", *PRECOMPUTED))
                affinity = PRECOMPUTED[0] if affinity == "auto" else affinity
            table, affinity, dataset = self._fitted_table(X, affinity)
            span_of(self.n_clusters, table.shape[0])
            weights = check_weights(from_tensor(sample_weight), table.shape[0])
            plan = make_plan(self._settings(affinity=affinity), table.shape, weights)
            if node_features is None:
                table, plan = with_coordinates(X, table, plan, self._settings(affinity="auto"))
            else:
                attributes = matched_features(from_tensor(node_features), dataset)
                table, plan = pipeline.with_attributes(
                    table, attributes, plan, self._settings(affinity="auto")
                )
            pairs = check_pairs(
                from_tensor(must_link), from_tensor(cannot_link), plan.n_rows, plan.n_clusters
            )
            has_nodes = dataset.is_graph or self.metric == "precomputed"
            keys = matching.node_keys(dataset) if has_nodes else None
            if earlier is not None and earlier.has_weights and weights is None:
                progress.finding(
                    "The previous model had weights, and these rows have none. "
                    f"Give {option('sample_weight')}.",
                    warn=True,
                )
            state = replace(pipeline.prepare(table, pairs, plan), weights=weights, keys=keys)
            if earlier is None:
                return self._adopt(*pipeline.cut(state))
            if earlier.matched_by != "point" and state.places_new_rows and not has_nodes:
                raise InputError("The previous model is of a graph, distances or a grid, and X is a table.")
            is_overruled = not plan.span.least <= len(earlier.who.ids) <= plan.span.most
            if is_overruled and np.array_equal(self.n_clusters, earlier.n_clusters):  # By edits or updates.
                earlier = earlier._replace(stands=True)
            self._adopt(*pipeline.cut(state, partial(refit.continued, earlier=earlier)))
            return self._adopt(
                refit.inherited(self._whole(), earlier, state.nodes.source is not None), self._state
            )

    def partial_fit(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Self:
        """Add a batch of rows, which join clusters or found new ones. Earlier rows keep their labels.

        `labels_` then covers every row seen, in order. On a model that is not fitted, this is `fit`.

        Parameters
        ----------
        X : (m, d) table
        y : ignored
        sample_weight : (m,) array, optional
            Kept for `explain`. As with equal rows, weight alone founds no cluster. Nor do rows of weight 0.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from eigencut import SpectralClustering
        >>> X, y = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
        >>> model = SpectralClustering(2).fit(X[y < 2]).partial_fit(X[y == 2])
        >>> model.changes_.change.tolist()
        ['kept', 'kept', 'new']
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        with self._fitting():
            stacked = placed(self._predictor(), self._new_table(X), self._encoder)
            later = check_weights(from_tensor(sample_weight), len(stacked))
            # The fit's graph judges its rows, and no longer serves once there are others.
            clustering = details.with_trust(details.with_outliers(self._clustering, self._state), self._state)
            weights = joined_weights(clustering, later, len(stacked))
            clustering = updated(clustering, stacked, self._least_rows(), later)
            return self._adopt(replace(clustering, weights=weights), self._state)

    def predict(self, X: Any, level: int | None = None) -> np.ndarray:
        """The cluster of each new row, or -1 if the fit labelled outliers and this is one.

        Parameters
        ----------
        X : (m, d) table
        level : int, optional
            A column of `levels_`, whose labels to give.

        Returns
        -------
        (m,) array of int
        """
        with threads(self.n_jobs), on_device(self.device):
            self._predictor()
            column = None if level is None else details.checked_level(level, self._levels(InputError))
            return details.predicted(self._clustering, self._new_table(X), column)

    def score_samples(self, X: Any) -> np.ndarray:
        """How normal each new row is: the negative of its outlier score, so lower is more abnormal.

        Parameters
        ----------
        X : (m, d) table

        Returns
        -------
        (m,) array

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from eigencut import SpectralClustering
        >>> X, _ = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
        >>> print(SpectralClustering(2).fit(X).score_samples([[0, 0], [10, 10], [20, 20]]).argmin())
        1
        """
        with threads(self.n_jobs), on_device(self.device):
            self._predictor()
            return -self._outliers(InputError).score(self._new_table(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """How strongly each new row belongs to each cluster. Rows sum to 1, but are not calibrated.

        Parameters
        ----------
        X : (m, d) table

        Returns
        -------
        (m, n_clusters_) array
            The columns follow `cluster_ids_`.
        """
        with threads(self.n_jobs), on_device(self.device):
            return self._predictor().probabilities(self._new_table(X))

    def recut(self, n_clusters: int | str | tuple[int, int]) -> Self:
        """Label the fitted rows again with another number of clusters, on the same graph.

        Clusters that were named, corrected or inherited pass on their ids and names.

        Parameters
        ----------
        n_clusters : int, (least, most) or "auto"

        Returns
        -------
        self
            Changed in place.
        """
        self._check_fitted()
        if self._state is None or self._clustering.added:
            raise InputError("recut needs the graph, and this model does not hold it. Fit the model again.")
        with self._fitting():
            before, n_rows = self._clustering, self._state.plan.n_rows
            self._adopt(*pipeline.recut(self._state, span_of(n_clusters, n_rows)))
            if before.identity is None:
                return self
            return self._adopt(
                refit.inherited(self._whole(), matching.earlier_nodes(before, n_rows)), self._state
            )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one .npz file. `eigencut.load` reads it, and has an example.

        Parameters
        ----------
        path : str or path
            Its suffix is .npz, if it has one.
        """
        from eigencut.cluster.model_file import SavedModel, write_model
        from eigencut.data.tables.encoder import TableEncoder, without_names
        from eigencut.data.texts.encoder import TextEncoder

        self._check_fitted()
        with running(self.n_jobs):
            self._clustering = details.with_trust(self._whole(), self._state)
            clustering = self._clustering.for_saving()
        (given,), settings = self._inputs(), self._parameters()
        names = None if given.names is None else list(given.names)
        if isinstance(texts := self.encoder_, TextEncoder):
            settings["encoder"] = texts
        if given.encoder is not None:
            dropped = set(filter(is_stand_in, given.encoder.names))
            if isinstance(self.encoder, TableEncoder):
                settings["encoder"] = without_names(self.encoder, dropped, names)
            names = names and [hidden(name, dropped) for name in names]
        write_model(
            Path(path), SavedModel(settings, given.width, names, given.encoder, clustering, given.cells)
        )

    @property
    def levels_(self) -> np.ndarray:
        """Nested labelings, broad to fine."""
        levels, clustering = self._levels(AttributeError), self._clustering
        return levels.of_rows(clustering.labels, clustering.row_to_node, clustering.who.ids)

    @property
    def level_(self) -> int:
        """The level of `labels_`."""
        return self._levels(AttributeError).level

    @property
    def outlier_scores_(self) -> np.ndarray:
        """How far each fitted row lies apart."""
        return self._outliers(AttributeError).scores

    def _whole(self) -> Clustering:
        return details.with_outliers(details.with_levels(super()._whole(), self._state), self._state)

    def _levels(self, error: type[Exception]) -> Levels:
        self._check_fitted()
        with running(self.n_jobs):
            self._clustering = details.with_levels(self._clustering, self._state)
        if self._clustering.levels is None:
            raise error(OLDER.format("levels"))
        return self._clustering.levels

    def _outliers(self, error: type[Exception]) -> Outliers:
        self._check_fitted()
        with running(self.n_jobs):
            self._clustering = details.with_outliers(self._clustering, self._state)
        if self._clustering.outliers is None:
            raise error(OLDER.format("outlier scores") if self._clustering.levels is None else _ON_WORKERS)
        return self._clustering.outliers

    @property
    def affinity_matrix_(self) -> Any:
        """The graph as a sparse matrix, where it is stored."""
        self._check_fitted()
        return affinity_matrix(None if self._clustering.added else self._state)


def levels_of(model: Model, X: Any) -> np.ndarray:
    """New rows' labels at every level, as `levels_` has the fitted rows'."""
    with threads(model.n_jobs), on_device(model.device):
        levels = model._levels(InputError)
        table = levels.with_ids(model.cluster_ids_)
        return look_up(table, model._predictor().labels(model._new_table(X), levels.leaves))


def last_rows(model: Model, count: int) -> Model:
    """A copy of an updated model that describes only its last batch. It is for reading, not for saving."""
    clustering, first = model._clustering, len(model.labels_) - count
    assert clustering.row_to_node is not None
    if (outliers := clustering.outliers) is not None:
        flagged = clustering.outlier_rows[clustering.outlier_rows >= first] - first
        outliers = replace(outliers, scores=outliers.scores[first:], flagged=flagged)
    part = replace(
        clustering,
        labels=clustering.labels[first:],
        row_to_node=clustering.row_to_node[first:],
        outliers=outliers,
        weights=None if clustering.weights is None else clustering.weights[first:],
        identity=replace(clustering.who, moved=None),
    )
    return copy.copy(model)._adopt(part)


def earlier_of(model: Any, X: Any) -> matching.Earlier:
    """What `model` says of the rows of X, for a fit that has it as `previous`."""
    if not (isinstance(model, Model) and model.__sklearn_is_fitted__()):
        raise InputError("previous must be a fitted SpectralClustering. Read a saved one with eigencut.load.")
    clustering = model._clustering
    if clustering.predictor is None or model.metric == "precomputed":
        nodes = read_input(X, None, None, model.metric if model.metric == "precomputed" else None)
        earlier = matching.earlier_nodes(clustering, open_table(nodes.X).shape[0], matching.node_keys(nodes))
    else:
        try:
            table = model._new_table(X)
        except InputError as error:
            raise InputError(f"The previous model cannot read these rows. {error}") from None
        earlier = matching.earlier_rows(clustering, table, model._encoder)
    return earlier._replace(n_clusters=model.n_clusters, has_weights=clustering.weights is not None)
