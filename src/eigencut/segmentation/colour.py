"""From pixels to the colours that the graph compares: shrunk, perceptual, and in units of their contrast."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import gaussian_filter

from eigencut._core.blocks import each
from eigencut._core.hot_pixels import fence
from eigencut._core.jit import plain
from eigencut.data.image_stack import Frames
from eigencut.graphs.window.geometry import grid_landmarks
from eigencut.graphs.window.graph import WindowGraph
from eigencut.graphs.window.stencil import Stencil

_CHROMA = 2.0  # Shading changes lightness within one thing, so hue tells things apart better.
_KEPT_EDGE = 6.0  # Smoothing spares steps of this many times the contrast.
_PALETTE = 96
_RGB_TO_XYZ = np.array(  # sRGB primaries, with D65 white at (1, 1, 1).
    [[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]], np.float32
)
_XYZ_TO_LAB = np.array([[0, 1.16, 0], [5, -5, 0], [0, 2, -2]], np.float32)


@dataclass(frozen=True, eq=False)
class ColourNormalisation:
    """The scales of one picture or clip. Every part of a clip shares them."""

    factor: int  # A cell of the graph is this many pixels wide.
    low: float
    high: float
    is_colour: bool
    blur: float  # In cells, as is the radius.
    radius: int
    contrast: float = 1.0  # The mean difference in colour across a window's radius.
    palette: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # The bins of colour histograms.
    bounds: tuple[float, float] = (-np.inf, np.inf)  # Of the values, so that hot pixels set no scale.

    @classmethod
    def of(cls, sample: Frames, most_cells: int) -> "ColourNormalisation":
        pixels, inside = sample
        area = pixels.shape[1] * pixels.shape[2]
        factor = int(np.ceil(np.sqrt(area / most_cells)))
        while -(-pixels.shape[1] // factor) * -(-pixels.shape[2] // factor) > 1.1 * most_cells:
            factor += 1  # A strip thinner than a cell.
        size = np.sqrt(area) / factor / 400
        is_colour = pixels.shape[3] == 3
        bounds = fence(pixels, inside)
        low, high = _range(pixels, inside, bounds, is_colour)
        blur, radius = max(0.7, 1.1 * size), int(np.clip(5 * size + 0.5, 3, 7))
        norm = cls(factor, low, high, is_colour, blur, radius, bounds=bounds)
        cells = norm.shrunk(sample)
        colours = gaussian_filter(norm._perceptual(cells.pixels), (0, norm.blur, norm.blur, 0), truncate=2)
        inside = np.ones(colours.shape[:3], bool) if cells.inside is None else cells.inside
        contrast = norm._contrast(colours, inside)
        points, rows = (
            colours.reshape(inside.size, -1),
            np.flatnonzero(inside) if inside.any() else np.arange(1),
        )
        palette = grid_landmarks(points, rows, _PALETTE, np.random.default_rng(0))
        return replace(norm, contrast=contrast, palette=palette / contrast)

    def unit(self, pixels: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
        """float32 values that run from about 0 to 1, and are 0 outside."""
        wide = np.result_type(pixels.dtype, np.float32)
        values = np.subtract(pixels, self.low, dtype=wide)
        values /= self.high - self.low
        least, most = np.clip((np.array(self.bounds) - self.low) / (self.high - self.low), -1e6, 1e6)
        np.clip(values, float(least), float(most), out=values)
        if inside is not None:
            values[~inside] = 0
        return plain(values, np.float32)

    def shrunk(self, frames: Frames) -> Frames:
        """Each cell's mean `unit` value. A cell is inside if any of its pixels is."""
        pixels, inside = frames
        if self.factor == 1:
            return Frames(self.unit(pixels, inside), inside)
        shape = len(pixels), -(-pixels.shape[1] // self.factor), -(-pixels.shape[2] // self.factor)
        means, counts = np.empty((*shape, pixels.shape[3]), np.float32), np.empty(shape, np.float32)

        def shrink(band: tuple[int, slice, slice]) -> None:
            frame, rows, cells = band
            within = None if inside is None else inside[frame, rows]
            values = self.unit(pixels[frame, rows], within)
            counts[frame, cells] = _cell_sums(
                np.ones_like(values[..., 0]) if within is None else within, self
            )
            means[frame, cells] = _cell_sums(values, self) / np.maximum(counts[frame, cells, :, None], 1)

        list(each(shrink, self.bands(pixels.shape)))
        return Frames(means, None if inside is None else counts > 0)

    def bands(self, shape: tuple[int, ...]) -> list[tuple[int, slice, slice]]:
        """Short pieces of work at full resolution: a frame, some of its rows, and those as rows of cells."""
        step = max(1, 2**18 // (shape[2] * self.factor))
        return [
            (frame, slice(first * self.factor, (first + step) * self.factor), slice(first, first + step))
            for frame in range(shape[0])
            for first in range(0, -(-shape[1] // self.factor), step)
        ]

    def colours(self, cells: Frames) -> tuple[np.ndarray, np.ndarray]:
        """Smoothed colours in units of the contrast, and the fine detail that smoothing took from them."""
        colours = self.sharp_colours(cells.pixels)
        reach = int(2 * self.blur + 0.5)
        stencil = Stencil.of_box(colours.shape[:3], (0, reach, reach), self.blur)
        sums = np.concatenate([colours, np.ones_like(colours[..., :1])], axis=3)
        flat = sums.reshape(-1, sums.shape[3])
        flat += WindowGraph(colours, stencil, _KEPT_EDGE, cells.inside).matmat(flat)
        smooth = sums[..., :-1] / sums[..., -1:]
        return smooth, lengths((colours - smooth)[..., : 1 if self.is_colour else None])

    def sharp_colours(self, values: np.ndarray) -> np.ndarray:
        """From `unit` values, in units of the contrast."""
        return self._perceptual(values) / np.float32(self.contrast)

    def _perceptual(self, values: np.ndarray) -> np.ndarray:
        """CIELAB for three channels. Grey levels are close to perceptual as they are."""
        if not self.is_colour:
            return values
        rgb = np.clip(values, 0, 1).reshape(-1, 3)
        xyz = np.where(rgb > 0.04045, _power((rgb + 0.055) / 1.055, 2.4), rgb / 12.92) @ _RGB_TO_XYZ.T
        lab = np.where(xyz > 0.008856, _power(xyz + 1e-9, 1 / 3), 7.787 * xyz + 16 / 116) @ _XYZ_TO_LAB.T
        lab[:, 1:] *= _CHROMA
        return lab.reshape(values.shape)

    def _contrast(self, colours: np.ndarray, inside: np.ndarray) -> float:
        steps = [np.zeros(1)]
        for values, within in ((colours, inside), (colours.swapaxes(1, 2), inside.swapaxes(1, 2))):
            lag = max(1, min(self.radius, values.shape[1] // 2))
            before, after = np.s_[:, :-lag:2, ::2], np.s_[:, lag::2, ::2]
            steps.append(lengths(values[after] - values[before])[within[after] & within[before]])
        contrast = float(np.concatenate(steps).mean())
        return max(contrast, 1e-5) if contrast > 1e-7 else 0.05


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Euclidean lengths along the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def _power(values: np.ndarray, exponent: float) -> np.ndarray:
    return np.exp(exponent * np.log(values))  # NumPy vectorises these two more widely than `power`.


def _range(
    pixels: np.ndarray, inside: np.ndarray | None, bounds: tuple[float, float], is_colour: bool
) -> tuple[float, float]:
    """Black and white: a usual range of colours where the values fill it, and their own range otherwise."""
    if pixels.dtype == np.uint8:
        return 0, 255
    values = pixels if inside is None else pixels[inside]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    low, high = max(low, bounds[0]), min(high, bounds[1])
    for white in (1, 255, 65_535):
        if is_colour and low >= 0 and white / 4 < high <= white:
            return 0, white
    return low, (high if high > low else low + max(1, abs(low)))


def _cell_sums(values: np.ndarray, norm: ColourNormalisation) -> np.ndarray:
    for _ in range(2):
        sums = values[:: norm.factor].astype(np.float32)
        for offset in range(1, min(norm.factor, len(values))):
            part = values[offset :: norm.factor]
            sums[: len(part)] += part
        values = sums.swapaxes(0, 1)
    return values
