"""Files too large to hold. Their columns are judged by a sample, and prepared a block at a time."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import Speller, speller, spelling
from eigencut.data.sources import Source, portable_source, source_of
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.values import counted
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.parquet import as_table, field_columns, parquet_shape
from eigencut.io.tables.parquet_rows import open_parquet, parquet_source, sample_table

LARGE_VALUES = 2**24
_SAMPLE_VALUES, _LEAST_SAMPLE = 2**21, 5_000


def is_large_parquet(path: Path) -> bool:
    n_rows, width = parquet_shape(path)
    return n_rows * width >= LARGE_VALUES


class LargeParquet:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._options = path, options
        arrow = sample_table(path, max(_LEAST_SAMPLE, _SAMPLE_VALUES // parquet_shape(path)[1]))
        self.sample = as_table(arrow, options)
        fields = field_columns(arrow.slice(0, 1))
        owners = [field for field, columns in fields.items() for _ in columns]
        self._fields = dict(zip(self.sample.frame.columns, owners, strict=True))
        note_sample(len(arrow))

    def rows(self, encoder: Recipe) -> Source:
        aligned = encoder.aligned(self.sample)
        names = dict(zip(aligned.columns, self.sample.frame.columns, strict=True))
        used = [names[column.name] for column in encoder.columns]
        fields = list(dict.fromkeys(self._fields[name] for name in used))
        sample = self.sample.frame[used]
        as_they_stand = (
            used == [name for name, field in self._fields.items() if field in fields]
            and not encoder.missing
            and all((c.kind, c.center, c.scale) == ("number", 0, 1) for c in encoder.columns)
            and all(dtype.kind in "iuf" for dtype in sample.dtypes)
            and not sample.isna().any(axis=None)
        )
        if as_they_stand:
            return parquet_source(self._path, fields)
        # Columns that are matched by position must all be there.
        only = fields if encoder.has_header else None
        return parquet_source(self._path, only, partial(_encode_batch, encoder, self._options, speller.get()))

    def column(self, name: str) -> pd.Series:
        """One column of the whole file."""
        arrow = open_parquet(self._path).to_table(columns=[self._fields[name]])
        return as_table(arrow, self._options).frame.iloc[:, 0].rename(name)


def prepared_array(matrix: np.ndarray, encoder: Recipe) -> Source:
    plain = portable_source(matrix)
    readers = [partial(_encode_chunks, block.read, encoder, speller.get()) for block in plain.blocks.items]
    return source_of(readers, plain.sizes, encoder.n_features)


def note_sample(n_rows: int) -> None:
    progress.choice(f"The file is read in blocks. Its columns were judged by {counted(n_rows, 'row')}.")


def _encode_chunks(read: Callable[[], Any], encoder: Recipe, spell: Speller) -> Iterator[np.ndarray]:
    return (_quietly(partial(encoder, chunk), spell) for chunk in read())


def _encode_batch(encoder: Recipe, options: ReadOptions, spell: Speller, batch: Any) -> np.ndarray:
    return _quietly(lambda: encoder.transform(as_table(batch, options)), spell)


def _quietly(prepare: Callable[[], np.ndarray], spell: Speller) -> np.ndarray:
    """Prepare a block without repeating the sample's notes, or naming a row by its place in the block."""
    try:
        with progress.recording(), spelling(spell):  # A worker has no context of ours.
            return prepare()
    except InputError as error:
        raise InputError(re.sub(r"\b[Rr]ow \d+", "a row", str(error))) from None
