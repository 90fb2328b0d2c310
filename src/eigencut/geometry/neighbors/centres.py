"""k-means on float32 rows: it places search cells, landmarks and cluster centres."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from eigencut._core.blocks import each, sum_blocks
from eigencut._core.device import current
from eigencut._core.jit import filled, kernel, plain

_CHUNK = 128  # Rows in one matrix product: the scores stay in cache.
_DEVICE_CENTRES = 64  # With fewer, the sums cost the host as much as the products would.


class Centres(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    inertia: float


def lloyd(points: np.ndarray, start: np.ndarray, steps: int, tolerance: float = 0.0) -> Centres:
    """Move the centres up to `steps` times, or until inertia falls by less than the share `tolerance`.

    Every label is that of the nearest returned centre. A centre with no points stays where it is.
    """
    centres = np.array(start, np.float32, order="C")
    labels = np.empty(len(points), np.int32)
    previous, summed = np.inf, _summing(points, len(centres))
    for step in range(steps + 1):
        sums = summed(centres, labels)
        inertia = float(sums[:, -1].sum())
        if step == steps or inertia >= previous * (1 - tolerance):
            break
        _move(centres, sums)
        previous = inertia
    return Centres(centres, labels, inertia)


def best_kmeans(
    rows: np.ndarray, k: int, n_init: int, rng: np.random.Generator, steps: int = 30, tolerance: float = 1e-4
) -> Centres:
    def run(stream: np.random.Generator) -> Centres:
        return lloyd(rows, spread_start(rows, k, stream), steps, tolerance)

    return min(each(run, rng.spawn(n_init)), key=lambda result: result.inertia)


def moved_centres(points: np.ndarray, start: np.ndarray, steps: int) -> np.ndarray:
    """The centres of `lloyd`, without its last pass, which only finds the labels."""
    centres, labels = np.array(start, np.float32, order="C"), np.empty(len(points), np.int32)
    summed = _summing(points, len(centres))
    for _ in range(steps):
        _move(centres, summed(centres, labels))
    return centres


def _summing(points: np.ndarray, n_centres: int) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """`_assign` for these points, on the host's threads or on the device."""
    if n_centres < _DEVICE_CENTRES or (device := current(len(points))) is None:
        return partial(_sums, points)
    assign = device.assigner(plain(points, np.float32))

    def summed(centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
        labels[:], squares = assign(centres)

        def add(rows: slice) -> np.ndarray:
            ones = np.ones(rows.stop - rows.start)
            members = sp.csc_array((ones, labels[rows], np.arange(len(ones) + 1)), (n_centres, len(ones)))
            return members @ np.column_stack([points[rows], ones, squares[rows]])

        # A card would add in an order that changes from run to run.
        return sum_blocks(add, len(points), 8192)

    return summed


def _sums(points: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    block = int(np.clip(1e8 / (len(centres) * (points.shape[1] + 16)), 1024, 65_536))
    return sum_blocks(lambda b: _assign(points[b], centres, labels[b]), len(points), block)


def _move(centres: np.ndarray, sums: np.ndarray) -> None:
    used = sums[:, -2] > 0
    centres[used] = sums[used, :-2] / sums[used, -2, None]


def spread_start(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: `count` rows that lie far from one another."""
    draws = rng.random((count, 2 + int(np.log(count))))
    return points[_spread(plain(points.T), draws)]


@kernel
def _assign(points: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fill `labels`. Returns, for each centre, its points' sum, count and squared distances."""
    m, d = centres.shape
    half_norms = filled(np.empty(m, np.float32), 0)
    for c in range(m):
        for axis in range(d):
            half_norms[c] += np.float32(0.5) * centres[c, axis] * centres[c, axis]
    sums = filled(np.empty((m, d + 2)), 0)
    best, winner = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.int32)
    for first in range(0, len(points), _CHUNK):
        chunk = points[first : first + _CHUNK]
        products = np.dot(centres, chunk.T)  # Centres down the rows, so that the minimum vectorises.
        for i in range(_CHUNK):
            best[i], winner[i] = np.inf, 0
        for c in range(m):
            half_norm, row, name = half_norms[c], products[c], np.int32(c)
            for i in range(len(chunk)):
                score = half_norm - row[i]
                closer = score < best[i]
                winner[i] = name if closer else winner[i]
                best[i] = score if closer else best[i]
        for i in range(len(chunk)):
            labels[first + i] = winner[i]
            total, centre, distance = sums[winner[i]], centres[winner[i]], np.float32(0)
            for axis in range(d):
                total[axis] += chunk[i, axis]
                distance += (chunk[i, axis] - centre[axis]) * (chunk[i, axis] - centre[axis])
            total[d] += 1
            total[d + 1] += distance
    return sums


@kernel
def _spread(columns: np.ndarray, draws: np.ndarray) -> np.ndarray:
    d, n = columns.shape
    chosen = np.empty(len(draws), np.int64)
    nearest = filled(np.empty(n, np.float32), 1e36)
    trial, best, running = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n)
    for c in range(len(draws)):
        total = 0.0
        for i in range(n):
            total += nearest[i]
            running[i] = total
        lowest = np.inf
        for attempt in range(draws.shape[1] if c else 1):
            pick, high = 0, n - 1
            while pick < high:
                middle = (pick + high) // 2
                if running[middle] > draws[c, attempt] * total:
                    high = middle
                else:
                    pick = middle + 1
            trial[:] = 0
            for axis in range(d):
                column, value = columns[axis], columns[axis, pick]
                for i in range(n):
                    trial[i] += (column[i] - value) * (column[i] - value)
            cost = 0.0
            for i in range(n):
                trial[i] = min(trial[i], nearest[i])
                cost += trial[i]
            if cost < lowest:
                lowest, chosen[c] = cost, pick
                best, trial = trial, best
        nearest, best = best, nearest
    return chosen
