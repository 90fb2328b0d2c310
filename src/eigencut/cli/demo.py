"""`eigencut demo`."""

import os
import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from eigencut.cli import console

_PICTURE = "eigencut-demo.png"
_SHADES = " .:+#@"
_EXAMPLES = 14


def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help=f"The picture; by default {_PICTURE}.")
    ] = None,
) -> None:
    """Cluster handwritten digits and segment a photograph. Nothing is downloaded."""
    output = output or Path("." if os.access(".", os.W_OK) else tempfile.mkdtemp(), _PICTURE)
    console.check_paths([], [output])
    with console.working():
        from sklearn.cluster import KMeans
        from sklearn.datasets import load_digits

        from eigencut import SpectralClustering, metrics, segment_image
        from eigencut._core import progress
        from eigencut.io.images.pictures import read_pixels, sample_photograph
        from eigencut.plot.figures import check_figure_path, save_figure

        check_figure_path(output)
        X, truth = load_digits(return_X_y=True)
        model = SpectralClustering(10).fit(X)
        with progress.stage("k-means, to compare"):
            baseline = KMeans(10, n_init=10, random_state=0).fit_predict(X)
        photograph = read_pixels(sample_photograph())
        segments = segment_image(photograph, 6)
        with progress.stage("picture"):
            save_figure(_picture(X, model, photograph, segments), output)
    console.result(
        f"Clustered {len(X):,} handwritten digits without their labels. The mean image of each cluster:\n"
    )
    console.result(_sketches(X, model.labels_))
    console.result(
        f"\n{metrics.accuracy(truth, model.labels_):.1%} of the digits are in the right cluster; "
        f"k-means gets {metrics.accuracy(truth, baseline):.1%}.\n"
        f"Also cut a photograph of {segments.size:,} pixels into {segments.max() + 1} segments.\n"
        f"Wrote a picture of both to {output}.\n"
        "Next, your own table: eigencut cluster table.csv -o labels.csv --report report.html"
    )


def _sketches(X: Any, labels: Any) -> str:
    """The clusters' mean images in characters, five to a row."""
    blocks = []
    for label in range(labels.max() + 1):
        members = X[labels == label]
        shades = (members.mean(axis=0).reshape(8, 8)[:, 1:7] / 17 * len(_SHADES)).astype(int)
        blocks.append(
            [*("".join(2 * _SHADES[shade] for shade in row) for row in shades), f"{len(members)} rows"]
        )
    rows = [zip(*blocks[start : start + 5], strict=True) for start in range(0, len(blocks), 5)]
    return "\n\n".join(
        "\n".join("".join(f"{part:^15}" for part in line).rstrip() for line in row) for row in rows
    )


def _picture(X: Any, model: Any, photograph: Any, segments: Any) -> Any:
    import numpy as np
    from matplotlib.figure import Figure

    from eigencut import plot
    from eigencut.plot.figures import cluster_colours

    figure = Figure((10, 7.6), layout="constrained")
    (sheet, scatter), (before, after) = figure.subplots(2, 2, height_ratios=(1.1, 1))
    before.imshow(photograph)
    before.set(title="A photograph", xticks=[], yticks=[], frame_on=False)
    plot.overlay(photograph, segments, ax=after).set(title="Its segments")
    rng, strips = np.random.default_rng(0), []
    for label, colour in enumerate(cluster_colours(np.arange(model.n_clusters_))):
        members = X[model.labels_ == label]
        ink = (
            np.concatenate(
                rng.choice(members, _EXAMPLES, replace=len(members) < _EXAMPLES).reshape(-1, 8, 8), axis=1
            )
            / 16
        )
        strips.append(1 - np.pad(ink, 1)[..., None] * (1 - 0.8 * colour))
    sheet.imshow(np.vstack(strips), interpolation="nearest")
    sheet.set_yticks(10 * np.arange(len(strips)) + 4.5, map(str, range(len(strips))))
    sheet.set(title="Digits drawn at random from each cluster", ylabel="cluster", xticks=[], frame_on=False)
    plot.embedding(model, ax=scatter).set(title="The digits among the eigenvectors", frame_on=False)
    return figure
