"""Several files about the same rows, brought into one order."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core.errors import InputError
from eigencut.data.dataset import Dataset, as_texts
from eigencut.data.sources import Source
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.table import find_columns
from eigencut.data.tables.values import fold, quoted
from eigencut.io.dataset import read_dataset
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.reading import CELLS, MATRICES, file_kind


def read_views(
    paths: list[Path], reading: ReadOptions, columns: ColumnOptions, graph: bool, stream: bool = True
) -> list[Dataset]:
    """One dataset a file, in the row order of the first that has ids. Without ids, rows match by position."""
    if len(paths) == 1:
        return [read_dataset(paths[0], reading, columns, graph=graph, stream=stream)]
    if reading.bipartite:
        raise InputError("--bipartite takes one file.")
    for_tables, for_arrays = (
        replace(columns, shared=True),
        ColumnOptions(scale=columns.scale, metric=columns.metric),
    )
    views = [
        read_dataset(
            path, reading, for_arrays if file_kind(path) in (*MATRICES, *CELLS) else for_tables, graph=graph
        )
        for path in paths
    ]
    names = [name for view in views if view.frame is not None for name in view.frame.columns]
    are_graphs = any(view.is_graph for view in views)
    for option in () if are_graphs else ("columns", "keep", "drop", "categories", "log", "text"):
        for word in getattr(columns, option) or ():
            find_columns(word, names, option)
    if len({view.is_graph for view in views}) > 1:
        raise InputError("Some of these files are graphs and some are tables. Give files of one kind.")
    for place, view in enumerate(views):
        if view.cells and view.frame is not None:  # The cells' annotations, which no recipe has seen.
            dropped = for_tables.named("drop", list(view.frame.columns))
            views[place] = replace(view, frame=view.frame.drop(columns=list(dropped)))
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
    if named:
        views = [
            view if view.ids is None else _in_order(view, path, *named[0])
            for path, view in zip(paths, views, strict=True)
        ]
    # The tables that have no ids follow those that do, or else the first.
    leaders = sorted(range(len(views)), key=lambda place: views[place].ids is None)
    for rank, place in enumerate(leaders):
        if views[place].ids is None:
            views[place] = _by_dropped_ids(views[place], [views[other] for other in leaders[:rank]])
    return [replace(view, ids=named[0][1]) for view in views] if named else views


def _by_dropped_ids(view: Dataset, leaders: list[Dataset]) -> Dataset:
    """Ids that were dropped, to keep them out of the output, still say which rows belong together."""
    for own in _dropped_ids(view):
        for ids in (ids for leader in leaders for ids in _dropped_ids(leader)):
            if ids.name == own.name and (rows := own.get_indexer(ids)).min() >= 0:
                return _reordered(view, rows, "Matched the rows to the other files' by a dropped column.")
    return view


def _dropped_ids(view: Dataset) -> list[pd.Index]:
    if view.frame is None or view.encoder is None:
        return []
    columns = (as_texts(view.frame[name]) for name in view.encoder.dropped(view.frame.columns))
    return [pd.Index(column, name=fold(column.name)) for column in columns if column.is_unique]


def _on_nodes(view: Dataset, nodes: pd.Series) -> Dataset:
    numbers, edges = pd.Index(nodes).get_indexer(view.ids), view.X.tocoo()
    weights = sp.csr_array((edges.data, (numbers[edges.row], numbers[edges.col])), shape=(len(nodes),) * 2)
    return replace(view, X=weights, ids=nodes, typed_ids=None, frame=None)


def _in_order(view: Dataset, path: Path, first_path: Path, ids: pd.Series) -> Dataset:
    assert view.ids is not None
    if view.ids.equals(ids):
        return view
    if view.ids.duplicated().any() or ids.duplicated().any():
        raise InputError(f"The rows of {path} and {first_path} cannot be matched, since some ids repeat.")
    rows = pd.Index(view.ids).get_indexer(ids)
    if (rows < 0).any():
        absent = quoted(ids.iloc[np.argmax(rows < 0)])
        raise InputError(f"The id {absent} of {first_path} is not in the column {view.ids.name!r} of {path}.")
    return _reordered(view, rows, f"Matched the rows to those of {first_path.name} by their ids.")


def _reordered(view: Dataset, rows: np.ndarray, note: str) -> Dataset:
    frame = None if view.frame is None else view.frame.iloc[rows]
    X = view.take(rows) if isinstance(view.X, Source) else view.X[rows]
    return replace(view, X=X, frame=frame, notes=[*view.notes, note], typed_ids=None, genes=None)
