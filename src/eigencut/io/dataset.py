"""From a user's file to the matrix that is clustered, with its ids and an account of what was done."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.adapters import anndata
from eigencut.data.cells import CellRecipe, Genes, counts_genes
from eigencut.data.dataset import (
    Dataset,
    as_ids,
    as_texts,
    basket_dataset,
    cell_dataset,
    named_by,
    table_dataset,
)
from eigencut.data.distances import distance_dataset
from eigencut.data.networks import two_sided
from eigencut.data.tables import units
from eigencut.data.tables.baskets import Baskets, basket_columns, may_list_baskets
from eigencut.data.tables.columns import ColumnOptions, find_id
from eigencut.data.tables.recipe import Recipe, with_lists_spread
from eigencut.data.tables.table import KeepsText, RawTable, column_names, find_columns, is_id_name, matches
from eigencut.data.tables.values import as_text, fold, parse_numbers, place
from eigencut.data.texts.reading import takes_texts, text_dataset
from eigencut.io import cell_files, grids
from eigencut.io.arrays import read_array
from eigencut.io.graph_files import is_edge_list, read_edges, read_matrix_market
from eigencut.io.network_files import read_network
from eigencut.io.tables import streamed
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.reading import (
    CELLS,
    MATRICES,
    NETWORKS,
    TABLES,
    decoding,
    file_kind,
    naming,
    read_table,
)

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
        _check_form(kind, reading, graph)
        kind = kind if graph else _as_cells(path, kind, reading)
        if columns.embed is not None:
            if kind not in TABLES or graph or reading.bipartite or reading.distances or reading.transpose:
                raise InputError("--embed needs a table with a column of texts.")
            dataset = text_dataset(_read_texts(path, reading, columns.embed, columns.id), columns)
        elif kind in NETWORKS:
            dataset = read_network(path, kind, reading.encoding, columns)
        elif kind in CELLS:
            dataset = _from_cells(path, kind, reading, columns)
        elif kind in MATRICES:
            dataset = _from_matrix_file(path, kind, reading, columns, graph, stream)
        elif graph or reading.bipartite:
            dataset = read_edges(path, reading, columns.columns)
        elif reading.distances:
            dataset = _from_distances(path, reading)
        elif reading.transpose:
            dataset = _from_turned(*grids.transposed(read_table(path, reading, _keeps_text([])), columns))
        elif stream and columns.metric != "jaccard" and (large := streamed.large_parquet(path, reading)):
            encoder = Recipe.fit_transform(with_lists_spread(large.sample, columns), columns)[1]
            dataset = Dataset(large.rows(encoder), encoder=encoder)
            dataset = named_by(dataset, large.column(encoder.id)) if encoder.id else dataset
        else:
            dataset = _from_table_file(path, reading, columns)
        if columns.drop and dataset.is_graph and kind not in NETWORKS:
            raise InputError("--drop: it does not apply to a graph. In an edge list, choose with --columns.")
    return replace(dataset, notes=journal.choices)


def read_new_rows(
    path: Path, reading: ReadOptions, recipe: Recipe | CellRecipe | None, id: str | None
) -> Dataset:
    """Read rows to predict, and prepare them as the fitted ones were."""
    kind = file_kind(path)
    with progress.recording() as journal, progress.stage(f"reading {path.name}"), naming(path):
        _check_form(kind, reading, False)
        if kind in NETWORKS:
            raise InputError("A model cannot place the nodes of a graph. Cluster that graph.")
        if id is not None and kind not in TABLES:
            raise InputError("This file has no id column, so --id does not apply.")
        if isinstance(recipe, CellRecipe):
            dataset = _new_cells(path, _as_cells(path, kind, reading), reading, recipe, id)
        elif kind in CELLS:
            raise InputError("The model was not fitted on single cells. Give rows like those that it was.")
        elif kind in MATRICES:
            if takes_texts(recipe):
                raise InputError("The model was fitted on texts. Give a table with a column of them.")
            X = _read_matrix(path, kind, reading)
            if recipe:
                X = streamed.prepared_array(X, recipe) if _is_large(X) else recipe(X)
            dataset = Dataset(X)
        else:
            dataset = _new_table(path, reading, recipe, id)
    return replace(dataset, notes=journal.choices)


def column_values(dataset: Dataset, wanted: str, option: str) -> pd.Series:
    """One column of the file as text, such as known labels."""
    if dataset.frame is None:
        raise InputError(f"{option} names a column, and this file has no named columns.")
    return as_texts(dataset.frame[find_columns(wanted, list(dataset.frame.columns), option)[0]])


def row_weights(dataset: Dataset, wanted: str | None, reading: ReadOptions) -> np.ndarray | None:
    """The column that --weight names."""
    if wanted is None:
        return None
    if dataset.is_graph:
        raise InputError("--weight is for a table's rows. Name the edges' weight as the third of --columns.")
    if dataset.frame is None:
        raise InputError("--weight names a column, and this file has no named columns.")
    typed = dataset.frame[find_columns(wanted, list(dataset.frame.columns), "weight")[0]]
    weights = parse_numbers(typed, reading.decimal).values
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise InputError(f"--weight: {place(typed, row)} is not a number of at least 0.")
    return weights


def _check_form(kind: str, reading: ReadOptions, graph: bool) -> None:
    plain = (*TABLES, *MATRICES)
    flags = {
        "--edges": (graph, (*plain, *NETWORKS)),
        "--bipartite": (reading.bipartite, plain),
        "--distances": (reading.distances, plain),
        "--transpose": (reading.transpose, plain),
        "--use-rep": (reading.use_rep, ("AnnData",)),
    }
    given = [flag for flag, (value, _) in flags.items() if value]
    for flag in given:
        if kind not in flags[flag][1]:
            raise InputError(f"{flag} does not apply to this kind of file ({kind}).")
    if len(given) > 1 and (len(given) > 2 or not graph or reading.transpose):
        raise InputError(f"{given[-2]} and {given[-1]} cannot be given together.")


def _as_cells(path: Path, kind: str, reading: ReadOptions) -> str:
    """A 10x folder's matrix stands for the folder. Its own rows are genes."""
    is_plain = not (reading.transpose or reading.bipartite or reading.distances)
    return "10x" if is_plain and cell_files.is_tenx_matrix(path) else kind


