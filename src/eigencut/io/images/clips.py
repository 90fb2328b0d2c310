"""A picture, an animation, a folder of frames or a video, as one kind of array that is read on demand."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from PIL import Image

from eigencut._core import memory
from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError
from eigencut.data import image_stack
from eigencut.io.arrays import read_npy
from eigencut.io.images import pictures, tiff, video
from eigencut.io.images.decoding import ORIENTATION, RATE, check_size, decoding, open_image
from eigencut.io.limits import check_limit


class _Source(Protocol):
    rate: float

    def __len__(self) -> int: ...

    def frame(self, number: int) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Movie:
    """Some of a source's frames, at one size. It takes slices of frames, as an array does."""

    path: Path
    source: _Source
    numbers: range
    frame_shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.numbers), *self.frame_shape

    @property
    def rate(self) -> float:
        return max(self.source.rate / self.numbers.step, 1)

    def resized(self, size: tuple[int, int]) -> "Movie":
        check_size(self.path, *size, math.prod(self.frame_shape[2:]) * self.dtype.itemsize)
        return replace(self, frame_shape=size + self.frame_shape[2:])

    def __getitem__(self, times: slice) -> np.ndarray:
        numbers = self.numbers[times]
        out = np.empty((len(numbers), *self.frame_shape), self.dtype)
        for place, number in enumerate(numbers):
            frame = pictures.resized(self.source.frame(number), (out.shape[1], out.shape[2]))
            out = np.ma.asarray(out) if np.ma.is_masked(frame) else out
            out[place] = frame
        return out

    def on_dask(self, step: int = 8) -> Any:
        """A Dask array whose chunks the workers read by themselves."""
        import dask
        import dask.array as da

        movie, read = dask.delayed(self, traverse=False), dask.delayed(_read_copy)
        chunks = [slice(first, first + step) for first in range(0, len(self.numbers), step)]
        shapes = [(len(self.numbers[chunk]), *self.frame_shape) for chunk in chunks]
        return da.concatenate(
            [
                da.from_delayed(read(movie, s), shape, self.dtype)
                for s, shape in zip(chunks, shapes, strict=True)
            ]
        )


def open_movie(path: Path, picked: slice = slice(None)) -> Movie:
    """A still picture is a movie of one frame."""
    source: _Source
    if path.is_dir():
        source = _Folder(path.resolve(), picked)
    elif path.suffix.lower() == ".npy":
        source = _Array(path.resolve())
    elif path.suffix.lower() in video.VIDEO_SUFFIXES:
        ends = picked.stop is not None and picked.stop > 0 and (picked.start or 0) >= 0
        most = 10 * image_stack.MAX_FRAMES
        source = video.VideoFile(path, picked.stop if ends else most + 1)
        check_limit(path, len(source), most, "frames or more", "Pick some with --frames.")
    else:
        source = tiff.open_stack(path) or _Pages(path)
    numbers = range(len(source))[picked]
    if not numbers:
        raise InputError(f"{path} has {len(source):,} frames, counted from 0, and none of them is picked.")
    check_limit(path, len(numbers), image_stack.MAX_FRAMES, "frames", "Pick some with --frames.")
    first = source.frame(numbers[0])
    return Movie(path, source, numbers, first.shape, first.dtype)


def is_frame(path: Path) -> bool:
    """Whether a file of this name in a folder of frames is one of them."""
    return path.suffix.lower() in pictures.PICTURE_SUFFIXES and not path.name.startswith(".")


def _read_copy(movie: Movie, times: slice) -> np.ndarray:
    return replace(movie, source=copy(movie.source))[times]  # A worker's threads cannot share a decoder.


class _Pages:
    """The frames of a GIF, or an ordinary TIFF's pages. A thumbnail or a camera's second view is not one."""

    def __init__(self, path: Path) -> None:
        self._path, self._image = path, open_image(path)
        self._last: tuple[int, np.ndarray] | None = None
        with decoding(path):
            image, size = self._image, self._image.size
            self.rate = 1000 / (image.info.get("duration") or 1000 / RATE)
            self._channels = _channels(image)
            if pictures.has_deep_colour(image):
                self._last = 0, pictures.read_pixels(path)
            self._count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            if self._count > 1 and image.format == "TIFF":
                image.seek(1)
                self._count = self._count if image.size == size else 1
            self._size = size

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return _Pages, (self._path.resolve(),)

    def __del__(self) -> None:
        if hasattr(self, "_image"):
            self._image.close()

    def frame(self, number: int) -> np.ndarray:
        if self._last is None or self._last[0] != number:
            with decoding(self._path):
                self._image.seek(number)
                if self._count > 1 and sorted(self._image.size) != sorted(self._size):
                    raise InputError(f"Frame {number} of {self._path} differs in size from the first.")
                pixels = image_stack.pillow_pixels(self._image)
            self._last = number, pixels if self._count == 1 else _widened(pixels, self._channels)
        return self._last[1]


