import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import landscape, painted, rolling_ball, strokes_on

from eigencut.cli import run
from eigencut.io.images import video
from eigencut.io.images.clips import open_movie

TRUTH, MOVING = landscape(), rolling_ball(12, 33, 47)
PICTURE, FRAMES = Image.fromarray(painted(TRUTH)), painted(MOVING)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PICTURE.save("photo.png")
    return tmp_path


def segment(line):
    assert run(["segment", *line.split()]) == 0


def read(name):
    with Image.open(name) as image:
        return np.asarray(image)


def encode(name, frames=FRAMES):
    pytest.importorskip("av")
    video.write_video(name, frames, 10)


def turned(**options):
    exif = Image.Exif()
    exif[0x0112] = 6
    return PICTURE.rotate(90, expand=True), {"exif": exif, **options}


@pytest.mark.parametrize(
    ("name", "picture", "options"),
    [
        ("a.JPG", PICTURE, {"quality": 95, "subsampling": 0}),
        ("grey.png", PICTURE.getchannel("B"), {}),
        ("deep.png", Image.fromarray(np.asarray(PICTURE)[..., 2].astype(np.uint16) * 200 + 300), {}),
        ("float.tif", Image.fromarray(np.asarray(PICTURE)[..., 2] / np.float32(9)), {}),
        ("palette.png", PICTURE.quantize(64), {}),
        ("still.gif", PICTURE.quantize(64), {}),
        ("opaque.png", PICTURE.convert("RGBA"), {}),
        ("cmyk.tif", PICTURE.convert("CMYK"), {}),
        ("cmyk.jpg", PICTURE.convert("CMYK"), {"quality": 95}),
        ("turned.jpg", *turned(quality=95, subsampling=0)),
        ("turned.tif", *turned()),
        ("turned.png", *turned()),
        ("thumbnail.tif", PICTURE, {"save_all": True, "append_images": [PICTURE.reduce(4)]}),
    ],
)
def test_every_kind_of_picture_gives_the_same_labels(name, picture, options):
    picture.save(name, **options)
    segment(f"{name} -o labels.png --overlay view.jpg")
    assert np.mean(read("labels.png") == TRUTH) > 0.99
    assert read("view.jpg").shape == (*TRUTH.shape, 3)


@pytest.mark.parametrize("count", [4, 300])
def test_labels_are_lossless_and_mark_what_is_transparent(count):
    Image.fromarray(np.dstack([PICTURE, 255 * (TRUTH != 2)]).astype(np.uint8)).save("cut.png")
    for name in ("labels.NPY", "labels.png", "labels.tif"):
        segment(f"cut.png -k {count} -o {name}")
    labels = np.load("labels.NPY")
    np.testing.assert_array_equal(labels < 0, TRUTH == 2)
    for name in ("labels.png", "labels.tif"):
        np.testing.assert_array_equal(read(name), labels % (256 if count < 255 else 65_536))


def test_scribbles_and_a_mask_follow_a_resize(capsys):
    strokes = strokes_on(TRUTH)
    paints = np.array([[0, 0, 0], [255, 0, 0], [255, 255, 0], [0, 255, 0], [0, 0, 255]], np.uint8)
    Image.fromarray(np.where(strokes[..., None], paints[strokes], PICTURE)).save("painted.png")
    Image.fromarray(strokes.astype(np.uint8) * 3).save("numbers.png")
    Image.fromarray(np.indices(TRUTH.shape)[0] >= 4).save("mask.png")
    segment("photo.png --scribbles painted.png --mask mask.png --resize 50% -o small.npy --overlay view.png")
    assert "#ffff00" in capsys.readouterr().err
    assert (np.load("small.npy")[:2] == -1).all()
    assert np.mean(np.load("small.npy")[2:] == TRUTH[4::2, ::2] + 1) > 0.95
    segment("photo.png --scribbles numbers.png -o labels.png")
    assert np.mean(read("labels.png") == 3 * TRUTH + 3) > 0.99


