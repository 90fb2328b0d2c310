"""`segment_image` and `segment_video` with their defaults: quality beside scikit-image, and growth."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import graph
from skimage.segmentation import felzenszwalb, random_walker, slic

from benchmarks import pictures
from benchmarks.harness import in_own_process, print_table, timed
from eigencut import Segmenter, segment_image, segment_video
from eigencut.cli.scheduler import connected
from eigencut.io.images.clips import label_file, open_movie
from eigencut.io.images.pictures import read_pixels, sample_photograph


def slic_and_cut(image):
    """The settings of scikit-image's own example."""
    pieces = slic(image, compactness=30, n_segments=400)
    return graph.cut_normalized(pieces, graph.rag_mean_color(image, pieces, mode="similarity"), rng=0)


def covering(folder, seeds):
    """eigencut makes as many segments as each human did. The peers take no such number."""
    data, rows = pictures.bsds(folder), []
    segment_image(data[0][0])
    runs = []
    for seed, (image, truths) in ((seed, item) for seed in range(seeds) for item in data):
        segmenter = Segmenter(image, random_state=seed)
        results = [timed(segmenter.segment, len(np.unique(truth))) for truth in truths]
        scores = [
            pictures.covering(truth, labels) for truth, (labels, _) in zip(truths, results, strict=True)
        ]
        runs.append((np.mean(scores), results[0][1]))
    rows.append(["eigencut", *np.mean(runs, axis=0)])
    peers = {
        "SLIC and cut_normalized": slic_and_cut,
        "felzenszwalb": lambda x: felzenszwalb(x, 500, 0.8, 200),
    }
    for name, peer in peers.items():
        runs = []
        for image, truths in data:
            labels, seconds = timed(peer, image)
            runs.append((np.mean([pictures.covering(truth, labels) for truth in truths]), seconds))
        rows.append([name, *np.mean(runs, axis=0)])
    print_table(["method", "covering", "s a picture"], rows)


def strokes(folder, seeds):
    """One stroke inside each segment of the first human segmentation; then the same with one stroke more."""
    data = [(image, truths[0], pictures.strokes_inside(truths[0])) for image, truths in pictures.bsds(folder)]
    segment_image(data[0][0], scribbles=data[0][2])
    ours, theirs = [], []
    for seed, (image, truth, drawn) in ((seed, item) for seed in range(seeds) for item in data):
        segmenter, more = Segmenter(image, random_state=seed), drawn.copy()
        labels, first = timed(segmenter.segment, scribbles=drawn)
        more[20:23, 20:80] = truth[20:23, 20:80]
        ours.append((100 * np.mean(labels == truth), first, timed(segmenter.segment, scribbles=more)[1]))
    for image, truth, drawn in data:
        values = np.unique(drawn)
        # The direct solver is the fastest of its modes on these pictures.
        labels, seconds = timed(
            random_walker, image / 255, np.searchsorted(values, drawn), mode="bf", channel_axis=-1
        )
        theirs.append((100 * np.mean(values[labels] == truth), seconds, seconds))
    rows = [["eigencut", *np.mean(ours, axis=0)], ["random_walker", *np.mean(theirs, axis=0)]]
    print_table(["method", "pixels right %", "s", "another stroke s"], rows)


def _large(megapixels):
    photograph = read_pixels(sample_photograph())
    segment_image(photograph.repeat(2, axis=0).repeat(2, axis=1))
    rows = round(np.sqrt(megapixels * 1e6 / 1.5))
    image = np.array(Image.fromarray(photograph).resize((rows * 3 // 2, rows), Image.Resampling.BICUBIC))
    image ^= np.random.default_rng(0).integers(8, size=image.shape, dtype=np.uint8)  # A sensor's noise.
    return {"seconds": timed(segment_image, image, 6)[1]}


def large(folder, seeds):
    """The bundled photograph, enlarged."""
    runs = {size: in_own_process(_large, size) for size in (0.75, 3, 12, 48)}
    print_table(
        ["megapixels", "s", "peak GB"], [[size, x["seconds"], x["peak_gb"]] for size, x in runs.items()]
    )


def _long(path, workers):
    movie = open_movie(path)
    with label_file(None, movie.shape[:3]) as labels:
        if workers:
            with connected("local", workers) as client:
                client.run(segment_video, movie[:3], 2)  # Loads the kernels.
                seconds = timed(segment_video, movie.on_dask(), 6, out=labels)[1]
        else:
            segment_video(movie[:3], 2)
            seconds = timed(segment_video, movie, 6, out=labels)[1]
        steady = np.mean(labels[0:1] == labels[movie.shape[0] - 1 : movie.shape[0]])
    return {"seconds": seconds, "steady": 100 * float(steady)}


def clips(folder, seeds):
    """The 41-frame clip played back and forth, from a file to a file."""
    frames, rows = pictures.walk(folder), []
    with tempfile.TemporaryDirectory() as scratch:
        for count, workers in ((41, 0), (200, 0), (400, 0), (200, 1), (200, 2)):
            np.save(path := Path(scratch) / "clip.npy", frames[np.abs((np.arange(count) + 40) % 80 - 40)])
            run = in_own_process(_long, path, workers)
            rows.append([count, workers or "none", run["seconds"], run["peak_gb"], run["steady"]])
    print_table(["frames", "Dask workers", "s", "caller's peak GB", "same label first and last %"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="skimage")
    pictures.chosen(__doc__, {"covering": covering, "strokes": strokes, "large": large, "clips": clips})
