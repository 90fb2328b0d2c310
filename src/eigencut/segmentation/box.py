"""A box round an object, alone or with strokes."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from eigencut._core.errors import InputError
from eigencut.data.image_stack import ImageStack, checked_frames
from eigencut.segmentation.strokes import Box, Strokes

_MARGIN, _LEAST_MARGIN = 0.5, 16  # What is seen round a small box: as a share of its side, and in pixels.
_SMALL = 0.25  # As a share of the picture, with the margin.
_SAMPLE = 300


def check_box(box: Any, stack: ImageStack) -> Box:
    """Whole numbers within the picture. The box may reach past its edges."""
    if stack.is_clip:
        raise InputError(
            "A box is for one picture. In a clip, mark the object and its ground with scribbles."
        )
    try:
        sides = np.asarray(box, np.float64)
    except (TypeError, ValueError):
        sides = np.empty(0)
    if sides.shape != (4,) or not np.isfinite(sides).all():
        raise InputError(f"A box is four numbers of pixels: top, left, bottom and right, not {box!r}.")
    given, (_, rows, columns) = ", ".join(f"{side:g}" for side in sides), stack.shape
    if (sides[2:] <= sides[:2]).any():
        raise InputError(f"The box ({given}) is empty. Its sides come as top, left, bottom and right.")
    if sides.max() <= 1 and (sides % 1).any():
        raise InputError(f"The box ({given}) must be in pixels, and not in shares of the picture.")
    top, left, bottom, right = map(int, sides.round().clip(0, [rows, columns] * 2))
    if bottom == top or right == left:
        raise InputError(
            f"The box ({given}) holds none of the picture's {rows:,} rows and {columns:,} columns. "
            "Its sides come as top, left, bottom and right, in pixels."
        )
    return Box(top, left, bottom, right)


def boxed(strokes: Strokes | None, box: Box, stack: ImageStack) -> Strokes:
    """The strokes with the box, and the label of its outside: 0, unless they have several labels."""
    if strokes is None or len(strokes.values) == 0:
        return Strokes(np.empty((3, 0), np.int64), np.empty(0, np.int64), np.arange(2), None, box, 0)
    if strokes.box is not None:
        return strokes
    within = box.holds(*strokes.places[1:])
    if len(strokes.values) == 1:
        colours = None if strokes.colours is None else np.r_[np.zeros((1, 3), np.uint8), strokes.colours]
        if not within.any():
            raise InputError(
                "The scribbles have one label, so they mark the object, but lie outside the box."
            )
        return Strokes(strokes.places, strokes.names + 1, np.r_[0, strokes.values], colours, box, 0)
    if within.all():
        return replace(strokes, box=box, background=_most_like_the_outside(strokes, box, stack))
    return replace(strokes, box=box, background=int(np.bincount(strokes.names[~within]).argmax()))


def view_of(strokes: Strokes | None, size: tuple[int, int]) -> Box:
    """The part of the picture that is worked on. A small box gets the detail that a picture would."""
    whole = Box(0, 0, *size)
    if strokes is None or strokes.box is None:
        return whole
    first, last = np.array(strokes.box[:2]), np.array(strokes.box[2:])
    margin = np.maximum(_MARGIN * (last - first), _LEAST_MARGIN).astype(int)
    first, last = np.maximum(first - margin, 0), np.minimum(last + margin, size)
    return Box(*first.tolist(), *last.tolist()) if np.prod(last - first) < _SMALL * np.prod(size) else whole


def _most_like_the_outside(strokes: Strokes, box: Box, stack: ImageStack) -> int:
    """The label whose strokes are nearest in colour to most pixels just outside the box, or on its edge."""
    (pixels,), inside = checked_frames(*stack.part(slice(0, 1)))
    rows, columns = (
        np.linspace(first - 1, last, _SAMPLE).astype(int).clip(0, length - 1)
        for first, last, length in zip(box[:2], box[2:], pixels.shape[:2], strict=True)
    )
    ring = (
        np.r_[rows, rows, np.repeat(rows[[0, -1]], _SAMPLE)],
        np.r_[np.repeat(columns[[0, -1]], _SAMPLE), columns, columns],
    )
    each = (np.flatnonzero(strokes.names == name) for name in range(len(strokes.values)))
    picked = np.concatenate([marks[:: -(-len(marks) // _SAMPLE)] for marks in each])
    if inside is not None:
        seen = inside[0][ring]
        ring, picked = (ring[0][seen], ring[1][seen]), picked[inside[tuple(strokes.places[:, picked])]]
    if len(picked) == 0:
        return 0
    nearest = cKDTree(pixels[tuple(strokes.places[1:, picked])]).query(pixels[ring])[1]
    return int(np.bincount(strokes.names[picked[nearest]], minlength=1).argmax())
