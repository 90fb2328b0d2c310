"""Open a .npz archive without running code from it or unpacking more than fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.lib.npyio import NpzFile

from eigencut._core import memory


@contextmanager
def open_npz(path: Path) -> Iterator[Any]:
    with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip is not None
        unpacked = sum(member.file_size for member in archive.zip.infolist())
        memory.require(unpacked, f"Unpacking {path}", "An array saved as .npy is read in blocks.")
        yield archive
