"""Edge lists and Matrix Market files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy
import scipy.sparse as sp

from eigencut._core import memory, progress
from eigencut._core.errors import InputError
from eigencut._core.wording import hint
from eigencut.data.dataset import Dataset
from eigencut.data.distances import distance_dataset
from eigencut.data.networks import SIGN, negative_marks, signed, symmetric
from eigencut.data.tables import values
from eigencut.data.tables.table import column_names, find_columns, is_id_name
from eigencut.data.tables.values import counted, quoted, refuse_unreadable
from eigencut.io import grids, limits
from eigencut.io.tables.layout import ReadOptions, is_comment
from eigencut.io.tables.reading import file_kind, read_table

_SOURCE = re.compile(r"(source|src|from|origin|start|head|parent|sender)[ _]?(node)?[ _]?(id|name)?")
_TARGET = re.compile(
    r"(target|tgt|dst|dest|destination|to|end|tail|child|receiver)[ _]?(node)?[ _]?(id|name)?"
)
_EITHER_END = re.compile(r"(node|vertex|id|user|person|item|name|gene|protein)[ _]?[12ab]?|[uvij]|friend")
WEIGHT = re.compile(r"weights?|w|value|count|score|strength|similarity|affinity")
_DISTANCE = re.compile(r"dist(ance)?|length|cost")
_FEWEST_TO_JUDGE = 10  # Among fewer edges, no name need come twice.
_TIME = re.compile(r"(.*[ _])?(time|timestamp|date|year|id)")


def read_matrix_market(path: Path) -> Any:
    n_rows, n_columns, n_entries, _, field, _ = scipy.io.mminfo(path)
    limits.check_limit(path, n_rows, limits.MAX_ROWS, "rows")
    limits.check_limit(path, n_columns, limits.MAX_ROWS, "columns")
    memory.require(40 * n_entries + 8 * n_rows, f"A matrix of {n_entries:,} entries", "Use a part of it.")
    if field == "complex":
        raise InputError("The matrix is complex, and only real numbers can be clustered.")
    matrix = scipy.io.mmread(path)
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix


def is_edge_list(frame: pd.DataFrame) -> bool:
    """Whether a table is a source and a target that name the same nodes, with at most a weight beside."""
    columns = {values.fold(name): column for name, column in frame.items()}
    is_bare = len(columns) <= 3 and {"source", "target"} <= set(columns)
    return is_bare and bool(columns["source"].isin(columns["target"]).any())


def read_edges(path: Path, options: ReadOptions, chosen: tuple[str, ...] = ()) -> Dataset:
    """The symmetric weights, with the nodes in order of first appearance: one side first, if it has two.

    `chosen` names the columns of the two ends and, optionally, of the weight.
    """

    def may_name_nodes(name: str, position: int) -> bool:
        return position < 2 or bool(
            chosen or _SOURCE.fullmatch(values.fold(name)) or _TARGET.fullmatch(values.fold(name))
        )

    reading = replace(options, header=False) if file_kind(path) == "workbook" else options
    table = read_table(path, reading, may_name_nodes, ragged=True)
    frame = table.frame
    if not chosen and grids.holds_links(table, options.bipartite):
        # Names down the side come with names across, though those may be numbers.
        reading = replace(options, header=True) if options.bipartite and options.header is None else options
        table = read_table(path, reading, lambda name, position: position == 0)
        return (
            grids.distance_table(table) if options.distances else grids.link_table(table, options.bipartite)
        )
    if frame.shape[1] < 2:
        raise InputError("An edge list needs two node names on each line. If it has them, give --sep.")
    has_header = table.has_header
    if not has_header:  # A header above names looks like an edge, so the whole file must judge it.
        frame = _without_comments(frame)
        has_header = _starts_with_header(frame) if options.header is None else options.header
        if has_header:
            names = column_names(
                [values.tidy(values.as_text(cell)) for cell in frame.iloc[0]], frame.shape[1]
            )
            frame = frame.iloc[1:].set_axis(names, axis=1)
    if frame.empty:
        raise InputError("There is a header but no edges.")
    source, target, weight = _roles(frame, chosen, has_header, options.distances)
    ends, nodes = _number_nodes(frame[source], frame[target])
    if not (chosen or options.bipartite):
        _check_ends(frame, (source, target), ends, has_header)
    sides = None
    if options.bipartite:
        (left, ones), (right, others) = map(pd.factorize, ends.T)
        ends, nodes = np.c_[left, right + len(ones)], nodes[np.r_[ones, others]]
        sides = np.repeat(
            np.array([source, target] if has_header else ["left", "right"], object), [len(ones), len(others)]
        )
    distances = options.distances
    if weight and _DISTANCE.fullmatch(values.fold(weight)) and not (distances or chosen):
        distances = values.fold(weight).startswith("dist") and not options.bipartite
        if not distances:  # A cost may be a sum spent, and a length that of a call.
            progress.finding(
                f"Column {weight!r} is taken as a weight: larger means closer. If not, add --distances.",
                warn=True,
            )
    if distances and (weight is None or frame[weight].map(values.is_missing).any()):
        raise InputError("Every pair needs its distance in a third column.")
    weights = np.ones(len(frame)) if weight is None else _weights(frame[weight], table.decimal)
    progress.choice(
        f"Read {counted(len(frame), 'edge')} between {counted(len(nodes), 'node')}, "
        f"from {source!r} to {target!r}, "
        f"{'without weights' if weight is None else f'weighted by {weight!r}'}{hint('columns')}."
    )
    if distances:
        dataset = distance_dataset(sp.coo_array((weights, ends.T), shape=(len(nodes),) * 2))
    else:
        others = [name for name in frame if name not in (source, target, weight)]
        others = [name for name in others if not chosen or SIGN.fullmatch(values.fold(name))]
        weights = signed(weights, {name: frame[name] for name in others})
        dataset = Dataset(symmetric(ends, weights, len(nodes)), is_graph=True)
    ids, whole = pd.Series(nodes, dtype=object, name="node"), frame[[source, target]].dtypes
    is_typed = file_kind(path) != "text" and all(dtype.kind in "iu" for dtype in whole)
    return replace(dataset, ids=ids, typed_ids=pd.to_numeric(ids) if is_typed else None, sides=sides)


def _without_comments(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop comments that happen to have as many words as an edge."""
    top = frame.iloc[:20, 0]
    return frame.drop(index=top.index[[is_comment(values.as_text(cell)) for cell in top]])


