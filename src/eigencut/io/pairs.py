"""Must-link and cannot-link pairs from a file of ids."""

from pathlib import Path

import numpy as np
import pandas as pd

from eigencut import progress
from eigencut.errors import InputError
from eigencut.io import cells
from eigencut.io.dataset import Dataset
from eigencut.io.layout import ReadOptions
from eigencut.io.reading import naming, read_table
from eigencut.pairs import check_pairs


def read_constraints(
    must_link: Path | None, cannot_link: Path | None, rows: Dataset, encoding: str | None
) -> dict[str, np.ndarray]:
    """The arguments for `fit`. Contradictions are found here, where they can be named by their ids."""
    ids, n_rows = rows.ids, rows.X.shape[0]
    paths = {"must_link": must_link, "cannot_link": cannot_link}
    pairs = {name: read_pairs(path, ids, n_rows, encoding) for name, path in paths.items() if path}
    if ids is not None:
        must, cannot = map(pairs.get, paths)
        check_pairs(must, cannot, n_rows, name=lambda row: cells.quoted(ids.iloc[row]))
    return pairs


def read_pairs(path: Path, ids: pd.Series | None, n_rows: int, encoding: str | None = None) -> np.ndarray:
    """Row numbers, shape (r, 2), of two ids a line. Without ids, the file holds row numbers from 0."""
    with progress.recording(), naming(path):
        options = ReadOptions(header=False, encoding=encoding)
        frame = read_table(path, options, lambda name, position: True).frame
        typed = frame.map(lambda cell: cells.as_text(cell).strip())
        typed = typed.loc[:, (typed != "").any()]
        if typed.shape[1] != 2:
            raise InputError(f"Each line must hold two ids, and these hold {typed.shape[1]}.")
        names = typed.to_numpy().ravel()
        rows = _row_numbers(names, n_rows) if ids is None else _rows_of_ids(names, ids)
        rows = rows.reshape(-1, 2)
        if (rows[0] < 0).all() and not any(map(cells.is_number, typed.iloc[0])):  # A header.
            rows, typed = rows[1:], typed.iloc[1:]
        if (rows < 0).any():
            line, side = np.argwhere(rows < 0)[0]
            expected = (
                f"in the column {ids.name!r}"
                if ids is not None
                else (f"a row number from 0 to {n_rows - 1:,}. To use ids, name their column with --id")
            )
            raise InputError(
                f"{cells.quoted(typed.iat[line, side])} in row {typed.index[line]} is not {expected}."
            )
        return rows


def _row_numbers(names: np.ndarray, n_rows: int) -> np.ndarray:
    return np.array([int(name) if name.isdecimal() and int(name) < n_rows else -1 for name in names])


def _rows_of_ids(names: np.ndarray, ids: pd.Series) -> np.ndarray:
    known = pd.Series(np.arange(len(ids)), [name.strip() for name in ids])
    known = known[known.index.isin(names)]
    if known.index.has_duplicates:
        repeated = known.index[known.index.duplicated()][0]
        raise InputError(
            f"The id {cells.quoted(repeated)} belongs to several rows, so a pair cannot name it."
        )
    return known.reindex(names, fill_value=-1).to_numpy()
