import numpy as np

from eigencut.segmentation import matte

FRONT, BACK = np.array([220, 50, 40]), np.array([60, 150, 60])
ALPHA = np.clip((60 - np.hypot(*(np.indices((150, 300)) - 100))) / 2.5 + 0.5, 0, 1)
COLOURS = (BACK + ALPHA[..., None] * (FRONT - BACK)).round().astype(np.uint8)


def test_a_blurred_edge_gives_back_its_alpha_and_loses_its_fringe():
    cut = matte.cut_out(COLOURS, ALPHA > 0.5)
    edge = (ALPHA > 0.2) & (ALPHA < 0.8)
    assert np.abs(cut[..., 3] / 255 - ALPHA)[edge].mean() < 0.03
    assert np.abs(cut[..., :3] - FRONT)[edge].mean() < 4
    assert (cut[ALPHA > 0.5][:, 3] > 120).all() and not cut[:, 170:].any()


def test_an_edge_that_cannot_be_seen_is_feathered():
    alpha = matte.cut_out(np.full_like(COLOURS, 99), ALPHA > 0.5)[100, 100:, 3].astype(int)
    assert alpha[0] == 255 and alpha[-1] == 0 and np.diff(alpha).min() > -180 and np.diff(alpha).max() <= 0


def test_tiles_leave_no_seam(monkeypatch):
    noisy = COLOURS + np.random.default_rng(0).integers(20, size=COLOURS.shape, dtype=np.uint8)
    monkeypatch.setattr(matte, "_TILE", 25)
    np.testing.assert_array_equal(
        matte.cut_out(noisy, ALPHA > 0.5), matte._unmixed(np.float32(noisy), ALPHA > 0.5, 2)
    )
