import json
from dataclasses import MISSING, fields, is_dataclass

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from eigencut import InputError, SpectralClustering, graphs, load
from eigencut.cluster.model_checks import CHECKED_TYPES
from eigencut.geometry.prediction import Classifier, Extension
from eigencut.solvers import KASP, LLL, METHODS

X, NEW = np.split(make_blobs(300, n_features=4, centers=3, random_state=0)[0], [240])


@pytest.fixture(scope="module", params=METHODS)
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    SpectralClustering(3, method=request.param, n_landmarks=40).fit(X).save(path)
    return path


def edited(source, target, edit):
    """Save a copy after `edit(header, arrays)`."""
    arrays = dict(np.load(source))
    header = json.loads(arrays["header"].tobytes())
    edit(header, arrays)
    np.savez(target, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return target


@pytest.mark.parametrize("method", [*METHODS, KASP(partition="tree")])
def test_every_method_predicts_the_same_after_loading(tmp_path, method):
    model = SpectralClustering(3, method=method, n_landmarks=40).fit(X)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    for name in ("labels_", "embedding_", "eigenvalues_"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name))
    assert loaded.report_ == model.report_
    assert loaded.get_params() == model.get_params()


def test_every_kind_of_predictor_is_checked_on_loading():
    def descendants(kind):
        return [found for child in kind.__subclasses__() for found in (child, *descendants(child))]

    kinds = descendants(Extension) + descendants(Classifier)
    assert {k for k in kinds if is_dataclass(k) and k.__module__.startswith("eigencut")} <= set(CHECKED_TYPES)


def test_settings_objects_names_and_sparse_rows_survive(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = SpectralClustering(3, method=LLL(), affinity=graphs.Neighbors(8), landmarks=X[:40]).fit(frame)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert (loaded.method, loaded.affinity) == (model.method, model.affinity)
    np.testing.assert_array_equal(loaded.fit(frame).labels_, model.labels_)
    with pytest.raises(InputError, match="names"):
        load(tmp_path / "model.npz").predict(frame.rename(columns={"a": "z"}))

    words = sp.random_array((80, 3000), density=0.05, format="csr", rng=0)
    model = SpectralClustering(2, metric="cosine", random_state=np.random.default_rng(0)).fit(words)
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").predict(words), model.predict(words))


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    with pytest.raises(InputError, match=r"newer eigencut, in format version 2.*upgrade"):
        load(edited(saved, tmp_path / "m.npz", lambda header, _: header.update(version=2, clustering=None)))


def test_other_files_are_no_models(tmp_path):
    np.savez(tmp_path / "arrays.npz", X=X)
    np.savez(tmp_path / "pickled.npz", header=np.array([{}]))
    (tmp_path / "text.npz").write_text("id,x\n")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="not an eigencut model"):
            load(path)


@settings(max_examples=6)
@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_refused_or_harmless(saved, tmp_path_factory, where, cut):
    content = bytearray(saved.read_bytes())
    at = int(where * len(content))
    content[at] ^= 0x55
    path = tmp_path_factory.mktemp("damaged") / "model.npz"
    path.write_bytes(content[:at] if cut else content)
    try:
        model = load(path)
    except InputError as error:
        assert "model.npz" in str(error)
    else:
        np.testing.assert_array_equal(model.predict(NEW), load(saved).predict(NEW))


@pytest.mark.parametrize(
    "spoil",
    [lambda a: a[:-1], lambda a: a[..., None], lambda a: a + (10**6 if a.dtype.kind == "i" else np.nan)],
    ids=["shorter", "another axis", "out of range"],
)
def test_every_array_that_predict_reads_is_checked(saved, tmp_path, spoil):
    header = json.loads(np.load(saved)["header"].tobytes())
    predictor = json.dumps(header["clustering"]["fields"]["predictor"])
    names = [name for name in np.load(saved).files if f'"{name}"' in predictor]
    assert len(names) >= 4
    for name in names:
        path = edited(
            saved, tmp_path / "m.npz", lambda _, arrays, n=name: arrays.update({n: spoil(arrays[n])})
        )
        try:
            labels = load(path).predict(NEW)
        except InputError as error:
            assert "damaged" in str(error)
        else:  # Only a rule may read fewer vectors than it is given.
            assert f'"matrix": {{"array": "{name}"}}' in predictor
            assert np.load(path)[name].shape < np.load(saved)[name].shape
            assert labels.max() < 3


@pytest.mark.parametrize("change", [{"type": "Popen"}, {"type": "Report"}, {"fields": {"space": 1}}])
def test_only_known_parts_are_built(saved, tmp_path, change):
    def edit(header, _):
        header["clustering"]["fields"]["predictor"].update(change)

    with pytest.raises(InputError, match="damaged"):
        load(edited(saved, tmp_path / "m.npz", edit))


# Version 1 stores these classes' fields by name.
VERSION_1_FIELDS = {
    "Predictor": "space classifier order",
    "Space": "centre scale basis cosine",
    "Vote": "points labels n_clusters",
    "LinearRule": "matrix offset",
    "EmbeddedRule": "extension rule",
    "NeighborExtension": "points vectors",
    "LinearExtension": "points vectors n_nearest ridge",
    "Follow": "points labels n_clusters",
    "AnchorExtension": "points vectors n_nearest",
    "CellExtension": "points vectors",
    "ReconstructionRule": "points scores feedback n_nearest",
    "KernelExtension": "points vectors masses gamma",
    "TreeExtension": "directions thresholds vectors",
    "DirectionExtension": "atoms origin vectors",
    "SubspaceRule": "atoms origin labels n_clusters ridge",
}


@pytest.mark.parametrize(("name", "stored"), VERSION_1_FIELDS.items())
def test_the_fields_of_version_1_stay_and_new_ones_have_defaults(name, stored):
    present = fields({kind.__name__: kind for kind in CHECKED_TYPES}[name])
    assert set(stored.split()) <= {field.name for field in present}
    assert all(field.name in stored.split() or field.default is not MISSING for field in present)
