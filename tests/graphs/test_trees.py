import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

from eigencut import InputError, SpectralClustering, metrics
from eigencut.cluster.pipeline import prepare
from eigencut.cluster.plan import Settings, make_plan
from eigencut.graphs import Anchors, Neighbors, SpanningTrees, Window
from eigencut.graphs.trees import _mean_distances, neighbor_links, spanning_forest, window_links


def assert_minimum_forest(ends, points, linked):
    lengths = cdist(points, points) + 1  # SciPy takes a zero length for no edge.
    expected = minimum_spanning_tree(lengths * linked)
    found = np.zeros_like(lengths)
    found[tuple(ends.T)] = lengths[tuple(ends.T)]
    assert linked[tuple(ends.T)].all()
    assert len(ends) == expected.nnz == len(points) - connected_components(found, directed=False)[0]
    assert found.sum() == pytest.approx(expected.sum(), rel=1e-6)


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 9), st.integers(2, 9)),
    radius=st.sampled_from([1, 3, (0, 1, 2), (1, 1, 1)]),
    levels=st.sampled_from([1, 3, 1000]),
)
def test_forest_on_a_window_is_minimal_even_with_ties(shape, radius, levels):
    cells = np.indices(shape).reshape(3, -1).T
    points = np.column_stack([cells, np.random.default_rng(0).integers(levels, size=len(cells))]).astype("f")
    steps = np.abs(cells[:, None] - cells)
    if isinstance(radius, int):
        linked = (steps <= (0, radius, radius)).all(axis=2) | (steps == (1, 0, 0)).all(axis=2)
    else:
        linked = (steps <= radius).all(axis=2)
    links = window_links(Window(shape, radius))
    assert_minimum_forest(spanning_forest(points[links.rows], links), points, linked & steps.any(axis=2))


@given(n=st.integers(5, 80), count=st.integers(1, 4), d=st.integers(1, 20))
def test_forest_on_neighbours_is_minimal(n, count, d):
    points = np.random.default_rng(n).integers(5, size=(n, d)).astype("f")
    indices = np.argsort(cdist(points, points) + 1e9 * np.eye(n), axis=1)[:, :count]
    linked = np.zeros((n, n), bool)
    np.put_along_axis(linked, indices, True, axis=1)
    assert_minimum_forest(spanning_forest(points, neighbor_links(indices)), points, linked | linked.T)


def test_jitter_follows_the_mean_distance_to_the_nearest():
    points = np.random.default_rng(0).random((40, 3), "f")
    distances, reach = cdist(points, points), np.empty(40, "f")
    _mean_distances(points, neighbor_links(np.argsort(distances, axis=1)[:, 1:9]), 4, 0, reach)
    np.testing.assert_allclose(reach, np.sort(distances, axis=1)[:, 1:5].mean(axis=1), rtol=1e-5)


@pytest.mark.parametrize(("jitter", "least_edges"), [(0, 199), (0.4, 350)])
def test_weights_are_shares_of_trees(jitter, least_edges):
    points = np.random.default_rng(0).random((200, 2))
    plan = make_plan(Settings(2, affinity=SpanningTrees(Neighbors(15), 8, jitter)), points.shape)
    weights = prepare(points, None, plan).graph.tocsr().toarray()
    np.testing.assert_array_equal(weights, weights.T)
    assert set(np.unique(weights * 8)) <= set(range(9 if jitter else 1)) | {8}
    assert weights.sum() == 2 * 199
    assert np.count_nonzero(weights) >= 2 * least_edges


@pytest.mark.parametrize("method", ["lll", "exact", "auto"])
def test_separates_moons_and_regions(method):
    points, truth = make_moons(600, noise=0.05, random_state=0)
    model = SpectralClustering(2, method=method, affinity=SpanningTrees(), n_landmarks=150).fit(points)
    assert metrics.accuracy(truth, model.predict(points)) > 0.99
    truth = np.zeros((30, 40))
    truth[5:20, 10:30] = 1
    image = 200 * truth + np.random.default_rng(0).normal(0, 3, truth.shape)
    model.set_params(affinity=SpanningTrees(Window(truth.shape, 2)))
    assert metrics.accuracy(truth, model.fit_predict(image.reshape(-1, 1))) > 0.99


@pytest.mark.parametrize("wrong", [{"base": Anchors()}, {"n_trees": 0}, {"jitter": -1}])
def test_wrong_settings_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        SpectralClustering(2, affinity=SpanningTrees(**wrong)).fit(np.eye(20))
