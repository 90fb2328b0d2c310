import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics.pairwise import haversine_distances

from eigencut import EigencutWarning, InputError, SpectralClustering, explain, load
from eigencut.geometry.forms import FORMS

TRUTH = np.arange(360) % 3


def places(rng):
    X = np.array([(-17, 180), (-17, 176), (-21, -175)])[TRUTH] + rng.normal(0, 0.3, (360, 2))
    return np.c_[X[:, 0], (X[:, 1] + 180) % 360 - 180]


def baskets(rng):
    return rng.random((360, 90)) < np.where(np.arange(90) % 3 == TRUTH[:, None], 0.3, 0.02)


def series(rng):
    shapes = np.sin(np.arange(24) / 4 + 2 * TRUTH[:, None]) + rng.normal(0, 0.3, (360, 24))
    return shapes * rng.lognormal(0, 1, (360, 1)) + rng.uniform(-30, 100, (360, 1))


MAKERS = {"haversine": places, "jaccard": baskets, "correlation": series}


def test_the_vectors_follow_the_plain_definitions():
    rng = np.random.default_rng(0)

    def vectors(metric, X):
        return FORMS[metric].fit(X, None, rng)(X)

    X = rng.uniform((-90, -180), (90, 180), (40, 2))
    chords = cdist(*[vectors("haversine", X)] * 2)
    np.testing.assert_allclose(2 * np.arcsin(chords / 2), haversine_distances(np.radians(X)), atol=1e-6)
    X = baskets(rng)[:40]
    np.testing.assert_allclose(pdist(vectors("jaccard", X)) ** 2 / 2, pdist(X, "jaccard"), atol=1e-3)
    X = series(rng)[:40]
    np.testing.assert_allclose(pdist(vectors("correlation", X), "cosine"), pdist(X, "correlation"), atol=1e-9)
    assert spearmanr(pdist(vectors("precomputed", cdist(X, X))), pdist(X))[0] > 0.9999


@pytest.mark.parametrize("metric", MAKERS)
def test_a_metric_fits_saves_predicts_and_updates(metric, tmp_path):
    old, new = (MAKERS[metric](np.random.default_rng(seed)) for seed in (0, 1))
    SpectralClustering("auto", metric=metric).fit(sp.csr_array(old)).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert ari(TRUTH, model.labels_) > 0.95
    assert np.mean(model.predict(new) == model.labels_) > 0.97
    assert ari(np.r_[TRUTH, TRUTH], model.partial_fit(new).labels_) > 0.95


@pytest.mark.parametrize("settings", [{"method": "lll"}, {"method": "lsc"}, {"affinity": "rbf"}])
@pytest.mark.parametrize("metric", MAKERS)
def test_other_methods_and_graphs_take_the_metric(metric, settings):
    X = MAKERS[metric](np.random.default_rng(0))
    assert ari(TRUTH, SpectralClustering(3, metric=metric, **settings).fit_predict(X)) > 0.9


def test_distances_place_new_items(tmp_path):
    X, y = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    whole = cdist(X[:200], X[:200])
    for given in (np.triu(whole), pdist(X[:200]), pd.DataFrame(whole).add_prefix("item"), whole):
        model = SpectralClustering("auto", metric="precomputed").fit(given)
        assert ari(y[:200], model.labels_) == 1
    explain(model, whole).save(tmp_path / "report.html")
    model.save(tmp_path / "model.npz")
    assert ari(y, np.r_[model.labels_, load(tmp_path / "model.npz").predict(cdist(X[200:], X[:200]))]) == 1
    near = sp.csr_array(np.where(whole < 3, whole, 0))
    assert ari(y[:200], SpectralClustering(3, metric="precomputed").fit_predict(near)) > 0.95


def test_the_names_tell_the_latitude():
    X = places(np.random.default_rng(0))
    for frame in (
        pd.DataFrame({"lon": X[:, 1], "lat": X[:, 0]}),
        pd.DataFrame({"startLng": X[:, 1], "GPSLat": X[:, 0], "n": 7}),
        pd.DataFrame({"lon1": X[:, 1], "lat1": X[:, 0]}),
        pd.DataFrame({"Longitud": X[:, 1], "Latitud": X[:, 0]}),
        pd.DataFrame({"lon": X[:, 1], "north": X[:, 0]}),
        pd.DataFrame(X, columns=["lat", "lng"]).assign(n=7),
    ):
        model = SpectralClustering(3, metric="haversine").fit(frame)
        assert ari(TRUTH, model.labels_) == 1 and (model.predict(frame) == model.labels_).all()


