"""The public face of segmentation."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from eigencut._core.device import from_tensor, on_device
from eigencut._core.errors import InputError, TooLargeError, check_count
from eigencut._core.run import draw_seed, running
from eigencut.data import image_stack
from eigencut.segmentation.box import boxed, check_box, view_of
from eigencut.segmentation.clip import Clip
from eigencut.segmentation.features import Patches, check_features, find_patches
from eigencut.segmentation.strokes import Box, Strokes, find_strokes

MAX_SEGMENTS = 1000
_LANDMARKS_A_SEGMENT = 4


class Segmenter:
    """Segments one picture or clip many times. The first call does the work, and later ones reuse it.

    Parameters
    ----------
    image : array
        As for `segment_image`, or as for `segment_video` if it has four axes or `video` is true. It is not
        copied, so leave it unchanged.
    mask, features, random_state, n_jobs, device
        As for `segment_image`. Features are computed once.
    video : bool
        Whether three axes mean a grey clip, and not a colour picture.

    Examples
    --------
    >>> import numpy as np
    >>> from eigencut import Segmenter
    >>> image = np.tile(np.uint8([0] * 20 + [255] * 10), (20, 1))
    >>> segmenter, strokes = Segmenter(image), np.zeros(image.shape, int)
    >>> segmenter.segment(2)[0, [0, -1]].tolist()
    [0, 1]
    >>> strokes[5:15, 5], strokes[5:15, 25] = 3, 7
    >>> segmenter.segment(scribbles=strokes)[0, [0, -1]].tolist()
    [3, 7]
    """

    def __init__(
        self,
        image: Any,
        *,
        mask: Any = None,
        video: bool = False,
        features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        image, mask = from_tensor(image), from_tensor(mask)
        is_clip = video or len(getattr(image, "shape", ())) == 4
        self._stack = (image_stack.of_video if is_clip else image_stack.of_image)(image, mask)
        self._seed, self._n_jobs, self._device = draw_seed(random_state), n_jobs, device
        self._features = check_features(features, self._stack)
        self._kept: tuple[tuple[int, Box], Clip] | None = None

    def segment(self, n_segments: int = 4, scribbles: Any = None, *, box: Any = None) -> np.ndarray:
        """Divide the picture or clip into segments.

        Parameters
        ----------
        n_segments, scribbles, box
            As for `segment_image` or `segment_video`. Pass all the strokes each time.

        Returns
        -------
        int32 array
            Labels, as from those functions.
        """
        return self._segment(n_segments, scribbles, box, None)

    def _segment(self, n_segments: int, scribbles: Any, box: Any, out: Any) -> Any:
        with running(self._n_jobs), on_device(self._device):
            box = None if box is None else check_box(box, self._stack)
            strokes = None if scribbles is None else find_strokes(scribbles, self._stack, box is not None)
            strokes = strokes if box is None else boxed(strokes, box, self._stack)
            count = n_segments if strokes is None else len(strokes.values)
            if np.ndim(count):
                raise InputError("n_segments must be a number. Pass strokes as scribbles=.")
            check_count("n_segments", count)
            if count > MAX_SEGMENTS:
                raise TooLargeError(f"{count:,} segments are asked for, and the limit is {MAX_SEGMENTS:,}.")
            # Every picture has landmarks enough for fifty segments.
            least = _LANDMARKS_A_SEGMENT * count if count > 50 else 0
            view = view_of(strokes, self._stack.shape[1:])
            if self._kept is None or self._kept[0] != (least, view):
                self._kept = (least, view), self._clip(least, view)
            clip = self._kept[1]
            if strokes is None or clip.stack is self._stack:
                labels = clip.segment(int(count), strokes, out)
            else:
                labels = self._round(view, strokes, clip.segment(int(count), strokes.seen_in(view)))
        return labels if self._stack.is_clip else labels[0]

    @cached_property
    def _patches(self) -> Patches | None:
        return None if self._features is None else find_patches(self._features, self._stack)

    def _clip(self, least_landmarks: int, view: Box) -> Clip:
        stack, patches = self._stack, self._patches
        if view != (0, 0, *stack.shape[1:]):
            image_stack.checked_frames(*stack.part(slice(0, 1)))  # An error names its place in the whole.
            stack, patches = stack.cropped(*view.cells()), patches and replace(patches, corner=view[:2])
        return Clip(stack, least_landmarks, self._seed, patches)

    def _round(self, view: Box, strokes: Strokes, within: np.ndarray) -> np.ndarray:
        """The whole picture's labels, from those within the view."""
        labels = np.full(self._stack.shape, strokes.values[strokes.background], np.int32)
        labels[tuple(strokes.places)] = strokes.values[strokes.names]
        inside = image_stack.checked_frames(*self._stack.part(slice(0, 1))).inside
        if inside is not None:
            labels[~inside] = -1
        labels[(0, *view.cells())] = within[0]
        return labels


