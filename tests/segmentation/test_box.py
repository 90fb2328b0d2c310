import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import landscape, painted, strokes_on

from eigencut import InputError, Segmenter, segment_image
from eigencut.io.images.pictures import read_pixels, sample_photograph
from eigencut.segmentation import frame_chunk

TRUTH = landscape()
IMAGE = painted(TRUTH)
BALL, TOWER, BOTH = (4, 6, 33, 42), (22, 47, 50, 73), (4, 6, 50, 73)


@pytest.mark.parametrize("image", [IMAGE, IMAGE[..., 0], np.dstack([IMAGE, IMAGE]) * 1e-6])
@pytest.mark.parametrize(("box", "thing"), [(BALL, 2), (TOWER, 3), ((-9, -9.5, 33.2, 42), 2)])
def test_the_object_is_one_and_the_rest_zero(image, box, thing):
    labels = segment_image(image, box=box)
    assert labels.dtype == np.int32
    assert np.mean(labels == (thing == TRUTH)) > 0.995


def test_a_box_round_the_whole_picture():
    assert np.mean(segment_image(IMAGE[:36, :48], box=(0, 0, 36, 48)) == (TRUTH[:36, :48] == 2)) > 0.995


def test_a_small_object_in_a_large_picture_with_a_mask():
    truth, mask = np.zeros((900, 1200), int), np.ones((900, 1200), bool)
    truth[500:509, 700:712], mask[:9], mask[:, 705] = 2, False, False
    labels = segment_image(painted(truth), box=(497, 697, 512, 715), mask=mask)
    np.testing.assert_array_equal(labels, np.where(mask, truth // 2, -1))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0, 0, 0, 0), (0, 0, 1, 1)),  # A layer with no stroke yet.
        ((0, 0, 5, 5), (0, 0, 5, 5)),
        ((0, 9, 5, 9), (9, 9, 5, 9)),  # The label drawn outside the box fills the outside.
        ((0, 9, 5, 2), (9, 9, 5, 2)),
        ((9, 0, 5, 9), (9, 9, 5, 9)),
    ],
)
def test_strokes_name_and_correct_what_is_in_a_box(values, expected):
    labels = segment_image(IMAGE, scribbles=strokes_on(TRUTH, values), box=BOTH)
    assert np.mean(labels == np.array(expected)[TRUTH]) > 0.99


@given(corners=st.lists(st.integers(0, 11), min_size=4, max_size=4), levels=st.integers(1, 200))
def test_nothing_outside_any_box_is_the_object(corners, levels):
    (top, bottom), (left, right) = sorted(corners[:2]), sorted(corners[2:])
    image = np.random.default_rng(0).integers(levels, size=(12, 12))
    labels = segment_image(image, box=(top, left, bottom + 1, right + 1))
    assert labels.sum() == np.count_nonzero(labels[top : bottom + 1, left : right + 1])


def test_a_stroke_after_a_box_solves_nothing_again(monkeypatch):
    segmenter, strokes = Segmenter(IMAGE), strokes_on(TRUTH, (0, 9, 5, 9))
    expected = segment_image(IMAGE, scribbles=strokes, box=BOTH)
    segmenter.segment(box=BOTH)
    monkeypatch.setattr(frame_chunk, "WindowGraph", None)
    np.testing.assert_array_equal(segmenter.segment(scribbles=strokes, box=BOTH), expected)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"box": (1, 2, 3)}, "four numbers"),
        ({"box": "ball"}, "four numbers"),
        ({"box": (1, 2, np.nan, 9)}, "four numbers"),
        ({"box": (0.1, 0.1, 0.9, 0.9)}, "not in shares"),
        ({"box": (30, 2, 9, 40)}, "empty"),
        ({"box": (60, 2, 90, 40)}, "60 rows"),
        ({"box": BALL, "scribbles": strokes_on(TRUTH, (0, 1, 0, 0))}, "outside the box"),
    ],
)
def test_a_bad_box_is_named(arguments, words):
    with pytest.raises(InputError, match=words):
        segment_image(IMAGE, **arguments)


def test_an_object_that_fills_its_box_keeps_its_outer_part():
    labels = segment_image(read_pixels(sample_photograph()), box=(0, 20, 320, 420))
    cup, saucer, table = labels[22, 230], labels[170, 90], labels[30, 390]
    assert cup == saucer == 1 and table == 0


def test_a_clip_takes_no_box():
    with pytest.raises(InputError, match="one picture"):
        Segmenter(np.stack([IMAGE] * 2)).segment(box=BALL)
