"""The files that `eigencut segment` reads beside the picture, and those that it writes."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError
from eigencut._core.overlay import displayable, label_colours, overlay_pixels
from eigencut.data import image_stack
from eigencut.io.arrays import read_npy
from eigencut.io.images import clips, pictures
from eigencut.io.images.clips import LabelFile, Movie
from eigencut.segmentation.box import boxed, check_box
from eigencut.segmentation.matte import cut_out
from eigencut.segmentation.strokes import Strokes, find_strokes, labels_or_paint, painted_frame


def check_outputs(movie: Movie, output: Path | None, overlay: Path | None, cutout: Path | None) -> None:
    if cutout and cutout.suffix.lower() != ".png":
        raise InputError(f"A cut-out needs transparency, so --cutout takes .png, not {cutout.name}.")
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


def read_strokes(
    path: Path | None, frame: int | None, original: Movie, movie: Movie, has_box: bool
) -> Strokes | None:
    """Strokes drawn at either size. `frame` counts in the file, whichever frames are picked."""
    if path is None:
        return None
    if frame is not None and frame not in movie.numbers:
        raise InputError(f"--scribbles-frame {frame} is not among the frames that are segmented.")
    layer: Any = (
        read_npy(path)
        if path.suffix.lower() == ".npy"
        else labels_or_paint(np.ma.filled(pictures.read_pixels(path), 0))
    )
    whole = layer.shape in (original.shape[:3], movie.shape[:3])
    drawn_on = movie if layer.shape[whole:][:2] == movie.shape[1:3] else original
    clip = image_stack.ImageStack(drawn_on, None, True)
    try:
        if not whole:
            layer = {painted_frame(layer, clip) if frame is None else movie.numbers.index(frame): layer}
        strokes = find_strokes(layer, clip, has_box)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return strokes.scaled(drawn_on.shape[1:3], movie.shape[1:3])


def with_box(
    strokes: Strokes | None, sides: list[float], original: Movie, movie: Movie, mask: np.ndarray | None
) -> Strokes:
    """The `sides` count in the file's pixels, before any resize."""
    box = check_box(sides, image_stack.ImageStack(original, None, False))
    picture = image_stack.of_image(movie[:1][0], mask)
    return boxed(strokes, box.scaled(original.shape[1:3], movie.shape[1:3]), picture)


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
    cutout: Path | None,
) -> np.ndarray:
    """Write the files, all or none, and return the segments' sizes."""
    places, colours = _places(labels, strokes), _colours(strokes, count)
    with progress.stage("writing"), ExitStack() as stack:
        if output and output.suffix.lower() == ".npy":
            with stack.enter_context(atomic(output)).open("wb") as file:
                np.save(file, labels)
        elif output:
            if labels.max() > pictures.MOST_LABELS:
                raise InputError(f"A picture holds labels up to {pictures.MOST_LABELS:,}. Write .npy.")
            painted = (
                None
                if strokes is None or strokes.colours is None
                else colours[_places(np.arange(strokes.values[-1] + 1), strokes).clip(0)]
            )
            pictures.write_label_image(stack.enter_context(atomic(output)), labels, painted)
        if overlay:
            pictures.write_picture(
                stack.enter_context(atomic(overlay)), overlay_pixels(pixels, places, colours)
            )
        if cutout and strokes:
            pictures.write_picture(cutout, _object(pixels, places, strokes))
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


def _object(pixels: np.ndarray, places: np.ndarray, strokes: Strokes) -> np.ndarray:
    """All but the ground: what lies outside the box, or else has most of the picture's edge."""
    rim = np.concatenate([places[[0, -1]], places[:, [0, -1]]], axis=None)
    seen = rim if rim.max() >= 0 else places
    ground = strokes.background if strokes.box else np.bincount(seen[seen >= 0]).argmax()
    cut = cut_out(displayable(pixels), (places != ground) & (places >= 0))
    cut[places < 0] = 0
    if pixels.shape[2:] == (4,):
        np.minimum(
            cut[..., 3], pixels[..., 3] * (255 / np.nanmax(pixels[..., 3])), out=cut[..., 3], casting="unsafe"
        )
    return cut


def _places(labels: np.ndarray, strokes: Strokes | None) -> np.ndarray:
    """Labels that count from 0, whatever the strokes' values."""
    return labels if strokes is None else np.searchsorted(strokes.values, labels, side="right") - 1


def _colours(strokes: Strokes | None, count: int) -> np.ndarray:
    if strokes is None:
        return label_colours(count)
    if strokes.colours is not None:
        return strokes.colours
    return label_colours(len(strokes.values) + 1)[min(strokes.values[0], 1) :][: len(strokes.values)]
