import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_blobs

from eigencut import ONGR, SpectralClustering, graphs
from eigencut._core.parts import LocalParts
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs.sparse import SparseGraph
from eigencut.metrics import accuracy
from eigencut.partition.ongr import reconstruct
from eigencut.solvers.anchored import Factor
from eigencut.solvers.ongr import positive_rotation


def random_shares(rng, n=120, m=25, s=4):
    indices = np.argsort(rng.random((n, m)), axis=1)[:, :s].astype(np.int32)
    return Coding(indices, rng.dirichlet(np.ones(s), n).astype(np.float32), m)


def dense_graph(shares):
    P = shares.tocsr().toarray()
    return P / np.maximum(P.sum(axis=0), 1e-300) @ P.T


def polar(matrix):
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def dense_ongr(W, F, coupling, steps):
    """The poster's updates, with the objective as it is defined."""
    history = []
    for step in range(steps):
        G = np.maximum(0, (W @ F + coupling * F) / (1 + coupling))
        history.append(np.sum((W - F @ G.T) ** 2) + coupling * np.sum((F - G) ** 2))
        if step < steps - 1:
            F = polar(W @ G + coupling * G)
    return F, G, np.array(history)


@given(st.integers(0, 1000), st.integers(1, 9), st.sampled_from([0, 0.01, 1, 30]))
def test_steps_on_parts_match_the_dense_updates(seed, k, coupling):
    rng = np.random.default_rng(seed)
    shares, start = random_shares(rng), rng.standard_normal((25, k)) + 0.3
    parts = [shares[:50], shares[50:51], shares[51:]]
    fit = ONGR(coupling, max_iter=6, tol=0).alternate(Factor(LocalParts(parts), [50, 1, 69]), start)

    W, G = dense_graph(shares), np.maximum(0, shares.tocsr() @ start)
    _, G, history = dense_ongr(W, polar(W @ G + coupling * G), coupling, len(fit.objective))
    np.testing.assert_allclose(np.vstack([x.memberships.T for x in fit.state.items]), G, atol=1e-5)
    np.testing.assert_allclose(fit.objective, history, rtol=1e-5)
    assert np.all(np.diff(fit.objective) <= 1e-9)


@given(st.integers(0, 1000), st.sampled_from([0.01, 1]))
def test_on_any_graph_the_factor_is_orthonormal_and_the_objective_never_rises(seed, coupling):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((40, 40)) * (rng.random((40, 40)) < 0.3), 1)
    weights += weights.T
    start = polar(rng.standard_normal((40, 3)))
    result = reconstruct(SparseGraph.of_matrix(weights), start, ONGR(coupling, max_iter=8, tol=0))

    W = weights / np.sqrt(np.outer(weights.sum(axis=1), weights.sum(axis=1)))
    F, G, history = dense_ongr(W, start, coupling, len(result.objective))
    np.testing.assert_allclose(result.factor.T @ result.factor, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(result.factor, F, atol=1e-7)
    np.testing.assert_allclose(np.maximum(result.scores, 0), G, atol=1e-7)
    np.testing.assert_allclose(np.sum(W**2) + np.array(result.objective), history)
    assert np.all(np.diff(result.objective) <= 1e-12)


@given(st.integers(0, 1000))
def test_the_start_does_not_depend_on_signs(seed):
    rng = np.random.default_rng(seed)
    vectors, signs = rng.standard_normal((60, 6)), rng.choice([-1, 1], 6)
    first, second = (x @ positive_rotation(x, 4, 1, rng) for x in (vectors, vectors * signs))
    np.testing.assert_allclose(first, second, atol=1e-8)


@given(st.integers(0, 1000))
def test_the_factors_eigenvectors_are_those_of_the_dense_graph(seed):
    shares = random_shares(np.random.default_rng(seed))
    values, vectors = Factor.of_coding(shares).eigenpairs(5)
    W, lifted = dense_graph(shares), shares.lift(vectors)
    np.testing.assert_allclose(values, 1 - np.linalg.eigvalsh(W)[::-1][:5], atol=1e-5)
    np.testing.assert_allclose(W @ lifted, lifted * (1 - values), atol=1e-5)
    np.testing.assert_allclose(lifted.T @ lifted, np.eye(5), atol=1e-5)


@pytest.mark.parametrize("landmarks", ["kmeans", "random"])
def test_digits(landmarks):
    X, y = load_digits(return_X_y=True)
    model = SpectralClustering(10, method="ongr", landmarks=landmarks, n_landmarks=400).fit(X)
    assert accuracy(y, model.labels_) > 0.75
    assert len(model.objective_history_) > 2
    assert np.all(np.diff(model.objective_history_) <= 1e-9)
    assert np.mean(model.predict(X) == model.labels_) > 0.999


@pytest.mark.parametrize("coupling", [0, 1, 100])
def test_predict_agrees_with_the_fit_at_any_coupling(coupling):
    X = make_blobs(900, centers=4, cluster_std=1.5, random_state=1)[0]
    model = SpectralClustering(4, method=ONGR(coupling), n_landmarks=100).fit(X)
    assert np.mean(model.predict(X) == model.labels_) > 0.98


@given(st.integers(0, 1000), st.integers(2, 12))
def test_no_cluster_is_empty(seed, k):
    X = np.random.default_rng(seed).normal(size=(14, 2))
    assert len(set(SpectralClustering(k, method="ongr").fit(X).labels_)) == k


@pytest.mark.parametrize("affinity", ["auto", "rbf", graphs.Anchors(), "precomputed"])
def test_assign_labels_on_any_graph(affinity):
    X, y = make_blobs(450, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
    if affinity == "precomputed":
        X = np.exp(-np.square(X[:, None] - X).sum(axis=2))
    model = SpectralClustering(3, method="exact", affinity=affinity, assign_labels="ongr", n_landmarks=60)
    assert accuracy(y, model.fit(X).labels_) > 0.99
