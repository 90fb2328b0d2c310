import numpy as np
import pytest

from eigencut import metrics, segment_image
from eigencut._core.hot_pixels import fence
from eigencut._core.overlay import displayable

RADII = np.hypot(*np.ogrid[-40:40, -45:55])
DISC = RADII < 22


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "level", "fault"), [("u2", 100, 65_535), ("u2", 30_000, 0), ("f4", 0, -1e30)]
)
def test_faulty_pixels_and_a_faulty_column_hide_no_dim_object(dtype, level, fault, channels):
    rng = np.random.default_rng(0)
    picture = rng.normal(level + 10 * DISC[..., None], 1, (*DISC.shape, channels)).astype(dtype)
    clean = displayable(picture)
    picture[rng.random(DISC.shape) < 0.005] = picture[:, 7] = fault
    assert metrics.accuracy(DISC.ravel(), segment_image(picture, 2).ravel()) > 0.97
    shown, clean = (np.median(x[DISC]) - np.median(x[~DISC]) for x in (displayable(picture), clean))
    assert shown >= clean / 3


def test_a_small_bright_object_is_still_found():
    picture = np.random.default_rng(0).normal(np.where(RADII < 3, 5000, 100), 3).astype("u2")
    assert (segment_image(picture, 2) == (RADII < 3)).all()


def test_a_drawing_a_strip_and_a_masked_picture_have_no_bounds():
    drawing = np.eye(30)[None, ..., None]
    noise = np.random.default_rng(0).random(drawing.shape)
    for pixels, inside in ((drawing, None), (noise[:, :2], None), (noise, drawing[..., 0] > 0)):
        assert fence(pixels, inside) == (-np.inf, np.inf)
