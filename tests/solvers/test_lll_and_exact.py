import numpy as np
import pytest
import reference
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from shapes import blobs, communities
from sklearn.datasets import make_moons

from eigencut import LLL, EigencutWarning, SpectralClustering, SpectralEmbedding, graphs
from eigencut.graphs import kernels
from eigencut.metrics import accuracy, projection_error
from eigencut.solvers import exact
from eigencut.solvers.reduced import ReducedProblem

POINTS = np.random.default_rng(0).random((700, 2)) * [1.7, 1]
GRAPH = graphs.Neighbors(10, sigma=0.1)
INDICES, SQUARES = reference.neighbors(POINTS, 10)
MATRIX = reference.symmetric(INDICES, np.exp(-SQUARES / 0.02))
VALUES, VECTORS = reference.eigenpairs(MATRIX, 5)


def embed(data=POINTS, affinity=GRAPH, **settings):
    return SpectralEmbedding(4, affinity=affinity, **settings).fit(data)


@pytest.mark.parametrize("m", [40, 300])
def test_lll_is_the_rayleigh_ritz_step_on_its_weights(m):
    landmarks = POINTS[:m] + 1e-3
    values, vectors = reference.eigenpairs(MATRIX, 5, reference.linear_weights(POINTS, landmarks, 6, 0.03))
    model = embed(method=LLL(6, 0.03), landmarks=landmarks)
    np.testing.assert_allclose(model.eigenvalues_, values, atol=1e-6)
    np.testing.assert_allclose(abs(model.embedding_), abs(vectors[:, 1:]), atol=1e-4)
    np.testing.assert_allclose(model.transform(POINTS), model.embedding_, atol=1e-6)


@given(st.integers(0, 2**31), st.integers(8, 150), st.sampled_from(["random", "kmeans"]))
def test_lll_bounds_the_eigenvalues_from_above(seed, m, landmarks):
    model = embed(method="lll", n_landmarks=m, landmarks=landmarks, random_state=seed)
    assert (model.eigenvalues_ >= VALUES - 1e-7).all()


def test_lll_with_every_point_a_landmark_is_exact():
    np.testing.assert_allclose(embed(method="lll", n_landmarks=700).eigenvalues_, VALUES, atol=1e-7)


@pytest.mark.parametrize("m", [30, 250])
def test_duplicate_and_unused_landmarks_do_no_harm(m):
    landmarks = np.r_[POINTS[:m], POINTS[:m], POINTS[:5] + 100] + 1e-3
    values = embed(method="lll", landmarks=landmarks).eigenvalues_
    assert (values >= VALUES - 1e-7).all() and values[0] < 1e-7 and values[-1] < 3 * VALUES[-1]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_reduced_solver_finds_repeated_eigenvalues(form):
    matrix = sp.block_diag([reference.random_graph(20, 0.3, 0)] * 25).toarray()
    degrees = np.diag(matrix.sum(axis=1))
    values = ReducedProblem(form(degrees - matrix), form(degrees)).eigenpairs(28)[0]
    np.testing.assert_allclose(values, reference.eigenpairs(matrix, 28)[0], atol=1e-6)


@pytest.mark.parametrize(("data", "affinity"), [(POINTS, GRAPH), (MATRIX, "precomputed")])
def test_exact_matches_scipy(data, affinity):
    model = embed(data, affinity, method="exact", n_landmarks=30)
    np.testing.assert_allclose(model.eigenvalues_, VALUES, atol=1e-7)
    assert projection_error(VECTORS[:, 1:], model.embedding_) < 1e-3
    assert max(model.report_.residuals) <= 1e-6


def test_exact_on_a_graph_that_is_never_stored(monkeypatch):
    stored = embed(affinity="rbf", gamma=20, method="exact")
    monkeypatch.setattr(kernels, "STORED_ROWS", 0)
    unstored = embed(affinity="rbf", gamma=20, method="exact", n_landmarks=50)
    np.testing.assert_allclose(unstored.eigenvalues_, stored.eigenvalues_, atol=1e-6)


def test_eigen_tol_is_a_dial():
    models = [embed(method="exact", n_landmarks=20, eigen_tol=tol) for tol in (1, 1e-2, 1e-4, 1e-8)]
    errors = [np.sum(model.eigenvalues_ - VALUES) for model in models]
    assert errors[0] > 10 * errors[1] > 100 * errors[2]
    assert max(models[-1].report_.residuals) <= 1e-8


@pytest.mark.parametrize("link", [0, 1e-6])
def test_exact_finds_all_of_many_nearly_repeated_eigenvalues(link):
    graph, labels = communities(25, 40, 0, noise=0)
    matrix = graph.toarray() + link * (np.eye(1000, k=40) + np.eye(1000, k=-40))
    model = SpectralClustering(25, method="exact", affinity="precomputed", n_landmarks=100).fit(matrix)
    np.testing.assert_allclose(model.eigenvalues_, reference.eigenpairs(matrix, 25)[0], atol=1e-8)
    assert accuracy(labels, model.labels_) == 1


def test_exact_says_when_it_has_not_converged(monkeypatch):
    monkeypatch.setattr(exact, "MAX_PASSES", 1)
    with pytest.warns(EigencutWarning, match="did not converge"):
        assert "did not converge" in str(embed(method="exact", n_landmarks=20).report_)


def test_the_dropped_vector_is_the_constant_one_on_a_graph_in_pieces():
    points, _ = blobs([200] * 3, 3, 30, 0)
    embedding = SpectralEmbedding(2, method="exact").fit_transform(points)
    assert np.linalg.matrix_rank(np.c_[np.ones(600), embedding], 1e-3) == 3
    assert abs(embedding.mean(axis=0)).max() < 0.1 * abs(embedding).max()


def test_lll_on_a_graph_without_features():
    points, labels = make_moons(3000, noise=0.07, random_state=0)
    matrix = sp.csr_array(reference.symmetric(reference.neighbors(points, 15)[0], 1))
    model = SpectralClustering(2, method="lll", affinity="precomputed", n_landmarks=200).fit(matrix)
    assert accuracy(labels, model.labels_) > 0.99


def test_a_large_flat_graph_gets_a_fine_sparse_reduced_problem():
    """A torus's eigenvalues are known, and its nodes are shuffled."""
    rings = [sp.eye_array(n, k=1) + sp.eye_array(n, k=1 - n) for n in (300, 200)]
    torus, order = sp.csr_array(sp.kronsum(*rings)), np.random.default_rng(0).permutation(60_000)
    graph = (torus + torus.T)[order][:, order]
    model = embed(graph, "precomputed", method="exact")
    waves = np.sin(np.pi / np.array([np.inf, 300, 300, 200, 200])) ** 2
    np.testing.assert_allclose(model.eigenvalues_, waves, atol=1e-8)
    np.testing.assert_allclose(graph @ model.embedding_ / 4, model.embedding_ * (1 - waves[1:]), atol=1e-6)
