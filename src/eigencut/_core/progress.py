"""What a run is doing and has decided: stages for a progress display, notes for the report.

Both travel in context variables, so that code at any depth can speak without being handed an object.
"""

import copy
import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from eigencut._core.errors import EigencutWarning

COMPILING = "Compiling kernels for this machine. They are cached, so later runs start at once."


class Listener:
    """Receives progress. `compiling` may be called from a worker thread."""

    def stage(self, name: str) -> None:
        """A stage starts, or resumes after an inner one."""

    def advance(self, done: int, total: int) -> None:
        """A block of the current stage's work has finished."""

    def compiling(self) -> None:
        """A kernel is being compiled. Called once in a process."""


class LogListener(Listener):
    """What `verbose=True` does: one line a stage on standard error."""

    def __init__(self) -> None:
        self._log = logging.Logger("eigencut")
        self._log.addHandler(logging.StreamHandler())
        self._start = time.perf_counter()
        self._seen: set[str] = set()

    def stage(self, name: str) -> None:
        if name not in self._seen:
            self._seen.add(name)
            self._log.info("[eigencut %6.2f s] %s", time.perf_counter() - self._start, name)

    def compiling(self) -> None:
        self._log.info("[eigencut] %s", COMPILING)


@dataclass
class Journal:
    """The record of one run."""

    seconds: dict[str, float] = field(default_factory=dict)
    choices: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)
_stage: ContextVar[str | None] = ContextVar("stage", default=None)


def listener() -> Listener:
    return _listener.get() or Listener()


@contextmanager
def listening(receiver: Listener | None) -> Iterator[None]:
    """Send progress to `receiver`; None keeps the current one."""
    token = _listener.set(receiver or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def recording() -> Iterator[Journal]:
    """Collect times and notes in a new journal."""
    journal = Journal()
    tokens = _journal.set(journal), _stage.set(None)
    try:
        yield journal
    finally:
        _journal.reset(tokens[0])
        _stage.reset(tokens[1])


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Announce and time a stage. An inner stage's time is not counted in the outer one."""
    outer, journal = _stage.get(), _journal.get()
    token = _stage.set(name)
    listener().stage(name)
    start = time.perf_counter()
    try:
        yield
    finally:
        _stage.reset(token)
    if journal is not None:
        elapsed = time.perf_counter() - start
        journal.seconds[name] = journal.seconds.get(name, 0.0) + elapsed
        if outer is not None:
            journal.seconds[outer] = journal.seconds.get(outer, 0.0) - elapsed
    if outer is not None:
        listener().stage(outer)


def notes() -> Journal:
    """A copy of the current run's record."""
    return copy.deepcopy(_journal.get() or Journal())


def replay(earlier: Journal) -> None:
    """Record again what an earlier run decided and found."""
    for text in earlier.choices:
        choice(text)
    for text in earlier.findings:
        finding(text)


def choice(text: str) -> None:
    """Record a decision made for the user."""
    journal = _journal.get()
    if journal is not None and text not in journal.choices:
        journal.choices.append(text)


def finding(text: str, *, warn: bool = False) -> None:
    """Record something odd. Warn only where the user should act on it."""
    journal = _journal.get()
    if journal is not None and text not in journal.findings:
        journal.findings.append(text)
    if warn:
        warnings.warn(text, EigencutWarning, stacklevel=2)
