"""From a user's file to the matrix that is clustered, with its ids and an account of what was done."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut import progress
from eigencut.errors import InputError
from eigencut.io import cells, units
from eigencut.io.arrays import read_array
from eigencut.io.columns import ColumnOptions, find_id, prepare
from eigencut.io.graph_files import read_edges, read_matrix_market
from eigencut.io.layout import ReadOptions, column_names, is_id_name
from eigencut.io.preparation import Preparation
from eigencut.io.reading import decoding, file_kind, naming, read_table
from eigencut.io.table import KeepsText, Table, find_columns, matches

# An array in mixed units is scaled, which takes a copy, only up to this many values unless the user asks.
_MOST_VALUES_COPIED = 20_000_000


@dataclass(frozen=True)
class Dataset:
    X: Any  # An array, perhaps memory-mapped, or a sparse matrix.
    ids: pd.Series | None = None  # Text as typed, named after its column.
    preparation: Preparation | None = None  # None if X is the file's own matrix.
    frame: pd.DataFrame | None = None  # Every column as it was read.
    is_graph: bool = False
    notes: list[str] = field(default_factory=list)


def read_dataset(
    path: Path,
    reading: ReadOptions | None = None,
    columns: ColumnOptions | None = None,
    *,
    graph: bool = False,
) -> Dataset:
    """Read rows to fit. With `graph`, a table is an edge list and a matrix holds the edges' weights."""
    reading, columns, kind = reading or ReadOptions(), columns or ColumnOptions(), file_kind(path)
    with progress.recording() as journal, progress.stage(f"reading {path.name}"), naming(path):
        if kind in ("array", "matrix market"):
            matrix = _read_matrix(path, kind)
            is_graph = graph or (kind == "matrix market" and matrix.shape[0] == matrix.shape[1])
            if is_graph and not graph:
                progress.choice("Took the square matrix as a graph's weights.")
            dataset = Dataset(matrix, is_graph=True) if is_graph else _from_matrix(matrix, columns)
        elif graph:
            weights, nodes = read_edges(path, reading, columns.columns)
            dataset = Dataset(weights, nodes, is_graph=True)
        else:
            keeps_text = _keeps_text(
                [columns.id, *(p for c in columns.categories for p in (c, *c.split(",")))]
            )
            dataset = _from_table(read_table(path, reading, keeps_text), columns)
    return replace(dataset, notes=journal.choices)


def read_new_rows(
    path: Path,
    reading: ReadOptions,
    preparation: Preparation | None,
    id: str | None,
    missing: tuple[str, ...] = (),
) -> Dataset:
    """Read rows to predict, and prepare them as the fitted ones were."""
    kind = file_kind(path)
    with progress.recording() as journal, progress.stage(f"reading {path.name}"), naming(path):
        if kind in ("array", "matrix market"):
            if id is not None:
                raise InputError("An array has no id column, so --id does not apply.")
            matrix = _read_matrix(path, kind)
            return Dataset(preparation(matrix) if preparation else matrix, notes=journal.choices)
        kept = [id]
        if preparation:
            kept += [preparation.id, *(c.name for c in preparation.columns if c.kind == "category")]
        table = read_table(path, reading, _keeps_text(kept))
        if preparation and reading.header is None and _misjudged_header(table, preparation):
            journal.choices.clear()
            table = read_table(path, replace(reading, header=not table.has_header), _keeps_text(kept))
        frame = table.frame
        if preparation is None:  # Fitted on a bare matrix: every column but the ids counts, as it stands.
            name = find_id(table, id, set())
            X = Preparation.plain([other for other in frame.columns if other != name]).apply(table)
        else:
            X = preparation.with_missing(missing).apply(table)
            frame = frame if id else preparation.aligned(table)
            name = preparation.id
            if id or name not in frame.columns:
                name = find_id(
                    replace(table, frame=frame), id, {column.name for column in preparation.columns}
                )
        return Dataset(X, _ids(frame, name), preparation, frame, notes=journal.choices)


def column_values(dataset: Dataset, wanted: str, option: str) -> pd.Series:
    """One column of the file as text, such as known labels."""
    if dataset.frame is None:
        raise InputError(f"{option} names a column, and this file has no named columns.")
    return _as_text(dataset.frame[find_columns(wanted, list(dataset.frame.columns), option)[0]])


def _misjudged_header(table: Table, fitted: Preparation) -> bool:
    """A few new rows say little about their header, but the fitted table's names and categories do."""
    if table.has_header:
        known = {name for column in fitted.columns for name in column.categories}
        names = set(map(cells.fold, table.frame.columns))
        return bool(names & known) and not names & set(map(cells.fold, fitted.names))
    first = {cells.fold(cells.as_text(cell)) for cell in table.frame.iloc[0]}
    return all(cells.fold(column.name) in first for column in fitted.columns)


def _keeps_text(wanted: list[str | None]) -> KeepsText:
    return lambda name, position: is_id_name(name) or any(w and matches(w, name, position) for w in wanted)


def _read_matrix(path: Path, kind: str) -> Any:
    with decoding(path, "a file that NumPy or SciPy wrote" if kind == "array" else "Matrix Market"):
        return read_array(path) if kind == "array" else read_matrix_market(path)


def _from_table(table: Table, options: ColumnOptions) -> Dataset:
    if {"source", "target"} <= set(map(cells.fold, table.frame.columns[:3])):
        progress.finding(
            "The columns look like an edge list's. To cluster the nodes, add --edges.", warn=True
        )
    X, preparation = prepare(table, options)
    ids = _ids(table.frame, preparation.id)
    if ids is not None and (repeats := ids[ids.duplicated()]).size:
        progress.choice(
            f"Some ids come more than once, such as {cells.quoted(repeats.iloc[0])}. Every row is kept."
        )
    return Dataset(X, ids, preparation, table.frame)


def _from_matrix(matrix: Any, options: ColumnOptions) -> Dataset:
    """The matrix itself, unless its columns need what a table's get."""
    asked = replace(options, scale=options.scale or None) != ColumnOptions()
    if sp.issparse(matrix):
        if asked:
            raise InputError("A sparse matrix is clustered as it is, so options about columns do not apply.")
        return Dataset(matrix)
    n, width = matrix.shape
    if not asked:
        if options.scale is False:
            return Dataset(matrix)
        sample = np.asarray(matrix[units.sample_rows(n, 4 * width)], np.float64)
        if not np.isfinite(sample).all() or units.share_a_unit(sample, None):
            return Dataset(matrix)
        if n * width > _MOST_VALUES_COPIED:
            progress.finding(
                "The columns seem to be in different units. --scale evens them, in a copy.", warn=True
            )
            return Dataset(matrix)
    names = column_names(None, width)
    frame = pd.DataFrame(np.asarray(matrix), pd.RangeIndex(1, n + 1), names, copy=False)
    return _from_table(Table(frame, has_header=False), options)


def _ids(frame: pd.DataFrame, name: str | None) -> pd.Series | None:
    if name is None:
        return None
    return _as_text(frame[name]).rename("id" if name.startswith("column ") else name)


def _as_text(column: pd.Series) -> pd.Series:
    texts = [cell if type(cell) is str else cells.as_text(cell) for cell in column.tolist()]
    return pd.Series(texts, dtype=object, name=column.name)
