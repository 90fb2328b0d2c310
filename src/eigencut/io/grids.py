"""Tables that are one grid of like values with names along both edges: distances, links or counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial.distance import pdist, squareform

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import hint
from eigencut.data.dataset import Dataset, as_ids, as_texts
from eigencut.data.distances import distance_dataset
from eigencut.data.networks import two_sided
from eigencut.data.tables.columns import ColumnOptions, kind_of
from eigencut.data.tables.table import RawTable, column_names, find_columns, is_id_name
from eigencut.data.tables.values import fold, is_missing, listed, parse_numbers, refuse_unreadable, tidy

_FEWEST_COLUMNS = 6  # A narrower table is more likely a few edges and their attributes.
_PROBED = 60  # Items, by which a square table is judged.
_ROUNDING = 0.01  # Of the largest distance.


def transposed(table: RawTable, options: ColumnOptions) -> tuple[RawTable, ColumnOptions]:
    """The columns as rows, behind a column of their names. `drop` may name columns on either side."""
    frame = _trimmed(table)
    names = list(frame.columns)
    words = [part for word in options.drop for part in word.split(",")]
    dropped = {
        word: find_columns(word, names, "drop", optional=True) for word in words if not word.isdecimal()
    }
    frame = frame.drop(columns=[name for found in dropped.values() for name in found])
    texts = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "iuf"]
    texts = [name for name in texts if kind_of(frame[name], (), False) != "number"]
    first = frame.columns[0]
    if table.index:
        edge = list(table.index)
    elif first in texts or (table.has_header and (is_id_name(first) or first == "column 1")):
        edge = [first]
    else:
        edge = []
    beside = [name for name in texts if name not in edge] if 2 * len(texts) < frame.shape[1] else []
    if beside:
        progress.choice(f"Skipped the text in {listed(beside)}.")
    body = frame.drop(columns=edge + beside)
    if body.empty:
        raise InputError("There are no values to transpose.")
    features = (
        [tidy(name) for name in as_texts(frame[edge[0]])] if edge else [f"row {n}" for n in frame.index]
    )
    id_name, *features = column_names(["id", *features], len(features) + 1)
    values = body.to_numpy()
    if values.dtype == object:
        parsed = [parse_numbers(column, table.decimal or ".") for _, column in body.items()]
        if not any(column.unreadable.any() for column in parsed):
            values = np.column_stack([column.values for column in parsed])
    turned = pd.DataFrame(values.T, pd.RangeIndex(1, body.shape[1] + 1), features)
    turned.insert(0, id_name, pd.Series(list(body.columns), turned.index, object))
    progress.choice(f"Turned the table, so that its {len(turned):,} columns are what is clustered.")
    rest = tuple(word for word in words if not dropped.get(word))
    return RawTable(turned, True, table.decimal, table.day_first, (id_name,)), replace(options, drop=rest)


def distance_table(table: RawTable) -> Dataset:
    matrix, ids = _square(table, "distances")
    return distance_dataset(matrix, ids)


def holds_links(table: RawTable, bipartite: bool) -> bool:
    """Whether a graph's table is its matrix. A list of edges is long, and names its nodes many times."""
    (n, width), side = table.frame.shape, _side(table)
    if width < _FEWEST_COLUMNS or not (table.frame[side].is_unique if bipartite else -1 <= width - n <= 2):
        return False
    top = table.frame.iloc[1:, :_FEWEST_COLUMNS]
    return all(kind_of(column, (), False) == "number" for name, column in top.items() if name != side)


def _trimmed(table: RawTable) -> pd.DataFrame:
    """Without the column that a separator at the end of each line makes. A bare triangle keeps its last."""
    frame, (n, width) = table.frame, table.frame.shape
    unnamed = width > 1 and frame.columns[-1] == f"column {width}" and (table.has_header or width != n)
    return frame.iloc[:, :-1] if unnamed and frame.iloc[:, -1].map(is_missing).all() else frame


