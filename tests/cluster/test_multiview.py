import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.neighbors import kneighbors_graph

from eigencut import InputError, MultiViewSpectralClustering, SpectralClustering, graphs
from eigencut.cluster import multiview
from eigencut.metrics import accuracy


def partial_views(n=360, seed=0):
    """Three classes. Each view can tell only one of them from the rest."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    return [rng.normal(size=(n, 4)) + 4 * (y == seen)[:, None] for seen in range(3)], y


def weak_views(n=360, seed=0):
    """Three classes that every view sees, but blurred."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    return [rng.normal(size=(n, 12)) + 2.6 * np.eye(12)[y] for _ in range(3)], y


def noise(n=360):
    return np.random.default_rng(9).normal(size=(n, 30))


def graph_of(table):
    links = kneighbors_graph(table, 10)
    return links + links.T


@pytest.mark.parametrize("method", ["auto", "lll", "exact"])
def test_views_together_beat_each_alone_and_noise_is_silenced(method):
    tables, y = weak_views()
    model = MultiViewSpectralClustering(3, method=method, n_landmarks=120).fit([*tables, noise()])
    alone = max(accuracy(y, SpectralClustering(3).fit_predict(table)) for table in tables)
    assert accuracy(y, model.labels_) > 0.98 > alone
    assert model.weights_.sum() == pytest.approx(1)
    assert 0 <= model.weights_[3] < 0.5 * model.weights_[:3].min()
    assert model.embedding_.shape == (len(y), len(model.eigenvalues_))
    assert "Weights of the 4 views" in str(model.report_)
    assert "66 columns" in str(model.report_)


@pytest.mark.parametrize("method", ["auto", "lll"])
def test_a_view_in_many_pieces_does_not_take_over(method):
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    good = rng.normal(size=(900, 3)) + 4.5 * np.eye(3)[y]
    pieces = rng.normal(size=(60, 8))[rng.permutation(900) % 60] + 1e-3 * rng.normal(size=(900, 8))
    model = MultiViewSpectralClustering(3, method=method, n_landmarks=200).fit([good, pieces])
    assert accuracy(y, model.labels_) > 0.95
    assert "View 1 falls into many small pieces" in str(model.report_)


@pytest.mark.parametrize(
    "affinity",
    [
        ["precomputed"] * 3,
        ["precomputed", "auto", graphs.Neighbors(15)],
        ["precomputed", graphs.Anchors(), "nearest_neighbors"],
    ],
    ids=["graphs", "mixed", "unstored"],
)
def test_graphs_and_tables_can_be_mixed(affinity):
    tables, y = weak_views()
    given = [
        1e6 * graph_of(x) if kind == "precomputed" else x for x, kind in zip(tables, affinity, strict=True)
    ]
    model = MultiViewSpectralClustering(3, affinity=affinity, n_landmarks=120).fit(given)
    assert accuracy(y, model.labels_) > 0.95
    with pytest.raises(InputError, match="cannot place new rows"):
        model.predict(given)


