import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from eigencut import InputError
from eigencut.data.image_stack import of_image, of_video
from eigencut.io.images.pictures import sample_photograph
from eigencut.segmentation.strokes import find_strokes

PHOTO = Image.open(sample_photograph()).convert("RGB")
LINES = [(20, 200, 50, 300), (150, 240, 260, 270), (190, 120, 270, 130), (400, 30, 460, 90)]
PAINTS = [(0, 0, 0), (255, 0, 30), (0, 200, 60), (30, 60, 255)]  # In the order of their labels.


def drawn(background, width, brush, paints=PAINTS):
    """The picture with strokes on it, and which stroke reaches each pixel."""
    picture, truth = background.convert("RGBA"), np.zeros(PHOTO.size[::-1], int)
    for label, (line, paint) in enumerate(zip(LINES, paints, strict=True), 1):
        scale = 1 if brush == "hard" else 4
        cover = Image.new("L", (PHOTO.width * scale, PHOTO.height * scale))
        ImageDraw.Draw(cover).line([scale * x for x in line], 255, width * scale)
        cover = cover.reduce(scale).filter(ImageFilter.GaussianBlur(3 * (brush == "soft")))
        picture.alpha_composite(Image.merge("RGBA", [*Image.new("RGB", PHOTO.size, paint).split(), cover]))
        truth[np.asarray(cover.filter(ImageFilter.MaxFilter(3))) > 0] = label
    return picture, truth


def assert_strokes(picture, truth, photo=PHOTO):
    strokes = find_strokes(picture, of_image(photo, None))
    assert strokes.values.tolist() == [1, 2, 3, 4]
    assert np.mean(truth[tuple(strokes.places[1:])] == strokes.names + 1) > 0.99
    assert np.bincount(strokes.names).min() > 20


BACKGROUNDS = {
    "photograph": PHOTO,
    "white": Image.new("RGB", PHOTO.size, "white"),
    "grey": Image.new("RGB", PHOTO.size, "grey"),
    "transparent": Image.new("RGBA", PHOTO.size),
}


@pytest.mark.parametrize("background", BACKGROUNDS)
@pytest.mark.parametrize(("width", "brush"), [(1, "hard"), (2, "smooth"), (7, "smooth"), (16, "soft")])
def test_strokes_are_found_on_any_background(background, width, brush):
    assert_strokes(*drawn(BACKGROUNDS[background], width, brush))


@pytest.mark.parametrize("background", ["photograph", "white"])
@pytest.mark.parametrize(("width", "quality"), [(4, 90), (8, 75), (14, 60)])
def test_strokes_survive_jpeg(background, width, quality):
    picture, truth = drawn(BACKGROUNDS[background], width, "smooth")
    picture.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=quality)
    assert_strokes(Image.open(file), truth)


def test_close_colours_stay_apart():
    paints = [(255, 0, 0), (255, 40, 0), (0, 0, 220), (0, 0, 255)]
    assert_strokes(*drawn(PHOTO, 5, "smooth", paints))


def test_strokes_on_a_grey_photograph_and_on_a_cut_out():
    grey, cut_out = PHOTO.convert("L"), PHOTO.convert("RGBA")
    assert_strokes(*drawn(grey, 5, "smooth"), grey)
    cut_out.paste((0, 0, 0, 0), (0, 0, 300, 60))
    assert_strokes(*drawn(cut_out, 5, "smooth"), cut_out)


def test_another_picture_is_refused():
    with pytest.raises(InputError, match="solid colours"):
        find_strokes(PHOTO.rotate(180), of_image(PHOTO, None))


@pytest.mark.parametrize("background", ["photograph", "white"])
def test_a_grey_picture_is_read_as_paint(background):
    photo = PHOTO.convert("L")
    picture = photo.copy() if background == "photograph" else Image.new("L", photo.size, 255)
    for line, grey in zip(LINES[:2], (0, 255 if background == "photograph" else 128), strict=True):
        ImageDraw.Draw(picture).line(line, grey, 5)
    strokes = find_strokes(picture, of_image(photo, None))
    assert strokes.values.tolist() == [1, 2]
    assert len(strokes.names) < 3000


def test_a_grey_picture_of_small_numbers_holds_labels():
    labels = np.full(PHOTO.size[::-1], 3, np.uint8)
    labels[:50] = 7
    assert find_strokes(Image.fromarray(labels), of_image(PHOTO, None)).values.tolist() == [3, 7]


@pytest.mark.parametrize("form", [np.asarray, lambda picture: picture])
@pytest.mark.parametrize(("frame", "expected"), [(0, 0), (3, 3), (None, 0)])
def test_a_painted_frame_is_found_in_its_clip(form, frame, expected):
    clip = np.repeat(np.asarray(PHOTO)[None], 5, axis=0)
    for time in range(5):
        clip[time, 20:60, 100 + 30 * time : 140 + 30 * time] = 255, 255, 0
    picture = drawn(BACKGROUNDS["white"] if frame is None else Image.fromarray(clip[frame]), 5, "hard")[0]
    strokes = find_strokes(form(picture.convert("RGB")), of_video(clip, None))
    assert (strokes.values.tolist(), set(strokes.places[0])) == ([1, 2, 3, 4], {expected})
