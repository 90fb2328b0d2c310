"""The winner of a search and its runners-up, as the user sees them."""

from dataclasses import dataclass

import numpy as np

from eigencut.partition.agreement import agreements
from eigencut.partition.search import Found

_LISTED = 4
_BESIDE = 1.4  # A ratio between numbers of clusters.
_SAME = 0.9  # Labels that agree this far are no alternatives to each other.
_NEARLY = 0.15  # Nor, where the number of clusters is free, are numbers within this share of each other.
_COMPARED_NODES = 20_000


@dataclass(frozen=True)
class Alternative:
    n_clusters: int
    score: float | None  # None where nothing was compared.
    family: str
    agreement: float


def alternatives_of(
    found: Found, labels: np.ndarray, nodes: np.ndarray, n_clusters: int, is_free: bool
) -> tuple[Alternative, ...]:
    """Best first. `labels` are the final ones of some rows, and `nodes` those rows' nodes in the search."""
    if (ranking := found.ranking) is None:
        return (Alternative(n_clusters, None, "none", 1.0),)
    some = slice(None, None, -(-len(labels) // _COMPARED_NODES))
    pool, expected, is_plain = ranking.pool, found.chance * ranking.expected.clip(0), found.chance < 0.5
    counts, chosen = [len(cut.sizes) for cut in pool.cuts], [] if is_plain else [ranking.winner]
    # A candidate beside a better one is only its blurred copy, so those that top their neighbours come first.
    around = np.where(
        np.abs(np.log(counts) - np.log(counts)[:, None]) < np.log(_BESIDE), ranking.scores, -np.inf
    )
    for number in np.lexsort((-ranking.scores, ranking.scores < around.max(axis=1))):
        near = (abs(counts[number] - k) <= _NEARLY * k for k in (n_clusters, *(counts[x] for x in chosen)))
        is_new = pool.agreements[number, chosen].max(initial=0) < _SAME and not (is_free and any(near))
        if is_new and len(chosen) + is_plain < _LISTED:
            chosen.append(int(number))
    others = sorted(chosen[not is_plain :], key=lambda number: -expected[number])
    lifted = [pool.supernodes.lifted(pool.cuts[number].labels)[nodes[some]] + 1 for number in others]
    shares = agreements([labels[some]], lifted, np.ones(len(labels[some])))[0] if others else []
    score = 1 - found.chance if is_plain else expected[ranking.winner]
    first = Alternative(
        n_clusters, float(score), "none" if is_plain else ranking.families[ranking.winner], 1.0
    )
    rest = (
        Alternative(counts[x], float(expected[x]), ranking.families[x], float(share))
        for x, share in zip(others, shares, strict=True)
    )
    return first, *rest
