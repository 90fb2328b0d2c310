"""The device's route, run on "cpu" beside the usual route and a plain reference."""

import os
import pickle
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from command import command  # noqa: F401
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from eigencut import (
    InputError,
    MultiViewSpectralClustering,
    SpectralClustering,
    SpectralEmbedding,
    TextEncoder,
    cluster_anndata,
    load,
    segment_image,
    tune,
)
from eigencut._core import device
from eigencut._core.device import Device, from_tensor, on_device
from eigencut.geometry import sampling
from eigencut.geometry.neighbors import index
from eigencut.geometry.neighbors.centres import lloyd
from eigencut.geometry.neighbors.closest import Closest
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.space import fit_space

X, Y = make_blobs(600, n_features=120, centers=3, random_state=0)
NOISE = np.random.default_rng(0).standard_normal((9000, 24), np.float32)


@pytest.fixture
def torch():
    if not os.environ.get("EIGENCUT_TEST_MODELS") and find_spec("torch") is None:
        pytest.skip("Needs PyTorch. Run `make test-torch`.")
    import torch

    return torch


@pytest.fixture
def calls(torch, monkeypatch):
    """How often each kind of work went to the device, whose blocks are made small."""
    counts = Counter()

    def counted(name, work):
        return lambda *arguments: counts.update([name]) or work(*arguments)

    for name in ("product", "assigner", "nearest", "closest", "model"):
        monkeypatch.setattr(Device, name, counted(name, getattr(Device, name)))
    monkeypatch.setattr(device, "_BLOCK_BYTES", 2**21)
    return counts


@pytest.mark.parametrize(
    "points",
    [
        NOISE[:900],
        NOISE[:900] + 1000,
        NOISE[:900] * 1e13,
        NOISE[:900] + np.repeat([-1e4, 0, 3e4], 300)[:, None],
        np.repeat(NOISE[:30], 30, axis=0) + 1e-4 * NOISE[:900],
        np.repeat(NOISE[:30], 30, axis=0),
        NOISE[:900] > 1,
    ],
    ids=["plain", "offset", "huge", "far groups", "near-copies", "copies", "ties"],
)
def test_neighbours_are_as_near_as_the_reference_or_the_host_finds(calls, points):
    points = points.astype(np.float32)
    squares = cdist(points, points, "sqeuclidean") + np.diag(np.full(len(points), np.inf))
    with on_device("cpu"):
        found = Index(points).neighbors(12)
    np.testing.assert_allclose(found.squares, np.take_along_axis(squares, found.indices, 1), rtol=1e-5)
    best = np.sort(squares)[:, :12]
    usual = np.mean(Index(points).neighbors(12).squares <= 1.002 * best)
    assert np.mean(found.squares <= 1.002 * best) >= min(1, usual) and calls["nearest"] == 1


def test_only_rows_that_rounding_could_mislead_go_back_to_the_host(torch):
    points = np.r_[NOISE[:600] + 1000, NOISE[600:900] + 1e5]
    assert Device("cpu").nearest(points, points, 5)[2].tolist() == list(range(600, 900))


def test_few_points_are_all_returned(calls):
    with on_device("cpu"):
        found = Index(NOISE[:3]).query(NOISE[:300], 10)
    np.testing.assert_array_equal(found.indices, cdist(NOISE[:300], NOISE[:3]).argsort())


@pytest.mark.parametrize("n_points", [5, 3000, 8500])
def test_rows_go_to_the_nodes_that_the_host_would_choose(calls, n_points):
    expected = Closest(NOISE[:n_points]).query(NOISE)
    with on_device("cpu"):
        found = Closest(NOISE[:n_points]).query(NOISE)
    assert np.mean(found[0] == expected[0]) > 0.9995 and set(calls) == {"closest"}
    np.testing.assert_allclose(found[1], np.square(NOISE - NOISE[found[0]]).sum(axis=1), rtol=1e-5)


