"""Points that lie apart, judged by their spacing against their neighbours'."""

import numpy as np

from eigencut.geometry.neighbors.index import Nearest

SMALLEST_GROUP = 5  # Fewer rows than this are never a group in their own right.
_CROWD_SHARE = 0.02
# Squared distances: of a point's nearest to that one's farthest neighbour, and of its farthest to the median.
_REMOTE, _FAR = 100.0, 900.0


def middle(points: np.ndarray) -> np.ndarray:
    """The median of each column. NumPy's own is several times slower than its sort."""
    ordered = np.sort(points.T)
    return (ordered[:, (len(points) - 1) // 2] + ordered[:, len(points) // 2]) / 2


def remote(nearest: Nearest) -> tuple[np.ndarray, np.ndarray]:
    """Whether each point is far beyond its nearest point's neighbours; and that, or far from any dozen."""
    reach = nearest.squares[:, -1]
    beyond = nearest.squares[:, 0] > _REMOTE * reach[nearest.indices[:, 0]]
    return beyond, beyond | (reach > _FAR * np.median(reach))


class CoverageScore:
    """How far a new point is from a neighbourhood of the sample, relative to the spacing there.

    The distance runs to its nearest sampled point, and on to that point's last neighbour: in a group with
    fewer sampled rows than neighbours, that one lies outside the group. It may lie in another such group,
    so the very widest spacings do not count.
    """

    def __init__(self, nearest: Nearest) -> None:
        self._reach = nearest.squares[:, -1].copy()
        widest = np.quantile(self._reach, 0.995, method="lower")
        self._spacing = np.maximum(np.minimum(self._reach[nearest.indices[:, -1]], widest), np.float32(1e-20))

    def __call__(self, nodes: np.ndarray, squares: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (squares + self._reach[nodes]) / self._spacing[nodes]


def crowds(nearest: Nearest, weights: np.ndarray) -> np.ndarray:
    """Remote points that stand for so many equal rows that they are a group, and not a placeholder."""
    return remote(nearest)[0] & many_copies(weights)


def many_copies(weights: np.ndarray) -> np.ndarray:
    return weights >= max(SMALLEST_GROUP, _CROWD_SHARE * weights.sum())


def within_group(nearest: Nearest) -> np.ndarray:
    """Which neighbours count. Those that a small, remote group finds among the other points do not."""
    near = nearest.squares <= _REMOTE * nearest.squares[:, -1][nearest.indices]
    return near | ~near[:, : SMALLEST_GROUP - 1].all(axis=1, keepdims=True)
