import json
import re
from dataclasses import is_dataclass, make_dataclass
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

import eigencut
from eigencut import InputError, SpectralClustering, graphs, load, solvers
from eigencut.cluster.model_checks import ENTRIES, SCHEMA, Entry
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
    fitted = {kind for kind in kinds if is_dataclass(kind) and kind.__module__.startswith("eigencut")}
    entries = SCHEMA["extension"] + SCHEMA["classifier"]
    assert fitted == {entry.build for entry in entries if entry.check}


def test_every_public_setting_has_an_entry():
    """One without would be saved in silence as "not saved"."""
    public = [getattr(module, name) for module in (eigencut, graphs, solvers) for name in module.__all__]
    settings = {
        eigencut.TableEncoder,
        eigencut.TextEncoder,
        *filter(is_dataclass, [*public, *METHODS.values()]),
    }
    assert settings == {entry.build for entry in SCHEMA["setting"]}


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=lambda entry: entry.tag)
def test_an_entry_stores_every_field_of_its_class(entry):
    stored = [attribute for attribute, _ in entry.attributes().values()]
    # A device belongs to one machine.
    assert sorted(stored) == sorted(signature(entry.build).parameters.keys() - {"device"})


def test_the_manual_gives_the_schema():
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    rows = re.findall(r"^\| (\w*) *\| `(\w+)` \|(.*)\|$", manual, re.MULTILINE)
    assert [(group, tag, text.strip(" `")) for group, tag, text in rows] == [
        (group, entry.tag, re.sub(r"=\w+", "", entry.fields)) for group in SCHEMA for entry in SCHEMA[group]
    ]


def test_a_renamed_class_and_field_keep_their_stored_names(tmp_path, monkeypatch):
    SpectralClustering(3, method=KASP("tree")).fit(X).save(tmp_path / "old.npz")
    renamed = make_dataclass("Renamed", ["splitter"])
    entry = Entry("KASP", renamed, "partition=splitter")
    monkeypatch.setitem(SCHEMA, "setting", (entry,))
    monkeypatch.setitem(ENTRIES, renamed, entry)
    model = load(tmp_path / "old.npz")
    assert model.method == renamed("tree")
    model.save(tmp_path / "new.npz")
    monkeypatch.undo()
    assert load(tmp_path / "new.npz").method == KASP("tree")


@pytest.mark.parametrize(
    "change",
    [{"n_rows": "9"}, {"n_rows": None}, {"choices": [1]}, {"choices": "a"}, {"seconds": [1.0]}, {"new": 1}],
    ids=str,
)
def test_a_field_of_the_wrong_kind_is_refused(tmp_path, change):
    def edit(header, _):
        header["clustering"]["fields"]["report"]["fields"].update(change)

    SpectralClustering(3).fit(X).save(tmp_path / "whole.npz")
    with pytest.raises(InputError, match="damaged"):
        load(edited(tmp_path / "whole.npz", tmp_path / "m.npz", edit))


@pytest.mark.parametrize(
    "change", [{"n_nearest": 0}, {"n_nearest": 10**6}, {"ridge": -1}, {"ridge": np.nan}], ids=str
)
def test_a_number_out_of_range_is_refused(tmp_path, change):
    def edit(header, _):
        rule = header["clustering"]["fields"]["predictor"]["fields"]["classifier"]
        rule["fields"]["extension"]["fields"].update(change)

    SpectralClustering(3, method="lll", n_landmarks=40).fit(X).save(tmp_path / "whole.npz")
    with pytest.raises(InputError, match=r"damaged.*wrong (count|weight)"):
        load(edited(tmp_path / "whole.npz", tmp_path / "m.npz", edit))


def test_settings_objects_names_and_sparse_rows_survive(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = SpectralClustering(3, method=LLL(), affinity=graphs.Neighbors(8), landmarks=X[:40]).fit(frame)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert (loaded.method, loaded.affinity) == (model.method, model.affinity)
    np.testing.assert_array_equal(loaded.fit(frame).labels_, model.labels_)
    with pytest.raises(InputError, match="names"):
        load(tmp_path / "model.npz").predict(frame.rename(columns={"a": "z"}))

    words = sp.random_array((80, 3000), density=0.05, format="csr", random_state=0)
    model = SpectralClustering(2, metric="cosine", random_state=np.random.default_rng(0)).fit(words)
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").predict(words), model.predict(words))


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    with pytest.raises(InputError, match=r"newer eigencut, in format version 99.*upgrade"):
        load(edited(saved, tmp_path / "m.npz", lambda header, _: header.update(version=99, clustering=None)))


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
