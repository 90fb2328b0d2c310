"""A file of attributes, beside a file of edges."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.dataset import Dataset
from eigencut.data.node_features import naming_column, rows_of, spelled, unmatched
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.values import counted
from eigencut.io.dataset import read_dataset
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.reading import TABLES, file_kind, naming, read_table


def with_node_table(
    graph: Dataset, path: Path, reading: ReadOptions, options: ColumnOptions
) -> tuple[Dataset, Dataset]:
    """The graph, with the table's other nodes and its columns to describe them; and the table."""
    reading, nodes = replace(reading, bipartite=False, distances=False), graph.ids
    if not graph.is_graph or graph.sides is not None:
        raise InputError("--nodes needs a graph with one kind of node.")
    if nodes is not None and options.id is None and file_kind(path) in TABLES:
        with naming(path), progress.recording():
            name = naming_column(read_table(path, reading, lambda name, position: True).frame, nodes)
            if name is None:
                raise unmatched(nodes)
        options = replace(options, id=name)
    table = read_dataset(path, reading, options)
    n_rows, notes = table.X.shape[0], [*graph.notes, *(f"{path.name}: {note}" for note in table.notes)]
    with naming(path):
        if table.is_graph:
            raise InputError("--nodes takes a table with a row for each node, and this is a graph.")
        if nodes is None:
            if n_rows != graph.X.shape[0]:
                raise InputError(f"There are {n_rows:,} rows, and the graph has {graph.X.shape[0]:,} nodes.")
            graph, rows = replace(graph, ids=table.ids), np.arange(n_rows)
        else:
            if table.ids is None:  # A bare matrix, whose rows the edges name by number.
                table = replace(table, ids=pd.Series(spelled(range(n_rows))))
                if not nodes.isin(table.ids).all():
                    raise InputError(f"These rows have no names, so the nodes must be 0 to {n_rows - 1}.")
            names = spelled(table.ids)
            if len(lone := names[~names.isin(spelled(nodes))]):
                notes.append(f"Added {counted(len(lone), 'node')} that only {path.name} has.")
                nodes = pd.Series([*nodes, *lone], dtype=object, name=nodes.name)
                links = sp.block_diag([graph.X, sp.csr_array((len(lone),) * 2)], "csr")
                graph = replace(graph, X=links, ids=nodes, typed_ids=None)
            rows = rows_of(nodes, names)
    frame = None if table.frame is None else table.frame.reset_index(drop=True).reindex(rows)
    if frame is not None and table.encoder and table.encoder.id:
        frame = frame.drop(columns=table.encoder.id)
    return replace(graph, frame=frame, encoder=table.encoder, notes=notes), table
