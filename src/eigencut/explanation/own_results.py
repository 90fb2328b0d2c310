"""Users add the labels to their table before they explain it. A cluster is not explained by its own label."""

import numpy as np
import pandas as pd

from eigencut.explanation.fitted import Fitted

_PROBED_ROWS = 1_000
_ROUNDING = 1e-4  # The command line writes scores with four decimals.


def is_result(fitted: Fitted, column: pd.Series, rows: np.ndarray | None) -> bool:
    """Whether a column, as numbers or as their text, is the labels, a level or the outlier scores."""
    # A few rows rule out nearly every column, and spare the model the work of finding its levels.
    step = 1 + len(column) // _PROBED_ROWS
    if column.dtype.kind not in "iufOU" or (probe := _numbers(column.iloc[::step])) is None:
        return False
    model, labels = fitted.model, fitted.labels[::step] if rows is None else fitted.labels[rows[::step]]
    results = []
    if (probe % 1).any():
        results = [] if getattr(model, "outliers", None) is None else [model.outlier_scores_]
    elif probe.min() >= -1 and _are_nested(probe[labels >= 0], labels[labels >= 0]):
        results = [fitted.labels, model.labels_, *(() if fitted.levels is None else fitted.levels.T)]
    if not results or (numbers := _numbers(column)) is None:
        return False
    return any(
        np.allclose(numbers, np.asarray(x if rows is None else x[rows]), 0, _ROUNDING) for x in results
    )


def _are_nested(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether the groups of one labelling are parts of the other's, and the first has several."""
    counts = len(np.unique(one)), len(np.unique(other))
    return counts[0] > 1 and len(np.unique(one + 1j * other)) == max(counts)


def _numbers(column: pd.Series) -> np.ndarray | None:
    try:
        numbers = column.to_numpy(np.float64)
    except (ValueError, TypeError):
        return None
    return numbers if np.isfinite(numbers).all() else None
