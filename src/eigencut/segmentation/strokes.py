"""Scribbles, kept as the list of marked pixels, and the box that may come with them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from eigencut._core.blocks import row_blocks
from eigencut._core.errors import InputError
from eigencut._core.overlay import displayable
from eigencut._core.parts import computed
from eigencut.data.image_stack import ImageStack, checked_frames, pillow_pixels
from eigencut.segmentation.paint import Paints, unlike_share

_FEW_GREYS = 32
_SEARCHED_FRAMES, _PIXELS_AT_ONCE = 1_000, 2**23


class Box(NamedTuple):
    """In pixels. As in a slice, `bottom` and `right` are the first ones outside."""

    top: int
    left: int
    bottom: int
    right: int

    def holds(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (self.top <= rows) & (rows < self.bottom) & (self.left <= columns) & (columns < self.right)

    def cells(self, factor: int = 1) -> tuple[slice, slice]:
        """The rows and columns that it touches on a grid whose cells are `factor` pixels wide."""
        top, left, bottom, right = self
        return slice(top // factor, -(-bottom // factor)), slice(left // factor, -(-right // factor))

    def scaled(self, old: tuple[int, ...], new: tuple[int, ...]) -> "Box":
        """The least that holds it in the same picture at another size."""
        first, last = np.multiply(self[:2], new) // old, -(-np.multiply(self[2:], new) // old)
        return Box(*first.tolist(), *last.tolist())


@dataclass(frozen=True, eq=False)
class Strokes:
    places: np.ndarray  # (3, n): frame, in rising order, row and column.
    names: np.ndarray  # (n,): an index into `values`.
    values: np.ndarray  # The labels that the result carries.
    colours: np.ndarray | None = None  # (len(values), 3), where the strokes were painted.
    box: Box | None = None
    background: int = 0  # The name of what lies outside the box.

    def within(self, times: range) -> tuple[np.ndarray, np.ndarray]:
        """The places and names in these frames, which count from the first of them."""
        first, last = np.searchsorted(self.places[0], [times.start, times.stop])
        return self.places[:, first:last] - np.array([[times.start], [0], [0]]), self.names[first:last]

    def impose(self, labels: np.ndarray, times: range, factor: int) -> np.ndarray:
        """Write what is known into these frames' labels, on cells `factor` pixels wide, and return where."""
        fixed = np.zeros(labels.shape, bool)
        if self.box is not None:
            fixed[:] = True
            fixed[(0, *self.box.cells(factor))] = False
            np.copyto(labels, self.background, where=fixed & (labels >= 0))
        places, names = self.within(times)
        cells = places[0], places[1] // factor, places[2] // factor
        labels[cells], fixed[cells] = np.where(labels[cells] < 0, -1, names), True
        return fixed

    def seen_in(self, view: Box) -> "Strokes":
        """On a part of the picture, which holds the box."""
        assert self.box is not None
        kept, corner = view.holds(*self.places[1:]), np.array([[0], [view.top], [view.left]])
        box = Box(*np.subtract(self.box, view[:2] * 2).tolist())
        return replace(self, places=self.places[:, kept] - corner, names=self.names[kept], box=box)

    def scaled(self, old: tuple[int, ...], new: tuple[int, ...]) -> "Strokes":
        """On the same frames at another size."""
        ratios = np.array([[1], [new[0] / old[0]], [new[1] / old[1]]])
        return replace(self, places=((self.places + 0.5) * ratios).astype(np.int64))


def find_strokes(scribbles: Any, stack: ImageStack, has_box: bool = False) -> Strokes:
    """From labels with 0 for unmarked, or from painted pictures; for a clip, also a dict of them by frame."""
    if isinstance(scribbles, Strokes):
        return scribbles
    places, marks, paints = [], [], Paints()
    for frame, layer in _layers(scribbles, stack):
        if layer.ndim == 3:
            layer = paints.read(layer, _photographs(stack, slice(frame, frame + 1))[0])
        elif layer.dtype.kind == "f" and not np.array_equal(layer, np.round(layer)):
            raise InputError("Scribbles must be whole numbers, with 0 for an unmarked pixel.")
        rows, columns = np.divmod(np.flatnonzero(layer != 0), layer.shape[1])  # Quicker than `nonzero`.
        places.append(np.array([np.full(len(rows), frame), rows, columns]))
        marks.append(layer[rows, columns])
    values, names = np.unique(np.concatenate(marks or [np.empty(0)]), return_inverse=True)
    if len(values) and not 0 < values[0] <= values[-1] < 2**31:
        raise InputError(f"Scribbles run from {values[0]} to {values[-1]}. Use 0 for unmarked, and 1, 2, ….")
    if has_box and len(values) == 0:
        return Strokes(np.empty((3, 0), np.int64), names, values.astype(np.int32))
    if len(values) < 2 and not has_box:
        raise InputError(
            f"The scribbles have {'only one label or colour' if len(values) else 'no stroke'}. "
            "Mark at least two things, such as an object and its background."
        )
    colours = None
    if len(paints.colours) == len(values):
        order = paints.order()
        names, colours = np.argsort(order)[names], np.array(paints.colours, np.uint8)[order]
    return Strokes(np.concatenate(places, axis=1), names, values.astype(np.int32), colours)


