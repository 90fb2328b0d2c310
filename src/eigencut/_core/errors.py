"""Errors and warnings, and the checks of single settings that raise them."""

import math
from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the cause and the place.

    Examples
    --------
    >>> from eigencut import InputError, metrics
    >>> try:
    ...     metrics.accuracy([0, 1], [0])
    ... except InputError as error:
    ...     print(error)
    Expected two equally long lists of labels, not 2 and 1.
    """


class TooLargeError(InputError, MemoryError):
    """The job is past a stated limit, or would not fit in memory."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


class EigencutWarning(UserWarning):
    """Something about the data or the result that the user should act on.

    Examples
    --------
    >>> import warnings
    >>> from eigencut import EigencutWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", EigencutWarning)  # In this block, a fit raises it.
    """


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{purpose} needs the "{extra}" extra. In a clone of eigencut, run: pip install ".[{extra}]"'
        ) from error


def check_count(name: str, value: object, least: int = 1, *, also: Collection[str | None] = ()) -> None:
    """Require a whole number of at least `least`, or one of the words in `also`."""
    if _is_listed(value, also):
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}{_or(also)}, not {value!r}.")


def check_positive(
    name: str, value: object, *, zero: bool = False, also: Collection[str | None] = ()
) -> None:
    """Require a finite number above zero (or at it, with `zero`), or one of the words in `also`."""
    if _is_listed(value, also):
        return
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and (number >= 0 if zero else number > 0)):
        bound = "of at least 0" if zero else "above 0"
        raise InputError(f"{name} must be a number {bound}{_or(also)}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    """Require one of a few words."""
    if not _is_listed(value, choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _is_listed(value: object, words: Collection[str | None]) -> bool:
    return (value is None or isinstance(value, str)) and value in words


def _or(words: Collection[str | None]) -> str:
    return "".join(f" or {word!r}" for word in words)
