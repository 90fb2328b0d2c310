"""Whether data is more clustered than matched data that has no clusters."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.special import stdtrit

from eigencut._core import progress
from eigencut._core.blocks import each
from eigencut.geometry.base import Geometry
from eigencut.graphs.adaptive import Adaptive, neighbors_for
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.clouds import Draw, along_columns, closest_cloud, normal_scores
from eigencut.partition.density import density_tree
from eigencut.partition.mixture import log_likelihood, pulled_in, silhouette
from eigencut.partition.multilevel import communities, modularity

_SAMPLES = (1_000, 20_000)  # The larger is for clusters too many or too faint to show in the smaller.
_NULL_NODES, _FEWEST_DRAWS, _MOST_DRAWS = 16_000, 6, 16  # Small data is noisier, and its draws are cheaper.
# How far past the null's mean each kind of evidence must be: at least, and for one draw to tell. For points,
# the kinds are the cut, the highest peak, the silhouette, and the likelihood of the values and of their
# ranks, in which small groups do not pass for long tails. A graph has only the cut.
_POINT_GAPS = np.array([[0.12, 0.7, 0.04, 0.05, 0.04], [0.6, 1.5, 0.3, 0.5, np.inf]])
_GRAPH_GAPS = np.array([[0.02], [0.3]])
_NODES_PER_CLUSTER = 100  # In a random graph that stands for a larger one.
_CONFIDENCE = 0.995  # For each kind of evidence.
_HARDER = 3.0  # Deviations of the null's cut, within which the data's is no worse.
_EARLY, _EARLY_CONFIDENCE = 4, 0.9995  # Draws after which overwhelming evidence spares the rest.

Evidence = Callable[[np.random.Generator], list[float]]


def points_are_clustered(geometry: Geometry, resolution: float, rng: np.random.Generator) -> bool:
    def evidence(points: np.ndarray, stream: np.random.Generator) -> list[float]:
        cloud = Geometry(points.astype(np.float32), geometry.space, 1, "random", 0)
        with progress.recording():
            graph, tree = Adaptive(neighbors_for(len(points), None)).build(cloud), density_tree(cloud)
        labels, thrift = _cut(graph, min(resolution, len(points) / 8), stream)
        finer = resolution
        while not labels.any() and finer < len(points):  # One cluster has no silhouette.
            finer *= 2
            labels = communities(graph, finer, stream)
        near, ranked = pulled_in(cloud.points), normal_scores(points, stream)
        fits = (log_likelihood(x, labels) - log_likelihood(x, 0 * labels) for x in (near, ranked))
        return [thrift, 0.0 if tree is None else tree.significance[0], silhouette(near, labels), *fits]

    def beats(points: np.ndarray) -> bool:
        own, draw = evidence(points, rng), along_columns(points, rng)
        if _is_plain(own, evidence(draw(rng), rng), _POINT_GAPS):
            return True

        def outdoes(cloud: Draw) -> bool:
            return _beats(own, lambda stream: evidence(cloud(stream), stream), _POINT_GAPS, len(points), rng)

        # Both must be beaten. Yes/no columns mix best with a round cloud, but cut like the first.
        return outdoes(draw) and ((closest := closest_cloud(points, draw, rng)) is draw or outdoes(closest))

    sizes = sorted({min(size, len(geometry)) for size in _SAMPLES})
    return any(beats(geometry.points[rng.choice(len(geometry), size, replace=False)]) for size in sizes)


def graph_is_clustered(
    graph: SparseGraph, coarse: SparseGraph, resolution: float, rng: np.random.Generator
) -> bool:
    """A random graph cuts about as well at any large size. So it may be smaller, and `coarse` stand in."""
    size = int(min(graph.n_nodes, max(_SAMPLES[-1], _NODES_PER_CLUSTER * resolution)))
    resolution = min(resolution, size / 8)

    def null(stream: np.random.Generator) -> list[float]:
        random = rewired(graph, size, stream)
        return [_cut(random if len(random.targets) else graph, resolution, stream)[1]]

    own = _cut(graph if size == graph.n_nodes else coarse, resolution, rng)[1]
    return _is_plain([own], null(rng), _GRAPH_GAPS) or _beats([own], null, _GRAPH_GAPS, size, rng)


def rewired(graph: SparseGraph, size: int, rng: np.random.Generator) -> SparseGraph:
    """The edges of `size` nodes, with their ends paired at random, so that each keeps its number of them."""
    nodes = rng.choice(graph.n_nodes, size, replace=False, shuffle=False)
    edges, owners = graph.edges_of(nodes), np.repeat(np.arange(size), np.diff(graph.starts)[nodes])
    stubs = rng.permutation(np.flatnonzero(graph.targets[edges] != nodes[owners]))
    stubs = stubs[len(stubs) % 2 :].reshape(2, -1)
    ends, weights = owners[stubs], graph.weights[edges[stubs[0]]]
    matrix = sp.csr_array((weights * (ends[0] != ends[1]), tuple(ends)), shape=(size, size))
    return SparseGraph.of_matrix(matrix + matrix.T)


def _is_plain(own: list[float], chance: list[float], gaps: np.ndarray) -> bool:
    return bool(np.any(own > chance + gaps[1]))


def _beats(
    own: list[float], null: Evidence, gaps: np.ndarray, n_nodes: int, rng: np.random.Generator
) -> bool:
    streams = rng.spawn(int(np.clip(_NULL_NODES // n_nodes, _FEWEST_DRAWS, _MOST_DRAWS)))
    early = list(each(null, streams[:_EARLY]))
    return _exceeds(own, early, gaps[0], _EARLY_CONFIDENCE) or _exceeds(
        own, [*early, *each(null, streams[_EARLY:])], gaps[0], _CONFIDENCE
    )


def _exceeds(own: list[float], chance: list[list[float]], least: np.ndarray, confidence: float) -> bool:
    n = len(chance)
    excess, spread = own - np.mean(chance, axis=0), np.sqrt(1 + 1 / n) * np.std(chance, axis=0, ddof=1)
    needed = np.maximum(least, stdtrit(n - 1, confidence) * spread)
    # A lattice is harder to cut than its null, and the neat tiles into which it falls are no evidence.
    return bool(np.any(excess > needed) and excess[0] > -max(least[0], _HARDER * spread[0]))


def _cut(graph: SparseGraph, resolution: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The best labels, and −log of what they lose: the weight that is cut, and the price of their sizes."""
    labels = communities(graph, resolution, rng)
    quality, leak = modularity(graph, labels)
    return labels, -float(np.log(leak + resolution * (1 - leak - quality)))