def labels_or_paint(pixels: np.ndarray) -> np.ndarray:
    """A picture's pixels as a layer: labels if they are small numbers or a few greys on black, else paint."""
    if pixels.ndim == 3 or pixels.max() <= _FEW_GREYS:
        return pixels
    marked = pixels[pixels != 0]
    if len(marked) < pixels.size * 0.9 and (marked.max() < 128 or len(np.unique(marked)) <= _FEW_GREYS):
        return pixels
    return np.repeat(pixels[..., None], 3, axis=2)


def painted_frame(layer: np.ndarray, stack: ImageStack) -> int:
    """The frame that `layer` is a painted copy of, or else 0. On another, what moved would pass for paint."""
    count, *size = stack.shape
    if count == 1 or layer.shape != (*size, 3) or layer.dtype.kind not in "biuf":
        return 0
    few = (slice(None, None, max(1, int(np.sqrt(np.prod(size) / 50_000)))),) * 2
    colours = displayable(layer)[few]

    def unlike(times: slice) -> list[float]:
        return [unlike_share(colours, displayable(frame)[few]) for frame in _photographs(stack, times)]

    [first], blank = (
        unlike(slice(0, 1)),
        unlike_share(colours, np.median(colours, axis=(0, 1)).astype(np.uint8)),
    )
    if blank < first / 4:
        return 0
    chunks = row_blocks(min(count, _SEARCHED_FRAMES), _PIXELS_AT_ONCE // int(np.prod(size)))
    shares = np.concatenate([unlike(chunk) for chunk in chunks])
    if shares.min() >= 0.9 * min(first, blank):
        return 0
    return int(shares.argmin())


def _photographs(stack: ImageStack, times: slice) -> np.ndarray:
    return checked_frames(*computed(*stack.part(times))).pixels


def _layers(scribbles: Any, stack: ImageStack) -> Any:
    """Yield each marked frame's number and its layer, in order."""
    count, *size = stack.shape
    if isinstance(scribbles, Mapping):
        for frame in scribbles:
            if not isinstance(frame, Integral) or not 0 <= int(frame) < count:
                raise InputError(f"Scribbles are given for frame {frame!r}; the frames are 0 to {count - 1}.")
        frames = sorted(scribbles)
    elif not stack.is_clip or isinstance(scribbles, Image.Image):
        frames = [painted_frame(_pixels(scribbles), stack)]
        scribbles = {frames[0]: scribbles}
    else:
        shape = np.shape(scribbles)
        if list(shape[:3]) == [count, *size]:
            frames = list(range(count))
        elif list(shape[:2]) == size:
            frames = [painted_frame(np.asarray(scribbles), stack)]
            scribbles = {frames[0]: scribbles}
        else:
            raise InputError(f"The scribbles have the shape {shape}, and the clip has {stack.shape}.")
    for frame in frames:
        layer = _pixels(scribbles[frame])
        layer = layer[..., 0] if layer.shape[2:] == (1,) else layer
        if layer.dtype.kind not in "biuf":
            raise InputError(f"Scribbles must be an array of numbers, not of {layer.dtype}.")
        if list(layer.shape[:2]) != size or layer.shape[2:] not in ((), (3,), (4,)):
            raise InputError(
                f"The scribbles have the shape {layer.shape}, and the picture has {tuple(size)}."
            )
        yield frame, layer


def _pixels(layer: Any) -> np.ndarray:
    if not isinstance(layer, Image.Image):
        return np.asarray(layer)
    pixels = pillow_pixels(layer)
    return labels_or_paint(pixels) if pixels.dtype == np.uint8 else pixels  # Deeper greys hold labels.
