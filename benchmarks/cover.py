"""The README's picture, from made-up points and the demo's data."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons

from benchmarks.harness import OUT
from eigencut import SpectralClustering, plot, segment_image
from eigencut.io.images.pictures import read_pixels, sample_photograph
from eigencut.plot.figures import cluster_colours


def shapes(ax):
    rings = make_circles(1500, noise=0.04, factor=0.45, random_state=0)[0]
    moons = 0.8 * make_moons(1200, noise=0.06, random_state=0)[0] + (2.2, 0.35)
    blobs = make_blobs([300, 100], centers=[(2.1, -0.9), (3.3, -0.8)], cluster_std=0.13, random_state=0)[0]
    points = np.r_[rings, moons, blobs]
    labels = SpectralClustering("auto").fit_predict(points)
    ax.scatter(*points.T, s=2, c=cluster_colours(labels))
    ax.set(title="Points, with k unknown", aspect="equal")


def digits(ax):
    """A column for each cluster, of digits drawn at random from it."""
    X, rng = load_digits().data, np.random.default_rng(0)
    labels = SpectralClustering(10).fit_predict(X)
    drawn = np.array([rng.choice(X[labels == label], 6, replace=False) for label in range(10)]) / 16
    inks = np.pad(drawn.reshape(10, 6, 8, 8), ((0, 0), (0, 0), (1, 1), (0, 0))).reshape(10, -1, 8, 1)
    colours = cluster_colours(np.arange(10))
    ax.imshow(np.hstack([1 - ink * (1 - 0.8 * colour) for ink, colour in zip(inks, colours, strict=True)]))
    ax.set(title="Digits, a column a cluster")


if __name__ == "__main__":
    figure = Figure((10, 2.3), layout="constrained")
    axes = figure.subplots(1, 3, width_ratios=(1.9, 1.35, 1.5))
    shapes(axes[0])
    digits(axes[1])
    photograph = read_pixels(sample_photograph())
    plot.overlay(photograph, segment_image(photograph, 6), ax=axes[2]).set(title="A photograph")
    for ax in axes:
        ax.set_axis_off()
    OUT.mkdir(exist_ok=True)
    figure.savefig(OUT / "cover.jpg", dpi=100, pil_kwargs={"quality": 85})
