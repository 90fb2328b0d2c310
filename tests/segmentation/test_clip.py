import weakref

import numpy as np
import pytest
from loopback import client  # noqa: F401
from scenes import painted, rolling_ball, strokes_on

from eigencut import InputError, Segmenter, segment_video
from eigencut.segmentation import clip
from eigencut.segmentation.frame_chunk import FrameChunk

TRUTH = rolling_ball(24)
FRAMES = painted(TRUTH)


@pytest.fixture
def short_chunks(monkeypatch):
    """Six chunks, whose regions are merged before they meet, and of which one is kept."""
    for name, value in (
        ("_CHUNK_FRAMES", 4),
        ("_ALL_REGIONS", 1),
        ("_LEAST_REGIONS", 30),
        ("_KEPT_CHUNKS", 1),
    ):
        monkeypatch.setattr(clip, name, value)


@pytest.mark.parametrize("frames", [FRAMES, FRAMES[..., 0], FRAMES[:1], FRAMES[:2]])
def test_background_and_a_moving_thing_keep_their_labels(frames):
    assert np.mean(segment_video(frames, 3) == TRUTH[: len(frames)]) > 0.995


def test_a_long_clip_is_streamed(short_chunks, tmp_path, monkeypatch):
    made = []

    def watched_chunk(*arguments):
        made.append(weakref.ref(chunk := FrameChunk(*arguments)))
        return chunk

    class Watched:
        shape, dtype = FRAMES.shape, FRAMES.dtype

        def __getitem__(self, times):
            assert len(FRAMES[times]) <= 5
            assert sum(chunk() is not None for chunk in made) <= 2
            return FRAMES[times]

    monkeypatch.setattr(clip, "FrameChunk", watched_chunk)
    out = np.lib.format.open_memmap(tmp_path / "labels.npy", "w+", np.int32, TRUTH.shape)
    assert segment_video(Watched(), 3, out=out) is out
    assert np.mean(out == TRUTH) > 0.995


@pytest.mark.parametrize("form", ["first", "array", "dict"])
def test_strokes_on_one_frame_reach_every_chunk(short_chunks, form):
    frame = 0 if form == "first" else 15
    layer, array = strokes_on(TRUTH[frame], (3, 5, 9)), np.zeros(TRUTH.shape, int)
    array[frame] = layer
    labels = Segmenter(FRAMES).segment(scribbles={"first": layer, "array": array, "dict": {15: layer}}[form])
    assert np.mean(labels == np.array([3, 5, 9])[TRUTH]) > 0.995


def test_a_whole_chunk_may_be_masked(short_chunks, monkeypatch):
    monkeypatch.setattr(clip, "FRAME_CELLS", 500)
    mask = np.ones(TRUTH.shape, bool)
    mask[:6] = mask[..., :3, :] = False
    assert np.mean(segment_video(FRAMES, 3, mask=mask) == np.where(mask, TRUTH, -1)) > 0.99


@pytest.mark.usefixtures("client", "short_chunks")
@pytest.mark.parametrize("scribbles", [None, {9: strokes_on(TRUTH[9])}])
def test_dask_gives_the_local_labels(scribbles):
    da = pytest.importorskip("dask.array")
    mask = np.ones(TRUTH.shape, bool)
    mask[5:, :2] = False
    labels = segment_video(da.from_array(FRAMES, chunks=(7, 20, -1, -1)), 3, scribbles, mask=da.asarray(mask))
    assert isinstance(labels, da.Array)
    np.testing.assert_array_equal(labels.compute(), segment_video(FRAMES, 3, scribbles, mask=mask))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"out": np.empty(TRUTH.shape, np.uint8)}, "int32"),
        ({"scribbles": {24: TRUTH[0]}}, "frame 24"),
        ({"scribbles": TRUTH[:5]}, "shape"),
        ({"frames": np.where(np.arange(24)[:, None, None] == 13, np.inf, TRUTH)}, "frame 13"),
    ],
)
def test_bad_input_is_named(short_chunks, arguments, words):
    with pytest.raises(InputError, match=words):
        segment_video(**({"frames": FRAMES} | arguments))
