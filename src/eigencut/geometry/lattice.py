"""Counts, ratings and yes/no answers lie in layers, between which the gaps are not valleys.

Spreading each value evenly over its step (dequantisation) fills those gaps, and leaves real ones open.
"""

import numpy as np

from eigencut.data.checks import Matrix
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.outliers import middle
from eigencut.geometry.space import Space

_ROWS, _COLUMNS = 1_000, 128
_PROBES, _NEIGHBORS = 200, 12
_COPIES = 3  # Of a typical value, in a column that counts as discrete.


def steps_of(table: Matrix, space: Space) -> np.ndarray:
    """(c, p): for each discrete column, the move in `space` from a row's value to the next one."""
    if space.cosine or space.form:
        return np.empty((0, space.n_dimensions), np.float32)
    axes = np.eye(space.n_dimensions, dtype=np.float32) if space.basis is None else space.basis
    chosen = np.sort(np.argsort(-np.vecdot(axes, axes), kind="stable")[:_COLUMNS])
    values = space.dense_columns(table[:: -(-table.shape[0] // _ROWS)], chosen)
    gaps = np.diff(np.sort(values.T.astype(np.float64), axis=1), axis=1)
    is_discrete = gaps.any(axis=1) & (_COPIES * np.count_nonzero(gaps, axis=1) < len(values))
    steps = np.array([_usual(some) for some in gaps[is_discrete]])
    # A rare flag, once standardised, has so long a step that noise over it would drown every column.
    steps *= np.minimum(12 * values.var(axis=0, dtype=np.float64).max() / steps**2, 1) * space.scale
    return (steps[:, None] * axes[chosen[is_discrete]]).astype(np.float32)


def _usual(gaps: np.ndarray) -> float:
    """Of the gaps between sorted values: the median over the rows of the nearer one."""
    rises = np.flatnonzero(gaps)
    nearer = np.minimum(np.append(gaps[rises], np.inf), np.append(np.inf, gaps[rises]))
    of_rows = np.repeat(nearer, np.diff(np.concatenate([[-1], rises, [len(gaps)]])))
    return float(middle(of_rows[:, None])[0])


def dithered(points: np.ndarray, steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return points + (rng.random((len(points), len(steps)), np.float32) - np.float32(0.5)) @ steps


def unbridged(index: Index, steps: np.ndarray) -> np.ndarray:
    """The steps, faded to 0 where neighbours reach across them anyway."""
    if not len(steps):
        return steps
    probes = index.points[:: -(-len(index.points) // _PROBES)]
    reach = np.sqrt(np.median(index.query(probes, _NEIGHBORS + 1).squares[:, -1]))
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    return steps * np.clip(4 * lengths / max(reach, np.float32(1e-30)) - 3, 0, 1)
