"""Ids, names, corrections, updates and refits."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_circles
from sklearn.metrics import adjusted_rand_score, roc_auc_score, silhouette_samples

from eigencut import InputError, MultiViewSpectralClustering, SpectralClustering, explain, load
from eigencut.cluster.lasting import update
from eigencut.geometry import sampling
from eigencut.solvers import METHODS

GOLDEN = Path(__file__).parents[1] / "golden" / "models"


def blobs(sizes, seed=0, width=8, apart=12):
    """Shuffled. Blob i lies along axis i."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), width)) + apart * np.eye(width)[y], y


def network(sizes, seed=0):
    y = np.repeat(np.arange(len(sizes)), sizes)
    links = np.triu(
        np.random.default_rng(seed).random((len(y), len(y))) < np.where(y[:, None] == y, 0.4, 0.01), 1
    )
    return sp.csr_array((links | links.T) * 1.0), y


X, Y = blobs([120, 90, 60, 40])


def reloaded(model, folder):
    model.save(folder / "model.npz")
    return load(folder / "model.npz")


def changes(model):
    return {row.cluster: (row.change, row.earlier) for row in model.changes_.itertuples()}


def check_invariants(model, rows=None):
    labels, ids = model.labels_, model.cluster_ids_
    assert np.array_equal(np.setdiff1d(labels, -1), ids) and model.n_clusters_ == len(ids)
    assert model.report_.cluster_sizes == [np.sum(labels == id) for id in ids]
    assert set(model.names_) <= set(ids) and model.stability_.index.tolist() == ids.tolist()
    for values in (model.confidence_, model.stability_):
        assert values.min() >= 0 and values.max() <= 1
    levels = model.levels_
    assert len(labels) == len(levels) == len(model.confidence_) == len(model.outlier_scores_)
    assert len(model.embedding_) == len(labels)
    assert np.array_equal(levels[labels >= 0, model.level_], labels[labels >= 0])
    for broad, fine in zip(levels.T, levels.T[1:], strict=False):
        assert len(set(zip(broad, fine, strict=True))) == len(set(fine))
    if rows is not None:
        predicted, shares = model.predict(rows), model.predict_proba(rows)
        assert np.array_equal(ids[shares.argmax(axis=1)][predicted >= 0], predicted[predicted >= 0])
        assert np.array_equal(model.predict(rows, level=model.level_), predicted)
        assert set(model.predict(rows, level=-1)) <= {-1, *levels[:, -1]}


def test_a_plain_fit_counts_from_zero():
    model = SpectralClustering(4).fit(X)
    assert (model.cluster_ids_.tolist(), model.names_, hasattr(model, "changes_")) == (
        [0, 1, 2, 3],
        {},
        False,
    )
    assert model.confidence_.min() > 0.9 and model.stability_.min() > 0.9
    model.rename({0: "a"}).merge([0, 1]).fit(X)
    assert (model.cluster_ids_.tolist(), model.names_) == ([0, 1, 2, 3], {})


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_edits_last_with_every_method(tmp_path, method, is_loaded):
    model = SpectralClustering(4, method=method, **({} if method == "auto" else {"n_landmarks": 60})).fit(X)
    model = reloaded(model, tmp_path) if is_loaded else model
    before, predicted = model.labels_, model.predict(X)
    assert model.rename({1: "large", 2: "small"}).merge([2, 1]) is model
    assert (model.cluster_ids_.tolist(), model.names_) == ([0, 1, 3], {1: "large"})
    assert changes(model)[1] == ("merged", (1, 2))
    assert np.array_equal(model.labels_, np.where(before == 2, 1, before))
    assert np.mean(reloaded(model, tmp_path).predict(X) == np.where(predicted == 2, 1, predicted)) > 0.99
    check_invariants(model, X)
    model = reloaded(model.split(1, n_clusters=2).move([0, 1], to=3), tmp_path)
    assert model.cluster_ids_.tolist() == [0, 1, 3, 4] and model.labels_[:2].tolist() == [3, 3]
    assert np.array_equal(model.predict(X), model.labels_)
    batch, y = blobs([10, 10, 10, 10, 40], seed=1)
    assert np.array_equal(model.partial_fit(batch).labels_[len(X) :] == 5, y == 4)
    check_invariants(reloaded(model, tmp_path), batch)


