"""The values that a picture's things have, as against its hot or dead pixels."""

import math

import numpy as np

_MOST_PIXELS = 400_000
_SIDE = 3  # The median of such a square ignores up to four faulty pixels: a speck, or a faulty line.


def fence(pixels: np.ndarray, inside: np.ndarray | None) -> tuple[float, float]:
    """Bounds for (frames, rows, columns, channels): the range of small squares' medians, and as much again
    to each side. Percentiles would not do, since they also cut off a small bright object.

    They are infinite for a picture that is flat but for specks and lines, since those are then its subject.
    """
    step = math.ceil(math.sqrt(math.prod(pixels.shape[:3]) / _MOST_PIXELS))
    squares = _squares(pixels[:, ::step, ::step])
    if inside is not None:
        squares = squares[_squares(inside[:, ::step, ::step, None]).all(axis=(1, 2))]
    medians = np.sort(squares, axis=2)[..., _SIDE**2 // 2]
    low, high = (float(medians.min()), float(medians.max())) if medians.size else (0.0, 0.0)
    return (2 * low - high, 2 * high - low) if high > low else (-math.inf, math.inf)


def _squares(pixels: np.ndarray) -> np.ndarray:
    """(squares, channels, pixels of a square)"""
    frames, rows, columns, channels = pixels.shape
    down, across = rows // _SIDE, columns // _SIDE
    tiled = pixels[:, : down * _SIDE, : across * _SIDE].reshape(frames, down, _SIDE, across, _SIDE, channels)
    return tiled.transpose(0, 1, 3, 5, 2, 4).reshape(-1, channels, _SIDE**2)
