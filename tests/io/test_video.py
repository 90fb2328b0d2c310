import struct

import numpy as np
import pytest

from eigencut import EigencutWarning, InputError
from eigencut.io.images.clips import open_movie

av = pytest.importorskip("av")
pytestmark = pytest.mark.filterwarnings("error::eigencut.EigencutWarning")
KINDS = [(".mkv", "libx264"), (".mp4", "libx264"), (".avi", "mpeg4"), (".flv", "flv"), (".mov", "mjpeg")]


def encode(path, codec, times=range(30), seconds_of_sound=0):
    rng, options = np.random.default_rng(0), {"movflags": "faststart"} if path.suffix in ".mp4.mov" else {}
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream(codec, 10, options={"g": "6"})
        stream.width, stream.height, stream.pix_fmt = 48, 32, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        sound = file.add_stream("aac", 8000, layout="mono") if seconds_of_sound else None
        for time in times:
            frame = av.VideoFrame.from_ndarray(rng.integers(256, size=(32, 48, 3), dtype=np.uint8), "rgb24")
            frame.pts = time
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds_of_sound), "f4"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux(sound.encode(silence) + sound.encode())
    return path


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
@pytest.mark.parametrize(
    "options", [{}, {"seconds_of_sound": 5}, {"times": [*range(7, 27), *range(40, 90, 5)]}]
)
def test_a_whole_clip_is_read_without_a_word(tmp_path, suffix, codec, options):
    assert open_movie(encode(tmp_path / f"a{suffix}", codec, **options)).shape[0] == 30


@pytest.mark.parametrize(("suffix", "codec"), [*KINDS, (".webm", "libvpx"), (".mpg", "mpeg2video")])
@pytest.mark.parametrize("share", [0.4, 0.8])
def test_a_clip_that_is_cut_short_never_passes_in_silence(tmp_path, suffix, codec, share):
    path = encode(tmp_path / f"a{suffix}", codec)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises((InputError, EigencutWarning), match=r"cut short|damaged"):
        open_movie(path)


@pytest.mark.parametrize(("first", "count"), [(0, 10), (8, 10), (15, 15)])
def test_a_trimmed_clip_has_the_frames_that_a_player_shows(tmp_path, first, count):
    path = encode(tmp_path / "a.mp4", "libx264")
    whole, data = open_movie(path)[:], bytearray(path.read_bytes())
    edit, [ticks] = data.index(b"elst") + 12, struct.unpack_from(">I", data, data.index(b"mdhd") + 16)
    length, start = struct.unpack_from(">II", data, edit)
    struct.pack_into(">II", data, edit, length * count // 30, start + first * ticks // 10)
    path.write_bytes(data)
    np.testing.assert_array_equal(open_movie(path)[:], whole[first : first + count])


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("across", [1, -1])
@pytest.mark.parametrize("down", [1, -1])
def test_every_turn_and_mirror_of_the_display_matrix(tmp_path, swap, across, down):
    path = encode(tmp_path / "a.mp4", "libx264", range(3))
    stored, data = open_movie(path)[:], bytearray(path.read_bytes())
    a, b, c, d = (x << 16 for x in ((0, down, across, 0) if swap else (across, 0, 0, down)))
    struct.pack_into(">9i", data, data.index(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    path.write_bytes(data)
    expected = (stored.swapaxes(1, 2) if swap else stored)[:, ::down, ::across]
    np.testing.assert_array_equal(open_movie(path)[:], expected)
