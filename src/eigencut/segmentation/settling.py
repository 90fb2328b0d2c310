"""Give each region a label from strokes or a box: a first guess, then colour models and minimum cuts in turn.

The alternation is GrabCut's (Rother, Kolmogorov and Blake, 2004), on regions. Scores are in nats a cell.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from eigencut.segmentation.mincut import contested
from eigencut.segmentation.regions import Regions, group_sums, sum_borders
from eigencut.segmentation.spreading import regressed, spread

_ROUNDS, _BOX_ROUNDS = 3, 4
_WALK, _WALK_FLOOR = 0.7, 0.05
_STROKED_FEATURES, _FEATURES, _BOX_FEATURES = 6.0, 2.0, 0.5
_RIDGE = 3.0  # High, where the features are learnt from labels that may be wrong.
_SURE = 2.0  # A colour model learns from a region by this power of the first guess's confidence.
_SHARED = 0.05  # Of every colour model is the mean of them all, which bounds what one colour can say.
_SMOOTHNESS, _BOX_SMOOTHNESS = 0.09, 0.13  # For a cell of border, times the root of the area in question.
_LEAST_LINK = 0.02
_RIM = 0.05  # Against a boxed object, for a cell on the picture's edge, times the root of the area.
_TWIN = 0.9  # The overlap of two colour distributions from which they are the same thing's.
_BOX_STARTS = (0.5, 0.7)  # The object's shares of its box, as first guesses.
_OUTLINE = (
    3.0  # Colour models flatter the labels that they are learnt from, so the outline is the better judge.
)
_BOX_BIAS = 0.3  # Towards the background, since a box always holds some.
_BOX_FILL = 0.6  # An object spans at least this share of its box, each way,
_BOX_PUSHES = (0, 0.25, 0.5, 1, 2)  # or else deep regions are pushed towards it by these in turn.
_OPEN = 0.05  # With less of the picture than this outside the box, the picture's edge stands in for that.


def from_strokes(regions: Regions, seeds: np.ndarray, area: float) -> np.ndarray:
    """Each region's stroke, from 0, given seeds from 1. The regions are connected; `area` is a frame's."""
    names = np.unique(seeds[seeds > 0])
    if len(names) == 1:
        return np.full(len(regions), names[0] - 1)
    marks = np.where(seeds > 0, np.searchsorted(names, seeds), -1)
    guess = _guess(regions, marks, len(names))
    labels = np.where(marks < 0, guess.argmax(axis=1), marks)
    background = int(np.bincount(labels, regions.rim).argmax())
    weights, trust = _links(regions, _SMOOTHNESS * np.sqrt(area)), softmax(guess / _WALK, axis=1) ** _SURE
    for _ in range(_ROUNDS):
        # The more labels there are, the more of them share a colour.
        scores = 2 / len(names) * _colour_scores(regions, np.eye(len(names))[labels] * trust)
        scores += regions.cells[:, None] * (
            guess + _FEATURES * regressed(regions, labels, len(names), _RIDGE)
        )
        labels = _without_islands(regions, _cut(regions, labels, scores, marks, weights), marks, background)
    return names[labels] - 1


def from_box(regions: Regions, seeds: np.ndarray, places: np.ndarray, background: int) -> np.ndarray:
    """As `from_strokes`, with `background` outside a box, in which the regions' `places` run from −1 to 1.

    The object starts as the regions that lie behind the most borders, seen from the outside. A colour that
    starts on the wrong side tends to stay there, so the better of a small and a large start is kept.
    """
    off_centre = np.abs(places).max(axis=1)
    outside = (off_centre > max(1, off_centre.min())) & (seeds == 0)
    marks = np.where(outside, 0, np.where(seeds == 0, -1, seeds != background + 1))  # 1 is any object.
    starts = (marks == 0) | ((regions.rim > 0) & (marks < 0) & (outside.mean() < _OPEN))
    inner = marks != 0
    if not inner.any():
        return np.full(len(regions), background)
    depths = regions.depths(starts) if starts.any() else 1 / (1 + off_centre)
    firsts = [np.where(marks < 0, depths >= np.quantile(depths[inner], 1 - x), marks) for x in _BOX_STARTS]
    depths = np.minimum(depths / max(np.quantile(depths[inner], 0.9), 1e-9), 1)
    weights = _links(regions, _BOX_SMOOTHNESS * np.sqrt(regions.cells[inner].sum()))
    rim = _RIM * np.sqrt(regions.cells.sum()) * regions.rim
    guess = _guess(regions, marks, 2) if (marks == 1).any() and (marks == 0).any() else np.zeros((1, 2))

    def settled(labels: np.ndarray) -> np.ndarray:
        for _ in range(_BOX_ROUNDS):
            leaning = guess + np.array([_BOX_BIAS, 0])
            if np.ptp(labels):
                leaning = leaning + _BOX_FEATURES * regressed(regions, labels, 2, _RIDGE)
            scores = _colour_scores(regions, np.eye(2)[labels]) + regions.cells[:, None] * leaning
            scores[:, 0] += rim
            for push in _BOX_PUSHES:
                pushed = scores + np.outer(regions.cells * depths, [0, push])
                found = _cut(regions, labels, pushed, marks, weights)
                if found.any() and np.ptp(places[found == 1], axis=0).min() > 2 * _BOX_FILL:
                    break
            if not found.any() or np.array_equal(found, labels):
                break
            labels = found
        return labels

    def merit(labels: np.ndarray) -> float:
        members = np.eye(2)[labels]
        outline = weights @ np.not_equal(*labels[regions.ends.T]) + rim @ labels
        fit = np.sum(members * _colour_scores(regions, members)) - _BOX_BIAS * regions.cells @ labels
        return float(fit - _OUTLINE * outline)

    labels = max(map(settled, firsts), key=merit)
    objects = np.where(seeds == background + 1, 0, seeds)
    within = from_strokes(regions, objects, regions.cells.sum()) if objects.any() else int(background == 0)
    return np.where(labels == 1, within, background)


def _guess(regions: Regions, marks: np.ndarray, count: int) -> np.ndarray:
    guess = _WALK * np.log(np.maximum(spread(regions, marks, count), 0) + _WALK_FLOOR)
    return guess + _STROKED_FEATURES * regressed(regions, marks, count)


def _links(regions: Regions, smoothness: float) -> np.ndarray:
    return smoothness * regions.borders[:, 0] * (np.exp(-regions.strengths()) + _LEAST_LINK)


def _colour_scores(regions: Regions, members: np.ndarray) -> np.ndarray:
    """The log-likelihood of each region's colours in the histogram of each column of `members`."""
    models = regions.colours.T @ members + 1e-9
    models /= models.sum(axis=0)
    return regions.colours @ np.log(models + _SHARED * models.mean(axis=1, keepdims=True))


