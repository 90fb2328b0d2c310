"""What the user has named, merged or moved survives whatever comes next."""

import copy

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_diabetes, load_iris

from eigencut import InputError, SpectralClustering, load
from eigencut.cluster.lasting import update

pytestmark = pytest.mark.filterwarnings("ignore:.*has not seen")


def topics(*counts, seed=0, apart=10):
    y = np.repeat(np.arange(len(counts)), counts)
    return np.random.default_rng(seed).normal(size=(len(y), 16)) + apart * np.eye(16)[y]


X, Y = topics(200, 150, 100, 50), np.repeat(np.arange(4), [200, 150, 100, 50])


@pytest.fixture(scope="module")
def fitted():
    return SpectralClustering(4).fit(X)


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def reloaded(model, folder):
    model.save(folder / "model.npz")
    return load(folder / "model.npz")


def test_the_models_own_number_undoes_no_update(model):
    batch = topics(20, 20, 10, 10, 60, seed=1)
    model.partial_fit(batch)
    again = SpectralClustering(4).fit(np.r_[X, batch, topics(0, 0, 0, 0, 0, 40, seed=2)], previous=model)
    assert again.labels_.tolist() == [*model.labels_, *[5] * 40]
    assert again.stability_.min() > 0.9 and "led to 6 cluster" in str(again.report_)
    assert again.report_.runners_up == []


def test_the_models_own_number_leaves_room_for_a_new_group_after_a_merge(model):
    again = SpectralClustering(4).fit(np.r_[X, topics(0, 0, 0, 0, 60, seed=1)], previous=model.merge([0, 1]))
    assert again.labels_.tolist() == [*model.labels_, *[4] * 60]


def test_a_search_that_finds_no_groups_merges_none():
    rows = np.random.default_rng(0).normal(size=(400, 8))
    assert SpectralClustering("auto").fit(rows).n_clusters_ == 1
    assert SpectralClustering("auto").fit(rows, previous=SpectralClustering(4).fit(rows)).n_clusters_ == 4


@pytest.mark.parametrize(("data", "k"), [(load_iris, 3), (load_diabetes, 5)])
def test_only_a_number_merges_named_clusters(data, k):
    model = SpectralClustering(k).fit(rows := data().data).rename(dict(enumerate("abcde"[:k])))
    assert SpectralClustering("auto").fit(rows, previous=model).names_ == model.names_
    assert SpectralClustering(k - 1).fit(rows, previous=model).n_clusters_ == k - 1


@pytest.mark.parametrize("deleted", [0, 380, 399, 400, 401, 499])
def test_a_refit_moves_the_same_row_after_a_deletion(model, deleted):
    rows = np.r_[np.delete(X, deleted, 0), topics(10, 10, 10, 10, seed=1)]
    again = SpectralClustering(4).fit(rows, previous=model.move([400], to=0))
    assert np.array_equal(again.labels_[:499], np.delete(model.labels_, deleted))


@pytest.mark.parametrize("step", [1, -1])
def test_a_refit_moves_as_many_equal_rows_as_the_user_did(step):
    model = SpectralClustering(4).fit(rows := np.r_[X, X[:1], X[:1]]).move([500], to=3)
    labels = SpectralClustering(4).fit(rows[::step], previous=model).labels_[::step]
    assert sorted(labels[[0, 500, 501]]) == [0, 0, 3] and np.array_equal(labels[1:500], Y[1:])
    assert step < 0 or labels[500] == 3


def test_a_moved_row_follows_its_cluster_into_a_merge(model):
    model.move([0], to=3).move([1], to=2).move([2], to=1)
    for result in (SpectralClustering(2).fit(X, previous=model), copy.copy(model).recut(2)):
        assert np.array_equal(result.labels_[:3], result.labels_[[499, 400, 300]])


def test_moves_of_later_rows_outlast_many_more(model, tmp_path, monkeypatch):
    monkeypatch.setattr(update, "_ROOM", 200)
    batch, more = topics(100, 100, seed=1), topics(600, 600, seed=2)
    model = reloaded(model.partial_fit(batch).move(500 + np.arange(20), to=3), tmp_path).partial_fit(more)
    assert set(model.predict(batch[:20])) == {3}
    again = SpectralClustering(4).fit(np.r_[X, batch, more][::-1], previous=model)
    assert np.flatnonzero(again.labels_[::-1] == 3).tolist() == [*range(450, 520)]


