"""Run serial kernels over blocks on a pool of threads.

Block edges depend on the data's size alone, results come back in block order and BLAS is held to one
thread, so the answer is the same at any thread count. numba's own `parallel=True` is avoided because it
aborts when called from two threads and does not survive a fork.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller sees it)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from eigencut._core import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)
_cores = cache(cpu_count)


class _SerialBlas:
    """Holds BLAS to one thread while any run, in any thread, is under way."""

    def __init__(self) -> None:
        self._controller = ThreadpoolController().select(user_api="blas")
        self._limit: Any = None
        self.reset()

    def reset(self) -> None:
        self._lock, self._runs = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if self._runs == 0:
                self._limit = self._controller.limit(limits=1)
            self._runs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._runs -= 1
            if self._runs == 0:
                self._limit.restore_original_limits()


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.reset)


def thread_count() -> int:
    return _thread_count.get() or _cores()


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads. None keeps the current number, at first every core; -2 is all but one."""
    count = thread_count() if n_jobs is None else n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    token = _thread_count.set(count)
    try:
        with _serial_blas:
            yield
    finally:
        _thread_count.reset(token)


def each(work: Callable[[Item], Result], items: Sequence[Item], is_light: bool = False) -> Iterator[Result]:
    """Yield `work(item)` in order. Few results wait at a time, and Ctrl-C acts between items.

    Light work is mostly Python's own, so that threads would only wait for the GIL.
    """
    if is_light or len(items) <= 1:
        yield from map(work, items)
        return
    count = min(thread_count(), len(items))
    with _serial_blas:
        results = map(work, items) if count == 1 else _on_pool(work, items, count)
        for done, result in enumerate(results, 1):
            if threading.current_thread() is threading.main_thread():
                progress.listener().advance(done, len(items))
            yield result


def _on_pool(work: Callable[[Item], Result], items: Sequence[Item], count: int) -> Iterator[Result]:
    def alone(item: Item) -> Result:
        _thread_count.set(1)  # Work that is already on the pool starts no pool of its own.
        return work(item)

    pool = ThreadPoolExecutor(count)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, alone, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def row_blocks(n: int, size: int) -> list[slice]:
    """Split `range(n)` evenly into blocks of at most `size` rows, an even number of them if several."""
    count = -(-n // max(size, 1))
    count = min(n, count + count % 2) if count > 1 else 1
    return [slice(n * block // count, n * (block + 1) // count) for block in range(count)]


def map_blocks(work: Callable[[slice], Result], n: int, size: int) -> list[Result]:
    """`work(rows)` for every block of rows."""
    return list(each(work, row_blocks(n, size)))


def sum_blocks(work: Callable[[slice], Any], n: int, size: int) -> Any:
    """The sum of `work(rows)` over the blocks, added in block order into the first result."""
    parts = each(work, row_blocks(n, size))
    total = next(parts)
    for part in parts:
        total += part
    return total
