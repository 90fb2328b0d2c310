"""Made-up pictures and clips whose segments are known."""

import numpy as np
from scipy.ndimage import distance_transform_edt

COLOURS = np.array([[90, 140, 220], [60, 150, 60], [220, 50, 40], [240, 230, 200]])


def painted(truth, noise=6):
    noisy = COLOURS[truth] + np.random.default_rng(0).normal(0, noise, (*truth.shape, 3))
    return np.clip(noisy, 0, 255).astype(np.uint8)


def landscape(rows=60, columns=80):
    """Sky, ground, a ball and a tower: labels in order of size."""
    y, x = np.mgrid[:rows, :columns] / np.array([rows, columns])[:, None, None]
    truth = (y > 0.65).astype(int)
    truth[(y - 0.3) ** 2 + (x - 0.3) ** 2 < 0.03] = 2
    truth[(abs(y - 0.6) < 0.15) & (abs(x - 0.75) < 0.1)] = 3
    return truth


def rolling_ball(frames=10, rows=32, columns=48):
    """Sky, ground, and a ball that crosses the frame."""
    time, y, x = np.mgrid[:frames, :rows, :columns]
    truth = (y > 0.7 * rows).astype(int)
    truth[np.hypot(y - rows / 2, x - columns * (0.15 + 0.7 * time / frames)) < rows / 6] = 2
    return truth


def strokes_on(truth, values=(1, 2, 3, 4)):
    """A short dash in the middle of each segment of a picture."""
    strokes = np.zeros(truth.shape, int)
    for label in np.unique(truth):
        depth = distance_transform_edt(np.pad(truth == label, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        strokes[row - 1 : row + 2, column - 3 : column + 4] = values[label]
    return strokes
