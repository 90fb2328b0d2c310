"""Open a text file, compressed or not, in whatever encoding it has."""

import codecs
import gzip
import io
import math
import re
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from eigencut._core import progress
from eigencut._core.errors import InputError

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# The many one-byte encodings cannot be told apart on a few names, and a wrong guess would alter ids.
_NARROW = ["utf_8", "cp1252"]


def open_text(path: Path, encoding: str) -> IO[str]:
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}.") from None
    return io.TextIOWrapper(_open_bytes(path), "utf_8_sig" if is_utf8 else encoding)


def find_encoding(path: Path) -> str:
    """One call, with guards: alone it misreads short UTF-8 files and other scripts as Windows-1252."""
    with _open_bytes(path) as file:
        # The first accent may come late in a long file.
        while (block := file.read(1 << 16)).isascii() and b"\0" not in block:
            if not block:
                return "utf_8"
        wide = block.count(0) > len(block) / 20
        block += b"" if wide else file.readline(1 << 20)
    # Tables look like noise to a test made for prose, so no fit is refused for its looks.
    fits = from_bytes(block, cp_isolation=_WIDE if wide else _NARROW, threshold=math.inf)
    best = next((fit for fit in fits if "utf_8" in fit.could_be_from_charset), fits.best())
    # Western words have an accent or two. Four in a row are another script.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", block)]
    if best is None or (best.encoding == "cp1252" and 2 * sum(n for n in runs if n >= 4) > sum(runs)):
        raise InputError(
            "The encoding is unclear. If this is text, give --encoding, such as cp1252, cp1251 or shift_jis."
        )
    if best.encoding == "cp1252":
        progress.choice("Read the text as Windows-1252. If names look wrong, give --encoding.")
    return "utf_8" if best.encoding == "ascii" else best.encoding


def _open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
