"""What the estimators share, on the way in and out. Fitting a `Dataset` imports no scikit-learn."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from inspect import signature
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from eigencut._core.blocks import threads
from eigencut._core.device import on_device
from eigencut._core.errors import InputError
from eigencut._core.parts import is_dask, look_up
from eigencut._core.run import running
from eigencut.cluster.details import links
from eigencut.cluster.plan import PRECOMPUTED, Settings
from eigencut.cluster.results import Clustering, FitState
from eigencut.cluster.spectrum import LEADING
from eigencut.data.adapters import as_dataset, new_rows
from eigencut.data.cells import CellRecipe
from eigencut.data.checks import Matrix
from eigencut.data.dataset import Dataset
from eigencut.data.distances import as_distances
from eigencut.data.inputs import ViewInput
from eigencut.data.sources import header, open_table
from eigencut.data.tables.frames import as_pandas
from eigencut.data.tables.recipe import Recipe
from eigencut.data.texts.coders import Sentences, Words
from eigencut.geometry.prediction import Predictor
from eigencut.geometry.record import FitRecord

if TYPE_CHECKING:
    from eigencut.data.tables.encoder import TableEncoder
    from eigencut.data.texts.encoder import TextEncoder

OLDER = "This model has no {}: its file is from an older eigencut. Fit it again to get them."


class SpectralEstimator:
    affinity: Any
    device: Any
    encoder: Any
    metric: Any
    n_jobs: int | None
    verbose: bool
    #: Turn a raw table, or cells, into the numbers that were fitted.
    _encoder: Recipe | None = None
    _cells: CellRecipe | None = None

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(self)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A call that fails, or is interrupted, leaves the model as it was."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        with self._all_or_nothing(), running(self.n_jobs, self.verbose), on_device(self.device):
            yield

    def _parameters(self) -> dict[str, Any]:
        names = (name for name, x in signature(type(self)).parameters.items() if x.kind != x.VAR_KEYWORD)
        return {name: getattr(self, name) for name in sorted(names)}

    def _settings(self, **overrides: Any) -> Settings:
        given = self._parameters() | overrides
        return Settings(
            **{field.name: given[field.name] for field in fields(Settings) if field.name in given}
        )

    def _fitted_table(self, data: Any, affinity: Any) -> tuple[Matrix, Any, Dataset]:
        """The numbers to fit, the affinity that they call for, and all that was read."""
        data = data if (frame := as_pandas(data)) is None else frame
        dataset = read_input(data, self.encoder, affinity, self.metric)
        table = open_table(dataset.X) if dataset is data or dataset.is_graph else dataset.X
        if dataset is data:
            self._set_columns(table.shape[1], None)
        elif dataset.encoder is not None:
            names = list(getattr(data, "columns", dataset.encoder.names))
            named = dataset.encoder.has_header and all(isinstance(name, str) for name in names)
            self._set_columns(len(names), names if named else None)
        else:
            is_frame = dataset.frame is not None and dataset.cells is None
            is_named = is_dask(data) or (self.metric == "precomputed" and frame is not None)
            raw = dataset.frame if is_frame else data if is_named else table
            self._check_columns(header(raw, table), reset=True)
        self._encoder, self._cells = dataset.encoder, dataset.cells
        return table, affinity_for(dataset, affinity), dataset

    def _check_columns(self, table: Any, reset: bool) -> None:
        from sklearn.utils.validation import validate_data

        validate_data(self, table, skip_check_array=True, reset=reset)

    def _set_columns(self, count: int, names: list[str] | None) -> None:
        self.n_features_in_ = count
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)

    def _new_table(self, data: Any) -> Matrix:
        self._check_fitted()
        try:
            if isinstance(data, Dataset):
                # A recipe made these rows, and has matched their columns.
                if self._encoder or self._cells or hasattr(self, "feature_names_in_"):
                    return open_table(data.X)
                data = data.X
            if self._encoder or self._cells:
                with on_device(getattr(self.encoder, "device", None)):
                    return new_rows(data, self._encoder or self._cells)
            data = data if (frame := as_pandas(data)) is None else frame
            if hasattr(data, "columns"):
                # A wrong name explains more than the wrong value under it.
                self._check_columns(header(data), reset=False)
                return open_table(data)
            table = new_rows(data, None)
            if table.shape[1] != self.n_features_in_ or hasattr(self, "feature_names_in_"):
                self._check_columns(header(table), reset=False)  # It objects.
            return table
        except ValueError as error:
            raise InputError(str(error)) from None

    @property
    def encoder_(self) -> "TableEncoder | TextEncoder | None":
        """The fitted `TableEncoder` or `TextEncoder`, or None if the rows were taken as they are."""
        from sklearn.base import clone

        from eigencut.data.tables.encoder import TableEncoder
        from eigencut.data.texts.encoder import TextEncoder

        self._check_fitted()
        if self._encoder is None:
            return None
        if isinstance(coder := self._encoder.coder, Sentences | Words):
            texts = TextEncoder(coder.model, n_components=getattr(self.encoder, "n_components", "auto"))
            texts._recipe = self._encoder
            return texts
        encoder = clone(self.encoder) if isinstance(self.encoder, TableEncoder) else TableEncoder()
        return encoder._adopt(self._encoder, list(getattr(self, "feature_names_in_", self._encoder.names)))


def read_input(data: Any, encoder: Any, affinity: Any, metric: Any = None) -> Dataset:
    """What `fit` makes of X. A precomputed matrix is never encoded."""
    if isinstance(affinity, str) and affinity in PRECOMPUTED:
        encoder, metric = None, metric if getattr(data, "distances", None) is not None else None
    if metric == "precomputed":
        return as_distances(data)
    return as_dataset(data, encoder, metric)


def affinity_for(dataset: Dataset, affinity: Any) -> Any:
    """A graph needs no `affinity="precomputed"`."""
    if dataset.is_graph and not (isinstance(affinity, str) and affinity in ("auto", *PRECOMPUTED)):
        raise InputError(f"X is a graph, so it has its own weights. Leave out affinity={affinity!r}.")
    return PRECOMPUTED[0] if dataset.is_graph and affinity == "auto" else affinity


class Clusterer(SpectralEstimator):
    """The fitted attributes of a clustering."""

    @property
    def embedding_(self) -> np.ndarray:
        clustering = self._completed()
        vectors, row_to_node = clustering.extended(clustering.vectors), clustering.row_to_node
        return vectors if row_to_node is None else look_up(vectors, row_to_node)

    @property
    def eigenvalues_(self) -> np.ndarray:
        return self._completed().eigenvalues

    @property
    def alternatives_(self) -> pd.DataFrame:
        """The chosen clustering and its runners-up, best first."""
        self._check_fitted()
        if (found := self._clustering.alternatives) is None:
            raise AttributeError(OLDER.format("alternatives"))
        return pd.DataFrame(found).astype({"score": float})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __eigencut_fit__(self) -> FitRecord:
        self._check_fitted()
        clustering = self._clustering
        return FitRecord(
            inputs=self._inputs(),
            n_nodes=clustering.n_nodes,
            row_to_node=clustering.row_to_node,
            nodes=None if self._state is None or clustering.added else self._state.nodes,
            predictor=clustering.predictor,
            eigenvalues=clustering.eigenvalues,
            leading_vectors=lambda: clustering.extended(clustering.solved(LEADING).vectors),
            weights=clustering.weights,
            graph=graph.tocsr if self._state and (graph := links(clustering, self._state)) else None,
        )

    def _inputs(self) -> tuple[ViewInput, ...]:
        names = tuple(map(str, self.feature_names_in_)) if hasattr(self, "feature_names_in_") else None
        width = self._encoder.n_features if self._encoder else int(self.n_features_in_)
        return (ViewInput(width, names, self._encoder, self._cells),)

    def _adopt(self, clustering: Clustering, state: FitState | None = None) -> Self:
        """Become the fitted model that `clustering` describes."""
        self._clustering, self._state = clustering, state
        self.labels_ = clustering.public_labels.copy()  # The user may edit it.
        self.n_clusters_ = clustering.n_clusters
        self.objective_history_, self.report_ = clustering.objective, clustering.report
        return self

    def _completed(self) -> Clustering:
        self._check_fitted()
        with running(self.n_jobs):
            return self._clustering.solved()

    def _predictor(self) -> Predictor:
        self._check_fitted()
        if self._clustering.predictor is None:
            raise no_new_rows()
        return self._clustering.predictor


def strengths_of(model: Clusterer, X: Any) -> np.ndarray:
    """The largest entry in each row of `predict_proba`, without that table."""
    with threads(model.n_jobs), on_device(model.device):
        return model._predictor().strengths(model._new_table(X))


def no_new_rows() -> InputError:
    return InputError("This model was fitted on a precomputed graph or a grid, so it cannot place new rows.")
