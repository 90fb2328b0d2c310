"""A block eigensolver: Knyazev's LOBPCG, with every tall product taken over row blocks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eigencut._core.blocks import map_blocks, sum_blocks

Operator = Callable[[np.ndarray], np.ndarray]
_BLOCK = 4096


class Eigenpairs(NamedTuple):
    values: np.ndarray
    vectors: np.ndarray
    residuals: np.ndarray
    passes: int


def lobpcg(
    operator: Operator,
    precondition: Operator,
    start: np.ndarray,
    count: int,
    tolerance: float,
    max_passes: int,
) -> Eigenpairs:
    """The `count` smallest eigenpairs of a symmetric operator, computed in `start`'s float type.

    `start` should have a few more columns than `count`. Each pass applies the operator once, to the
    columns that have not converged.
    """
    n, width = start.shape
    floor = 1e-11 if start.dtype == np.float64 else 1e-5
    # Columns: the iterates, then the last steps, then the new directions; `images` is the operator on them.
    basis, images = np.empty((n, 3 * width), start.dtype), np.empty((n, 3 * width), start.dtype)
    basis[:, :width], images[:, :width] = start, operator(start)
    remainder = np.empty((n, width), start.dtype)
    used, active = width, np.arange(0)
    for passes in range(max_passes + 1):
        values, mix = _rayleigh_ritz(basis[:, :used], images[:, :used], width, floor)
        steps = mix[:, active].copy()
        steps[:width] = 0
        width = len(values)
        mix = np.hstack([mix, steps]).astype(start.dtype)
        residuals = _advance(basis, images, mix, values.astype(start.dtype), remainder)
        used = mix.shape[1]
        if residuals[:count].max() <= tolerance or passes == max_passes:
            break
        active = np.flatnonzero(residuals > tolerance)
        directions = _orthogonalized(precondition(remainder.take(active, axis=1)), basis[:, :width])
        new = slice(used, used + len(active))
        basis[:, new], images[:, new], used = directions, operator(directions), new.stop
    count = min(count, width)
    return Eigenpairs(values[:count], basis[:, :count].copy(), residuals[:count], passes)


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return sum_blocks(lambda b: (left[b].T @ right[b]).astype(np.float64), len(left), _BLOCK)


def _orthogonalized(directions: np.ndarray, iterates: np.ndarray) -> np.ndarray:
    overlap = _inner(iterates, directions).astype(directions.dtype)
    map_blocks(
        lambda b: np.subtract(directions[b], iterates[b] @ overlap, out=directions[b]), len(iterates), _BLOCK
    )
    return directions


def _rayleigh_ritz(
    basis: np.ndarray, images: np.ndarray, width: int, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest Ritz values and their coefficients, leaving out directions that rounding made dependent."""
    gram, energy = sum_blocks(
        lambda b: np.array([basis[b].T @ basis[b], basis[b].T @ images[b]], np.float64), len(basis), _BLOCK
    )
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    strengths, axes = np.linalg.eigh(gram / lengths / lengths[:, None])
    whiten = axes[:, strengths > floor] / np.sqrt(strengths[strengths > floor]) / lengths[:, None]
    values, vectors = np.linalg.eigh(whiten.T @ (energy + energy.T) @ whiten / 2)
    return values[:width], whiten @ vectors[:, :width]


def _advance(
    basis: np.ndarray, images: np.ndarray, mix: np.ndarray, values: np.ndarray, remainder: np.ndarray
) -> np.ndarray:
    """Replace the basis by its mix, fill `remainder` with the residual vectors, and return their norms."""
    old, new = mix.shape
    width = len(values)

    def update(rows: slice) -> np.ndarray:
        basis[rows, :new], images[rows, :new] = basis[rows, :old] @ mix, images[rows, :old] @ mix
        rest = remainder[rows, :width]
        np.subtract(images[rows, :width], basis[rows, :width] * values, out=rest)
        return np.einsum("ij,ij->j", rest, rest).astype(np.float64)

    return np.sqrt(sum_blocks(update, len(basis), _BLOCK))
