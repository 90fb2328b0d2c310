"""The peaks of the density: its spanning tree, cut at the most significant saddles."""

from collections.abc import Iterator

import numpy as np

from eigencut.partition.supernodes import SMALL, Supernodes

_FAINT, _CERTAIN = 0.3, 4.0  # Significances: of a peak worth considering, and past which more says nothing.
_CLEAREST = 3


def spanning_tree(supernodes: Supernodes, counts: list[int]) -> Iterator[np.ndarray]:
    if (density := supernodes.density) is None:
        return
    significance = np.append(density.significance, 0)
    peaks = np.flatnonzero(significance > _FAINT)
    falls = np.minimum(significance[peaks], _CERTAIN) / (significance[peaks + 1] + _FAINT / 3)
    for k in sorted({*counts, *(peaks[np.argsort(-falls, kind="stable")[:_CLEAREST]] + 2)}):
        if k == counts[0] or (counts[0] < k < len(peaks) + 2 and len(counts) > 1):
            yield density.parts(np.arange(k - 1))
            # Where there are more peaks than clusters, the large ones may matter more than the clear ones.
            is_minor = (density.significance <= _FAINT) | (
                density.smaller < SMALL * supernodes.sizes.sum() / k
            )
            if is_minor[: k - 1].any():
                yield density.parts(np.argsort(is_minor, kind="stable")[: k - 1])
