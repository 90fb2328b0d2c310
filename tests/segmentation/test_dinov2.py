"""With the real model. They run where the `features` extra is installed, and fetch it on first use."""

import os
import subprocess
import sys

import numpy as np
import pytest

from eigencut import InputError, segment_image, segment_video
from eigencut.io.images.pictures import read_pixels, sample_photograph
from eigencut.segmentation import dinov2

pytest.importorskip("torch")
pytest.importorskip("transformers")
PHOTOGRAPH = read_pixels(sample_photograph())
SMALL = PHOTOGRAPH[::4, ::4]


def test_a_shadow_belongs_to_its_table():
    labels = segment_image(PHOTOGRAPH, 4, features="dinov2")
    table, shadow, saucer, cup = labels[150, 440], labels[310, 130], labels[250, 150], labels[22, 230]
    assert table == shadow and table not in (saucer, cup)


def test_a_clip_of_deep_grey_with_a_mask():
    frames, mask = np.stack([np.roll(SMALL[..., 0], step, 1) for step in range(3)]) / 9, SMALL[..., 0] > 20
    labels = segment_video(np.where(mask, frames, np.nan), 3, features="dinov2", mask=mask)
    assert (labels[:, ~mask] == -1).all() and set(labels[:, mask].flat) == {0, 1, 2}
    assert np.mean(labels[0] == labels[1]) > 0.9


def test_a_folder_gives_what_the_name_gives(tmp_path):
    dinov2._load("dinov2").save_pretrained(tmp_path)
    expected = segment_image(SMALL, features="dinov2")
    np.testing.assert_array_equal(segment_image(SMALL, features=tmp_path), expected)


def test_a_folder_with_a_broken_model_is_named(tmp_path):
    dinov2._load("dinov2").config.save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").write_text("hello")
    with pytest.raises(InputError, match="holds no DINOv2 model"):
        segment_image(SMALL, features=tmp_path)


def test_without_the_network_the_message_says_what_to_do(tmp_path):
    command = ["segment", sample_photograph(), "--features", "dinov2", "-o", tmp_path / "labels.png"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-m", "eigencut", *command], env=offline, capture_output=True, text=True
    )
    assert done.returncode == 1 and "--local-dir" in done.stderr and "Traceback" not in done.stderr