class _Folder:
    """Pictures in the order of their names, with 2 before 10."""

    rate = RATE

    def __init__(self, folder: Path, picked: slice) -> None:
        files = list(filter(is_frame, folder.iterdir()))
        if not files:
            raise InputError(f"The folder {folder} holds no pictures.")
        self._files, self._channels = sorted(files, key=_natural), 1
        first: tuple[str, str] | None = None
        for path in self._files[picked][: image_stack.MAX_FRAMES]:
            kind, channels = _kind(path)
            self._channels = max(self._channels, channels)
            first = first or (kind, path.name)
            if kind != first[0]:
                raise InputError(f"The frames differ: {first[1]} is {first[0]}, and {path.name} is {kind}.")

    def __len__(self) -> int:
        return len(self._files)

    def frame(self, number: int) -> np.ndarray:
        return _widened(pictures.read_pixels(self._files[number]), self._channels)


class _Array:
    """A .npy file. Three axes are a picture if the last has up to four entries, and otherwise a grey clip."""

    rate = RATE

    def __init__(self, path: Path) -> None:
        self._path = path

    def _frames(self) -> np.ndarray:
        array = read_npy(self._path)  # Mapped anew each time, so that pages read are let go.
        is_clip = array.ndim > 3 or (array.ndim == 3 and array.shape[2] > 4)
        return (image_stack.of_video if is_clip else image_stack.of_image)(array, None).frames

    def __len__(self) -> int:
        return len(self._frames())

    def frame(self, number: int) -> np.ndarray:
        return np.array(self._frames()[number])


def _kind(path: Path) -> tuple[str, int]:
    """What the frames in a folder must share, and this one's channels, which may differ at 8 bits."""
    if tiff.open_stack(path) is None:
        with open_image(path) as image, decoding(path):
            if not (image.mode.startswith(("I", "F")) or pictures.has_deep_colour(image)):
                turned = image.format not in ("PNG", "TIFF") and image.getexif().get(ORIENTATION, 1) > 4
                width, height = image.size[::-1] if turned else image.size
                return f"{width} × {height}, 8-bit", _channels(image)
    pixels = np.atleast_3d(pictures.read_pixels(path))
    height, width, channels = pixels.shape
    is_ordinary = pixels.dtype == np.uint8 and channels in (1, 3, 4)
    depth = "8-bit" if is_ordinary else f"{channels} × {pixels.dtype.name}"
    return f"{width} × {height}, {depth}", channels


def _natural(path: Path) -> list[Any]:
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", path.name.lower()))] + [path.name]


def _channels(image: Image.Image) -> int:
    if image.mode.startswith(("I", "F")):
        return 1
    if image.has_transparency_data:
        return 4
    return 1 if image.mode in ("1", "L") and image.format != "GIF" else 3


def _widened(pixels: np.ndarray, channels: int) -> np.ndarray:
    """With as many channels as the other frames."""
    if np.atleast_3d(pixels).shape[2] == channels:
        return pixels
    return np.asarray(Image.fromarray(pixels).convert({1: "L", 3: "RGB", 4: "RGBA"}[channels]))


class LabelFile:
    """An int32 .npy file that takes slices of frames. Unlike a memory map, it holds none in memory."""

    dtype = np.dtype(np.int32)

    def __init__(self, file: IO[bytes], shape: tuple[int, ...]) -> None:
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        self.shape, self._file, self._start = shape, file, file.tell()
        self._frame_bytes = 4 * shape[1] * shape[2]

    def __setitem__(self, times: slice, labels: np.ndarray) -> None:
        self._file.seek(self._start + times.start * self._frame_bytes)
        self._file.write(np.ascontiguousarray(labels, self.dtype).data)

    def __getitem__(self, times: slice) -> np.ndarray:
        self._file.seek(self._start + times.start * self._frame_bytes)
        data = self._file.read((times.stop - times.start) * self._frame_bytes)
        return np.frombuffer(data, self.dtype).reshape(-1, *self.shape[1:])


@contextmanager
def label_file(path: Path | None, shape: tuple[int, ...]) -> Iterator[LabelFile]:
    """Labels on disk, which become `path` if all goes well. Without a path they are dropped."""
    if path is None:
        with tempfile.TemporaryFile() as scratch:
            yield LabelFile(scratch, shape)
    else:
        with atomic(path) as draft, draft.open("w+b") as file:
            yield LabelFile(file, shape)


def check_clip_path(path: Path, shape: tuple[int, ...]) -> None:
    """Refuse, before the work, a clip that could not be written after it."""
    if path.suffix.lower() == ".gif":
        memory.require(3 * shape[0] * shape[1] * shape[2], "A GIF of this clip", "Write .mp4.")
    elif path.suffix.lower() in video.WRITTEN_SUFFIXES:
        video.load_av()
    else:
        raise InputError(f"A clip's overlay is {', '.join(video.WRITTEN_SUFFIXES)} or .gif, not {path.name}.")


def write_clip(path: Path, frames: Iterable[np.ndarray], rate: float) -> None:
    if path.suffix.lower() != ".gif":
        video.write_video(path, frames, rate)
        return
    pages = (Image.fromarray(pixels).quantize(method=Image.Quantize.FASTOCTREE) for pixels in frames)
    with atomic(path) as draft:
        next(pages).save(draft, save_all=True, append_images=pages, duration=max(20, 1000 / rate), loop=0)
