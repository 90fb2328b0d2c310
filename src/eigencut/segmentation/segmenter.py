"""The public face of segmentation."""

from typing import Any

import numpy as np

from eigencut._core.errors import InputError, TooLargeError, check_count
from eigencut._core.run import draw_seed, running
from eigencut.data import image_stack
from eigencut.segmentation.clip import Clip
from eigencut.segmentation.strokes import find_strokes

MAX_SEGMENTS = 1000
_LANDMARKS_A_SEGMENT = 4


class Segmenter:
    """Segments one picture or clip many times. The first call does the work, and later ones reuse it.

    Parameters
    ----------
    image : array
        As for `segment_image`, or as for `segment_video` if it has four axes or `video` is true. It is not
        copied, so leave it unchanged.
    mask, random_state, n_jobs
        As for `segment_image`.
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
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        is_clip = video or len(getattr(image, "shape", ())) == 4
        self._stack = (image_stack.of_video if is_clip else image_stack.of_image)(image, mask)
        self._seed, self._n_jobs = draw_seed(random_state), n_jobs
        self._clip: Clip | None = None

    def segment(self, n_segments: int = 4, scribbles: Any = None) -> np.ndarray:
        """Divide the picture or clip into segments.

        Parameters
        ----------
        n_segments, scribbles
            As for `segment_image` or `segment_video`. Pass all the strokes each time.

        Returns
        -------
        int32 array
            Labels, as from those functions.
        """
        return self._segment(n_segments, scribbles, None)

    def _segment(self, n_segments: int, scribbles: Any, out: Any) -> Any:
        with running(self._n_jobs):
            strokes = None if scribbles is None else find_strokes(scribbles, self._stack)
            count = n_segments if strokes is None else len(strokes.values)
            if np.ndim(count):
                raise InputError("n_segments must be a number. Pass strokes as scribbles=.")
            check_count("n_segments", count)
            if count > MAX_SEGMENTS:
                raise TooLargeError(f"{count:,} segments are asked for, and the limit is {MAX_SEGMENTS:,}.")
            # Every picture has landmarks enough for fifty segments.
            least = _LANDMARKS_A_SEGMENT * count if count > 50 else 0
            if self._clip is None or self._clip.least_landmarks != least:
                self._clip = Clip(self._stack, least, self._seed)
            labels = self._clip.segment(int(count), strokes, out)
        return labels if self._stack.is_clip else labels[0]


def segment_image(
    image: Any,
    n_segments: int = 4,
    scribbles: Any = None,
    *,
    mask: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Divide a picture into segments.

    Parameters
    ----------
    image : array of shape (rows, columns) or (rows, columns, channels), or a Pillow image
        Three channels are RGB, and four are RGBA. Any other number are bands in the same units.
    n_segments : int
        How many segments to make. With `scribbles`, the strokes decide.
    scribbles : array of shape (rows, columns), or a picture
        0 is unmarked, and the result carries the other values as its labels. A picture has strokes in any
        colours, on the image or on a blank or transparent layer; its colours become 1, 2, ….
    mask : array of shape (rows, columns)
        False leaves a pixel out, as full transparency does.
    random_state : int
        The same seed gives the same labels.
    n_jobs : int
        Threads. By default, one a core.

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
    """
    checked = image_stack.of_image(image, mask)
    segmenter = Segmenter(checked.frames[0], mask=checked.mask, random_state=random_state, n_jobs=n_jobs)
    return segmenter.segment(n_segments, scribbles)


def segment_video(
    frames: Any,
    n_segments: int = 6,
    scribbles: Any = None,
    *,
    mask: Any = None,
    out: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Any:
    """Divide a clip into segments that keep their labels through time.

    Parameters
    ----------
    frames : array of shape (frames, rows, columns) or (frames, rows, columns, channels)
        A memory-mapped array is read a few frames at a time. A Dask array is worked on where it is.
    scribbles : array of shape (frames, rows, columns), or dict
        Or the first frame's strokes alone, or a dict from frame numbers to their strokes.
    mask : array of shape (rows, columns) or (frames, rows, columns)
    out : array of shape (frames, rows, columns), of int32 or int64
        Receives the labels. Memory-map it for a long clip.
    n_segments, random_state, n_jobs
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
    segmenter = Segmenter(frames, mask=mask, video=True, random_state=random_state, n_jobs=n_jobs)
    shape = segmenter._stack.shape
    if out is not None and (getattr(out, "shape", None) != shape or out.dtype not in (np.int32, np.int64)):
        raise InputError(f"out must be an array of int32 or int64 with the shape {shape}.")
    return segmenter._segment(n_segments, scribbles, out)
