"""The pictures that the benchmarks use, from `--data DIR`, and measures of a segmentation."""

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt
from sklearn.metrics.cluster import contingency_matrix

from benchmarks import harness
from eigencut._core.overlay import overlay_pixels


def chosen(description, experiments):
    """Run the experiments named on the command line, or all of them."""
    parser = harness.options(description)
    parser.add_argument("--only", nargs="+", choices=list(experiments), default=list(experiments))
    options = parser.parse_args()
    if options.data is None:
        parser.error("these pictures cannot be downloaded: pass --data DIR (see docs/benchmarks.md)")
    for name in options.only:
        experiments[name](options.data, options.seeds)


def picture(folder, name):
    return np.array(Image.open(folder / "images" / f"{name}.png"))


def walk(folder):
    with np.load(folder / "video" / "walk_41x120x160.npz") as file:
        return file["frames"]


def bsds(folder):
    """Each photograph, with its human segmentations."""
    return [
        (
            np.array(Image.open(path)),
            [np.array(Image.open(x)) for x in sorted(path.parent.glob(f"{path.stem}_gt*"))],
        )
        for path in sorted((folder / "bsds500").glob("*.jpg"))
    ]


def covering(truth, labels):
    """The mean over true segments, weighted by area, of the best intersection over union."""
    table = contingency_matrix(truth.ravel(), labels.ravel())
    areas = table.sum(axis=1, keepdims=True)
    return float(
        np.sum(areas * (table / (areas + table.sum(axis=0) - table)).max(1, keepdims=True)) / truth.size
    )


def strokes_inside(truth):
    """A straight stroke, three pixels wide, along the middle of each segment above 0.5% of the picture."""
    strokes = np.zeros_like(truth)
    for label in np.flatnonzero(np.bincount(truth.ravel()) > 0.005 * truth.size):
        inside = truth == label
        pixels, depths = np.argwhere(inside), distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1][inside]
        across, along = np.abs((pixels - pixels[depths.argmax()]) @ np.linalg.eigh(np.cov(pixels.T))[1]).T
        drawn = (across <= 1.5) & (along <= np.sqrt(len(pixels)) / 2) & (depths >= min(5, depths.max() / 2))
        strokes[tuple(pixels[drawn].T)] = label
    return strokes


def save_overlays(name, pairs):
    """(image, labels) pairs of one height, side by side."""
    harness.OUT.mkdir(exist_ok=True)
    Image.fromarray(np.hstack([overlay_pixels(*pair) for pair in pairs])).save(harness.OUT / f"{name}.png")


def cutouts(folder):
    """Each photograph, its strokes (1 the ground, 2 the object) and its mask (255 the object, 128 unsure)."""
    return [
        [
            np.array(Image.open(path.with_name(path.stem + end)))
            for end in (".jpg", "_strokes.png", "_mask.png")
        ]
        for path in sorted((folder / "cutouts").glob("*.jpg"))
    ]


def box_round(mask, growth=0.1):
    """The object's bounds, grown on each side by a share of its size, within the picture."""
    places = np.argwhere(mask == 255)
    first, last = places.min(axis=0), places.max(axis=0) + 1
    margin = np.round(growth * (last - first)).astype(int)
    return (*np.maximum(first - margin, 0).tolist(), *np.minimum(last + margin, mask.shape).tolist())


def overlap(mask, found):
    """Intersection over union, where the mask is sure."""
    return float(np.sum(found & (mask == 255)) / np.sum(found & (mask == 0) | (mask == 255)))
