"""From a user's file to the matrix that is clustered, with its ids and an account of what was done."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.dataset import Dataset, as_ids, as_texts, table_dataset
from eigencut.data.tables import units
from eigencut.data.tables.columns import ColumnOptions, find_id
from eigencut.data.tables.recipe import Recipe, with_lists_spread
from eigencut.data.tables.table import KeepsText, RawTable, column_names, find_columns, is_id_name, matches
from eigencut.data.tables.values import as_text, fold
from eigencut.io.arrays import read_array
from eigencut.io.graph_files import read_edges, read_matrix_market
from eigencut.io.tables import streamed
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.reading import decoding, file_kind, naming, read_table

_RUNS = 50


def read_dataset(
    path: Path,
    reading: ReadOptions | None = None,
    columns: ColumnOptions | None = None,
    *,
    graph: bool = False,
    stream: bool = False,
) -> Dataset:
    """Read rows to fit.

    With `graph`, a table is an edge list and a matrix holds the edges' weights. With `stream`, a large file
    may come as a Source.
    """
    reading, columns, kind = reading or ReadOptions(), columns or ColumnOptions(), file_kind(path)
    with progress.recording() as journal, progress.stage(f"reading {path.name}"), naming(path):
        if kind in ("array", "matrix market"):
            matrix = _read_matrix(path, kind)
            is_graph = graph or (kind == "matrix market" and matrix.shape[0] == matrix.shape[1])
            if is_graph and not graph:
                progress.choice("Took the square matrix as a graph's weights.")
            dataset = Dataset(matrix, is_graph=True) if is_graph else _from_matrix(matrix, columns, stream)
        elif graph:
            weights, nodes = read_edges(path, reading, columns.columns)
            dataset = Dataset(weights, nodes, is_graph=True)
        elif stream and (large := _large_parquet(path, reading)):
            encoder = Recipe.fit_transform(large.sample, columns)[1]
            ids = as_ids(large.column(encoder.id)) if encoder.id else None
            dataset = Dataset(large.rows(encoder), ids, encoder)
        else:
            categories = [part for word in columns.categories for part in (word, *word.split(","))]
            dataset = _from_table(read_table(path, reading, _keeps_text([columns.id, *categories])), columns)
    return replace(dataset, notes=journal.choices)


def read_new_rows(path: Path, reading: ReadOptions, encoder: Recipe | None, id: str | None) -> Dataset:
    """Read rows to predict, and prepare them as the fitted ones were."""
    kind = file_kind(path)
    with progress.recording() as journal, progress.stage(f"reading {path.name}"), naming(path):
        if kind in ("array", "matrix market"):
            if id is not None:
                raise InputError("An array has no id column, so --id does not apply.")
            X = _read_matrix(path, kind)
            if encoder:
                X = streamed.prepared_array(X, encoder) if _is_large(X) else encoder(X)
            return Dataset(X, notes=journal.choices)
        large = _large_parquet(path, reading)
        table = large.sample if large else _read_like(path, reading, encoder, id)
        table = encoder.spread(table) if encoder else with_lists_spread(table, ColumnOptions())
        names = list(table.frame.columns)
        if encoder is None:  # Fitted on a bare matrix: every column but the ids counts, as it stands.
            id_name = find_id(table, id, set())
            encoder = Recipe.plain([name for name in names if name != id_name])
        else:
            spelling = dict(zip(encoder.aligned(table).columns, names, strict=True))
            id_name = None if id else spelling.get(encoder.id)
            id_name = id_name or find_id(table, id, {spelling[column.name] for column in encoder.columns})
        ids = as_ids(large.column(id_name) if large else table.frame[id_name]) if id_name else None
        if large:
            return Dataset(large.rows(encoder), ids, encoder, notes=journal.choices)
        return Dataset(encoder.transform(table), ids, encoder, table.frame, notes=journal.choices)


def column_values(dataset: Dataset, wanted: str, option: str) -> pd.Series:
    """One column of the file as text, such as known labels."""
    if dataset.frame is None:
        raise InputError(f"{option} names a column, and this file has no named columns.")
    return as_texts(dataset.frame[find_columns(wanted, list(dataset.frame.columns), option)[0]])


def _large_parquet(path: Path, reading: ReadOptions) -> streamed.LargeParquet | None:
    if file_kind(path) != "parquet":
        return None
    with decoding(path, "Parquet"):
        return streamed.LargeParquet(path, reading) if streamed.is_large_parquet(path) else None


def _is_large(matrix: Any) -> bool:
    return not sp.issparse(matrix) and matrix.size >= streamed.LARGE_VALUES


def _read_like(path: Path, reading: ReadOptions, fitted: Recipe | None, id: str | None) -> RawTable:
    if fitted is None:
        return read_table(path, reading, _keeps_text([id]))
    keeps_text = _keeps_text([id, fitted.id, *(c.name for c in fitted.columns if c.kind == "category")])
    with progress.recording() as attempt:
        table = read_table(path, reading, keeps_text)
    if reading.header is None and _misjudged_header(table, fitted):
        return read_table(path, replace(reading, header=not table.has_header), keeps_text)
    for note in attempt.choices:
        progress.choice(note)
    return table


def _misjudged_header(table: RawTable, fitted: Recipe) -> bool:
    """A few new rows say little about their header, but the fitted table's names and categories do."""
    if table.has_header:
        known = {name for column in fitted.columns for name in column.categories}
        names = set(map(fold, table.frame.columns))
        return bool(names & known) and not names & set(map(fold, fitted.names))
    first = {fold(as_text(cell)) for cell in table.frame.iloc[0]}
    return all(fold(column.name) in first for column in fitted.columns)


