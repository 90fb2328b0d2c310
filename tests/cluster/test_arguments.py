"""Every argument acts, or is named as having no effect; and the graph can be read back."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from shapes import blobs
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

from eigencut import (
    EigencutWarning,
    InputError,
    MultiViewSpectralClustering,
    SpectralClustering,
    SpectralEmbedding,
    graphs,
)
from eigencut.metrics import accuracy

pytestmark = pytest.mark.filterwarnings("error")

POINTS, LABELS = blobs([40] * 3, 3, 8, 0)
UNIT = (POINTS - POINTS.min()) / np.ptp(POINTS)


@pytest.mark.parametrize(
    ("kernel", "given", "meant"),
    [
        ("poly", {}, {"gamma": 1}),
        ("sigmoid", {"coef0": 2}, {"gamma": 1, "coef0": 2}),
        ("laplacian", {}, {"gamma": 1}),
        ("chi2", {"gamma": 3}, {"gamma": 3}),
        ("rbf", {"kernel_params": {"gamma": 7}}, {"gamma": 7}),
        ("poly", {"kernel_params": {"degree": 2}}, {"gamma": 1, "degree": 2}),
    ],
)
def test_kernels_take_their_parameters(kernel, given, meant):
    found = SpectralClustering(3, affinity=kernel, **given).fit(UNIT).affinity_matrix_.toarray()
    expected = pairwise_kernels(UNIT, metric=kernel, **meant) * (1 - np.eye(len(UNIT)))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"affinity": graphs.Neighbors(8), "n_neighbors": 20}, "n_neighbors"),
        ({"affinity": graphs.Anchors(), "method": "lsc", "n_neighbors": 3}, "n_neighbors"),
        ({"affinity": graphs.Entropic(5), "gamma": 2}, "gamma"),
        ({"affinity": "nearest_neighbors", "gamma": 2}, "gamma"),
        ({"affinity": "linear", "gamma": 2}, "gamma"),
        ({"gamma": 2, "n_neighbors": 5}, "n_neighbors"),
        ({"method": "nystrom", "n_neighbors": 5}, "n_neighbors"),
        ({"affinity": "rbf", "degree": 2}, "degree"),
        ({"coef0": 0}, "coef0"),
        ({"affinity": "rbf", "kernel_params": {"width": 2}}, "kernel_params"),
        ({"method": "ongr", "n_components": 5}, "n_components"),
        ({"n_landmarks": 2}, "n_landmarks"),
    ],
)
def test_an_argument_that_nothing_reads_is_named(settings, name):
    with pytest.warns(EigencutWarning, match=f"{name} has no effect"):
        SpectralClustering(3, **settings).fit(UNIT)


def test_the_other_estimators_name_them_too():
    with pytest.warns(EigencutWarning, match="metric has no effect"):
        SpectralEmbedding(affinity="precomputed", metric="cosine").fit(rbf_kernel(UNIT))
    views, kinds = [POINTS, rbf_kernel(POINTS, gamma=0.1)], ["auto", "precomputed"]
    MultiViewSpectralClustering(3, affinity=kinds, n_neighbors=8).fit(views)  # One view reads it.
    with pytest.warns(EigencutWarning, match="n_neighbors has no effect"):
        MultiViewSpectralClustering(3, affinity="precomputed", n_neighbors=8).fit(views[1:] * 2)


def test_the_default_reads_n_components_for_its_embedding_alone():
    model = SpectralClustering(3, n_components=2).fit(POINTS)
    assert accuracy(LABELS, model.labels_) == 1 and model.embedding_.shape == (120, 2)
    assert "n_components sets the width of embedding_" in str(model.report_)


def test_unused_effort_is_only_noted():
    assert "n_init has no effect" in str(SpectralClustering(3, n_init=5).fit(POINTS).report_)


@pytest.mark.parametrize("count", [11, 12, 13])
def test_a_given_number_of_neighbours_is_kept_on_a_line(count):
    column = np.random.default_rng(0).normal(size=(1200, 1)) + 9 * (np.arange(1200) % 2)[:, None]
    edges = SpectralClustering(2, n_neighbors=count).fit(column).affinity_matrix_.nnz
    assert count * 1200 <= edges <= (2 * count + 1) * 1200


@pytest.mark.parametrize("estimator", [SpectralClustering, SpectralEmbedding])
def test_the_affinity_matrix_links_every_row_to_rows_nearby(estimator):
    moons = make_moons(2500, noise=0.07, random_state=1)[0]
    points = np.r_[moons, moons[:200]]
    graph = estimator(2).fit(points).affinity_matrix_
    assert graph.shape == (2700, 2700)
    assert (graph.sum(axis=1) > 0).all()
    assert abs(graph - graph.T).max() < 1e-12
    first, second = graph.nonzero()
    assert np.linalg.norm(points[first] - points[second], axis=1).max() < 0.5


@pytest.mark.parametrize("power", [0.5, 1, 1.5])
@pytest.mark.parametrize("counted", [False, True])
def test_flows_between_unequal_places_are_similarities(power, counted):
    regions, sizes = np.arange(80) % 4, 3000 / np.arange(1, 81) ** power
    flows = np.outer(sizes, sizes) * (1 + 5 * (regions[:, None] == regions))
    flows = np.triu(np.random.default_rng(0).poisson(flows) if counted else flows, 1)
    assert accuracy(regions, SpectralClustering(4, affinity="precomputed").fit_predict(flows + flows.T)) > 0.9


@pytest.mark.parametrize("width", [1, 2, 30])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock"])
def test_distances_between_skewed_points_are_still_refused(width, metric):
    points = np.random.default_rng(0).lognormal(size=(150, width))
    with pytest.raises(InputError, match="distances"):
        SpectralClustering(3, affinity="precomputed").fit(cdist(points, points, metric))