def test_k_means_moves_as_on_the_host(calls):
    start = np.r_[NOISE[:70], NOISE[:1] + 100]  # The last gets no points.
    expected = lloyd(NOISE, start, 2)
    with on_device("cpu"):
        found = lloyd(NOISE, start, 2)
    assert np.mean(found.labels == cdist(NOISE, found.centres).argmin(axis=1)) > 0.999
    np.testing.assert_allclose(found.centres, expected.centres, atol=0.05)
    assert found.inertia == pytest.approx(expected.inertia, rel=1e-4) and calls["assigner"] == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_projection_is_the_hosts_and_keeps_equal_rows_equal(calls, metric):
    space = fit_space(X + 1e6, metric, 20, np.random.default_rng(0))
    with on_device("cpu"):
        points, alone = space.transform(X + 1e6), space.transform(X[:1] + 1e6)
    np.testing.assert_allclose(points, space.transform(X + 1e6), atol=1e-4)
    assert (points[0] == alone).all() and calls["product"] == 2


def test_the_callers_low_precision_neither_applies_nor_is_lost(torch):
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"), Device("cpu").working():
            product = torch.tensor(NOISE[:500]) @ torch.tensor(NOISE[:500]).T
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_allclose(product.numpy(), NOISE[:500] @ NOISE[:500].T, atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "lll", "ongr"])
def test_a_fit_gives_the_usual_clusters(calls, torch, method):
    settings = {} if method == "auto" else {"method": method, "n_landmarks": 100}
    model = SpectralClustering(3, **settings, device=torch.device("cpu")).fit(X)
    assert calls["nearest"] and (method == "auto" or calls["assigner"])
    assert ari(model.labels_, SpectralClustering(3, **settings).fit_predict(X)) == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)


@pytest.mark.parametrize(
    "labels",
    [
        lambda: MultiViewSpectralClustering(3, device="cpu").fit_predict([X[:, :60], X[:, 60:]]),
        lambda: SpectralClustering(3).fit_predict(SpectralEmbedding(device="cpu").fit(X).transform(X)),
        lambda: tune(SpectralClustering(device="cpu"), X, {"n_clusters": [2, 3]}, Y).best_model.labels_,
        lambda: cluster_anndata(pytest.importorskip("anndata").AnnData(X), 3, device="cpu", copy=True).obs[
            "eigencut"
        ],
    ],
    ids=["views", "embedding", "tune", "cells"],
)
@pytest.mark.filterwarnings("ignore::eigencut.EigencutWarning")
def test_every_entrance_takes_a_device(calls, labels):
    assert ari(Y, labels()) == 1 and calls["nearest"]


@pytest.mark.parametrize(("sample", "has_ties"), [(9000, False), (3000, False), (3000, True)])
def test_a_saved_model_gives_the_fitted_rows_their_labels_without_a_device(
    calls, monkeypatch, tmp_path, sample, has_ties
):
    monkeypatch.setattr(index, "EXACT_POINTS", 1000)
    for name in ("ALL_ROWS", "SAMPLE_ROWS"):
        monkeypatch.setattr(sampling, name, sample)
    rows = NOISE[:6000] @ NOISE[:120].T  # With no gaps, any other choice of a node would show.
    rows = (NOISE[:6000, :14] > 0).astype(float) if has_ties else rows
    model = SpectralClustering(4, device="cpu").fit(rows)
    assert (has_ties or calls["product"]) and bool(calls["closest"]) == (sample < len(rows))
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    model.save(tmp_path / "model.npz")
    monkeypatch.setitem(sys.modules, "torch", None)
    loaded = load(tmp_path / "model.npz")
    assert loaded.device is None
    np.testing.assert_array_equal(loaded.predict(rows), model.labels_)


def test_dask_gives_the_labels_of_one_process(calls, monkeypatch):
    da = pytest.importorskip("dask.array")
    for name in ("ALL_ROWS", "SAMPLE_ROWS"):
        monkeypatch.setattr(sampling, name, 1500)
    model = SpectralClustering(3, device="cpu")
    labels = model.fit(da.from_array(NOISE[:4000], chunks=(2000, 24))).labels_.compute()
    assert calls["nearest"] and (labels == model.fit(NOISE[:4000]).labels_).all()


