"""Every contestant of the table benchmark: a function from (X, k, seed) to labels."""

from functools import partial

import numpy as np
import scipy.sparse as sp


def eigencut(X, k, seed, **settings):
    from eigencut import SpectralClustering

    return SpectralClustering(k, random_state=seed, **settings).fit_predict(X)


def scikit_learn(X, k, seed, solver):
    from sklearn.cluster import SpectralClustering

    model = SpectralClustering(
        k, affinity="nearest_neighbors", eigen_solver=solver, random_state=seed, n_jobs=-1
    )
    return model.fit_predict(X)


def kmeans(X, k, seed):
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=10, random_state=seed).fit_predict(X)


def faiss_pipeline(X, k, seed):
    """What an expert builds by hand: PCA to 50, faiss IVF with 8 probes, `eigsh`, k-means."""
    import faiss
    from scipy.sparse.linalg import eigsh
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize

    points = np.ascontiguousarray(
        PCA(50, random_state=seed).fit_transform(X) if X.shape[1] > 50 else X, np.float32
    )
    n, d = points.shape
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(d), d, min(int(np.sqrt(n)), n // 40))
    index.train(points)
    index.add(points)
    index.nprobe = 8
    squares, neighbors = (x[:, 1:] for x in index.search(points, 11))
    weights = np.exp(-4 * squares / np.maximum(squares[:, -1:], 1e-12)).astype(np.float64)
    graph = sp.csr_array(
        (weights.ravel(), np.maximum(neighbors, 0).ravel(), np.arange(0, 10 * n + 1, 10)), (n, n)
    )
    graph = (graph + graph.T) / 2
    scale = sp.diags_array(graph.sum(axis=1) ** -0.5)
    start = np.random.default_rng(seed).random(n)
    vectors = eigsh(scale @ graph @ scale, k, which="LA", tol=1e-3, v0=start)[1]
    return kmeans(normalize(vectors), k, seed)


def umap_kmeans(X, k, seed):
    """UMAP takes no seed here: with one, it runs on a single thread."""
    from umap import UMAP

    return kmeans(UMAP(n_components=10).fit_transform(X), k, seed)


CONTESTANTS = {
    "eigencut": eigencut,
    "eigencut-lll": partial(eigencut, method="lll"),
    **{f"sklearn-{solver}": partial(scikit_learn, solver=solver) for solver in ("amg", "lobpcg", "arpack")},
    "faiss": faiss_pipeline,
    "kmeans": kmeans,
    "umap": umap_kmeans,
}
