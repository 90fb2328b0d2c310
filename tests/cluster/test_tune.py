import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.neighbors import kneighbors_graph

from eigencut import EigencutWarning, InputError, SpectralClustering, graphs, tune
from eigencut.cluster.tuning.scores import KnownLabels
from eigencut.geometry import base as geometry
from eigencut.geometry.neighbors.index import Index
from eigencut.metrics import accuracy

RINGS, RING = make_circles(300, noise=0.04, factor=0.5, random_state=0)
BLOBS, BLOB = make_blobs(320, centers=[(0, 0), (7, 0), (0, 7), (7, 7)], random_state=0)


@pytest.mark.parametrize("method", ["auto", "lll", "exact"])
def test_each_row_scores_what_a_separate_fit_would(method):
    model = SpectralClustering(2, method=method, n_landmarks=100)
    table, best = tune(model, RINGS, {"n_neighbors": [100, 8], "sigma": [0.1, 3]}, y=RING)
    assert list(table.columns[:3]) == ["n_neighbors", "sigma", "score"]
    for row in table.itertuples():
        alone = clone(model).set_params(affinity=graphs.Neighbors(row.n_neighbors, row.sigma))
        assert row.score == accuracy(RING, alone.fit_predict(RINGS))
    assert table.score.min() < 0.9 < table.score.max() == accuracy(RING, best.labels_)
    assert (clone(best).fit_predict(RINGS) == best.labels_).all()
    assert (best.predict(RINGS) == best.labels_).all()
    assert not hasattr(model, "labels_")


def test_neighbours_landmarks_and_weights_are_found_once(monkeypatch):
    calls = []

    def counted(function):
        return lambda *arguments: calls.append(function.__name__) or function(*arguments)

    for owner, name in [(Index, "neighbors"), (geometry, "kmeans_landmarks"), (geometry, "linear_coding")]:
        monkeypatch.setattr(owner, name, counted(getattr(owner, name)))
    grid = {"n_neighbors": [8, 30, 15], "sigma": [1, 2], "n_clusters": [2, 3, 4]}
    assert len(tune(SpectralClustering(method="lll", n_landmarks=60), BLOBS, grid).table) == 18
    # Once for the search, and once for the best model's own fit. The default, which judges, searches
    # for its graph, for near-copies, and for bridges between components.
    assert sorted(calls) == sorted(2 * ["kmeans_landmarks", "linear_coding", "neighbors"] + 3 * ["neighbors"])


def test_a_large_k_in_the_grid_does_not_change_the_other_cells():
    points, groups = make_blobs(2400, centers=4, cluster_std=1.8, random_state=5)
    table, best = tune(SpectralClustering(), points, {"n_clusters": [4, 40]}, y=groups)
    alone = SpectralClustering(4).fit_predict(points)
    assert table.score[0] == accuracy(groups, alone)
    assert (best.labels_ == alone).all()


def test_without_labels_it_finds_the_rings_and_the_number_of_blobs():
    rings = tune(SpectralClustering(2, method="exact"), RINGS, {"n_neighbors": [100, 8], "sigma": [3]})
    assert accuracy(RING, rings.best_model.labels_) == 1
    blobs = tune(SpectralClustering(), np.repeat(BLOBS, 2, axis=0), {"n_clusters": range(1, 8)})
    assert blobs.best_model.n_clusters_ == 4


def test_the_default_grid_follows_the_units():
    model = SpectralClustering(4, method="lll", n_landmarks=40)
    near, far = (tune(model, unit * BLOBS[:100]).table for unit in (1, 1000))
    assert far.sigma[0] == pytest.approx(1000 * near.sigma[0])
    assert near.sigma.iloc[-1] == "adaptive"


def test_a_precomputed_graph_is_searched_for_k():
    links = kneighbors_graph(BLOBS, 10)
    search = tune(SpectralClustering(affinity="precomputed"), links + links.T, {"n_clusters": [2, 4, 6]})
    assert search.best_model.n_clusters_ == 4