def _side(table: RawTable) -> str:
    """The column that names the rows, if one does."""
    return (table.index or table.frame.columns)[0]


def link_table(table: RawTable, bipartite: bool) -> Dataset:
    """Weights between the rows and the columns: two kinds of node, or the same nodes. A blank is no link."""
    progress.choice(f"Took the table as a matrix of weights, not a list of edges{hint('columns')}.")
    if not bipartite:
        matrix, ids = _square(table, "weights")
        return Dataset(sp.csr_array(np.nan_to_num(matrix)), ids, is_graph=True)
    body = _trimmed(table).drop(columns=_side(table))
    names = pd.Series([*as_texts(table.frame[_side(table)]), *body.columns], dtype=object, name="node")
    return replace(two_sided(np.nan_to_num(_numbers(body, table.decimal))), ids=names)


def _square(table: RawTable, what: str) -> tuple[np.ndarray, pd.Series | None]:
    """The values, and the items, which may be named in the header, in the first column, or in both."""
    frame, ids = _trimmed(table), None
    if table.index or frame.shape[1] == len(frame) + 1:
        ids, frame = as_ids(frame[_side(table)]), frame.drop(columns=_side(table))
    elif frame.shape[1] == len(frame) and kind_of(frame.iloc[1:, 0], (), False) != "number":
        raise InputError(f"There are {len(frame):,} names down the side, and one column fewer of {what}.")
    elif table.has_header:
        ids = pd.Series(list(frame.columns), dtype=object, name="id")
    if frame.shape[1] != len(frame):
        raise InputError(
            f"A table of {what} has a row and a column for each item, and this has {len(frame):,} rows "
            f"and {table.frame.shape[1]:,} columns. For a list of pairs, add --edges."
        )
    across = pd.Index(list(map(fold, frame.columns)))
    if ids is not None and across.is_unique and sorted(across) == sorted(map(fold, ids)):
        frame = frame.iloc[:, across.get_indexer(list(map(fold, ids)))]
    return _numbers(frame, table.decimal, ("inf", "infinity") if what == "distances" else ()), ids


def _numbers(frame: pd.DataFrame, decimal: str | None, missing: tuple[str, ...] = ()) -> np.ndarray:
    matrix = np.empty(frame.shape)
    for place, (_, column) in enumerate(frame.items()):
        parsed = parse_numbers(column, decimal, missing)
        refuse_unreadable(column, parsed.unreadable, "number", "Correct it, or leave it blank.")
        matrix[:, place] = parsed.values
    return matrix


def looks_like_distances(frame: pd.DataFrame) -> bool:
    """Weights between nodes may look the same."""
    return (probe := _symmetric_probe(frame)) is not None and probe.max() > 1


def holds_distances(frame: pd.DataFrame) -> bool:
    """Whether the triangle inequality holds, and items with a small entry are alike in their others."""
    if (probe := _symmetric_probe(frame)) is None or len(probe) < _FEWEST_COLUMNS:
        return False
    if (probe - (probe[:, None] + probe).min(axis=2)).max() > _ROUNDING * probe.max():
        return False
    entries = squareform(probe, checks=False)
    unlike = np.sqrt((pdist(probe, "sqeuclidean") - 2 * entries**2).clip(0))  # Without the pair's own entry.
    return bool(np.ptp(entries) and np.ptp(unlike) and np.corrcoef(entries, unlike)[0, 1] > 0.5)


def _symmetric_probe(frame: pd.DataFrame) -> np.ndarray | None:
    """The entries among some of the items, if the table is square and symmetric, with a zero diagonal."""
    n = len(frame)
    if n < 4 or frame.shape[1] - n not in (0, 1):
        return None
    items = np.linspace(0, n - 1, min(n, _PROBED), dtype=int)
    probe = frame.iloc[items, items - n].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    is_sound = np.isfinite(probe).all() and np.allclose(probe, probe.T) and not probe.diagonal().any()
    return probe if is_sound else None
