"""Redraw the borders between labels pixel by pixel, by a minimum cut in a band along them.

Only the band becomes a graph, so the work follows the length of the borders and not the picture's area.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from eigencut._core.blocks import each
from eigencut._core.jit import kernel, plain
from eigencut.segmentation.mincut import contested

_SMOOTHNESS = 4.0  # The cost of a pixel of border where the colour does not change, in nats.
_LEAST_LINK = 0.02
_TOLERANCE = 0.5  # Colours this close, in units of the contrast, are alike.
_DOUBT = 0.02
_NEIGHBOURS = np.array([[0, 1], [1, 0], [1, 1], [1, -1]])
_TILE = 384  # In pixels.

# By tile: a hash of what went in, and the places and labels of the pixels that changed.
Redrawn = dict[tuple[int, ...], tuple[int, tuple[np.ndarray, np.ndarray], np.ndarray]]


def refine_tiles(
    labels: np.ndarray,
    fixed: np.ndarray,
    colours_at: Callable[..., np.ndarray],
    cells: np.ndarray,
    cell_colours: np.ndarray,
    factor: int,
    reach: int,
    known: Redrawn,
) -> None:
    """`refine` for several frames, in overlapping tiles. A tile that is as `known` has it is not cut again.

    So a further stroke pays only for the borders that it moves.
    """
    side, halo = -(-_TILE // factor), 2 * reach + 2

    def redraw(tile: tuple[int, ...]) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray] | None:
        frame, row, column = tile
        top, left, bottom, right = max(row - halo, 0), max(column - halo, 0), row + side, column + side
        coarse = np.s_[frame, top : bottom + halo, left : right + halo]
        if np.ptp(cells[coarse]) == 0:
            return None
        y, x = top * factor, left * factor
        fine = np.s_[frame, y : (bottom + halo) * factor, x : (right + halo) * factor]
        digest = hash((labels[fine].tobytes(), fixed[fine].tobytes(), cells[coarse].tobytes()))
        last = known.get(tile)
        if last is None or last[0] != digest:
            new, at = labels[fine].copy(), lambda rows, columns: colours_at(frame, rows + y, columns + x)
            refine(new, fixed[fine], at, cells[coarse], cell_colours[coarse], factor, reach)
            own = np.s_[row * factor - y : bottom * factor - y, column * factor - x : right * factor - x]
            changed = new[own] != labels[fine][own]
            rows, columns = np.divmod(np.flatnonzero(changed), changed.shape[1])
            last = known[tile] = digest, (rows + row * factor, columns + column * factor), new[own][changed]
        return last[1:]

    tiles = list(product(range(len(cells)), *(range(0, length, side) for length in cells.shape[1:])))
    for tile, changes in zip(tiles, list(each(redraw, tiles)), strict=True):
        if changes is not None:
            labels[tile[0]][changes[0]] = changes[1]


def refine(
    labels: np.ndarray,
    fixed: np.ndarray,
    colours_at: Callable[[np.ndarray, np.ndarray], np.ndarray],
    cells: np.ndarray,
    cell_colours: np.ndarray,
    factor: int,
    reach: int,
) -> None:
    """Move the borders in one frame's `labels` by up to `reach` cells, except over `fixed` pixels and −1.

    `cells` holds the labels so far of cells `factor` pixels wide. A pixel leans to the label whose cells
    nearby have its colour, which `colours_at(rows, columns)` gives, and a border to where the colour changes.
    """
    cells = plain(cells, np.int32)
    rivals = _rivals(cells, reach)
    rows, columns = np.nonzero(rivals >= 0)
    down, across = np.indices((factor, factor)).reshape(2, -1)
    rows, columns = (rows[:, None] * factor + down).ravel(), (columns[:, None] * factor + across).ravel()
    free = (rows < labels.shape[0]) & (columns < labels.shape[1])
    free[free] = ~fixed[rows[free], columns[free]] & (labels[rows[free], columns[free]] >= 0)
    if not free.any():
        return
    rows, columns, ends, spans = _graph(plain(labels, np.int32), rows[free], columns[free], _NEIGHBOURS)
    count, colours, own = int(free.sum()), plain(colours_at(rows, columns), np.float32), labels[rows, columns]
    homes = np.column_stack([rows[:count], columns[:count]]) // factor
    other, gains = own.copy(), np.zeros(len(own))
    other[:count] = rivals[tuple(homes.T)]
    odds = _odds(colours, homes, own, other, cells, plain(cell_colours, np.float32), reach + 1, _TOLERANCE**2)
    gains[:count] = np.log((odds[:, 1] + _DOUBT * odds[:, 0]) / (odds[:, 0] + _DOUBT * odds[:, 1]))
    steps = colours.take(ends[:, 0], axis=0) - colours.take(ends[:, 1], axis=0)
    steps = np.einsum("ij,ij->i", steps, steps)
    weights = (
        _SMOOTHNESS * (np.exp(-steps / (steps.sum() / max(len(steps), 1) + 1e-12)) + _LEAST_LINK) / spans
    )
    labels[rows, columns] = contested(own, other, gains, ends, weights)


@kernel
def _rivals(cells: np.ndarray, reach: int) -> np.ndarray:
    """Each cell's nearest other label, up to `reach` steps away, diagonal ones too; or −1."""
    rows, columns = cells.shape
    rivals, queue, back = np.full(cells.shape, -1, np.int32), np.empty((cells.size, 2), np.int32), 0
    for row in range(rows):
        for column in range(columns):
            own = cells[row, column]
            for r, c in ((row, column + 1), (row + 1, column), (row + 1, column + 1), (row + 1, column - 1)):
                if r < rows and 0 <= c < columns and cells[r, c] != own and min(own, cells[r, c]) >= 0:
                    for y, x, other in ((row, column, cells[r, c]), (r, c, own)):
                        if rivals[y, x] < 0:
                            rivals[y, x], queue[back, 0], queue[back, 1], back = other, y, x, back + 1
    front = 0
    for _ in range(reach - 1):
        start, front = front, back
        for place in range(start, front):
            row, column = queue[place, 0], queue[place, 1]
            for r in range(max(row - 1, 0), min(row + 2, rows)):
                for c in range(max(column - 1, 0), min(column + 2, columns)):
                    if rivals[r, c] < 0 and cells[r, c] == cells[row, column]:
                        rivals[r, c], queue[back, 0], queue[back, 1] = rivals[row, column], r, c
                        back += 1
    return rivals


