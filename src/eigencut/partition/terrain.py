"""Make a graph fit to be searched: tame extreme weights, and set detached crumbs aside."""

from dataclasses import dataclass

import numpy as np

from eigencut._core import progress
from eigencut._core.jit import plain
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.solvers.auto import rough_vectors
from eigencut.solvers.base import Options

CRUMB_SHARE = 0.15  # A component below this share of a mean cluster's nodes is a crumb.


@dataclass(frozen=True, eq=False)
class Terrain:
    graph: Graph
    guides: list[np.ndarray]  # Embeddings to cut into pieces: float32 rows at unit length.
    vectors: np.ndarray
    components: np.ndarray
    crumbs: np.ndarray  # Whether each node lies in a crumb.

    @property
    def node_volume(self) -> float:
        return float(self.graph.degrees().mean())


def crumb_nodes(components: np.ndarray, sizes: np.ndarray, n_clusters: int) -> np.ndarray:
    """`sizes` gives the rows behind each node."""
    return (np.bincount(components, sizes) < CRUMB_SHARE * sizes.sum() / n_clusters)[components]


def survey(graph: Graph, nodes: Nodes, vectors: np.ndarray, crumbs: np.ndarray, options: Options) -> Terrain:
    if not isinstance(graph, SparseGraph):
        return Terrain(graph, [_guide(vectors)], vectors, graph.components(), crumbs)
    tamed = graph if options.has_default_graph else tame(graph)
    guides = [_guide(vectors)] if tamed is graph else []
    if not guides or _wasted(vectors, graph.degrees(), crumbs) > 1 / 4:
        # Extra degree with no edge behind it keeps the vectors off crumbs, tails and other thin fringes.
        degrees = tamed.degrees()
        floor = np.where(crumbs, 10 * degrees, 0 if options.has_default_graph else degrees.mean())
        with progress.recording():
            grounded = tamed.with_degrees(np.maximum(degrees, floor))
            guides.insert(0, _guide(rough_vectors(grounded, nodes, vectors.shape[1], options).vectors))
    return Terrain(tamed, guides, vectors, graph.components(), crumbs)


def tame(graph: SparseGraph) -> SparseGraph:
    """Compress weights that span so many decades that each node hangs on one edge, and even out degrees."""
    counts = np.diff(graph.starts)
    linked = counts > 0
    goal = min(8, 0.6 * np.median(counts[linked]))

    def effective_edges(candidate: SparseGraph) -> float:
        shares = candidate.weights / np.repeat(candidate.degrees(), counts)
        return float(np.median(1 / np.add.reduceat(shares**2, graph.starts[:-1][linked])))

    tamed = graph
    if effective_edges(graph) < min(2.5, goal / 2):
        while effective_edges(tamed) < goal:
            tamed = SparseGraph(graph.starts, graph.targets, np.sqrt(tamed.weights))
    strengths = tamed.degrees()[linked] / counts[linked]
    if strengths.max() > 100 * np.quantile(strengths, 0.1):
        tamed = tamed.balanced(steps=10)
    if tamed is not graph:
        progress.finding("The graph's weights span many decades. They were evened out before cutting.")
    return tamed


def _guide(vectors: np.ndarray) -> np.ndarray:
    return plain(unit_rows(vectors), np.float32)


def _wasted(vectors: np.ndarray, degrees: np.ndarray, crumbs: np.ndarray) -> float:
    """The share of the vectors that are spent on crumbs, or on a handful of nodes."""
    squares = np.square(vectors)
    on_crumbs = degrees[crumbs] @ squares[crumbs]
    # With x'Dx = 1, this is the volume over which a vector spreads.
    spread = 1 / (degrees @ np.square(squares, out=squares) + 1e-300)
    narrow = spread < 0.05 * degrees.sum() / vectors.shape[1]
    return float(np.maximum(on_crumbs, narrow).mean())