@pytest.mark.filterwarnings("ignore:Sparse")
def test_any_tensor_is_data(torch):
    whole = torch.tensor(X.round(), dtype=torch.float32)
    model = SpectralClustering(3).fit(whole.clone().requires_grad_(), sample_weight=torch.ones(600).half())
    assert ari(Y, model.labels_) == 1
    forms = whole.half(), whole.bfloat16(), whole.int(), whole.to_sparse(), whole.bfloat16().to_sparse_csr()
    for tensor in (*forms, whole.to_sparse(1), list(torch.nn.Parameter(whole)), whole.T.contiguous().T):
        np.testing.assert_array_equal(model.predict(tensor), model.labels_)
    assert sp.issparse(from_tensor(whole.to_sparse_csc()))
    with pytest.raises(InputError, match="tensor cannot be read"):
        model.predict(whole.to("meta"))


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta", "", 1.5])
def test_a_missing_device_is_named_and_changes_nothing(torch, name):
    model = SpectralClustering(3).fit(X).set_params(device=name)
    for call in (model.fit, model.partial_fit, model.predict):
        with pytest.raises(InputError, match=f"The device '{name}' cannot be used"):
            call(X[:300])
    assert len(model.labels_) == len(X)


def test_a_full_device_is_named_and_changes_nothing(torch, monkeypatch):
    def exhausted(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    model = SpectralClustering(3, device="cpu").fit(X)
    monkeypatch.setattr(torch, "addmm", exhausted)
    with pytest.raises(InputError, match=r"'cpu' is full. CUDA out of memory. Free"):
        model.fit(X[:300])
    card = SimpleNamespace(
        mem_get_info=lambda _: (10**6, 10**10), memory_reserved=lambda _: 0, memory_allocated=lambda _: 0
    )
    for name, answer in vars(card).items():
        monkeypatch.setattr(torch.cpu, name, answer, raising=False)
    with pytest.raises(InputError, match=r"is full. Only 1 MB"):
        model.fit(X[:300])
    assert len(model.labels_) == len(X)


@pytest.mark.parametrize(
    "line", ["cluster x.npy", "tune x.npy", "update m.npz x.npy", "predict m.npz x.npy", "segment x.npy"]
)
def test_commands_refuse_a_device_before_they_read(torch, command, line):  # noqa: F811
    for name in ("x.npy", "m.npz"):
        Path(name).write_text("Not an array.")
    message = command.refusal(f"{line} -o out.npy --device cdua")
    assert "'cdua' cannot be used" in message and "--device" in message


def test_commands_work_on_the_device(calls, command):  # noqa: F811
    np.save("x.npy", X)
    for line in ("cluster x.npy -k 3 --save m.npz", "predict m.npz x.npy", "update m.npz x.npy"):
        calls.clear()
        assert ari(Y, command.facts(f"{line} --device CPU")["labels"]) == 1 and calls["nearest"]


def test_the_picture_model_runs_there(calls, torch, tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    transformers.Dinov2Model(sizes).save_pretrained(tmp_path)
    image = np.tile(np.uint8([0] * 20 + [255] * 10), (20, 1))
    labels = segment_image(torch.tensor(image), 2, features=tmp_path, device="cpu")
    assert (labels == segment_image(image, 2, features=tmp_path)).all() and calls["model"] == 1


@pytest.mark.skipif(
    not os.environ.get("EIGENCUT_TEST_MODELS"), reason="Downloads a sentence model. Run `make test-torch`."
)
@pytest.mark.filterwarnings("ignore:Downloading the model")
def test_the_sentence_model_runs_there(calls, tmp_path):
    texts = [f"{topic} {n}" for topic in ("My card was stolen", "The app crashes") for n in range(10)]
    model = SpectralClustering(2, encoder=TextEncoder(device="cpu")).fit(texts)
    assert calls.pop("model") and (model.predict(texts) == model.labels_).all() and calls.pop("model")
    model.save(tmp_path / "model.npz")
    assert (load(tmp_path / "model.npz").predict(texts) == model.labels_).all() and not calls["model"]


def test_without_pytorch_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match='"gpu" extra'):
        SpectralClustering(3, device="cuda").fit(X)


def test_no_device_imports_no_pytorch(torch):
    code = (
        "import sys, numpy, eigencut; X = numpy.random.rand(300, 20);"
        "eigencut.SpectralClustering(2).fit(X).predict(X); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
