"""Pieces of a job that stay where they are: in this process, or on Dask workers.

An algorithm written on `Parts` runs on either without change. `work` must be a module-level function (or a
method of something that pickles) and must not modify its arguments, as a lost worker's share is run again.
Results are combined in an order that depends on the number of parts alone.
"""

import operator
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from functools import reduce
from typing import Any
from uuid import uuid4

import numpy as np
import scipy.sparse as sp

from eigencut._core.blocks import each, row_blocks, threads

Work = Callable[..., Any]  # Called as work(part, *shared).
Array = Any  # A NumPy array, or a Dask array.

_FAN_IN = 8
_ARRAY_ROWS = 2**18


class Parts(ABC):
    @abstractmethod
    def map(self, work: Work, *shared: Any) -> "Parts":
        """Each part's result, kept where the part is."""

    @abstractmethod
    def collect(self, work: Work, *shared: Any) -> list[Any]:
        """Each part's result, brought here. Keep them small."""

    @abstractmethod
    def sum(self, work: Work, *shared: Any) -> Any:
        """The sum of the parts' results."""

    @abstractmethod
    def stack(self, work: Work, *shared: Any, sizes: Sequence[int], like: np.ndarray) -> Array:
        """The results one below another. They have `sizes` rows, and the type and other axes of `like`."""


@dataclass(frozen=True, eq=False)
class LocalParts(Parts):
    """Parts in this process, worked on by its pool of threads."""

    items: Sequence[Any]

    def map(self, work: Work, *shared: Any) -> "LocalParts":
        return LocalParts(self.collect(work, *shared))

    def collect(self, work: Work, *shared: Any) -> list[Any]:
        return list(self._results(work, shared))

    def sum(self, work: Work, *shared: Any) -> Any:
        return reduce(operator.add, self._results(work, shared))

    def stack(self, work: Work, *shared: Any, sizes: Sequence[int], like: np.ndarray) -> np.ndarray:
        out, first = np.empty((sum(sizes), *like.shape[1:]), like.dtype), 0
        for result in self._results(work, shared):
            out[first : first + len(result)] = result
            first += len(result)
        return out

    def _results(self, work: Work, shared: tuple[Any, ...]) -> Iterator[Any]:
        return each(lambda item: work(item, *shared), self.items)


@dataclass(frozen=True, eq=False)
class DaskParts(Parts):
    """Parts on Dask's current scheduler. Each item is a `Delayed`, or a small plain value.

    Shared arguments travel in the task graph and are never scattered, so the scheduler can restore whatever
    a dead worker held.
    """

    items: Sequence[Any]
    #: Where the user's collection has empty partitions. Results get them back, so that the two line up.
    empty: Sequence[int] = ()

    def map(self, work: Work, *shared: Any) -> "DaskParts":
        import dask

        with _sending():
            return DaskParts(
                dask.persist(*self._tasks(_held, (work, *shared)), optimize_graph=False), self.empty
            )

    def collect(self, work: Work, *shared: Any) -> list[Any]:
        return list(computed(*self._tasks(work, shared)))

    def sum(self, work: Work, *shared: Any) -> Any:
        import dask

        tasks, add = self._tasks(work, shared), dask.delayed(_add)
        while len(tasks) > 1:
            tasks = [add(*tasks[first : first + _FAN_IN]) for first in range(0, len(tasks), _FAN_IN)]
        return computed(*tasks)[0]

    def stack(self, work: Work, *shared: Any, sizes: Sequence[int], like: np.ndarray) -> Array:
        import dask
        import dask.array as da
        from dask.highlevelgraph import HighLevelGraph

        # One task a part: `from_delayed` and `concatenate` would make three, and the scheduler is serial.
        job = dask.delayed(_Job(_typed, (work, like.dtype, *shared)), traverse=False)
        items, name, rest = (
            [dask.delayed(item) for item in self.items],
            f"stack-{uuid4().hex}",
            like.shape[1:],
        )
        chunks: list[tuple[int, Any]] = [
            (size, (_run, job.key, x.key)) for size, x in zip(sizes, items, strict=True)
        ]
        for place in self.empty:
            chunks.insert(place, (0, (np.empty, (0, *rest), like.dtype)))
        tasks: dict[Any, Any] = {(name, i, *(0 for _ in rest)): task for i, (_, task) in enumerate(chunks)}
        graph = HighLevelGraph.from_collections(name, tasks, dependencies=[job, *items])
        return da.Array(
            graph, name, (tuple(size for size, _ in chunks), *((size,) for size in rest)), meta=like[:0]
        )

    def _tasks(self, work: Work, shared: tuple[Any, ...]) -> list[Any]:
        import dask

        job = dask.delayed(_Job(work, shared), traverse=False)
        return [dask.delayed(_run)(job, item) for item in self.items]


