"""Tell serial numbers from measurements by their values alone, whatever their name or order."""

import numpy as np

_FEWEST = 10
_PROBED = 1000
# In a measurement, at least one pair of rows is equal for every two pairs that are one step apart. Chance
# gives this many such steps without an equal pair less than once in 100,000 columns.
_STEPS, _STEPS_PER_REPEAT = 29, 8
_LONG, _FEWEST_LONG = 100_000, 50
_EVEN = 2.0  # Kolmogorov's statistic, which an even spread passes 999 times in 1,000.


def are_serial(entries: np.ndarray) -> bool:
    """Whether whole numbers lie too close together for so few to be equal, unless they were handed out."""
    if (ordered := _whole_and_distinct(entries)) is None:
        return False
    gaps = np.diff(ordered)
    step = gaps[gaps > 0].min()
    steps = 0 if (gaps % step).any() else np.sum(gaps == step)
    return bool((gaps == 1).all() or steps >= _STEPS + _STEPS_PER_REPEAT * np.sum(gaps == 0))


def may_be_ids(entries: np.ndarray) -> bool:
    """Whether these are long whole numbers spread evenly, as random ids are and few measurements."""
    ordered = _whole_and_distinct(entries)
    if ordered is None or len(ordered) < _FEWEST_LONG or np.median(ordered) < _LONG:
        return False
    places = (ordered - ordered[0]) / np.ptp(ordered)
    return bool(np.abs(places - np.linspace(0, 1, len(places))).max() < _EVEN / len(places) ** 0.5)


def _whole_and_distinct(entries: np.ndarray) -> np.ndarray | None:
    """The known values in order. A probe spares most columns the sorting."""
    probe = entries[:: 1 + len(entries) // _PROBED]
    probe = probe[probe == probe]
    if len(probe) < _FEWEST or (probe % 1).any() or len(np.unique(probe)) < 0.8 * len(probe):
        return None
    return np.sort(entries[entries == entries].astype(np.float64))
