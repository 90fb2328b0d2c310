"""Features of patches, such as a network's, which say what is there and not only what colour it has."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut._core import memory, progress
from eigencut._core.blocks import row_blocks
from eigencut._core.device import from_tensor
from eigencut._core.errors import InputError
from eigencut._core.parts import computed
from eigencut.data.image_stack import ImageStack, checked_frames
from eigencut.segmentation import dinov2

MAX_FEATURES = 8192
_COMPONENTS = 48
_SAMPLED_FRAMES, _SAMPLED_PATCHES = 5, 4000  # The patches are a frame's.


@dataclass(frozen=True, eq=False)
class Patches:
    """Principal components of the features, of mean square length 1, on a grid that spans the frames."""

    values: np.ndarray  # (layers, h, w, components)
    layers: np.ndarray  # The layer of each frame.
    size: tuple[int, int]  # The frames' rows and columns.
    corner: tuple[int, int] = (0, 0)  # Of the part that is being segmented.

    def within(self, times: slice) -> "Patches":
        layers = self.layers[times]
        return replace(self, values=self.values[layers[0] : layers[-1] + 1], layers=layers - layers[0])

    def sums(self, groups: np.ndarray, count: int, factor: int) -> np.ndarray:
        """The interpolated features of cells `factor` pixels wide, summed by group. −1 is no group."""
        down, across = (
            _weights((start + factor * np.arange(cells + 1)) * patches / length, patches)
            for start, cells, patches, length in zip(
                self.corner, groups.shape[1:], self.values.shape[1:3], self.size, strict=True
            )
        )
        weights, sums = sp.kron(down, across, "csr"), np.zeros((count, self.values.shape[3]))
        for frame, layer in zip(groups.reshape(len(groups), -1), self.layers, strict=True):
            cells = np.flatnonzero(frame >= 0)
            members = sp.csr_array((np.ones(len(cells)), (frame[cells], cells)), shape=(count, len(frame)))
            sums += (members @ weights).astype(np.float32) @ self.values[layer].reshape(weights.shape[1], -1)
        return sums


def check_features(features: Any, stack: ImageStack) -> Any:
    """None, the source of a model, or an array of (layers, h, w, c)."""
    if features is None:
        return None
    if isinstance(features, str | os.PathLike):
        return dinov2.check_source(os.fspath(features))
    features = from_tensor(features)
    try:
        array = features if isinstance(getattr(features, "dtype", 0), np.dtype) else np.asarray(features)
    except (ValueError, TypeError, RuntimeError) as error:  # Ragged, or a list of tensors on a card.
        raise InputError(f"The features cannot be read as an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f'features must be "dinov2", a folder or an array of numbers, not {array.dtype}.')
    axes = "(frames, h, w, c)" if stack.is_clip else "(h, w, c)"
    if array.ndim != 3 + stack.is_clip or 0 in array.shape:
        raise InputError(f"The features must have the shape {axes}, not {array.shape}.")
    if array.shape[-1] > MAX_FEATURES:
        raise InputError(f"There are {array.shape[-1]:,} features, and the limit is {MAX_FEATURES:,}.")
    return array if stack.is_clip else array[None]


def find_patches(features: Any, stack: ImageStack) -> Patches:
    """From what `check_features` returned."""

    def described(frame: int) -> np.ndarray:
        pixels, inside = checked_frames(*computed(*stack.part(slice(frame, frame + 1))))
        return dinov2.describe(features, pixels[0], None if inside is None else inside[0], stack.is_clip)

    frames, rows, columns = stack.shape
    with progress.stage("features"):
        if isinstance(features, str):
            values = _reduced(described, frames)
        else:
            values = _reduced(lambda layer: np.asarray(features[layer]), len(features))
    return Patches(values, (2 * np.arange(frames) + 1) * len(values) // (2 * frames), (rows, columns))


def _reduced(read: Callable[[int], np.ndarray], count: int) -> np.ndarray:
    """Every layer in the principal components of a few. Each is read once."""
    step = -(-count // _SAMPLED_FRAMES)
    sampled = {layer: read(layer) for layer in range(step // 2, count, step)}
    rows, columns, width = sampled[step // 2].shape
    places = np.random.default_rng(0).permutation(rows * columns)[:_SAMPLED_PATCHES]
    sample = np.concatenate([_finite(x[places // columns, places % columns]) for x in sampled.values()])
    centre = sample.mean(axis=0)
    sample -= centre
    scale = np.abs(sample).max() or 1.0
    sample /= scale
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    variances, axes = variances[-_COMPONENTS:], axes[:, -_COMPONENTS:]
    axes = axes / (scale * np.sqrt(variances.sum() or 1.0))
    shape = count, rows, columns, min(width, _COMPONENTS)
    memory.require(4 * np.prod(shape, dtype=float), "Keeping the features", "Segment fewer frames at a time.")
    values = np.empty(shape, np.float32)
    for layer in range(count):
        features = sampled.pop(layer) if layer in sampled else read(layer)
        for block in row_blocks(rows, 2**22 // (columns * width)):
            values[layer, block] = np.clip((_finite(features[block]) - centre) @ axes, -1e3, 1e3)
        progress.listener().advance(layer, count)
    return values


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError("The features hold NaN or infinity. Fill it in, under a mask too.")
    return values.astype(np.float64)


def _weights(edges: np.ndarray, count: int) -> sp.csr_array:
    """Each cell's shares of a line of patches: a mean over the cell, or over a patch's width if that is more.

    The latter is linear interpolation. The cells' `edges` count in patches.
    """
    middles, half = (edges[:-1, None] + edges[1:, None]) / 2, max(edges[1] - edges[0], 1) / 2
    patches = np.floor(middles - half) + np.arange(int(np.ceil(2 * half)) + 1)
    shares = (np.minimum(patches + 1, middles + half) - np.maximum(patches, middles - half)).clip(0)
    places = (
        np.repeat(np.arange(len(middles)), patches.shape[1]),
        patches.clip(0, count - 1).astype(int).ravel(),
    )
    return sp.csr_array((shares.ravel() / (2 * half), places), shape=(len(middles), count))
