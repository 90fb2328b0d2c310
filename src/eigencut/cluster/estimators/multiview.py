"""The estimator for several views of the same rows."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from eigencut._core.blocks import threads
from eigencut._core.device import from_tensor, on_device
from eigencut._core.errors import InputError, check_choice
from eigencut.cluster.estimators.base import affinity_for, read_input
from eigencut.cluster.estimators.conventions import Conventions
from eigencut.cluster.estimators.lasting import Lasting
from eigencut.cluster.model_file import SavedModel, write_model
from eigencut.cluster.multiview import Views, cluster_views, naming_view
from eigencut.cluster.plan import fixed_count, span_of
from eigencut.data.adapters import new_rows
from eigencut.data.checks import Matrix, check_table
from eigencut.data.dataset import Dataset
from eigencut.data.inputs import ViewInput
from eigencut.data.pairs import check_pairs
from eigencut.data.sources import Source
from eigencut.data.tables.frames import as_pandas
from eigencut.solvers import Method


class MultiViewSpectralClustering(ClusterMixin, Conventions, Lasting):
    """Cluster rows that are described in several ways, and learn how far to trust each way.

    Parameters
    ----------
    n_clusters : int, (least, most) or "auto"
    method : "auto", "lll" or "exact"
        "lll" and "exact" are affinity aggregation: they cluster Σ v_j² W_j, where
        W_j is the graph of view j and v its weight. On tables and graphs of neighbours, "auto" instead
        links the rows that are nearest by Σ v_j² dist_j², which usually gives better clusters.
    affinity, metric
        As in `SpectralClustering`, or a list with one for each view. Tables and graphs can be mixed.
    n_neighbors, gamma, n_landmarks, assign_labels, n_init, random_state, n_jobs, device, verbose
        As in `SpectralClustering`.

    Attributes
    ----------
    weights_ : (n_views,) array
        v, which sums to 1. It does not depend on the views' units.
    labels_, n_clusters_, alternatives_, embedding_, eigenvalues_, report_
        As in `SpectralClustering`.
    cluster_ids_, names_, confidence_, stability_, changes_
        As in `SpectralClustering`.

    References
    ----------
    Huang, Chuang and Chen, for affinity aggregation.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import MultiViewSpectralClustering, metrics
    >>> X, y = make_blobs(200, centers=[[0] * 5, [20] * 5], random_state=0)
    >>> views = [X[:, :2], X[:, 2:]]
    >>> model = MultiViewSpectralClustering(2).fit(views)
    >>> metrics.accuracy(y, model.predict(views)), model.predict_proba(views).shape, model.weights_.shape
    (1.0, (200, 2), (2,))
    """

    def __init__(
        self,
        n_clusters: int | str | tuple[int, int] = 8,
        *,
        method: Any = "auto",
        affinity: Any = "auto",
        metric: Any = "euclidean",
        n_neighbors: int | None = None,
        gamma: float | None = None,
        n_landmarks: int | str = "auto",
        assign_labels: str = "auto",
        n_init: int = 20,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.affinity = affinity
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.assign_labels = assign_labels
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, must_link: Any = None, cannot_link: Any = None) -> Self:
        """Cluster the rows, and return the model.

        Parameters
        ----------
        X : list of tables or graphs
            The views, all of the same rows in one order. Each is anything that `SpectralClustering` takes.
        y, must_link, cannot_link
            As in `SpectralClustering.fit`.
        """
        with self._fitting():
            affinities, metrics = (
                _each(name, getattr(self, name), len(_listed(X))) for name in ("affinity", "metric")
            )
            tables, inputs = [], []
            for number, view in enumerate(_listed(X)):
                with naming_view(number):
                    if metrics[number] == "precomputed":
                        raise InputError('Give distances as affinity="precomputed_nearest_neighbors".')
                    dataset = read_input(view, "auto", affinities[number], metrics[number])
                    affinities[number] = affinity_for(dataset, affinities[number])
                    tables.append(_whole(dataset.X))
                inputs.append(ViewInput(tables[-1].shape[1], _names(view), dataset.encoder, dataset.cells))
            _check_rows(tables)
            n_rows = tables[0].shape[0]
            span = span_of(self.n_clusters, n_rows)
            method = self.method.name if isinstance(self.method, Method) else self.method
            check_choice("With several views, method", method, ("auto", "lll", "exact"))
            common = self._settings()
            settings = [
                replace(common, affinity=a, metric=m) for a, m in zip(affinities, metrics, strict=True)
            ]
            pairs = check_pairs(from_tensor(must_link), from_tensor(cannot_link), n_rows, fixed_count(span))
            weighed = cluster_views(settings, tables, pairs)
            self._views = Views(tuple(inputs), weighed.weights, weighed.joint)
            self.weights_ = weighed.weights.copy()  # The user may edit it.
            return self._adopt(weighed.clustering, weighed.state)

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each new row, given in every view.

        Parameters
        ----------
        X : list of tables, each of m rows

        Returns
        -------
        (m,) array of int
        """
        with threads(self.n_jobs), on_device(self.device):
            labels = self._predictor().labels(self._new_table(X))
            return self._clustering.as_ids(labels)

    def predict_proba(self, X: Any) -> np.ndarray:
        """How strongly each new row belongs to each cluster. Rows sum to 1, but are not calibrated.

        Parameters
        ----------
        X : list of tables, each of m rows

        Returns
        -------
        (m, n_clusters_) array
        """
        with threads(self.n_jobs), on_device(self.device):
            return self._predictor().probabilities(self._new_table(X))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one .npz file. `eigencut.load` reads it, and has an example.

        Parameters
        ----------
        path : str or path
            Its suffix is .npz, if it has one.
        """
        self._judge()
        clustering = self._completed()
        width = sum(given.width for given in self._views.inputs)
        write_model(
            Path(path), SavedModel(self.get_params(False), width, None, None, clustering, views=self._views)
        )

    def _inputs(self) -> tuple[ViewInput, ...]:
        return self._views.inputs

    def _new_table(self, views: Any) -> np.ndarray:
        inputs, joint = self._views.inputs, self._views.joint
        assert joint is not None
        if len(_listed(views)) != len(inputs):
            raise InputError(f"The model was fitted on {len(inputs)} views, and got {len(views)}.")
        tables = []
        for number, (view, fitted) in enumerate(zip(_listed(views), inputs, strict=True)):
            with naming_view(number):
                recipe = fitted.encoder or fitted.cells
                tables.append(_whole(view.X if isinstance(view, Dataset) else new_rows(view, recipe)))
                _check_columns(tables[-1].shape[1], None if recipe else _names(view), fitted)
        _check_rows(tables)
        return joint.transform(tables)


def _listed(views: Any) -> Any:
    if isinstance(views, Mapping):
        raise InputError("X must be a list of views, not a mapping: pass list(X.values()).")
    if not (isinstance(views, list | tuple) or getattr(views, "ndim", 0) == 3) or not len(views):
        raise InputError(
            "X must be a list of views, such as [X1, X2]. For one table, use SpectralClustering."
        )
    return [view if (frame := as_pandas(view)) is None else frame for view in views]


def _whole(table: Matrix | Source) -> Matrix:
    return table.whole("Clustering several views") if isinstance(table, Source) else check_table(table)


def _check_rows(tables: list[Matrix]) -> None:
    counts = [table.shape[0] for table in tables]
    if len(set(counts)) > 1:
        listed = "; ".join(f"{count:,}" for count in counts)
        raise InputError(f"Every view must describe the same rows, and their numbers of rows are {listed}.")


def _each(name: str, given: Any, n_views: int) -> list[Any]:
    if not isinstance(given, list | tuple):
        return [given] * n_views
    if len(given) != n_views:
        raise InputError(f"{name} lists {len(given)} entries for {n_views} views. Give one, or one for each.")
    return list(given)


def _names(view: Any) -> tuple[str, ...] | None:
    return tuple(map(str, view.columns)) if hasattr(view, "columns") else None


def _check_columns(width: int, names: tuple[str, ...] | None, fitted: ViewInput) -> None:
    if width != fitted.width:
        raise InputError(f"It has {width} columns, and had {fitted.width} when the model was fitted.")
    if names and fitted.names and names != fitted.names:
        new, old = next(pair for pair in zip(names, fitted.names, strict=True) if pair[0] != pair[1])
        raise InputError(f"It has the column {new!r} where it had {old!r} when the model was fitted.")
