"""What a short run saves by not doing. Only our own process is set up like this, never a caller's."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 2_000_000  # More than a first run makes, compiling included.


@contextmanager
def lean() -> Iterator[None]:
    # A quarter of a short run would go on searching the imported modules for garbage, on the way in and out.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    yield
    gc.freeze()
