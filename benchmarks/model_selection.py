"""The LLL paper's model selection: 20 bandwidths × 20 numbers of neighbours on 10,000 MNIST digits."""

import warnings

import numpy as np
import sklearn.cluster

from benchmarks import datasets, harness
from eigencut import SpectralClustering, plot, tune
from eigencut.io.figures import new_axes, save_figure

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


def search(X, y, method, step):
    grid = {"n_neighbors": NEIGHBORS[::step], "sigma": SIGMAS[::step]}
    model = SpectralClustering(10, method=method, eigen_tol=1e-3 if method == "exact" else "auto")
    tune(model, X[:1000], {"n_neighbors": [10], "sigma": [1000]})
    (table, _), seconds = harness.timed(tune, model, X, grid, y)
    harness.OUT.mkdir(exist_ok=True)
    table.to_csv(harness.OUT / f"model_selection_{method}.csv", index=False)
    save_figure(
        plot.search_map(table, ax=new_axes(7, 5)).figure, harness.OUT / f"model_selection_{method}.png"
    )
    best = table.loc[table.score.idxmax()]
    alone = model.set_params(method="exact", eigen_tol=1e-3)
    exact = tune(alone, X, {"n_neighbors": [best.n_neighbors], "sigma": [best.sigma]}, y).table.score[0]
    return [method, len(table), seconds, best.n_neighbors, int(best.sigma), 100 * best.score, 100 * exact]


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--methods", nargs="+", default=["lll", "exact", "auto", "scikit-learn"])
    parser.add_argument("--step", type=int, default=1, help="take every step-th value of each setting")
    given = parser.parse_args()
    X, y = (part[-10_000:] for part in datasets.load("mnist", given.data))
    rows = [search(X, y, method, given.step) for method in given.methods if method != "scikit-learn"]
    if "scikit-learn" in given.methods:
        rows.append(
            ["scikit-learn, from a sample", 400, round(400 * scikit_learn_seconds(X)), "", "", "", ""]
        )
    harness.print_table(["method", "cells", "s", "neighbours", "sigma", "best, %", "exact there, %"], rows)
