"""Make any labelling obey the pairs, by moving the rows that lose least by it.

Must-links join rows into groups. Giving the groups clusters that differ across every cannot-link is graph
colouring: it is solved exactly for two clusters, and by a greedy pass and a tabu search for more.
"""

import heapq

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut._core import progress
from eigencut.data.pairs import Pairs, links
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition, without_empty

_LEAST_COST = 0.01  # Of moving a row, so that none moves without need.
_PATIENCE = 2_000  # Tabu steps without a new best.
_WEIGHED_GROUPS = 200  # Clashing groups that one tabu step compares.


def enforce_constraints(
    labels: np.ndarray, pairs: Pairs, vectors: np.ndarray, graph: Graph | None, n_clusters: int
) -> np.ndarray:
    """Labels that keep every must-link, and every cannot-link that `n_clusters` leaves room for."""
    if not pairs.broken(labels):
        return labels
    nodes = pairs.rows()
    local = pairs.among(nodes)
    groups = local.groups(len(nodes))
    n_groups = int(groups.max()) + 1
    costs = Coding.of_groups(groups, n_groups).restrict(_costs(labels, nodes, vectors, graph, n_clusters))
    rivals = groups[local.cannot]
    obedient = labels.copy()
    obedient[nodes] = colour(links(rivals[rivals[:, 0] != rivals[:, 1]], n_groups), costs)[groups]
    obedient = _refilled(obedient, pairs, vectors, n_clusters)
    if moved := int(np.sum(obedient != labels)):
        progress.choice(f"Moved {moved:,} row{'s' * (moved > 1)} to another cluster to obey the constraints.")
    if broken := pairs.broken(obedient):
        progress.finding(
            f"{broken:,} of the cannot-link constraints are broken: found no way to keep them all with "
            f"n_clusters={n_clusters}. Ask for more clusters, or check the pairs.",
            warn=True,
        )
    return obedient


def colour(rivals: sp.csr_array, costs: np.ndarray) -> np.ndarray:
    """A cluster for each group, with few rivals together and then a low sum of `costs[group, cluster]`."""
    if costs.shape[1] == 1:
        return np.zeros(len(costs), np.intp)
    colours = _surest_first(rivals, costs)
    return _swap_chains(rivals, costs, _tabu_search(rivals, costs, colours))


def _costs(
    labels: np.ndarray, nodes: np.ndarray, vectors: np.ndarray, graph: Graph | None, n_clusters: int
) -> np.ndarray:
    """What each of `nodes` loses in each cluster: nearness in the embedding, and its share of edges."""
    members, rows = Coding.of_groups(labels, n_clusters), unit_rows(vectors)
    fit = rows[nodes] @ unit_rows(members.restrict(rows)).T
    if isinstance(graph, SparseGraph):
        shares = (graph.rows(nodes) @ members.tocsr()).toarray()
        fit += shares * np.square(graph.inverse_roots()[nodes, None])
    own = np.arange(len(nodes)), labels[nodes]
    costs = np.maximum(fit[own][:, None] - fit, 0) + _LEAST_COST
    costs[own] = 0
    return costs


def _rivals_of(rivals: sp.csr_array, group: int) -> tuple[np.ndarray, np.ndarray]:
    entries = slice(rivals.indptr[group], rivals.indptr[group + 1])
    return rivals.indices[entries], rivals.data[entries]


def _clashes(rivals: sp.csr_array, colours: np.ndarray, n_clusters: int) -> np.ndarray:
    """For each group and cluster, the group's cannot-links into that cluster."""
    return (rivals @ Coding.of_groups(colours, n_clusters).tocsr()).toarray()


def _surest_first(rivals: sp.csr_array, costs: np.ndarray) -> np.ndarray:
    """Settle the group whose second choice is the most costly. One with a single choice left comes first."""
    colours = costs.argmin(axis=1)
    components = connected_components(rivals, directed=False)[1]
    clashing = _clashes(rivals, colours, costs.shape[1])[np.arange(len(costs)), colours] > 0
    waiting = np.isin(components, components[clashing])
    prices, penalty = costs.copy(), 2 * costs.max() + 1

    def entries(groups: np.ndarray) -> list[tuple[float, int]]:
        best, second = np.partition(prices[groups], 1, axis=1)[:, :2].T
        return list(zip((best - second).tolist(), groups.tolist(), strict=True))

    queue = sorted(entries(np.flatnonzero(waiting)))
    while queue:
        group = heapq.heappop(queue)[1]
        if waiting[group]:
            waiting[group], colours[group] = False, prices[group].argmin()
            others, counts = _rivals_of(rivals, group)
            prices[others, colours[group]] += penalty * counts
            for entry in entries(others[waiting[others]]):
                heapq.heappush(queue, entry)
    return colours


def _tabu_search(rivals: sp.csr_array, costs: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Move clashing groups one at a time, never straight back (Hertz and de Werra's Tabucol)."""
    clashes, banned_until = _clashes(rivals, colours, costs.shape[1]), np.zeros(costs.shape, np.int64)
    own = clashes[np.arange(len(costs)), colours]
    tie_break, rng = costs / (2 * costs.max() + 1), np.random.default_rng(0)
    total = fewest = own.sum() / 2
    best, step, last_gain = colours.copy(), 0, 0
    while fewest > 0 and step - last_gain < _PATIENCE:
        step += 1
        groups = np.flatnonzero(own)
        groups = groups if len(groups) <= _WEIGHED_GROUPS else rng.choice(groups, _WEIGHED_GROUPS)
        change = clashes[groups] - own[groups, None] + tie_break[groups]
        change[banned_until[groups] > step] += total + rivals.data.max()
        change[np.arange(len(groups)), colours[groups]] = np.inf
        place, new = np.unravel_index(change.argmin(), change.shape)
        group = int(groups[place])
        old, colours[group] = colours[group], new
        banned_until[group, old] = step + 2 + rng.integers(10) + len(groups) * 6 // 10
        others, counts = _rivals_of(rivals, group)
        clashes[others, old] -= counts
        clashes[others, new] += counts
        total += clashes[group, new] - own[group]
        own[others], own[group] = clashes[others, colours[others]], clashes[group, new]
        if total < fewest:
            best, fewest, last_gain = colours.copy(), total, step
    return best


def _swap_chains(rivals: sp.csr_array, costs: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Exchange two clusters along a connected chain of rivals where that is cheaper. It adds no clash."""
    wanted = costs.argmin(axis=1)
    for _ in range(5):
        before = colours.copy()
        for a, b in np.unique(np.sort(np.c_[colours, wanted][colours != wanted], axis=1), axis=0):
            groups = np.flatnonzero((colours == a) | (colours == b))
            chains = connected_components(rivals[groups][:, groups], directed=False)[1]
            swapped = a + b - colours[groups]
            cheaper = np.bincount(chains, costs[groups, swapped] - costs[groups, colours[groups]]) < 0
            colours[groups] = np.where(cheaper[chains], swapped, colours[groups])
        if np.array_equal(colours, before):
            break
    return colours


def _refilled(labels: np.ndarray, pairs: Pairs, vectors: np.ndarray, n_clusters: int) -> np.ndarray:
    """Fill any cluster that the moves emptied, without parting a group."""
    if np.bincount(labels, minlength=n_clusters).all():
        return labels
    groups = pairs.groups(len(labels))
    firsts = np.unique(groups, return_index=True)[1]
    return without_empty(Partition(labels[firsts]), vectors[firsts], n_clusters).labels[groups]
