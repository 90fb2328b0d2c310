"""What a short run saves by not doing. Only our own process is set up like this, never a caller's."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_ALLOCATIONS_PER_COLLECTION = 500_000
#: scikit-learn imports this at once and seldom uses it. It would be a fifth of a short run.
_SELDOM_USED = "scipy.stats"


class _Unread(ModuleType):
    """Stands in for a module until something is read from it. `LazyLoader`'s would load at an `import`."""

    def __getattr__(self, name: str) -> Any:
        if name == "__file__":  # `inspect` asks every module for this.
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)
        return getattr(import_module(self.__name__), name)


@contextmanager
def lean() -> Iterator[None]:
    sys.modules.setdefault(_SELDOM_USED, _Unread(_SELDOM_USED))
    # A quarter of a short run would go on searching the imported modules for garbage, on the way in and out.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    yield
    gc.freeze()
