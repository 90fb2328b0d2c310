"""What every reader of pictures shares: the formats, the limits, and errors that name the file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from eigencut._core import memory
from eigencut._core.errors import InputError, MissingExtraError, TooLargeError
from eigencut.data.image_stack import MAX_PIXELS
from eigencut.io.limits import check_limit

FORMATS = {
    "PNG": (".png", ".apng"),
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "TIFF": (".tif", ".tiff"),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "WEBP": (".webp",),
    "PPM": (".ppm", ".pgm", ".pbm"),
}
RATE = 10.0  # Frames a second, where the source does not say.
ORIENTATION = 0x0112  # The tag's number, in TIFF and in EXIF.


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into an error that names the file."""
    try:
        with warnings.catch_warnings():
            # Odd metadata, and a size that we check ourselves.
            warnings.filterwarnings("ignore", module="PIL")
            yield
    except Image.DecompressionBombError:
        raise TooLargeError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{path} is damaged, or is not a picture in a format that is read ({', '.join(FORMATS)})."
        ) from None
    except (
        InputError,
        MissingExtraError,
        MemoryError,
        FileNotFoundError,
        PermissionError,
        IsADirectoryError,
    ):
        raise
    except (NotImplementedError, ImportError) as error:
        raise InputError(f"{path} is stored in a way that cannot be read: {error}") from None
    except Exception as error:  # Each decoder has its own kinds.
        raise InputError(f"{path} is damaged or cut short: {error}") from None


def open_image(path: Path) -> Image.Image:
    """The file with only its header read."""
    with decoding(path):
        image = Image.open(path, formats=list(FORMATS))
    image.filename = ""  # Given a name, Pillow maps the file, and scrambles a TIFF that lies on its side.
    try:
        check_size(path, *image.size)
    except InputError:
        image.close()
        raise
    return image


def check_size(path: Path, width: int, height: int, pixel_bytes: int = 4) -> None:
    check_limit(path, width * height, MAX_PIXELS, "pixels")
    memory.require(4 * max(pixel_bytes, 4) * width * height, f"Reading {path}", "Make the picture smaller.")


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """As the orientation tag says that they are to be shown."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def with_alpha(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """RGBA, from one channel or three."""
    return np.dstack([np.broadcast_to(colours, (*alpha.shape, 3)), alpha])