@pytest.mark.parametrize(
    ("metric", "X", "message"),
    [
        ("haversine", np.c_[np.arange(100.0, 120), np.arange(20)], "not a latitude"),
        ("haversine", np.eye(9), "two columns"),
        ("jaccard", -np.eye(9), "negative"),
        ("jaccard", np.zeros((9, 3)), "zero"),
        ("jaccard", pd.DataFrame({"order": [1, 1, 2, 3], "item": [*"abca"]}), "crosstab"),
        ("correlation", np.arange(9.0)[:, None], "two columns"),
        ("precomputed", np.ones((9, 4)), "square"),
    ],
)
def test_data_that_the_metric_cannot_read(metric, X, message):
    with pytest.raises(InputError, match=message):
        SpectralClustering(2, metric=metric).fit(X)


def test_weights_act_as_equal_rows_in_the_fit_and_the_profile(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 40, (1200, 2))
    counts = 1 + rng.poisson(np.exp(-(cdist(X, [(10, 10), (28, 12), (18, 30)]) ** 2) / 18) @ [90, 60, 30])
    rows = np.repeat(np.arange(len(X)), counts)
    frame = pd.DataFrame(
        {"a": X[:, 0], "side": np.where(X[:, 1] < 11, "low", "high"), "year": rows[:1200] % 3}
    )
    model, repeated = SpectralClustering(3).fit(X, sample_weight=counts), SpectralClustering(3).fit(X[rows])
    np.testing.assert_array_equal(model.labels_[rows], repeated.labels_)
    model.save(tmp_path / "model.npz")
    found = explain(load(tmp_path / "model.npz"), frame, time="year")
    wanted = explain(repeated, frame.iloc[rows], time="year")
    pd.testing.assert_frame_equal(found.profile, wanted.profile)
    np.testing.assert_allclose(found.over_time, wanted.over_time)
    np.testing.assert_allclose(found.clusters[["weight", "share"]], wanted.clusters[["size", "share"]])
    shares = SpectralClustering(3).fit_predict(X, sample_weight=counts / counts.sum())
    assert ari(shares[rows], repeated.labels_) > 0.85


def test_rows_of_no_weight_follow_and_weight_counts_as_size():
    X, y = make_blobs([100, 100, 100, 20], centers=[[0, 0], [20, 0], [90, 0], [0, 40]], random_state=0)
    weights = np.array([1, 1, 0, 6])[y]
    model = SpectralClustering("auto", min_cluster_size=90).fit(X, sample_weight=weights)
    assert ari(np.array([0, 1, 1, 2])[y], model.labels_) == 1 and set(model.labels_[y == 3]) == {0}
    with pytest.warns(EigencutWarning, match="counts as 1"):
        model.partial_fit(X[y == 0])
    model.partial_fit(X[y == 1], sample_weight=2)
    assert explain(model, np.r_[X, X[y == 0], X[y == 1]]).clusters["weight"].sum() == 620


@pytest.mark.parametrize("method", ["lll", "lsc", "kasp"])
def test_other_methods_get_the_copies(method, tmp_path):
    X, _ = make_blobs(300, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
    counts = np.arange(300) % 3
    model = SpectralClustering(3, method=method, outliers=0.0).fit(X, sample_weight=counts)
    repeated = SpectralClustering(3, method=method).fit(X.repeat(counts, axis=0))
    assert ari(model.labels_.repeat(counts), repeated.labels_) > 0.9
    model.merge([1, 2]).save(tmp_path / "model.npz")
    assert (load(tmp_path / "model.npz").predict(X) == model.labels_).all()


def test_a_sample_is_drawn_by_weight(monkeypatch):
    monkeypatch.setattr("eigencut.geometry.sampling.sample_size", lambda *given: 500)
    X, y = make_blobs([2000, 2000, 10], centers=[[0, 0], [20, 0], [0, 40]], random_state=0)
    labels = SpectralClustering(3).fit_predict(X, sample_weight=np.array([1, 1, 300])[y])
    assert ari(y, labels) == 1


@pytest.mark.parametrize("weights", [[1] * 8, [-1] + [1] * 8, [np.nan] * 9, [0] * 9, ["a"] * 9])
def test_bad_weights(weights):
    with pytest.raises(InputError, match="weight"):
        SpectralClustering(2).fit(np.eye(9), sample_weight=weights)
