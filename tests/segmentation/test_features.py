import sys

import numpy as np
import pytest
from scenes import landscape, painted, rolling_ball, strokes_on
from scipy import ndimage

from eigencut import InputError, Segmenter, segment_image, segment_video
from eigencut._core.errors import MissingExtraError
from eigencut.segmentation import clip, dinov2
from eigencut.segmentation.features import Patches

TRUTH = landscape()
IMAGE, MEANING = painted(TRUTH), TRUTH % 2  # The ball belongs with the sky, and the tower with the ground.


def features_of(meaning, width=70):
    rng = np.random.default_rng(0)
    return rng.normal(size=(4, width))[meaning] + rng.normal(0, 0.2, (*meaning.shape, width))


@pytest.mark.parametrize(
    "features",
    [
        features_of(MEANING[2::4, 2::4]),
        features_of(MEANING[1::3, 2::5]).astype(np.float16),
        1e9 + 1e3 * features_of(MEANING.repeat(3, axis=0), 5),
        MEANING[..., None].astype(bool),
    ],
)
def test_segments_follow_features_at_any_resolution_and_scale(features):
    assert np.mean(segment_image(IMAGE, 2, features=features) == MEANING) > 0.995


def test_a_stroke_spreads_to_what_means_the_same():
    strokes = strokes_on(TRUTH, (1, 2, 0, 0))
    assert (
        np.mean(segment_image(IMAGE, scribbles=strokes, features=features_of(MEANING)) == MEANING + 1) > 0.995
    )


def test_features_that_say_nothing_change_nothing():
    np.testing.assert_array_equal(segment_image(IMAGE, features=np.ones((3, 4, 5))), segment_image(IMAGE))


def test_features_span_a_clip_in_time_too(monkeypatch):
    monkeypatch.setattr(clip, "_CHUNK_FRAMES", 4)
    truth = rolling_ball()
    labels = segment_video(painted(truth), 2, features=features_of(truth[::2, 1::2, 1::2] % 2))
    assert np.mean(labels == truth % 2) > 0.99


def test_sums_are_those_of_linear_interpolation():
    rng = np.random.default_rng(0)
    values, groups = rng.random((1, 3, 4, 2), np.float32), rng.integers(-1, 5, size=(1, 9, 14))
    full = ndimage.zoom(values[0], (5, 6, 1), order=1, mode="nearest", grid_mode=True)[4:13, 7:21]
    sums = Patches(values, np.zeros(1, int), (15, 24), (4, 7)).sums(groups, 5, 1)
    np.testing.assert_allclose(sums, [full[groups[0] == group].sum(axis=0) for group in range(5)], 1e-5)


def test_a_segmenter_runs_the_model_once(monkeypatch):
    calls = []
    monkeypatch.setattr(dinov2, "describe", lambda *given: calls.append(given) or features_of(MEANING))
    segmenter = Segmenter(IMAGE, features="dinov2")
    for arguments in ({}, {"n_segments": 60}, {"scribbles": strokes_on(TRUTH)}, {"box": (1, 1, 5, 5)}):
        segmenter.segment(**arguments)
    assert len(calls) == 1


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"pip install .*\[features\]"):
        segment_image(IMAGE, features="dinov2")


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ("resnet", "dinov2"),
        (np.zeros((9, 9)), r"\(h, w, c\)"),
        (np.zeros((9, 0, 3)), "shape"),
        (np.full((9, 9, 3), np.nan), "NaN"),
        (np.zeros((9, 9, 3), complex), "numbers"),
        ([[[1], [2, 3]]], "array"),
        (np.broadcast_to(0, (2, 2, 10**6)), "limit"),
    ],
)
def test_bad_features_are_named(features, words):
    with pytest.raises(InputError, match=words):
        segment_image(IMAGE, features=features)
