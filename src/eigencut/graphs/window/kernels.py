"""Products with the sliding-window graph on one tile, its weights computed on the fly.

`colours` is (frames, rows, columns, channels), scaled so that a link weighs stencil × 2^(−distance²). A cell
whose first channel is infinite has no links. Places are unsigned, which spares numba's test for negative
indices and lets the loops vectorise.
"""

import numpy as np

from eigencut._core.jit import kernel
from eigencut.graphs.window.stencil import Layout

_FLOOR = np.float32(-80)  # Weights below 2^−80 are 0: their products would be slow subnormal numbers.
# 2^f on [0, 1), to a relative 1e-7.
_C1, _C2, _C3, _C4, _C5 = np.array([0.69315131, 0.24016445, 0.05579991, 0.00901703, 0.00186713], np.float32)


@kernel
def multiply(colours: np.ndarray, own: np.ndarray, layout: Layout, values: np.ndarray) -> np.ndarray:
    """The tile's part of W V, for V with a row for each cell of the tile and its halo."""
    width, zero = values.shape[1], values.dtype.type(0)
    out = np.zeros_like(values)
    cells, planes = np.full(layout.size, -1, np.int64), _empty_planes(colours, layout)
    weights = np.empty(len(layout.logs), np.float32)
    local, sums = np.zeros((width, layout.size), values.dtype), np.zeros((width, layout.size), values.dtype)
    for corner in _corners(own, layout):
        _gather(colours, corner, layout, cells, planes)
        for place in layout.reached[:, 0]:
            if cells[place] >= 0:
                for c in range(width):
                    local[c, place] = values[cells[place], c]
        for i in _sources(corner, own, layout, cells):
            _weigh(planes, i, layout.runs, layout.logs, weights)
            for run in range(len(layout.runs)):
                j, w, length = i + layout.runs[run, 0], layout.runs[run, 1], layout.runs[run, 2]
                for c in range(width):
                    value, total = local[c, i], zero
                    for step in range(length):
                        total += weights[w + step] * local[c, j + step]
                        sums[c, j + step] += weights[w + step] * value
                    sums[c, i] += total
        for place in layout.reached[:, 0]:
            if cells[place] >= 0:
                for c in range(width):
                    out[cells[place], c] += sums[c, place]
                    sums[c, place] = 0
    return out


@kernel
def project(
    colours: np.ndarray, own: np.ndarray, layout: Layout, indices: np.ndarray, shares: np.ndarray, m: int
) -> tuple[np.ndarray, np.ndarray]:
    """The tile's part of the degrees, and a matrix that with its transpose sums to its part of Z'WZ.

    A strip uses few landmarks. For each of them, its row of Z'W is summed densely over the strip's
    surroundings; only those rows are then multiplied by Z.
    """
    degrees, half = np.zeros(len(indices)), np.zeros((m, m))
    cells, planes = np.full(layout.size, -1, np.int64), _empty_planes(colours, layout)
    weights, sums = np.empty(len(layout.logs), np.float32), np.zeros(layout.size, np.float32)
    slots, used = np.full(m, -1, np.int64), np.empty(m, np.int64)
    spread, products = np.zeros((0, layout.size), np.float32), np.zeros((m, 0), np.float32)
    for corner in _corners(own, layout):
        _gather(colours, corner, layout, cells, planes)
        sources = _sources(corner, own, layout, cells)
        count = 0
        for i in sources:
            for a in range(indices.shape[1]):
                landmark = indices[cells[i], a]
                if slots[landmark] < 0:
                    slots[landmark], used[count] = count, landmark
                    count += 1
        if count > len(spread):
            room = (count + 63) // 32 * 32
            spread, products = np.zeros((room, layout.size), np.float32), np.zeros((m, room), np.float32)
        for i in sources:
            _weigh(planes, i, layout.runs, layout.logs, weights)
            for run in range(len(layout.runs)):
                j, w, length = i + layout.runs[run, 0], layout.runs[run, 1], layout.runs[run, 2]
                total = np.float32(0)
                for step in range(length):
                    total += weights[w + step]
                    sums[j + step] += weights[w + step]
                sums[i] += total
                for a in range(indices.shape[1]):
                    slot, share = np.uint64(slots[indices[cells[i], a]]), shares[cells[i], a]
                    for step in range(length):
                        spread[slot, j + step] += share * weights[w + step]
        _collect(layout.reached[:, 0], cells, indices, shares, spread, used[:count], products, half)
        for place in layout.reached[:, 0]:
            if cells[place] >= 0:
                degrees[cells[place]] += sums[place]
                sums[place] = 0
        for landmark in used[:count]:
            slots[landmark] = -1
    return degrees, half


