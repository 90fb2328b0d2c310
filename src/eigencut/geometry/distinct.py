"""Find equal rows."""

from typing import NamedTuple

import numpy as np

from eigencut._core.jit import filled, kernel, plain


class Distinct(NamedTuple):
    firsts: np.ndarray  # The first row of each kind, in rising order.
    kinds: np.ndarray  # For each row, its place in `firsts`.


def distinct_rows(points: np.ndarray) -> Distinct:
    """Group the equal rows of a float32 array, in one pass through a hash table."""
    words = plain(points + np.float32(0), np.float32).view(np.uint32)  # Adding zero turns −0 into +0.
    return Distinct(*_group(words, 1 << int(2 * len(points)).bit_length()))


@kernel
def _group(words: np.ndarray, n_slots: int) -> tuple[np.ndarray, np.ndarray]:
    slots = filled(np.empty(n_slots, np.int32), -1)
    firsts, kinds = np.empty(len(words), np.int64), np.empty(len(words), np.int32)
    count = 0
    for i in range(len(words)):
        code = np.uint64(0)
        for word in words[i]:
            code = (code ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(32)
        slot = np.int64(code & np.uint64(n_slots - 1))
        while slots[slot] >= 0:
            same = True
            for axis in range(words.shape[1]):
                same &= words[firsts[slots[slot]], axis] == words[i, axis]
            if same:
                break
            slot = (slot + 1) & (n_slots - 1)
        if slots[slot] < 0:
            slots[slot], firsts[count] = count, i
            count += 1
        kinds[i] = slots[slot]
    return firsts[:count], kinds
