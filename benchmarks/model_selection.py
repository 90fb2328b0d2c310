"""The LLL paper's model selection: 20 bandwidths × 20 numbers of neighbours on 10,000 MNIST digits."""

import warnings

import numpy as np
import sklearn.cluster

from benchmarks import datasets, harness
from eigencut import SpectralClustering, plot, tune
from eigencut.plot.figures import new_axes, save_figure

NEIGHBORS = np.geomspace(5, 100, 20).round().astype(int)
SIGMAS = np.geomspace(250, 5000, 20).round()  # Grey levels; the tenth neighbour is about 1,100 away.


def scikit_learn_seconds(X):
    """The mean over a sample of the grid's neighbours, with the fastest solver."""

    def fit(count, solver):
        model = sklearn.cluster.SpectralClustering(
            10, affinity="nearest_neighbors", n_neighbors=count, eigen_solver=solver, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):
            return harness.timed(model.fit, X)[1]

    solver = min(("lobpcg", "amg"), key=lambda name: fit(NEIGHBORS[10], name))
    return float(np.mean([fit(count, solver) for count in NEIGHBORS[3::7]]))


def search(X, y, method, step, seed):
    """Seconds; and the best cell's accuracy, both as found and when `exact` is run with its settings."""
    grid = {"n_neighbors": NEIGHBORS[::step], "sigma": SIGMAS[::step]}
    tolerance = 1e-3 if method == "exact" else "auto"
    model = SpectralClustering(10, method=method, eigen_tol=tolerance, random_state=seed)
    tune(model, X[:1000], {"n_neighbors": [10, 50], "sigma": [1000]})
    (table, _), seconds = harness.timed(tune, model, X, grid, y)
    if seed == 0:
        stem = harness.OUT / f"model_selection_{method}"
        harness.OUT.mkdir(exist_ok=True)
        table.to_csv(stem.with_suffix(".csv"), index=False)
        save_figure(plot.search_map(table, ax=new_axes(7, 5)).figure, stem.with_suffix(".png"))
    best = table.loc[table.score.idxmax()]
    alone = model.set_params(method="exact", eigen_tol=1e-3)
    exact = tune(alone, X, {"n_neighbors": [best.n_neighbors], "sigma": [best.sigma]}, y).table.score[0]
    return seconds, 100 * best.score, 100 * exact


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--methods", nargs="+", default=["lll", "exact", "auto", "scikit-learn"])
    parser.add_argument("--step", type=int, default=1, help="take every step-th value of each setting")
    given = parser.parse_args()
    X, y = (part[-10_000:] for part in datasets.load("mnist", given.data))
    cells = len(NEIGHBORS[:: given.step]) * len(SIGMAS[:: given.step])
    rows = []
    for method in given.methods:
        if method == "scikit-learn":
            rows.append(
                ["scikit-learn, from a sample", cells, round(cells * scikit_learn_seconds(X)), "", ""]
            )
        else:
            runs = np.array([search(X, y, method, given.step, seed) for seed in range(given.seeds)])
            rows.append([method, cells, round(np.median(runs[:, 0])), *runs[:, 1:].mean(axis=0)])
    harness.print_table(["method", "cells", "s", "best, %", "exact at that cell, %"], rows)