def _new_table(path: Path, reading: ReadOptions, encoder: Recipe | None, id: str | None) -> Dataset:
    is_whole = reading.transpose or (encoder and encoder.coder)
    large = None if is_whole else streamed.large_parquet(path, reading)
    table = large.sample if large else _read_like(path, reading, encoder, id)
    if encoder and isinstance(encoder.coder, Baskets):
        return basket_dataset(table, encoder)
    table = encoder.spread(table) if encoder else with_lists_spread(table, ColumnOptions())
    names = list(table.frame.columns)
    if encoder is None:  # Fitted on a bare matrix: every column but the ids counts, as it stands.
        id_name = find_id(table, id, set())
        encoder = Recipe.plain([name for name in names if name != id_name and name not in table.index])
    else:
        spelling = dict(zip(encoder.aligned(table).columns, names, strict=True))
        id_name = None if id else spelling.get(encoder.id)
        others = [*(column.name for column in encoder.columns), *encoder.dropped(spelling)]
        id_name = id_name or find_id(table, id, {spelling[name] for name in others})
    if large:
        dataset = Dataset(large.rows(encoder), encoder=encoder)
        return named_by(dataset, large.column(id_name)) if id_name else dataset
    dataset = Dataset(encoder.transform(table), encoder=encoder, frame=table.frame)
    return named_by(dataset, table.frame[id_name]) if id_name else dataset


