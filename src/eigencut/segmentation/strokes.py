"""Scribbles, kept as the list of marked pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from PIL import Image

from eigencut.errors import InputError
from eigencut.parts import computed
from eigencut.segmentation.footage import Footage, checked_frames, pillow_pixels
from eigencut.segmentation.paint import Paints


@dataclass(frozen=True, eq=False)
class Strokes:
    places: np.ndarray  # (3, n): frame, in rising order, row and column.
    names: np.ndarray  # (n,): an index into `values`.
    values: np.ndarray  # The labels that the result carries.
    colours: np.ndarray | None = None  # (len(values), 3), where the strokes were painted.

    def within(self, times: range) -> tuple[np.ndarray, np.ndarray]:
        """The places and names in these frames, which count from the first of them."""
        first, last = np.searchsorted(self.places[0], [times.start, times.stop])
        return self.places[:, first:last] - np.array([[times.start], [0], [0]]), self.names[first:last]

    def scaled(self, old: tuple[int, ...], new: tuple[int, ...]) -> "Strokes":
        """On the same frames at another size."""
        ratios = np.array([[1], [new[0] / old[0]], [new[1] / old[1]]])
        return replace(self, places=((self.places + 0.5) * ratios).astype(np.int64))


def find_strokes(scribbles: Any, footage: Footage) -> Strokes:
    """From labels with 0 for unmarked, or from painted pictures; for a clip, also a dict of them by frame."""
    if isinstance(scribbles, Strokes):
        return scribbles
    places, marks, paints = [], [], Paints()
    for frame, layer in _layers(scribbles, footage):
        if layer.ndim == 3:
            photograph = checked_frames(*computed(*footage.part(slice(frame, frame + 1))))
            layer = paints.read(layer, photograph.pixels[0])
        elif layer.dtype.kind == "f" and not np.array_equal(layer, np.round(layer)):
            raise InputError("Scribbles must be whole numbers, with 0 for an unmarked pixel.")
        rows, columns = np.nonzero(layer)
        places.append(np.array([np.full(len(rows), frame), rows, columns]))
        marks.append(layer[rows, columns])
    values, names = np.unique(np.concatenate(marks or [np.empty(0)]), return_inverse=True)
    if len(values) and not 0 < values[0] <= values[-1] < 2**31:
        raise InputError(f"Scribbles run from {values[0]} to {values[-1]}. Use 0 for unmarked, and 1, 2, ….")
    if len(values) < 2:
        raise InputError(
            f"The scribbles have {'only one label or colour' if len(values) else 'no stroke'}. "
            "Mark at least two things, such as an object and its background."
        )
    colours = None
    if len(paints.colours) == len(values):
        order = paints.order()
        names, colours = np.argsort(order)[names], np.array(paints.colours, np.uint8)[order]
    return Strokes(np.concatenate(places, axis=1), names, values.astype(np.int32), colours)


def _layers(scribbles: Any, footage: Footage) -> Any:
    """Yield each marked frame's number and its layer, in order."""
    count, *size = footage.shape
    if isinstance(scribbles, Mapping):
        for frame in scribbles:
            if not isinstance(frame, Integral) or not 0 <= int(frame) < count:
                raise InputError(f"Scribbles are given for frame {frame!r}; the frames are 0 to {count - 1}.")
        frames = sorted(scribbles)
    elif not footage.is_clip or isinstance(scribbles, Image.Image):
        scribbles, frames = [scribbles], [0]
    else:
        shape = np.shape(scribbles)
        if list(shape[:3]) == [count, *size]:
            frames = list(range(count))
        elif list(shape[:2]) == size:
            scribbles, frames = [scribbles], [0]
        else:
            raise InputError(f"The scribbles have the shape {shape}, and the clip has {footage.shape}.")
    for frame in frames:
        layer = scribbles[frame]
        layer = pillow_pixels(layer) if isinstance(layer, Image.Image) else np.asarray(layer)
        layer = layer[..., 0] if layer.shape[2:] == (1,) else layer
        if layer.dtype.kind not in "biuf":
            raise InputError(f"Scribbles must be an array of numbers, not of {layer.dtype}.")
        if list(layer.shape[:2]) != size or layer.shape[2:] not in ((), (3,), (4,)):
            raise InputError(
                f"The scribbles have the shape {layer.shape}, and the picture has {tuple(size)}."
            )
        yield frame, layer
