"""Spread the strokes' labels to every region, as a first guess. A region's mark is its label, or −1."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from eigencut.segmentation.regions import Regions, merge

_MERGED_PULL, _NEAR_PULL, _ALIKE_PULL = 0.03, 0.06, 0.08  # Relative to a typical border.
_ALIKE = 12
_PATH_POWER = 4  # A path is as long as its borders' strengths to this power, so the strongest decide.
_RIM_ODDS = 10.0  # Odds, and not a pull, so that a second ground which is plain to see keeps its label.
_SHARPNESS, _EXAMPLES = 0.5, 400  # Of the regression on features, whose mean square length is 1.


def spread(regions: Regions, marks: np.ndarray, count: int) -> np.ndarray:
    """Each region's chance of each of `count` labels, all of which are marked. The regions must be connected.

    A random walk from a region ends at a stroke, more likely across weak borders. On its own it favours long
    strokes and forgets distant ones, so a walk may also end early: at the stroke that its region merges with,
    at those behind the least borders, or at those on regions that look like it. A label that has most of the
    picture's edge is likelier all along it.
    """
    marked, classes = np.flatnonzero(marks >= 0), np.eye(count)
    strokes = classes[marks[marked]]
    groups, _, merged = merge(regions, count, marks + 1)
    ends = _MERGED_PULL * classes[merged[groups] - 1]
    nearness = 1 / np.column_stack(
        [regions.depths(marks == label, _PATH_POWER) + 1e-6 for label in range(count)]
    )
    ends += _NEAR_PULL * nearness / nearness.sum(axis=1, keepdims=True)
    ends += _ALIKE_PULL * _likeness(regions.means(), marked, strokes)
    shares = np.bincount(merged[groups] - 1, regions.rim) / max(regions.rim.sum(), 1)
    ends[regions.rim > 0, shares.argmax()] *= 1 + _RIM_ODDS * np.clip(4 * shares.max() - 2, 0, 1)
    ends *= (regions.sizes / regions.sizes.mean())[:, None]
    ends[marked] = 1e4 * strokes

    length, strength = regions.borders.T
    weights = length / (strength.mean() / length.mean() + strength / length + 1e-9) ** 2
    weights *= len(weights) / max(weights.sum(), 1e-300)
    links = sp.csc_array((weights, tuple(regions.ends.T)), shape=(len(regions),) * 2)
    links = links + links.T
    system = sp.csc_array(sp.diags_array(links.sum(axis=1) + ends.sum(axis=1)) - links)
    factor = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factor.solve(ends)


def regressed(regions: Regions, marks: np.ndarray, count: int, ridge: float = 0.1) -> np.ndarray:
    """Each region's score for each label, about 1 higher for its own: kernel ridge regression."""
    if not regions.features.size:
        return np.zeros((len(regions), count))
    each = (np.flatnonzero(marks == label) for label in range(count))
    marked = np.concatenate([rows[:: len(rows) * count // _EXAMPLES + 1] for rows in each])
    features = regions.features / regions.sizes[:, None]
    squares = np.square(features).sum(axis=1)
    kernel = np.exp(-_SHARPNESS * (squares[:, None] + squares[marked] - 2 * features @ features[marked].T))
    targets = np.eye(count)[marks[marked]] - 1 / count
    return kernel @ np.linalg.solve(kernel[marked] + ridge * np.eye(len(marked)), targets)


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
