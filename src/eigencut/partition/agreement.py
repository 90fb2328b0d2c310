"""The adjusted Rand index between many partitions of the same supernodes."""

from collections.abc import Sequence

import numpy as np

from eigencut._core.blocks import each
from eigencut._core.jit import in_place

_LIGHT = 200_000  # Entries in one step.


def agreements(first: Sequence[np.ndarray], second: Sequence[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """Of each of `first` with each of `second`. `sizes` has the rows behind each entry."""
    both, ends = np.zeros((len(first), len(second))), np.cumsum([labels.max() + 1 for labels in second])
    cells = np.column_stack(second).astype(np.uint32) + np.r_[0, ends[:-1]].astype(np.uint32)

    def together(labels: np.ndarray) -> float:
        counts = np.bincount(labels, sizes)
        return float(counts @ (counts - 1))

    def with_others(number: int) -> None:
        labels, pairs = first[number], both[number, : number + 1 if first is second else None]
        members = np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")  # A radix sort.
        _together(members, np.bincount(labels).cumsum(), cells, sizes, np.zeros(ends[len(pairs) - 1]), pairs)

    list(each(with_others, range(len(first)), cells.size < _LIGHT))
    both = np.maximum(both, both.T) if first is second else both
    one, other = np.array([together(x) for x in first])[:, None], np.array([together(x) for x in second])
    chance = one * other / max(sizes.sum() * (sizes.sum() - 1), 1)
    room = (one + other) / 2 - chance
    return np.divide(both - chance, room, np.ones_like(room), where=room > 0)


@in_place
def _together(
    members: np.ndarray,
    ends: np.ndarray,
    cells: np.ndarray,
    sizes: np.ndarray,
    counts: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Add up the ordered pairs of rows that are together both in one partition and in each other one.

    `cells` has a column for each of those, whose labels are places in `counts`.
    """
    start = 0
    for end in ends:
        for place in range(start, end):
            i, size = np.uint32(members[place]), sizes[members[place]]
            for other in range(len(pairs)):
                before = counts[cells[i, other]]
                pairs[other], counts[cells[i, other]] = (
                    pairs[other] + size * (2 * before + size - 1),
                    before + size,
                )
        if (end - start) * len(pairs) * 4 > len(counts):
            for cell in range(len(counts)):
                counts[cell] = 0
        else:
            for place in range(start, end):
                for other in range(len(pairs)):
                    counts[cells[np.uint32(members[place]), other]] = 0
        start = end
