"""How much a category, a code or a yes/no answer counts: as much as it agrees with the other columns.

Rows of two categories are seldom each other's neighbours, so a region, say, would cut every cluster
up, whether it matters or not. One that matters goes with other columns. Even then it cuts up every group
that it follows only loosely, so its gap is kept narrow enough for neighbours to reach across.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from eigencut.data.tables.units import Column, tamed

_ROWS, _FEWEST_ROWS = 5_000, 30
_WITNESSES = 64  # Of the measurements, and again of the other columns.
_BINS, _MOST_LEVELS = 5, 30
_RARE = 3  # Rows, below which a value's counts say nothing.
_SIGMAS = 3  # By which agreement must beat chance.
# Cramér's V² of two columns that say one thing, as a city and its country do. Typos lower it, but so close a
# match may also be two reliable answers, which are needed where the measurements show nothing.
_COPY, _NEAR_COPY = 0.95, 0.7
_LEAST_TYPICAL = 0.1  # Beside measurements that agree with nothing, faint agreement is still faint.
_LONE = 0.1  # Of a typical measurement's agreement.
_OUTVOTING = 6  # Where agreeing answers outnumber lone ones by this many, the lone ones decide nothing.
# At a power of 0.5 a column's share of the squared distance would be its share of the agreement. A gap parts
# neighbours more than a spread does, so weak columns are held a little lower.
_POWER, _LIGHTEST, _HEAVIEST = 0.6, 0.01, 1.5
_NEIGHBORS, _PROBES = 10, 200
_GAP = 0.8  # Of the distance to the last neighbour. A wider gap would leave no neighbours across it.
_UNEXPLAINED = 0.1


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
    shares, variances, nesting = _agreement(levels, witnesses)
    shares[witnesses, np.arange(len(witnesses))] = variances[witnesses, np.arange(len(witnesses))] = 0
    have_structure = m > 1 and _beyond_chance(shares[:m, :m], variances[:m, :m]).mean() > _LEAST_TYPICAL
    # Columns that say one thing must not vouch for each other, and together they vouch as one.
    families = _families(nesting > (_NEAR_COPY if have_structure else _COPY), witnesses, m)
    sizes = np.bincount(families)[families]
    votes = (families[:, None] != families[witnesses]) / np.bincount(families[witnesses])[families[witnesses]]
    shares, variances = shares * votes, variances * votes  # Copies err together.
    totals = _beyond_chance(shares, variances)
    typical = max(np.mean(totals[:m] if measured else totals), _LEAST_TYPICAL)
    lone, sizes = totals[m:] < _LONE * typical, sizes[m:]
    if measured:
        weights = np.minimum((totals[m:] / typical) ** _POWER, _HEAVIEST)
        numbers = np.column_stack([_standard(used[column][rows]) for column in measured])
        # What answers say beyond the measurements may part the rows. What they only repeat of them may not.
        beyond = (shares[m:, m:].sum(axis=1) - shares[m:, :m].sum(axis=1)).clip(0) / typical
        limits = np.maximum(beyond**_POWER, _GAP * _reach(numbers, n))
        for place in np.flatnonzero(~lone & (weights > limits)):
            if not (have_structure and _explains(levels[m + place], numbers)):
                weights[place] = limits[place]
        weights = np.where(lone, 0, np.maximum(weights / np.sqrt(sizes), _LIGHTEST))
    else:
        # Answers alone form a lattice, on which even slightly longer steps would decide every neighbour.
        lone = lone & (sizes == 1) if lone.all() else lone
        agreeing = np.sum(~lone)
        weights = 1.0 - (lone & (agreeing > 1) & ((agreeing < np.sum(lone) + _OUTVOTING) | (sizes > 1)))
    return dict(zip(equal, weights.round(2).tolist(), strict=True))


def lone_columns(used: dict[Column, Any], among: list[Column]) -> list[Column]:
    """Those of `among` that agree with no other column by more than chance."""
    others = [column for column in used if column not in among]
    columns, n = [*among, *others[:: 1 + len(others) // _WITNESSES]], len(used[among[0]])
    rows = np.random.default_rng(0).choice(n, min(n, _ROWS), replace=False)
    levels = [_levels(used[column][rows], column.kind == "category") for column in columns]
    shares, variances, _ = _agreement(levels, np.arange(len(among)))
    np.fill_diagonal(shares, 0)
    np.fill_diagonal(variances, 0)
    totals = _beyond_chance(shares.T, variances.T)
    return [column for column, total in zip(among, totals, strict=True) if not total]


def _beyond_chance(shares: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each column's total agreement, or 0 if chance could give it."""
    totals = shares.sum(axis=1)
    return np.where(totals < _SIGMAS * np.sqrt(variances.sum(axis=1)), 0, totals)


def _families(nested: np.ndarray, witnesses: np.ndarray, n_measured: int) -> np.ndarray:
    """A number for each column, shared by those that repeat or nest in each other, directly or not."""
    own, theirs = np.nonzero(nested[n_measured:, n_measured:])
    ends = n_measured + own, witnesses[n_measured + theirs]
    return connected_components(sp.csr_array((np.ones(len(own)), ends), (len(nested),) * 2), directed=False)[
        1
    ]


def _standard(values: np.ndarray) -> np.ndarray:
    """In standard deviations from the mean, where blanks lie."""
    known, standard = values == values, np.zeros(len(values))
    if known.any():
        tame = tamed(values[known].astype(np.float64))
        standard[known] = (tame - tame.mean()) / (tame.std() or 1)
    return standard


def _reach(numbers: np.ndarray, n: int) -> float:
    """The usual distance to a row's last neighbour in a table of `n` rows, of which these are a sample."""
    distances = np.sort(cdist(numbers[:_PROBES], np.unique(numbers, axis=0)), axis=1)
    near, far = np.median(distances.take([_NEIGHBORS, 4 * _NEIGHBORS], axis=1, mode="clip"), axis=0)
    # Four times the rows bring neighbours as much nearer as a quarter of the rank does.
    return float(near * (near / far) ** (np.log(n / len(numbers)) / np.log(4))) if far else 0.0


def _explains(levels: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether measurements that go together cease to within each category, which is then their group."""
    within = numbers - pd.DataFrame(numbers).groupby(levels).transform("mean").to_numpy()

    def correlation(rows: np.ndarray) -> float:
        rows = rows / np.linalg.norm(rows, axis=0).clip(1e-9)
        return float(np.sum(np.square(rows.T @ rows)[np.triu_indices(rows.shape[1], 1)] - 1 / len(rows)))

    return correlation(within) < _UNEXPLAINED * correlation(numbers)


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


def _agreement(levels: list[np.ndarray], witnesses: np.ndarray) -> tuple[np.ndarray, ...]:
    """χ²/n of each column with each witness, less what chance gives; its variance by chance; and Cramér's V².

    Up to its cap of 1, the first is about the squared correlation, for numbers and categories alike. The last
    is 1 where either column settles the other.
    """
    n, stride = len(levels[0]), max(int(own.max()) for own in levels) + 1 or 1
    theirs = np.column_stack([levels[witness] for witness in witnesses])
    row, witness = np.nonzero(theirs >= 0)
    marks = sp.csr_array(
        (np.ones(len(row)), (witness * stride + theirs[row, witness], row)),
        shape=(len(witnesses) * stride, n),
    )
    shares, variances, nesting = np.zeros((3, len(levels), len(witnesses)))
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
        chance = tall * wide / total
        room = np.minimum(tall, wide) - chance
        nesting[number] = np.divide(phi - chance, room, out=np.zeros(len(room)), where=room > 0.5)
    return shares, variances, nesting
