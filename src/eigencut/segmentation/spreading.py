"""Spread the strokes' labels to every region."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from eigencut.segmentation.regions import Regions, merge

_MERGED_PULL, _ALIKE_PULL = 0.06, 0.08  # Relative to a typical border.
_ALIKE = 12


def spread(regions: Regions, seeds: np.ndarray) -> np.ndarray:
    """Each region's stroke, from 0, given seeds from 1. The regions must be connected.

    A random walk from a region ends at a stroke, more likely across weak borders. On its own it favours long
    strokes and forgets distant ones, so a walk may also end early: at the stroke that its region merges with,
    or at the strokes on regions that look like it.
    """
    names, marked = np.unique(seeds[seeds > 0]), np.flatnonzero(seeds)
    classes = np.eye(len(names))
    strokes = classes[np.searchsorted(names, seeds[marked])]
    if len(names) == 1:
        return np.full(len(regions), names[0] - 1)
    groups, _, merged = merge(regions, len(names), seeds)
    ends = _MERGED_PULL * classes[np.searchsorted(names, merged)[groups]]
    ends += _ALIKE_PULL * _likeness(regions.means(), marked, strokes)
    sizes = regions.sizes / regions.sizes.mean()
    ends, stops = ends * sizes[:, None], (_MERGED_PULL + _ALIKE_PULL) * sizes
    ends[marked], stops[marked] = 1e4 * strokes, 1e4

    length, strength = regions.borders.T
    weights = length / (strength.mean() / length.mean() + strength / length + 1e-9) ** 2
    weights *= len(weights) / max(weights.sum(), 1e-300)
    links = sp.csc_array((weights, tuple(regions.ends.T)), shape=(len(regions),) * 2)
    links = links + links.T
    system = sp.csc_array(sp.diags_array(links.sum(axis=1) + stops) - links)
    factor = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return names[factor.solve(ends).argmax(axis=1)] - 1


def _likeness(traits: np.ndarray, marked: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """Shares of the strokes among the marked regions most like each region."""
    ranks = np.arange(1, min(_ALIKE, len(marked)) + 1)
    distances, nearest = cKDTree(traits[marked]).query(traits, ranks)
    rows = np.arange(len(traits) + 1) * len(ranks)
    weights = sp.csr_array(
        (((1 + distances**2) ** -4.0).ravel(), nearest.ravel(), rows), (len(traits), len(marked))
    )
    shares = weights @ (strokes / np.sqrt(strokes.sum(axis=0)))
    return shares / shares.sum(axis=1, keepdims=True)
