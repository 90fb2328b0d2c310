"""How much memory a job may use."""

from pathlib import Path

import psutil

from eigencut.errors import TooLargeError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available() -> int:
    """Free bytes, within the container's limit where there is one."""
    free = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(free, int(limit) - psutil.Process().memory_info().rss) if limit.isdigit() else free


def require(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that would not fit, before it starts."""
    if n_bytes > 1e7 and n_bytes > (free := available()):
        raise TooLargeError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {remedy}"
        )
