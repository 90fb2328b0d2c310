import numpy as np
import pytest
from loopback import client  # noqa: F401

from eigencut import InputError, SpectralClustering, SpectralEmbedding, metrics
from eigencut.graphs import Window

da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.usefixtures("client")


def scene(shape, noise=6):
    truth = np.zeros(shape, int)
    truth[..., 5:-9, 8:], truth[..., -6:, :] = 1, 2
    return (50.0 * truth + np.random.default_rng(0).normal(0, noise, shape)).reshape(-1, 1), truth.ravel()


@pytest.mark.parametrize(
    ("shape", "radius", "located"),
    [((50, 30), 3, False), ((9, 24, 20), 2, True), ((12, 24, 20), (2, 1, 2), False)],
)
def test_slabs_with_halos_give_the_local_embedding(shape, radius, located):
    table = scene(shape)[0]
    table = np.c_[np.indices(shape).reshape(len(shape), -1).T, table] if located else table
    model = SpectralEmbedding(2, method="lll", affinity=Window(shape, radius, 25), n_landmarks=60)
    local, eigenvalues = model.fit_transform(table), model.eigenvalues_
    remote = model.fit_transform(da.from_array(table, chunks=(777, -1)))
    assert isinstance(remote, da.Array)
    np.testing.assert_allclose(model.eigenvalues_, eigenvalues, rtol=1e-3, atol=1e-6)
    assert metrics.projection_error(local, remote.compute()) < 1e-3


def test_labels_stay_on_the_cluster():
    table, truth = scene((50, 30), noise=2)
    model = SpectralClustering(3, method="lll", affinity=Window((50, 30), 3, 15), n_landmarks=60)
    labels = model.fit(da.from_array(table, chunks=400)).labels_
    assert isinstance(labels, da.Array)
    assert metrics.accuracy(truth, labels.compute()) > 0.995


@pytest.mark.parametrize(
    "settings", [{"method": "exact"}, {"n_clusters": "auto"}, {"assign_labels": "cut_search"}]
)
def test_what_needs_the_whole_graph_is_refused(settings):
    model = SpectralClustering(3, method="lll", affinity=Window((50, 30), 3, 15), n_landmarks=60)
    with pytest.raises(InputError, match="Dask"):
        model.set_params(**settings).fit(da.from_array(scene((50, 30))[0], chunks=400))
