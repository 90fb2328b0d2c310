"""Tables that are read a block at a time and never held whole: mapped files, Parquet and Dask collections."""

import mmap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import memory
from eigencut._core.blocks import row_blocks
from eigencut._core.errors import InputError
from eigencut._core.parts import Array, DaskParts, Held, LocalParts, computed, dask_parts, is_dask
from eigencut.data.checks import Matrix, check_finite, check_table

Convert = Callable[[Any], np.ndarray]

#: A mapped array of this size is read as a Source. A smaller one is treated as if it were in memory.
MAPPED_BYTES = 2**26
_CHUNK_ROWS = 65_536
_CHUNK_VALUES = 2**21
#: Wide chunks in a block. A search among many cells needs many rows at a time to fill its matrix products.
CHUNKS = 8


def chunk_rows(n_columns: int) -> int:
    return int(np.clip(_CHUNK_VALUES // n_columns, 1024, _CHUNK_ROWS))


def block_rows(n_columns: int) -> int:
    return min(CHUNKS * chunk_rows(n_columns), _CHUNK_ROWS)


class Block:
    """Consecutive rows, from row `first` on. `read()` yields them in chunks of a comfortable size."""

    def __init__(
        self, first: int, size: int, read: Callable[[], Iterable[Matrix]], names: list[Any] | None = None
    ) -> None:
        self.first, self.size, self.read, self.names = first, size, read, names

    def apply(self, work: Callable[[Matrix], Any]) -> Iterator[Any]:
        """`work(chunk)` for each chunk, after checking its values."""
        first = self.first
        for chunk in self.read():
            check_finite(chunk, self.names, first)
            yield work(chunk)
            first += chunk.shape[0]

    def take(self, rows: np.ndarray, convert: Convert | None) -> list[Matrix]:
        """Those of the table's `rows`, in rising order, that lie in this block."""
        taken, first = [], self.first
        if np.ptp(np.searchsorted(rows, [first, first + self.size])) == 0:
            return []
        for chunk in self.read():
            start, stop = np.searchsorted(rows, [first, first + chunk.shape[0]])
            if stop > start:
                chosen = chunk[rows[start:stop] - first]
                if not np.isfinite(chosen.data if sp.issparse(chosen) else chosen).all():
                    check_finite(chunk, self.names, first)
                taken.append(chosen if convert is None else convert(chosen))
            first += chunk.shape[0]
        return taken


@dataclass(frozen=True, eq=False)
class Source:
    """A table as blocks of rows. Values are checked as they are read."""

    blocks: LocalParts | DaskParts
    sizes: Sequence[int]
    n_columns: int
    names: list[Any] | None = None
    table: Matrix | None = None  # The array behind the blocks, where there is one.

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.sizes), self.n_columns

    @property
    def distributed(self) -> bool:
        return isinstance(self.blocks, DaskParts)

    @property
    def in_memory(self) -> bool:
        return self.table is not None and _mapping(self.table) is None

    def on_dask(self) -> "Source":
        """The same file, read by Dask's workers. They must see it under the same path."""
        return replace(self, blocks=DaskParts(self.blocks.items), table=None)

    def take(self, rows: np.ndarray, convert: Convert | None = None) -> Matrix:
        """The given rows, in rising order, each passed through `convert` where it lies."""
        chunks = [chunk for taken in self.blocks.collect(Block.take, rows, convert) for chunk in taken]
        return sp.vstack(chunks, format="csr") if sp.issparse(chunks[0]) else np.concatenate(chunks)

    def whole(self, job: str) -> Matrix:
        """All rows as one array, for a job that cannot work on blocks."""
        if self.table is not None:
            return check_table(self.table)
        n, d = self.shape
        memory.require(16 * n * d, f"{job}, which holds all {n:,} rows at once,", "Use the default settings.")
        return check_table(self.take(np.arange(n)))

    def map_rows(self, work: Callable[[Matrix], np.ndarray], like: np.ndarray) -> Array:
        """`work` on every chunk, stacked. `like` has the result's type, and its axes after the first."""
        return self.blocks.stack(_map_rows, work, sizes=self.sizes, like=like)


def open_table(data: Any, prepare: Convert | None = None) -> Matrix | Source:
    """A Source for what should not be held whole, and a checked table otherwise.

    `prepare` turns raw rows into the numbers that a model was fitted on. A Source has had that done.
    """
    if isinstance(data, Source):
        return data
    if is_dask(data):
        return _dask_source(data, prepare)
    if _mapping(data) is not None and data.nbytes >= MAPPED_BYTES and data.ndim == 2:
        return array_source(check_table(data, finite=False), prepare)
    return check_table(data if prepare is None else prepare(data))


def header(data: Any, table: Matrix | Source | None = None) -> Any:
    """What scikit-learn should read the columns' number and names from. `table` is `open_table(data)`."""
    if hasattr(data, "columns"):
        return pd.DataFrame(np.zeros((1, len(data.columns))), columns=data.columns) if is_dask(data) else data
    table = data if table is None else table
    return np.zeros((1, table.n_columns)) if isinstance(table, Source) else table


def as_source(table: Matrix | Source) -> Source:
    return table if isinstance(table, Source) else array_source(table)


def array_source(table: Matrix, prepare: Convert | None = None) -> Source:
    """Blocks of an array in memory, or of a mapped file."""
    n, d = table.shape
    rows = row_blocks(n, _CHUNK_ROWS // 4 if sp.issparse(table) else block_rows(d))
    readers = [partial(_read_slice, table, block, prepare) for block in rows]
    sizes = [block.stop - block.start for block in rows]
    if prepare is not None:
        return source_of(readers, sizes, prepare(table[:1]).shape[1])
    return replace(source_of(readers, sizes, d), table=table)


def portable_source(table: Matrix) -> Source:
    """Blocks that can be sent to another process: a mapped file by its name, and any other array by value."""
    table = check_table(table, finite=False)
    n, d = table.shape
    rows = row_blocks(n, CHUNKS * chunk_rows(d))
    mapped = _mapping(table)
    if mapped is not None and mapped.filename and table.flags.forc and table.nbytes == mapped.nbytes:
        order = "C" if table.flags.c_contiguous else "F"
        file = partial(np.memmap, mapped.filename, table.dtype, "r", mapped.offset, table.shape, order)
        readers = [partial(_read_file, file, block) for block in rows]
    else:
        readers = [partial(_chunks, table[block]) for block in rows]
    return source_of(readers, [block.stop - block.start for block in rows], d)


def source_of(
    readers: Sequence[Callable[[], Iterable[Matrix]]],
    sizes: Sequence[int],
    n_columns: int,
    names: list[Any] | None = None,
) -> Source:
    firsts = _firsts(sizes, n_columns)
    blocks = [Block(*block, names) for block in zip(firsts, sizes, readers, strict=True) if block[1]]
    return Source(LocalParts(blocks), [size for size in sizes if size], n_columns, names)


def _firsts(sizes: Sequence[int], n_columns: int) -> list[int]:
    if not (sum(sizes) and n_columns):
        raise InputError(f"The data is empty: it has {sum(sizes):,} rows and {n_columns:,} columns.")
    return np.cumsum([0, *sizes[:-1]]).tolist()


def _map_rows(block: Block, work: Callable[[Matrix], np.ndarray]) -> np.ndarray:
    return np.concatenate(list(block.apply(work)))


def _read_slice(table: Matrix, rows: slice, prepare: Convert | None) -> Iterator[Matrix]:
    for chunk in [table[rows]] if sp.issparse(table) else _chunks(table[rows]):
        yield chunk if prepare is None else prepare(chunk)
        _release_pages(chunk)


def _read_file(open_file: Callable[[], Any], rows: slice) -> Iterator[Matrix]:
    return _chunks(np.asarray(open_file()[rows]))


def _mapping(array: Any) -> np.memmap | None:
    """The mapped file that `array` is a view of. A copy-on-write mapping is memory like any other."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return None if array.mode == "c" else array
        array = array.base
    return None


def _release_pages(chunk: Matrix) -> None:
    """Unmap a chunk that has been read, or the whole file would come to count as this process's memory."""
    mapped = _mapping(chunk)
    if mapped is None or not hasattr(mmap, "MADV_DONTNEED"):
        return
    file: Any = mapped.base
    origin = np.frombuffer(file, np.uint8).ctypes.data
    low, high = (address - origin for address in np.lib.array_utils.byte_bounds(chunk))
    low = max(0, low - 2**21) // mmap.PAGESIZE * mmap.PAGESIZE  # A fault maps the pages around it too.
    file.madvise(mmap.MADV_DONTNEED, low, high - low)


def _dask_source(data: Any, prepare: Convert | None) -> Source:
    import dask

    if getattr(data, "ndim", None) != 2:
        raise InputError("Expected a 2-D Dask array or a Dask DataFrame, with one row for each point.")
    names = list(data.columns) if hasattr(data, "columns") else None
    if names is not None:
        pieces = data.to_delayed()
        sizes = list(computed(*map(dask.delayed(len), pieces)))
    else:
        data = data.compute_chunk_sizes() if np.isnan(data.shape).any() else data
        data = data.rechunk({1: -1})
        pieces, sizes = data.to_delayed().ravel(), list(data.chunks[0])
    n_columns = data.shape[1] if names is None else len(names)
    firsts = _firsts(sizes, n_columns)
    if prepare is not None:
        first_piece = next(piece for piece, size in zip(pieces, sizes, strict=True) if size)
        n_columns, names = prepare(computed(first_piece[:1])[0]).shape[1], None
    wrap = dask.delayed(partial(_dask_block, prepare=prepare, names=names))
    blocks = [wrap(*block) for block in zip(pieces, firsts, sizes, strict=True)]
    return Source(*dask_parts(blocks, sizes), n_columns, names)


def _dask_block(piece: Any, first: int, size: int, prepare: Convert | None, names: list[Any] | None) -> Held:
    table = check_table(piece if prepare is None else prepare(piece), finite=False)
    n_bytes = 3 * table.data.nbytes // 2 if sp.issparse(table) else table.nbytes
    return Held(Block(first, size, partial(_chunks, table), names), n_bytes)


def _chunks(table: Matrix) -> Iterator[Matrix]:
    return (table[rows] for rows in row_blocks(table.shape[0], chunk_rows(table.shape[1])))
