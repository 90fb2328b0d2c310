"""An object with a soft edge, to lay on another ground."""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

from eigencut._core.blocks import each

_BAND = 0.003  # How far to each side of the border a pixel may be mixed, as a share of the picture's side.
_TILE = 128
_NOISE = 50.0  # The least variance of a colour, in levels of 255.
_UNSURE = 1e-3  # The weight of a pixel in the band, which decides only where a thing is all band.


def cut_out(colours: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """RGBA, from RGB of uint8 and the object's pixels. What is fully transparent is black."""
    out = np.zeros((*wanted.shape, 4), np.uint8)
    band = max(2, round(_BAND * np.sqrt(wanted.size)))
    halo = 4 * band

    def fill(corner: tuple[int, int]) -> None:
        own = tuple(slice(first, first + _TILE) for first in corner)
        round_it = tuple(slice(max(first - halo, 0), first + _TILE + halo) for first in corner)
        if wanted[round_it].all():
            out[own][..., :3], out[own][..., 3] = colours[own], 255
        elif wanted[round_it].any():
            within = tuple(slice(min(first, halo), min(first, halo) + _TILE) for first in corner)
            out[own] = _unmixed(colours[round_it].astype(np.float32), wanted[round_it], band)[within]

    rows, columns = (range(0, length, _TILE) for length in wanted.shape)
    list(each(fill, [(row, column) for row in rows for column in columns]))
    return out


def _unmixed(colours: np.ndarray, wanted: np.ndarray, band: int) -> np.ndarray:
    """Near the border, a colour is αF + (1 − α)B, where F and B are the sure colours nearby on either side.

    The less F and B differ, beside their own variance, the more α is the blurred outline. B's share of the
    colour is replaced with F, so that no fringe of the old ground is left.
    """
    inner, outer = minimum_filter(wanted, 2 * band + 1), ~maximum_filter(wanted, 2 * band + 1)
    moments = np.dstack([colours, np.square(colours).sum(axis=2), np.ones(wanted.shape, np.float32)])

    def nearby(sure: np.ndarray, side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = (sure + _UNSURE * side).astype(np.float32)
        sums = gaussian_filter(moments * weights[..., None], (band, band, 0), truncate=3)
        means = sums[..., :4] / np.maximum(sums[..., 4:], 1e-20)
        return means[..., :3], np.maximum(means[..., 3] - np.square(means[..., :3]).sum(axis=2), 0)

    (front, front_variance), (back, back_variance) = nearby(inner, wanted), nearby(outer, ~wanted)
    gap, doubt = front - back, front_variance + back_variance + _NOISE
    outline = gaussian_filter(wanted.astype(np.float32), band / 3)
    alpha = (((colours - back) * gap).sum(axis=2) + doubt * outline) / (np.square(gap).sum(axis=2) + doubt)
    # The outline bounds it, so that it fades to what is sure and noise leaves no haze.
    wide = gaussian_filter(wanted.astype(np.float32), band / 2)
    alpha = np.clip(alpha, np.maximum(1 - 8 * (1 - wide), 0), np.minimum(8 * wide, 1))
    alpha = np.where(inner, 1, np.where(outer, 0, alpha))[..., None]
    pixels = np.dstack([colours + (1 - alpha) * gap, 255 * alpha]).clip(0, 255).round().astype(np.uint8)
    return pixels * (pixels[..., 3:] > 0)
