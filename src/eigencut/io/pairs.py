"""Must-link and cannot-link pairs from a file of ids."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import spelling
from eigencut.data.dataset import Dataset
from eigencut.data.pairs import check_pairs
from eigencut.data.tables.values import as_text, counted, fold, is_number, quoted
from eigencut.io.arrays import read_npy
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.reading import decoding, file_kind, naming, read_table

_SEEN_IDS = 20_000


def read_constraints(
    must_link: Path | None, cannot_link: Path | None, rows: Dataset, encoding: str | None
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The arguments for `fit`, and how they were read. Contradictions are found here, and named by ids."""
    ids, n_rows = rows.ids, rows.X.shape[0]
    paths = {"must_link": must_link, "cannot_link": cannot_link}
    pairs, notes = {}, []
    for name, path in paths.items():
        if path:
            with progress.recording() as journal:
                pairs[name] = read_pairs(path, ids, n_rows, encoding)
            notes.append(f"Read {path}: {counted(len(pairs[name]), 'pair')}.")
            notes += [f"  {note}" for note in journal.choices]
    if ids is not None:
        must, cannot = map(pairs.get, paths)
        check_pairs(must, cannot, n_rows, name=lambda row: quoted(ids.iloc[row]))
    return pairs, notes


def read_pairs(path: Path, ids: pd.Series | None, n_rows: int, encoding: str | None = None) -> np.ndarray:
    """Row numbers, shape (r, 2), of two ids a line. Without ids, the file holds row numbers from 0."""
    with naming(path):
        typed = _read_cells(path, encoding).map(lambda cell: as_text(cell).strip())
        typed = typed.loc[:, (typed != "").any()]
        if typed.shape[1] != 2:
            raise InputError(f"Each line must hold two ids, and these hold {typed.shape[1]}.")
        names = typed.to_numpy().ravel()
        rows = _row_numbers(names, n_rows) if ids is None else _rows_of_ids(names, ids)
        rows = rows.reshape(-1, 2)
        if (rows[0] < 0).all() and not _look_like_ids(names[:2], ids):
            progress.choice(f"Took row {typed.index[0]} as the header.")
            rows, typed = rows[1:], typed.iloc[1:]
        elif list(names[:2]) == ["0", "1"] and file_kind(path) == "text":
            progress.choice(f"Took row {typed.index[0]} as a pair. If 0, 1 are column names, remove them.")
        if (rows < 0).any():
            line, side = np.argwhere(rows < 0)[0]
            expected = (
                f"in the column {ids.name!r}"
                if ids is not None
                else (f"a row number from 0 to {n_rows - 1:,}. To use ids, name their column with --id")
            )
            raise InputError(f"{quoted(typed.iat[line, side])} in row {typed.index[line]} is not {expected}.")
        return rows


def _read_cells(path: Path, encoding: str | None) -> pd.DataFrame:
    if file_kind(path) == "array":
        with decoding(path, "an array that NumPy saved"):
            frame = pd.DataFrame(np.atleast_2d(read_npy(path)))
        return frame.set_axis(frame.index + 1)
    with spelling(None):  # The options for reading are for the data.
        return read_table(path, ReadOptions(header=False, encoding=encoding), lambda name, place: True).frame


def _look_like_ids(names: np.ndarray, ids: pd.Series | None) -> bool:
    """Whether these are more likely mistyped ids than a header: numbers, or ids but for case and digits."""

    def form(name: str) -> str:
        return re.sub(r"\d", "0", fold(name))

    return any(map(is_number, names)) or (
        ids is not None and not set(map(form, names)).isdisjoint(map(form, ids.iloc[:_SEEN_IDS]))
    )


def _row_numbers(names: np.ndarray, n_rows: int) -> np.ndarray:
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").to_numpy(float)  # NumPy writes 1.0e+00.
    return np.where((numbers == np.floor(numbers)) & (numbers >= 0) & (numbers < n_rows), numbers, -1).astype(
        np.int64
    )


def _rows_of_ids(names: np.ndarray, ids: pd.Series) -> np.ndarray:
    known = pd.Series(np.arange(len(ids)), [name.strip() for name in ids])
    known = known[known.index.isin(names)]
    if known.index.has_duplicates:
        repeated = known.index[known.index.duplicated()][0]
        raise InputError(f"The id {quoted(repeated)} belongs to several rows, so a pair cannot name it.")
    return known.reindex(names, fill_value=-1).to_numpy()
