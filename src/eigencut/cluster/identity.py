"""Who the clusters are. Inside, they are numbered 0 to k − 1 in the order of their ids."""

from dataclasses import dataclass

import numpy as np

from eigencut._core.errors import InputError
from eigencut.data.tables.values import listed

CHANGES = ("kept", "new", "merged", "split", "gone")


@dataclass(frozen=True)
class Change:
    cluster: int
    change: str
    rows: int
    earlier: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Identity:
    ids: np.ndarray  # Ascending.
    names: tuple[str, ...]  # One for each id, empty where the user gave none.
    next_id: int  # Above every id that was ever used.
    shaped: tuple[int, ...] = ()  # Ids that the user merged or split, which a refit leaves so.
    moved: np.ndarray | None = None  # Rows that the user placed.
    changes: tuple[Change, ...] | None = None

    @classmethod
    def plain(cls, n_clusters: int) -> "Identity":
        return cls(np.arange(n_clusters), ("",) * n_clusters, n_clusters)

    @property
    def named(self) -> dict[int, str]:
        return {id: name for id, name in zip(self.ids.tolist(), self.names, strict=True) if name}

    @property
    def moved_rows(self) -> np.ndarray:
        return np.empty(0, np.intp) if self.moved is None else self.moved

    def place(self, id: object) -> int:
        """The number inside of one of the user's ids."""
        if isinstance(id, bool) or not isinstance(id, int | np.integer) or id not in self.ids:
            shown = id.item() if isinstance(id, np.generic) else id
            raise InputError(f"There is no cluster {shown!r}. The ids are {listed(self.ids.tolist(), 20)}.")
        return int(np.searchsorted(self.ids, id))