def test_a_split_finds_the_parts_and_the_largest_keeps_the_id():
    model = SpectralClustering(4).fit(X).merge([1, 2, 3]).rename({1: "rest"}).split(1)
    assert np.array_equal(model.labels_, np.array([0, 1, 4, 5])[Y]) and model.names_ == {1: "rest"}
    assert changes(model) == {0: ("kept", (0,))} | dict.fromkeys([1, 4, 5], ("split", (1,)))


def test_an_emptied_cluster_is_gone_and_its_id_is_not_used_again():
    model = SpectralClustering(4).fit(X).rename({3: "last"}).move(Y == 3, to=0)
    assert changes(model)[3][0] == "gone" and model.names_ == {}
    assert model.split(0).cluster_ids_.tolist() == [0, 1, 2, 4]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.rename({0: "a", 9: "b"}), "no cluster 9"),
        (lambda m: m.rename({0: 5}), "text"),
        (lambda m: m.rename(["a"]), "mapping"),
        (lambda m: m.merge([1, 1]), "two or more"),
        (lambda m: m.merge(1), "two or more"),
        (lambda m: m.merge([0, -1]), "no cluster -1"),
        (lambda m: m.split(0, 1), "at least 2"),
        (lambda m: m.split(3, 41), "too few"),
        (lambda m: m.move([len(X)], to=0), "no row"),
        (lambda m: m.move([0.5], to=0), "row numbers"),
        (lambda m: m.move([True], to=0), "row numbers"),
        (lambda m: m.move([0], to=7), "no cluster 7"),
        (lambda m: m.partial_fit(X[:, :5]), "5 features"),
        (lambda m: m.partial_fit(X * np.nan), "NaN"),
        (lambda m: m.fit(X[:, :5], previous=m), "previous model cannot read"),
        (lambda m: m.fit(X, previous="model.npz"), "eigencut.load"),
    ],
)
def test_a_refused_call_changes_nothing(call, words):
    model = SpectralClustering(4).fit(X)
    before = dict(vars(model))
    with pytest.raises(InputError, match=words):
        call(model)
    assert vars(model).keys() == before.keys() and all(vars(model)[x] is before[x] for x in before)


