import tracemalloc

import numpy as np
import pytest
from shapes import communities
from sklearn.metrics import adjusted_rand_score

from eigencut import SpectralClustering
from eigencut._core import memory
from eigencut.solvers.auto import Effort


@pytest.mark.parametrize("k", [150, 200])
def test_hundreds_of_communities_with_many_outside_edges(k):
    graph, labels = communities(200, 100, 0, noise=0.45)
    found = SpectralClustering(k, affinity="precomputed").fit_predict(graph)
    assert adjusted_rand_score(labels, found) > 0.9 * k / 200 and np.bincount(found).max() < 1000


def test_hundreds_of_groups_that_touch_are_not_swallowed_by_one():
    labels, rng = np.arange(15_000) % 200, np.random.default_rng(0)
    points = rng.normal(size=(200, 64))[labels] + 1.6 * rng.normal(size=(15_000, 64))
    assert adjusted_rand_score(labels, SpectralClustering(200).fit_predict(points)) > 0.5


@pytest.mark.parametrize(("k", "size", "noise", "least"), [(300, 50, 0.85, 0.95), (1500, 20, 0.9, 0.78)])
def test_many_groups_that_overlap_get_their_borders_from_the_points(k, size, noise, least):
    labels, rng = np.arange(k * size) % k, np.random.default_rng(0)
    points = rng.normal(size=(k, 32))[labels] + noise * rng.normal(size=(len(labels), 32))
    assert adjusted_rand_score(labels, SpectralClustering(k).fit_predict(points)) > least


def test_thousands_of_clusters_need_little_memory(monkeypatch):
    points = np.random.default_rng(0).random((16_000, 4))
    SpectralClustering(200).fit(points[:2000])  # Compiling is not measured.
    monkeypatch.setattr(memory, "available", lambda: 10**9)
    tracemalloc.start()
    try:
        assert SpectralClustering(2500).fit(points).n_clusters_ == 2500
        assert tracemalloc.get_traced_memory()[1] < 16_000 * 2500 * 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("k", [3, 12])
def test_clear_communities_are_cut_without_eigenvectors(k, monkeypatch):
    monkeypatch.setattr(Effort, "spent_on", lambda *_: pytest.fail("Eigenvectors were solved for."))
    graph, labels = communities(12, 100, 0)
    found = SpectralClustering(k, affinity="precomputed").fit_predict(graph)
    assert found.max() == k - 1 and len(set(zip(labels, found, strict=True))) == 12
