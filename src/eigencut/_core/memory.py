"""How much memory a job may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from eigencut._core.errors import TooLargeError

_OWN_GROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available() -> int:
    """Free bytes, within the tightest limit of the process's control groups."""
    used = psutil.Process().memory_info().rss
    return max(0, min([int(psutil.virtual_memory().available), *(limit - used for limit in _limits())]))


def _limits() -> Iterator[int]:
    """The limits from the process's own group up to the root, which is all that a container may see."""
    groups = {"": "/", "memory": "/"}  # By controller. cgroup v2 names none.
    with suppress(OSError, ValueError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), path)
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        group = Path(groups[controller].lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # No such file, or "max".
                yield int((_CGROUPS / controller / folder / name).read_text())


def require(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that would not fit, before it starts."""
    if n_bytes > 1e7 and n_bytes > (free := available()):
        raise TooLargeError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {remedy}"
        )
