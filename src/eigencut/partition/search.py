"""The default's way to labels: rank many candidates on supernodes, and refine the best on the nodes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from eigencut._core import progress
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.partition.borders import redrawn
from eigencut.partition.components import assign_rest, group_components
from eigencut.partition.hierarchy import WINDOW
from eigencut.partition.islands import with_islands
from eigencut.partition.measures import Cut
from eigencut.partition.multilevel import modularity
from eigencut.partition.prepared import Prepared
from eigencut.partition.ranking import Ranking, Span, rank
from eigencut.partition.structure import chance_of_groups
from eigencut.partition.supernodes import Supernodes

_FINER = 8  # Times the resolution of the supernodes.
_TOUCHING = 0.01  # Of the weight, between clusters.
_MOST_KINDS, _EQUALLY_FAR = 500, 2.5  # Among such rows, ties would decide who is whose neighbour.


class Found(NamedTuple):
    labels: np.ndarray  # Of the nodes.
    ranking: Ranking | None = None  # None where there was nothing to choose.
    chance: float = 1.0  # That the data has groups at all.


def search(prepared: Prepared, span: Span, smallest: float = 0) -> Found:
    """`smallest` is the share of the rows that the user wants in every cluster."""
    if (labels := _evident(prepared, span)) is not None:
        return Found(_completed(prepared, labels))
    ranking = ranked(prepared, span, smallest)
    labels = redrawn(prepared.graph, with_islands(ranking.best, span.most), ranking.families[ranking.winner])
    chance = 1.0 if span.least > 1 else chance_of_groups(prepared, ranking, labels)
    if chance < 0.5:
        labels = _without_groups(prepared, ranking.pool.supernodes, span.most)
    elif span.least < span.most and (leak := modularity(prepared.graph, labels + 1)[1]) > _TOUCHING:
        progress.finding(f"The clusters touch: {leak:.0%} of the graph's weight lies between them.")
    return Found(_completed(prepared, labels), ranking, chance)


def ranked(prepared: Prepared, span: Span, smallest: float = 0) -> Ranking:
    """On supernodes that are fine enough for the winner."""
    resolution = prepared.resolution_for(span.least)
    while True:
        supernodes = prepared.supernodes(resolution, span.least)
        if len(supernodes) >= max(span.least, 2) or supernodes.are_nodes:
            ranking = rank(supernodes, span, smallest)
            if supernodes.are_nodes or not _wants_finer(ranking.best, span):
                return ranking
        resolution *= _FINER


def _wants_finer(best: Cut, span: Span) -> bool:
    """Whether the winner is as fine as the finest levels, while those are still coming apart."""
    if span.least == span.most:
        return False
    return 1.1 * (best.supernodes.hierarchy.level(2 * WINDOW).labels.max() + 1) < len(best.sizes) < span.most


def _evident(prepared: Prepared, span: Span) -> np.ndarray | None:
    """The labels, where there is nothing to choose."""
    graph, n = prepared.graph, prepared.graph.n_nodes
    if span.most == 1 or span.least >= n:
        return np.arange(n) % span.most
    if n <= min(span.most, _MOST_KINDS) and _are_kinds(prepared):
        lengths = pdist(prepared.nodes.located.points)
        if lengths.max() < _EQUALLY_FAR * lengths.min():
            return np.arange(n)
    if span.least == span.most and prepared.geometry is None and prepared.nodes.pairs is None:
        aside = prepared.aside(span.least)
        if np.count_nonzero(np.bincount(graph.components()[~aside])) >= span.least:
            return group_components(graph.components(), aside, span.least, prepared.nodes.geometry)
    return None


def _are_kinds(prepared: Prepared) -> bool:
    """Whether the rows are many copies of some that, unlike ratings, are more than a step apart."""
    geometry = prepared.geometry
    if (
        geometry is None
        or prepared.nodes.pairs is not None
        or np.median(prepared.weights) < 2 * SMALLEST_GROUP
    ):
        return False
    step = 0 if geometry.steps is None else np.vecdot(geometry.steps, geometry.steps).max(initial=0)
    return bool(np.median(geometry.neighbors(1).squares) > 1.5 * step)


def _without_groups(prepared: Prepared, supernodes: Supernodes, most: int) -> np.ndarray:
    if prepared.graph.n_nodes <= most and _are_kinds(prepared):
        return np.arange(prepared.graph.n_nodes)
    whole = with_islands(Cut(supernodes, np.zeros(len(supernodes), np.int32)), most)
    if len(whole.sizes) == 1:
        progress.finding("The data is no more clustered than random data, so it is one cluster.")
    return whole.labels[supernodes.groups]


def _completed(prepared: Prepared, labels: np.ndarray) -> np.ndarray:
    return assign_rest(labels, prepared.graph.components(), prepared.nodes.geometry)
