import pickle
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from eigencut import EigencutWarning, InputError
from eigencut.io.images.clips import open_movie
from eigencut.io.images.decoding import upright
from eigencut.io.images.pictures import read_mask, read_pixels

pytestmark = pytest.mark.filterwarnings("error")
CLIP = np.random.default_rng(0).integers(1, 250, size=(5, 20, 24, 7))  # Frames, rows, columns and bands.
GREY, RGB = {"photometric": "minisblack"}, {"photometric": "rgb"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("storage", [{}, {"compression": "zlib", "byteorder": ">"}, {"tile": (16, 16)}])
@pytest.mark.parametrize(
    ("axes", "bands", "dtype", "options"),
    [
        ("YX", 1, "f8", {}),
        ("YX", 1, "i2", {"bigtiff": True}),
        ("YXS", 3, "u2", RGB),
        ("YXS", 3, "f4", RGB),
        ("SYX", 3, "u2", RGB | {"planarconfig": "separate"}),
        ("YXS", 2, "u1", GREY | {"planarconfig": "contig"}),
        ("SYX", 7, "f2", GREY | {"planarconfig": "separate"}),
        ("CYX", 2, "u1", {"ome": True}),
        ("ZYX", 1, "u2", {"ome": True}),
        ("CZYX", 5, "u2", {"ome": True}),
        ("TCYX", 3, "f4", GREY),
        ("TYXS", 3, "u2", RGB),
    ],
)
def test_values_come_as_saved(path, axes, bands, dtype, options, storage):
    letters = axes.translate(str.maketrans("SZ", "CT"))
    expected = CLIP[: 5 if "T" in letters else 1, ..., :bands].astype(dtype)
    named = {"axes": axes} if set(axes) - set("YXS") else None
    tifffile.imwrite(path, np.einsum(f"TYXC->{letters}", expected), metadata=named, **options, **storage)
    movie = pickle.loads(pickle.dumps(open_movie(path)))
    assert movie.dtype == dtype
    np.testing.assert_array_equal(movie[:], expected if bands > 1 else expected[..., 0])


@pytest.mark.parametrize("truncate", [False, True])
def test_an_imagej_hyperstack(path, truncate):
    stack = np.moveaxis(CLIP[..., :2], 3, 1).astype(np.uint8)
    tifffile.imwrite(path, stack, imagej=True, truncate=truncate, metadata={"axes": "ZCYX"})
    np.testing.assert_array_equal(open_movie(path, slice(1, None, 2))[:], CLIP[1::2, ..., :2])


def test_the_codecs_of_scanners_and_maps(path):
    imagecodecs, colours = pytest.importorskip("imagecodecs"), CLIP[0, ..., :3]
    for dtype in ("u2", "f4"):
        tifffile.imwrite(path, colours.astype(dtype), compression="lzw", predictor=True, **RGB)
        np.testing.assert_array_equal(open_movie(path)[:][0], colours)
    path.with_suffix(".png").write_bytes(imagecodecs.png_encode(colours.astype("u2")))
    np.testing.assert_array_equal(open_movie(path.with_suffix(".png"))[:][0], colours)


def test_an_array_saved_without_names_has_its_few_bands_last(path):
    tifffile.imwrite(path, CLIP[0].astype("f4"))
    np.testing.assert_array_equal(open_movie(path)[:], CLIP[:1])


def test_frames_saved_one_by_one_after_a_thumbnail(path, tmp_path):
    (tmp_path / "frames").mkdir()
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((4, 5), "u2"))
        for number, frame in enumerate(CLIP[..., :3].astype("u2")):
            file.write(frame, **RGB)
            tifffile.imwrite(tmp_path / f"frames/{number}.tif", frame, **RGB)
    for source in (path, tmp_path / "frames"):
        np.testing.assert_array_equal(open_movie(source)[:], CLIP[..., :3])
    tifffile.imwrite(tmp_path / "frames/9.tif", CLIP[0].astype("u2"))
    with pytest.raises(InputError, match=r"9\.tif is 24 × 20, 7 × uint16"):
        open_movie(tmp_path / "frames")


def test_times_and_slices_together_are_warned_of(path):
    tifffile.imwrite(path, np.zeros((2, 3, 20, 24), "u2"), imagej=True, metadata={"axes": "TZYX"})
    with pytest.warns(EigencutWarning, match=r"2 \(T\) × 3 \(Z\)"):
        assert open_movie(path).shape == (6, 20, 24)


