"""Segment an image stack in chunks of frames: summarise each, merge their regions, then label the pixels.

Only summaries meet, so a long clip is streamed, and the chunks of a Dask array stay on the workers.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.blocks import row_blocks
from eigencut._core.errors import InputError
from eigencut._core.parts import DaskParts, computed, is_dask
from eigencut.data.image_stack import ImageStack, checked_frames
from eigencut.segmentation.colour import ColourNormalisation
from eigencut.segmentation.features import Patches
from eigencut.segmentation.frame_chunk import FrameChunk, Summary
from eigencut.segmentation.regions import Regions, bridged, joined, merge, sum_borders
from eigencut.segmentation.settling import from_box, from_strokes
from eigencut.segmentation.strokes import Strokes

# Larger frames are shrunk to this many cells for the graph. Their borders are then drawn pixel by pixel.
PICTURE_CELLS, FRAME_CELLS = 320_000, 60_000
_CHUNK_CELLS, _CHUNK_PIXELS, _CHUNK_FRAMES = 1_000_000, 50_000_000, 64
_KEPT_CHUNKS = 3
_SAMPLED_FRAMES = 5
_ALL_REGIONS, _LEAST_REGIONS = 6000, 100
_SLIVER_STRENGTH = 0.5

# The arguments of `checked_frames`, and features.
_Part = tuple[tuple[Any, Any, range | None], Patches | None]


@dataclass(frozen=True)
class _Recipe:
    """What turns frames into a chunk."""

    norm: ColourNormalisation
    times: list[slice]
    least_landmarks: int
    seed: int

    def chunk(self, index: int, part: _Part) -> FrameChunk:
        times = range(self.times[index].start, self.times[index].stop)
        frames, patches = checked_frames(*part[0]), part[1]
        return FrameChunk(frames, index, times, self.norm, self.least_landmarks, self.seed, patches)


class Clip:
    """An image stack, with as much of the work on it as is worth keeping."""

    def __init__(self, stack: ImageStack, least_landmarks: int, seed: int, patches: Patches | None) -> None:
        self.stack, self._patches = stack, patches
        count, rows, columns = stack.shape
        longest = int(np.clip(_CHUNK_PIXELS // (rows * columns), 2, _CHUNK_FRAMES))
        channels = math.prod(stack.frames.shape[3:])
        memory.require(
            min(count, longest + 1) * rows * columns * (16 + channels * stack.frames.dtype.itemsize),
            f"Segmenting {rows:,} × {columns:,} pixels",
            "Resize the picture.",
        )
        with progress.stage("colours"):
            step = -(-count // min(_SAMPLED_FRAMES, longest))
            sample = checked_frames(*computed(*stack.part(slice(step // 2, None, step))))
            norm = ColourNormalisation.of(sample, PICTURE_CELLS if count == 1 else FRAME_CELLS)
        times = row_blocks(count, min(longest, _CHUNK_CELLS * norm.factor**2 // (rows * columns) + 1))
        self._recipe = _Recipe(norm, times, least_landmarks, seed)
        self._kept: list[FrameChunk] = []
        self._remote = self._distributed() if is_dask(stack.frames) else None

    def segment(self, n_segments: int, strokes: Strokes | None, out: Any = None) -> Any:
        """The labels, in `out` if it is given. Without strokes they count from the largest segment."""
        landmark_labels = self._landmark_labels(n_segments, strokes)
        shape, times = self.stack.shape, self._recipe.times
        if self._remote is not None:
            labels = self._remote.map(_labels, landmark_labels, strokes)
            names = _names(strokes, None if strokes else labels.sum(_sizes, n_segments))
            sizes, like = [run.stop - run.start for run in times], np.empty((0, *shape[1:]), np.int32)
            result = labels.stack(_renamed, names, sizes=sizes, like=like)
            return result if out is None else _stored(result, out, times)
        if out is None:
            memory.require(4 * math.prod(shape), "The clip's labels", "Pass a memory-mapped array as out.")
            out = np.empty(shape, np.int32)
        counts = np.zeros(n_segments, np.int64)
        for chunk, frames in zip(self._chunks(), times, strict=True):
            part = _labels(chunk, landmark_labels, strokes)
            out[frames] = part if strokes is None else _renamed(part, _names(strokes, None))
            counts += 0 if strokes else _sizes(part, n_segments)
        if strokes is None:
            for frames in times:
                out[frames] = _renamed(out[frames], _names(None, counts))
        return out

    def _landmark_labels(self, n_segments: int, strokes: Strokes | None) -> list[np.ndarray]:
        most = max(_ALL_REGIONS // len(self._recipe.times), _LEAST_REGIONS, 2 * n_segments)
        if self._remote is None:
            summaries: Iterable[Summary] = (chunk.summary(strokes, most) for chunk in self._chunks())
        else:
            with progress.stage("frame chunks"):
                summaries = self._remote.collect(FrameChunk.summary, strokes, most)
        groups, regions, seeds = _linked(summaries)
        if len(regions) == 0:
            raise InputError("Every pixel is transparent or masked, so there is nothing to segment.")
        with progress.stage("segments"):
            if strokes is None:
                if len(regions) < n_segments:
                    raise InputError(
                        f"Cannot make {n_segments} segments of {len(regions)} pixels or patches."
                    )
                labels = merge(bridged(regions), n_segments, seeds)[0]
            elif strokes.box is not None:
                first, last = np.array(strokes.box[:2]), np.array(strokes.box[2:])
                places = np.empty((len(regions), 2))
                places[groups[0]] = (2 * self._kept[0].centres - first - last) / (last - first)
                labels = from_box(bridged(regions), seeds, places, strokes.background)
            elif seeds.any():
                labels = from_strokes(bridged(regions), seeds, regions.cells.sum() / self.stack.shape[0])
            else:
                raise InputError("The scribbles lie only on pixels that are transparent or masked.")
        return [labels[group].astype(np.int32) for group in groups]

    def _part(self, index: int) -> _Part:
        times = slice(self._recipe.times[index].start, self._recipe.times[index].stop + 1)
        return self.stack.part(times), self._patches and self._patches.within(times)

    def _chunks(self) -> Iterator[FrameChunk]:
        """The first few are kept. The rest are made again for each pass, with the same landmarks."""
        for index in range(len(self._recipe.times)):
            progress.listener().advance(index, len(self._recipe.times))
            chunk = (
                self._kept[index] if index < len(self._kept) else self._recipe.chunk(index, self._part(index))
            )
            if index == len(self._kept) < _KEPT_CHUNKS:
                self._kept.append(chunk)
            yield chunk

    def _distributed(self) -> Any:
        import dask

        parts = [dask.delayed((index, self._part(index))) for index in range(len(self._recipe.times))]
        return DaskParts(parts).map(_solved, self._recipe)


def _linked(summaries: Iterable[Summary]) -> tuple[list[np.ndarray], Regions, np.ndarray]:
    """All chunks' regions. A chunk's halo is the next one's first frame: regions that overlap there touch."""
    groups, parts, seeds, ends, borders = [], [], [], [np.empty((0, 2), np.int64)], [np.empty((0, 2))]
    start, halo = 0, None
    for summary in summaries:
        if halo is not None:
            both = (halo >= 0) & (summary.first >= 0)
            before, after, count = halo[both], summary.first[both] + len(parts[-1]), len(parts[-1])
            pairs, overlaps = sum_borders(
                before, after, np.ones((len(before), 1)), count + len(summary.regions)
            )
            areas = np.bincount(np.r_[before, after])[pairs].min(axis=1)[:, None]
            ends.append(pairs + start - count)
            borders.append(np.hstack([overlaps, _SLIVER_STRENGTH * overlaps * (1 - overlaps / areas)]))
        groups.append((summary.groups + start).astype(np.int32))
        parts.append(summary.regions)
        seeds.append(summary.seeds)
        start, halo = start + len(summary.regions), summary.last
    return (
        groups,
        joined(parts).with_borders(np.concatenate(ends), np.concatenate(borders)),
        np.concatenate(seeds),
    )


def _solved(item: tuple[int, _Part], recipe: _Recipe) -> FrameChunk:
    chunk = recipe.chunk(*item)
    _ = chunk.regions
    return chunk


def _labels(chunk: FrameChunk, landmark_labels: list[np.ndarray], strokes: Strokes | None) -> np.ndarray:
    return chunk.labels(landmark_labels[chunk.index], strokes)


def _sizes(labels: np.ndarray, count: int) -> np.ndarray:
    flat = labels.ravel()
    return np.sum(
        [np.bincount(flat[b] + 1, minlength=count + 1)[1:] for b in row_blocks(len(flat), 2**20)], 0
    )


def _names(strokes: Strokes | None, sizes: np.ndarray | None) -> np.ndarray:
    """The public label of each inner one, with −1 last."""
    if strokes is not None:
        return np.r_[strokes.values, -1].astype(np.int32)
    assert sizes is not None
    return np.r_[np.argsort(np.argsort(-sizes, kind="stable")), -1].astype(np.int32)


def _renamed(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    return names[labels]


def _stored(labels: Any, out: Any, times: list[slice]) -> Any:
    for frames in times:
        out[frames] = labels[frames].compute()
    return out
