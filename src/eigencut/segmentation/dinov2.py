"""Patch features from DINOv2 (Oquab and others, 2023), through the `features` extra."""

import threading
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from eigencut._core.blocks import thread_count
from eigencut._core.device import current
from eigencut._core.errors import InputError, import_extra
from eigencut._core.overlay import displayable

NAME, HUB_NAME = "dinov2", "facebook/dinov2-small"
_PATCHES, _PATCHES_IN_A_CLIP, _FEWEST_PATCHES = 1200, 400, 256
_FINEST = 7  # Pixels to a patch. Enlarging a picture further shows the model nothing new.
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # As in training.
_running = threading.Lock()  # The model is shared, and so are its hook and PyTorch's number of threads.


def check_source(source: str) -> str:
    if source != NAME and not (Path(source) / "config.json").is_file():
        raise InputError(
            f'Features come from "{NAME}", a folder that holds that model '
            f"(config.json and model.safetensors), or an array, and not from {source!r}."
        )
    return source


def describe(source: str, pixels: np.ndarray, inside: np.ndarray | None, in_clip: bool) -> np.ndarray:
    """(h, w, c): the last block's keys, which part things from their ground, and its tokens, for kinds."""
    torch = import_extra("torch", "features", "DINOv2")
    device = current()
    with _running, device.working() if device else nullcontext():
        model = device.model(_load(source)) if device else _load(source)
        side = model.config.patch_size
        rows, columns = _grid(pixels.shape[0], pixels.shape[1], _PATCHES_IN_A_CLIP if in_clip else _PATCHES)
        prepared = _prepared(pixels, inside, rows * side, columns * side)
        batch = torch.from_numpy(prepared).to(model.device).permute(2, 0, 1)[None]
        # The name of the keys' layer depends on the release of transformers.
        layers = [layer for name, layer in model.named_modules() if name.endswith((".key", ".k_proj"))]
        keys, threads = [], torch.get_num_threads()
        hook = layers[-1].register_forward_hook(lambda layer, inputs, output: keys.append(output))
        torch.set_num_threads(thread_count())
        try:
            with torch.inference_mode():
                tokens = model(batch).last_hidden_state
        finally:
            hook.remove()
            torch.set_num_threads(threads)
    parts = [part[0, -rows * columns :].cpu().numpy() for part in (keys[0], tokens)]  # Others come first.
    return np.hstack([part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts]).reshape(
        rows, columns, -1
    )


def _grid(rows: int, columns: int, most: int) -> tuple[int, int]:
    count = int(np.clip(rows * columns / _FINEST**2, _FEWEST_PATCHES, most))
    down = int(np.clip(round(np.sqrt(count * rows / columns)), 1, count))
    return down, round(count / down)


def _prepared(pixels: np.ndarray, inside: np.ndarray | None, rows: int, columns: int) -> np.ndarray:
    """What is left out becomes the model's neutral grey."""
    if inside is not None and inside.any():  # Values that are left out must not set the range.
        pixels = np.where(inside[..., None], pixels, pixels[np.unravel_index(inside.argmax(), inside.shape)])
    colours = displayable(pixels)
    if inside is not None:
        colours = np.where(inside[..., None], colours, (255 * _MEAN).astype(np.uint8))
    picture = Image.fromarray(colours).resize((columns, rows), Image.Resampling.BICUBIC, reducing_gap=3)
    return (np.asarray(picture, np.float32) / 255 - _MEAN) / _DEVIATION


@lru_cache(maxsize=1)
def _load(source: str) -> Any:
    transformers = import_extra("transformers", "features", "DINOv2")
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()  # They would tear the command's own.
    try:
        if source != NAME:
            return _read(transformers, source, local_files_only=True)
        try:  # Once it is here, the hub is not asked again.
            return _read(transformers, HUB_NAME, local_files_only=True)
        except OSError:
            return _read(transformers, HUB_NAME, local_files_only=False)
    except Exception as error:  # The hub's client, its HTTP library and safetensors have their own kinds.
        cause = str(error).strip().partition("\n")[0]
        if source != NAME:
            raise InputError(
                f"The folder {source} holds no DINOv2 model that can be read: {cause}"
            ) from error
        raise InputError(
            f"Could not fetch the model {HUB_NAME} (88 MB). Connect to the network for its first use. Or run "
            f"`hf download {HUB_NAME} --local-dir FOLDER` elsewhere, and give that folder as the features. "
            f"The cause: {cause}"
        ) from error
    finally:
        if had_bars:
            transformers.logging.enable_progress_bar()


def _read(transformers: Any, name: str, local_files_only: bool) -> Any:
    """Never runs a model's own code, nor a pickle."""
    options = {"local_files_only": local_files_only, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(name, **options)
    if not config.model_type.startswith("dinov2"):
        raise ValueError(f"its type is {config.model_type}.")
    return transformers.AutoModel.from_pretrained(
        name, config=config, use_safetensors=True, **options
    ).float()
