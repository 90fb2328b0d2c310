"""Exact nearest landmarks for points that come in close groups, such as the pixels of a patch."""

import numpy as np

from eigencut._core.blocks import map_blocks
from eigencut._core.jit import kernel, plain
from eigencut.geometry.neighbors.index import Nearest

_GROUP = 128
_BAND = 8


def patch_cells(shape: tuple[int, int, int], places: np.ndarray) -> np.ndarray:
    """The cells at `places` on a path through a grid, along which any stretch is a compact patch.

    The path sweeps bands of a few rows column by column, from the left and from the right in turn.
    """
    rows, columns = shape[1:]
    frame, place = np.divmod(places, rows * columns)
    band, place = np.divmod(place, _BAND * columns)
    column, row = np.divmod(place, np.minimum(_BAND, rows - _BAND * band))
    return (frame * rows + _BAND * band + row) * columns + np.where(band & 1, columns - 1 - column, column)


def patch_order(shape: tuple[int, int, int]) -> np.ndarray:
    """Every cell of a grid, in the order of that path."""
    area = shape[1] * shape[2]
    first = np.concatenate(map_blocks(lambda b: patch_cells(shape, np.arange(b.start, b.stop)), area, 2**16))
    return (np.arange(shape[0])[:, None] * area + first).ravel()


def nearest_in_order(points: np.ndarray, order: np.ndarray, landmarks: np.ndarray, count: int) -> Nearest:
    """The `count` nearest landmarks of the rows `order`. Other rows get landmark 0.

    It is quick where consecutive rows of `order` lie close together.
    """
    count = min(count, len(landmarks))
    points, order, columns = plain(points, np.float32), plain(order, np.int64), plain(landmarks.T, np.float32)
    nearest = Nearest(np.zeros((len(points), count), np.int32), np.zeros((len(points), count), np.float32))

    def search(groups: slice) -> None:
        _search(points, order[groups.start * _GROUP : groups.stop * _GROUP], columns, *nearest)

    map_blocks(search, -(-len(order) // _GROUP), 64)
    return nearest


@kernel
def _search(
    points: np.ndarray, order: np.ndarray, columns: np.ndarray, indices: np.ndarray, squares: np.ndarray
) -> None:
    """A group meets the landmarks near its bounding box first, and skips those too far from the box."""
    (d, m), count = columns.shape, indices.shape[1]
    group, bounds = np.empty((d, _GROUP), np.float32), np.empty(m, np.float32)
    best, names = np.empty((count, _GROUP), np.float32), np.zeros((count, _GROUP), np.int32)
    distances, carried = np.empty(_GROUP, np.float32), np.empty(_GROUP, np.int32)
    reach = np.float32(0)
    for first in range(0, len(order), _GROUP):
        size = min(_GROUP, len(order) - first)
        bounds[:] = 0
        for axis in range(d):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for i in range(_GROUP):
                group[axis, i] = points[order[first + min(i, size - 1)], axis]
                low, high = min(low, group[axis, i]), max(high, group[axis, i])
            for a in range(m):
                gap = columns[axis, a] - min(max(columns[axis, a], low), high)
                bounds[a] += gap * gap
        best[:] = np.inf
        near, reach = reach / np.float32(4), np.float32(np.inf)
        for lap in range(2):
            for a in range(m):
                if bounds[a] > (reach if lap else near) or (lap and bounds[a] <= near):
                    continue
                distances[:] = 0
                for axis in range(d):
                    value = columns[axis, a]
                    for i in range(_GROUP):
                        distances[i] += (group[axis, i] - value) * (group[axis, i] - value)
                closer = np.int32(0)
                for i in range(_GROUP):
                    closer = np.int32(closer | np.int32(distances[i] < best[count - 1, i]))
                if closer:
                    carried[:] = a
                    reach = _insert(distances, carried, best, names)
        for i in range(size):
            row = order[first + i]
            for rank in range(count):
                indices[row, rank], squares[row, rank] = names[rank, i], best[rank, i]


@kernel
def _insert(distances: np.ndarray, carried: np.ndarray, best: np.ndarray, names: np.ndarray) -> np.float32:
    """Sift a landmark into every point's sorted list, without branches. Returns the longest distance kept."""
    for rank in range(len(best)):
        for i in range(len(distances)):
            new, old = distances[i], best[rank, i]
            best[rank, i], distances[i] = (new if new < old else old), (old if new < old else new)
            swap = np.int32((carried[i] ^ names[rank, i]) & -np.int32(new < old))
            names[rank, i] ^= swap
            carried[i] ^= swap
    longest = np.int32(0)  # Positive floats are ordered as their bits are, and an integer maximum vectorises.
    for i in range(len(distances)):
        longest = max(longest, np.float32(best[len(best) - 1, i]).view(np.int32))
    return np.int32(longest).view(np.float32)
