"""The decorator for compiled kernels.

A kernel's jitted helpers must live in the kernel's own file: numba's cache does not notice edits to
other files. Each dtype, order and read-only flag compiles again, so pass arrays through `plain`.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from eigencut._core import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums is what lets loops vectorise. Infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL and checks no bounds."""
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(Function, numba.njit(**options)(function))


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [place.type, *[cgutils.int32_t] * 3])
        fetch = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(fetch, [place, *map(cgutils.int32_t, (0, 3, 1))])  # To read data, and keep it close.

    return numba.void(array, index), emit


#: In a kernel, starts to fetch `array[index]` into the cache. An index past the end is harmless.
prefetch = cast(Callable[[np.ndarray, int], None], intrinsic(_prefetch))


def plain(array: Any, dtype: DTypeLike | None = None) -> np.ndarray:
    """A writable, C-ordered array, copied only if need be."""
    return np.require(array, dtype, ["C", "W", "A", "E"])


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
