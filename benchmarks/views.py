"""Several views: mfeat's six, and the LLL paper's aggregation of three features of the PIE faces."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from benchmarks import datasets, harness
from benchmarks.face_features import features
from eigencut import MultiViewSpectralClustering, SpectralClustering, graphs
from eigencut.graphs.sparse import SparseGraph
from eigencut.metrics import accuracy
from eigencut.solvers.aggregation import agreement_rounds, fit_in, published_rounds


def runs(make, X, y, seeds):
    """Mean accuracy in %, median seconds, and the last model."""
    fits = [harness.timed(make(random_state=seed).fit, X) for seed in range(seeds)]
    scores = [100 * accuracy(y, model.labels_) for model, _ in fits]
    return float(np.mean(scores)), float(np.median([seconds for _, seconds in fits])), fits[-1][0]


def single(name, X, y, seeds, **settings):
    k = y.max() + 1
    return [name, *runs(lambda **seed: SpectralClustering(k, **settings, **seed), X, y, seeds)[:2], ""]


def together(name, views, y, seeds, **settings):
    k = y.max() + 1
    *figures, model = runs(lambda **seed: MultiViewSpectralClustering(k, **settings, **seed), views, y, seeds)
    return [name, *figures, " ".join(f"{weight:.2f}" for weight in model.weights_)]


def mfeat(folder, seeds):
    with np.load(folder / "mfeat.npz") as file:
        views, names, y = (
            np.split(file["X"], file["view_offsets"][1:-1], axis=1),
            file["view_names"],
            file["y"],
        )
    noise = np.random.default_rng(0).normal(size=(len(y), 50))
    rows = [single(name, view, y, seeds) for name, view in zip(names, views, strict=True)]
    rows.append(together("all six", views, y, seeds))
    rows.append(together("and noise", [*views, noise], y, seeds))
    rows.append(together("all six, lll", views, y, seeds, method="lll"))
    harness.print_table(["mfeat", "accuracy, %", "s", "weights"], rows)


def eigsh_rounds(matrices, k):
    """The rounds that eigencut runs on graphs, with SciPy's solver. The vectors, and each solve's seconds."""
    stored, seconds = [SparseGraph.of_matrix(matrix) for matrix in matrices], []

    def solve(weights):
        total = sum(v**2 * matrix for v, matrix in zip(weights, matrices, strict=True))
        scale = sp.diags_array(total.sum(axis=1) ** -0.5)
        start = np.random.default_rng(0).normal(size=total.shape[0])
        # Only eigsh itself is timed, not the sum and scaling that each of its rounds needs.
        found, elapsed = harness.timed(eigsh, scale @ total @ scale, k, which="LA", tol=1e-3, v0=start)
        seconds.append(elapsed)
        return scale @ found[1][:, ::-1]

    def measure(weights):
        return fit_in(stored, solve(weights)[:, 1:])

    weights = agreement_rounds(measure, np.ones(len(matrices)), power=0.2)
    return solve(published_rounds(measure, weights)), seconds


def solving_seconds(model):
    """All that lies between the graphs and the eigenvectors: the paper's times leave out building W."""
    spent = model.report_.seconds
    return sum(seconds for stage, seconds in spent.items() if stage not in ("neighbours", "graph", "labels"))


def faces(folder, seeds, n_neighbors):
    X, y = datasets.load("pie", folder)
    described, graph, k = features(X), graphs.Neighbors(n_neighbors), y.max() + 1
    views, settings = list(described.values()), {"method": "lll", "affinity": graph}
    rows = [single(f"{name}, lll", view, y, seeds, **settings) for name, view in described.items()]
    rows.append(together("all three, lll", views, y, seeds, **settings))
    matrices = [SpectralClustering(2, **settings).fit(view).affinity_matrix_ for view in views]
    vectors, seconds = eigsh_rounds([matrix / matrix.sum() for matrix in matrices], k)
    restarts = (KMeans(k, n_init=10, random_state=seed) for seed in range(seeds))
    score = np.mean([accuracy(y, kmeans.fit_predict(normalize(vectors))) for kmeans in restarts])
    rows.append(["all three, eigsh", 100 * score, "", ""])
    rows += [single(f"{name}, default", view, y, seeds) for name, view in described.items()]
    rows.append(together("all three, default", views, y, seeds))
    rows.append(together("all three, n_neighbors=100", views, y, seeds, n_neighbors=100))
    harness.print_table(["PIE", "accuracy, %", "s", "weights"], rows)
    ours = np.median(
        [solving_seconds(MultiViewSpectralClustering(k, **settings).fit(views)) for _ in range(3)]
    )
    print(f"From the graphs to the vectors, lll takes {ours:.1f} s.")
    theirs = sum(seconds)
    print(f"The {len(seconds)} solves by eigsh take {theirs:.1f} s: {theirs / ours:.1f} times as long.")


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--only", choices=["mfeat", "faces"])
    parser.add_argument("--neighbors", type=int, default=1000, help="for the faces; 1000 is the paper's")
    given = parser.parse_args()
    if given.data is None:
        raise SystemExit("Pass --data DIR, with mfeat.npz and pie.npz.")
    if given.only != "faces":
        mfeat(given.data, given.seeds)
    if given.only != "mfeat":
        faces(given.data, given.seeds, given.neighbors)