def _from_cells(path: Path, kind: str, reading: ReadOptions, options: ColumnOptions) -> Dataset:
    others = replace(options, scale=None, text=(), aside=(), metric=None, shared=False)
    if options.scale or others != ColumnOptions():
        raise InputError("Options about columns do not apply to single cells, apart from --no-scale.")
    if kind == "AnnData":
        return anndata.read(cell_files.read_h5ad(path), reading.use_rep, options.scale is None)
    return cell_dataset(*cell_files.read_tenx(path), normalise=options.scale is None)


def _new_cells(path: Path, kind: str, reading: ReadOptions, recipe: CellRecipe, id: str | None) -> Dataset:
    if kind == "AnnData":
        return anndata.read_new(cell_files.read_h5ad(path), recipe)
    if kind == "10x":
        genes, ids = cell_files.read_tenx(path)
    elif kind in MATRICES:
        genes, ids = Genes(_read_matrix(path, kind, reading), []), None
    else:
        table = _read_like(path, reading, None, id)
        name = find_id(table, id, set())
        body = table.frame.drop(columns=name or [])
        genes, ids = (
            Genes(body, list(body.columns) * table.has_header),
            as_ids(table.frame[name]) if name else None,
        )
    if recipe.representation != "X" and (kind == "10x" or genes.matrix.shape[1] != recipe.n_columns):
        raise InputError(
            f"The model was fitted on obsm[{recipe.representation!r}], and these cells have none."
        )
    return Dataset(recipe(*genes), ids, cells=recipe)


def _is_large(matrix: Any) -> bool:
    return not sp.issparse(matrix) and matrix.size >= streamed.LARGE_VALUES


def _read_like(path: Path, reading: ReadOptions, fitted: Recipe | None, id: str | None) -> RawTable:
    if reading.transpose:
        return grids.transposed(read_table(path, reading, _keeps_text([])), ColumnOptions())[0]
    if fitted is None:
        return read_table(path, reading, _keeps_text([id]))
    if takes_texts(fitted):
        name = fitted.columns[0].name
        if fitted.has_header and (lines := _bare_lines(path, reading, name)):
            return lines
        return _read_texts(path, reading, name if fitted.has_header else name.split()[-1], id or fitted.id)
    keeps_text = _keeps_text(
        [id, fitted.id, *(c.name for c in fitted.columns if c.kind in ("category", "text"))]
    )
    with progress.recording() as attempt:
        table = read_table(path, reading, keeps_text)
    if reading.header is None and _misjudged_header(table, fitted):
        return read_table(path, replace(reading, header=not table.has_header), keeps_text)
    for note in attempt.choices:
        progress.choice(note)
    return table


def _read_texts(path: Path, reading: ReadOptions, name: str, id: str | None) -> RawTable:
    """Texts below a header look like it, but a header has the name that the user gave."""
    if reading.header is None and not name.isdecimal():
        reading = replace(reading, header=True)
    elif reading.header is None and ".txt" in path.suffixes:
        reading = replace(reading, header=False)
    return read_table(path, replace(reading, prose=name), _keeps_text([name, id]))


def _bare_lines(path: Path, reading: ReadOptions, name: str) -> RawTable | None:
    """A text on each line as the column `name`, unless the file has a header with that name."""
    if ".txt" not in path.suffixes or reading.header or reading.sep:
        return None
    with progress.recording() as attempt:
        table = _read_texts(path, reading, "1", None)
    top = [cell for line in table.frame.iloc[:10, 0] for cell in re.split(r"[,;|\t]", as_text(line))]
    if table.frame.shape[1] != 1 or fold(name) in (fold(cell).strip('"') for cell in top):
        return None
    for note in attempt.choices:
        progress.choice(note)
    progress.choice(f"Took each line as a text of {name!r}.")
    return replace(table, frame=table.frame.set_axis([name], axis=1), has_header=True)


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


def _read_matrix(path: Path, kind: str, reading: ReadOptions) -> Any:
    with decoding(path, "a file that NumPy or SciPy wrote" if kind == "array" else "Matrix Market"):
        matrix = read_array(path) if kind == "array" else read_matrix_market(path)
    return matrix.T if reading.transpose else matrix


