from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import ortho_group
from shapes import blobs, communities, topics
from sklearn.datasets import make_circles, make_moons

from eigencut import InputError, SpectralClustering
from eigencut.metrics import accuracy

KNOWN = {
    "topics": (lambda seed: topics(1500, 64, 7, seed), 7),
    "uneven": (lambda seed: blobs([1500, 60, 15], 5, 9, seed), 3),
    "touching": (lambda seed: blobs([300] * 4, 4, 6, seed), 4),
    "rings": (lambda seed: make_circles(600, factor=0.4, noise=0.04, random_state=seed), 2),
    "moons": (lambda seed: make_moons(500, noise=0.04, random_state=seed), 2),
}


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("seed", range(5))
def test_the_number_of_clusters_is_found(name, seed):
    make, k = KNOWN[name]
    points, labels = make(seed)
    model = SpectralClustering("auto", random_state=seed).fit(points)
    assert model.n_clusters_ == k
    assert accuracy(labels, model.labels_) > 0.98
    assert k not in model.report_.runners_up and "Runners-up" in str(model.report_)


@pytest.mark.parametrize("draw", ["standard_normal", "random", "standard_exponential", "lognormal"])
@pytest.mark.parametrize("shape", [(400, 1), (400, 2), (400, 6), (200, 30)])
def test_a_cloud_without_groups_is_one_cluster(draw, shape):
    """Any one draw may look grouped by chance."""
    draws = (getattr(np.random.default_rng(seed), draw)(size=shape) for seed in range(5))
    reports = [SpectralClustering("auto").fit(points).report_ for points in draws]
    assert (
        sum(len(report.cluster_sizes) == 1 and "no more clustered" in str(report) for report in reports) >= 4
    )


def ball(rng, shape):
    points = rng.standard_normal(shape)
    return points / np.linalg.norm(points, axis=1)[:, None] * rng.random((shape[0], 1)) ** (1 / shape[1])


@pytest.mark.parametrize(
    ("draw", "dimensions"),
    [
        *product(["random", "standard_exponential", ball], [3, 6]),
        ("lognormal", 6),
        ("lognormal", 3),
    ],
)
def test_a_turned_or_round_cloud_is_one_cluster(draw, dimensions):
    def found(rng):
        shape = 600, dimensions
        points = draw(rng, shape) if callable(draw) else getattr(rng, draw)(size=shape)
        return SpectralClustering("auto").fit(points @ ortho_group.rvs(dimensions, random_state=rng))

    assert sum(found(np.random.default_rng(seed)).n_clusters_ == 1 for seed in range(3)) >= 2


@pytest.mark.parametrize(("shape", "share"), [((1000, 20), 0.3), ((1000, 12), 0.5), ((300, 12), 0.1)])
def test_independent_yes_no_answers_are_one_cluster(shape, share):
    tables = (np.random.default_rng(seed).random(shape) < share for seed in range(3))
    assert sum(SpectralClustering("auto").fit(table).n_clusters_ == 1 for table in tables) >= 2


def test_touching_groups_are_found_and_said_to_touch():
    points, labels = blobs([300] * 3, 10, 5, 0)
    model = SpectralClustering("auto").fit(points)
    assert model.n_clusters_ == 3 and accuracy(labels, model.labels_) > 0.95
    assert "touch" in str(model.report_)
    assert "touch" not in str(SpectralClustering("auto").fit(blobs([300] * 3, 10, 15, 0)[0]).report_)


def test_there_is_no_ceiling_on_the_number_of_clusters():
    labels, rng = np.arange(6000) % 400, np.random.default_rng(0)
    points = rng.normal(size=(400, 32))[labels] + 0.5 * rng.normal(size=(6000, 32))
    assert accuracy(labels, SpectralClustering("auto").fit_predict(points)) > 0.98


def test_a_runner_up_is_the_other_level_of_nested_groups():
    rng = np.random.default_rng(0)
    centres = 7 * np.eye(12, 15) + 14 * np.repeat(np.eye(3, 15, 12), 4, axis=0)
    model = SpectralClustering("auto").fit(np.repeat(centres, 80, axis=0) + rng.normal(size=(960, 15)))
    assert {3, 12} <= {model.n_clusters_, *model.report_.runners_up}


