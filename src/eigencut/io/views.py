"""Several files about the same rows, brought into one order."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core.errors import InputError
from eigencut.data.dataset import Dataset
from eigencut.data.sources import Source
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.table import find_columns
from eigencut.data.tables.values import quoted
from eigencut.io.dataset import read_dataset
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.reading import CELLS, MATRICES, file_kind


def read_views(paths: list[Path], reading: ReadOptions, columns: ColumnOptions, graph: bool) -> list[Dataset]:
    """One dataset a file, in the row order of the first that has ids. Without ids, rows match by position."""
    if len(paths) == 1:
        return [read_dataset(paths[0], reading, columns, graph=graph, stream=True)]
    if reading.bipartite:
        raise InputError("--bipartite takes one file.")
    for_tables, for_arrays = replace(columns, shared=True), ColumnOptions(scale=columns.scale)
    views = [
        read_dataset(
            path, reading, for_arrays if file_kind(path) in (*MATRICES, *CELLS) else for_tables, graph=graph
        )
        for path in paths
    ]
    names = [name for view in views if view.frame is not None for name in view.frame.columns]
    for option in () if graph else ("columns", "keep", "drop", "categories", "log", "text"):
        for word in getattr(columns, option) or ():
            find_columns(word, names, option)
    if len({view.is_graph for view in views}) > 1:
        raise InputError("Some of these files are graphs and some are tables. Give files of one kind.")
    return matched(paths, views)


def matched(paths: list[Path], views: list[Dataset]) -> list[Dataset]:
    """The views with their rows in one order."""
    named = [(path, view.ids) for path, view in zip(paths, views, strict=True) if view.ids is not None]
    if views[0].is_graph and len(named) == len(views):
        nodes = pd.concat([ids for _, ids in named]).drop_duplicates(ignore_index=True)
        return [_on_nodes(view, nodes) for view in views]
    for path, view in zip(paths, views, strict=True):
        if view.X.shape[0] != views[0].X.shape[0]:
            raise InputError(
                f"Several files are views of the same rows, but {paths[0]} has {views[0].X.shape[0]:,} rows "
                f"and {path} has {view.X.shape[0]:,}."
            )
    return (
        [_in_order(view, path, *named[0]) for path, view in zip(paths, views, strict=True)]
        if named
        else views
    )


def _on_nodes(view: Dataset, nodes: pd.Series) -> Dataset:
    numbers, edges = pd.Index(nodes).get_indexer(view.ids), view.X.tocoo()
    weights = sp.csr_array((edges.data, (numbers[edges.row], numbers[edges.col])), shape=(len(nodes),) * 2)
    return replace(view, X=weights, ids=nodes, typed_ids=None, frame=None)


def _in_order(view: Dataset, path: Path, first_path: Path, ids: pd.Series) -> Dataset:
    if view.ids is None or view.ids.equals(ids):
        return replace(view, ids=ids)
    if view.ids.duplicated().any() or ids.duplicated().any():
        raise InputError(f"The rows of {path} and {first_path} cannot be matched, since some ids repeat.")
    rows = pd.Index(view.ids).get_indexer(ids)
    if (rows < 0).any():
        absent = quoted(ids.iloc[np.argmax(rows < 0)])
        raise InputError(f"The id {absent} of {first_path} is not in the column {view.ids.name!r} of {path}.")
    notes = [*view.notes, f"Matched the rows to those of {first_path.name} by their ids."]
    frame = None if view.frame is None else view.frame.iloc[rows]
    X = view.take(rows) if isinstance(view.X, Source) else view.X[rows]
    return replace(view, X=X, ids=ids, frame=frame, notes=notes, typed_ids=None, genes=None)
