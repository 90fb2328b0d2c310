"""Touching regions, and how they merge into segments.

k-means on a few eigenvectors cuts a large even area, such as the sky, in pieces. Merging regions across the
borders where the eigenvectors change least does not.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

from eigencut._core.jit import kernel, plain
from eigencut.segmentation.colour import lengths

_SHARE_A_ROUND = 0.2
_SIZE_POWER, _THIN_POWER, _CONTACT_POWER = 0.33, 2, 0.1
_THIN = 1.2  # Area over perimeter, in cells. The blur along an edge is thinner.
_PLAIN = 10.0  # A difference, in units of the contrast.
_GAP_STRENGTH = 3.0
_FEATURE_POWER, _FEATURE_FLOOR = 2, 0.05
# Features can vouch for a small thing. But those of a large, mixed region average out, so that among the last
# few regions size must count for more, or a badge would outlast a person.
_FEATURE_SIZE_POWER, _FEW = 0.15, 1.0
_SUMS = ("sizes", "traits", "features", "colours", "rim")


@dataclass(frozen=True, eq=False)
class Regions:
    """Everything is a sum over cells, so that merging is adding."""

    sizes: np.ndarray  # (m,)
    traits: np.ndarray  # (m, f): colour, texture, motion and position.
    ends: np.ndarray  # (e, 2): the two regions at each border.
    borders: np.ndarray  # (e, 2): its length, and its strength.
    features: np.ndarray  # (m, c), weighted as the traits are. c is 0 if there are none.
    colours: np.ndarray  # (m, p): the cells nearest each colour of the palette; p is 0 without strokes.
    rim: np.ndarray  # (m,): the cells on the picture's edge.

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self) -> np.ndarray:
        return self.traits / np.maximum(self.sizes, 1)[:, None]

    @property
    def cells(self) -> np.ndarray:
        """A plain count, where `sizes` has what moves count for more. It needs the `colours`."""
        return self.colours.sum(axis=1)

    def feature_steps(self) -> np.ndarray:
        """How far the features differ across each border."""
        means = self.features / self.sizes[:, None]
        return lengths(means[self.ends[:, 0]] - means[self.ends[:, 1]]) + _FEATURE_FLOOR

    def strengths(self) -> np.ndarray:
        """Of each border, relative to their mean."""
        length, strength = self.borders.T
        return strength / length * (length.sum() / max(strength.sum(), 1e-30))

    def depths(self, starts: np.ndarray, power: float = 1) -> np.ndarray:
        """The least sum of strengths, to this power, on a path to each region from where `starts` is true."""
        steps = sp.csr_array((self.strengths() ** power + 1e-4, tuple(self.ends.T)), shape=(len(self),) * 2)
        return dijkstra(steps, False, np.flatnonzero(starts), min_only=True)

    def grouped(self, groups: np.ndarray) -> "Regions":
        count = int(groups.max(initial=-1)) + 1
        ends, borders = sum_borders(groups[self.ends[:, 0]], groups[self.ends[:, 1]], self.borders, count)
        sums = {name: group_sums(groups, getattr(self, name), count) for name in _SUMS}
        return Regions(ends=ends, borders=borders, **sums)

    def with_borders(self, ends: np.ndarray, borders: np.ndarray) -> "Regions":
        return replace(self, ends=np.r_[self.ends, ends], borders=np.r_[self.borders, borders])

    def costs(self) -> np.ndarray:
        """Weak borders go first, and so do those of regions that look alike, are small or are thin."""
        (first, second), (length, strength), means = self.ends.T, self.borders.T, self.means()
        size = 1 / (1 / self.sizes[first] + 1 / self.sizes[second])
        unlike = lengths(means[first] - means[second]) + 0.01
        perimeters = np.bincount(self.ends.ravel(), np.repeat(length, 2), len(self))
        bulk = np.minimum(self.sizes / np.maximum(perimeters, 1) / _THIN, 1)
        shape = (
            bulk[np.where(self.sizes[first] < self.sizes[second], first, second)] ** _THIN_POWER
            * (np.sqrt(size) / length) ** _CONTACT_POWER
        )
        border, unlike = _bounded(strength / length) + 0.01, _bounded(unlike)
        if not self.features.size:
            return border * unlike * size**_SIZE_POWER * shape
        power = _FEATURE_SIZE_POWER + _FEW / len(self)
        return border * np.sqrt(unlike) * size**power * shape * self.feature_steps() ** _FEATURE_POWER


def _bounded(difference: np.ndarray) -> np.ndarray:
    """A plain difference is nearly as good as a glaring one, or glints would outrank real things."""
    return difference / (1 + difference / _PLAIN)


def sum_borders(
    first: np.ndarray, second: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of different regions once, with the sum of its rows of `values`."""
    apart = np.flatnonzero(first != second)
    first, second = first[apart].astype(np.int64), second[apart].astype(np.int64)
    pairs, names = np.unique(
        np.minimum(first, second) * count + np.maximum(first, second), return_inverse=True
    )
    return np.column_stack(np.divmod(pairs, max(count, 1))), group_sums(names, values[apart], len(pairs))


def joined(parts: list[Regions]) -> Regions:
    """The regions of all the parts, numbered one part after another."""
    starts = np.cumsum([0, *map(len, parts)])
    return Regions(
        ends=np.concatenate([part.ends + start for part, start in zip(parts, starts, strict=False)]),
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in (*_SUMS, "borders")},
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
    groups, seeds = np.arange(len(regions)), seeds.astype(np.int64)
    while len(regions) > goal:
        first, second = seeds[regions.ends].T
        allowed = np.flatnonzero((first == second) | (first == 0) | (second == 0))
        if len(allowed) == 0:
            break
        count = int(np.ceil(_SHARE_A_ROUND * (len(regions) - goal)))
        cheapest = allowed[np.argsort(regions.costs()[allowed], kind="stable")[:count]]
        targets = _one_round(plain(regions.ends[cheapest], np.int64), plain(regions.sizes), seeds)
        stays = targets == np.arange(len(targets))
        step, seeds = (np.cumsum(stays) - 1)[targets], seeds[stays]
        groups, regions = step[groups], regions.grouped(step)
    return groups, regions, seeds


@kernel
def _one_round(ends: np.ndarray, sizes: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Whom each region joins, given borders from the cheapest on.

    The smaller region joins the larger, but only across its own cheapest border, and only if the larger is
    still much as it was when that cost was found.
    """
    targets, gains, met = np.arange(len(sizes)), np.zeros(len(sizes)), np.zeros(len(sizes), np.bool_)
    for border in range(len(ends)):
        small, large = ends[border, 0], ends[border, 1]
        if sizes[small] > sizes[large]:
            small, large = large, small
        outdated = met[small] or targets[large] != large or gains[large] > sizes[large] / 2
        if not (outdated or (seeds[small] > 0 and 0 < seeds[large] != seeds[small])):
            targets[small], seeds[large] = large, max(seeds[large], seeds[small])
            gains[large] += sizes[small]
        met[small] = met[large] = True
    return targets


def group_sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    table = plain(values if values.ndim == 2 else values[:, None], np.float64)
    return _add_rows(plain(groups, np.int64), table, count).reshape(count, *values.shape[1:])


@kernel
def _add_rows(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, values.shape[1]))
    for row in range(len(groups)):
        for column in range(values.shape[1]):
            sums[groups[row], column] += values[row, column]
    return sums
