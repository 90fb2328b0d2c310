import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from eigencut.geometry.landmarks.choose import kmeans_landmarks, random_landmarks
from eigencut.geometry.landmarks.weights import linear_coding
from eigencut.geometry.neighbors.index import Index


def coded(seed, d, count, ridge):
    points, landmarks = np.split(np.random.default_rng(seed).standard_normal((90, d), np.float32), [70])
    return (
        points,
        landmarks,
        linear_coding(points, landmarks, Index(landmarks).query(points, count).indices, ridge),
    )


@given(st.integers(0, 2**31), st.integers(1, 20), st.integers(1, 9), st.sampled_from([1e-3, 0.1]))
def test_weights_match_the_formula(seed, d, count, ridge):
    points, landmarks, coding = coded(seed, d, count, ridge)
    expected = reference.linear_weights(points, landmarks, count, ridge)
    np.testing.assert_allclose(coding.tocsr().toarray(), expected, atol=5e-3)


def test_enough_landmarks_rebuild_a_point():
    points, landmarks, coding = coded(0, 3, 8, 0)
    np.testing.assert_allclose(coding.lift(landmarks), points, atol=1e-3)


@given(st.integers(0, 2**31))
def test_products_match_the_dense_matrix(seed):
    points, landmarks, coding = coded(seed, 4, 5, 0.03)
    matrix, diagonal = coding.tocsr().toarray(), np.arange(70.0)
    np.testing.assert_allclose(coding.lift(landmarks), matrix @ landmarks, atol=1e-4)
    np.testing.assert_allclose(coding.restrict(points), matrix.T @ points, atol=1e-9)
    np.testing.assert_allclose(coding.gram(diagonal), matrix.T @ (diagonal[:, None] * matrix), atol=1e-9)


@pytest.mark.parametrize("choose", [random_landmarks, kmeans_landmarks])
def test_landmarks_are_distinct_even_where_most_rows_are_copies(choose):
    rng = np.random.default_rng(0)
    points = np.r_[np.zeros((5000, 2)), rng.random((30, 2))].astype(np.float32)
    assert len(np.unique(choose(points, 20, rng), axis=0)) == 20
    assert len(choose(points, 100, rng)) == 31
