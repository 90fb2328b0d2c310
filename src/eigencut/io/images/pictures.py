"""Read pictures as they are meant to be seen, and write labels without loss."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from eigencut._core import memory
from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError, TooLargeError
from eigencut._core.overlay import label_colours
from eigencut.data.image_stack import MAX_PIXELS, pillow_pixels
from eigencut.io.limits import check_limit

_FORMATS = {
    "PNG": (".png", ".apng"),
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "TIFF": (".tif", ".tiff"),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "WEBP": (".webp",),
    "PPM": (".ppm", ".pgm", ".pbm"),
}
PICTURE_SUFFIXES = tuple(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
LABEL_SUFFIXES = (".png", ".tif", ".tiff")
OVERLAY_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")
MOST_LABELS = 65_534


def sample_photograph() -> Path:
    """A small photograph in the public domain. The text file beside it gives the credit."""
    return Path(__file__).with_name("coffee.jpg")


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever Pillow raises on a bad file into an error that names the file."""
    try:
        with warnings.catch_warnings():
            # Odd metadata, and a size that we check ourselves.
            warnings.filterwarnings("ignore", module="PIL")
            yield
    except Image.DecompressionBombError:
        raise TooLargeError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{path} is damaged, or is not a picture in a format that is read ({', '.join(_FORMATS)})."
        ) from None
    except (InputError, MemoryError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:  # Each of Pillow's decoders has its own kinds.
        raise InputError(f"{path} is damaged or cut short: {error}") from None


def open_image(path: Path) -> Image.Image:
    """The file with only its header read."""
    with decoding(path):
        image = Image.open(path, formats=list(_FORMATS))
    try:
        check_size(path, *image.size)
    except InputError:
        image.close()
        raise
    return image


def check_size(path: Path, width: int, height: int) -> None:
    check_limit(path, width * height, MAX_PIXELS, "pixels")
    memory.require(16 * width * height, f"Reading {path}", "Make the picture smaller.")


def read_pixels(path: Path) -> np.ndarray:
    """The first frame, upright: grey, RGB or RGBA."""
    with open_image(path) as image, decoding(path):
        return pillow_pixels(image)


def read_mask(path: Path) -> np.ndarray:
    """True where the picture is opaque or, if all of it is, bright."""
    pixels = read_pixels(path)
    values = pixels if pixels.ndim == 2 else pixels[..., 3] if pixels.shape[2] == 4 else pixels.max(axis=2)
    return values > values.max() / 2


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """At `size`, rows by columns, in the same type."""
    if pixels.shape[:2] == size:
        return pixels
    if pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,), (4,)):
        return np.asarray(Image.fromarray(pixels).resize(size[::-1], Image.Resampling.BILINEAR))
    bands = np.moveaxis(np.atleast_3d(pixels).astype(np.float32), 2, 0)
    scaled = (Image.fromarray(band).resize(size[::-1], Image.Resampling.BILINEAR) for band in bands)
    smaller = np.dstack([np.asarray(band) for band in scaled])
    smaller = smaller if pixels.dtype.kind == "f" else smaller.round()
    return smaller.astype(pixels.dtype).reshape(size + pixels.shape[2:])


def write_picture(path: Path, pixels: np.ndarray) -> None:
    options = {} if path.suffix.lower() in _FORMATS["TIFF"] else {"quality": 92, "compress_level": 3}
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