@pytest.mark.parametrize(
    "marks", ["--box 4,6,33,42", "--scribbles both.npy", "--box (4,6,33,42) --scribbles one.png"]
)
def test_a_cutout_holds_the_object_alone(marks):
    ball = TRUTH == 2
    np.save("both.npy", strokes_on(TRUTH, (7, 7, 3, 7)))
    Image.fromarray(np.where(strokes_on(TRUTH)[..., None] == 3, np.uint8([0, 255, 255]), PICTURE)).save(
        "one.png"
    )
    segment(f"photo.png {marks} --cutout ball.png -o labels.png --overlay view.png")
    cut, labels = read("ball.png"), read("labels.png")
    np.testing.assert_array_equal(labels == labels[18, 24], ball)
    np.testing.assert_array_equal(cut[..., 3] > 127, ball)
    np.testing.assert_array_equal(
        cut[12:24, 18:30], read("photo.png")[12:24, 18:30, [0, 1, 2, 0]] | [0, 0, 0, 255]
    )
    assert not cut[40:].any()


def test_a_box_counts_in_the_pixels_of_the_file():
    segment("photo.png --box 4,6,33,42 --resize 200% -o labels.npy")
    assert np.mean(np.load("labels.npy")[::2, ::2] == (TRUTH == 2)) > 0.99


def test_features_from_a_file():
    np.save("features.npy", np.eye(2)[(TRUTH[2::4, 2::4] % 2)])
    segment("photo.png -k 2 --features features.npy -o labels.npy")
    assert np.mean(np.load("labels.npy") == TRUTH % 2) > 0.99


def test_a_tiff_of_bands_with_a_hole(folder):
    bands = np.dstack([PICTURE, PICTURE]).astype(np.float32)
    bands[:8, :8] = np.nan
    tifffile.imwrite("bands.tif", np.moveaxis(bands, 2, 0), imagej=True, metadata={"axes": "CYX"})
    segment("bands.tif -o labels.npy --overlay view.png")
    assert np.mean(np.load("labels.npy") == np.where(np.isnan(bands[..., 0]), -1, TRUTH)) > 0.995
    segment("bands.tif --resize 50% --box 4,6,33,42 --cutout ball.png")
    assert np.mean((read("ball.png")[..., 3] > 127) == (TRUTH[::2, ::2] == 2)) > 0.98


@pytest.mark.parametrize("name", ["clip.gif", "clip.tif", "clip.npy", "frames"])
def test_clips_without_the_video_extra(name, folder):
    pages = [Image.fromarray(frame) for frame in FRAMES]
    if name == "frames":
        (folder / name).mkdir()
        for number, page in enumerate(pages):
            page.convert("RGBA" if number == 5 else "RGB").save(f"frames/Frame{number}.PNG")
        for stray in ("._Frame0.PNG", "Thumbs.db"):
            (folder / name / stray).write_text("not a frame")
    elif name == "clip.npy":
        np.save(name, FRAMES)
    else:
        pages[0].save(name, save_all=True, append_images=pages[1:])
    segment(f"{name} -k 3 --frames 1:11:2 -o labels.npy --overlay view.gif")
    assert np.mean(np.load("labels.npy") == MOVING[1:11:2]) > 0.99
    assert open_movie(folder / "view.gif").shape[:3] == (5, 33, 47)


def test_a_video_with_scribbles_on_a_later_frame(folder):
    encode(folder / "clip.mp4")
    np.save("strokes.npy", np.pad(strokes_on(MOVING[6]), ((0, 1), (0, 1))))
    segment("clip.mp4 --scribbles strokes.npy --scribbles-frame 6 --frames 2: -o out.npy --overlay view.webm")
    assert np.mean(np.load("out.npy")[:, :33, :47] == MOVING[2:] + 1) > 0.97
    assert open_movie(folder / "view.webm").shape == (10, 34, 48, 3)
    segment("clip.mp4 --frames 3 --resize 24 -o one.png")
    assert read("one.png").shape == (17, 24)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_frames_come_in_any_order(folder, suffix):
    frames = np.broadcast_to(np.arange(130, dtype=np.uint8)[:, None, None, None] * 37, (130, 16, 16, 3))
    encode(folder / f"clip{suffix}", frames)
    movie = open_movie(folder / f"clip{suffix}")
    for times in (slice(120, 125), slice(3, None, 110), slice(113, 115)):
        np.testing.assert_allclose(movie[times], frames[times].astype(int), atol=8)
    pytest.importorskip("dask.array")
    np.testing.assert_array_equal(movie.on_dask(50).compute(scheduler="threads"), movie[:])


