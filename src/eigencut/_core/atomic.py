"""Write a file whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eigencut._core.errors import InputError

_unfinished: set[Path] = set()


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if the block succeeds.

    An existing file keeps its permissions, and a symbolic link keeps pointing at the new content.
    """
    with _drafted(Path(path)) as (draft, target):
        yield draft
        if is_device(target):
            with draft.open("rb") as source, target.open("wb") as stream:
                shutil.copyfileobj(source, stream)
            return
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def _drafted(path: Path) -> Iterator[tuple[Path, Path]]:
    """An empty file that lasts for the block, and the file that it is meant to replace."""
    target = path if is_device(path) else Path(os.path.realpath(path))
    folder = Path(tempfile.gettempdir()) if is_device(path) else target.parent
    # Writers tell the format by the suffix. A long one names none, and may not fit.
    draft = folder / f".eigencut-{secrets.token_hex(6)}{path.suffix[:16]}"
    _unfinished.add(draft)
    try:
        try:
            with suppress(FileNotFoundError):
                target.stat()  # Fails on a name that is too long, and on a loop of links.
            draft.touch(exist_ok=False)
        except OSError as error:  # Name the user's file, not the temporary one.
            raise type(error)(error.errno, error.strerror, str(path)) from None
        yield draft, target
    finally:
        with suppress(OSError):
            draft.unlink()
        _unfinished.discard(draft)


def is_device(path: Path) -> bool:
    """Whether `path` is something like /dev/null or a pipe, which a rename would destroy."""
    with suppress(OSError):
        return path.is_char_device() or path.is_fifo()
    return False


def discard_unfinished() -> None:
    """Remove every temporary file, for a process about to end without unwinding."""
    for draft in list(_unfinished):
        draft.unlink(missing_ok=True)


def check_suffix(path: Path | None, *suffixes: str) -> None:
    """Refuse a name that promises another format. One without a suffix, as a device has, promises none."""
    if path and path.suffix and not path.name.lower().endswith(suffixes) and not is_device(path):
        *others, last = (suffix for suffix in suffixes if suffix.count(".") == 1)
        raise InputError(f"Cannot write {path}. Name it {', '.join(others)}{' or ' * bool(others)}{last}.")


def check_writable(path: Path) -> None:
    """Refuse, before the work, a path that `atomic` would fail to write after it."""
    try:
        with _drafted(path) as (_, target):
            if target.is_dir():
                raise InputError(f"{path} is a folder. Give the name of a file to write.")
            if target.exists() and not os.access(target, os.W_OK):
                raise InputError(f"Cannot write {path}: permission denied.")
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError | NotADirectoryError) and not path.parent.is_dir()
        why = f"the folder {path.parent} does not exist" if is_missing else str(error.strerror).lower()
        raise InputError(f"Cannot write {path}: {why}.") from None
