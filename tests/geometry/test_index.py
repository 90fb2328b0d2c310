import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.neighbors.centres import lloyd, moved_centres, spread_start
from eigencut.geometry.neighbors.index import Index, is_exact

seeds = st.integers(0, 2**31)


def cloud(seed, n, d):
    return np.random.default_rng(seed).standard_normal((n, d), np.float32)


@given(seeds, st.integers(2, 1200), st.sampled_from([1, 3, 7, 40]), st.integers(1, 30) | st.integers(31, 400))
def test_small_searches_are_exact(seed, n, d, count):
    points, count = cloud(seed, n, d), min(count, n - 1)
    found = Index(points).neighbors(count)
    np.testing.assert_allclose(found.squares, reference.neighbors(points, count)[1], rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(
        np.square(points[found.indices] - points[:, None]).sum(axis=2), found.squares, rtol=1e-4
    )


@given(seeds, st.integers(33, 300), st.integers(1, 4))
def test_many_neighbors_among_ties_are_each_listed_once(seed, count, levels):
    points = np.random.default_rng(seed).integers(levels, size=(700, 7)).astype(np.float32)
    indices, squares = Index(points).neighbors(count)
    every = cdist(points, points, "sqeuclidean") + np.diag(np.full(700, np.inf))
    assert np.array_equal(squares, np.sort(every, axis=1)[:, :count])
    assert np.array_equal(squares, np.take_along_axis(every, indices, axis=1))
    assert np.diff(np.sort(indices, axis=1), axis=1).all()


@pytest.mark.parametrize("count", [40, 600])
def test_approximate_search_finds_many_neighbors(count):
    points = cloud(0, 9000, 8) @ cloud(1, 8, 20)
    truth = np.argsort(cdist(points[:50], points), axis=1)[:, :count]
    indices, squares = Index(points).query(points[:50], count)
    assert np.mean([np.isin(*rows).mean() for rows in zip(indices, truth, strict=True)]) > 0.9
    assert (np.diff(squares, axis=1) >= 0).all()


@pytest.mark.parametrize("offset", [0, 1000])
def test_approximate_search_keeps_its_recall(offset):
    points = cloud(0, 20_000, 8) @ cloud(1, 8, 50) + 0.3 * cloud(2, 20_000, 50)
    points[::2] += offset
    index = Index(points)
    truth = np.argsort(cdist(points[:300], points), axis=1)[:, 1:11]
    found = index.neighbors(10).indices[:300]
    assert not is_exact(index.points)
    assert (found[:, :, None] == truth[:, None]).any(axis=2).mean() > 0.9


@pytest.mark.parametrize("d", [2, 10])
def test_a_point_is_never_its_own_neighbour_even_among_copies(d):
    points = np.repeat(cloud(0, 30, d), np.arange(1, 31), axis=0)
    indices = Index(points).neighbors(8).indices
    assert (indices != np.arange(len(points))[:, None]).all()
    assert (np.diff(np.sort(indices, axis=1), axis=1) > 0).all()


def test_more_neighbours_than_the_nearest_cells_hold():
    points = cloud(0, 9000, 8)
    indices = Index(points).query(points[:5], 900, most_probes=1).indices
    assert all(len(set(row)) == 900 and row.min() >= 0 for row in indices)


@pytest.mark.parametrize("d", [2, 10])
def test_arranging_keeps_the_answers(d):
    index = Index(cloud(0, 1500, d))
    order, before = index.order.copy(), index.neighbors(4).indices
    np.testing.assert_array_equal(order[index.arranged().neighbors(4).indices], before[order])


@given(seeds, st.integers(5, 400), st.integers(1, 12), st.integers(1, 5))
def test_a_kmeans_step_matches_the_plain_one(seed, n, d, k):
    points = cloud(seed, n, d)
    start = spread_start(points, k, np.random.default_rng(seed))
    assert len(np.unique(start, axis=0)) == k
    homes = cdist(points, start).argmin(axis=1)
    centres, _, inertia = lloyd(points, start, steps=1)
    np.testing.assert_allclose(centres, [points[homes == c].mean(axis=0) for c in range(k)], atol=1e-4)
    assert inertia == pytest.approx(
        cdist(points, centres, "sqeuclidean").min(axis=1).sum(), rel=1e-3, abs=1e-4
    )


@given(seeds, st.integers(1, 300), st.integers(1, 4))
def test_distinct_rows(seed, n, d):
    points = np.round(cloud(seed, n, d))  # Holds both zeros.
    firsts, kinds = distinct_rows(points)
    np.testing.assert_array_equal(points[firsts][kinds], points)
    assert len(firsts) == len({tuple(row) for row in points.tolist()})


@given(seeds, st.integers(0, 4))
def test_moved_centres_are_lloyds(seed, steps):
    points = cloud(seed, 500, 5)
    np.testing.assert_array_equal(
        moved_centres(points, points[:9], steps), lloyd(points, points[:9], steps).centres
    )
