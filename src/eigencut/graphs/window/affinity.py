"""The settings of the sliding-window graph."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from eigencut._core import memory
from eigencut._core.errors import InputError, TooLargeError, check_count, check_positive
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.boxes import patch_order
from eigencut.graphs.base import Affinity
from eigencut.graphs.window.geometry import GridGeometry
from eigencut.graphs.window.graph import WindowGraph
from eigencut.graphs.window.stencil import Shape, Stencil

MAX_LINKS = 10**13  # About an hour for one pass.


@dataclass(frozen=True)
class Window(Affinity):
    """Gaussian weights between nearby cells of a grid. They are computed when needed, and never stored.

    w = exp(−(‖Δposition‖² + ‖Δcolour‖²) / 2σ²) between different cells of one window. X has a row for each
    cell, in C order, that holds its colour. Columns that equal the grid's coordinates are taken as the
    position, which is not counted twice.

    Parameters
    ----------
    shape : tuple of int
        (rows, columns), or three axes for a clip or a volume.
    radius : int or tuple of int
        The window reaches this far each way. With three axes, one number means a clip: a cell is linked to
        its window in its own frame, and to itself in the frames before and after. A radius for each axis
        gives the full box, for a volume.
    sigma : float
        The bandwidth, in cells and in the colours' units alike.
    time_weight : float or "auto"
        In a clip, the factor on the two links in time. At 1, time is so cheap to cut that a still
        background changes label. "auto" balances them against the window.

    Examples
    --------
    >>> import numpy as np
    >>> from eigencut import SpectralClustering, graphs, metrics
    >>> image = np.tile([0] * 10 + [255] * 10, (12, 1))
    >>> model = SpectralClustering(2, method="lll", affinity=graphs.Window(image.shape, radius=2))
    >>> metrics.accuracy(image, model.fit_predict(image.reshape(-1, 1)))
    1.0
    """

    shape: tuple[int, ...]
    radius: int | tuple[int, ...] = 5
    sigma: float = 20.0
    time_weight: float | str = "auto"

    allows_projection: ClassVar[bool] = False
    reads_table: ClassVar[bool] = True
    orderless: ClassVar[bool] = False

    @property
    def grid(self) -> Shape:
        """The shape with three axes."""
        return _three(self.shape, 1)

    @property
    def _is_clip(self) -> bool:
        return len(self.shape) == 3 and np.ndim(self.radius) == 0

    @property
    def _radii(self) -> Shape:
        frames, rows, columns = _three(np.broadcast_to(self.radius, len(self.shape)), 0)
        return (0 if self._is_clip else frames), rows, columns

    def check(self, n_rows: int) -> None:
        if np.ndim(self.shape) != 1 or not 1 <= len(self.shape) <= 3:
            raise InputError(f"shape must be (rows, columns) or (frames, rows, columns), not {self.shape!r}.")
        for length in self.shape:
            check_count("Each length in shape", length)
        if math.prod(self.grid) != n_rows:
            raise InputError(
                f"A grid of shape {tuple(self.shape)} has {math.prod(self.grid):,} cells, and the data has "
                f"{n_rows:,} rows. Give a row for each cell, and leave the colour axis out of shape."
            )
        if np.ndim(self.radius) == 0:
            check_count("radius", self.radius)
        elif np.shape(self.radius) != (len(self.shape),):
            raise InputError(f"radius must be one number, or one for each axis, not {self.radius!r}.")
        for radius in np.ravel(self.radius).tolist():
            check_count("radius", radius, 0)
        check_positive("sigma", self.sigma)
        check_positive("time_weight", self.time_weight, also=("auto",))
        window = math.prod(
            2 * min(r, length - 1) + 1 for r, length in zip(self._radii, self.grid, strict=True)
        )
        if n_rows * window > MAX_LINKS:
            raise TooLargeError(
                f"This graph has {n_rows * window:.1e} links, and the limit is {MAX_LINKS:.0e}. Lower radius."
            )
        memory.require(2000 * window, f"A window of {window:,} cells", "Lower radius.")

    def stencil(self) -> Stencil:
        if not self._is_clip:
            return Stencil.of_box(self.grid, self._radii, self.sigma)
        weight = None if self.time_weight == "auto" else float(self.time_weight)
        return Stencil.of_clip(self.grid, self._radii[2], self.sigma, weight)

    def features(self, data: Any) -> np.ndarray:
        data, cells = data.toarray() if sp.issparse(data) else data, np.arange(data.shape[0])
        memory.require(len(data) * (200 + 16 * data.shape[1]), f"A grid of {len(data):,} cells", "Use Dask.")
        return self.located(data, cells, self.position_columns(data, cells))

    def located(self, data: np.ndarray, cells: np.ndarray, found: list[int | None]) -> np.ndarray:
        """The rows of these cells, with the coordinates that were not `found` added at the end."""
        missing = [axis for axis, column in zip(self._positions(cells), found, strict=True) if column is None]
        if not missing:
            return data
        return np.stack([*data.T, *missing], axis=1, dtype=np.result_type(data.dtype, np.float32))

    def position_columns(self, data: np.ndarray, cells: np.ndarray) -> list[int | None]:
        """For each axis, the column that holds its coordinate, counted from anywhere."""
        probe = slice(None, None, len(data) // 61 + 1)
        found: list[int | None] = []
        for axis, few in enumerate(self._positions(cells[probe])):
            candidates = (
                column
                for column in reversed(range(data.shape[1]))
                if column not in found
                and np.ptp(data[probe, column] - few) == 0
                and np.ptp(data[:, column] - self._positions(cells)[axis]) == 0
            )
            found.append(next(candidates, None))
        # One ramp among the colours is no position. Only the frame's number may be left out.
        return [None] * len(found) if None in found[-2:] else found

    def _positions(self, cells: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.unravel_index(cells, [length for length in self.grid if length > 1])

    def geometry(self, geometry: Geometry) -> Geometry:
        given = {field.name: getattr(geometry, field.name) for field in fields(Geometry) if field.init}
        return GridGeometry(**given, order=patch_order(self.grid))

    def build(self, geometry: Geometry) -> WindowGraph:
        positions = self.position_columns(np.asarray(geometry.table), np.arange(len(geometry)))
        colours = colour_columns(geometry.points, positions).reshape(*self.grid, -1)
        return WindowGraph(colours, self.stencil(), self.sigma * geometry.space.scale)


def colour_columns(points: np.ndarray, positions: list[int | None]) -> np.ndarray:
    """The columns that are not positions; one of zeros if there is none."""
    columns = [column for column in range(points.shape[1]) if column not in positions]
    return points[:, columns] if columns else np.zeros((len(points), 1), np.float32)


def _three(values: Any, fill: int) -> Shape:
    first, second, third = [fill] * (3 - len(values)) + [int(value) for value in values]
    return first, second, third
