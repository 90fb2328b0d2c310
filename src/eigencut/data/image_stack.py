"""What users pass as a picture or a clip, checked, and read a few frames at a time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from eigencut._core.errors import InputError, TooLargeError

MAX_PIXELS = 150_000_000  # In a picture, or in one frame.
MAX_FRAMES = 200_000
MAX_CHANNELS = 256


class Frames(NamedTuple):
    pixels: np.ndarray  # (frames, rows, columns, channels), without alpha
    inside: np.ndarray | None  # (frames, rows, columns), where some pixels are no part of the picture


@dataclass(frozen=True, eq=False)
class ImageStack:
    """A clip, or a picture as a clip of one frame. `frames` need only have a shape and take slices."""

    frames: Any
    mask: Any  # None, (rows, columns) or (frames, rows, columns)
    is_clip: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        frames, rows, columns = self.frames.shape[:3]
        return frames, rows, columns

    def part(self, times: slice) -> tuple[Any, Any, range | None]:
        """The arguments of `checked_frames`. They are still lazy if the clip is."""
        mask = self.mask if self.mask is None or len(self.mask.shape) == 2 else self.mask[times]
        return self.frames[times], mask, range(self.shape[0])[times] if self.is_clip else None

    def cropped(self, rows: slice, columns: slice) -> "ImageStack":
        mask = None if self.mask is None else self.mask[..., rows, columns]
        return ImageStack(self.frames[:, rows, columns], mask, self.is_clip)


def of_image(image: Any, mask: Any) -> ImageStack:
    pixels = _array(image, "image")
    if len(pixels.shape) not in (2, 3):
        more = " For a clip, use segment_video." if len(pixels.shape) == 4 else ""
        raise InputError(f"An image has the shape (rows, columns[, channels]), not {pixels.shape}.{more}")
    return _checked(np.asanyarray(pixels)[None], mask, is_clip=False)


def of_video(frames: Any, mask: Any) -> ImageStack:
    frames = _array(frames, "clip")
    shape = frames.shape
    if len(shape) not in (3, 4) or (len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) > 4):
        raise InputError(
            f"A clip has the shape (frames, rows, columns[, channels]), not {shape}. "
            "For one picture, use segment_image."
        )
    return _checked(frames, mask, is_clip=True)


def checked_frames(frames: Any, mask: Any, times: range | None) -> Frames:
    """Pixels in memory. Transparent and masked ones are outside; the others must be finite."""
    pixels = np.asarray(frames)
    pixels = pixels if pixels.ndim == 4 else pixels[..., None]
    inside = np.broadcast_to(np.asarray(True if mask is None else mask) != 0, pixels.shape[:3])
    if np.ma.is_masked(frames):
        inside = inside & ~np.ma.getmaskarray(frames).reshape(pixels.shape).any(axis=3)
    if pixels.shape[3] == 4:
        pixels, inside = pixels[..., :3], inside & (pixels[..., 3] != 0)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        for frame, row, column in np.argwhere(inside & ~np.isfinite(pixels).all(axis=3))[:1]:
            place = ("" if times is None else f"frame {times[frame]}, ") + f"row {row}, column {column}"
            raise InputError(f"Found NaN or infinity at {place}. Fill it in, or leave it out with a mask.")
    return Frames(pixels, None if inside.all() else inside)


def pillow_pixels(image: Image.Image) -> np.ndarray:
    """An upright array: grey at its own depth, RGB, or RGBA where some pixel is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Converting these to RGB would clip them at 255.
        return np.asarray(image)
    if image.has_transparency_data:
        pixels = np.asarray(image.convert("RGBA"))
        return pixels if pixels[..., 3].min() < 255 else pixels[..., :3]
    return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def _array(data: Any, name: str) -> Any:
    if isinstance(data, Image.Image):
        data = pillow_pixels(data)
    elif isinstance(data, list | tuple) and data and isinstance(data[0], Image.Image):
        data = [pillow_pixels(frame) for frame in data]
    try:
        array = data if hasattr(data, "shape") and isinstance(getattr(data, "dtype", 0), np.dtype) else None
        array = np.asarray(data) if array is None else array
    except ValueError:
        raise InputError(f"The parts of the {name} differ in size.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"The {name} must be an array of real numbers, not {array.dtype} from {type(data)}.")
    return array


def _checked(frames: Any, mask: Any, is_clip: bool) -> ImageStack:
    shape = frames.shape
    given = shape if is_clip else shape[1:]
    if not all(length > 0 for length in shape):
        raise InputError(f"The shape {given} holds no pixels, or has a length that is not known.")
    if len(shape) == 4 and shape[1] in (1, 3, 4) and min(shape[2:]) > 16:
        raise InputError(f"The shape {given} seems to have its channels first. Move them to the last axis.")
    for count, limit, what in (
        (shape[0], MAX_FRAMES, "frames"),
        (shape[1] * shape[2], MAX_PIXELS, "pixels"),
        (shape[3] if len(shape) == 4 else 1, MAX_CHANNELS, "channels"),
    ):
        if count > limit:
            raise TooLargeError(f"The shape {given} has {count:,} {what}, and the limit is {limit:,}.")
    if mask is not None:
        mask = _array(mask, "mask")
        if mask.shape not in (shape[1:3], shape[:3]):
            raise InputError(f"The mask has the shape {mask.shape}, and the picture has {shape[1:3]}.")
    return ImageStack(frames, mask, is_clip)
