"""A recipe knows a dropped column by a digest, so that it can shun the column without holding its name."""

import hashlib
import re
from collections.abc import Collection

from eigencut.data.tables.values import fold

_STAND_IN = re.compile(r"dropped [0-9a-f]{16}")


def stand_in(name: object) -> str:
    """The same for every spelling of the name."""
    return f"dropped {hashlib.sha256(fold(name).encode(errors='replace')).hexdigest()[:16]}"


def is_stand_in(name: str) -> bool:
    return bool(_STAND_IN.fullmatch(name))


def hidden(name: str, dropped: Collection[str]) -> str:
    """The name, or its stand-in if that is among `dropped`."""
    return other if (other := stand_in(name)) in dropped else name
