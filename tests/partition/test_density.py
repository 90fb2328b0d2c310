import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.datasets import make_moons

from benchmarks.scale import rings_and_blobs
from eigencut import SpectralClustering
from eigencut.metrics import accuracy
from eigencut.partition.density import _bridges, _components, _link
from eigencut.partition.islands import with_islands
from eigencut.partition.measures import Cut


@pytest.mark.parametrize("seed", range(3))
def test_single_points_do_not_bridge_thin_rings(seed):
    X, y = rings_and_blobs(10_000, seed)  # With few points, a ring has gaps of its own.
    model = SpectralClustering(11).fit(X)
    assert accuracy(y, model.labels_) > 0.98
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(("n", "size", "distance"), [(4000, 8, 18), (40_000, 5, 150), (40_000, 20, 40)])
def test_a_tiny_far_group_gets_the_spare_cluster(n, size, distance):
    y = np.repeat([0, 1, 2], [3 * n // 4, n // 4, size])
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + np.array([[0, 0], [18, 0], [0, distance]])[y]
    assert np.array_equal(SpectralClustering(3).fit(X).labels_, y)


@given(st.integers(0, 2**31))
def test_linking_gives_the_spanning_tree_and_the_sums_of_both_sides(seed):
    rng = np.random.default_rng(seed)
    points, values, edges = rng.random((15, 2)), rng.random((15, 2)), np.transpose(np.triu_indices(15, 1))
    distances = cdist(points, points)
    edges = np.ascontiguousarray(edges[np.argsort(distances[tuple(edges.T)])])
    joins, sides, peaks = _link(edges.astype(np.int32), values.copy(), values[:, 0].copy())
    assert distances[tuple(edges[joins].T)].sum() == pytest.approx(minimum_spanning_tree(distances).sum())
    for join, sums, tops in zip(joins, sides, peaks, strict=True):
        parts = _components(edges[:join], 15)
        assert set(parts[tops]) == set(parts[edges[join]])
        np.testing.assert_allclose(sums, [values[parts == parts[top]].sum(axis=0) for top in tops])
        assert [values[parts == parts[top], 0].min() for top in tops] == values[tops, 0].tolist()


@given(st.integers(0, 2**31))
def test_bridges_hold_the_spanning_tree_of_far_groups(seed):
    rng, parts = np.random.default_rng(seed), np.arange(120) % 6
    points = (rng.random((6, 2))[parts] + 1e-4 * rng.random((120, 2))).astype(np.float32)
    ends, squares = _bridges(points, np.arange(120), parts)
    gaps, found = cdist(points, points).reshape(20, 6, 20, 6).min(axis=(0, 2)), np.zeros((6, 6))
    found[tuple(parts[ends].T)] = np.sqrt(squares)
    assert minimum_spanning_tree(found).sum() == pytest.approx(minimum_spanning_tree(gaps).sum(), abs=2e-3)


@pytest.mark.parametrize("k", [3, "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_thin_shapes_in_noise(k, seed):
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1, 2], [2000, 400, 400])
    angles = rng.uniform(0, 2 * np.pi, 2000)
    shapes = np.r_[5 * np.c_[np.cos(angles), np.sin(angles)], [[-2, 0]] * 400, [[2, 0]] * 400]
    points = np.r_[shapes + 0.15 * rng.normal(size=shapes.shape), rng.uniform(-7, 7, (300, 2))]
    assert accuracy(labels, SpectralClustering(k).fit_predict(points)[:2800]) > 0.99


def test_constant_and_repeated_columns_change_nothing():
    points, labels = make_moons(1000, noise=0.09, random_state=0)
    assert (
        accuracy(labels, SpectralClustering(2).fit_predict(np.c_[points, points, np.ones((1000, 4))])) > 0.99
    )


def gower_distances(seed):
    """Each combination of categories is a clump, and the rarest lie well out from their group."""
    rng, labels = np.random.default_rng(seed), np.arange(600) % 3
    codes = np.where(rng.random((600, 4)) < 0.85, labels[:, None], rng.integers(3, size=(600, 4)))
    points = 5 * np.eye(4)[labels] + rng.normal(size=(600, 4))
    gower = pdist(points / np.ptp(points, axis=0), "cityblock") + 4 * pdist(codes, "hamming")
    return squareform(gower), labels


@pytest.mark.parametrize(
    "settings", [{"metric": "precomputed"}, {"affinity": "precomputed_nearest_neighbors"}]
)
def test_the_commonest_answers_are_not_cut_out_of_their_groups(settings):
    model, sets = SpectralClustering("auto", random_state=0, **settings), map(gower_distances, range(5))
    assert np.mean([accuracy(labels, model.fit_predict(distances)) for distances, labels in sets]) > 0.85


def test_the_rare_answers_of_a_group_are_no_islands():
    distances, labels = gower_distances(0)
    model = SpectralClustering(3, affinity="precomputed_nearest_neighbors").fit(distances)
    supernodes = model._state.prepared.supernodes(128, 3)
    groups = np.empty(len(supernodes), np.int32)
    groups[supernodes.groups] = labels
    assert len(with_islands(Cut(supernodes, groups), 600).sizes) == 3