@pytest.mark.parametrize("affinity", ["auto", "precomputed", ["auto", "precomputed"] * 2 + ["auto"]], ids=str)
def test_views_that_see_different_things_are_all_heard(affinity):
    rng, y = np.random.default_rng(0), np.arange(600) % 4
    # Two views see each thing. Among views that all disagree, nothing marks one as the noise.
    tables = [rng.normal(size=(600, d)) + 10 * np.eye(d)[seen] for d, seen in [(2, y % 2), (5, y // 2)] * 2]
    kinds = np.broadcast_to(affinity, 5)
    given = [
        x if kind == "auto" else graph_of(x)
        for x, kind in zip([*tables, rng.random((600, 2))], kinds, strict=True)
    ]
    model = MultiViewSpectralClustering(4, affinity=affinity).fit(given)
    assert accuracy(y, model.labels_) > 0.98
    assert model.weights_.argmin() == 4


def test_sparse_layers_of_a_network_are_summed():
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    chances = np.where(y[:, None] == y, 0.016, 0.005)
    layers = [(half := np.triu(rng.random((600, 600)) < chances, 1)) | half.T for _ in range(4)]
    model = MultiViewSpectralClustering(3, affinity="precomputed").fit(
        [sp.csr_array(1.0 * x) for x in layers]
    )
    assert accuracy(y, model.labels_) > 0.9


def test_units_containers_and_threads_change_nothing():
    tables = partial_views()[0]
    plain = MultiViewSpectralClustering(3, n_jobs=1).fit(tables)
    other = clone(plain).set_params(n_jobs=3)
    other.fit((1024 * tables[0], pd.DataFrame(tables[1]), sp.csr_array(tables[2])))
    np.testing.assert_allclose(other.weights_, plain.weights_, atol=1e-6)
    assert (other.labels_ == plain.labels_).all()


@pytest.mark.parametrize("method", ["auto", "lll"])
def test_new_rows_are_predicted(method):
    (tables, y), new = weak_views(), weak_views(seed=1)[0]
    model = MultiViewSpectralClustering(3, method=method, n_landmarks=120).fit(tables)
    model = pickle.loads(pickle.dumps(model))
    assert (model.predict(tables) == model.labels_).all()
    assert np.mean(model.predict(new) == model.labels_) > 0.95
    np.testing.assert_allclose(model.predict_proba(new).sum(axis=1), np.ones(len(y)))


def test_weights_learnt_on_a_sample_serve_all_rows(monkeypatch):
    monkeypatch.setattr(multiview, "_WEIGHING_ROWS", 200)
    tables, y = partial_views()
    model = MultiViewSpectralClustering("auto").fit([*tables, noise()])
    assert model.n_clusters_ == 3
    assert accuracy(y, model.labels_) > 0.97


def test_a_constant_view_and_a_single_view_are_harmless():
    tables, y = partial_views()
    assert accuracy(y, MultiViewSpectralClustering(3).fit_predict([*tables, np.ones((360, 2))])) > 0.97
    assert MultiViewSpectralClustering(2).fit(tables[:1]).weights_.tolist() == [1]


@pytest.mark.parametrize("method", ["auto", "lll"])
def test_pairs_are_obeyed(method):
    model = MultiViewSpectralClustering(3, method=method, n_landmarks=120)
    labels = model.fit(partial_views()[0], must_link=[(0, 1)], cannot_link=[(2, 5)]).labels_
    assert labels[0] == labels[1]
    assert labels[2] != labels[5]


@pytest.mark.parametrize(
    ("given", "settings", "words"),
    [
        (noise(), {}, "list of views"),
        ([], {}, "list of views"),
        ({"a": noise()}, {}, "mapping"),
        ([noise(), noise(300)], {}, "360; 300"),
        ([noise(), noise() * np.nan], {}, "View 1.*NaN"),
        ([noise()] * 2, {"metric": ["cosine"]}, "1 entries for 2 views"),
        ([noise()] * 2, {"method": "ongr"}, "several views"),
        ([noise()] * 2, {"affinity": ["auto", "precomputed"]}, "View 1.*square"),
        ([graph_of(noise()), sp.csr_array((360, 360))], {"affinity": "precomputed"}, "View 1.*no edges"),
    ],
)
def test_bad_input_is_named(given, settings, words):
    with pytest.raises(InputError, match=words):
        MultiViewSpectralClustering(2, **settings).fit(given)


def test_predict_checks_the_views():
    first, second = (pd.DataFrame(x, columns=list("abcd")) for x in partial_views(90)[0][:2])
    model = MultiViewSpectralClustering(3).fit([first, second])
    for given, words in [
        ([first], "2 views"),
        ([first, second.iloc[:, :3]], "View 1.*3 columns"),
        ([first[list("bacd")], second], "View 0.*'b' where it had 'a'"),
    ]:
        with pytest.raises(InputError, match=words):
            model.predict(given)


def test_graphs_in_far_more_components_than_clusters_keep_them_whole():
    cliques = sp.block_diag([np.ones((10, 10))] * 60, format="csr")
    labels = MultiViewSpectralClustering(4, affinity="precomputed").fit_predict([cliques, cliques])
    assert not np.ptp(labels.reshape(60, 10), axis=1).any()


@pytest.mark.parametrize(("given", "least", "most"), [(None, 40, 120), (12, 12, 24)])
def test_views_of_many_directions_get_more_neighbours_unless_told(given, least, most):
    y = np.arange(900) % 3
    tables = list(4 * np.eye(3, 70)[y] + np.random.default_rng(0).normal(size=(3, 900, 70)))
    model = MultiViewSpectralClustering(3, n_neighbors=given).fit(tables)
    assert accuracy(y, model.labels_) > 0.99
    assert least <= len(model._state.graph.targets) / 900 <= most
