"""Must-link and cannot-link pairs of rows."""

from typing import Any, NamedTuple

import numpy as np


class Pairs(NamedTuple):
    must: np.ndarray  # (r, 2) int64
    cannot: np.ndarray

    def rows(self) -> np.ndarray:
        return np.union1d(self.must, self.cannot)

    def renumbered(self, numbers: np.ndarray) -> "Pairs":
        return Pairs(numbers[self.must].astype(np.int64), numbers[self.cannot].astype(np.int64))

    def broken(self, labels: np.ndarray) -> int:
        apart = labels[self.must[:, 0]] != labels[self.must[:, 1]]
        together = labels[self.cannot[:, 0]] == labels[self.cannot[:, 1]]
        return int(apart.sum() + together.sum())


def check_pairs(must_link: Any, cannot_link: Any, n_rows: int) -> Pairs | None:
    """None where there are no pairs."""
    pairs = Pairs(
        *(np.array([] if p is None else p, np.int64).reshape(-1, 2) for p in (must_link, cannot_link))
    )
    return pairs if len(pairs.rows()) else None
