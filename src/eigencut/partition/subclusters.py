"""Finer levels: the parts of each cluster that last as the resolution grows, or that are peaks of density."""

import numpy as np

from eigencut.graphs.coarsen import contract
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.hierarchy import WINDOW
from eigencut.partition.multilevel import absorbed
from eigencut.partition.prepared import Prepared

#: Chance makes lasting parts of fewer nodes than this.
SMALLEST_PART = 10
_LASTING = 0.8  # The Jaccard index at which a part is found again, at four times the resolution.
_APART = 1.4  # The least ratio between the numbers of clusters of two fine levels.
_PEAKS = 4.0, 2.0, 1.0, 0.7  # Significances, from certain down to just past what noise reaches.
_FLAT = 3.2  # Dimensions.
_FINER = 2  # Times the search's resolution, for rare groups.


def finer(
    prepared: Prepared, labels: np.ndarray, counts: np.ndarray, least: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each node's atom, which no level parts; and nested labels of the atoms, the most telling first.

    `counts` has the rows behind each node, of which a part needs `least`.
    """
    supernodes = prepared.supernodes(_FINER * prepared.resolution_for(int(labels.max()) + 1), 1)
    steps = []
    # In few dimensions even a plain blob has parts that last, so only a valley may divide a cluster.
    if supernodes.density is None or supernodes.dimension > _FLAT:
        levels = [level.labels for level in supernodes.hierarchy.levels]
        steps = list(zip(levels, levels[2 * WINDOW :], strict=False))
    if (density := supernodes.density) is not None:
        peaks = (density.parts(np.flatnonzero(density.significance > least)) for least in _PEAKS)
        steps += [(x, x) for x in peaks]
    atoms = _crossed(supernodes.groups + 1, labels)
    members = np.empty(atoms.max() + 1, np.int64)
    members[atoms] = np.arange(len(atoms))
    # In rows where `least` decides, and in nodes where chance does.
    sizes = np.bincount(atoms), np.bincount(atoms, counts) * SMALLEST_PART / max(least, 1)
    graph, chain, lives = contract(prepared.graph, atoms), [labels[members]], [0]
    for step in steps:
        level, later = (np.append(x + 1, 0)[supernodes.groups[members]] for x in step)
        split = _split(graph, sizes, chain[-1], level, later)
        if split.max() > chain[-1].max():
            chain, lives = [*chain, split], [*lives, 0]
        lives[-1] += 1
    return atoms, _telling(chain, lives)


def _telling(chain: list[np.ndarray], lives: list[int]) -> list[np.ndarray]:
    """Those that last longest and differ in their number. The finest has every rare group, so it is kept."""
    counts, chosen = [level.max() + 1 for level in chain], [0]
    for number in np.argsort(-np.array(lives), kind="stable"):
        if all(abs(np.log(counts[number] / counts[other])) >= np.log(_APART) for other in chosen):
            chosen.append(int(number))
    return [chain[number] for number in dict.fromkeys([*chosen[:2], len(chain) - 1, *chosen[2:]])][1:]


def _split(
    graph: SparseGraph,
    sizes: tuple[np.ndarray, np.ndarray],
    parents: np.ndarray,
    level: np.ndarray,
    later: np.ndarray,
) -> np.ndarray:
    """Each parent's lasting parts, and the rest of it as one. Slivers join their most linked part."""
    parts = _crossed(parents, level)
    owners, sources = np.empty((2, parts.max() + 1), np.int64)
    owners[parts], sources[parts] = parents, level
    if len(owners) == parents.max() + 1:
        return parents
    own, rows = (np.bincount(parts, some) for some in sizes)
    sizeable = (np.minimum(own, rows) >= SMALLEST_PART) & (2 * own > np.bincount(level, sizes[0])[sources])
    lasting = sizeable & (_likeness(parts, _crossed(parents, later), sizes[0]) >= _LASTING)
    if not (lasting & (np.bincount(owners, sizeable)[owners] > 1)).any():
        return parents
    inside = parents[graph.targets] == parents[graph.sources]
    walled = graph.tocsr()
    walled.data *= inside
    walled.eliminate_zeros()
    hosts = absorbed(SparseGraph.of_matrix(walled), parts, sizeable)
    largest, order = np.zeros(parents.max() + 1, np.int64), np.argsort(own * sizeable, kind="stable")
    largest[owners[order]] = order
    hosts = np.where(hosts < 0, largest[parents], np.flatnonzero(sizeable)[hosts])
    return _crossed(parents, np.where(lasting[hosts], hosts + 1, 0))


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A label for each pair of labels that occurs."""
    return np.unique(first.astype(np.int64) * (int(second.max()) + 1) + second, return_inverse=True)[1]


def _likeness(first: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each group's Jaccard index with its best match."""
    both, one, other = (np.bincount(x, sizes)[x] for x in (_crossed(first, second), first, second))
    best = np.zeros(first.max() + 1)
    np.maximum.at(best, first, both / (one + other - both))
    return best
