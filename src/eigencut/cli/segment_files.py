"""The files that `eigencut segment` reads beside the picture, and those that it writes."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError
from eigencut._core.overlay import label_colours, overlay_pixels
from eigencut.data import image_stack
from eigencut.io.arrays import read_npy
from eigencut.io.images import clips, pictures
from eigencut.io.images.clips import LabelFile, Movie
from eigencut.segmentation.strokes import Strokes, find_strokes, labels_or_paint, painted_frame


def check_outputs(movie: Movie, output: Path | None, overlay: Path | None) -> None:
    is_clip = movie.shape[0] > 1
    allowed = (".npy",) if is_clip else (*pictures.LABEL_SUFFIXES, ".npy")
    if output and output.suffix.lower() not in allowed:
        why = f"{movie.path} has {movie.shape[0]:,} frames" if is_clip else "Labels must be kept without loss"
        raise InputError(f"{why}, so -o takes {', '.join(allowed)}, not {output.name}.")
    if overlay and is_clip:
        clips.check_clip_path(overlay, movie.shape)
    elif overlay and overlay.suffix.lower() not in pictures.OVERLAY_SUFFIXES:
        raise InputError(
            f"A picture's overlay is {', '.join(pictures.OVERLAY_SUFFIXES)}, not {overlay.name}."
        )


def read_strokes(path: Path | None, frame: int | None, original: Movie, movie: Movie) -> Strokes | None:
    """Strokes drawn at either size. `frame` counts in the file, whichever frames are picked."""
    if path is None:
        return None
    if frame is not None and frame not in movie.numbers:
        raise InputError(f"--scribbles-frame {frame} is not among the frames that are segmented.")
    layer: Any = (
        read_npy(path) if path.suffix.lower() == ".npy" else labels_or_paint(pictures.read_pixels(path))
    )
    whole = layer.shape in (original.shape[:3], movie.shape[:3])
    drawn_on = movie if layer.shape[whole:][:2] == movie.shape[1:3] else original
    clip = image_stack.ImageStack(drawn_on, None, True)
    try:
        if not whole:
            layer = {painted_frame(layer, clip) if frame is None else movie.numbers.index(frame): layer}
        strokes = find_strokes(layer, clip)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return strokes.scaled(drawn_on.shape[1:3], movie.shape[1:3])


def read_mask(path: Path | None, original: Movie, movie: Movie) -> np.ndarray | None:
    if path is None:
        return None
    mask = read_npy(path) if path.suffix.lower() == ".npy" else pictures.read_mask(path)
    return (
        pictures.resized(mask != 0, (movie.shape[1], movie.shape[2]))
        if mask.shape == original.shape[1:3]
        else mask
    )


def finish_picture(
    pixels: np.ndarray,
    labels: np.ndarray,
    strokes: Strokes | None,
    count: int,
    output: Path | None,
    overlay: Path | None,
) -> np.ndarray:
    """Write the files, both or neither, and return the segments' sizes."""
    places, colours = _places(labels, strokes), _colours(strokes, count)
    with progress.stage("writing"), ExitStack() as stack:
        if output and output.suffix.lower() == ".npy":
            with stack.enter_context(atomic(output)).open("wb") as file:
                np.save(file, labels)
        elif output:
            if labels.max() > pictures.MOST_LABELS:
                raise InputError(f"A picture holds labels up to {pictures.MOST_LABELS:,}. Write .npy.")
            painted = None if strokes is None or strokes.colours is None else np.r_[colours[:1], colours]
            pictures.write_label_image(stack.enter_context(atomic(output)), labels, painted)
        if overlay:
            pictures.write_picture(overlay, overlay_pixels(pixels, places, colours))
    return np.bincount(places[places >= 0], minlength=len(colours))


def finish_clip(
    movie: Movie, labels: LabelFile, strokes: Strokes | None, count: int, overlay: Path | None
) -> np.ndarray:
    """Write the overlay, a frame at a time, and return the segments' sizes."""
    colours = _colours(strokes, count)
    sizes = np.zeros(len(colours), np.int64)

    def counted() -> Iterator[tuple[slice, np.ndarray]]:
        for frame in range(movie.shape[0]):
            places = _places(labels[frame : frame + 1][0], strokes)
            sizes[:] += np.bincount(places[places >= 0], minlength=len(sizes))
            progress.listener().advance(frame, movie.shape[0])
            yield slice(frame, frame + 1), places

    with progress.stage("writing"):
        frames = counted()
        if overlay:
            clips.write_clip(
                overlay, (overlay_pixels(movie[t][0], x, colours) for t, x in frames), movie.rate
            )
        for _ in frames:
            pass
    return sizes


def _places(labels: np.ndarray, strokes: Strokes | None) -> np.ndarray:
    """Labels that count from 0, whatever the strokes' values."""
    return labels if strokes is None else np.searchsorted(strokes.values, labels, side="right") - 1


def _colours(strokes: Strokes | None, count: int) -> np.ndarray:
    if strokes is None:
        return label_colours(count)
    if strokes.colours is not None:
        return strokes.colours
    return label_colours(len(strokes.values) + 1)[1:]
