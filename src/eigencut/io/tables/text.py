"""Open a text file, compressed or not, in whatever encoding it has."""

import codecs
import gzip
import io
import re
from pathlib import Path
from typing import IO, Any

from eigencut._core import progress
from eigencut._core.errors import InputError

# The many one-byte encodings cannot be told apart on a few names, and a wrong guess would alter ids.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_BLOCK = 1 << 16


def open_text(path: Path, encoding: str) -> IO[str]:
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}.") from None
    return io.TextIOWrapper(open_bytes(path), "utf_8_sig" if is_utf8 else encoding)


def find_encoding(path: Path) -> str:
    if not (sample := _beyond_ascii(path)):
        return "utf-8"
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False)
    encoding = found["encoding"]
    if encoding is None or (encoding == "cp1252" and not _is_western(sample)):
        raise InputError(
            "The encoding is unclear. If this is text, give --encoding, such as cp1252, cp1251 or shift_jis."
        )
    if encoding == "cp1252":
        progress.choice("Read the text as Windows-1252. If names look wrong, give --encoding.")
    return encoding


def _beyond_ascii(path: Path) -> bytes:
    """The first part of the file that is not plain ASCII. An accent may come late in a long one."""
    with open_bytes(path) as file:
        while block := file.read(_BLOCK):
            if not block.isascii() or b"\0" in block:
                return block + file.read(_BLOCK)
    return b""


def _is_western(sample: bytes) -> bool:
    """Western words have an accent or two. Four in a row are another script, whose ids would be garbled."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    return 2 * sum(n for n in runs if n >= 4) <= sum(runs)


def open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
