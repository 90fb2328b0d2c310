"""`method="exact"` beside scikit-learn's solvers and SciPy's eigenvalues, on stored 10-neighbour graphs."""

import warnings

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from sklearn import cluster

from benchmarks import datasets, harness
from eigencut import SpectralClustering

SETS = ("usps", "pendigits", "letter", "mnist", "moons_2e5")


def fit(graph, k, solver):
    warnings.simplefilter("ignore")
    if solver == "eigencut":
        model = SpectralClustering(k, method="exact", affinity="precomputed")
    else:
        model = cluster.SpectralClustering(k, affinity="precomputed", eigen_solver=solver, random_state=0)
    model.fit(sp.csr_array(graph[:1500, :1500] + sp.eye_array(1500, k=1) + sp.eye_array(1500, k=-1)))
    seconds = harness.timed(model.fit, graph)[1]
    return {"seconds": seconds, "eigenvalues": getattr(model, "eigenvalues_", None)}


def scipy_eigenvalues(graph, k, flat):
    """One component at a time, since Lanczos skips repeated eigenvalues."""
    scale = sp.diags_array(graph.sum(axis=1) ** -0.5)
    laplacian, values = sp.csr_array(sp.eye_array(graph.shape[0]) - scale @ graph @ scale), []
    components = connected_components(graph)[1]
    for component in range(components.max() + 1):
        part = laplacian[components == component][:, components == component]
        if part.shape[0] < 500:
            values += list(np.linalg.eigvalsh(part.toarray()))
        else:
            mode = {"sigma": -1e-6} if flat else {"which": "SA", "ncv": 4 * k + 20}
            values += list(eigsh(part.tocsc(), k, tol=1e-9, return_eigenvectors=False, **mode))
    return np.sort(values)[:k]


def main():
    parser = harness.options(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    given, rows = parser.parse_args(), []
    for name in given.sets:
        X, y = datasets.load(name, given.data)
        k = int(y.max()) + 1
        graph = SpectralClustering(k, method="lll", affinity="nearest_neighbors", n_landmarks=100)
        with warnings.catch_warnings(action="ignore"):
            graph = graph.fit(X).affinity_matrix_
        ours = harness.in_own_process(fit, graph, k, "eigencut")
        theirs, limit = {}, 60
        for solver in ("amg", "lobpcg", "arpack"):
            if result := harness.in_own_process(fit, graph, k, solver, limit=limit):
                theirs[solver], limit = result["seconds"], min(limit, result["seconds"] + 4)
        best = min(theirs, key=theirs.get)
        error = np.abs(ours["eigenvalues"] - scipy_eigenvalues(graph, k, X.shape[1] < 4)).max()
        rows.append([name, ours["seconds"], best, theirs[best], theirs[best] / ours["seconds"], float(error)])
    harness.print_table(["graph", "eigencut s", "best solver", "its s", "ratio", "eigenvalue error"], rows)


if __name__ == "__main__":
    main()