def _from_matrix_file(
    path: Path, kind: str, reading: ReadOptions, options: ColumnOptions, graph: bool, stream: bool
) -> Dataset:
    if options.text and not options.shared:
        raise InputError("--text names a column, and this file has no named columns.")
    matrix = _read_matrix(path, kind, reading)
    if reading.distances:
        return distance_dataset(matrix)
    if reading.bipartite:
        return two_sided(matrix)
    if reading.transpose:
        if options == ColumnOptions() and counts_genes(matrix):
            return cell_dataset(Genes(matrix, []), None)
    elif graph or (kind == "matrix market" and matrix.shape[0] == matrix.shape[1]):
        if not graph:
            progress.choice("Took the square matrix as a graph's weights.")
        # SciPy's sparse matrices have no half precision.
        return Dataset(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix, is_graph=True)
    return _from_matrix(matrix, options, stream)


def _from_turned(table: RawTable, options: ColumnOptions) -> Dataset:
    """Genes by cells is the usual table to turn, and its raw counts need what a 10x folder's get."""
    if replace(options, drop=(), shared=False) == ColumnOptions():
        body = table.frame.iloc[:, 1:]
        body = body.drop(columns=list(options.named("drop", list(body.columns))))
        if counts_genes(matrix := body.to_numpy()):
            return cell_dataset(Genes(matrix, list(body.columns)), as_ids(table.frame.iloc[:, 0]))
    return _from_table(table, options)


def _from_distances(path: Path, reading: ReadOptions) -> Dataset:
    return grids.distance_table(read_table(path, reading, _keeps_text(["1"])))


def _from_table_file(path: Path, reading: ReadOptions, options: ColumnOptions) -> Dataset:
    """Rows of features, unless the table is plainly something else and no option says that it is not."""
    categories = [part for word in options.categories for part in (word, *word.split(","))]
    table = read_table(path, reading, _keeps_text([options.id, *categories]))
    if options == ColumnOptions():
        if is_edge_list(table.frame):
            progress.choice("Took the table as a list of edges. To cluster its rows, give --columns.")
            return read_edges(path, reading)
        if grids.holds_distances(table.frame):
            progress.choice("The table is one of distances. To use its columns as features, give --columns.")
            return _from_distances(path, reading)
    if options.metric == "jaccard" and (pair := basket_columns(table, options)):
        table = read_table(path, reading, _keeps_text([*pair]))
        coder = Baskets.fit(table.frame[pair])
        return basket_dataset(table, Recipe.coded(table, options, pair, coder, pair[0]))
    if options.metric == "jaccard" and not options.columns and may_list_baskets(table.frame):
        progress.finding(
            "Each line is a row here. If each is an order and an item, name those two with --columns.",
            warn=True,
        )
    return _from_table(table, options)


def _from_table(table: RawTable, options: ColumnOptions) -> Dataset:
    if {"source", "target"} <= set(map(fold, table.frame.columns[:3])):
        progress.finding(
            "The columns look like an edge list's. To cluster the nodes, add --edges.", warn=True
        )
    if grids.looks_like_distances(table.frame):
        progress.finding("The table looks like distances. If it is, add --distances.", warn=True)
    table = with_lists_spread(table, options)
    return table_dataset(*Recipe.fit_transform(table, options), table)


def _from_matrix(matrix: Any, options: ColumnOptions, stream: bool) -> Dataset:
    """The matrix itself, unless its columns need what a table's get."""
    asked = replace(options, scale=options.scale or None, metric=None) != ColumnOptions()
    if sp.issparse(matrix):
        if asked:
            raise InputError("A sparse matrix is clustered as it is, so options about columns do not apply.")
        return Dataset(matrix)
    width = matrix.shape[1]
    if (options.scale is False or options.metric) and not asked:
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
