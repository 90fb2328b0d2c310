"""Video files, through PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError, import_extra
from eigencut.io.images.pictures import check_size

_CODECS = {".mp4": "libx264", ".mov": "libx264", ".mkv": "libx264", ".avi": "libx264", ".webm": "libvpx-vp9"}
_QUICK = {"libx264": {"preset": "veryfast"}, "libvpx-vp9": {"deadline": "realtime"}}
WRITTEN_SUFFIXES = tuple(_CODECS)
VIDEO_SUFFIXES = (*_CODECS, ".m4v", ".mpg", ".mpeg", ".ts", ".mts", ".flv", ".ogv", ".wmv", ".3gp", ".y4m")
# Containers only: a playlist in disguise would make FFmpeg open other files and addresses.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegvideo,mpegts,flv,ogg,asf,yuv4mpegpipe",
}
_WORTH_A_SEEK = 100  # Frames.


def load_av() -> Any:
    return import_extra("av", "video", "Reading or writing a video")


class VideoFile:
    """Upright RGB frames by number. Reading in order is quickest."""

    def __init__(self, path: Path, most_frames: int) -> None:
        """Decode up to `most_frames` once: only that gives a true count, and finds damage before the work."""
        self.path, self._times = path, []
        self._frames: Iterator[Any] = iter(())
        self._next = -1
        with self._opened() as stream, progress.stage("reading"):
            self.rate = float(stream.average_rate or stream.guessed_rate or 25)
            packets = 0
            for packet in stream.container.demux(stream):
                packets += packet.size > 0
                self._times += [frame.pts for frame in packet.decode()]
                progress.listener().advance(packets, max(min(stream.frames, most_frames), packets))
                if len(self._times) >= most_frames:
                    del self._times[most_frames:]
                    return
            # AVI counts dropped frames, and other containers have no count.
            if "mov" in stream.container.format.name and packets < stream.frames:
                raise InputError(f"{path} is cut short: it has {packets:,} of its {stream.frames:,} frames.")

    def __len__(self) -> int:
        return len(self._times)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_frames": iter(()), "_next": -1}

    def frame(self, number: int) -> np.ndarray:
        if not 0 <= self._next <= number < self._next + _WORTH_A_SEEK:
            self._frames, self._next = self._from(number), number
        frame = next(islice(self._frames, number - self._next, None), None)
        if frame is None:
            raise InputError(f"{self.path} changed while it was being read.")
        self._next = number + 1
        return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))

    def _from(self, number: int) -> Iterator[Any]:
        time = self._times[number]
        with self._opened() as stream:
            # An index makes seeking exact. In other containers it can land on a broken frame.
            indexed = any(name in stream.container.format.name for name in ("mov", "matroska"))
            if number >= _WORTH_A_SEEK and indexed and time is not None and self._times.count(time) == 1:
                stream.container.seek(time, stream=stream)
                frames = stream.container.decode(stream)
                first = next((frame for frame in frames if frame.pts >= time), None)
                if first is not None and first.pts == time:
                    yield from chain([first], frames)
                    return
        with self._opened() as stream:
            yield from islice(stream.container.decode(stream), number, None)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        av = load_av()
        # Tags need not be UTF-8. PyAV 19 takes them as they come, and no longer has this argument.
        lenient = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
        try:
            with av.open(f"file:{self.path.resolve()}", options=_OPTIONS, **lenient) as file:
                stream = file.streams.best("video")
                if stream is None or stream.codec_context is None:
                    raise InputError(f"{self.path} holds no video that can be read.")
                check_size(self.path, stream.codec_context.width, stream.codec_context.height)
                yield stream
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is damaged, or is not a video ({error.strerror}).") from None


def write_video(path: Path, frames: Iterable[np.ndarray], rate: float) -> None:
    """Encode RGB frames as they come. An odd width or height gains a line, as players need."""
    av = load_av()
    with atomic(path) as draft, av.open(f"file:{draft}", "w") as file:
        stream = file.add_stream(_CODECS[path.suffix.lower()], Fraction(rate).limit_denominator(1001))
        encoder = stream.codec_context
        encoder.pix_fmt = "yuv420p"
        encoder.options = {"crf": "20"} | _QUICK[encoder.name]
        for number, pixels in enumerate(frames):
            pixels = np.pad(pixels, ((0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)), "edge")
            if number == 0:
                encoder.height, encoder.width = pixels.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        file.mux(stream.encode())