def _starts_with_header(frame: pd.DataFrame) -> bool:
    first = [values.as_text(cell) for cell in frame.iloc[0]]
    one, other = map(values.fold, first[:2])
    if any(_SOURCE.fullmatch(values.fold(cell)) for cell in first) and any(
        _TARGET.fullmatch(values.fold(cell)) for cell in first
    ):
        return True
    if len(frame) > 1:
        for cell, below in zip(first[2:], frame.iloc[1, 2:], strict=True):
            if not values.is_missing(cell) and not values.is_missing(below) and values.is_number(below):
                return not values.is_number(cell)
    rest = frame.iloc[1:, :2]
    if rest.isin([*frame.iloc[0, :2]]).to_numpy().any():
        return False
    if _EITHER_END.fullmatch(one) and _EITHER_END.fullmatch(other):
        return True
    if len(frame) == 1 or all(map(values.is_number, first[:2])):
        return False
    if all(re.search(r"\d", values.as_text(cell)) for cell in rest.iloc[:100].to_numpy().ravel()):
        return all(map(values.is_number, rest.iloc[0])) or not re.search(r"\d", one + other)
    raise InputError(
        f"Row {frame.index[0]} ({quoted(first[0])}, {quoted(first[1])}) could be a header or an "
        "edge, since neither name comes again. Give --header or --no-header."
    )


