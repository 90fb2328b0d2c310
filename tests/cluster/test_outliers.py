from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.datasets import make_blobs
from sklearn.preprocessing import normalize

from eigencut import InputError, SpectralClustering, load


def with_strays(d=5, spreads=1.0):
    """The last ten rows belong nowhere."""
    X = make_blobs(900, d, centers=3, cluster_std=spreads, center_box=(-20, 20), random_state=0)[0]
    return np.r_[X, np.random.default_rng(0).uniform(-60, 60, (10, d))]


def test_scores_follow_their_formula():
    X, new = with_strays(), np.random.default_rng(1).normal(0, 20, (30, 5))
    nearest, beside = np.argsort(cdist(X, X))[:, 1:25], np.argsort(cdist(new, X))[:, :24]
    steps = normalize((X[:, None] - X[nearest[:, :3]]).reshape(-1, 5))
    inverse, weights = np.linalg.inv(steps.T @ steps + np.eye(5)), 1 / np.arange(1, 25)

    def spacings(rows, indices):
        distances = np.take_along_axis(cdist(rows, X, "mahalanobis", VI=inverse), indices, axis=1)
        return np.average(distances, axis=1, weights=weights)

    own, fitted = (
        spacings(rows, indices) / gmean(spacings(X, nearest)[indices], axis=1, weights=weights) ** 0.6
        for rows, indices in ((new, beside), (X, nearest))
    )
    model = SpectralClustering(3).fit(X)
    np.testing.assert_allclose(model.outlier_scores_, fitted / np.median(fitted), rtol=1e-4)
    np.testing.assert_allclose(-model.score_samples(new), own / np.median(fitted), rtol=1e-4)
    assert model.labels_.min() == 0


@pytest.mark.parametrize("method", ["auto", "exact", "ongr", "nystrom"])
@pytest.mark.parametrize("d", [2, 100])
def test_strays_are_labelled_saved_and_predicted(method, d, tmp_path):
    X = with_strays(d)
    model = SpectralClustering(3, method=method, outliers="auto").fit(X)
    if method == "auto":
        assert np.sum(model.labels_[-10:] == -1) >= 9 and np.mean(model.labels_[:-10] == -1) < 0.03
    assert model.report_.cluster_sizes == np.bincount(model.labels_ + 1)[1:].tolist()
    assert np.array_equal(model.levels_[model.labels_ >= 0, model.level_], model.labels_[model.labels_ >= 0])
    model.save(tmp_path / "model.npz")
    again = load(tmp_path / "model.npz")
    assert np.array_equal(again.labels_, model.labels_)
    assert np.mean(again.predict(X) == model.labels_) > 0.995
    np.testing.assert_allclose(-again.score_samples(X), model.outlier_scores_, rtol=1e-4)


def test_a_share_takes_the_highest_scores_and_moves_no_other_row():
    X = with_strays()
    model, out = SpectralClustering(3, outliers=0.1).fit(X), slice(-91, None)
    assert set(np.flatnonzero(model.labels_ < 0)) == set(np.argsort(model.outlier_scores_)[out])
    kept = model.labels_ >= 0
    assert np.array_equal(model.labels_[kept], SpectralClustering(3).fit_predict(X)[kept])
    assert np.sum(model.recut(2).labels_ < 0) == 91


def test_a_loose_cluster_is_not_all_outliers():
    X = make_blobs([800, 100], 20, cluster_std=[0.1, 3], random_state=0)[0]
    assert np.sum(SpectralClustering(2, outliers="auto").fit_predict(X) < 0) < 10


def test_outliers_leave_each_cluster_its_least_size():
    X = make_blobs([300, 40], 5, cluster_std=[0.2, 2], random_state=0)[0]
    labels = SpectralClustering(2, outliers=0.3, min_cluster_size=35).fit_predict(X)
    assert np.bincount(labels + 1).tolist() == [102, 203, 35]


def test_what_the_projection_drops_still_counts():
    X = np.pad(make_blobs(400, 120, random_state=0)[0], ((0, 0), (0, 1)))
    model, odd = SpectralClustering(3, outliers="auto").fit(X), X[:5].copy()
    odd[:, -1] = 60
    assert (model.predict(odd) == -1).all() and (model.predict(X[:5]) >= 0).all()


def test_new_rows_of_wide_data_are_not_all_outliers():
    X = make_blobs(260, 2000, random_state=0)[0]
    assert np.mean(SpectralClustering(3, outliers="auto").fit(X[:200]).predict(X[200:]) < 0) < 0.1


def topics(rng, n, n_foreign):
    """Unit vectors on ten topics of one subject, of very uneven spread, and last some on nothing."""
    centres, basis = rng.normal(size=(10, 40)), np.linalg.qr(rng.normal(size=(200, 40)))[0].T
    own = (centres[np.arange(n) % 10] + rng.uniform(0.4, 1, (n, 1)) * rng.normal(size=(n, 40))) @ basis
    return normalize(np.r_[own + 0.1 * rng.normal(size=own.shape), rng.normal(size=(n_foreign, 200))])


@pytest.mark.parametrize("method", ["auto", "nystrom"])
def test_rows_with_no_real_neighbours_are_outliers_where_distances_hardly_differ(method, tmp_path):
    X = topics(np.random.default_rng(0), 1200, 30)
    model = SpectralClustering(10, method=method, outliers="auto")
    flagged = model.fit_predict(X) < 0
    assert flagged[1200:].mean() > 0.8 and flagged[:1200].mean() < 0.01
    model.fit(X[:900]).save(tmp_path / "model.npz")
    scores = -load(tmp_path / "model.npz").score_samples(X[900:])
    assert (scores[300:] > 100).all() and (scores[:300] > 100).mean() < 0.01


def test_a_large_loose_group_in_many_dimensions_is_no_crowd_of_strangers():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(850, 100)), rng.normal(1, 1.5, (150, 100))]
    assert SpectralClustering(2).fit(X).outlier_scores_.max() < 100


def test_many_equal_rows_are_no_outliers():
    X = np.r_[make_blobs(300, 4, random_state=0)[0], np.full((40, 4), 500), np.full((2, 4), -500)]
    labels = SpectralClustering(3, outliers="auto").fit_predict(X)
    assert (labels[300:340] >= 0).all() and (labels[340:] == -1).all()


@pytest.mark.filterwarnings("ignore")
def test_detached_nodes_of_a_network_are_outliers():
    links = sp.block_diag([np.ones((20, 20)), np.ones((20, 20)), np.ones((2, 2)), np.zeros((1, 1))], "csr")
    model = SpectralClustering(2, affinity="precomputed", outliers="auto").fit(links)
    assert np.flatnonzero(model.labels_ < 0).tolist() == [40, 41, 42]
    with pytest.raises(InputError, match="cannot place new rows"):
        model.score_samples(links)


@pytest.mark.parametrize("share", [0.7, -0.1, 5, True, "all", [0.1]])
def test_a_wrong_share_is_refused(share):
    with pytest.raises(InputError, match="outliers must be"):
        SpectralClustering(2, outliers=share).fit(with_strays())


def test_an_older_file_says_what_it_lacks():
    model = load(Path(__file__).parents[1] / "golden/models/sampled.npz")
    for name in ("levels_", "level_", "outlier_scores_"):
        with pytest.raises(AttributeError, match="older eigencut"):
            getattr(model, name)
    with pytest.raises(InputError, match="older eigencut"):
        model.score_samples(np.zeros((1, 4)))
    with pytest.raises(InputError, match="older eigencut"):
        model.predict(np.zeros((1, 4)), level=0)