def _cut(
    regions: Regions, labels: np.ndarray, scores: np.ndarray, marks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each region without a mark keeps its label, or takes the best of the others."""
    rows = np.arange(len(labels))
    gains = scores - scores[rows, labels][:, None]
    gains[rows, labels] = -np.inf
    rivals = np.where(marks < 0, gains.argmax(axis=1), labels)
    return contested(labels, rivals, np.where(marks < 0, gains[rows, rivals], 0), regions.ends, weights)


def _without_islands(regions: Regions, labels: np.ndarray, marks: np.ndarray, background: int) -> np.ndarray:
    """A piece that holds no stroke takes the label that it touches most.

    Spared are the background, which shows through holes, and a twin of a piece that does hold one.
    """
    ends = regions.ends[labels[regions.ends[:, 0]] == labels[regions.ends[:, 1]]]
    links = sp.coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(regions),) * 2)
    count, pieces = connected_components(links, directed=False)
    names, colours = np.empty(count, labels.dtype), group_sums(pieces, regions.colours, count)
    names[pieces] = labels
    roots, marked = np.sqrt(colours / colours.sum(axis=1, keepdims=True)), np.unique(pieces[marks >= 0])
    kept = (names == background) | (
        (roots @ roots[marked].T > _TWIN) & (names[:, None] == names[marked])
    ).any(1)
    ends, lengths = sum_borders(
        pieces[regions.ends[:, 0]], pieces[regions.ends[:, 1]], regions.borders[:, :1], count
    )
    (lost, other), lengths = np.r_[ends, ends[:, ::-1]].T, np.tile(lengths[:, 0], 2)
    touching, useful = np.zeros((count, names.max() + 1)), ~kept[lost] & kept[other]
    np.add.at(touching, (lost[useful], names[other[useful]]), lengths[useful])
    return np.where(touching.any(axis=1), touching.argmax(axis=1), names)[pieces]
