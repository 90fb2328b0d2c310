"""What every run starts with: its threads, its progress and its seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import threads
from eigencut._core.errors import InputError, check_count


@contextmanager
def running(n_jobs: int | None = None, verbose: bool = False) -> Iterator[None]:
    """The threads, progress and journal of one run."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    listener = progress.LogListener() if verbose else None
    with threads(n_jobs), progress.listening(listener), progress.recording():
        yield


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    check_count("random_state", random_state, 0, also=(None,))
    # As in scikit-learn, None follows NumPy's global seed.
    return int(np.random.randint(2**31 - 1) if random_state is None else random_state)  # noqa: NPY002
