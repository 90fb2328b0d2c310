"""Several views: mfeat's six, and the LLL paper's aggregation of three features of the PIE faces."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from benchmarks import datasets, harness
from benchmarks.face_features import features
from eigencut import MultiViewSpectralClustering, SpectralClustering, graphs
from eigencut.graphs.stored import StoredGraph
from eigencut.metrics import accuracy
from eigencut.solvers.aggregation import fit_in, published_rounds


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
    """The published rounds with SciPy's solver on the whole graph. Labels, and the seconds of each round."""
    stored, seconds, vectors = [StoredGraph.of_matrix(matrix) for matrix in matrices], [], []

    def solve(weights):
        total = sum(v**2 * matrix for v, matrix in zip(weights, matrices, strict=True))
        scale = sp.diags_array(total.sum(axis=1) ** -0.5)
        start = np.random.default_rng(0).normal(size=total.shape[0])
        return scale @ eigsh(scale @ total @ scale, k, which="LA", tol=1e-6, v0=start)[1][:, ::-1]

    def measure(weights):
        vectors[:], elapsed = harness.timed(lambda: [solve(weights)])
        seconds.append(elapsed)
        return fit_in(stored, vectors[0][:, 1:])

    published_rounds(measure, np.full(len(matrices), 1 / len(matrices)))
    return KMeans(k, n_init=10, random_state=0).fit_predict(normalize(vectors[0])), seconds


def faces(folder, seeds, n_neighbors):
    X, y = datasets.load("pie", folder)
    described, graph = features(X), graphs.Neighbors(n_neighbors)
    views, settings = list(described.values()), {"method": "lll", "affinity": graph}
    rows = [single(f"{name}, lll", view, y, seeds, **settings) for name, view in described.items()]
    rows.append(together("all three, lll", views, y, seeds, **settings))
    rows.append(together("all three, default", views, y, 1))
    matrices = [SpectralClustering(2, **settings).fit(view).affinity_matrix_ for view in views]
    labels, seconds = eigsh_rounds([matrix / matrix.sum() for matrix in matrices], y.max() + 1)
    rows.append([f"all three, {len(seconds)} rounds of eigsh", 100 * accuracy(y, labels), sum(seconds), ""])
    harness.print_table(["PIE", "accuracy, %", "s", "weights"], rows)
    model = MultiViewSpectralClustering(y.max() + 1, **settings).fit(views)
    spent = model.report_.seconds
    rounds = spent["view weights"] + spent["eigenvectors"]
    print(f"A round of eigsh: {np.mean(seconds):.1f} s. All of LLL's rounds: {rounds:.1f} s.")
    print(f"Reducing the graphs first: {spent['reduced problem']:.1f} s.")


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--only", choices=["mfeat", "faces"])
    parser.add_argument("--neighbors", type=int, default=100, help="for the faces; the paper has 1000")
    given = parser.parse_args()
    if given.data is None:
        raise SystemExit("Pass --data DIR, with mfeat.npz and pie.npz.")
    if given.only != "faces":
        mfeat(given.data, given.seeds)
    if given.only != "mfeat":
        faces(given.data, given.seeds, given.neighbors)
