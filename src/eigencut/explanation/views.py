"""The user's data as it is described: any columns, in their own units, with nothing encoded or refused."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core.errors import InputError
from eigencut._core.parts import computed, is_dask
from eigencut.data.adapters import as_dataset, is_graph
from eigencut.data.adapters.anndata import annotations, is_anndata
from eigencut.data.cells import holds_counts
from eigencut.data.checks import check_table, is_from
from eigencut.data.dataset import Dataset
from eigencut.data.sources import Source, open_table
from eigencut.data.tables.frames import as_pandas, raw_table
from eigencut.data.tables.values import fold
from eigencut.geometry.record import record_of


@dataclass(frozen=True)
class View(Dataset):
    """X is described only where no table stands behind it, or where its columns have names of their own."""

    name: str = ""
    is_counts: bool = False  # Whether X holds cells' raw counts.
    is_file: bool = False
    names: list[str] | None = None  # Of X's columns.
    fetch: Callable[[np.ndarray], pd.DataFrame] | None = None  # Rows of a table that is not held whole.

    @property
    def describes_matrix(self) -> bool:
        is_bare = self.frame is None and self.fetch is None
        return self.X is not None and not self.is_graph and (is_bare or self.names is not None)

    @property
    def is_held(self) -> bool:
        return self.fetch is None and not (self.describes_matrix and isinstance(self.X, Source))


def views_of(model: Any, data: Any) -> list[View]:
    n = len(model.labels_)
    several = (
        hasattr(model, "weights_") and isinstance(data, list | tuple) and len(data) == len(model.weights_)
    )
    if not several:
        recipe = None if hasattr(model, "weights_") else record_of(model).inputs[0].table_recipe
        is_square = model.report_.n_columns is None or model.metric == "precomputed"
        return [replace(_view(data, n, is_square), encoder=recipe)]
    affinities = model.affinity if isinstance(model.affinity, list | tuple) else [model.affinity] * len(data)
    views: list[View] = []
    for part, affinity, fitted in zip(data, affinities, record_of(model).inputs, strict=True):
        view = _view(part, n, str(affinity).startswith("precomputed"))
        if view.X is None and view.frame is not None and (recipe := fitted.table_recipe):
            view = replace(view, encoder=recipe)
        views.append(replace(view, name=f"view {len(views) + 1}"))
    return views


def without_dropped(view: View, model: Any, asked: list[Any]) -> View:
    """The view without the columns that the user dropped from the fit, but for those `asked` for."""
    fitted = [view] if view.encoder or not hasattr(model, "weights_") else record_of(model).inputs
    recipes = [x.encoder for x in fitted if x.encoder and x.encoder.dropped(x.encoder.names)]
    if not recipes:
        return view

    def shown(frame: pd.DataFrame) -> pd.DataFrame:
        names = raw_table(pd.DataFrame(columns=frame.columns)).frame.columns  # As a recipe has them.
        dropped = {name for recipe in recipes for name in recipe.dropped(names)}
        return frame.loc[:, [x not in dropped or fold(x) in map(fold, asked) for x in names]]

    frame, fetch = view.frame, view.fetch
    return replace(
        view,
        frame=None if frame is None else shown(frame),
        fetch=None if fetch is None else lambda rows: shown(fetch(rows)),
    )


def _view(data: Any, n: int, is_network: bool) -> View:
    if is_dask(data) and hasattr(data, "columns"):
        import dask

        parts = data.to_delayed()
        sizes = np.array(computed(*map(dask.delayed(len), parts)))
        _check_length(sizes.sum(), n)
        return View(None, fetch=partial(_dask_rows, parts, sizes))
    view = _held(data, n, is_network)
    _check_length(len(view.frame) if view.frame is not None else view.X.shape[0], n)
    return view


def _held(data: Any, n: int, is_network: bool) -> View:
    if is_anndata(data):
        return cells_view(data)
    if is_graph(data):
        return _network(data)
    data = data.to_frame() if is_from(data, "polars", "Series") else data
    data = data if (frame := as_pandas(data)) is None else frame
    if isinstance(data, list | tuple | np.ndarray | pd.Index) and len(data) and np.ndim(data[0]) == 0:
        data = pd.Series(data, name="text" if isinstance(data[0], str) else "column 1")
    if isinstance(data, pd.Series):
        data = data.to_frame("text" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        ids = None if data.index.equals(pd.RangeIndex(len(data))) else _index_ids(data.index)
        if is_network and data.shape == (n, n):
            return View(check_table(data), ids, is_graph=True)
        return View(None, ids, frame=data)
    return View(X := _matrix(data), is_graph=is_network and X.shape == (n, n))


def _matrix(data: Any) -> Any:
    """Gaps are allowed, since averages leave them out."""
    if is_dask(data) or isinstance(data, np.memmap):
        return open_table(data)
    if not (sp.issparse(data) or hasattr(data, "__array__") or isinstance(data, list | tuple)):
        raise InputError(f"data must be a table, an array, a graph or an AnnData, not {type(data).__name__}.")
    return check_table(data, finite=False)


def _network(graph: Any) -> View:
    """The nodes' attributes are columns that were not clustered on."""
    if is_from(graph, "networkx", "Graph"):
        nodes, attributes = list(graph), pd.DataFrame([found for _, found in graph.nodes(data=True)])
    else:
        nodes = list(graph.vs["name"] if graph.is_named() else range(graph.vcount()))
        attributes = graph.get_vertex_dataframe().drop(columns="name", errors="ignore")
    frame = attributes if attributes.size else None
    return View(as_dataset(graph).X, pd.Series(nodes, name="node"), frame=frame, is_graph=True)


def cells_view(data: Any) -> View:
    """An AnnData is described by its genes, whichever of its representations was clustered."""
    ids = _index_ids(data.obs_names, "cell")
    if data.X is None:
        return View(None, ids, frame=annotations(data))
    X = data.X
    if data.isbacked:
        X = X.to_memory() if hasattr(X, "to_memory") else X[...]
    X = _matrix(X)
    is_counts = not isinstance(X, Source) and holds_counts(X)
    return View(X, ids, frame=annotations(data), names=list(map(str, data.var_names)), is_counts=is_counts)


def _index_ids(index: pd.Index, unnamed: str = "id") -> pd.Series:
    return pd.Series(index.to_flat_index(), name=unnamed if index.name is None else str(index.name))


def _dask_rows(parts: list[Any], sizes: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
    ends = np.cumsum(sizes)
    wanted = np.split(rows, np.searchsorted(rows, ends[:-1]))
    taken = (
        part.take(x - first) for part, x, first in zip(parts, wanted, ends - sizes, strict=True) if len(x)
    )
    return pd.concat(computed(*taken))


def _check_length(given: int, fitted: int) -> None:
    if given != fitted:
        raise InputError(
            f"data has {given:,} rows, and the model was fitted on {fitted:,}. "
            "Give the same rows, in the same order."
        )
