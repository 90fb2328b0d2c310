"""Over-segment a graph, and measure the small graph between the pieces."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.neighbors.centres import lloyd, moved_centres, spread_start
from eigencut.graphs.coarsen import aggregate, contract
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.pockets import find_pockets
from eigencut.partition.polish import polish
from eigencut.partition.separation import SMALLEST_GROUP
from eigencut.partition.terrain import Terrain

BAG = -1
_CRUMB_PIECES = 200


class Pieces(NamedTuple):
    of_node: np.ndarray
    weights: np.ndarray  # Dense, with the weight inside each piece on the diagonal.
    crumbs: np.ndarray  # Whether each piece lies in a crumb.
    components: np.ndarray  # Each piece's component, or BAG.


def embedding_pieces(terrain: Terrain, guide: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """A few k-means steps on a sample of the embedding."""
    rows = terrain.guides[guide % len(terrain.guides)]
    sample = rows[rng.choice(len(rows), min(len(rows), 30 * count), replace=False)]
    centres = moved_centres(sample, spread_start(sample[: 8 * count], count, rng), steps=4)
    return _smoothed(terrain, lloyd(rows, centres, steps=0).labels)


def merged_pieces(terrain: Terrain, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pieces from merging along strong edges: these see cuts that the few eigenvectors do not."""
    assert isinstance(terrain.graph, SparseGraph)
    spare = len(np.unique(terrain.components[terrain.crumbs]))
    return _smoothed(terrain, aggregate(terrain.graph, count + spare, rng))


def with_pockets(terrain: Terrain, of_node: np.ndarray, largest: int) -> np.ndarray:
    """The pieces, with each small group that an eigenvector shows cut out exactly."""
    if not isinstance(terrain.graph, SparseGraph):
        return of_node
    return subdivided(of_node, find_pockets(terrain.graph, terrain.vectors, largest), least=1)


def subdivided(pieces: np.ndarray, parts: np.ndarray, least: float) -> np.ndarray:
    """`pieces` cut along `parts`. A sliver under `least` nodes stays with the rest of its piece."""
    width = int(parts.max()) + 1
    keys = pieces.astype(np.int64) * width + parts
    sizes = np.bincount(keys, minlength=(pieces.max() + 1) * width).reshape(-1, width)
    kept = (sizes >= least) | (2 * sizes > sizes.sum(axis=0))
    names = (
        np.where(kept, np.arange(width), sizes.argmax(axis=1)[:, None])
        + width * np.arange(len(sizes))[:, None]
    )
    return compact(names.ravel()[keys])


def measure(terrain: Terrain, of_node: np.ndarray) -> Pieces:
    """Cut the pieces at components, put the smallest crumbs in one bag, and sum the edges."""
    graph, components = terrain.graph, terrain.components
    if components.any():
        sizes = np.bincount(components[terrain.crumbs], minlength=components.max() + 1)
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        bagged = terrain.crumbs & ((sizes < SMALLEST_GROUP) | (ranks >= _CRUMB_PIECES))[components]
        components = np.where(bagged, BAG, components)
        of_node = np.where(bagged, 0, compact(components - BAG) * (of_node.max() + 1) + of_node + 1)
    of_node = compact(of_node)
    count = int(of_node.max()) + 1
    if isinstance(graph, SparseGraph):
        weights = contract(graph, of_node).tocsr()
    else:
        weights = graph.project(Coding.of_groups(of_node, count))
    weights = weights.toarray() if sp.issparse(weights) else weights
    members = np.empty(count, np.int64)
    members[of_node] = np.arange(len(of_node))
    return Pieces(of_node, (weights + weights.T) / 2, terrain.crumbs[members], components[members])


def compact(names: np.ndarray) -> np.ndarray:
    """Renumber small non-negative integers as 0, 1, … in their order, without a sort."""
    return (np.cumsum(np.bincount(names) > 0) - 1)[names]


def _smoothed(terrain: Terrain, pieces: np.ndarray) -> np.ndarray:
    """Ragged borders would make every cut between pieces look dearer than it is."""
    pieces, graph = compact(pieces), terrain.graph
    if not isinstance(graph, SparseGraph):
        return pieces
    return polish(graph, pieces, 0.03 * graph.degrees().sum() / (pieces.max() + 1), sweeps=2)[0]