def test_an_interrupted_update_changes_nothing(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = SpectralClustering(4).fit(X)
    before = pickle.dumps((model.labels_, model.predict_proba(X)))
    monkeypatch.setattr(update, "revised", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(blobs([0, 0, 0, 0, 40])[0])
    assert pickle.dumps((model.labels_, model.predict_proba(X))) == before


@pytest.mark.parametrize("width", [6, 30, 200])
def test_each_new_group_gets_one_new_id(width):
    model = SpectralClustering("auto").fit(blobs([120, 90, 60], width=width, apart=25)[0])
    before, (batch, y) = model.labels_, blobs([30, 30, 30, 200, 25], seed=1, width=width, apart=25)
    assert np.array_equal(model.partial_fit(batch).labels_, np.r_[before, y])
    assert changes(model)[3] == changes(model)[4] == ("new", ())
    batch, y = blobs([10, 10, 10, 50, 400], seed=2, width=width, apart=25)
    assert np.array_equal(model.predict(batch), y) and np.array_equal(
        model.partial_fit(batch).labels_[-480:], y
    )


@pytest.mark.parametrize("sizes", [[40, 30, 20, 10], [0, 0, 0, 900], [900, 900, 900, 900], [1]], ids=str)
def test_known_groups_get_no_new_id_however_common_they_become(sizes):
    model, (batch, y) = SpectralClustering(4).fit(X), blobs(sizes, seed=1)
    assert np.array_equal(model.partial_fit(batch).labels_[len(X) :], y)


def test_repeated_rows_keep_their_clusters():
    model = SpectralClustering(4).fit(X).move([5], to=3).partial_fit(X).partial_fit(np.repeat(X[:1], 50, 0))
    assert np.array_equal(model.labels_[len(X) : 2 * len(X)], model.labels_[: len(X)])
    check_invariants(model, X)


def test_a_group_that_trickles_in_is_found_among_more_rows_than_the_model_keeps(tmp_path, monkeypatch):
    monkeypatch.setattr(update, "_ROOM", 200)
    model, sizes = SpectralClustering(4).fit(X), []
    for seed in range(1, 13):
        before, (batch, y) = model.labels_, blobs([60, 45, 30, 20, 2], seed)
        model = reloaded(model.partial_fit(batch), tmp_path)
        assert np.array_equal(model.labels_[: len(before)], before)
        assert seed < 8 or np.array_equal(model.labels_[len(before) :], y)
        sizes.append((tmp_path / "model.npz").stat().st_size)
    assert (sizes[-1] - sizes[-4]) / (3 * len(batch)) < 20
    check_invariants(model, batch)


def test_a_new_cluster_respects_the_least_size_and_is_no_outlier():
    batch, y = blobs([20, 20, 0, 0, 30], seed=1)
    model = SpectralClustering(4, outliers="auto").fit(np.r_[X, [[-40] * 8]])
    model.partial_fit(np.r_[batch, [[40] * 8]])
    assert np.array_equal(model.labels_[len(X) :], np.r_[-1, y, -1])
    assert np.mean(model.predict(blobs([0, 0, 0, 0, 50], seed=2)[0]) == 4) > 0.9
    assert model.merge([0, 1]).move([len(X)], to=2).labels_[[len(X), -1]].tolist() == [2, -1]
    assert model.predict([[-40] * 8]).tolist() == [2]
    assert SpectralClustering(4, min_cluster_size=35).fit(X).partial_fit(batch).n_clusters_ == 4


def test_frames_with_categories_and_blanks_and_sparse_rows(tmp_path):
    def frame(rows, y):
        table = pd.DataFrame(rows[:, :5], columns=[*"abcde"]).assign(kind=np.array([*"pqrsp"])[y])
        return table.assign(a=table.a.mask(np.arange(len(y)) % 25 == 0))

    batch, y = blobs([20, 20, 20, 20, 40], seed=1)
    model = reloaded(SpectralClustering(4).fit(frame(X, Y)), tmp_path)
    with pytest.raises(InputError, match="kind"):
        model.partial_fit(frame(batch, y).drop(columns="kind"))
    assert np.mean(model.partial_fit(frame(batch, y).iloc[:, ::-1]).labels_[len(X) :] == y) > 0.95
    again = SpectralClustering("auto").fit(pd.concat([frame(X, Y), frame(batch, y)]), previous=model)
    assert np.mean(again.labels_ == model.labels_) > 0.95
    model = SpectralClustering(4, metric="cosine").fit(sp.csr_array(X)).partial_fit(sp.coo_array(batch))
    assert np.array_equal(model.labels_[len(X) :], y)


@pytest.mark.parametrize("method", ["auto", "lsc"])
def test_a_sampled_fit(tmp_path, monkeypatch, method):
    for name in ("ALL_ROWS", "SAMPLE_ROWS"):
        monkeypatch.setattr(sampling, name, 800)
    (rows, truth), (batch, y) = blobs([1500, 1000, 500]), blobs([50, 50, 50, 60], seed=1)
    model = SpectralClustering(3, method=method).fit(rows).merge([0, 1])
    check_invariants(reloaded(model, tmp_path), batch)
    again = SpectralClustering(3, method=method).fit(rows, previous=model)
    assert np.array_equal(again.labels_, np.array([0, 0, 2])[truth])
    if method != "auto":
        with pytest.raises(InputError, match="coordinates"):
            model.partial_fit(batch)
        return
    model.split(0).move(range(5), to=2).partial_fit(batch)
    assert np.array_equal(model.labels_, np.r_[[2] * 5, np.array([0, 3, 2, 4])[np.r_[truth[5:], y]]])
    check_invariants(reloaded(model, tmp_path), batch)
    assert np.array_equal(
        SpectralClustering("auto").fit(np.r_[rows, batch], previous=model).labels_, model.labels_
    )


@pytest.mark.parametrize("method", ["auto", "exact", "lll"])
def test_a_refit_inherits_ids_and_names_in_any_order_of_rows(tmp_path, method):
    model = reloaded(SpectralClustering(4, method=method).fit(X).rename({0: "first", 3: "last"}), tmp_path)
    batch, y = blobs([0, 0, 0, 200, 150], seed=1)
    rows, truth = np.r_[batch, X[Y != 1][::-1]], np.r_[y, Y[Y != 1][::-1]]
    again = SpectralClustering("auto", method=method).fit(rows, previous=model)
    assert np.array_equal(again.labels_, truth) and again.names_ == model.names_
    assert again.changes_.change.tolist() == ["kept", "gone", "kept", "kept", "new"]
    assert again.changes_.rows.tolist() == np.bincount(truth).tolist()
    check_invariants(reloaded(again, tmp_path), rows)


@pytest.mark.parametrize("n_clusters", ["auto", 4])
@pytest.mark.parametrize("step", [1, -1])
def test_edits_last_through_refits(n_clusters, step):
    model = (
        SpectralClustering(4)
        .fit(X)
        .merge([0, 3])
        .split(1, 2)
        .split(2, 2)
        .move(np.flatnonzero(Y == 0)[:2], to=2)
    )
    rows, before = np.r_[X, blobs([20] * 4, seed=1)[0]], model.labels_
    for _ in range(2):
        model = SpectralClustering(n_clusters).fit(rows[::step], previous=model)
        labels = model.labels_[::step][: len(X)]
        assert model.cluster_ids_.tolist() == [0, 1, 2, 4, 5] and np.mean(labels == before) > 0.95
        assert np.array_equal(labels[Y == 0], before[Y == 0])


def test_a_refit_and_a_recut_obey_another_number_of_clusters():
    model = SpectralClustering(4).fit(X).rename({0: "first"})
    fewer = SpectralClustering(3).fit(X, previous=model)
    assert sorted(fewer.changes_.change) == ["kept", "kept", "merged"] and fewer.names_ == {0: "first"}
    more = SpectralClustering(4).fit(X, previous=fewer)
    assert sorted(more.changes_.change) == ["kept", "kept", "split", "split"] and more.cluster_ids_[-1] == 4
    assert adjusted_rand_score(more.labels_, Y) == 1
    assert model.recut(5).names_ == {0: "first"} and model.n_clusters_ == 5
    with pytest.raises(InputError, match="recut needs the graph"):
        model.partial_fit(X[:5] + 0.1).recut(3)


def test_a_refit_keeps_pairs():
    a, b = np.flatnonzero(Y == 0)[0], np.flatnonzero(Y == 1)[0]
    labels = SpectralClustering(4).fit(X, must_link=[(a, b)], previous=SpectralClustering(4).fit(X)).labels_
    assert labels[a] == labels[b] and np.mean(labels == Y) > 0.99


def test_a_network(tmp_path):
    graph, y = network([60, 50, 40, 30])
    model = SpectralClustering(3, affinity="precomputed").fit(graph[:150, :150])
    model = reloaded(
        reloaded(model.merge([0, 1]), tmp_path).split(0).move([0], to=2).rename({3: "b"}), tmp_path
    )
    check_invariants(model)
    with pytest.raises(InputError, match="cannot place"):
        model.partial_fit(graph)
    again = SpectralClustering("auto", affinity="precomputed").fit(graph, previous=model)
    assert np.array_equal(again.labels_, np.r_[2, np.array([0, 3, 2, 4])[y[1:]]]) and again.names_ == {3: "b"}
    assert changes(again)[4] == ("new", ())


def test_several_views(tmp_path):
    views = [X[:, :4], X[:, :6]]
    model = reloaded(MultiViewSpectralClustering(4).fit(views).merge([0, 1]).rename({3: "d"}), tmp_path)
    assert np.array_equal(model.predict(views), np.array([0, 0, 2, 3])[Y]) and model.names_ == {3: "d"}
    assert np.array_equal(model.split(0).predict(views), np.array([0, 4, 2, 3])[Y])
    assert model.confidence_.shape == Y.shape


@pytest.mark.parametrize("name", ["auto", "sampled", "v2-levels", "v2-grown-sample", "lll", "ongr"])
def test_an_older_file_is_edited_or_says_what_it_lacks(tmp_path, name):
    model = load(GOLDEN / f"{name}.npz")
    rows, before = np.random.default_rng(0).normal(size=(30, model.n_features_in_)), model.labels_
    model = reloaded(model.rename({0: "a"}).merge([0, 1]), tmp_path)
    assert np.array_equal(model.labels_, np.where(before == 1, 0, before)) and 1 not in model.predict(rows)
    if name in ("lll", "ongr"):
        with pytest.raises(InputError, match="older eigencut"):
            model.partial_fit(rows)
        with pytest.raises(AttributeError, match="older eigencut"):
            model.confidence_  # noqa: B018
    else:
        model = reloaded(model.partial_fit(rows), tmp_path)
        assert len(model.confidence_) == len(model.labels_) == len(before) + 30 and model.names_ == {0: "a"}


@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_steps_keeps_the_invariants(tmp_path, seed):
    rng, rows = np.random.default_rng(seed), blobs([80, 60, 40, 30], seed, apart=5)[0]
    rows = rows.round() if seed % 4 == 3 else np.r_[rows, rows[:10]]
    settings = {"outliers": [None, 0.03][seed % 2], "method": ["auto", "auto", "exact"][seed % 3]}
    model = SpectralClustering(3, **settings).fit(rows)
    used = set(model.cluster_ids_)
    for step in rng.choice(["rename", "merge", "split", "move", "update", "update", "refit", "load"], 10):
        ids, before, names = rng.permutation(model.cluster_ids_), model.labels_, model.names_
        original, touched = copy.copy(model), np.zeros(len(before), bool)
        if step == "rename":
            names[ids[0]] = model.rename({ids[0]: f"name {ids[0]}"}).names_[ids[0]]
        elif step == "merge" and len(ids) > 1:
            touched = np.isin(before, ids[:2])
            assert len(set(model.merge(ids[:2]).labels_[touched])) == 1
        elif step == "split" and np.sum(before == ids[0]) > 20:
            touched = before == ids[0]
            assert model.split(ids[0], 2).n_clusters_ == len(ids) + 1
        elif step == "move":
            touched = rng.random(len(before)) < 0.05
            assert set(model.move(touched, to=ids[0]).labels_[touched]) <= {ids[0]}
        elif step == "update":
            batch = blobs(rng.choice([1, 4, 30], 7), rng.integers(1000), apart=7)[0]
            rows = np.r_[rows, batch]
            model.partial_fit(batch)
        elif step == "refit":
            model, touched = SpectralClustering("auto", **settings).fit(rows, previous=model), ~touched
        elif step == "load":
            model = reloaded(model, tmp_path)
            assert np.array_equal(model.confidence_, original.confidence_)
        assert np.array_equal(model.labels_[: len(before)][~touched], before[~touched]), step
        assert np.array_equal(original.labels_, before) and len(model.labels_) == len(rows)
        assert all(model.names_[id] == names[id] for id in model.cluster_ids_ if id in names)
        assert not (set(model.cluster_ids_) - set(ids)) & used
        used |= set(model.cluster_ids_)
        check_invariants(copy.copy(model), rows[::5])
    assert len(explain(reloaded(model, tmp_path), rows).clusters) >= model.n_clusters_


def test_confidence_finds_the_misplaced_digits():
    digits, y = load_digits(return_X_y=True)
    model = SpectralClustering(10).fit(digits)
    is_right = pd.Series(y).groupby(model.labels_).transform(lambda x: x.mode()[0]) == y
    silhouettes = silhouette_samples(digits, model.labels_)
    assert roc_auc_score(is_right, model.confidence_) >= roc_auc_score(is_right, silhouettes)


def test_rings_are_sure_and_the_parts_of_a_cloud_are_not():
    rings = SpectralClustering(2).fit(make_circles(600, noise=0.03, factor=0.5, random_state=0)[0])
    cloud = SpectralClustering(4).fit(np.random.default_rng(0).normal(size=(600, 8)))
    assert rings.confidence_.mean() > 0.9 and rings.stability_.min() > 0.9
    assert cloud.confidence_.mean() < 0.8 and cloud.stability_.max() < 0.8
