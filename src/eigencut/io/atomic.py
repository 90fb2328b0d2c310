"""Write a file whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eigencut.errors import InputError

_unfinished: set[Path] = set()


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if the block succeeds.

    An existing file keeps its permissions, and a symbolic link keeps pointing at the new content.
    """
    is_stream = is_device(Path(path))
    target = Path(path) if is_stream else Path(path).resolve()
    folder = Path(tempfile.gettempdir()) if is_stream else target.parent
    draft = folder / f".eigencut-{secrets.token_hex(6)}{Path(path).suffix}"
    _unfinished.add(draft)
    try:
        try:
            draft.touch(exist_ok=False)
        except OSError as error:  # Name the user's file, not the temporary one.
            raise type(error)(error.errno, error.strerror, str(path)) from None
        yield draft
        if is_stream:
            with draft.open("rb") as source, target.open("wb") as stream:
                shutil.copyfileobj(source, stream)
            return
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        _unfinished.discard(draft)


def is_device(path: Path) -> bool:
    """Whether `path` is something like /dev/null or a pipe, which a rename would destroy."""
    return path.is_char_device() or path.is_fifo()


def discard_unfinished() -> None:
    """Remove every temporary file, for a process about to end without unwinding."""
    for draft in list(_unfinished):
        draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Refuse, before the work, a path that `atomic` would fail to write after it."""
    if is_device(path):
        return
    folder = path.resolve().parent
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: permission denied.")