def segment_image(
    image: Any,
    n_segments: int = 4,
    scribbles: Any = None,
    *,
    box: Any = None,
    features: Any = None,
    mask: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    device: Any = None,
) -> np.ndarray:
    """Divide a picture into segments.

    Parameters
    ----------
    image : array of shape (rows, columns) or (rows, columns, channels), or a Pillow image
        Three channels are RGB, and four are RGBA. Any other number are bands in the same units.
    n_segments : int
        How many segments to make. It is not used with `scribbles` or `box`.
    scribbles : array of shape (rows, columns), or a picture
        0 is unmarked, and the result carries the other values as its labels. A picture has strokes in any
        colours, on the image or on a blank or transparent layer; its colours become 1, 2, ….
    box : (top, left, bottom, right)
        In pixels, round an object, which gets the label 1, and the rest 0. Strokes of one label mark the
        object. Of several labels, the one drawn outside the box, or else most like the outside, fills it.
    features : "dinov2", a folder, or an array of shape (h, w, c)
        Make segments follow meaning. "dinov2" needs the `features` extra, and fetches facebook/dinov2-small
        on first use; a folder holds such a model. An array spans the picture, at any resolution.
    mask : array of shape (rows, columns)
        False leaves a pixel out, as full transparency does.
    random_state : int
        The same seed gives the same labels.
    n_jobs : int
        Threads. By default, one a core.
    device : str or torch.device, optional
        Where the network of `features` runs, such as "cuda".

    Returns
    -------
    int32 array of shape (rows, columns)
        Labels from 0, the largest segment first. Pixels that are left out have −1.

    Examples
    --------
    >>> import numpy as np
    >>> from eigencut import segment_image
    >>> image = np.tile(np.uint8([0] * 20 + [255] * 10), (20, 1))
    >>> segment_image(image, 2)[0, [0, -1]].tolist()
    [0, 1]
    >>> image[6:14, 5:13] = 120
    >>> int(segment_image(image, box=(4, 3, 16, 15)).sum())
    64
    """
    checked = image_stack.of_image(from_tensor(image), from_tensor(mask))
    segmenter = Segmenter(
        checked.frames[0],
        mask=checked.mask,
        features=features,
        random_state=random_state,
        n_jobs=n_jobs,
        device=device,
    )
    return segmenter.segment(n_segments, scribbles, box=box)


def segment_video(
    frames: Any,
    n_segments: int = 6,
    scribbles: Any = None,
    *,
    features: Any = None,
    mask: Any = None,
    out: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    device: Any = None,
) -> Any:
    """Divide a clip into segments that keep their labels through time.

    Parameters
    ----------
    frames : array of shape (frames, rows, columns) or (frames, rows, columns, channels)
        A memory-mapped array is read a few frames at a time. A Dask array is worked on where it is.
    scribbles : array of shape (frames, rows, columns), or dict
        Or the first frame's strokes alone, or a dict from frame numbers to their strokes.
    features : "dinov2", a folder, or an array of shape (t, h, w, c)
        As for `segment_image`. An array spans the clip, at any resolution in time too.
    mask : array of shape (rows, columns) or (frames, rows, columns)
    out : array of shape (frames, rows, columns), of int32 or int64
        Receives the labels. Memory-map it for a long clip.
    n_segments, random_state, n_jobs, device
        As for `segment_image`.

    Returns
    -------
    int32 array of shape (frames, rows, columns)
        `out` if it is given, and otherwise a Dask array if `frames` is one.

    Examples
    --------
    >>> import numpy as np
    >>> from eigencut import segment_video
    >>> frames = np.tile(np.uint8([0] * 20 + [255] * 10), (3, 20, 1))
    >>> segment_video(frames, 2)[:, 0, [0, -1]].tolist()
    [[0, 1], [0, 1], [0, 1]]
    """
    segmenter = Segmenter(
        frames,
        mask=mask,
        video=True,
        features=features,
        random_state=random_state,
        n_jobs=n_jobs,
        device=device,
    )
    shape = segmenter._stack.shape
    if out is not None and (getattr(out, "shape", None) != shape or out.dtype not in (np.int32, np.int64)):
        raise InputError(f"out must be an array of int32 or int64 with the shape {shape}.")
    return segmenter._segment(n_segments, scribbles, None, out)
