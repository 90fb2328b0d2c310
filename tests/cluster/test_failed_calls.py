"""A call that fails leaves the model as it was, and nothing is written that would not load."""

from contextlib import contextmanager
from copy import deepcopy
from itertools import count

import numpy as np
import pandas as pd
import pytest
from shapes import blobs

from eigencut import (
    InputError,
    MultiViewSpectralClustering,
    SpectralClustering,
    SpectralEmbedding,
    TableEncoder,
    load,
)
from eigencut._core import progress

FIRST = pd.DataFrame(blobs([50] * 3, 4, 8, 0)[0], columns=list("abcd"))
SECOND = pd.DataFrame(blobs([30] * 4, 3, 8, 1)[0], columns=list("xyz"))
MODELS = {
    "clustering": (SpectralClustering(3, outliers="auto"), lambda table: table),
    "encoded": (SpectralClustering(3, method="lll", encoder=TableEncoder()), lambda table: table),
    "embedding": (SpectralEmbedding(2), lambda table: table),
    "views": (MultiViewSpectralClustering(3), lambda table: [table, table.iloc[:, :2]]),
}


def answer(model, rows):
    return model.predict_proba(rows) if hasattr(model, "predict") else model.transform(rows)


def watching(model, rows):
    before, answered = dict(vars(model)), answer(model, rows)

    def assert_unchanged():
        assert vars(model).keys() == before.keys()
        assert all(vars(model)[name] is value for name, value in before.items())
        np.testing.assert_array_equal(answer(model, rows), answered)

    return assert_unchanged


@contextmanager
def unchanged(model, rows):
    assert_unchanged = watching(model, rows)
    yield
    assert_unchanged()


def interruptions(model, rows, call, monkeypatch):
    """Press Ctrl-C at the end of the call's first stage, then of its second, until it gets through."""
    stage, assert_unchanged = progress.stage, watching(model, rows)
    for last in range(100):
        ended = count()

        @contextmanager
        def interrupted(name, last=last, ended=ended):
            with stage(name):
                yield
            if next(ended) == last:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(progress, "stage", interrupted)
            try:
                call()
            except KeyboardInterrupt:
                pass
            else:
                return last
        assert_unchanged()
    raise AssertionError("The call never got through.")


@pytest.mark.parametrize("kind", MODELS)
def test_a_refused_call_changes_nothing(kind):
    model, form = deepcopy(MODELS[kind])
    model.fit(form(FIRST))
    with unchanged(model, form(FIRST)), pytest.raises(InputError):
        model.fit(form(SECOND[:2]))
    with unchanged(model, form(FIRST)), pytest.raises(ValueError, match="misspelt"):
        model.set_params(metric="cosine", misspelt=1)
    model.set_params(method="unknown")
    with unchanged(model, form(FIRST)), pytest.raises(InputError, match="method"):
        model.fit(form(SECOND))


@pytest.mark.parametrize("kind", MODELS)
def test_an_interrupted_fit_changes_nothing(kind, monkeypatch):
    model, form = deepcopy(MODELS[kind])
    model.fit(form(FIRST))
    assert interruptions(model, form(FIRST), lambda: model.fit(form(SECOND)), monkeypatch) > 1


def test_a_refused_or_interrupted_recut_changes_nothing(monkeypatch):
    model = SpectralClustering(3).fit(FIRST)
    with unchanged(model, FIRST), pytest.raises(InputError):
        model.recut(151)
    assert interruptions(model, FIRST, lambda: model.recut(5), monkeypatch) > 1
    np.testing.assert_array_equal(model.labels_, SpectralClustering(3).fit(FIRST).recut(5).labels_)


def test_editing_the_labels_or_weights_does_not_change_the_model(tmp_path):
    model = MultiViewSpectralClustering(3).fit([FIRST, FIRST])
    labels, weights = model.labels_.copy(), model.weights_.copy()
    model.labels_[:], model.weights_[:] = 7, 0
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert np.array_equal(loaded.labels_, labels) and np.array_equal(loaded.weights_, weights)


def test_a_model_that_would_not_load_spares_the_good_file(tmp_path):
    model, path = SpectralClustering(3).fit(FIRST), tmp_path / "model.npz"
    model.save(path)
    good, model.n_features_in_ = path.read_bytes(), 9
    with pytest.raises(InputError, match="would not load"):
        model.save(path)
    assert path.read_bytes() == good


@pytest.mark.parametrize("kind", ["clustering", "views"])
def test_a_name_that_promises_another_format_is_refused(kind, tmp_path):
    model, form = deepcopy(MODELS[kind])
    with pytest.raises(InputError, match=r"Name it \.npz"):
        model.fit(form(FIRST)).save(tmp_path / "model.pkl")
    assert not list(tmp_path.iterdir())
