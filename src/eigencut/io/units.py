"""Tell columns in one unit, such as pixels and embeddings, from columns in mixed units."""

import re
from collections.abc import Sequence

import numpy as np

# With this many columns that look alike, the table is a picture, a spectrum or an embedding.
MANY_COLUMNS = 16


def sample_rows(n: int, width: int) -> slice | np.ndarray:
    """Enough rows to judge the columns by, the same on every run."""
    count = max(5_000, 4_000_000 // max(width, 1))
    return slice(None) if n <= count else np.sort(np.random.default_rng(0).choice(n, count, replace=False))


def spread(values: np.ndarray) -> float:
    """The standard deviation, but for wild values: one mistyped number must not flatten its column."""
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    reach = 10 * (high - low)
    return float(np.std(np.clip(values, middle - reach, middle + reach) if reach > 0 else values))


def share_a_unit(sample: np.ndarray, names: Sequence[str] | None) -> bool:
    """Whether the columns of `sample`, which has no gaps, are comparable as they stand."""
    ranges = sample.max(axis=0).astype(np.float64) - sample.min(axis=0)
    varying = ranges > 0
    if varying.sum() < 2:
        return True
    deviations, ranges = sample.std(axis=0, dtype=np.float64)[varying], ranges[varying]
    if deviations.max() <= 3 * deviations.min():
        return True
    if names is not None:
        stated = {match[1] if (match := re.search(r"[(\[](.+)[)\]]$", name)) else None for name in names}
        if len(stated) == 1 and None not in stated:
            return True
    numbered = names is None or len({re.sub(r"\d+", "", name) for name in names}) <= 1 + len(names) // 32
    # Principal components are centred and come in order of their spread, which carries their meaning.
    centred = np.abs(sample.mean(axis=0, dtype=np.float64)[varying]) < 0.2 * deviations
    if numbered and len(ranges) > 3 and centred.all() and (deviations[1:] < 1.1 * deviations[:-1]).all():
        return True
    if len(ranges) < (MANY_COLUMNS if numbered else 2 * MANY_COLUMNS):
        return False
    typical = np.median(ranges)
    if ranges.max() <= 10 * typical and (np.quantile(ranges, 0.25) >= typical / 10 or sample.min() >= 0):
        return True
    return bool(sample.min() >= 0 and np.mean(sample == 0) > 0.8 and ranges.max() <= 200 * typical)  # Counts.