@kernel
def _collect(
    places: np.ndarray,
    cells: np.ndarray,
    indices: np.ndarray,
    shares: np.ndarray,
    spread: np.ndarray,
    used: np.ndarray,
    products: np.ndarray,
    half: np.ndarray,
) -> None:
    """Add (spread Z)' to the columns `used` of `half`. `spread` and `products` are left at zero."""
    count, padded = np.uint64(len(used)), np.uint64((len(used) + 31) // 32 * 32)
    column, met = np.zeros(padded, np.float32), np.zeros(len(half), np.bool_)
    for place in places:
        j, cell = np.uint64(place), cells[place]
        if cell >= 0:
            for slot in range(count):
                column[slot] = spread[slot, j]
                spread[slot, j] = 0
            for b in range(indices.shape[1]):
                landmark, share = np.uint64(indices[cell, b]), shares[cell, b]
                met[landmark] = True
                for slot in range(padded):
                    products[landmark, slot] += share * column[slot]
    for other in range(len(half)):
        if met[other]:
            for slot in range(count):
                half[other, np.uint64(used[slot])] += products[other, slot]
                products[other, slot] = 0


@kernel
def _weigh(planes: np.ndarray, i: np.uint64, runs: np.ndarray, logs: np.ndarray, weights: np.ndarray) -> None:
    """The weights from place i along every run."""
    for run in range(len(runs)):
        j, w, length = i + runs[run, 0], runs[run, 1], runs[run, 2]
        value = planes[0, i]
        for step in range(length):
            gap = planes[0, j + step] - value
            weights[w + step] = logs[w + step] - gap * gap
        for channel in range(1, len(planes)):
            value = planes[channel, i]
            for step in range(length):
                gap = planes[channel, j + step] - value
                weights[w + step] -= gap * gap
    for k in range(len(weights)):  # A call to exp would not vectorise.
        power = weights[k] if weights[k] > _FLOOR else _FLOOR
        whole = np.floor(power)
        f = power - whole
        fraction = np.float32(1) + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * _C5))))
        scale = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
        weights[k] = fraction * scale if power > _FLOOR else np.float32(0)


@kernel
def _empty_planes(colours: np.ndarray, layout: Layout) -> np.ndarray:
    planes = np.zeros((colours.shape[3], layout.size), np.float32)
    planes[0] = np.inf
    return planes


@kernel
def _corners(own: np.ndarray, layout: Layout) -> list[tuple[int, int, int]]:
    return [
        (frame, row, column)
        for frame in range(own[0, 0], own[0, 1])
        for row in range(own[1, 0], own[1, 1], layout.rows)
        for column in range(own[2, 0], own[2, 1], layout.columns)
    ]


@kernel
def _gather(
    colours: np.ndarray, corner: tuple[int, int, int], layout: Layout, cells: np.ndarray, planes: np.ndarray
) -> None:
    """Lay out the strip at `corner`: each place's colour, and its cell's number or −1."""
    frames, rows, columns, channels = colours.shape
    reached = layout.reached
    for entry in range(len(reached)):
        place = np.uint64(reached[entry, 0])
        t, y, x = corner[0] + reached[entry, 1], corner[1] + reached[entry, 2], corner[2] + reached[entry, 3]
        if t < frames and 0 <= y < rows and 0 <= x < columns and colours[t, y, x, 0] < np.inf:
            cells[place] = (t * rows + y) * columns + x
            for channel in range(channels):
                planes[channel, place] = colours[t, y, x, channel]
        else:
            cells[place], planes[0, place] = -1, np.inf


@kernel
def _sources(corner: tuple[int, int, int], own: np.ndarray, layout: Layout, cells: np.ndarray) -> np.ndarray:
    """The places of the strip's cells that belong to the tile."""
    places, count = np.empty(len(layout.own), np.uint64), 0
    for row in range(min(layout.rows, own[1, 1] - corner[1])):
        for column in range(min(layout.columns, own[2, 1] - corner[2])):
            places[count] = layout.own[row * layout.columns + column]
            count += cells[places[count]] >= 0
    return places[:count]
