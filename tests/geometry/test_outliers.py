import numpy as np
import pytest

from benchmarks.scale import rings_and_blobs
from eigencut import SpectralClustering, SpectralEmbedding
from eigencut.metrics import accuracy


@pytest.mark.parametrize("seed", range(3))
def test_stray_points_do_not_bridge_thin_rings(seed):
    X, y = rings_and_blobs(10_000, seed)  # With few points, a ring has gaps of its own.
    model = SpectralClustering(11).fit(X)
    assert accuracy(y, model.labels_) > 0.99
    assert "thin tails" in str(model.report_)
    assert np.array_equal(model.predict(X), model.labels_)


def test_a_tiny_group_is_no_fringe():
    y = np.repeat([0, 1, 2], [3000, 1000, 8])
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + np.array([[0, 0], [18, 0], [0, 18]])[y]
    assert np.array_equal(SpectralClustering(3).fit(X).labels_, y)


def test_an_embedding_keeps_every_row():
    X = np.random.default_rng(0).normal(size=(2500, 2))
    assert len(np.unique(SpectralEmbedding(2).fit_transform(X), axis=0)) == len(X)
