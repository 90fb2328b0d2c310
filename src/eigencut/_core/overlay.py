"""A picture with its segments tinted and outlined."""

import colorsys

import numpy as np

from eigencut._core.blocks import map_blocks
from eigencut._core.hot_pixels import fence

_FIRST_COLOURS = "3b82f6 f59e0b 22c55e ef4444 a855f7 06b6d4 ec4899 a3e635 92400e 0f766e fde047 6b21a8"
_TINT = 0.45


def label_colours(count: int) -> np.ndarray:
    """(count, 3) uint8. A label's colour does not depend on the count."""
    colours = [tuple(bytes.fromhex(code)) for code in _FIRST_COLOURS.split()]
    for label in range(len(colours), count):
        shade = colorsys.hsv_to_rgb(label * 0.618034 % 1, 0.55 + 0.4 * (label % 2), 1 - 0.2 * (label % 3))
        colours.append(tuple(int(255 * part) for part in shade))
    return np.array(colours[:count], np.uint8).reshape(-1, 3)


def displayable(image: np.ndarray) -> np.ndarray:
    """RGB uint8, from any depth and any number of channels."""
    image = np.asarray(image).reshape(*image.shape[:2], -1)
    image = image[..., [1, 0, 1]] if image.shape[2] == 2 else image[..., :3]  # Two are green and magenta.
    if image.dtype != np.uint8:
        values = image.astype(np.float32)
        finite = np.isfinite(values)
        low, high = values.min(where=finite, initial=np.inf), values.max(where=finite, initial=-np.inf)
        least, most = fence(values[None], np.asarray(finite[None].all(axis=3)))
        low, high = max(low, least), min(high, most)
        for white in (1, 255, 65_535):
            if low >= 0 and white / 4 < high <= white:
                low, high = 0, white
        values = (np.where(finite, values, low).clip(low, high) - low) * (
            255 / (high - low) if high > low else 0
        )
        image = np.nan_to_num(values + 0.5).astype(np.uint8)
    return np.broadcast_to(image, (*image.shape[:2], 3))


def overlay_pixels(image: np.ndarray, labels: np.ndarray, colours: np.ndarray | None = None) -> np.ndarray:
    """RGB uint8. `colours` has a row for each label. Pixels with a negative label are white."""
    image, labels = displayable(image), np.asarray(labels)
    colours = label_colours(int(np.clip(labels.max(), 0, 4095)) + 1) if colours is None else colours
    width = max(1, round(np.sqrt(labels.size) / 700))
    outline = np.zeros(labels.shape, bool)
    outline[width:] |= labels[width:] != labels[:-width]
    outline[:, width:] |= labels[:, width:] != labels[:, :-width]
    out, tints = np.empty(image.shape, np.uint8), (_TINT * colours).astype(np.uint8)
    dimmed = ((1 - _TINT) * np.arange(256)).astype(np.uint8)

    def tint(rows: slice) -> None:
        out[rows] = dimmed[image[rows]] + tints[labels[rows] % len(tints)]
        out[rows][outline[rows] | (labels[rows] < 0)] = 255

    map_blocks(tint, len(out), max(1, 2**19 // labels.shape[1]))
    return out
