"""TIFFs as instruments save them, through tifffile: any depth, any number of bands, and stacks."""

import logging
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eigencut._core.errors import EigencutWarning, InputError, import_extra
from eigencut.data.image_stack import MAX_CHANNELS, pillow_pixels
from eigencut.io.images.decoding import (
    ORIENTATION,
    RATE,
    check_size,
    decoding,
    open_image,
    upright,
    with_alpha,
)
from eigencut.io.limits import check_limit

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_BAND_AXES = "CSEH"  # tifffile's letters for channels, samples, wavelengths and lifetimes.
_NARROW = 16  # An array saved without its axes' names has its bands last if they are no more than this.
_NO_DATA = 42113  # GDAL's tag.


def open_stack(path: Path) -> "Stack | None":
    """None unless the file is a TIFF of which Pillow alone would miss something."""
    with path.open("rb") as file:
        if file.read(4) not in _SIGNATURES:
            return None
    stack = Stack(path)
    return stack if len(stack) else None


class Stack:
    """Channels become a frame's bands. All other axes, and further series of the same shape, count frames."""

    rate = RATE

    def __init__(self, path: Path) -> None:
        self._path = path
        self._series: list[Any] = []
        with _reading(path):
            self._file = _opened(path)
            if not _is_plain(self._file) or self._mask_path.exists():
                self._lay_out()

    @property
    def _mask_path(self) -> Path:
        return self._path.with_name(f"{self._path.name}.msk")  # Where GDAL puts a mask that is not inside.

    def _lay_out(self) -> None:
        pictures = [x for x in self._file.series if not _is_mask(x.keyframe)] or self._file.series
        main = max(pictures, key=_area)
        self._series = [x for x in pictures if (x.shape, x.dtype) == (main.shape, main.dtype)]
        self._page, shape, axes = main.keyframe, main.shape, main.axes
        masks = [x for x in self._file.series if x not in pictures and _area(x) == _area(main)]
        self._masks = [page for series in masks for page in series]
        self._by_pillow = _is_ordinary(main) and not self._page.is_subifd
        if main.dtype is None or main.dtype.kind not in "biuf":
            raise InputError(f"{self._path} holds values of the type {main.dtype}, and not real numbers.")
        if axes.endswith("QYX") and shape[-1] <= _NARROW < min(shape[-3:-1]):
            axes = axes[:-3] + "YXC"
        if "Y" not in axes or "X" not in axes:
            raise InputError(f"{self._path} has the axes {axes}, and so no rows (Y) and columns (X).")
        self._bands = [place for place, axis in enumerate(axes) if axis in _BAND_AXES]
        self._plane = [axes.index("Y"), axes.index("X")]
        self._runs = {place: n for place, n in enumerate(shape) if place not in self._plane + self._bands}
        rows, columns = (shape[place] for place in self._plane)
        bands = math.prod(shape[place] for place in self._bands)
        check_limit(self._path, bands, MAX_CHANNELS, "channels")
        check_size(self._path, columns, rows, bands * main.dtype.itemsize)
        if sum(length > 1 for length in self._runs.values()) > 1:
            lengths = " × ".join(f"{length} ({axes[place]})" for place, length in self._runs.items())
            message = (
                f"{self._path} has {lengths} pictures, read as one run of frames. Pick some with --frames."
            )
            warnings.warn(message, EigencutWarning, stacklevel=1)

    def __len__(self) -> int:
        return len(self._series) and len(self._series) * math.prod(self._runs.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return Stack, (self._path.resolve(),)

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def frame(self, number: int) -> np.ndarray:
        """Upright, and masked where the file says that nothing was measured."""
        which, *places = np.unravel_index(number, (len(self._series), *self._runs.values()))
        series, fixed = self._series[which], dict(zip(self._runs, map(int, places), strict=True))
        cuts = [slice(fixed[a], fixed[a] + 1) if a in fixed else slice(None) for a in range(series.ndim)]
        with _reading(self._path):
            orientation = self._page.tags.valueof(ORIENTATION, 1)
            missing = upright(self._masked(number), orientation)
            if self._by_pillow:  # It knows the colour models, and needs no further codecs.
                return self._shown(series[number % len(series)].index, missing)
            block = self._read(series, cuts).transpose(*self._plane, *self._bands, *fixed)
            values = block.reshape(*block.shape[:2], -1).astype(block.dtype.newbyteorder("="))
            return self._meant(upright(values, orientation), missing)

    def _masked(self, number: int) -> np.ndarray:
        """Where the frame's own mask, or the one mask of all frames, is zero."""
        import tifffile

        shape = tuple(self._series[0].shape[place] for place in self._plane)
        if self._masks:
            return self._masks[number if len(self._masks) == len(self) else 0].asarray().reshape(shape) == 0
        if self._mask_path.exists():
            with tifffile.TiffFile(self._mask_path) as mask:
                return ~mask.pages.first.asarray(squeeze=False).all(axis=(0, 1, 4)).reshape(shape)
        return np.zeros(shape, bool)

    def _shown(self, page: int, missing: np.ndarray) -> np.ndarray:
        with open_image(self._path) as image:
            image.seek(page)
            missing = missing | self._no_data(np.atleast_3d(np.asarray(image)))
            # Frames must agree in their channels, whether or not each has a transparent pixel.
            pixels = image.convert("RGBA") if image.has_transparency_data else pillow_pixels(image)
            return _without(np.array(np.atleast_3d(np.asarray(pixels))), missing)

    def _no_data(self, values: np.ndarray) -> np.ndarray:
        """Where the stored samples have GDAL's value. tifffile turns one that it doubts into 0."""
        try:
            mark = float(str(self._page.tags.valueof(_NO_DATA)).replace(",", "."))
        except ValueError:
            return np.zeros(values.shape[:2], bool)
        if values.dtype.kind != "f":
            found = values == mark
            # In a colour, 0 or full is an ordinary value of one channel.
            is_colour = self._page.photometric.name in ("RGB", "YCBCR", "SEPARATED")
            is_colour |= values.dtype == np.uint8 and values.shape[2] == 3
            if is_colour and values.dtype.kind == "u" and mark in (0, np.iinfo(values.dtype).max):
                return found[..., :3].all(axis=2)
        elif 0.999 < abs(mark) / float(np.finfo(values.dtype).max) < 1.001:  # It is printed rounded.
            found = values / float(np.finfo(values.dtype).max) * np.sign(mark) > 0.999
        else:
            with np.errstate(over="ignore"):
                found = values == values.dtype.type(mark)
        return found.any(axis=2)

    def _read(self, series: Any, cuts: list[slice]) -> np.ndarray:
        """Only the pages that hold the part."""
        if series.dataoffset is not None:  # One uncompressed block, whose later pages may have no header.
            dtype = series.dtype.newbyteorder(self._file.byteorder)
            return np.asarray(np.memmap(self._path, dtype, "r", series.dataoffset, series.shape)[tuple(cuts)])
        split = next(a for a in range(series.ndim) if math.prod(series.shape[a:]) == series.keyframe.size)
        numbers = np.arange(math.prod(series.shape[:split])).reshape(series.shape[:split])[
            tuple(cuts[:split])
        ]
        pages = [series[int(number)] for number in numbers.flat]
        if any(page is None for page in pages):
            raise InputError(f"{self._path} is cut short: it lacks some of the pictures that it lists.")
        block = np.stack([page.asarray() for page in pages]).reshape(numbers.shape + series.shape[split:])
        return block[tuple([slice(None)] * split + cuts[split:])]

    def _meant(self, values: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Grey, RGB, RGBA or bands, from the stored (rows, columns, samples)."""
        page = self._page
        if page.photometric == page.photometric.PALETTE and values.shape[2] == 1 and values.itemsize == 1:
            colours = (page.colormap.T >> 8).astype(np.uint8)[values[..., 0].astype(np.uint8)]
            return _without(colours, missing | self._no_data(values))
        alpha = None
        if values.shape[2] == page.samplesperpixel and any(page.extrasamples):
            place = int(np.flatnonzero(page.extrasamples)[0]) - len(page.extrasamples)
            values, alpha = np.delete(values, place, axis=2), values[..., place]
        missing = missing | np.isnan(values).any(axis=2) | self._no_data(values)
        if page.photometric == page.photometric.MINISWHITE:
            values = -values if values.dtype.kind == "f" else ~values
        if alpha is not None and values.shape[2] in (1, 3):
            values = with_alpha(values, alpha)
        else:
            missing |= alpha is not None and alpha == 0
            if values.shape[2] == 4:  # They would pass for RGBA. Their mean is a fifth that adds nothing new.
                values = np.dstack([values, (values / 4).sum(axis=2).astype(values.dtype)])
        return _without(values, missing)


def _without(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    if missing.any():  # A stand-in such as −9999 must not set the range of a view, nor leak in a resize.
        values[missing] = values[np.unravel_index(missing.argmin(), missing.shape)]
        values = np.ma.array(values, mask=np.repeat(missing[..., None], values.shape[2], axis=2))
    return values[..., 0] if values.shape[2] == 1 else values


def _opened(path: Path) -> Any:
    """One file alone, though it may be a part of a set."""
    import tifffile

    file = tifffile.TiffFile(path, is_mmstack=False, is_ndtiff=False)
    if len(set(re.findall(r'FileName="([^"]*)"', file.ome_metadata or ""))) < 2:
        return file
    file.close()
    return tifffile.TiffFile(path, is_mmstack=False, is_ndtiff=False, is_ome=False)


def _area(series: Any) -> int:
    return math.prod(series.keyframe.shaped[2:4])


def _is_mask(page: Any) -> bool:
    return bool(page.is_mask or page.photometric == 4)


def _is_plain(file: Any) -> bool:
    """Whether the pages are ordinary pictures, and nothing but that."""
    first, pages = file.series[0], [level.keyframe for series in file.series for level in series.levels]
    return (
        _is_ordinary(first)
        and _area(first) == max(map(_area, file.series))
        and not any(_is_mask(page) or page.is_reduced or _NO_DATA in page.tags for page in pages)
    )


def _is_ordinary(series: Any) -> bool:
    """In a colour model that needs converting, or plain 8-bit pages of which nothing says what they are."""
    from tifffile import PHOTOMETRIC as MODEL

    page = series.keyframe
    if page.photometric in (MODEL.SEPARATED, MODEL.YCBCR, MODEL.CIELAB):
        return True
    colours = 3 if page.photometric == MODEL.RGB else 1
    return bool(
        series.kind in ("generic", "uniform")
        and page.dtype in (np.uint8, np.bool_)
        and page.samplesperpixel == colours + any(page.extrasamples)
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """tifffile logs what is broken and reads on, so that a stack would lose slices in silence."""
    logger, thread, faults = logging.getLogger("tifffile"), threading.get_ident(), []

    def note(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            faults.append(re.sub(r"<tifffile.*?> ", "", record.getMessage()))
        return record.thread != thread

    logger.addFilter(note)
    try:
        with decoding(path):
            try:
                yield
            except Exception as error:
                if "imagecodecs" in str(error):  # tifffile asks for it in errors of several types.
                    import_extra("imagecodecs", "codecs", f"Decompressing {path}")
                raise
    finally:
        logger.removeFilter(note)
    if faults:
        warnings.warn(f"{path} may be damaged or cut short: {faults[0]}.", EigencutWarning, stacklevel=1)
