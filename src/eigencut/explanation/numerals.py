"""Numbers as a person reads them, never rounded into something untrue."""

import math

import numpy as np

from eigencut.explanation.measures import Measure

_MOST_DIGITS = 10


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.995 <= share < 1 - 1e-12:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0095 else f"{share:.0%}"


def average(measure: Measure, mean: float, spread: float) -> str:
    """Three digits, or more where the column's values differ only further down, as years do."""
    if not math.isfinite(mean):
        return "–"
    if measure.kind == "category":
        return percent(mean)
    if measure.kind == "date":
        return str(np.datetime64(round(mean * 1440), "m").astype("M8[m]" if spread < 2 else "M8[D]")).replace(
            "T", " "
        )
    if abs(mean) <= 1e-9 * spread or not mean:
        return "0"
    finest = max(min(abs(mean), 10 * spread or math.inf), abs(mean) / 10**_MOST_DIGITS)
    if not 1e-4 <= abs(mean) < 1e15:
        return f"{mean:.{3 + round(math.log10(abs(mean) / finest))}g}"
    text = f"{mean:,.{max(0, 2 - math.floor(math.log10(finest)))}f}"
    text = text.replace(",", "") if 1900 < mean < 2100 and spread < 30 else text  # Years.
    return text.rstrip("0").rstrip(".") if "." in text and mean == float(text.replace(",", "")) else text