def test_a_fourth_band_is_alpha_only_if_the_file_says_so(path):
    bands = CLIP[0, ..., :4].astype("u1")
    tifffile.imwrite(path, bands, extrasamples=["unassalpha"], **RGB)
    np.testing.assert_array_equal(read_pixels(path), bands)
    tifffile.imwrite(path, bands, extrasamples=["unspecified"], metadata=None, **RGB)
    assert read_pixels(path).shape[2] == 5
    np.testing.assert_array_equal(read_pixels(path)[..., :4], bands)


@pytest.mark.parametrize("how", ["NaN", "no data", "alpha"])
def test_what_was_not_measured_is_masked(path, how):
    bands, hole = CLIP[0].astype("f4"), CLIP[1, ..., 0] < 50
    bands[hole] = {"NaN": np.nan, "no data": -9999, "alpha": 0}[how]
    options = {
        "no data": {"extratags": [(42113, "s", 0, "-9999")]},
        "alpha": {"extrasamples": ["unspecified"] * 5 + ["unassalpha"]},
    }
    tifffile.imwrite(path, bands, planarconfig="contig", **GREY, **options.get(how, {}))
    [frame] = open_movie(path)[:]
    np.testing.assert_array_equal(frame.mask.all(axis=2), hole)
    np.testing.assert_array_equal(frame[~hole][:, :6], bands[~hole][:, :6])
    assert frame.data.min() >= 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_it_is_turned_as_pillow_turns_it(path, orientation):
    grey, tags = CLIP[0, ..., 0].astype("u1"), Image.Exif()
    tags[274] = orientation
    Image.fromarray(grey).save(path.with_suffix(".png"), exif=tags)
    tifffile.imwrite(path, grey.astype("u2"), extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(read_pixels(path), read_pixels(path.with_suffix(".png")))


def test_palettes_and_negatives_are_shown_as_meant(path):
    grey, palette = CLIP[0, ..., 0].astype("u1"), np.random.default_rng(0).integers(256, size=(3, 256))
    tifffile.imwrite(path, grey, colormap=palette.astype("u2") * 257)
    np.testing.assert_array_equal(read_pixels(path), palette.T[grey])
    tifffile.imwrite(path, grey > 99, photometric="miniswhite")
    np.testing.assert_array_equal(read_mask(path), grey <= 99)


@pytest.mark.filterwarnings("error::eigencut.EigencutWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"metadata": None, "compression": "zlib"}, {"imagej": True, "truncate": True}, {"ome": True}],
)
@pytest.mark.parametrize("share", [0.001, 0.1, 0.5])
def test_a_stack_that_is_cut_short_never_passes_in_silence(path, options, share):
    tifffile.imwrite(path, CLIP[..., 0].astype("u2"), **options)
    path.write_bytes(path.read_bytes()[: 8 + int(share * path.stat().st_size)])
    with pytest.raises((InputError, EigencutWarning), match="cut short"):
        open_movie(path)[:]


@pytest.mark.parametrize(
    ("shape", "dtype", "words"),
    [
        ((9, 9), "c8", "not real numbers"),
        ((300, 9, 9), "u2", "300 channels"),
        ((1, 13_000, 13_000), "u2", "limit"),
    ],
)
def test_a_sound_file_is_refused_for_what_it_is(path, shape, dtype, words):
    tifffile.imwrite(path, shape=shape, dtype=dtype, metadata={"axes": "CYX"[-len(shape) :]})
    with pytest.raises(InputError, match=words):
        open_movie(path)


def test_without_the_codecs_extra_files_are_read_or_the_extra_is_named(tmp_path):
    pixels = CLIP[0, ..., :3].astype(np.uint16)
    for name in ("zlib", "lzma", "packbits", "lzw"):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, compression=name, **RGB)
    tifffile.imwrite(tmp_path / "float.tif", pixels.astype("f4"), compression="zlib", predictor=3, **RGB)
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(pixels))
    program = f"""
import pathlib, sys
sys.modules["imagecodecs"] = None
from eigencut.io.images.pictures import read_pixels
for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
    try:
        print(path.stem, read_pixels(path).sum())
    except ImportError as error:
        print(path.stem, '"codecs" extra' in str(error))
"""
    shown = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    expected = dict.fromkeys(["zlib", "lzma", "packbits"], str(pixels.sum()))
    expected |= dict.fromkeys(["lzw", "float", "deep"], "True")
    assert dict(map(str.split, shown.stdout.splitlines())) == expected, shown.stderr


HOLE = CLIP[1, ..., 0] < 50


