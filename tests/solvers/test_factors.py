import numpy as np
import pytest
import reference
import scipy.linalg
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from eigencut.graphs.base import Downdated
from eigencut.solvers import factors, reduced
from eigencut.solvers.factors import Envelope, downdated
from eigencut.solvers.reduced import ReducedProblem

seeds = st.integers(0, 10_000)


def near_links(rng, n, reach):
    """Links between near points of a line, numbered at random. A short reach leaves many components."""
    places = rng.random(n)
    links = np.triu(rng.random((n, n)) * (np.abs(places[:, None] - places) < reach), 1)
    return links + links.T


@given(seeds, st.integers(1, 90), st.sampled_from([0, 0.02, 0.2, 1]), st.sampled_from([1, 7, 128]))
def test_the_envelope_solves_as_a_dense_factor_does(seed, n, reach, panel):
    rng = np.random.default_rng(seed)
    links, right_side = near_links(rng, n, reach), rng.normal(size=(n, 3))
    matrix = np.diag(links.sum(axis=1) + 0.01) - links
    expected = np.linalg.solve(matrix, right_side)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(factors, "_PANEL", panel)
        np.testing.assert_allclose(Envelope(sp.csr_array(matrix)).solve(right_side), expected, atol=1e-8)


def test_the_envelope_refuses_an_indefinite_matrix():
    with pytest.raises(np.linalg.LinAlgError):
        Envelope(sp.csr_array([[1.0, 2], [2, 1]]))


@given(seeds, st.sampled_from([0.01, 0.1, 1]))
def test_a_lowered_matrix_is_solved_exactly_when_it_is_definite(seed, strength):
    rng = np.random.default_rng(seed)
    rows, half = rng.normal(size=(4, 20)), strength * rng.normal(size=(4, 4))
    matrix = np.diag(rng.uniform(1, 5, 20))
    whole = Downdated(matrix, sp.csr_array(rows), sp.csr_array(half + half.T))
    dense, inverse = matrix - rows.T @ (half + half.T) @ rows, np.linalg.inv(matrix)
    np.testing.assert_allclose([whole.formed(), whole @ np.eye(20)], [dense, dense], atol=1e-10)
    if np.linalg.eigvalsh(dense)[0] > 0:
        np.testing.assert_allclose(downdated(inverse.dot, whole)(dense), np.eye(20), atol=1e-6)
    else:
        with pytest.raises(np.linalg.LinAlgError):
            downdated(inverse.dot, whole)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("reach", "count"), [(0.015, 4), (0.1, 4), (0.1, 40)])
def test_a_large_reduced_problem_takes_far_links_in_factored_form(monkeypatch, form, reach, count):
    monkeypatch.setattr(reduced, "_LARGE_SIZE", 100)
    rng = np.random.default_rng(0)
    links = near_links(rng, 300, reach)
    rows, mixing = links[:6], 0.1 * np.kron(np.eye(3), [[0, 1], [1, 0]])
    total = links + rows.T @ mixing @ rows
    # One landmark is unused.
    near, mass = (np.pad(x, (1, 0)) for x in (links, np.diag(total.sum(axis=1))))
    laplacian = Downdated(
        form(mass - near), sp.csr_array(np.pad(rows, ((0, 0), (1, 0)))), sp.csr_array(mixing)
    )
    values, vectors = ReducedProblem(laplacian, form(mass)).eigenpairs(count)
    np.testing.assert_allclose(values, reference.eigenpairs(total, count)[0], atol=1e-6)
    np.testing.assert_allclose(laplacian @ vectors, mass @ vectors * values, atol=1e-3)


@pytest.mark.parametrize("fails", [False, True])
def test_many_vectors_among_repeated_eigenvalues(monkeypatch, fails):
    eigh = scipy.linalg.eigh

    def whole_spectrum_only(*matrices, subset_by_index=None, **options):
        if subset_by_index:
            raise np.linalg.LinAlgError
        return eigh(*matrices, **options)

    matrix = sp.block_diag([reference.random_graph(20, 0.3, 0)] * 25).toarray()
    degrees, expected = np.diag(matrix.sum(axis=1)), reference.eigenpairs(matrix, 60)[0]
    monkeypatch.setattr(scipy.linalg, "eigh", whole_spectrum_only if fails else eigh)
    values, vectors = ReducedProblem(degrees - matrix, degrees).eigenpairs(60)
    np.testing.assert_allclose(values, expected, atol=1e-6)
    np.testing.assert_allclose(vectors.T @ degrees @ vectors, np.eye(60), atol=1e-6)