def is_dask(data: Any) -> bool:
    """Whether `data` is a Dask collection. Dask is never imported to find out."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def computed(*values: Any) -> tuple[Any, ...]:
    """The values themselves, with Dask collections brought here."""
    if not any(map(is_dask, values)):
        return values
    import dask

    with _sending():
        return dask.compute(*values)


def kept(array: Array) -> Array:
    """The array, computed once and held by the workers if it is Dask's."""
    with _sending():
        return array.persist() if is_dask(array) else array


def map_array(array: Array, work: Work, *shared: Any, like: np.ndarray) -> Array:
    """`work` on blocks of an array's rows, stacked. A Dask array must not be cut along its other axes."""
    parts, sizes = _split(array)
    return parts.stack(work, *shared, sizes=sizes, like=like)


def look_up(values: np.ndarray, indices: Array) -> Array:
    """`values[indices]`, which is a Dask array if `indices` is one."""
    return map_array(indices, _look_up, values, like=values)


def look_up_labels(labels: np.ndarray, indices: Array) -> Array:
    """`look_up`, in 32 bits on Dask, where the result has to travel."""
    return look_up(labels.astype(np.int32) if is_dask(indices) else labels, indices)


def count(indices: Array, size: int) -> np.ndarray:
    """How often each of `range(size)` occurs."""
    return _split(indices)[0].sum(_count, size)


def dask_parts(items: Sequence[Any], sizes: Sequence[int]) -> tuple[DaskParts, list[int]]:
    """The items that have rows, and their sizes."""
    filled = [item for item, size in zip(items, sizes, strict=True) if size]
    return DaskParts(filled, [place for place, size in enumerate(sizes) if not size]), list(
        filter(None, sizes)
    )


def _split(array: Array) -> tuple[Parts, Sequence[int]]:
    if is_dask(array):
        return dask_parts(array.to_delayed(optimize_graph=False).ravel(), array.chunks[0])
    blocks = [array[rows] for rows in row_blocks(len(array), _ARRAY_ROWS)]
    return LocalParts(blocks), [len(block) for block in blocks]


class _Job:
    """Work and its shared arguments as one opaque node, which is sent once and which Dask does not unpack."""

    def __init__(self, work: Work, shared: tuple[Any, ...]) -> None:
        self.work, self.shared = work, shared


class Held:
    """A part on a worker. Dask is told its size, or it would take it for tiny and move it about freely."""

    def __init__(self, value: Any, n_bytes: int) -> None:
        self.value, self.n_bytes = value, n_bytes

    def __sizeof__(self) -> int:
        return self.n_bytes


def _held(part: Any, work: Work, *shared: Any) -> Held:
    result = work(part, *shared)
    return Held(result, _n_bytes(result))


def _n_bytes(value: Any) -> int:
    if isinstance(value, tuple | list):
        return sum(map(_n_bytes, value))
    if is_dataclass(value) or sp.issparse(value):
        return _n_bytes(list(vars(value).values()))
    return getattr(value, "nbytes", 0)


def _run(job: _Job, part: Any) -> Any:
    part = part.value if isinstance(part, Held) else part
    with threads(1):  # Dask decides how many tasks share a worker's cores.
        return job.work(part, *job.shared)


def _add(*terms: Any) -> Any:
    return reduce(operator.add, terms)


def _typed(part: Any, work: Work, dtype: np.dtype, *shared: Any) -> np.ndarray:
    return work(part, *shared).astype(dtype, copy=False)


def _look_up(indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values[indices]


def _count(indices: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(indices, minlength=size)


@contextmanager
def _sending() -> Iterator[None]:
    with warnings.catch_warnings():  # The large node is the sample, and is there on purpose.
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
