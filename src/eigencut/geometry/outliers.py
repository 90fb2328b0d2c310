"""Points in the thin tails of dense clusters, which would bridge the valleys between them.

In few dimensions a cut across a cluster severs only a few edges, so one stray point in a valley can hold two
clusters together as firmly as their own halves are held. Left out of the graph, it follows its nearest point.
"""

import numpy as np

from eigencut.geometry.base import Geometry

MOST_DIMENSIONS = 3
FEWEST_POINTS = 2_000
_NEIGHBORS = 12
# A point's mean squared distance to its neighbours, relative to theirs. Past the second, it is an outlier,
# and the graph deals with it.
_SPARSE, _REMOTE = 2.2, 100.0


def low_density(geometry: Geometry) -> np.ndarray:
    """Whether each point is in a tail. A point that stands for several rows never is."""
    if geometry.points.shape[1] > MOST_DIMENSIONS or len(geometry) < FEWEST_POINTS:
        return np.zeros(len(geometry), bool)
    indices, squares = geometry.neighbors(_NEIGHBORS)
    spacing = np.log(np.maximum(squares.mean(axis=1), np.float32(1e-30)))
    excess = spacing - spacing[indices].mean(axis=1)
    fringe = (excess > np.log(_SPARSE)) & (excess < np.log(_REMOTE))
    # In a tiny group the first few neighbours are much nearer than the rest, which lie outside it.
    fringe &= squares[:, 3] > 0.2 * squares[:, -1]
    return fringe if geometry.copies is None else fringe & (geometry.copies == 1)
