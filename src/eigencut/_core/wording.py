"""How a message names an option. Code gives the option's name, and whoever talks to the user spells it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: From an option's name and its value, or None for any, to what the user types. None offers no options.
Speller = Callable[[str, object], str] | None


def _argument(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


speller: ContextVar[Speller] = ContextVar("speller", default=_argument)


@contextmanager
def spelling(spell: Speller) -> Iterator[None]:
    """Spell options this way inside the block. None is for work that the user's options do not reach."""
    token = speller.set(spell)
    try:
        yield
    finally:
        speller.reset(token)


def option(*names: str, **settings: object) -> str:
    """An option, or several as alternatives."""
    spell = speller.get() or _argument
    *others, last = (spell(name, value) for name, value in (dict.fromkeys(names) | settings).items())
    return f"{', '.join(others)} or {last}" if others else last


def advice(text: str) -> str:
    """Words about options, left out where the user cannot act on them."""
    return text if speller.get() else ""


def hint(*names: str, **settings: object) -> str:
    """The option that overrules a choice, to end its note with."""
    return advice(f" ({option(*names, **settings)})")
