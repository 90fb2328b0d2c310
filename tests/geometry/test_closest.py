import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigencut.geometry.neighbors.closest import Closest


@given(st.integers(0, 1000), st.integers(1, 700), st.integers(1, 6), st.booleans())
def test_the_tree_against_all_pairs(seed, n, d, on_a_grid):
    rng = np.random.default_rng(seed)
    points = (rng.integers(4, size=(n, d)) if on_a_grid else rng.normal(size=(n, d))).astype(np.float32)
    queries = np.r_[points, 3 * rng.normal(size=(200, d))].astype(np.float32)
    found, squares = Closest(points).query(queries)
    every = cdist(queries, points, "sqeuclidean")
    np.testing.assert_allclose(squares, every[np.arange(len(queries)), found], rtol=1e-5)
    assert np.all(squares <= (1 if d <= 3 else 3) * 1.0001 * every.min(axis=1))


@pytest.mark.parametrize("n", [300, 9000])
def test_in_many_dimensions_most_find_their_nearest(n):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(n + 300, 4)) @ rng.normal(size=(4, 20))).astype(np.float32)
    closest = Closest(rows[:n])
    assert np.array_equal(closest.query(rows[:n])[0], np.arange(n))
    assert np.mean(closest.query(rows[n:])[0] == cdist(rows[n:], rows[:n]).argmin(axis=1)) > 0.95


@pytest.mark.parametrize("d", [2, 20])
def test_added_points_find_themselves_however_far_they_lie(d):
    points = np.random.default_rng(0).normal(size=(340, d)).astype(np.float32)
    points[300:] += 1e4
    closest = Closest(points, 40)
    assert np.array_equal(closest.query(points)[0], np.arange(340))
    assert np.array_equal(closest.query(points[:300])[0], np.arange(300))
