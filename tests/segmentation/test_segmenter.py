import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import landscape, painted, strokes_on
from scipy import ndimage

from eigencut import InputError, Segmenter, metrics, segment_image, segment_video
from eigencut.io.images.pictures import read_pixels, sample_photograph
from eigencut.segmentation import clip, frame_chunk

TRUTH = landscape()
IMAGE = painted(TRUTH)
GREY = painted(TRUTH, noise=2)[..., 2:]  # Its segments are only 20 apart.


@pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        painted(TRUTH, noise=0),
        IMAGE / 255,
        IMAGE.astype(np.uint16) * 16,
        IMAGE.astype(">u2") * 257,
        IMAGE.astype(np.float16),
        IMAGE * 1e-12,
        GREY[..., 0] + 1e12,
        GREY.astype(np.int16) - 200,
        np.dstack([IMAGE, IMAGE]),
        np.asfortranarray(IMAGE),
        IMAGE.tolist(),
        Image.fromarray(IMAGE).convert("CMYK"),
    ],
)
def test_finds_the_segments_in_any_encoding(image):
    labels = segment_image(image, 4)
    assert labels.dtype == np.int32
    assert np.mean(labels == TRUTH) > 0.995


def test_the_blur_at_a_strong_edge_is_no_segment():
    truth = landscape(120, 160)
    image = ndimage.gaussian_filter(np.array([100.0, 120, 250, 10])[truth], 1.5)
    assert np.mean(segment_image(image, 4) == truth) > 0.97


def test_a_photograph_has_no_speckle_at_any_thread_count():
    image = read_pixels(sample_photograph())
    labels = segment_image(image, 6, n_jobs=1)
    np.testing.assert_array_equal(segment_image(image, 6, n_jobs=3), labels)
    for label in range(6):
        assert np.bincount(ndimage.label(labels == label)[0].ravel()).min() > 200
    table, saucer, rim, coffee = labels[150, 440], labels[250, 150], labels[22, 230], labels[125, 230]
    assert len({table, saucer, rim, coffee}) == 4
    assert labels[280, 20] == table


def test_borders_of_a_shrunk_picture_are_drawn_pixel_by_pixel(monkeypatch):
    monkeypatch.setattr(clip, "PICTURE_CELLS", 3000)
    truth = landscape(243, 321)
    mask = np.ones(truth.shape, bool)
    mask[:13, :17] = False
    assert np.mean(segment_image(painted(truth), 4, mask=mask) == np.where(mask, truth, -1)) > 0.9995


@given(
    rows=st.integers(1, 25), columns=st.integers(1, 25), count=st.integers(1, 9), levels=st.integers(1, 200)
)
def test_labels_are_complete_and_ordered_by_size(rows, columns, count, levels):
    count = min(count, rows * columns)
    labels = segment_image(np.random.default_rng(0).integers(levels, size=(rows, columns)), count)
    sizes = np.bincount(labels.ravel())
    assert labels.shape == (rows, columns)
    assert len(sizes) == count and sizes.min() > 0
    assert (np.diff(sizes) <= 0).all()


def test_many_segments():
    assert len(np.unique(segment_image(IMAGE, 300))) == 300


@pytest.mark.parametrize("how", ["mask", "alpha", "masked array"])
def test_what_is_left_out_has_no_say(how):
    inside = np.ones(TRUTH.shape, bool)
    inside[:, 44:47] = inside[:6] = False  # The stripe cuts the picture in two.
    inside[2, 3] = True

    def segment(fill):
        image = np.where(inside[..., None], IMAGE / 255, fill)
        if how == "mask":
            return segment_image(image, 6, mask=inside)
        return segment_image(
            np.dstack([image, inside])
            if how == "alpha"
            else np.ma.array(image, mask=~np.dstack([inside] * 3)),
            6,
        )

    labels = segment(np.nan)
    np.testing.assert_array_equal(labels, segment(1e9))
    np.testing.assert_array_equal(labels >= 0, inside)
    assert labels.max() == 5
    inside[2, 3] = False  # The lone pixel may fairly take one of the six segments.
    labels = segment(np.nan)
    assert metrics.accuracy(TRUTH[inside] > 1, np.isin(labels, labels[[18, 36], [24, 60]])[inside]) > 0.99


def test_the_result_carries_the_strokes_values():
    values = np.array([7, 2, 100_000, 5])
    assert np.mean(segment_image(IMAGE, scribbles=strokes_on(TRUTH, values)) == values[TRUTH]) > 0.995


def test_strokes_join_what_differs_and_part_what_does_not():
    strokes = strokes_on(TRUTH, (1, 2, 3, 3))
    strokes[2:5, 2:8] = 4
    labels = segment_image(IMAGE, scribbles=strokes)
    np.testing.assert_array_equal(labels[strokes > 0], strokes[strokes > 0])
    assert np.mean(labels[TRUTH >= 2] == 3) > 0.99
    assert set(np.unique(labels[2:10][TRUTH[2:10] == 0])) == {1, 4}


def test_a_segmenter_solves_once(monkeypatch):
    strokes = strokes_on(TRUTH)
    expected = segment_image(IMAGE, scribbles=strokes), segment_image(IMAGE, 3)
    segmenter = Segmenter(IMAGE)
    segmenter.segment(scribbles=strokes_on(TRUTH, (1, 1, 2, 2)))
    monkeypatch.setattr(frame_chunk, "WindowGraph", None)
    monkeypatch.setattr(frame_chunk, "grid_landmarks", None)
    np.testing.assert_array_equal(segmenter.segment(scribbles=strokes), expected[0])
    np.testing.assert_array_equal(segmenter.segment(3), expected[1])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"image": np.zeros(9)}, "shape"),
        ({"image": np.zeros((2, 9, 9, 3))}, "segment_video"),
        ({"image": np.zeros((0, 9))}, "no pixels"),
        ({"image": np.zeros((3, 40, 40))}, "channels first"),
        ({"image": "photo.png"}, "real numbers"),
        ({"image": np.zeros((9, 9), complex)}, "real numbers"),
        ({"image": [[1, 2], [3]]}, "differ in size"),
        ({"image": np.broadcast_to(0, (20_000, 20_000))}, "limit"),
        ({"image": np.where(np.eye(9, k=7), np.nan, 0)}, "row 0, column 7"),
        ({"image": np.zeros((2, 2)), "n_segments": 5}, "5 segments"),
        ({"n_segments": 0}, "n_segments"),
        ({"n_segments": 2.5}, "n_segments"),
        ({"n_segments": 5000}, "limit"),
        ({"mask": np.ones((3, 3))}, "mask"),
        ({"mask": np.zeros(TRUTH.shape)}, "nothing to segment"),
        ({"scribbles": np.ones((3, 3))}, "shape"),
        ({"scribbles": np.zeros(TRUTH.shape)}, "no stroke"),
        ({"scribbles": strokes_on(TRUTH) > 0}, "only one"),
        ({"scribbles": strokes_on(TRUTH) / 3}, "whole numbers"),
        ({"scribbles": strokes_on(TRUTH) - 1}, "0 for unmarked"),
        ({"scribbles": strokes_on(TRUTH), "mask": strokes_on(TRUTH) == 0}, "masked"),
    ],
)
def test_bad_input_is_named(arguments, words):
    with pytest.raises(InputError, match=words):
        segment_image(**({"image": IMAGE} | arguments))


def test_a_picture_is_not_taken_for_a_clip():
    with pytest.raises(InputError, match="segment_image"):
        segment_video(IMAGE)
