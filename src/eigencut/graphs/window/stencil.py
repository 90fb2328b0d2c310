"""Which cells of a grid are linked, and how the grid is cut into units of work."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

Shape = tuple[int, int, int]  # Frames, rows, columns.
Box = tuple[slice, ...]

_STRIP_ROWS, _STRIP_COLUMNS = 16, 8
_LANES = 32  # What a vectorised loop takes at a time. Runs are padded to it, to spare a scalar remainder.
_PAIRS_A_TILE = 2**23


class Layout(NamedTuple):
    """A strip of cells and all that they link to, laid out flat so that a window is a few long runs.

    The strip is narrow, so a run spends little on the cells between one row of the window and the next.
    """

    size: int  # Places in the flat buffer.
    rows: int
    columns: int
    own: np.ndarray  # The places of the strip's own cells.
    reached: np.ndarray  # (count, 4): place, frame, row and column of every cell that they link to, or are.
    runs: np.ndarray  # (count, 3): distance from a cell's place, start in `logs`, length.
    logs: np.ndarray  # log₂ of the stencil along the runs; −inf where there is no link.


class Tile(NamedTuple):
    """A unit of work: it handles the links from its own cells to later ones, which lie in its halo."""

    box: Box  # Own cells and halo, within the grid.
    own: np.ndarray  # (3, 2): the own cells' bounds, within the box.


@dataclass(frozen=True, eq=False)
class Stencil:
    """The part of a link's weight that depends on position alone. Its middle entry is the cell itself."""

    logs: np.ndarray  # log₂ of the weights; three axes of odd length.

    @classmethod
    def of_box(cls, shape: Shape, radii: Shape, sigma: float) -> "Stencil":
        reach = [min(radius, length - 1) for radius, length in zip(radii, shape, strict=True)]
        offsets = np.ix_(*(np.arange(-r, r + 1) / sigma for r in reach))
        return cls(-0.5 / np.log(2) * (offsets[0] ** 2 + offsets[1] ** 2 + offsets[2] ** 2))

    @classmethod
    def of_clip(cls, shape: Shape, radius: int, sigma: float, time_weight: float | None = None) -> "Stencil":
        """A window in the cell's own frame, and the same place in the frames before and after."""
        logs = cls.of_box(shape, (1, radius, radius), sigma).logs
        if len(logs) > 1:
            row, column = logs.shape[1] // 2, logs.shape[2] // 2
            weight = _balanced(np.exp2(logs[1]), shape) if time_weight is None else time_weight
            link = logs[0, row, column] + np.log2(weight)
            logs[::2] = -np.inf
            logs[::2, row, column] = link
        return cls(logs)

    @property
    def radii(self) -> tuple[int, ...]:
        return tuple(length // 2 for length in self.logs.shape)

    @cached_property
    def layout(self) -> Layout:
        depth, height, width = self.radii
        extent = (depth + 1, _STRIP_ROWS + 2 * height, _STRIP_COLUMNS + 2 * width)
        later = np.full(extent, -np.inf, np.float32)  # Each pair is met once, from its earlier cell.
        later[:, : 2 * height + 1, : 2 * width + 1] = self.logs[depth:]
        first = height * extent[2] + width
        later.ravel()[: first + 1] = -np.inf
        own = (first + np.arange(_STRIP_ROWS)[:, None] * extent[2] + np.arange(_STRIP_COLUMNS)).ravel()
        runs, logs = [], [np.empty(0, np.float32)]
        for frame, plane in enumerate(later.reshape(len(later), -1)):
            linked = np.flatnonzero(plane > -np.inf)
            if len(linked):
                run = plane[linked[0] : linked[-1] + 1]
                run = np.pad(run, (0, -len(run) % _LANES if len(run) > 4 else 0), constant_values=-np.inf)
                runs.append((frame * len(plane) + linked[0] - first, sum(map(len, logs)), len(run)))
                logs.append(run)
        touched = np.zeros(later.size, bool)
        steps = np.r_[0, np.flatnonzero(later > -np.inf) - first]
        for place in own:
            touched[place + steps] = True
        places = np.flatnonzero(touched)
        offsets = np.column_stack(np.unravel_index(places, extent)) - np.array([0, height, width])
        return Layout(
            later.size + _LANES,
            _STRIP_ROWS,
            _STRIP_COLUMNS,
            own.astype(np.uint64),
            np.ascontiguousarray(np.column_stack([places, offsets]), np.int64),
            np.array(runs, np.uint64).reshape(-1, 3),
            np.concatenate(logs),
        )

    def tiles(self, shape: Shape, own: Box = (slice(None),) * 3) -> list[Tile]:
        """Tiles that cover the cells `own`, each a small fraction of a second's work."""
        cells = int(np.clip(_PAIRS_A_TILE // max(len(self.layout.logs), 1), 256, 2**15))
        frames = min(shape[0], max(1, cells // 4096))
        rows = min(shape[1], max(1, int(np.sqrt(cells / frames)) // _STRIP_ROWS) * _STRIP_ROWS)
        columns = max(1, cells // (frames * rows * _STRIP_COLUMNS)) * _STRIP_COLUMNS
        depth, height, width = self.radii
        # Later cells lie above a cell only in later frames of a volume.
        above = height if np.isfinite(self.logs[depth + 1 :, :height]).any() else 0
        spans = []
        sizes, margins = (frames, rows, columns), ((0, depth), (above, height), (width, width))
        for length, part, size, (before, after) in zip(shape, own, sizes, margins, strict=True):
            first, last, _ = part.indices(length)
            edges = [(start, min(start + size, last)) for start in range(first, last, size)]
            spans.append([(slice(max(a - before, 0), min(b + after, length)), a, b) for a, b in edges])
        return [
            Tile(
                tuple(box for box, _, _ in axes),
                np.array([(a - box.start, b - box.start) for box, a, b in axes], np.int64),
            )
            for axes in product(*spans)
        ]


def _balanced(window: np.ndarray, shape: Shape) -> float:
    """A weight for each link in time, such that diffusion crosses the clip no later than it crosses a frame.

    The two links together weigh at least as much as the window.
    """
    across = np.arange(window.shape[1]) - window.shape[1] // 2
    diffusion = float(np.sum(window * across**2)) / 2
    return max(1.0, (window.sum() - 1) / 2, diffusion * (shape[0] / max(shape[1:])) ** 2)
