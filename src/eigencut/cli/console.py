"""Everything a command shows: progress, notes, warnings and errors on stderr, results on stdout."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from eigencut._core import progress
from eigencut._core.atomic import check_writable, is_device
from eigencut._core.errors import EigencutWarning, InputError, MissingExtraError
from eigencut.cli.warm_up import other_processes

# Markup is off because column names and paths may hold square brackets.
_stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)
_stdout = Console(markup=False, emoji=False, highlight=False)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_warned: set[str] = set()


def printable(text: str) -> str:
    """Text from a user's file with its terminal control codes spelled out."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def say(message: RenderableType) -> None:
    """Tell the person something, on stderr."""
    _show(_stderr, message)


def result(message: RenderableType) -> None:
    """Print what the command was asked for, on stdout."""
    _show(_stdout, message)


def _show(stream: Console, message: RenderableType) -> None:
    if isinstance(message, str):
        text = printable(message).encode(stream.encoding, "backslashreplace").decode(stream.encoding)
        stream.print(text, soft_wrap=True)
    else:
        stream.print(message)


class _Display(progress.Listener):
    def __init__(self, bar: Progress | None) -> None:
        self._bar = bar
        self._task = bar.add_task("Starting", total=None) if bar else None

    def stage(self, name: str) -> None:
        if self._bar and self._task is not None:
            self._bar.update(self._task, description=name[:1].upper() + name[1:], completed=0, total=1)

    def advance(self, done: int, total: int) -> None:
        if self._bar and self._task is not None:
            # A task that reaches its total stops its clock and spinner for good.
            self._bar.update(self._task, completed=done, total=total + 0.01)

    def compiling(self) -> None:
        say(progress.COMPILING)


@contextmanager
def working(quiet: bool = False, jobs: int | None = None) -> Iterator[None]:
    """Show the stages of the work inside the block. Without a terminal, only say when kernels compile."""
    if quiet or not _stderr.is_terminal:
        with progress.listening(None if quiet else _Display(None)), other_processes(jobs):
            yield
        return
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=_stderr, transient=True, redirect_stdout=False, refresh_per_second=5)
    with bar, progress.listening(_Display(bar)), other_processes(jobs):
        yield


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, as one line with no source code."""
    _warned.clear()

    def show(message: object, *_: object, **__: object) -> None:
        if str(message) not in _warned:
            _warned.add(str(message))
            say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", EigencutWarning)
        warnings.simplefilter("ignore", FutureWarning)
        warnings.showwarning = show
        yield


def was_warned(message: str) -> bool:
    return message in _warned


def report_error(error: Exception) -> int:
    """Say what went wrong in one message, and return the exit status."""
    if os.environ.get("EIGENCUT_TRACEBACK"):
        raise error
    if isinstance(error, InputError | MissingExtraError):
        message = str(error)
    elif isinstance(error, MemoryError):
        message = f"There is not enough memory for this job. {error}"
    elif isinstance(error, OSError):
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    else:
        message = (
            f"eigencut failed unexpectedly ({type(error).__name__}: {error}). "
            "Set EIGENCUT_TRACEBACK=1 to see where."
        )
    sys.stdout.flush()
    say(f"Error: {message}")
    return 1


def _is_parquet_part(path: Path) -> bool:
    return not path.name.startswith((".", "_"))  # As pyarrow has it, whatever the suffix.


def check_paths(
    inputs: Iterable[Path | None],
    outputs: Iterable[Path | None],
    is_part: Callable[[Path], bool] = _is_parquet_part,
) -> None:
    """Before the work: inputs exist, and outputs are writable, distinct and not inputs. None is skipped.

    `is_part` tells by its name whether an entry of an input folder is read.
    """
    sources: list[Path] = []
    for source in filter(None, inputs):
        if not source.exists():
            raise InputError(f"{source} does not exist.")
        sources += _with_parts(source, is_part)
    taken: list[Path] = []
    for target in filter(None, outputs):
        check_writable(target)
        if is_device(target):
            continue
        if target.exists() and any(map(target.samefile, sources)):
            raise InputError(f"{target} is an input, and would be overwritten. Choose another name.")
        if any(_same_file(target, other) for other in taken):
            raise InputError(f"{target} is named for two outputs. Give each its own name.")
        if is_part(real := target.resolve()) and any(map(real.parent.samefile, sources)):
            say(f"Warning: {target} is in an input folder, and will be read as a part of it next time.")
        taken.append(target)


def _with_parts(path: Path, is_part: Callable[[Path], bool]) -> Iterator[Path]:
    yield path
    for entry in path.iterdir() if path.is_dir() else ():
        if is_part(entry) and entry.exists():
            yield from _with_parts(entry, is_part)


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
