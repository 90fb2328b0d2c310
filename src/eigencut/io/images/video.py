"""Video files, through PyAV."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.atomic import atomic
from eigencut._core.errors import EigencutWarning, InputError, import_extra
from eigencut.io.images.decoding import check_size, upright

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
_SLACK = 1.5  # Frames by which a whole file may end before the time that it declares.


def load_av() -> Any:
    return import_extra("av", "video", "Reading or writing a video")


class VideoFile:
    """Upright RGB frames by number. Reading in order is quickest."""

    def __init__(self, path: Path, most_frames: int) -> None:
        """Decode up to `most_frames` once: only that gives a true count, and finds damage before the work."""
        self.path = path
        self._times: list[Any] = []
        self._frames: Iterator[Any] = iter(())
        self._next, self._orientation = -1, 1
        with self._opened() as stream, progress.stage("reading"):
            self.rate = float(stream.average_rate or stream.guessed_rate or 25)
            packets, is_torn = 0, False
            ends: dict[int, float] = {}
            for packet in stream.container.demux():  # The length that a file declares may be its sound's.
                if packet.size and (time := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = float((time + (packet.duration or 0)) * packet.time_base)
                    ends[packet.stream.index] = max(end, ends.get(packet.stream.index, end))
                if packet.stream.index != stream.index:
                    continue
                packets += packet.size > 0
                frames = packet.decode()
                is_torn |= packet.is_corrupt or any(frame.is_corrupt for frame in frames)
                if frames and not self._times:
                    self._orientation = _orientation(frames[0])
                self._times += [frame.pts for frame in frames]
                progress.listener().advance(packets, max(min(stream.frames, most_frames), packets))
                if len(self._times) >= most_frames:
                    del self._times[most_frames:]
                    break
            else:
                self._check_length(stream, packets, ends)
        if is_torn:
            warnings.warn(f"{path} has frames that are damaged or cut short.", EigencutWarning, stacklevel=1)

    def _check_length(self, stream: Any, packets: int, ends: dict[int, float]) -> None:
        """By time, since a trimmed MP4 counts frames that are not shown, and an AVI dropped ones."""
        container, reached = stream.container.format.name, ends.get(stream.index, 0.0)
        if "mov" in container:
            declared = float((stream.duration or 0) * stream.time_base)
        elif "avi" in container:
            declared = float(stream.frames * stream.time_base)
        elif "matroska" in container or "flv" in container:
            declared, reached = (stream.container.duration or 0) / 1e6, max(ends.values(), default=0.0)
        else:  # It declares none.
            return
        if reached >= declared - _SLACK / self.rate:
            return
        message = f"{self.path} is cut short: it ends after {reached:.1f} of its {declared:.1f} seconds."
        if "mov" not in container:
            warnings.warn(message, EigencutWarning, stacklevel=1)
        elif packets < stream.frames:
            raise InputError(message)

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
        return upright(frame.to_ndarray(format="rgb24"), self._orientation)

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


def _orientation(frame: Any) -> int:
    """The display matrix as EXIF would number it. An angle alone cannot tell a mirror from a turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # (x, y) goes to (ax + cy, bx + dy).
    if abs(b) > abs(a):
        return ((5, 6), (8, 7))[b < 0][c < 0]
    return ((1, 2), (4, 3))[d < 0][a < 0]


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
