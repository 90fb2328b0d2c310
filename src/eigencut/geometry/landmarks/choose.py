"""Choose landmarks."""

import numpy as np

from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.neighbors.centres import moved_centres

_SAMPLE = 25_000
_KMEANS_STEPS = 4


def random_landmarks(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` distinct points, or all that there are."""
    n = len(points)
    size = min(n, 2 * count)
    while True:
        sample = points[rng.choice(n, size, replace=False)]
        firsts = distinct_rows(sample).firsts
        if len(firsts) >= count or size == n:
            return sample[firsts[:count]]
        size = min(n, 8 * size)


def kmeans_landmarks(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Centres after a few k-means steps on a sample. More steps cost more than they gain."""
    start = random_landmarks(points, count, rng)
    if len(start) < count or count >= len(points):
        return start
    size = int(np.clip(_SAMPLE, 8 * count, 20 * count))
    sample = points[rng.choice(len(points), size, replace=False)] if len(points) > size else points
    centres = moved_centres(sample, start, _KMEANS_STEPS)
    return centres[distinct_rows(centres).firsts]
