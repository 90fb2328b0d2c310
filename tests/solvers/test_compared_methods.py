"""Nyström, LSC, KASP, LELVM and SSSC against dense versions, and what all the methods have in common."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import Lasso

from eigencut import (
    KASP,
    ONGR,
    SSSC,
    InputError,
    Nystrom,
    SpectralClustering,
    SpectralEmbedding,
    graphs,
    load,
)
from eigencut.metrics import accuracy
from eigencut.solvers.kasp import find_leaves, grow_tree
from eigencut.solvers.sssc import SubspaceRule, sparse_codes

METHODS = ["ongr", "lsc", "nystrom", Nystrom("extension"), "kasp", KASP("tree"), "lelvm", "sssc"]
GAMMA = 1.5
seeds = st.integers(0, 1000)


def cloud(seed, n=150, m=20):
    X = np.random.default_rng(seed).random((n, 3)) * [4, 2.5, 1.5] + 10
    return X, X[:m]


def gaussian(first, second):
    return np.exp(-GAMMA * cdist(first, second, "sqeuclidean"))


def eigenpairs(W, count=4):
    D = np.diag(W.sum(axis=1))
    values, vectors = scipy.linalg.eigh(D - W, D)
    return values[:count], vectors[:, :count]


def check(method, X, landmarks, values, vectors, **settings):
    settings = settings or {"gamma": GAMMA}
    model = SpectralEmbedding(3, method=method, landmarks=landmarks, **settings).fit(X)
    np.testing.assert_allclose(model.eigenvalues_, values, atol=1e-4)
    expected = vectors[:, 1:] * np.sign(np.sum(vectors[:, 1:] * model.embedding_, axis=0))
    np.testing.assert_allclose(model.embedding_, expected, atol=2e-3 * np.abs(expected).max())
    np.testing.assert_allclose(model.transform(X), model.embedding_, atol=1e-5)


@given(seeds)
def test_orthogonal_nystrom_solves_the_low_rank_graph(seed):
    X, _ = cloud(seed)
    U = np.mgrid[10.3:14:0.85, 10.3:12.5:0.95, 10.3:11.5:0.9].reshape(3, -1).T
    W = gaussian(X, U) @ np.linalg.solve(gaussian(U, U), gaussian(U, X))
    check("nystrom", X, U, *eigenpairs(W))


def test_with_every_point_a_landmark_the_answer_is_exact():
    X, _ = cloud(0, n=60)
    check("nystrom", X, X, *eigenpairs(gaussian(X, X)))
    check("kasp", X, X, *eigenpairs(gaussian(X, X) - np.eye(60)))


@given(seeds)
def test_landmark_only_methods_match_their_formulas(seed):
    X, U = cloud(seed)
    values, vectors = eigenpairs(gaussian(U, U) - np.eye(len(U)))
    averaged = gaussian(X, U) @ vectors / gaussian(X, U).sum(axis=1, keepdims=True)
    check("lelvm", X, U, values, averaged)
    check(Nystrom("extension"), X, U, values, averaged / (1 - values))
    check("kasp", X, U, values, vectors[cdist(X, U).argmin(axis=1)])


@given(seeds)
def test_lsc_gives_the_left_singular_vectors(seed):
    X, U = cloud(seed)
    squares = cdist(X, U, "sqeuclidean")
    P = np.maximum(np.sort(squares, axis=1)[:, [3]] - squares, 0)
    P /= P.sum(axis=1, keepdims=True)
    left, values, _ = np.linalg.svd(P / np.sqrt(P.sum(axis=0)), full_matrices=False)
    check("lsc", X, U, 1 - values[:4] ** 2, left[:, :4], affinity=graphs.Anchors(3))


@pytest.mark.parametrize("method", ["nystrom", Nystrom("extension"), "lelvm"])
def test_a_point_far_from_every_landmark_follows_the_nearest(method):
    X, _ = make_blobs(400, centers=[[0, 0], [9, 0]], random_state=0)
    model = SpectralClustering(2, method=method, n_landmarks=50, gamma=0.5).fit(X)
    assert list(model.predict([[-1e4, 0], [1e4, 0]])) == list(model.predict([[0, 0], [9, 0]]))


def test_nystrom_on_a_window_uses_the_windows_own_weights():
    X = np.random.default_rng(0).random((48, 1))
    points = np.c_[X, np.indices((6, 8)).reshape(2, -1).T]
    inside = cdist(points[:, 1:], points[:, 1:], "chebyshev") <= 2
    W = np.exp(-cdist(points, points, "sqeuclidean") / 8) * inside - np.eye(48)
    model = SpectralEmbedding(3, method=Nystrom("extension"), affinity=graphs.Window((6, 8), 2, 2.0))
    np.testing.assert_allclose(model.fit(X).eigenvalues_, eigenpairs(W)[0], atol=1e-5)


@given(seeds, st.integers(1, 6))
def test_the_tree_cuts_at_medians(seed, depth):
    points = np.random.default_rng(seed).normal(size=(2**depth * 8, 4)).astype(np.float32)
    tree = grow_tree(points, 2**depth, np.random.default_rng(seed))
    assert list(np.bincount(find_leaves(points, *tree))) == [8] * 2**depth


def test_kasp_takes_a_neighbour_graph_on_its_centres():
    X, y = make_moons(2000, noise=0.05, random_state=0)
    model = SpectralClustering(2, method="kasp", affinity=graphs.Neighbors(6), n_landmarks=200).fit(X)
    assert accuracy(y, model.labels_) == 1
    assert len(np.unique(model.embedding_, axis=0)) <= 200


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@given(seeds, st.sampled_from([0.05, 0.2]))
def test_sparse_codes_reach_the_lassos_minimum(seed, penalty):
    atoms = unit(np.random.default_rng(seed).normal(size=(30, 8)))
    codes = sparse_codes(atoms, penalty)
    peer = Lasso(penalty / 8, fit_intercept=False, tol=1e-10, max_iter=10**5).fit(atoms[1:].T, atoms[0]).coef_

    def cost(code):
        return 0.5 * np.sum((atoms[0] - code @ atoms[1:]) ** 2) + penalty * np.abs(code).sum()

    assert not codes.diagonal().any()
    assert cost(codes[0, 1:]) == pytest.approx(cost(peer), rel=1e-2)


@given(seeds)
def test_sssc_assigns_by_the_least_regularised_residual(seed):
    rng = np.random.default_rng(seed)
    atoms, rows = unit(rng.normal(size=(30, 6))), unit(rng.normal(size=(20, 6)))
    labels = np.minimum(np.arange(30) // 4, 2)
    codes = np.linalg.solve(atoms @ atoms.T + 1e-6 * np.eye(30), atoms @ rows.T).T
    parts = [codes * (labels == j) for j in range(3)]
    residuals = [np.linalg.norm(rows - c @ atoms, axis=1) / np.linalg.norm(c, axis=1) for c in parts]
    rule = SubspaceRule(atoms, np.zeros(6), labels, 3, 1e-6)
    assert list(rule.probabilities(rows).argmax(axis=1)) == list(np.argmin(residuals, axis=0))
    assert list(rule.probabilities(atoms).argmax(axis=1)) == list(labels)


def test_sssc_separates_subspaces_that_cross():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(3), 400)
    X = np.vstack([rng.normal(size=(400, 4)) @ rng.normal(size=(4, 20)) for _ in range(3)])
    assert accuracy(y, SpectralClustering(3, method="sssc", n_landmarks=200).fit(X).labels_) == 1


def test_sssc_needs_distinct_directions():
    with pytest.raises(InputError, match="directions"):
        SpectralClustering(3, method="sssc").fit(np.arange(1.0, 21)[:, None])


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_method_clusters_predicts_and_saves(method, tmp_path):
    X, y = make_blobs(1500, centers=12 * np.eye(3), random_state=0)
    model = SpectralClustering(3, method=method, n_landmarks=128).fit(X[:1200])
    assert accuracy(y, np.r_[model.labels_, model.predict(X[1200:])]) > 0.97
    assert np.array_equal(model.predict(X[:1200]), model.labels_)
    probabilities = model.predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert np.array_equal(probabilities.argmax(axis=1), model.predict(X))
    model.save(tmp_path / "model.npz")
    assert np.array_equal(load(tmp_path / "model.npz").predict(X), model.predict(X))
    labels = model.labels_
    assert np.array_equal(model.set_params(n_jobs=1).fit(sp.csr_array(X[:1200])).labels_, labels)
    assert len(set(model.recut(2).labels_)) == 2


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize(("n", "k", "copies"), [(2, 1, 1), (2, 2, 1), (10, 8, 1), (6, 3, 20)])
def test_every_method_takes_tiny_and_repetitive_tables(method, n, k, copies):
    X = np.repeat(np.random.default_rng(0).normal(size=(n, 12)), copies, axis=0)
    assert len(set(SpectralClustering(k, method=method).fit(X).labels_)) == k


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_a_precomputed_graph_is_refused_with_the_methods_that_take_one(method):
    with pytest.raises(InputError, match=r"precomputed graph.*'lll', 'exact'"):
        SpectralClustering(2, method=method, affinity="precomputed").fit(np.ones((5, 5)))


@pytest.mark.parametrize(
    ("method", "word"),
    [(ONGR(-1), "coupling"), (Nystrom("x"), "form"), (KASP("x"), "partition"), (SSSC(1), "penalty")],
)
def test_wrong_settings_are_named(method, word):
    with pytest.raises(InputError, match=word):
        SpectralClustering(2, method=method).fit(np.eye(5))