def test_small_dense_communities_with_many_outside_edges():
    graph, labels = communities(15, 12, 0, degree=16, noise=0.25)
    assert accuracy(labels, SpectralClustering("auto", affinity="precomputed").fit_predict(graph)) > 0.95


@pytest.mark.parametrize("k", [1, 4])
def test_the_number_of_communities_is_found(k):
    graph, _ = communities(k, 300, 0, noise=0.2)
    assert SpectralClustering("auto", affinity="precomputed").fit(graph).n_clusters_ == k


@pytest.mark.parametrize("method", ["lll", "exact", "ongr", "lsc", "nystrom", "kasp"])
def test_every_method_can_find_its_k(method):
    points, labels = blobs([150] * 3, 3, 9, 0)
    assert (
        accuracy(labels, SpectralClustering("auto", method=method, n_landmarks=60).fit_predict(points)) == 1
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("k", "gap", "n"), [(3, 10, 3000), (3, 6, 900), (1, 0, 1000)])
def test_valleys_in_one_column(k, gap, n, seed):
    labels = np.arange(n) % k
    values = gap * labels + np.random.default_rng(seed).standard_normal(n)
    assert accuracy(labels, SpectralClustering("auto", random_state=seed).fit_predict(values[:, None])) > 0.98


@pytest.mark.parametrize("direction", [[1, 0], [1, 1, -2]])
def test_valleys_on_any_straight_line(direction):
    labels = np.arange(2000) % 3
    values = 6 * labels + np.random.default_rng(0).standard_normal(2000)
    assert accuracy(labels, SpectralClustering(3).fit_predict(np.outer(values, direction))) > 0.98


def test_a_few_kinds_of_row_are_the_clusters():
    assert SpectralClustering("auto").fit(np.tile(np.eye(4), (100, 1))).n_clusters_ == 4


@pytest.mark.parametrize("between", [0, 0.5])
def test_blocks_of_a_dense_matrix(between):
    labels = np.arange(200) % 4
    matrix = np.where(labels[:, None] == labels, 1, between)
    assert accuracy(labels, SpectralClustering("auto", affinity="precomputed").fit_predict(matrix)) == 1


@pytest.mark.parametrize("kinds", [np.eye(30), np.random.default_rng(0).normal(size=(10, 12))])
def test_rows_that_all_have_many_copies(kinds):
    assert SpectralClustering("auto").fit(np.repeat(kinds, 50, axis=0)).n_clusters_ == len(kinds)


def test_a_regular_grid_is_one_cluster():
    assert SpectralClustering("auto").fit(np.argwhere(np.ones((30, 30)))).n_clusters_ == 1


def test_one_outlier_is_no_cluster():
    points = np.r_[blobs([200] * 3, 3, 12, 0)[0], [[1e3, 1e3, 0]]]
    assert SpectralClustering("auto").fit(points).n_clusters_ == 3


def test_a_cannot_link_in_one_cloud_gives_two_clusters():
    points = np.random.default_rng(0).normal(size=(500, 4))
    assert SpectralClustering("auto").fit(points, cannot_link=[(0, 1)]).n_clusters_ == 2


@pytest.mark.filterwarnings("error")
def test_the_smallest_graphs():
    with pytest.raises(InputError, match="no edges"):
        SpectralClustering("auto", affinity="precomputed").fit(np.zeros((10, 10)))
    assert SpectralClustering("auto", affinity="precomputed").fit(1 - np.eye(3)).n_clusters_ == 1


@pytest.mark.parametrize("seed", range(3))
def test_two_loosely_tied_cliques_do_not_hide_faint_communities(seed):
    """The cliques beside all the rest are the same at every low resolution."""
    graph, labels = communities(4, 500, seed, degree=8, noise=0.4)
    whole = sp.block_diag([graph, *[1 - np.eye(12)] * 2], "lil")
    whole[[0, 2000, 1, 2012], [2000, 0, 2012, 1]] = 1
    found = SpectralClustering("auto", affinity="precomputed", random_state=seed).fit_predict(whole.tocsr())
    assert accuracy(labels, found[:2000]) > 0.8