def check_hole(frame, expected=None):
    np.testing.assert_array_equal(np.atleast_3d(np.ma.getmaskarray(frame)).all(axis=2), HOLE)
    if expected is not None:
        np.testing.assert_array_equal(frame[~HOLE], expected[~HOLE])


@pytest.mark.parametrize(
    ("dtype", "value", "spelling"),
    [
        ("f4", np.finfo("f4").min, "-3.4028234663852886e+38"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f4", np.finfo("f4").max, "3.402823466385289e+38"),
        ("f8", np.finfo("f8").min, "-1.79769e+308"),
        ("f4", -99.9, "-99,9"),
        ("f4", -np.inf, "-inf"),
        ("i2", -9999, "-9999.0"),
        ("i2", 32767, "32767"),
        ("u2", 65535, "65535"),
        ("u1", 255, "255"),
    ],
)
@pytest.mark.parametrize("n_bands", [1, 2])
def test_no_data_in_any_band_however_it_is_spelled(path, dtype, value, spelling, n_bands):
    bands = CLIP[0, ..., :n_bands].astype(dtype)
    bands[0], bands[HOLE, -1] = 0, value
    tags = [(42113, "s", 0, spelling)]
    tifffile.imwrite(path, bands.squeeze(), planarconfig="contig", metadata=None, extratags=tags, **GREY)
    check_hole(read_pixels(path), bands.squeeze())


@pytest.mark.parametrize("metadata", [None, {}])
def test_no_data_in_colours_and_palettes(path, metadata):
    colours, options = (
        CLIP[0, ..., :3].astype("u1"),
        {"extratags": [(42113, "s", 0, "0")], "metadata": metadata},
    )
    colours[..., 2], colours[HOLE] = 0, 0
    tifffile.imwrite(path, colours, **RGB, **options)
    check_hole(read_pixels(path), colours)
    palette = np.random.default_rng(0).integers(256, size=(3, 256))
    tifffile.imwrite(path, colours[..., 0], colormap=palette.astype("u2") * 257, **options)
    check_hole(read_pixels(path), palette.T[colours[..., 0]])


@pytest.mark.parametrize(
    ("dtype", "options"),
    [("u1", {}), ("u2", {}), ("u1", {"compression": "lzw"}), ("u1", {"compression": "jpeg"})],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_masks_and_overviews_as_gdal_lays_them_out(path, dtype, options, orientation):
    colours, kept = (np.rot90(x, orientation == 6) for x in (CLIP[0, ..., :3].astype(dtype), ~HOLE))
    options = options | RGB | {"metadata": None, "extratags": [(274, "H", 1, orientation)]}
    with tifffile.TiffWriter(path) as file:
        for step in (1, 2):
            file.write(colours[::step, ::step], subfiletype=step - 1, **options)
            file.write(kept[::step, ::step], photometric="mask", subfiletype=3 + step, metadata=None)
    [frame] = pickle.loads(pickle.dumps(open_movie(path)))[:]
    check_hole(frame, None if "jpeg" in options.values() else CLIP[0, ..., :3])


def test_a_mask_in_a_file_beside_the_picture(path):
    tifffile.imwrite(path, CLIP[0, ..., 0].astype("u1"), metadata=None)
    tifffile.imwrite(f"{path}.msk", np.where(HOLE, 0, 255).astype("u1"))
    check_hole(read_pixels(path), CLIP[0, ..., 0])


@pytest.mark.parametrize("flag", [0, 1])
def test_thumbnails_before_plain_frames(path, flag):
    with tifffile.TiffWriter(path) as file:
        for frame in CLIP[..., :3].astype("u1"):
            file.write(frame[::4, ::4], subfiletype=flag, metadata=None, **RGB)
            file.write(frame, metadata=None, **RGB)
    np.testing.assert_array_equal(open_movie(path)[:], CLIP[..., :3])
    np.testing.assert_array_equal(read_pixels(path), CLIP[0, ..., :3])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "CMYK"])
def test_plain_pages_are_turned_in_every_mode(path, orientation, mode):
    pages = [Image.fromarray(frame).convert(mode) for frame in CLIP[:2, ..., :3].astype("u1")]
    pages[0].save(path, save_all=True, append_images=pages[1:])
    expected = [upright(frame, orientation) for frame in open_movie(path)[:]]
    pages[0].save(path, save_all=True, append_images=pages[1:], tiffinfo={274: orientation})
    np.testing.assert_array_equal(open_movie(path)[:], expected)
