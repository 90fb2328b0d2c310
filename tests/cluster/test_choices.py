"""A range of k, the alternatives, and inputs that used to mislead the choice."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from shapes import blobs, communities
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score as ari

from eigencut import (
    InputError,
    MultiViewSpectralClustering,
    SpectralClustering,
    load,
    tune,
)


def pairs_of_groups(seed=0):
    """Ten groups that stand in five pairs."""
    groups, axes = np.repeat(np.arange(10), 40), np.eye(10)
    centres = 50 * axes[groups // 2] + 12 * (groups % 2)[:, None] * axes[5 + groups // 2]
    return centres + np.random.default_rng(seed).normal(size=centres.shape), groups


@pytest.mark.parametrize("method", ["auto", "exact", "lsc"])
def test_a_range_takes_the_best_answer_inside_it(method):
    X, groups = pairs_of_groups()
    assert SpectralClustering((3, 7), method=method, n_landmarks=100).fit(X).n_clusters_ == 5
    assert ari(groups, SpectralClustering([8, 20], method=method, n_landmarks=100).fit_predict(X)) > 0.98


def test_a_range_is_kept_to_where_the_data_would_leave_it():
    cloud = np.random.default_rng(0).normal(size=(600, 3))
    assert SpectralClustering((1, 4)).fit(cloud).n_clusters_ == 1
    assert 3 <= SpectralClustering((3, 4)).fit(cloud).n_clusters_ <= 4
    model = SpectralClustering((12, 10_000), min_cluster_size=15).fit(pairs_of_groups()[0])
    assert model.n_clusters_ >= 12 and min(model.report_.cluster_sizes) >= 15


def test_recut_views_and_a_saved_model_take_a_range(tmp_path):
    X, groups = pairs_of_groups()
    assert ari(groups // 2, SpectralClustering(2).fit(X).recut((3, 7)).labels_) == 1
    assert ari(groups, MultiViewSpectralClustering((8, 12)).fit_predict([X[:, ::2], X[:, 1::2]])) > 0.98
    SpectralClustering((3, 7)).fit(X).save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").fit(X).n_clusters_ == 5


@pytest.mark.parametrize("span", [(8, 4), (0, 4), (2, 3, 4), (2, "auto"), (2.0, 4), (), (500, 600)])
def test_a_wrong_range_is_refused(span):
    with pytest.raises(InputError, match="n_clusters"):
        SpectralClustering(span).fit(pairs_of_groups()[0])


def test_the_alternatives_are_ranked_and_saved(tmp_path):
    X, groups = pairs_of_groups()
    model = SpectralClustering("auto").fit(X)
    table = model.alternatives_
    assert list(table.columns) == ["n_clusters", "score", "family", "agreement"]
    assert table.score.is_monotonic_decreasing and (table.n_clusters[0], table.agreement[0]) == (
        model.n_clusters_,
        1,
    )
    assert model.report_.runners_up == list(table.n_clusters[1:])
    assert table.agreement[table.n_clusters.isin([5, 10])].min() == pytest.approx(ari(groups, groups // 2))
    model.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").alternatives_.equals(table)
    assert set(model.recut(7).alternatives_.n_clusters) == {7}


def test_one_cluster_and_a_published_method_head_their_alternatives():
    cloud = np.random.default_rng(0).normal(size=(600, 3))
    table = SpectralClustering("auto").fit(cloud).alternatives_
    assert (table.n_clusters[0], table.family[0]) == (1, "none") and table.score.is_monotonic_decreasing
    assert SpectralClustering(3, method="exact").fit(cloud).alternatives_.family.tolist() == ["exact"]


def test_tune_agrees_with_auto():
    X = blobs([120, 90, 60, 60], 6, 7, 0)[0]
    best = tune(SpectralClustering(), X, {"n_clusters": range(1, 9)}).best_model
    assert best.n_clusters_ == SpectralClustering("auto").fit(X).n_clusters_ == 4


@pytest.mark.parametrize("copies", [3, 20])
def test_near_copies_count_as_copies(copies):
    (points, labels), rng = blobs([40] * 3, 6, 9, 0), np.random.default_rng(0)
    X = np.repeat(points, copies, axis=0) + 0.005 * rng.normal(size=(120 * copies, 6))
    model = SpectralClustering("auto").fit(X)
    assert ari(np.repeat(labels, copies), model.labels_) == 1
    assert 120 <= int(re.search(r"near-copies of (\d+)", str(model.report_))[1]) < 150
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("column", ["count", "rating", "yes or no"])
def test_a_discrete_column_does_not_slice_the_groups(column):
    (points, labels), rng = blobs([700, 700], 2, 8, 0), np.random.default_rng(0)
    values = {
        "count": rng.poisson(3, 1400),
        "rating": rng.integers(5, size=1400),
        "yes or no": rng.integers(2, size=1400),
    }
    assert ari(labels, SpectralClustering("auto").fit_predict(np.c_[points, values[column]])) > 0.98


def test_negligible_columns_change_nothing():
    X, labels = make_moons(800, noise=0.06, random_state=0)
    noise = 1e-3 * np.random.default_rng(0).normal(size=(800, 5))
    assert ari(labels, SpectralClustering("auto").fit_predict(np.c_[X, noise])) > 0.99


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("k", [1, 3])
def test_a_matrix_of_distances_gives_what_its_points_do(k, metric):
    points, labels = blobs([600 // k] * k, 3, 8, 0)
    model = SpectralClustering("auto", affinity="precomputed_nearest_neighbors").fit(
        cdist(points, points, metric)
    )
    assert ari(labels, model.labels_) > 0.98
    with pytest.raises(InputError, match="cannot place new rows"):
        model.predict(cdist(points, points, metric))


@pytest.mark.parametrize("k", [1, 4])
def test_the_blocks_of_a_correlation_matrix_are_found_above_its_common_factor(k):
    labels, rng = np.arange(120) % k, np.random.default_rng(0)
    series = rng.normal(size=400) + 0.7 * rng.normal(size=(k, 400))[labels] + rng.normal(size=(120, 400))
    assert (
        ari(labels, SpectralClustering("auto", affinity="precomputed").fit_predict(np.corrcoef(series))) == 1
    )


@pytest.mark.filterwarnings("ignore::eigencut.EigencutWarning")
def test_tiny_components_do_not_use_up_k():
    graph, labels = communities(4, 300, 0, noise=0.3)
    chains = [sp.csr_array(np.eye(size, k=1) + np.eye(size, k=-1)) for size in range(2, 14)]
    found = SpectralClustering(4, affinity="precomputed").fit_predict(sp.block_diag([graph, *chains]))
    assert ari(labels, found[:1200]) > 0.95


def test_a_network_and_its_attributes_each_tell_half():
    (graph, halves), rng = communities(2, 200, 0), np.random.default_rng(0)
    sides = np.arange(400) % 2
    views = [graph, 6 * sides[:, None] + rng.normal(size=(400, 2))]
    found = MultiViewSpectralClustering(4, affinity=["precomputed", "auto"]).fit_predict(views)
    assert ari(2 * halves + sides, found) > 0.95
