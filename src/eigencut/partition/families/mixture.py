"""Gaussian mixtures by classification EM from Ward's clusters, with one covariance and with one each."""

from collections.abc import Iterator

import numpy as np

from eigencut.partition.linkage import MOST_LEAVES, of_points
from eigencut.partition.moments import Moments
from eigencut.partition.supernodes import Supernodes

_STEPS = 8  # Later ones move few points.
_MOST_SHAPES = 40  # Clusters with a covariance each.


def mixture(supernodes: Supernodes, counts: list[int]) -> Iterator[np.ndarray]:
    if (moments := supernodes.moments) is None or len(supernodes) > MOST_LEAVES:
        return
    tree = of_points(moments, ward=True)
    for k in tree.with_clearest(counts):
        yield _settled(moments, start := tree.cut(k), own_shapes=False)
        if k <= _MOST_SHAPES:
            yield _settled(moments, start, own_shapes=True)


def _settled(moments: Moments, labels: np.ndarray, own_shapes: bool) -> np.ndarray:
    k = int(labels.max()) + 1
    for _ in range(_STEPS):
        likeliest = (_own if own_shapes else _shared)(moments, labels, k).argmax(axis=1)
        moved = np.where(np.bincount(likeliest, minlength=k)[labels] > 0, likeliest, labels)
        if np.array_equal(moved, labels) or not np.bincount(moved, minlength=k).all():
            break
        labels = moved
    return labels


def _shared(moments: Moments, labels: np.ndarray, k: int) -> np.ndarray:
    matrix, offsets = moments.discriminants(*moments.centres(labels, k))
    return moments.means @ matrix + offsets


def _own(moments: Moments, labels: np.ndarray, k: int) -> np.ndarray:
    """Past the leading axes, the clusters share their variances."""
    centres, sizes = moments.centres(labels, k)
    covariances = moments.own_covariances(labels, centres, sizes)
    q, precisions = covariances.shape[1], np.linalg.inv(covariances)
    variances = moments.shared_covariance(centres, sizes).diagonal()[q:]
    pulls = np.c_[(precisions @ centres[:, :q, None])[:, :, 0], centres[:, q:] / variances]
    offsets = np.log(sizes) - (np.vecdot(pulls, centres) + np.linalg.slogdet(covariances)[1]) / 2
    squares = moments.products @ precisions.reshape(k, -1).T / moments.sizes[:, None]
    return moments.means @ pulls.T + offsets - squares / 2
