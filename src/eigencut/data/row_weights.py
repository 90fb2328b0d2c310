"""Weights of rows: a row of weight 3 counts as three equal rows."""

from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError

_MOST_IN_ALL = 1e15  # Sums of whole numbers stay exact in float64.


def check_weights(given: Any, n_rows: int) -> np.ndarray | None:
    if given is None:
        return None
    try:
        weights = np.array(given, np.float64)
    except (ValueError, TypeError):
        raise InputError("sample_weight must be numbers, one for each row.") from None
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, and there are {n_rows:,} rows.")
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise InputError(
            f"Row {row} (counting from 0) has the weight {weights[row]}. It must be finite, and at least 0."
        )
    if not weights.any():
        raise InputError("Every weight is zero. At least one must be above zero.")
    progress.choice("The rows are weighted. Averages and counts over time use the weights; sizes count rows.")
    return weights


def as_copies(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole weights as they are. Shares and the like are first scaled up to a mean of 1."""
    unit = max(min(1.0, weights[weights > 0].mean()), weights.sum() / _MOST_IN_ALL)
    return rounded(weights / unit, rng)


def rounded(amounts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Up or down at random, so that every region keeps its total on average."""
    whole = np.floor(amounts)
    return whole.astype(np.int64) + (rng.random(len(amounts)) < amounts - whole)
