"""Clouds of one peak that resemble the data: what it would look like if it had no clusters."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy.special import ndtr, ndtri

from eigencut._core.jit import plain
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.space import unit_rows
from eigencut.graphs.adaptive import NEIGHBORS

_QUANTILES = 32  # Enough for the shape of a tail, and too few to follow chance gaps.
_FLAT = 1e-4  # Of the widest spread. A direction with less holds only rounding.
_TURNS = 40  # Of FastICA. Axes that have not settled by then are as good as any.
_COMPARED = 1_000  # Drawn points, over which the mixing with the data is steady. Small data takes more draws.
_FREE_AXES = 0.1  # Over √n: how much better a cloud mixes only because its axes were fitted too.

Draw = Callable[[np.random.Generator], np.ndarray]


def closest_cloud(points: np.ndarray, first: Draw, rng: np.random.Generator) -> Draw:
    """`first`, unless the points mix better with a cloud along axes of its own, or with a round one."""
    u, spreads, axes = np.linalg.svd(points - points.mean(axis=0, dtype=np.float64), full_matrices=False)
    kept, root = spreads > _FLAT * spreads[0], np.sqrt(len(points))
    white, back = u[:, kept] * root, spreads[kept, None] * axes[kept] / root
    turn = _independent_axes(white, rng)
    turned, round_ = along_columns(white @ turn, rng), _round(white)
    draws: list[Draw] = [first, lambda stream: turned(stream) @ turn.T @ back, lambda s: round_(s) @ back]
    repeats = range(-(-_COMPARED // max(len(points), 200)))
    apart = np.mean([[_apart(points, draw(rng)) for draw in draws] for _ in repeats], axis=0)
    return draws[np.argmin(apart - [_FREE_AXES / root, 0, 0])]


def along_columns(points: np.ndarray, rng: np.random.Generator) -> Draw:
    """With the points' rank correlations, and each column's nearest distribution of one peak.

    That matches a Gaussian, a box and a skewed cloud alike (Helgeson and Bair).
    """
    n, d = points.shape
    shares, quantiles = _quantiles(points)
    widths = np.diff(shares)
    curves = [np.r_[0, np.cumsum(widths * _valley(np.diff(one) / widths, widths))] for one in quantiles]
    scores = normal_scores(points, rng)
    values, axes = np.linalg.eigh(scores.T @ scores / np.square(scores[:, 0]).sum())
    root = axes * np.sqrt(np.maximum(values, 0))

    def draw(stream: np.random.Generator) -> np.ndarray:
        ranks = ndtr(stream.standard_normal((n, d)) @ root.T)
        return np.column_stack(
            [
                np.interp(column, shares, curve - np.median(curve))
                for column, curve in zip(ranks.T, curves, strict=True)
            ]
        )

    return draw


def normal_scores(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Equal values are ranked at random. In the rows' order, they would seem to go together.
    ranked = np.lexsort((rng.random(points.shape), points), axis=0).argsort(axis=0)
    return ndtri((np.arange(len(points)) + 0.5) / len(points))[ranked]


def _round(white: np.ndarray) -> Draw:
    """Alike in all directions, with the nearest density that falls from the centre."""
    n, d = white.shape
    shares, (radii,) = _quantiles(np.linalg.norm(white, axis=1, keepdims=True))
    widths, volumes = np.diff(shares), np.r_[0, radii[1:] / radii[-1]] ** d
    slopes = scipy.optimize.isotonic_regression(np.diff(volumes) / widths, weights=widths).x
    curve = radii[-1] * np.r_[volumes[0], np.cumsum(widths * slopes)] ** (1 / d)
    return lambda stream: (
        unit_rows(stream.standard_normal((n, d))) * np.interp(stream.random((n, 1)), shares, curve)
    )


def _independent_axes(white: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """FastICA (Hyvärinen). scikit-learn's takes longer to import than a small fit does to run."""
    axes = np.linalg.qr(rng.standard_normal((white.shape[1],) * 2))[0]
    for _ in range(_TURNS):
        bent = np.tanh(white @ axes)
        left, _, right = np.linalg.svd(white.T @ bent / len(white) - axes * (1 - bent * bent).mean(axis=0))
        axes = left @ right
    return axes


def _apart(points: np.ndarray, cloud: np.ndarray) -> float:
    """The share of neighbours that are of a point's own set: a half where the two mix (Schilling)."""
    both = plain(np.vstack([one - one.mean(axis=0) for one in (points, cloud)]), np.float32)
    is_real = np.arange(len(both)) < len(points)
    near = Index(both).neighbors(min(NEIGHBORS, len(points))).indices
    return float(np.mean(is_real[near] == is_real[:, None]))


def _quantiles(points: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Shares that crowd towards the tails, and each column's values there."""
    n = len(points)
    shares, places = ndtr(ndtri(0.5 / n) * np.linspace(1, -1, _QUANTILES + 1)), (np.arange(n) + 0.5) / n
    return shares, [np.interp(shares, places, column) for column in np.sort(points, axis=0).T]


def _valley(slopes: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The nearest slopes that fall and then rise, as those of the quantiles of one peak do."""
    peak = np.argmin(np.convolve(np.pad(slopes, 2, "edge"), np.ones(5), "valid")).clip(1, len(slopes) - 1)
    falling = scipy.optimize.isotonic_regression(slopes[:peak], weights=widths[:peak], increasing=False).x
    return np.r_[falling, scipy.optimize.isotonic_regression(slopes[peak:], weights=widths[peak:]).x]
