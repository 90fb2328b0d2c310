"""Touching regions, and how they merge into segments.

k-means on a few eigenvectors cuts a large even area, such as the sky, in pieces. Merging regions across the
borders where the eigenvectors change least does not.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from eigencut.segmentation.colour import lengths

_SHARE_A_ROUND = 0.12
_LOOK_POWER, _SIZE_POWER, _CONTACT_POWER = 0.7, 0.3, 0.2
_GAP_STRENGTH = 3.0


@dataclass(frozen=True, eq=False)
class Regions:
    """Everything is a sum over cells, so that merging is adding."""

    sizes: np.ndarray  # (m,)
    traits: np.ndarray  # (m, f): colour, texture, motion and position.
    ends: np.ndarray  # (e, 2): the two regions at each border.
    borders: np.ndarray  # (e, 2): its length, and its strength.

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self) -> np.ndarray:
        return self.traits / np.maximum(self.sizes, 1)[:, None]

    def grouped(self, groups: np.ndarray) -> "Regions":
        count = int(groups.max(initial=-1)) + 1
        ends, borders = sum_borders(groups[self.ends[:, 0]], groups[self.ends[:, 1]], self.borders, count)
        return Regions(np.bincount(groups, self.sizes), _sums(groups, self.traits, count), ends, borders)

    def with_borders(self, ends: np.ndarray, borders: np.ndarray) -> "Regions":
        return Regions(self.sizes, self.traits, np.r_[self.ends, ends], np.r_[self.borders, borders])

    def costs(self) -> np.ndarray:
        """Weak borders go first, and so do those of regions that look alike, are small or are thin."""
        (first, second), (length, strength), means = self.ends.T, self.borders.T, self.means()
        size = 1 / (1 / self.sizes[first] + 1 / self.sizes[second])
        unlike = lengths(means[first] - means[second]) + 0.01
        contact = length / np.sqrt(size)
        return (strength / length + 0.01) * unlike**_LOOK_POWER * size**_SIZE_POWER / contact**_CONTACT_POWER


def sum_borders(
    first: np.ndarray, second: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of different regions once, with the sum of its rows of `values`."""
    apart = np.flatnonzero(first != second)
    first, second = first[apart].astype(np.int64), second[apart].astype(np.int64)
    pairs, names = np.unique(
        np.minimum(first, second) * count + np.maximum(first, second), return_inverse=True
    )
    return np.column_stack(np.divmod(pairs, max(count, 1))), _sums(names, values[apart], len(pairs))


def joined(parts: list[Regions]) -> Regions:
    """The regions of all the parts, numbered one part after another."""
    starts = np.cumsum([0, *map(len, parts)])
    return Regions(
        np.concatenate([part.sizes for part in parts]),
        np.concatenate([part.traits for part in parts]),
        np.concatenate([part.ends + start for part, start in zip(parts, starts, strict=False)]),
        np.concatenate([part.borders for part in parts]),
    )


def bridged(regions: Regions) -> Regions:
    """Where a mask leaves islands, each gets a short border with the region most like it on the largest."""
    links = sp.coo_array((regions.borders[:, 0], tuple(regions.ends.T)), shape=(len(regions),) * 2)
    count, islands = connected_components(links, directed=False)
    if count <= 1:
        return regions
    on_main = islands == np.bincount(islands, regions.sizes).argmax()
    main, others, means = np.flatnonzero(on_main), np.flatnonzero(~on_main), regions.means()
    distances, nearest = cKDTree(means[main]).query(means[others])
    order = np.argsort(distances, kind="stable")
    best = order[np.unique(islands[others[order]], return_index=True)[1]]
    borders = np.column_stack([np.ones(len(best)), _GAP_STRENGTH + distances[best]])
    return regions.with_borders(np.column_stack([others[best], main[nearest[best]]]), borders)


def merge(regions: Regions, goal: int, seeds: np.ndarray) -> tuple[np.ndarray, Regions, np.ndarray]:
    """Merge down to `goal` regions, or until no border may go. Two different non-zero seeds never merge.

    Returns each region's group, the groups as regions, and their seeds.
    """
    groups = np.arange(len(regions))
    while len(regions) > goal:
        first, second = seeds[regions.ends].T
        allowed = np.flatnonzero((first == second) | (first == 0) | (second == 0))
        if len(allowed) == 0:
            break
        count = int(np.ceil(_SHARE_A_ROUND * (len(regions) - goal)))
        cheapest = allowed[np.argsort(regions.costs()[allowed], kind="stable")[:count]]
        step, seeds = _one_round(regions.ends[cheapest], regions.sizes, seeds)
        groups, regions = step[groups], regions.grouped(step)
    return groups, regions, seeds


def _one_round(ends: np.ndarray, sizes: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The smaller region at each border joins the larger, unless an earlier merge made that cost stale."""
    swap = sizes[ends[:, 0]] > sizes[ends[:, 1]]
    targets, seeds = np.arange(len(sizes)), seeds.copy()
    moved: set[int] = set()
    grown: dict[int, float] = {}
    for small, large in np.where(swap[:, None], ends[:, ::-1], ends).tolist():
        stale = small in moved or small in grown or large in moved or grown.get(large, 0) > sizes[large] / 2
        if stale or (seeds[small] and seeds[large] and seeds[small] != seeds[large]):
            continue
        targets[small], seeds[large] = large, seeds[large] or seeds[small]
        moved.add(small)
        grown[large] = grown.get(large, 0) + sizes[small]
    stays = targets == np.arange(len(sizes))
    return (np.cumsum(stays) - 1)[targets], seeds[stays]


def _sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])