def _roles(
    frame: pd.DataFrame, chosen: tuple[str, ...], has_header: bool, distances: bool
) -> tuple[str, str, str | None]:
    names = list(frame.columns)
    if chosen:
        found = [name for word in chosen for name in find_columns(word, names, "columns")]
        if len(found) not in (2, 3):
            raise InputError("For an edge list, --columns takes the two ends and, optionally, the weight.")
        return found[0], found[1], found[2] if len(found) == 3 else None

    def named(pattern: re.Pattern[str], among: list[str]) -> str | None:
        return next((name for name in among if pattern.fullmatch(values.fold(name))), None)

    source, target = named(_SOURCE, names), named(_TARGET, names)
    if source is None or target is None:
        source, target = (
            [name for name in names if not WEIGHT.fullmatch(values.fold(name))][:2]
            if len(names) > 2
            else names
        )
    rest = [name for name in names if name not in (source, target)]
    if weight := (named(_DISTANCE, rest) if distances else None) or named(WEIGHT, rest):
        return source, target, weight
    rest = [name for name in rest if not np.any(negative_marks(name, frame[name]))]
    for name in rest if has_header else rest[:1]:
        top = [cell for cell in frame[name].iloc[:100] if not values.is_missing(values.as_text(cell))]
        if 2 * sum(map(values.is_number, top)) > len(top) and not _TIME.fullmatch(values.fold(name)):
            return source, target, name
        if top and str(top[0]).startswith("{") and str(top[0]) != "{}":
            raise InputError("The edges carry Python dictionaries. Save them with write_weighted_edgelist.")
        if not has_header and top and len(top) < len(frame[name].iloc[:100]):
            row = frame.index[frame[name] == top[0]][0]
            raise InputError(
                f"There is a third name in row {row}. If names hold spaces, separate them by tabs."
            )
    return source, target, None


def _check_ends(frame: pd.DataFrame, names: tuple[str, str], ends: np.ndarray, has_header: bool) -> None:
    """A table with a row for each node passes for an edge list, unless its columns are named as ends."""
    one, other = map(values.fold, names)
    is_pair = has_header and one[:-1] == other[:-1]  # As node1 and node2 are, or u and v.
    if is_pair or (_SOURCE.fullmatch(one) and _TARGET.fullmatch(other)):
        return
    keys = [name for name, end in zip(names, ends.T, strict=True) if len(np.unique(end)) == len(end)]
    if not keys or len(ends) < _FEWEST_TO_JUDGE:
        return
    if not has_header and frame.shape[1] > 3 and frame.iloc[:, 3].map(values.as_text).eq("").any():
        raise InputError("Each line seems to list all of a node's neighbours. Save one edge a line.")
    linking = ends[ends[:, 0] != ends[:, 1]]
    is_apart = not np.isin(linking[:, 0], linking[:, 1]).any()
    doubt = (
        f"Each row has its own value in {keys[0]!r}, so this looks like a table of nodes, not of edges. "
        "If it holds edges, name their two ends with --columns."
    )
    if is_apart and has_header:
        raise InputError(doubt)
    if is_apart or (
        has_header and any(is_id_name(key) or _EITHER_END.fullmatch(values.fold(key)) for key in keys)
    ):
        progress.finding(doubt, warn=True)


def _number_nodes(source: pd.Series, target: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's two node numbers, and the names. Spaces round a name do not make another node."""
    codes, typed = pd.factorize(np.column_stack([source, target]).ravel(), use_na_sentinel=False)
    merged, nodes = pd.factorize(np.array([values.as_text(name).strip() for name in typed], object))
    ends = merged[codes].reshape(-1, 2)
    if (blank := np.flatnonzero(nodes == "")).size:
        row = source.index[(ends == blank[0]).any(axis=1).argmax()]
        raise InputError(f"Row {row} names only one end of its edge. If it names both, give --sep.")
    return ends, nodes


def _weights(typed: pd.Series, decimal: str | None) -> np.ndarray:
    parsed = values.parse_numbers(typed, decimal)
    refuse_unreadable(typed, parsed.unreadable, "number", "Correct it, or choose the columns with --columns.")
    if count := int(np.isnan(parsed.values).sum()):
        progress.choice(f"Gave the weight 1 to {counted(count, 'edge')} without one.")
    return np.nan_to_num(parsed.values, nan=1.0)
