"""Weights that write a point in terms of its nearest landmarks."""

import numpy as np

from eigencut._core.blocks import map_blocks
from eigencut._core.jit import kernel, plain
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.neighbors.index import Nearest


def linear_coding(points: np.ndarray, landmarks: np.ndarray, indices: np.ndarray, ridge: float) -> Coding:
    """Locally linear weights: z minimises ‖y − Σ z_a u_a‖² with Σ z = 1, over the landmarks `indices`.

    With C_ab = (y − u_a)·(y − u_b), solve (C + ridge · tr(C)/s · I) z = 1 and divide by the sum. C is
    singular whenever s exceeds the dimension, hence the ridge. A point that is a landmark takes it alone,
    so that making every point a landmark gives Z = I. Each row of `indices` starts with the nearest.
    """
    indices, landmarks = plain(indices, np.int32), plain(landmarks, np.float32)
    weights = np.zeros(indices.shape, np.float32)
    map_blocks(
        lambda b: _solve_weights(plain(points[b]), landmarks, indices[b], float(ridge), weights[b]),
        len(points),
        4096,
    )
    return Coding(indices, weights, len(landmarks))


def anchor_coding(nearest: Nearest, n_landmarks: int) -> Coding:
    """Weights ∝ dist²_(s+1) − dist²_j on the s nearest, given the s + 1 nearest. They need no bandwidth."""
    width = max(1, nearest.indices.shape[1] - 1)
    weights = nearest.squares[:, -1:] - nearest.squares[:, :width]
    weights[weights[:, 0] <= 0] = 1  # All are equally far.
    weights /= weights.sum(axis=1, keepdims=True)
    return Coding(plain(nearest.indices[:, :width]), weights, n_landmarks)


@kernel
def _solve_weights(
    points: np.ndarray, landmarks: np.ndarray, indices: np.ndarray, ridge: float, weights: np.ndarray
) -> None:
    s, d = indices.shape[1], points.shape[1]
    offsets = np.empty((s, d), np.float32)
    gram, z = np.empty((s, s)), np.empty(s)
    for i in range(len(points)):
        trace = 0.0
        for a in range(s):
            for axis in range(d):
                offsets[a, axis] = points[i, axis] - landmarks[indices[i, a], axis]
            for b in range(a + 1):
                product = np.float32(0)
                for axis in range(d):
                    product += offsets[a, axis] * offsets[b, axis]
                gram[a, b] = product
            trace += gram[a, a]
        if gram[0, 0] <= 1e-10 * trace:
            weights[i, 0] = 1
            continue
        shift = max(ridge, 1e-6) * trace / s  # Below that, float32 rounding can make C indefinite.
        for a in range(s):  # Cholesky factor in place, with the forward solve.
            for b in range(a + 1):
                rest = gram[a, b]
                for c in range(b):
                    rest -= gram[a, c] * gram[b, c]
                gram[a, b] = rest * gram[b, b] if b < a else 1 / np.sqrt(max(rest + shift, 0.01 * shift))
            rest = 1.0
            for c in range(a):
                rest -= gram[a, c] * z[c]
            z[a] = rest * gram[a, a]
        total = 0.0
        for a in range(s - 1, -1, -1):
            z[a] *= gram[a, a]
            total += z[a]
            for c in range(a):
                z[c] -= gram[a, c] * z[a]
        for a in range(s):
            weights[i, a] = z[a] / total