@kernel
def _graph(
    labels: np.ndarray, rows: np.ndarray, columns: np.ndarray, neighbours: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The pixels followed by those round them, the edges at the former, and the edges' lengths."""
    free, numbers = len(rows), np.full(labels.shape, -1, np.int32)
    ys, xs = np.empty(min(9 * free, labels.size), np.int64), np.empty(min(9 * free, labels.size), np.int64)
    for node in range(free):
        ys[node], xs[node], numbers[rows[node], columns[node]] = rows[node], columns[node], node
    ends, spans, count, edges = np.empty((8 * free, 2), np.int32), np.empty(8 * free, np.float32), free, 0
    for node in range(free):
        for way in range(2 * len(neighbours)):
            down, across, sign = neighbours[way // 2, 0], neighbours[way // 2, 1], 1 - 2 * (way % 2)
            y, x = rows[node] + sign * down, columns[node] + sign * across
            if not (0 <= y < labels.shape[0] and 0 <= x < labels.shape[1]) or labels[y, x] < 0:
                continue
            if numbers[y, x] < 0:
                ys[count], xs[count], numbers[y, x], count = y, x, count, count + 1
            if numbers[y, x] > node:
                ends[edges, 0], ends[edges, 1] = node, numbers[y, x]
                spans[edges], edges = np.sqrt(down**2 + across**2), edges + 1
    return ys[:count], xs[:count], ends[:edges], spans[:edges]


@kernel
def _odds(
    colours: np.ndarray,
    homes: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    cells: np.ndarray,
    cell_colours: np.ndarray,
    radius: int,
    tolerance: float,
) -> np.ndarray:
    """How common each pixel's colour is in its own label and the other, in 5 × 5 cells round its home."""
    odds = np.full((len(homes), 2), 1e-30)
    for node in range(len(homes)):
        for down in range(-2, 3):
            row = min(max(homes[node, 0] + down * radius // 2, 0), cells.shape[0] - 1)
            for across in range(-2, 3):
                column = min(max(homes[node, 1] + across * radius // 2, 0), cells.shape[1] - 1)
                if cells[row, column] == own[node] or cells[row, column] == other[node]:
                    gap = tolerance
                    for channel in range(colours.shape[1]):
                        gap += (colours[node, channel] - cell_colours[row, column, channel]) ** 2
                    odds[node, int(cells[row, column] != own[node])] += 1 / (gap * gap)
    return odds
