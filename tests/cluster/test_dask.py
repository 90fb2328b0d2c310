"""On a real cluster: a scheduler, and two workers in processes of their own."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from loopback import client  # noqa: F401
from sklearn.datasets import make_blobs, make_moons
from small_samples import small_samples  # noqa: F401

from eigencut import InputError, SpectralClustering, SpectralEmbedding, graphs, load
from eigencut._core import progress
from eigencut.cli.scheduler import connected, distributed
from eigencut.cluster.estimators.base import strengths_of
from eigencut.io.tables.parquet_rows import parquet_source
from eigencut.metrics import accuracy

pytestmark = pytest.mark.usefixtures("client")
X, Y = make_moons(20_000, noise=0.07, random_state=0)
ARRAY = da.from_array(X, chunks=((7000, 0, 1, 6000, 6999), (1, 1)))


def model_of(method="auto", **settings):
    return SpectralClustering(2, method=method, n_landmarks=200, **settings)


@pytest.mark.parametrize("method", ["auto", "ongr", "lsc"])
def test_the_result_is_the_local_one_and_stays_on_the_workers(method, tmp_path):
    local, model = model_of(method).fit(X), model_of(method).fit(ARRAY)
    results = model.labels_, model.embedding_, model.predict(ARRAY), model.predict_proba(ARRAY)
    assert all(isinstance(result, da.Array) for result in results)
    labels, embedding, predicted, probabilities = da.compute(*results)
    assert accuracy(Y, labels) > 0.999
    assert np.array_equal(labels, local.labels_)
    assert np.array_equal(predicted, labels)
    assert embedding.shape == local.embedding_.shape
    np.testing.assert_allclose(model.eigenvalues_, local.eigenvalues_, atol=1e-8)
    np.testing.assert_allclose(probabilities, model.predict_proba(X))
    assert model.report_.cluster_sizes == local.report_.cluster_sizes
    assert "Dask" in str(model.report_)
    model.save(tmp_path / "model.npz")
    assert np.array_equal(load(tmp_path / "model.npz").predict(X), labels)
    assert len(np.unique(model.recut(3).labels_.compute())) == 3


@pytest.mark.parametrize(
    ("n_clusters", "metric", "width"),
    [
        ("auto", "cosine", 120),
        ("auto", "haversine", 2),
        ((3, 9), "correlation", 20),
        (5, "jaccard", 60),
    ],
)
def test_the_default_gives_the_local_labels_for_any_number_and_metric(n_clusters, metric, width):
    rows = make_blobs(5000, width, centers=5, cluster_std=width**0.5 / 3, random_state=0)[0]
    rows, new = np.split((rows > 2).astype(float) if metric == "jaccard" else rows, [4000])
    local = SpectralClustering(n_clusters, metric=metric).fit(rows)
    model = SpectralClustering(n_clusters, metric=metric).fit(da.from_array(rows, chunks=(1500, -1)))
    assert local.n_clusters_ > 1 and np.array_equal(model.labels_.compute(), local.labels_)
    spread = da.from_array(new, chunks=(400, -1))
    assert np.array_equal(model.predict(spread).compute(), local.predict(new))
    np.testing.assert_allclose(strengths_of(model, spread), local.predict_proba(new).max(axis=1), atol=1e-4)


def test_frames_with_named_columns():
    frame = dd.from_pandas(pd.DataFrame(X, columns=["x", "y"]).astype({"y": "Float64"}), npartitions=3)
    model = model_of().fit(frame)
    assert list(model.feature_names_in_) == ["x", "y"]
    assert np.array_equal(model.predict(frame).compute(), model_of().fit(X).labels_)
    with pytest.raises(InputError, match="feature names"):
        model.predict(frame[["y", "x"]])


def test_few_rows_are_all_in_the_graph():
    rows = make_blobs(900, 10, random_state=0)[0].round()
    array = da.from_array(rows, chunks=250)
    filtered = array[array[:, 0] < 1e9]  # Its chunks' sizes are unknown.
    assert np.array_equal(
        SpectralClustering(3).fit(filtered).labels_.compute(), SpectralClustering(3).fit(rows).labels_
    )


def test_embedding():
    embedder = SpectralEmbedding(2, method="lsc", n_landmarks=100)
    np.testing.assert_allclose(
        *da.compute(embedder.fit_transform(ARRAY), embedder.transform(ARRAY)), atol=1e-6
    )


def test_workers_read_files_by_themselves(tmp_path):
    np.save(tmp_path / "rows.npy", X)
    pd.DataFrame(X, columns=["x", "y"]).to_parquet(tmp_path / "rows.parquet", row_group_size=5000)
    labels = model_of().fit(X).labels_
    for table in (
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
        parquet_source(tmp_path / "rows.parquet"),
        X,
    ):
        assert np.array_equal(model_of().fit(distributed(table)).labels_.compute(), labels)


@pytest.mark.parametrize(
    "settings",
    [{"method": "lll"}, {"affinity": graphs.Neighbors()}, {"method": "lsc", "assign_labels": "cut_search"}],
)
def test_what_cannot_be_distributed_is_refused(settings):
    with pytest.raises(InputError, match="cannot be distributed"):
        model_of(**settings).fit(ARRAY)


def test_bad_values_are_named():
    damaged = X.copy()
    damaged[15_001, 1] = np.inf
    with pytest.raises(InputError, match="infinity at row 15001, column 1"):
        model_of().fit(da.from_array(damaged, chunks=4000))
    with pytest.raises(InputError, match="2-D"):
        model_of().fit(da.zeros(5))


def test_a_wrong_address_is_named():
    with pytest.raises(InputError, match="No Dask scheduler"), connected("nonsense://127.0.0.1:1"):
        pass


class Killer(progress.Listener):
    """Kills the worker that holds the most, as a stage starts."""

    def __init__(self, cluster, stage):
        self.cluster, self.fatal_stage, self.killed = cluster, stage, None

    def stage(self, name):
        if name == self.fatal_stage and self.killed is None:
            held = self.cluster.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            assert held[victim]
            nannies = self.cluster.cluster.workers.values()
            self.killed = psutil.Process(next(x.pid for x in nannies if x.worker_address == victim))
            self.killed.kill()


@pytest.mark.parametrize(("method", "stage"), [("auto", "labels"), ("ongr", "reconstruction")])
def test_a_worker_killed_mid_fit_changes_nothing(method, stage, client):  # noqa: F811
    client.wait_for_workers(2)
    model = SpectralClustering(5, method=method, n_landmarks=200)
    expected = model.fit(ARRAY).labels_.compute()
    model = SpectralClustering(5, method=method, n_landmarks=200)
    with progress.listening(killer := Killer(client, stage)):
        labels = model.fit(ARRAY).labels_.compute()
    assert not killer.killed.is_running()
    assert np.array_equal(labels, expected)
