"""Find strokes of any colours, painted on the photograph or on a blank or transparent layer."""

import colorsys

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from eigencut._core.errors import InputError
from eigencut._core.overlay import displayable
from eigencut.segmentation.colour import lengths

MAX_COLOURS = 64
_FRINGE = 2.5  # Pixels round a stroke that anti-aliasing tints. Lossy compression reaches twice as far.


class Paints:
    """The colours met so far. A colour has one number in all the layers read."""

    def __init__(self) -> None:
        self.colours: list[np.ndarray] = []

    def read(self, layer: np.ndarray, photograph: np.ndarray) -> np.ndarray:
        """0 where nothing is painted, and elsewhere 1 + the index of the colour."""
        painted, under, noise = _painted(layer, displayable(photograph))
        rows, columns = np.nonzero(painted)
        found, under = displayable(layer)[painted].astype(np.float32), under[painted].astype(np.float32)
        blots = ndimage.label(painted, np.ones((3, 3)))[0][painted]
        tolerance, reach = (60.0, 2 * _FRINGE) if noise else (10.0, _FRINGE)
        marks, least = np.zeros(painted.shape, np.int32), 12 if noise else 1
        left = np.flatnonzero(np.bincount(blots)[blots] >= least)
        while len(left) >= least:
            colour = _commonest(found[left], under[left], tolerance)
            near = lengths(found[left] - colour) <= tolerance
            core, left = left[near], left[~near]
            if len(core) < least:
                continue
            marks[rows[core], columns[core]] = self._number(colour, tolerance)
            # The stroke's soft edge lies beside it, or is a mix of its colour and what is under it.
            tree = cKDTree(np.column_stack([rows[core], columns[core]]))
            beside = tree.query(np.column_stack([rows[left], columns[left]]), distance_upper_bound=reach)[0]
            mixed = _mix_error(found[left], under[left], colour) <= tolerance / 2 + 4
            left = left[~((beside <= reach) | (mixed & np.isin(blots[left], blots[core])))]
            least = max(least, min(len(core) // 100, 40 if noise else 4))
        return marks

    def order(self) -> list[int]:
        """Greys from black to white, then hues from red: a stroke keeps its number when it is made longer."""

        def key(index: int) -> tuple[float, float]:
            red, green, blue = self.colours[index] / 255
            hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
            return (hue + 0.04) % 1 if saturation * value > 0.15 else -1, value

        return sorted(range(len(self.colours)), key=key)

    def _number(self, colour: np.ndarray, tolerance: float) -> int:
        for index, known in enumerate(self.colours):
            if lengths(known - colour) <= tolerance:
                return index + 1
        if len(self.colours) == MAX_COLOURS:
            raise _not_strokes(f"more than {MAX_COLOURS} colours")
        self.colours.append(colour)
        return len(self.colours)


def _painted(layer: np.ndarray, photograph: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Which pixels are painted, what lies under them, and whether the layer was compressed with loss."""
    colours = displayable(layer)
    visible = (
        layer[..., 3] > layer[..., 3].max() / 2 if layer.shape[2] == 4 else np.ones(layer.shape[:2], bool)
    )
    step = max(1, int(np.sqrt(visible.size / 50_000)))
    few = np.s_[::step, ::step]
    blank = np.broadcast_to(np.median(colours[few], axis=(0, 1)).astype(np.uint8), colours.shape)
    on_photograph, on_blank = (_difference(colours[few], x[few])[visible[few]] for x in (photograph, blank))
    if visible.mean() < 0.98 and (len(on_photograph) == 0 or np.mean(on_photograph <= 2) < 0.5):
        return visible, colours, False
    is_blank = np.minimum(on_blank, 40).sum() < np.minimum(on_photograph, 40).sum()
    under, sample = (blank, on_blank) if is_blank else (photograph, on_photograph)
    if np.median(sample) > 20:
        raise _not_strokes("a background that is neither blank nor the picture")
    difference = _difference(colours, under) * visible
    faint = np.count_nonzero((difference > 0) & (difference <= 8))
    noise = bool(faint > 0.3 * np.count_nonzero(difference > 8))
    threshold = max(40, 4 * np.percentile(sample, 60)) if noise else 8
    return difference > threshold, under, noise


def unlike_share(one: np.ndarray, other: np.ndarray) -> float:
    """The share of the pixels whose colours differ by more than compression explains."""
    return float(np.mean(_difference(one, other) > 24))


def _difference(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    gaps = np.maximum(one, other) - np.minimum(one, other)
    return np.maximum(np.maximum(gaps[..., 0], gaps[..., 1]), gaps[..., 2])


def _commonest(colours: np.ndarray, under: np.ndarray, tolerance: float) -> np.ndarray:
    """A colour that occurs, in the fullest cell of a grid over colours. Faint tints count for little."""
    cells = (colours // (tolerance / 2)).astype(np.int64) @ np.array([1, 64, 4096])
    members = colours[cells == np.bincount(cells, lengths(colours - under) ** 4 + 1).argmax()]
    return members[lengths(members - np.median(members, axis=0)).argmin()]


def _mix_error(found: np.ndarray, under: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """How far each colour lies from the mixes of `colour` with what is under it."""
    full, part = colour - under, found - under
    share = np.clip(np.sum(full * part, axis=1) / np.maximum(np.sum(full * full, axis=1), 1), 0, 1)
    return lengths(part - share[:, None] * full)


def _not_strokes(cause: str) -> InputError:
    return InputError(
        f"The scribbles have {cause}. Paint a few solid colours on a copy of the picture, or on a blank or "
        "transparent layer of the same size, and save it as PNG."
    )
