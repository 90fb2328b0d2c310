"""How sure each row's cluster is, and how stable each cluster."""

from dataclasses import dataclass, replace

import numpy as np

from eigencut._core import progress
from eigencut.cluster.nodes import distinct_nodes
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.weights import anchor_coding
from eigencut.geometry.neighbors.index import Index, Nearest
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.space import Space
from eigencut.graphs.adaptive import Adaptive, neighbors_for
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.consensus import Opinions, judged
from eigencut.partition.prepared import Prepared, prepare_graph
from eigencut.partition.ranking import Span
from eigencut.partition.search import search
from eigencut.solvers.base import Options

SAMPLE, _PER_CLUSTER = 5_000, 20
VOTERS = 10


@dataclass(frozen=True, eq=False)
class Trust:
    confidence: np.ndarray  # One for each node.
    stability: np.ndarray  # One for each cluster.


def prepared_points(points: np.ndarray, n_clusters: int | None, seed: int) -> Prepared:
    """The default graph of some points, ready to search. Equal ones share a node."""
    space = Space(np.zeros(points.shape[1]), 1.0, None, False)
    nodes = distinct_nodes(Geometry(points - points.mean(axis=0), space, 1, "random", seed), None)
    affinity = Adaptive(neighbors_for(nodes.count, n_clusters))
    return Prepared(affinity.build(nodes.located), nodes, replace(_options(seed), affinity=affinity))


def prepared_links(graph: SparseGraph, seed: int) -> Prepared:
    return prepare_graph(graph, Nodes(graph.n_nodes), None, _options(seed))


def _options(seed: int) -> Options:
    return Options(None, 1, seed, 1, None)


def searched_trust(prepared: Prepared, labels: np.ndarray, whole: np.ndarray) -> Trust:
    """For labels that come with no candidates: a search for as many clusters gives some."""
    nodes, k = prepared.nodes, min(len(whole), prepared.graph.n_nodes)
    with progress.recording():
        opinions = Opinions.of(search(prepared, Span(k, k)))
    points = None if nodes.geometry is None else nodes.geometry.points
    own = labels if nodes.node_to_row is None else labels[nodes.node_to_row]
    confidence, stability = judged(prepared.graph, points, own, opinions, whole)
    return Trust(confidence if nodes.row_to_node is None else confidence[nodes.row_to_node], stability)


def trust_of_points(points: np.ndarray, labels: np.ndarray, whole: np.ndarray) -> Trust:
    """Judged on a sample, from which the other points take their confidence."""
    order = np.random.default_rng(0).permutation(len(points))
    by_cluster, sizes = order[np.argsort(labels[order], kind="stable")], np.bincount(labels)
    ranks = np.arange(len(points)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    some, rest = np.union1d(order[:SAMPLE], by_cluster[ranks < _PER_CLUSTER]), order[SAMPLE:]
    with progress.recording():
        trust = searched_trust(prepared_points(points[some], len(whole), 0), labels[some], whole)
    confidence = np.empty(len(points), np.float32)
    if len(rest):
        nearest = Index(points[some]).query(points[rest], VOTERS + 1)
        confidence[rest] = carried(nearest, labels[rest], labels[some], trust.confidence)
    confidence[some] = trust.confidence
    return replace(trust, confidence=confidence)


def carried(nearest: Nearest, labels: np.ndarray, known: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The neighbours' confidence, as far as their `known` labels are the point's own."""
    voters = anchor_coding(nearest, len(known))
    agreeing = voters.weights * (known[voters.indices] == labels[:, None])
    # The root, since the neighbours' own confidence already falls towards a border.
    shares = np.maximum(agreeing.sum(axis=1), 1e-12)
    return (
        ((agreeing * confidence[voters.indices]).sum(axis=1) / np.sqrt(shares)).clip(0, 1).astype(np.float32)
    )
