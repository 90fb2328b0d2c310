from dataclasses import replace

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs, make_moons
from small_samples import small_samples  # noqa: F401

from eigencut import SpectralClustering, SpectralEmbedding, load
from eigencut._core import memory
from eigencut._core.errors import InputError
from eigencut.cluster import nodes
from eigencut.geometry import sampling
from eigencut.metrics import accuracy


@given(st.integers(1, 3000), st.floats(0, 1))
def test_a_sample_is_distinct_rows_in_order(n, share):
    size = max(1, int(share * n))
    rows = sampling.choose_rows(n, size, np.random.default_rng(0))
    assert len(rows) == size
    assert np.all(np.diff(rows) > 0)
    assert 0 <= rows[0] <= rows[-1] < n


def test_all_rows_follow_the_sample_and_predict_agrees(tmp_path):
    X, y = make_moons(40_000, noise=0.07, random_state=0)
    model = SpectralClustering(2).fit(X)
    assert accuracy(y, model.labels_) > 0.999
    assert "sample of 3,000 rows" in str(model.report_)
    assert model.report_.cluster_sizes == list(np.bincount(model.labels_))
    assert len(model.embedding_) == len(X)
    assert np.array_equal(model.predict(X), model.labels_)
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), model.labels_)
    assert np.array_equal(SpectralClustering(2, n_jobs=1).fit(X).labels_, model.labels_)
    model.save(tmp_path / "model.npz")
    assert np.array_equal(load(tmp_path / "model.npz").predict(X), model.labels_)
    assert np.array_equal(model.recut(5).predict(X), model.labels_)


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_wide_rows_are_projected_where_they_lie(convert, monkeypatch):
    monkeypatch.setattr(nodes, "_RAW_SAMPLE_VALUES", 0)
    X, y = make_blobs(12_000, 90, centers=4, random_state=0)
    model = SpectralClustering(4).fit(convert(X))
    assert accuracy(y, model.labels_) == 1
    assert np.array_equal(model.predict(convert(X)), model.labels_)
    assert f"sample of {2 * sampling.SAMPLE_ROWS:,} rows" in " ".join(model.report_.choices)


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("seed", range(2))
def test_a_small_group_that_the_sample_misses_is_still_found(d, seed):
    y = np.repeat([0, 1, 2], [60_000, 40_000, 20])
    X = np.random.default_rng(seed).normal(size=(len(y), d))
    X[:, :2] += np.array([[0, 0], [14, 0], [0, 14]])[y]
    model = SpectralClustering(3, random_state=seed).fit(X)
    assert np.array_equal(model.labels_, y)
    assert "small groups" in str(model.report_)
    assert np.array_equal(model.predict(X), y)
    assert np.allclose(-model.score_samples(X), model.outlier_scores_, rtol=1e-3)


def test_a_grown_geometry_has_the_neighbours_of_a_new_search():
    points = np.random.default_rng(0).normal(size=(320, 8)).astype(np.float32)
    points[298:] += 20
    geometry = replace(reference.geometry_of(points[:300]), points=points[:300], residuals=np.zeros(300))
    geometry.neighbors(12)
    found = geometry.grown(points[300:], np.zeros(20)).neighbors(12)
    assert np.array_equal(found.indices, reference.neighbors(points, 12)[0])


@pytest.mark.parametrize("d", [1, 2, 20])
def test_the_fringe_of_a_cluster_is_no_group(d):
    X, _ = make_blobs(100_000, d, centers=[[0] * d, [15] * d], random_state=0)
    # On a line, one sample in ten leaves a real gap in a tail.
    reports = (SpectralClustering(2, random_state=seed).fit(X).report_ for seed in range(9 if d == 1 else 1))
    assert np.mean(["small groups" in str(report) for report in reports]) < 0.5


def test_rare_kinds_of_row_are_found_when_the_sample_has_too_few():
    X = np.zeros((50_000, 2))
    X[17], X[40_000] = [1, 0], [0, 1]
    assert sorted(np.bincount(SpectralClustering(3).fit(X).labels_)) == [1, 1, 49_998]
    with pytest.raises(InputError, match="3 distinct rows"):
        SpectralClustering(4).fit(X)


def test_constrained_rows_are_in_the_sample():
    X, y = make_blobs(20_000, centers=[[0, 0], [8, 0]], random_state=0)
    pair = np.flatnonzero(y == 0)[:2]
    labels = SpectralClustering(2).fit(X, cannot_link=[pair]).labels_
    assert labels[pair[0]] != labels[pair[1]]


def test_the_sample_shrinks_to_the_free_memory_and_says_so(monkeypatch):
    monkeypatch.setattr(sampling, "ALL_ROWS", 50_000)
    monkeypatch.setattr(memory, "available", lambda: 25_000_000)
    X, y = make_moons(24_000, noise=0.05, random_state=0)
    model = SpectralClustering(2).fit(X)
    assert "Free memory allows a graph of 6,000 rows" in str(model.report_)
    assert accuracy(y, model.labels_) > 0.999


@pytest.mark.parametrize("method", ["ongr", "lsc"])
def test_anchor_methods_solve_on_all_rows(method):
    X, y = make_moons(30_000, noise=0.05, random_state=0)
    model = SpectralClustering(2, method=method, n_landmarks=200).fit(X)
    assert accuracy(y, model.labels_) > 0.999
    assert model.report_.cluster_sizes == list(np.bincount(model.labels_))
    assert np.array_equal(model.predict(X), model.labels_)
    vectors = model.embedding_.astype(np.float64)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(2), atol=1e-4)
    assert len(set(model.recut(4).labels_)) == 4
    embedder = SpectralEmbedding(3, method=method, n_landmarks=200)
    np.testing.assert_allclose(embedder.fit_transform(X), embedder.transform(X), atol=1e-6)


def test_an_embedding_gives_unsampled_rows_places_of_their_own():
    X = np.random.default_rng(0).uniform(size=(9000, 2)) * [3, 1]
    model = SpectralEmbedding(2)
    places = model.fit_transform(X)
    assert len(np.unique(places, axis=0)) > 8900
    assert np.array_equal(model.transform(X), places)
    assert (model.affinity_matrix_.sum(axis=1) > 0).all()
