"""Labels as groups to average over, and samples in which no group is lost."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

_LEAST = 20  # Rows of each group in a sample.


@dataclass(frozen=True)
class Groups:
    """Each row's group, from 0. Outliers make the last group, if there are any."""

    codes: np.ndarray
    labels: np.ndarray  # The label of each group.
    sizes: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        counts = np.bincount(labels + 1)
        present = np.flatnonzero(counts[1:])
        present = np.append(present, -1) if counts[0] else present
        codes = np.zeros(len(counts), np.intp)
        codes[present] = np.arange(len(present))
        return cls(codes[labels], present, counts[present + 1])

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_clusters(self) -> int:
        return int((self.labels >= 0).sum())

    def sample(self, size: int, least: int = _LEAST, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """About `size` rows in rising order, and how many rows each stands for.

        Rows are drawn at one rate, but for small groups, which keep about `least`.
        """
        n = len(self.codes)
        if n <= size:
            return np.arange(n), np.ones(n)
        chances = np.maximum(size / n, least / self.sizes).astype(np.float32)
        drawn = np.random.default_rng(seed).random(n, np.float32) < chances[self.codes]
        for group in np.flatnonzero(np.bincount(self.codes[drawn], minlength=len(self)) == 0):
            drawn[np.argmax(self.codes == group)] = True
        codes = self.codes[drawn]
        return np.flatnonzero(drawn), (self.sizes / np.bincount(codes))[codes]


def membership(codes: np.ndarray, count: int, weights: np.ndarray | None = None) -> sp.csr_array:
    """Groups by rows, so that a product with it sums each group."""
    weights = np.ones(len(codes)) if weights is None else weights
    return sp.csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(count, len(codes))).tocsr()


def leaders(codes: np.ndarray, scores: np.ndarray, count: int, most: int) -> list[np.ndarray]:
    """For each group, the positions of its `most` highest scores."""
    order = np.lexsort((-scores, codes))
    edges = np.searchsorted(codes[order], np.arange(1, count))
    return [members[:most] for members in np.split(order, edges)]


def ranks_within(codes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each row's place in its group, from 0 for the lowest score."""
    sizes = np.bincount(codes)
    return np.argsort(np.lexsort((scores, codes))) - (np.cumsum(sizes) - sizes)[codes]


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return part / np.where(whole > 0, whole, np.nan)