def test_a_row_that_was_not_kept_takes_no_other_along(model, monkeypatch):
    monkeypatch.setattr(update, "_ROOM", 200)
    rows = np.r_[X, topics(600, 600, seed=1)]
    before = model.partial_fit(rows[500:]).labels_
    model.move(moved := 500 + np.arange(100), to=3)
    predicted = model.predict(rows)
    assert np.array_equal(predicted[:500], before[:500]) and np.array_equal(predicted[1100:], before[1100:])
    assert (
        set(model.labels_[moved]) == {3} and 0 < len(kept := moved[model._clustering.own_rows[moved]]) < 100
    )
    assert set(predicted[kept]) == {3}
    assert np.array_equal(SpectralClustering(4).fit(rows, previous=model).labels_, model.labels_)


def test_a_new_cluster_takes_no_moved_row(model):
    batch = topics(0, 0, 0, 0, 5, seed=1)
    model.partial_fit(batch).move(np.arange(500, 505), to=3).partial_fit(topics(0, 0, 0, 0, 40, seed=2))
    assert set(model.predict(batch)) == {3}


def test_nodes_are_matched_by_name_and_never_by_a_wrong_position(tmp_path):
    graph = nx.relabel_nodes(nx.planted_partition_graph(4, 30, 0.5, 0.01, seed=0), "n{}".format)
    model = reloaded(SpectralClustering(4).fit(graph).move([0], to=3).move([40], to=0), tmp_path)
    order = np.random.default_rng(0).permutation(119)
    shuffled = nx.empty_graph([f"n{x}" for x in order])
    shuffled.add_edges_from(graph.subgraph(shuffled).edges)
    assert np.array_equal(SpectralClustering(4).fit(shuffled, previous=model).labels_, model.labels_[order])
    order = np.r_[order, 119]
    for data, settings, words in [
        (nx.to_numpy_array(graph)[order][:, order], {"affinity": "precomputed"}, "do not fit"),
        (nx.relabel_nodes(graph, "other {}".format), {}, "No node"),
        (X, {}, "X is a table"),
    ]:
        with pytest.raises(InputError, match=words):
            SpectralClustering(4, **settings).fit(data, previous=model)


def test_a_refit_on_more_distances():
    model = SpectralClustering(4, metric="precomputed").fit(cdist(X, X)).merge([0, 1])
    rows = np.r_[X, topics(10, 10, 10, 10, seed=1)]
    again = SpectralClustering(4, metric="precomputed").fit(cdist(rows, rows), previous=model)
    assert again.labels_.tolist() == [*model.labels_, *np.repeat([0, 0, 2, 3], 10)]


def test_an_update_leaves_confidence_alone_whenever_it_is_read():
    model = SpectralClustering(4).fit(topics(200, 150, 100, 50, apart=3.5))
    updated = copy.copy(model).partial_fit(topics(20, 20, 20, 20, seed=1, apart=3.5))
    assert np.array_equal(updated.confidence_[:500], model.confidence_)
    assert updated.stability_.equals(model.stability_)


def test_a_split_obeys_the_least_size_and_counts_the_pairs_that_it_breaks():
    model = SpectralClustering(4, min_cluster_size=40).fit(X, must_link=[(0, 1)])
    with pytest.raises(InputError, match="at least 40 rows"):
        model.split(0, 12)
    assert np.bincount(model.split(0).labels_).min() >= 40 and model.n_clusters_ > 4
    assert model.move([0], to=2).report_.broken_constraints == 1


def test_an_unseen_category_founds_no_cluster():
    def frame(count, seed, plans):
        rows = pd.DataFrame(topics(*[count] * 3, seed=seed)[:, :3], columns=[*"abc"])
        return rows.assign(plan=np.repeat([*plans], count))

    model = SpectralClustering(3).fit(frame(150, 0, "xyz"))
    model.partial_fit(frame(60, 1, "www"))
    assert np.array_equal(model.labels_[450:], model.labels_[[0, 150, 300]].repeat(60))


def test_rows_without_weight_found_no_cluster(model):
    batch = topics(20, 0, 0, 0, 60, seed=1)
    assert model.partial_fit(batch, sample_weight=np.repeat([1, 0], [20, 60])).n_clusters_ == 4


def test_outliers_keep_no_emptied_cluster_alive():
    model = SpectralClustering(4, outliers=0.1).fit(X)
    before = model.labels_
    assert np.array_equal(model.move(before == 3, to=0).labels_, np.where(before == 3, 0, before))
    assert model.changes_.change.tolist() == ["kept", "kept", "kept", "gone"]


def test_alternatives_follow_the_labels(model):
    again = SpectralClustering("auto").fit(X, previous=model)
    assert len(again.alternatives_) > 1 and again.alternatives_.n_clusters[0] == 4
    assert again.merge([0, 1]).alternatives_.n_clusters.tolist() == [3] and again.report_.runners_up == []
