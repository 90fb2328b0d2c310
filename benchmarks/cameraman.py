"""The LLL paper's curves on cameraman: each method's error against landmarks, and against time."""

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.harness import OUT, options, print_table, timed
from eigencut import Nystrom, SpectralEmbedding, graphs
from eigencut.geometry.neighbors.centres import best_kmeans
from eigencut.geometry.space import unit_rows
from eigencut.metrics import clustering_error, projection_error

K = 4
WINDOW = graphs.Window((256, 256), radius=20, sigma=20)
METHODS = {
    "LLL": {"method": "lll", "affinity": WINDOW},
    "Nyström, extension": {"method": Nystrom("extension"), "affinity": WINDOW},
    "Nyström, orthogonal": {"method": "nystrom", "affinity": WINDOW},
    "LSC": {"method": "lsc"},  # It makes its own graph, on the same features.
    "LELVM": {"method": "lelvm", "affinity": WINDOW},
    "KASP": {"method": "kasp", "affinity": WINDOW, "landmarks": "kmeans"},
}


def labels_of(embedding):
    rows = np.ascontiguousarray(unit_rows(embedding[::7]), np.float32)
    return best_kmeans(rows, K, 8, np.random.default_rng(0)).labels


def draw(counts, curves, exact_seconds):
    figure = Figure(figsize=(11, 8), layout="constrained")
    axes = figure.subplots(2, 2, sharex="col", sharey="row")
    for name, curve in curves.items():
        for row in range(2):
            for column, along in enumerate([counts, curve[:, 2]]):
                axes[row, column].loglog(along, curve[:, row], "o-", markersize=4, label=name)
    for ax in axes[:, 1]:
        ax.axvline(exact_seconds, color="grey", linestyle="--", label="exact")
    axes[0, 0].set_ylabel("Projection error, %")
    axes[1, 0].set(ylabel="Clustering error, %", xlabel="Landmarks")
    axes[1, 1].set_xlabel("Seconds, the graph included")
    figure.legend(*axes[0, 1].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    OUT.mkdir(exist_ok=True)
    figure.savefig(OUT / "cameraman.png", dpi=110)
    print(f"Drew {OUT / 'cameraman.png'}")


def main():
    parser = options(__doc__)
    parser.add_argument("--landmarks", type=int, nargs="+", default=[8, 32, 128, 512, 1024])
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("pass --data DIR, with images/cameraman_256.png in it")
    grey = np.asarray(Image.open(arguments.data / "images" / "cameraman_256.png").convert("L"), np.float32)
    X = np.c_[grey.ravel(), np.indices(grey.shape).reshape(2, -1).T]
    for settings in METHODS.values():
        SpectralEmbedding(K, n_landmarks=8, **settings).fit(X)  # Loads the kernels.
    exact, exact_seconds = timed(SpectralEmbedding(K, method="exact", affinity=WINDOW).fit_transform, X)
    exact_labels = labels_of(exact)

    def errors(settings, count, seed):
        model = SpectralEmbedding(
            K, n_landmarks=count, random_state=seed, **{"landmarks": "random"} | settings
        )
        embedding, seconds = timed(model.fit_transform, X)
        wrong = clustering_error(exact_labels, labels_of(embedding))
        return 100 * projection_error(exact, embedding), 100 * wrong, seconds

    counts, seeds = arguments.landmarks, range(arguments.seeds)
    curves = {
        name: np.array(
            [np.mean([errors(settings, count, seed) for seed in seeds], axis=0) for count in counts]
        )
        for name, settings in METHODS.items()
    }
    for column, title in enumerate(["Projection error %", "Clustering error %", "Seconds"]):
        rows = [[name, *curve[:, column].tolist()] for name, curve in curves.items()]
        print_table([f"{title}; landmarks", *counts], rows)
    print(f"Exact: {exact_seconds:.2f} s")
    draw(counts, curves, exact_seconds)


if __name__ == "__main__":
    main()
