"""Read pictures as they are meant to be seen, and write labels without loss."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from eigencut._core.atomic import atomic
from eigencut._core.errors import import_extra
from eigencut._core.overlay import label_colours
from eigencut.data.image_stack import pillow_pixels
from eigencut.io.images import tiff
from eigencut.io.images.decoding import FORMATS, ORIENTATION, decoding, open_image, upright, with_alpha

PICTURE_SUFFIXES = tuple(suffix for suffixes in FORMATS.values() for suffix in suffixes)
LABEL_SUFFIXES = (".png", ".tif", ".tiff")
OVERLAY_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")
MOST_LABELS = 65_534


def sample_photograph() -> Path:
    """A small photograph in the public domain. The text file beside it gives the credit."""
    return Path(__file__).with_name("coffee.jpg")


def read_pixels(path: Path) -> np.ndarray:
    """The first frame, upright and at its own depth: grey, RGB, RGBA or bands."""
    if stack := tiff.open_stack(path):
        return stack.frame(0)
    with open_image(path) as image, decoding(path):
        return _deep_colour(path, image) if has_deep_colour(image) else pillow_pixels(image)


def has_deep_colour(image: Any) -> bool:
    """Whether a file just opened is a still PNG of 16-bit channels, of which Pillow keeps the high byte."""
    is_still = image.format == "PNG" and not getattr(image, "is_animated", False)
    return is_still and any(tile[3] in ("RGB;16B", "RGBA;16B", "LA;16B") for tile in image.tile)


def _deep_colour(path: Path, image: Image.Image) -> np.ndarray:
    imagecodecs = import_extra("imagecodecs", "codecs", f"Reading the 16-bit colours of {path}")
    pixels = upright(imagecodecs.png_decode(path.read_bytes()), image.getexif().get(ORIENTATION, 1))
    return pixels if pixels.shape[2] == 3 else with_alpha(pixels[..., :-1], pixels[..., -1])


def read_mask(path: Path) -> np.ndarray:
    """True where the picture is opaque or, if all of it is, bright."""
    pixels = read_pixels(path)
    pixels = np.atleast_3d(np.ma.filled(pixels, 0))
    has_holes = pixels.shape[2] == 4 and np.ptp(pixels[..., 3]) > 0
    values = pixels[..., 3] if has_holes else pixels[..., :3].max(axis=2)
    return values > values.max() / 2


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """At `size`, rows by columns, in the same type."""
    if pixels.shape[:2] == size:
        return pixels
    if np.ma.is_masked(pixels):
        return np.ma.array(
            resized(np.ma.getdata(pixels), size), mask=resized(np.ma.getmaskarray(pixels), size)
        )
    if pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,), (4,)):
        return np.asarray(Image.fromarray(pixels).resize(size[::-1], Image.Resampling.BILINEAR))
    bands = np.moveaxis(np.atleast_3d(pixels).astype(np.float32), 2, 0)
    scaled = (Image.fromarray(band).resize(size[::-1], Image.Resampling.BILINEAR) for band in bands)
    smaller = np.dstack([np.asarray(band) for band in scaled])
    smaller = smaller if pixels.dtype.kind == "f" else smaller.round()
    return smaller.astype(pixels.dtype).reshape(size + pixels.shape[2:])


def write_picture(path: Path, pixels: np.ndarray) -> None:
    options = {} if path.suffix.lower() in FORMATS["TIFF"] else {"quality": 92, "compress_level": 3}
    with atomic(path) as draft:
        Image.fromarray(pixels).save(draft, None, **options)


def write_label_image(path: Path, labels: np.ndarray, colours: np.ndarray | None = None) -> None:
    """A pixel's value is its label, and a palette makes it visible. Past 254, it is 16-bit grey.

    A pixel with the label −1 gets the largest value, 255 or 65,535.
    """
    options: dict[str, object] = {"compression": "tiff_deflate"}
    if labels.max() < 255:
        image, palette = Image.fromarray(labels.astype(np.uint8)), label_colours(256)
        if colours is not None:
            palette[: len(colours)] = colours
        image.putpalette(palette.tobytes())
        options |= {"transparency": 255} if labels.min() < 0 else {}
    else:
        image = Image.fromarray(labels.astype(np.uint16))
    with atomic(path) as draft:
        image.save(draft, None, **options)
