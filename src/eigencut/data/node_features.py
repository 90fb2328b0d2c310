"""A table of attributes, matched to the nodes of a network."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.adapters import as_dataset
from eigencut.data.checks import Matrix
from eigencut.data.dataset import Dataset
from eigencut.data.sources import Source
from eigencut.data.tables.frames import as_pandas
from eigencut.data.tables.table import is_id_name
from eigencut.data.tables.values import as_text, counted, listed, quoted


class NodeFeatures(NamedTuple):
    values: Matrix  # A row for each known node, in the graph's order.
    known: np.ndarray


def matched_features(given: Any, graph: Dataset) -> NodeFeatures:
    nodes = graph.ids
    if nodes is None and graph.frame is not None:  # A matrix of weights with named rows.
        nodes = pd.Series(graph.frame.index)
    if (frame := as_pandas(given)) is None:
        table = as_dataset(given)
        names = table.ids
    else:
        frame, names = _without_names(frame, nodes)
        table = as_dataset(frame)
    X, n = table.X.whole("node_features") if isinstance(table.X, Source) else table.X, graph.X.shape[0]
    if names is not None and nodes is not None:
        rows = rows_of(nodes, names)
        if lacking := int(np.sum(rows < 0)):
            progress.finding(f"Found no attributes for {counted(lacking, 'node')}. Their links placed them.")
        return NodeFeatures(X[rows[rows >= 0]], rows >= 0)
    if X.shape[0] != n:
        raise InputError(f"node_features has {X.shape[0]:,} rows, and the graph has {n:,} nodes.")
    return NodeFeatures(X, np.ones(n, bool))


def spelled(names: Any) -> pd.Index:
    return pd.Index([(str(x) if isinstance(x, tuple) else as_text(x)).strip() for x in names], dtype=object)


def naming_column(frame: pd.DataFrame, nodes: pd.Series) -> Any:
    """The column with the most nodes' names, if that is half of them or of its rows. Otherwise None."""
    wanted, best, most = spelled(nodes), None, min(len(nodes), len(frame)) / 2
    for name, column in sorted(frame.items(), key=lambda item: not is_id_name(str(item[0]))):
        top = column.iloc[:200].astype(str)
        if 2 * top.nunique() > len(top) and (found := wanted.isin(spelled(column)).sum()) > most:
            best, most = name, found
    return best


def rows_of(nodes: pd.Series, names: Any) -> np.ndarray:
    """Each node's row, or −1."""
    names = spelled(names)
    for name in names[names.duplicated()][:1]:
        raise InputError(f"The table of nodes has more than one row for {quoted(name)}.")
    if (rows := names.get_indexer(spelled(nodes))).max() < 0:
        raise unmatched(nodes)
    return rows


def unmatched(nodes: pd.Series) -> InputError:
    return InputError(
        f"The table of nodes must name them as the graph does: {listed(map(quoted, nodes), 3)}."
    )


def _without_names(frame: pd.DataFrame, nodes: pd.Series | None) -> tuple[pd.DataFrame, Any]:
    """And those names, or None where the rows go by position."""
    if nodes is None:
        return frame, None
    share = spelled(nodes).isin(spelled(frame.index)).mean()
    is_bare = frame.index.name is None and frame.index.dtype.kind in "iu"  # It may only count the rows.
    name = naming_column(frame, nodes) if is_bare or not share else None
    if name is not None and (share < 1 or spelled(nodes).isin(spelled(frame[name])).all()):
        return frame.drop(columns=name), frame[name]
    return frame, None if share < 1 and isinstance(frame.index, pd.RangeIndex) else frame.index
