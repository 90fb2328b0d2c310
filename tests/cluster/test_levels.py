import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from eigencut import InputError, SpectralClustering, load
from eigencut.geometry import sampling


def nested(d, n=1200, seed=0):
    """Three themes of four topics each."""
    rng = np.random.default_rng(seed)
    corners = np.pad([[1, 1], [1, -1], [-1, 1], [-1, -1]], ((0, 0), (0, d - 2)))
    themes = np.pad([[0, 0], [100, 0], [50, 87]], ((0, 0), (0, d - 2)))
    topics = rng.integers(12, size=n)
    return themes[topics // 4] + 6 * corners[topics % 4] + rng.normal(size=(n, d)), topics


def assert_sound(model):
    levels = np.asarray(model.levels_)
    counts = levels.max(axis=0) + 1
    assert levels.shape[1] <= 8 and (np.diff(counts) > 0).all()
    assert np.array_equal(levels[:, model.level_], model.labels_)
    for broad, fine in zip(levels.T, levels.T[1:], strict=False):
        assert len(np.unique(np.c_[broad, fine], axis=0)) == fine.max() + 1
    for level in levels.T:
        sizes = np.bincount(level)
        assert sizes.all() and (np.diff(sizes) <= 0).all()


@pytest.mark.parametrize("d", [2, 10])
@pytest.mark.parametrize("k", [3, 12, "auto"])
def test_themes_and_topics_are_both_levels(d, k):
    X, topics = nested(d)
    model = SpectralClustering(k).fit(X[:1000])
    assert_sound(model)
    for truth in (topics // 4, topics):
        level = np.argmax([ari(truth[:1000], labels) for labels in model.levels_.T])
        assert ari(truth, np.r_[model.levels_[:, level], model.predict(X[1000:], level=level)]) > 0.96


def test_no_broader_level_only_repeats_the_clusters():
    centres = np.r_[100 * np.eye(20), 100 * np.eye(1, 20) + 2]  # The last lies close to the first.
    model = SpectralClustering(21).fit(make_blobs(420, centers=centres, random_state=0)[0])
    assert 20 not in model.levels_.max(axis=0) + 1


def test_a_network_has_levels():
    rng, topics = np.random.default_rng(0), np.arange(600) % 12
    chances = np.select([topics == topics[:, None], topics // 4 == topics[:, None] // 4], [0.4, 0.04], 0.002)
    links = np.triu(rng.random((600, 600)) < chances, 1)
    for k in (3, 12):
        model = SpectralClustering(k, affinity="precomputed").fit(sp.csr_array(links + links.T))
        assert_sound(model)
        for truth in (topics // 4, topics):
            assert max(ari(truth, labels) for labels in model.levels_.T) > 0.98


def test_a_plain_cloud_has_one_level():
    assert SpectralClustering("auto").fit(np.random.default_rng(0).normal(size=(500, 8))).levels_.shape == (
        500,
        1,
    )


@pytest.mark.parametrize("method", ["auto", "exact", "lll", "ongr", "nystrom", "kasp"])
def test_every_level_is_saved_and_predicted(method, tmp_path):
    X = load_digits().data[:700]
    X = np.r_[X, X[:20]]
    model = SpectralClustering(6, method=method, n_landmarks=200).fit(X)
    model.save(tmp_path / "model.npz")
    again = load(tmp_path / "model.npz")
    assert_sound(again)
    assert np.array_equal(again.levels_, model.levels_) and again.level_ == model.level_ > 0
    assert np.array_equal(again.predict(X + 1, level=model.level_), model.predict(X + 1))
    for level, labels in enumerate(model.levels_.T):
        assert np.mean(again.predict(X, level=level) == labels) > (0.999 if method == "auto" else 0.9)
    finest, own = again.predict(X + 1, level=-1), again.predict(X + 1)
    assert len(np.unique(np.c_[finest, own], axis=0)) == len(np.unique(finest))


def test_the_sampled_and_dask_paths_agree(monkeypatch):
    monkeypatch.setattr(sampling, "ALL_ROWS", 1000)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 1000)
    X, topics = nested(10, 4000)
    X[7] = 500
    here, there = (
        SpectralClustering(3, outliers="auto", min_cluster_size=50).fit(rows)
        for rows in (X, da.from_array(X, chunks=(1500, 10)))
    )
    assert max(ari(topics, labels) for labels in here.levels_.T) > 0.98
    assert here.labels_[7] == -1 and here.outlier_scores_.argmax() == 7
    assert isinstance(there.levels_, da.Array) and isinstance(there.outlier_scores_, da.Array)
    assert (there.levels_ == here.levels_).all() and (there.labels_ == here.labels_).all()
    np.testing.assert_allclose(there.outlier_scores_, here.outlier_scores_, rtol=1e-4)
    np.testing.assert_allclose(-here.score_samples(X), here.outlier_scores_, rtol=1e-4)
    finest = there.predict(da.from_array(X, chunks=(1500, 10)), level=-1)
    assert np.array_equal(finest.compute(), np.where(here.labels_ < 0, -1, here.levels_[:, -1]))


def test_recut_renews_the_levels():
    model = SpectralClustering(3).fit(nested(10)[0])
    assert model.levels_[:, model.level_].max() == 2
    assert_sound(model.recut(12))


@pytest.mark.parametrize("level", [9, 1.0, "1", True])
def test_a_wrong_level_is_refused(level):
    X = nested(2, 200)[0]
    with pytest.raises(InputError, match="level must be"):
        SpectralClustering(3).fit(X).predict(X, level=level)


@given(st.integers(2, 150), st.integers(1, 6), st.integers(1, 8), st.integers(0, 99))
def test_levels_are_sound_on_any_rows(n, d, k, seed):
    X = np.random.default_rng(seed).standard_t(2, (n, d))
    model = SpectralClustering(min(k, n)).fit(X)
    assert_sound(model)
    assert np.isfinite(model.outlier_scores_).all()


@pytest.mark.parametrize("method", ["auto", "exact", "lsc"])
@pytest.mark.parametrize("k", ["auto", 2, 4])
def test_no_cluster_at_any_level_is_too_small(method, k):
    X, truth = make_blobs([300, 200, 12, 12, 12], 6, center_box=(-20, 20), random_state=0)
    model = SpectralClustering(k, method=method, min_cluster_size=40).fit(X)
    assert min(np.bincount(labels).min() for labels in model.levels_.T) >= 40
    assert k in ("auto", model.n_clusters_) and model.labels_.max() + 1 == model.n_clusters_
    assert np.mean(model.predict(X) == model.labels_) > 0.99
    if k != 4 and method == "auto":
        assert ari(truth[truth < 2], model.labels_[truth < 2]) == 1


def test_equal_rows_count_towards_a_size():
    X = make_blobs([200, 10], 5, random_state=0)[0]
    X = np.repeat(X, np.where(SpectralClustering(2).fit_predict(X), 5, 1), axis=0)
    assert SpectralClustering(2, min_cluster_size=50).fit(X).report_.cluster_sizes == [200, 50]


@pytest.mark.parametrize(("k", "size"), [(3, 40), ("auto", 101), (2, 0), (2, 0.5), (2, "big")])
def test_an_impossible_size_is_refused(k, size):
    with pytest.raises(InputError, match="min_cluster_size"):
        SpectralClustering(k, min_cluster_size=size).fit(make_blobs(100, random_state=0)[0])
