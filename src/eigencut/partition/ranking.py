"""Let every family propose candidates, and rank them by the score."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from eigencut._core.blocks import each
from eigencut.graphs.coarsen import compact
from eigencut.partition import score
from eigencut.partition.families import FAMILIES
from eigencut.partition.measures import Cut, Pool
from eigencut.partition.supernodes import Supernodes, sizeable

_STEPS, _MANY = (1.25, 1.5), 30  # From one number of clusters that is tried to the next, below and past this.
_ROWS_PER_CLUSTER = 3
_UNFIT = 100.0  # Off the score, for each cluster that would be missing once the too small ones are merged.
_COPY = 8  # The power of an agreement that says how far one candidate is a copy of another.


class Span(NamedTuple):
    """The numbers of clusters that may be the answer."""

    least: int
    most: int


@dataclass(frozen=True, eq=False)
class Ranking:
    pool: Pool
    families: list[str]
    scores: np.ndarray

    @cached_property
    def chances(self) -> np.ndarray:
        """Of each candidate's being the best. Near-copies share one chance."""
        return softmax(self.scores - np.log(np.sum(self.pool.agreements.clip(0) ** _COPY, axis=1)))

    @cached_property
    def expected(self) -> np.ndarray:
        """Each one's expected squared agreement with the best, which settles near ties between the scores.

        Unsquared, or with the scores at their face value, it would favour a compromise between good answers.
        """
        return self.pool.agreements.clip(0) ** 2 @ softmax(2 * self.scores)

    @property
    def winner(self) -> int:
        return int(self.expected.argmax())

    @property
    def best(self) -> Cut:
        return self.pool.cuts[self.winner]


def rank(supernodes: Supernodes, span: Span, smallest: float = 0) -> Ranking:
    """Of the candidates with two clusters or more."""
    least = max(span.least, 2)
    # Clusters of a row or two fit any data perfectly, and would set the bar for all the others.
    most = int(min(span.most, max(supernodes.sizes.sum() // _ROWS_PER_CLUSTER, 2 * least)))
    counts = _counts(supernodes, least, most)

    def tidied(labels: np.ndarray) -> np.ndarray:
        kept = sizeable(np.bincount(labels, supernodes.sizes), least)
        return _in_order(labels if kept.all() or kept.sum() < least else supernodes.keeping(labels, kept))

    if len(counts) > 1:
        supernodes.hierarchy.levels  # noqa: B018  All are needed, so all cores find them first.
    has_only_links = supernodes.moments is None and supernodes.pairs is None
    names = [
        x for x, own in FAMILIES.items() if own.finds_k_by_links or len(counts) == 1 or not has_only_links
    ]
    # Side by side, two families that read the graph would each find the same levels.
    turns = [names[0], *sorted(names[1:], key=lambda name: not FAMILIES[name].by_points)]
    runs = each(
        lambda x: list(map(tidied, FAMILIES[x].propose(supernodes, counts))), turns, supernodes.graph.is_light
    )
    proposed = dict(zip(turns, runs, strict=True))
    found: dict[bytes, list[tuple[str, np.ndarray]]] = {}
    for name in names:
        for labels in proposed[name]:
            if least <= labels.max() + 1 <= most:
                found.setdefault(labels.tobytes(), []).append((name, labels))
    cuts = [Cut(supernodes, same[0][1]) for same in found.values()]
    votes = np.array([len(same) for same in found.values()])
    pool = Pool(supernodes, cuts, votes, least == span.most)
    scores = score.weighted(*score.terms(pool))
    lacking = np.maximum([least - np.count_nonzero(cut.shares >= smallest) for cut in cuts], 0)
    scores -= _UNFIT * lacking
    if supernodes.pairs is not None:  # Each broken pair makes a candidate e times less likely.
        scores -= [supernodes.pairs.broken(cut.labels) for cut in cuts]
    return Ranking(pool, [same[0][0] for same in found.values()], scores)


def _in_order(labels: np.ndarray) -> np.ndarray:
    """Numbered as they first appear, so that equal partitions have equal labels."""
    firsts = np.full(labels.max() + 1, len(labels))
    firsts[labels[::-1]] = np.arange(len(labels))[::-1]
    return compact(firsts[labels])


def _counts(supernodes: Supernodes, least: int, most: int) -> list[int]:
    """From `least` up, every number at first and then ever fewer."""
    room = min(len(supernodes) // 2, 2 * supernodes.resolution)
    counts, most = [least], int(min(most, len(supernodes), max(room, 2 * least)))
    while counts[-1] < most:
        counts.append(min(max(counts[-1] + 1, int(_STEPS[counts[-1] > _MANY] * counts[-1])), most))
    return counts