def _keeps_text(wanted: list[str | None]) -> KeepsText:
    return lambda name, position: is_id_name(name) or any(w and matches(w, name, position) for w in wanted)


def _read_matrix(path: Path, kind: str) -> Any:
    with decoding(path, "a file that NumPy or SciPy wrote" if kind == "array" else "Matrix Market"):
        return read_array(path) if kind == "array" else read_matrix_market(path)


def _from_table(table: RawTable, options: ColumnOptions) -> Dataset:
    if {"source", "target"} <= set(map(fold, table.frame.columns[:3])):
        progress.finding(
            "The columns look like an edge list's. To cluster the nodes, add --edges.", warn=True
        )
    table = with_lists_spread(table, options)
    return table_dataset(*Recipe.fit_transform(table, options), table)


def _from_matrix(matrix: Any, options: ColumnOptions, stream: bool) -> Dataset:
    """The matrix itself, unless its columns need what a table's get."""
    asked = replace(options, scale=options.scale or None) != ColumnOptions()
    if sp.issparse(matrix):
        if asked:
            raise InputError("A sparse matrix is clustered as it is, so options about columns do not apply.")
        return Dataset(matrix)
    width = matrix.shape[1]
    if options.scale is False and not asked:
        return Dataset(matrix)
    sample = _sample(matrix)
    if not asked and (not np.isfinite(sample).all() or units.share_a_unit(sample, None)):
        return Dataset(matrix)

    def as_table(rows: np.ndarray) -> RawTable:
        frame = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), column_names(None, width), copy=False)
        return RawTable(frame, has_header=False)

    if not (stream and _is_large(matrix)):
        return _from_table(as_table(np.asarray(matrix)), options)
    streamed.note_sample(len(sample))
    encoder = Recipe.fit_transform(as_table(sample), options)[1]
    ids = as_ids(pd.Series(matrix[:, encoder.names.index(encoder.id)], name="id")) if encoder.id else None
    return Dataset(streamed.prepared_array(matrix, encoder), ids, encoder)


def _sample(matrix: np.ndarray) -> np.ndarray:
    """Rows from all over the array. They come in runs, so that few pages of a mapped file are read."""
    n, width = matrix.shape
    run = max(5_000, 1_000_000 // width) // _RUNS
    starts = np.linspace(0, n - run, _RUNS, dtype=int)
    runs = [matrix] if n <= run * _RUNS else [matrix[start : start + run] for start in starts]
    return np.concatenate(runs, dtype=np.float64)
