"""Files too large to hold. Their columns are judged by a sample, and prepared a block at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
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
from eigencut.data.tables.table import column_names
from eigencut.data.tables.values import counted
from eigencut.io import limits
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.parquet import as_table, shown_name
from eigencut.io.tables.parquet_parts import Parquet, open_parquet
from eigencut.io.tables.parquet_rows import as_matrix, converted
from eigencut.io.tables.reading import decoding, file_kind

LARGE_VALUES = 2**24
_SAMPLE_VALUES, _LEAST_SAMPLE = 2**21, 5_000


class LargeParquet:
    def __init__(self, parquet: Parquet, options: ReadOptions) -> None:
        self._parquet, self._options = parquet, options
        self.sample = as_table(parquet.sample(max(_LEAST_SAMPLE, _SAMPLE_VALUES // parquet.width)), options)
        fields = parquet.schema.names
        self._fields = dict(
            zip(column_names(list(map(shown_name, fields)), len(fields)), fields, strict=True)
        )
        note_sample(len(self.sample.frame))

    def rows(self, encoder: Recipe) -> Source:
        sample = encoder.spread(self.sample).frame
        names = dict(zip(encoder.aligned(self.sample).columns, sample.columns, strict=True))
        used = [names[column.name] for column in encoder.columns]
        widths = Counter(map(self._field, used))
        as_they_stand = (
            used == [name for name in sample.columns if self._field(name) in widths]
            and not encoder.missing
            and all((c.kind, c.center, c.scale, c.log) == ("number", 0, 1, None) for c in encoder.columns)
            and all(dtype.kind in "iuf" for dtype in sample.dtypes[used])
        )
        convert = partial(
            _encode_batch, encoder, self._options, speller.get(), widths if as_they_stand else {}
        )
        # Columns that are matched by position must all be there.
        return converted(
            self._parquet, list(widths) if encoder.has_header else None, convert, encoder.n_features
        )

    def column(self, name: str) -> pd.Series:
        """One column of the whole file."""
        arrow = self._parquet.read([self._field(name)])
        return as_table(arrow, self._options).frame.iloc[:, 0].rename(name)

    def _field(self, name: str) -> str:
        return self._fields.get(name) or self._fields[name.rpartition("[")[0]]


def large_parquet(path: Path, options: ReadOptions) -> LargeParquet | None:
    if file_kind(path) != "parquet":
        return None
    with decoding(path, "Parquet"):
        parquet = open_parquet(path)
        limits.check_table_shape(path, parquet.n_rows, parquet.width)
        return LargeParquet(parquet, options) if parquet.n_rows * parquet.width >= LARGE_VALUES else None


def prepared_array(matrix: np.ndarray, encoder: Recipe) -> Source:
    plain = portable_source(matrix)
    readers = [partial(_encode_chunks, block.read, encoder, speller.get()) for block in plain.blocks.items]
    return source_of(readers, plain.sizes, encoder.n_features)


def note_sample(n_rows: int) -> None:
    progress.choice(f"The file is read in blocks. Its columns were judged by {counted(n_rows, 'row')}.")


def _encode_chunks(read: Callable[[], Any], encoder: Recipe, spell: Speller) -> Iterator[np.ndarray]:
    return (_quietly(partial(encoder, chunk), spell) for chunk in read())


def _encode_batch(
    encoder: Recipe, options: ReadOptions, spell: Speller, plain: dict[str, int], batch: Any
) -> np.ndarray:
    """`plain` has the fields' widths if they need no preparing, unless this batch has gaps."""
    if plain:
        with suppress(InputError):
            if np.isfinite(matrix := as_matrix(plain, batch)).all():
                return matrix
    return _quietly(lambda: encoder.transform(as_table(batch, options)), spell)


def _quietly(prepare: Callable[[], np.ndarray], spell: Speller) -> np.ndarray:
    """Prepare a block without repeating the sample's notes, or naming a row by its place in the block."""
    try:
        with progress.recording(), spelling(spell):  # A worker has no context of ours.
            return prepare()
    except InputError as error:
        raise InputError(re.sub(r"\b[Rr]ow \d+", "a row", str(error))) from None