def test_threads_change_nothing():
    grid = [{"n_neighbors": [5, 20], "metric": ["euclidean", "cosine"]}, {"perplexity": [5, 10]}]
    one, three = (tune(SpectralClustering(4, n_jobs=jobs), BLOBS, grid).table for jobs in (1, 3))
    pd.testing.assert_frame_equal(one.drop(columns="seconds"), three.drop(columns="seconds"))


def test_fields_of_the_graph_and_the_method_can_be_searched():
    model = SpectralClustering(4, method="lll", affinity=graphs.Neighbors(5, "self_tuning"), n_landmarks=60)
    best = tune(model, pd.DataFrame(BLOBS, columns=["a", "b"]), {"n_neighbors": [9], "method__ridge": 0.1})[1]
    assert (best.affinity, best.method.ridge) == (graphs.Neighbors(9, "self_tuning"), 0.1)
    assert list(best.feature_names_in_) == ["a", "b"]


def test_a_cell_that_fails_is_noted_and_poor_cells_do_not_warn():
    model = SpectralClustering(4, method="exact")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        table = tune(model, BLOBS, {"sigma": [1e-9, 0.01, 1]}, y=BLOB).table
    assert table.score.isna().tolist() == [True, False, False]
    assert "no edges" in table.note[0]
    assert "isolated" in table.note[1]
    with pytest.warns(EigencutWarning):
        tune(model, BLOBS, {"sigma": [0.01]})
    with pytest.raises(InputError, match=r"No candidate.*no edges"):
        tune(model, BLOBS, {"sigma": [1e-9]})


def test_a_setting_without_effect_is_pointed_out():
    with pytest.warns(EigencutWarning, match="n_neighbors has no effect"):
        tune(SpectralClustering(4), BLOBS[:80], {"n_neighbors": [5, 9], "gamma": [1]})


@pytest.mark.parametrize(
    "known",
    [[0, -1, 0, 1, 1], [3.0, np.nan, 3, 5, 5], ["a", None, "a", "b", "b"], ["a", " ", "a", "b", "b"]],
)
def test_rows_without_a_label_are_not_scored(known):
    assert KnownLabels(known, 5)(np.array([1, 0, 1, 0, 1])) == {"score": 0.75}


def test_minus_one_beside_one_other_label_is_a_class():
    assert KnownLabels([-1, -1, 1, 1], 4)(np.array([0, 0, 1, 0])) == {"score": 0.75}


def test_modularity_equals_its_dense_formula():
    links = kneighbors_graph(BLOBS, 40).toarray()
    links += links.T
    degrees = links.sum(axis=1)
    expected = (
        np.sum((links - np.outer(degrees, degrees) / links.sum()) * (BLOB[:, None] == BLOB)) / links.sum()
    )
    table = tune(SpectralClustering(affinity="precomputed"), links, {"n_clusters": [4]}).table
    assert table.modularity[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": KMeans()}, "KMeans"),
        ({"grid": {}}, "must be a dict"),
        ({"grid": [5, 10]}, "must be a dict"),
        ({"grid": {"sigma": []}}, "no values"),
        ({"grid": {"neighbours": [5]}}, "no setting 'neighbours'.*n_neighbors"),
        ({"grid": {"n_neighbors": [5, 0]}}, "n_neighbors.*not 0"),
        ({"grid": {"sigma": range(1, 200), "n_neighbors": range(1, 200)}}, "limit is 10,000"),
        ({"model": SpectralClustering(affinity="rbf"), "grid": None}, "default grid"),
        ({"y": BLOB[:10]}, "320 rows"),
        ({"y": np.zeros(320)}, "two classes"),
    ],
)
def test_bad_input_is_named(changes, words):
    with pytest.raises(InputError, match=words):
        tune(**{"model": SpectralClustering(4), "X": BLOBS, "grid": {"n_neighbors": [5]}} | changes)
