"""Cut-outs from strokes and from a box, beside OpenCV's grabCut, and what features earn and cost."""

import time

import cv2
import numpy as np

from benchmarks import pictures
from benchmarks.harness import in_own_process, print_table
from eigencut import Segmenter, segment_image
from eigencut._core.blocks import threads
from eigencut.segmentation import dinov2

_GROUND, _OBJECT = 1, 2
_PARTS = ("all", np.s_[:]), ("choosing half", np.s_[::2]), ("other half", np.s_[1::2])


def timed(function, *arguments, **keywords):
    """(result, CPU seconds). Everything here runs on one thread, as grabCut does."""
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def grab_cut(image, scribbles=None, box=None):
    """Five iterations. It returns labels as eigencut does."""
    cv2.setRNGSeed(0)
    if box is None:
        state = np.uint8([cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD])[scribbles]
    else:
        state = np.full(image.shape[:2], cv2.GC_BGD, np.uint8)
        # It needs some ground, though a box may fill the picture.
        state[1:-1, 1:-1][max(box[0] - 1, 0) : box[2] - 1, max(box[1] - 1, 0) : box[3] - 1] = cv2.GC_PR_FGD
    cv2.grabCut(image, state, None, np.zeros((1, 65)), np.zeros((1, 65)), 5, cv2.GC_INIT_WITH_MASK)
    return (state & 1) + (box is None)


def _one_more(strokes, mask, labels):
    """A dab on the place that is most wrong, as a user would add."""
    wrong = np.pad((labels == _OBJECT) != (mask == 255), 1) & np.pad(mask != 128, 1)
    depths = cv2.distanceTransform(wrong.astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    row, column = np.unravel_index(depths.argmax(), depths.shape)
    label, radius = _OBJECT if mask[row, column] == 255 else _GROUND, int(min(depths.max() - 1, 5))
    return cv2.circle(strokes.copy(), (int(column), int(row)), max(radius, 0), label, -1)


def _ours(data, seeds, features):
    """By picture: IoU from strokes, after one more and from a box; seconds for the same."""
    runs = np.empty((seeds, len(data), 6))
    for seed, place in np.ndindex(runs.shape[:2]):
        image, strokes, mask = data[place]
        settings = {"features": features and features[place], "random_state": seed, "n_jobs": 1}
        segmenter = Segmenter(image, **settings)
        labels, first = timed(segmenter.segment, scribbles=strokes)
        mended, further = timed(segmenter.segment, scribbles=_one_more(strokes, mask, labels))
        boxed, seconds = timed(segment_image, image, box=pictures.box_round(mask), **settings)
        scores = [
            pictures.overlap(mask, found) for found in (labels == _OBJECT, mended == _OBJECT, boxed == 1)
        ]
        runs[seed, place] = *scores, first, further, seconds
    return runs.mean(axis=0)


def _show(results):
    header = ["strokes", "a dab more", "box", "strokes s", "a dab more s", "box s"]
    rows = [[name, part, *runs[x].mean(axis=0)] for name, runs in results.items() for part, x in _PARTS]
    print_table(["method", "pictures", *header], rows)


def plain(folder, seeds):
    data, theirs = pictures.cutouts(folder), []
    cv2.setNumThreads(1)
    _ours(data[-1:], 1, None)
    ours = _ours(data, seeds, None)
    for image, strokes, mask in data:
        labels, first = timed(grab_cut, image, strokes)
        boxed, seconds = timed(grab_cut, image, box=pictures.box_round(mask))
        scores = pictures.overlap(mask, labels == _OBJECT), np.nan, pictures.overlap(mask, boxed == 1)
        theirs.append([*scores, first, np.nan, seconds])
    _show({"eigencut": ours, "grabCut": np.array(theirs)})
    mine, peer = ours.mean(axis=0), np.mean(theirs, axis=0)
    rows = [
        ["strokes over grabCut", mine[3] / peer[3], 1],
        ["box over grabCut", mine[5] / peer[5], 1],
        ["a further stroke over the first", mine[4] / mine[3], 1 / 3],
    ]
    print_table(["time", "ratio", "target: under"], rows)


def features(folder, seeds):
    """It needs the `features` extra. The first table's times leave the model out."""
    data, photographs = pictures.cutouts(folder), pictures.bsds(folder)
    with threads(1):
        described = [dinov2.describe("dinov2", item[0], None, False) for item in data + photographs]
    _ours(data[-1:], 1, described[len(data) - 1 :])
    _show({"with DINOv2": _ours(data, seeds, described)})
    coverings = np.empty((seeds, len(photographs)))
    for seed, place in np.ndindex(seeds, len(photographs)):
        image, truths = photographs[place]
        segmenter = Segmenter(image, features=described[len(data) + place], random_state=seed)
        scores = [pictures.covering(x, segmenter.segment(len(np.unique(x)))) for x in truths]
        coverings[seed, place] = np.mean(scores)
    print_table(["BSDS500", "covering"], [[part, coverings[:, x].mean()] for part, x in _PARTS])
    added, forward = _cost(data[::10])
    print_table(["s added", "s of the forward pass", "ratio: under 2"], [[added, forward, added / forward]])


def _cost(data):
    import torch

    model, added, forward = dinov2._load("dinov2"), 0.0, 0.0
    torch.set_num_threads(1)
    for image, strokes, _ in data:
        added += timed(segment_image, image, scribbles=strokes, features="dinov2", n_jobs=1)[1]
        added -= timed(segment_image, image, scribbles=strokes, n_jobs=1)[1]
        sides = model.config.patch_size * np.array(dinov2._grid(*image.shape[:2], dinov2._PATCHES))
        with torch.inference_mode():
            forward += timed(model, torch.randn(1, 3, *sides))[1]
    return added / len(data), forward / len(data)


def _large(photograph, strokes, mask, megapixels):
    scale = np.sqrt(megapixels * 1e6 / mask.size)
    image = cv2.resize(photograph, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    image ^= np.random.default_rng(0).integers(8, size=image.shape, dtype=np.uint8)  # A sensor's noise.
    strokes, mask = (
        cv2.resize(x, image.shape[1::-1], interpolation=cv2.INTER_NEAREST) for x in (strokes, mask)
    )
    step = int(scale / 2) or 1
    segment_image(image[::step, ::step], scribbles=strokes[::step, ::step])
    segmenter = Segmenter(image, n_jobs=1)
    labels, first = timed(segmenter.segment, scribbles=strokes)
    further = timed(segmenter.segment, scribbles=_one_more(strokes, mask, labels))[1]
    return {"IoU": pictures.overlap(mask, labels == _OBJECT), "s": first, "a dab more s": further}


def large(folder, seeds):
    """The first photograph and its strokes, enlarged."""
    first = pictures.cutouts(folder)[0]
    runs = {size: in_own_process(_large, *first, size) for size in (3, 12, 48)}
    print_table(["megapixels", *runs[3]], [[size, *run.values()] for size, run in runs.items()])


if __name__ == "__main__":
    pictures.chosen(__doc__, {"plain": plain, "features": features, "large": large})
