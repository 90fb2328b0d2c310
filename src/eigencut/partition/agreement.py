"""The adjusted Rand index between many partitions of the same supernodes."""

from collections.abc import Sequence

import numpy as np

from eigencut._core.blocks import each
from eigencut._core.jit import filled, kernel


def agreements(first: Sequence[np.ndarray], second: Sequence[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """Of each of `first` with each of `second`. `sizes` has the rows behind each entry."""
    others, both = np.array(second, np.int32), np.zeros((len(first), len(second)))

    def together(labels: np.ndarray) -> float:
        counts = np.bincount(labels, sizes)
        return float(counts @ (counts - 1))

    def with_others(number: int) -> np.ndarray:
        labels, some = first[number], others[: number + 1] if first is second else others
        return _together(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels)), some, sizes)

    for row, pairs in zip(both, each(with_others, range(len(first))), strict=True):
        row[: len(pairs)] = pairs
    both = np.maximum(both, both.T) if first is second else both
    one, other = np.array([together(x) for x in first])[:, None], np.array([together(x) for x in second])
    chance = one * other / max(sizes.sum() * (sizes.sum() - 1), 1)
    room = (one + other) / 2 - chance
    return np.divide(both - chance, room, np.ones_like(room), where=room > 0)


@kernel
def _together(members: np.ndarray, ends: np.ndarray, others: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Ordered pairs of rows that are together both in one partition and in each of `others`."""
    pairs, counts = np.empty(len(others)), filled(np.empty(len(sizes)), 0)
    for number in range(len(others)):
        labels, start, total = others[number], 0, 0.0
        for end in ends:
            for place in range(start, end):
                i = np.uint32(members[place])
                before = counts[np.uint32(labels[i])]
                total, counts[np.uint32(labels[i])] = (
                    total + sizes[i] * (2 * before + sizes[i] - 1),
                    before + sizes[i],
                )
            for place in range(start, end):
                counts[np.uint32(labels[np.uint32(members[place])])] = 0
            start = end
        pairs[number] = total
    return pairs
