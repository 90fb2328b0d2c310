"""How much a category, a code or a yes/no answer counts: as much as it agrees with the other columns.

Rows of two categories are seldom each other's neighbours, so a region, say, would cut every cluster
up, whether it matters or not. One that matters goes with other columns.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut.data.tables.units import Column

_ROWS, _FEWEST_ROWS = 5_000, 30
_WITNESSES = 64  # Of the measurements, and again of the other columns.
_BINS, _MOST_LEVELS = 5, 30
_RARE = 3  # Rows, below which a value's counts say nothing.
_SIGMAS = 3  # By which agreement must beat chance.
_COPY = 0.9  # The agreement of two columns that say one thing, as a city and its country do.
_LEAST_TYPICAL = 0.1  # Beside measurements that agree with nothing, faint agreement is still faint.
_LONE = 0.1  # Of a typical measurement's agreement.
_OUTVOTING = 6  # Where agreeing answers outnumber lone ones by this many, the lone ones decide nothing.
# At a power of 0.5 a column's share of the squared distance would be its share of the agreement. A gap parts
# neighbours more than a spread does, so weak columns are held a little lower.
_POWER, _HEAVIEST = 0.6, 1.5


def weigh(used: dict[Column, Any], coded: list[Column]) -> dict[str, float]:
    """For each of `coded`, a weight: 1 at a typical measurement's agreement, and 0 for a lone column."""
    n, equal = len(next(iter(used.values()))), {column.name: 1.0 for column in coded}
    if not coded or n < _FEWEST_ROWS:
        return equal
    measured = [column for column in used if column.name not in equal]
    measured = measured[:: 1 + len(measured) // _WITNESSES]
    rows = np.random.default_rng(0).choice(n, min(n, _ROWS), replace=False)
    levels = [_levels(used[column][rows], column.name in equal) for column in (*measured, *coded)]
    m = len(measured)
    witnesses = np.r_[:m, m : len(levels) : 1 + len(coded) // _WITNESSES]
    shares, variances = _agreement(levels, witnesses)
    shares[witnesses, np.arange(len(witnesses))] = variances[witnesses, np.arange(len(witnesses))] = 0
    totals = shares.sum(axis=1)
    if measured:  # Two spellings of one code must not vouch for each other.
        best = shares[m:, m:].max(axis=1)
        totals[m:] -= best * (best > _COPY)
    totals[totals < _SIGMAS * np.sqrt(variances.sum(axis=1))] = 0
    weights = totals[m:] / max(np.mean(totals[:m] if measured else totals), _LEAST_TYPICAL)
    weights = np.where(weights < _LONE, 0, np.minimum(np.abs(weights) ** _POWER, _HEAVIEST))
    if not measured:
        # Answers alone form a lattice, on which even slightly longer steps would decide every neighbour.
        lone = weights == 0
        weights = 1.0 - lone * (1 < np.sum(~lone) < np.sum(lone) + _OUTVOTING)
    return dict(zip(equal, weights.round(2).tolist(), strict=True))


def _levels(values: Any, is_coded: bool) -> np.ndarray:
    """Each row's value or quantile as a small number. Gaps and rare values are -1."""
    if not is_coded and (known := values == values).any():
        edges = np.quantile(values[known], np.arange(1, _BINS) / _BINS)
        values = np.where(known, np.searchsorted(edges, values), np.nan)
    places = pd.factorize(values)[0]
    counts = np.bincount(places[places >= 0])
    common = np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, np.sum(counts >= _RARE))]
    numbers = np.full(len(counts) + 1, -1)
    numbers[common] = np.arange(len(common))
    return numbers[places]


def _agreement(levels: list[np.ndarray], witnesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """χ²/n of each column with each witness, less what chance gives; and its variance by chance.

    Up to its cap of 1, that is about the squared correlation, for numbers and categories alike.
    """
    n, stride = len(levels[0]), max(int(own.max()) for own in levels) + 1 or 1
    theirs = np.column_stack([levels[witness] for witness in witnesses])
    row, witness = np.nonzero(theirs >= 0)
    marks = sp.csr_array(
        (np.ones(len(row)), (witness * stride + theirs[row, witness], row)),
        shape=(len(witnesses) * stride, n),
    )
    shares, variances = np.zeros((2, len(levels), len(witnesses)))
    for number, own in enumerate(levels):
        if own.max() < 1:
            continue
        counts = (marks @ (own[:, None] == np.arange(own.max() + 1))).reshape(len(witnesses), stride, -1)
        across, down = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
        total = np.maximum(counts.sum(axis=(1, 2)), 1)
        tall, wide = (np.maximum(np.count_nonzero(part, axis=(1, 2)) - 1, 0) for part in (across, down))
        phi = np.sum(counts**2 / np.maximum(across * down, 1), axis=(1, 2)) - 1
        # Columns that are seldom filled in together can say little about each other.
        shares[number] = np.minimum((total * phi - tall * wide) * (tall * wide > 0) / n, 1)
        variances[number] = 2 * tall * wide / n**2
    return shares, variances
