"""From the landmarks' answer to the exact one."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigencut._core import memory, progress
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.base import Graph
from eigencut.graphs.coarsen import coarsened
from eigencut.graphs.sparse import SparseGraph
from eigencut.solvers.base import Embedding, Method, Options, require_edges
from eigencut.solvers.lll import LLL, graph_coding, reduce
from eigencut.solvers.lobpcg import lobpcg
from eigencut.solvers.reduced import standard_rotation

DENSE_NODES = 400
MAX_PASSES = 300
_CACHED_NODES = 30_000
_FLAT_LANDMARKS, _FLAT_DEGREE = 1000, 10


@dataclass(frozen=True)
class Exact(Method):
    """LOBPCG, started and preconditioned by the reduced problem, down to residuals of `eigen_tol`."""

    name: ClassVar[str] = "exact"
    takes_graphs: ClassVar[bool] = True

    def check(self, n_rows: int, n_landmarks: int) -> None:
        LLL().check(n_rows, n_landmarks)

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        assert graph is not None
        tolerance = options.tolerance or graph.tolerance
        embedding = converge(graph, nodes, n_vectors, options, tolerance, MAX_PASSES)
        assert embedding.residuals is not None
        if embedding.residuals.max() > tolerance:
            progress.finding(
                f"The eigenvectors did not converge: a residual is {embedding.residuals.max():.1e}, "
                f"above eigen_tol = {tolerance:g}. Raise eigen_tol or n_landmarks.",
                warn=True,
            )
        return embedding


def converge(
    graph: Graph, nodes: Nodes, n_vectors: int, options: Options, tolerance: float, max_passes: int
) -> Embedding:
    if graph.n_nodes <= max(DENSE_NODES, 6 * n_vectors):
        return solve_densely(graph, n_vectors)
    memory.require(
        100 * graph.n_nodes * (n_vectors + 3),
        f"Finding {n_vectors:,} eigenvectors of {graph.n_nodes:,} nodes",
        'Ask for fewer clusters, or use method="lll".',
    )
    LLL().check(graph.n_nodes, options.n_landmarks)
    if not isinstance(graph, SparseGraph):
        return refine(graph, LLL().coding(graph, nodes, n_vectors, options), n_vectors, tolerance, max_passes)
    order = None
    if graph.n_nodes > _CACHED_NODES and max_passes > 3:
        graph, order = graph.arranged()
    # Landmarks from features cannot see small components, and stall on them. These follow the edges.
    coding = graph_coding(graph, _coarse_size(graph, options.n_landmarks), options.rng(2), width=4, steps=1)
    embedding = refine(graph, coding, n_vectors, tolerance, max_passes)
    return embedding if order is None else replace(embedding, vectors=embedding.vectors[np.argsort(order)])


def _coarse_size(graph: SparseGraph, n_landmarks: int) -> int:
    """On a nearly planar graph the reduced problem stays sparse, and a finer one saves many passes."""
    if n_landmarks < _FLAT_LANDMARKS or graph.n_nodes <= 40 * n_landmarks:
        return n_landmarks
    coarser = coarsened(graph)[0]
    return coarser.n_nodes if len(coarser.targets) < _FLAT_DEGREE * coarser.n_nodes else n_landmarks


def solve_densely(graph: Graph, n_vectors: int) -> Embedding:
    require_edges(graph)
    with progress.stage("eigenvectors"):
        identity = np.eye(graph.n_nodes)
        laplacian = identity - graph.normalized_matmat(identity)
        # The whole spectrum: LAPACK's drivers for a part of it can fail on many equal eigenvalues.
        values, vectors = (x[..., :n_vectors] for x in np.linalg.eigh(laplacian))
        return _solution(
            graph, values, vectors, np.linalg.norm(laplacian @ vectors - vectors * values, axis=0)
        )


def refine(graph: Graph, coding: Coding, n_vectors: int, tolerance: float, max_passes: int) -> Embedding:
    """Iterate on I − D^(-1/2) W D^(-1/2), from the reduced problem's vectors."""
    reduced = reduce(graph, coding)
    dtype = np.float32 if tolerance >= 1e-3 else np.float64
    roots = np.sqrt(graph.degrees())[:, None]

    def laplacian(values: np.ndarray) -> np.ndarray:
        image = graph.normalized_matmat(values)
        return np.subtract(values, image, out=image)

    def coarse(residual: np.ndarray) -> np.ndarray:
        return (roots * coding.lift(reduced.solve(coding.restrict(roots * residual)))).astype(
            dtype, copy=False
        )

    def additive(residual: np.ndarray) -> np.ndarray:
        return residual + coarse(residual)

    def smoothed(residual: np.ndarray) -> np.ndarray:
        """Jacobi steps around the coarse correction: worth it where a product with W is cheap."""
        step = 0.7 * residual
        step += 0.7 * (residual - laplacian(step))
        step += coarse(residual - laplacian(step))
        for _ in range(2):
            step += 0.7 * (residual - laplacian(step))
        return step

    with progress.stage("eigenvectors"):
        width = n_vectors + max(3, n_vectors // 5)
        start = np.random.default_rng(0).standard_normal((graph.n_nodes, width), dtype)
        lifted = roots * coding.lift(reduced.eigenpairs(width - 1, tolerance=1e-3)[1])
        # One column stays random, to find what no landmark sees.
        start[:, : lifted.shape[1]] = lifted
        precondition = smoothed if isinstance(graph, SparseGraph) else additive
        values, vectors, residuals, passes = lobpcg(
            laplacian, precondition, start, n_vectors, tolerance, max_passes
        )
        progress.choice(
            f"Refined the landmarks' eigenvectors in {passes} pass{'es' * (passes != 1)} over the graph."
        )
        return _solution(graph, values, vectors, residuals)


def _solution(graph: Graph, values: np.ndarray, vectors: np.ndarray, residuals: np.ndarray) -> Embedding:
    vectors = vectors * graph.inverse_roots()[:, None]
    values = np.maximum(values, 0)
    return Embedding(vectors @ standard_rotation(vectors, values, graph.degrees()), values, residuals)
