"""Points that lie apart, judged by their spacing against their neighbours'."""

import numpy as np

from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Nearest

MOST_DIMENSIONS = 3
FEWEST_POINTS = 2_000
_NEIGHBORS = 12
# Squared distances to a point's neighbours, relative to theirs; and for the last, to the median point's.
_SPARSE, _REMOTE, _FAR = 2.2, 100.0, 900.0


def low_density(geometry: Geometry) -> np.ndarray:
    """Whether each point is in the thin tail of a dense cluster. One that stands for several rows never is.

    In few dimensions a cut across a cluster severs only a few edges, so one point in a valley can hold two
    clusters together as firmly as their own halves are held.
    """
    if geometry.points.shape[1] > MOST_DIMENSIONS or len(geometry) < FEWEST_POINTS:
        return np.zeros(len(geometry), bool)
    indices, squares = geometry.neighbors(_NEIGHBORS)
    spacing = np.log(np.maximum(squares.mean(axis=1), np.float32(1e-30)))
    excess = spacing - spacing[indices].mean(axis=1)
    thin = (excess > np.log(_SPARSE)) & (excess < np.log(_REMOTE))
    # In a tiny group the first few neighbours are much nearer than the rest, which lie outside it.
    thin &= squares[:, 3] > 0.2 * squares[:, -1]
    return thin if geometry.weights is None else thin & (geometry.weights == 1)


def remote(nearest: Nearest) -> tuple[np.ndarray, np.ndarray]:
    """Whether each point is far beyond its nearest point's neighbours; and that, or far from any dozen."""
    reach = nearest.squares[:, -1]
    beyond = nearest.squares[:, 0] > _REMOTE * reach[nearest.indices[:, 0]]
    return beyond, beyond | (reach > _FAR * np.median(reach))


class CoverageScore:
    """How far a new point is from a neighbourhood of the sample, relative to the spacing there.

    The distance runs to its nearest sampled point, and on to that point's last neighbour: in a group with
    fewer sampled rows than neighbours, that one lies outside the group.
    """

    def __init__(self, nearest: Nearest) -> None:
        self._reach = nearest.squares[:, -1].copy()
        self._spacing = np.maximum(self._reach[nearest.indices[:, -1]], np.float32(1e-20))

    def __call__(self, nodes: np.ndarray, squares: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (squares + self._reach[nodes]) / self._spacing[nodes]
