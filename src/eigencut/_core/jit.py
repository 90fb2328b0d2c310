"""The decorator for compiled kernels.

A kernel's jitted helpers must live in the kernel's own file: numba's cache does not notice edits to
other files. Each dtype, order and read-only flag compiles again, so pass arrays through `plain`.

Only this file and `simd.py` use numba's internals, which is why numba's version is bounded above.
"""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import impl_ret_borrowed
from numba.extending import lower_builtin, register_jitable, type_callable
from numpy.typing import DTypeLike

from eigencut._core import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums is what lets loops vectorise. Infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_PATIENCE = 15  # Seconds. No kernel takes that long to compile.


def kernel(function: Function, **options: Any) -> Function:
    """Compile a serial function that releases the GIL and checks no bounds."""
    options |= _OPTIONS | {"nogil": True}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable.
        return cast(Function, numba.njit(**options)(function))
    if hasattr(compiled, "_cache"):  # Not so under NUMBA_DISABLE_JIT.
        compiled._cache = _OptionalCache(compiled._cache, function)
        compiled.compile = _in_turn(compiled.compile, compiled._cache.cache_path, function)
    return cast(Function, compiled)


def _in_turn(compile: Callable[[Any], Any], folder: str, function: Any) -> Callable[[Any], Any]:
    """While another process compiles this kernel, wait, and then find it in the cache."""

    def waiting(signature: Any) -> Any:
        # numba's own lock comes first, since the file's is the whole process's.
        with global_compiler_lock, ExitStack() as stack:
            with suppress(ImportError, OSError):  # Without a lock, work is only repeated.
                file = stack.enter_context(Path(folder, "kernels.lock").open("ab"))
                _lock(file, crc32(f"{function.__module__}.{function.__name__}".encode()) >> 1)
            return compile(signature)

    return waiting


def _lock(file: BinaryIO, byte: int) -> None:
    """It ends with the file or the process. One that was suspended is not awaited for ever."""
    import fcntl

    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
            return
        time.sleep(0.02)


class _OptionalCache:
    """A kernel's cache whose faults cost only time. numba ends the call, and has no setting against that."""

    def __init__(self, strict: Any, function: Any) -> None:
        self._strict, self._function = strict, function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._strict, name)

    def load_overload(self, *key: Any) -> Any:
        try:
            return self._strict.load_overload(*key)
        except Exception:  # A damaged pickle can raise anything.
            self._forget()
            return None

    def save_overload(self, *entry: Any) -> None:
        try:
            self._strict.save_overload(*entry)
        except Exception:
            self._forget()  # The index is written first, and may now point to an older kernel's code.
            _say_not_cached()

    def _forget(self) -> None:
        with suppress(OSError):
            for index in _indexes(self._function, self._strict.cache_path):
                index.unlink()


@cache  # Once a process.
def _say_not_cached() -> None:
    logging.getLogger("eigencut").warning(
        "Compiled kernels could not be saved, so the next run compiles them again. "
        "Free some disk space, or name another folder in NUMBA_CACHE_DIR."
    )


def _indexes(function: Any, folder: str) -> list[Path]:
    return list(Path(folder).glob(f"{Path(function.__code__.co_filename).stem}.{function.__name__}-*.nbi"))


def in_place(function: Function) -> Function:
    """A kernel that makes no array. It counts no references, and so compiles in half the time."""
    return kernel(function, _nrt=False)


def helper(function: Function) -> Function:
    """Like `in_place`, for what only kernels call, which needs no wrapper either."""
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


def filled(array: np.ndarray, value: Any) -> np.ndarray:
    """For kernels, on a new array: numba compiles `np.zeros` and `np.full` again for each type, slowly."""
    array.fill(value)
    return array


@type_callable(filled)
def _filled_type(context: Any) -> Any:
    return lambda array, value: array


@lower_builtin(filled, types.Array, types.Any)
def _fill(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, given = signature.args
    array, value = context.make_array(kind)(context, builder, arguments[0]), arguments[1]
    value = context.get_value_as_data(builder, kind.dtype, context.cast(builder, value, given, kind.dtype))
    with cgutils.for_range(builder, array.nitems) as loop:
        builder.store(value, builder.gep(array.data, [loop.index]))
    return impl_ret_borrowed(context, builder, kind, arguments[0])


def prefetch(array: np.ndarray, index: Any) -> None:
    """In a kernel, start to fetch `array[index]` into the cache. An index past the end is harmless."""


@type_callable(prefetch)
def _prefetch_type(context: Any) -> Any:
    return lambda array, index: types.none


@lower_builtin(prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    place = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [place.type, *[cgutils.int32_t] * 3])
    fetch = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
    builder.call(fetch, [place, *map(cgutils.int32_t, (0, 3, 1))])  # To read data, and keep it close.
    return context.get_dummy_value()


def awaits_caching(function: Any) -> bool:
    """Whether there is a cache, and it has nothing for this kernel that is as new as its source."""
    if not hasattr(function, "stats") or (folder := function.stats.cache_path) is None:
        return False
    edited = Path(function.py_func.__code__.co_filename).stat().st_mtime
    try:
        entries = [index.stat() for index in _indexes(function.py_func, folder)]
    except OSError:  # The cache is being emptied.
        return True
    return all(entry.st_mtime < edited or not entry.st_size for entry in entries)


def plain(array: Any, dtype: DTypeLike | None = None) -> np.ndarray:
    """A writable, C-ordered array, copied only if need be."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.behaved else array.copy()


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, compilation: Any) -> None:
        # Every compilation in the process comes here, and a function made by `exec` has no module.
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.told and module.startswith("eigencut"):
            self.told = True
            logging.getLogger("eigencut").info(progress.COMPILING)
            progress.listener().compiling()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