def test_a_phone_held_upright(folder):
    encode(folder / "clip.mp4")
    upright, data = open_movie(folder / "clip.mp4")[:], bytearray((folder / "clip.mp4").read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)  # A quarter turn clockwise.
    (folder / "turned.mp4").write_bytes(data)
    np.testing.assert_array_equal(open_movie(folder / "turned.mp4")[:], np.rot90(upright, -1, (1, 2)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", video.WRITTEN_SUFFIXES)
def test_every_kind_of_video_is_written_without_a_warning(folder, suffix):
    encode(folder / f"clip{suffix}")
    assert len(open_movie(folder / f"clip{suffix}").numbers) == len(FRAMES)


def test_tags_that_are_not_utf8_do_not_matter(folder):
    encode(folder / "clip.mp4")
    data = (folder / "clip.mp4").read_bytes()
    assert b"VideoHandler" in data
    (folder / "tagged.mp4").write_bytes(data.replace(b"VideoHandler", "VidéoHandler".encode("latin-1")))
    np.testing.assert_array_equal(open_movie(folder / "tagged.mp4")[:], open_movie(folder / "clip.mp4")[:])


def with_size(png, side):
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("short.png -o out.png", "cut short"),
        ("text.jpg -o out.png", "not a picture"),
        ("huge.png -o out.png", "limit"),
        ("vast.png -o out.png", "limit"),
        ("empty -o out.npy", "no pictures"),
        ("mixed -o out.npy", "frames differ"),
        ("photo.png", "-o"),
        ("photo.png -o photo.png", "overwritten"),
        ("photo.png -o out.jpg", "without loss"),
        ("photo.png -o out.png -k auto", "no auto"),
        ("photo.png -o out.png --overlay out.mp4", "overlay"),
        ("mixed --frames :2 -o out.png", "2 frames"),
        ("mixed --frames :2 -o out.npy --overlay out.png", "overlay"),
        ("photo.png -o out.png --frames 4:", "none of them"),
        ("photo.png -o out.png --frames 1-4", "--frames"),
        ("photo.png -o out.png --resize 0", "--resize"),
        ("photo.png -o out.png --resize 99999x99999", "limit"),
        ("photo.png -o out.png --scribbles photo.png", "no stroke"),
        ("photo.png -o out.png --scribbles mixed/3.png", "shape"),
        ("photo.png --cutout out.png", "--box"),
        ("photo.png --cutout out.jpg --box 1,1,30,30", ".png"),
        ("photo.png --cutout out.png --box 1,1,30", "top, left, bottom and right"),
        ("photo.png --cutout out.png --box 30,30,9,9", "empty"),
        ("photo.png --cutout out.png --box 70,9,90,30", "60 rows"),
        ("photo.png --cutout out.png -o out.png --box 1,1,30,30", "two outputs"),
        ("mixed --frames :2 -o out.npy --box 1,1,30,30", "one picture"),
        ("photo.png -o out.png --features dino", "dinov2"),
        ("photo.png -o out.png --features none.npy", "does not exist"),
        ("mixed --frames :2 -o out.npy --mask mixed/3.png", "mask"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_no_file(line, words, folder, capsys):
    png = (folder / "photo.png").read_bytes()
    bad = {"short.png": png[:4000], "text.jpg": b"hello"}
    for name, data in (bad | {"huge.png": with_size(png, 13_000), "vast.png": with_size(png, 10**6)}).items():
        (folder / name).write_bytes(data)
    for name in ("empty", "mixed"):
        (folder / name).mkdir()
    for number, picture in enumerate([PICTURE, PICTURE, PICTURE.reduce(2)], 1):
        picture.save(f"mixed/{number}.png")
    before = set(folder.iterdir())
    assert run(["segment", *line.split()]) == 1
    assert words in capsys.readouterr().err
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("damage", ["cut", "text", "playlist"])
def test_a_bad_video_is_refused(damage, folder, capsys):
    encode(folder / "good.mp4")
    whole = (folder / "good.mp4").read_bytes()
    data = {
        "cut": whole[: len(whole) // 2],
        "text": b"hello",
        "playlist": b"ffconcat version 1.0\nfile good.mp4\n",
    }
    (folder / "bad.mp4").write_bytes(data[damage])
    assert run(["segment", "bad.mp4", "-o", "out.npy"]) == 1
    assert "bad.mp4 is damaged, or is not a video" in capsys.readouterr().err
