"""Labels from ONGR's reconstruction, on any graph."""

from typing import NamedTuple

import numpy as np

from eigencut._blocks import each
from eigencut.graphs.base import Graph
from eigencut.labeling.base import Labeling
from eigencut.solvers.base import Problem, Solution
from eigencut.solvers.ongr import ONGR, inverse_root, rotations

_START_ROWS = 20_000
_TRIAL_STEPS = 20
_SETTINGS = ONGR(max_iter=30, tol=1e-4)


class Reconstruction(NamedTuple):
    factor: np.ndarray  # F
    scores: np.ndarray  # G before it is clipped at zero
    objective: list[float]  # Without the constant ‖W‖².


def ongr_labels(problem: Problem, solution: Solution, n_clusters: int) -> Labeling:
    """Reconstruct D^(-1/2) W D^(-1/2) as FG', starting from the solution's leading vectors."""
    graph = problem.graph
    vectors = solution.vectors[:, :n_clusters] * np.sqrt(np.maximum(graph.degrees(), 0))[:, None]
    vectors = vectors @ inverse_root(vectors.T @ vectors)
    # The starts are ranked by the objective that they would have if the vectors were exact.
    turns = rotations(vectors[:: -(-len(vectors) // _START_ROWS)], 2 * _SETTINGS.n_starts, problem.rng(4))
    rotation = max(each(lambda turn: _settle(vectors, turn), turns), key=lambda result: result[0])[1]
    return Labeling(reconstruct(graph, vectors @ rotation, _SETTINGS).scores.argmax(axis=1))


def reconstruct(graph: Graph, factor: np.ndarray, settings: ONGR) -> Reconstruction:
    """ONGR's two updates as written, from F = `factor`. Each step takes two products with the graph."""
    coupling, k, history = settings.coupling, factor.shape[1], list[float]()
    while True:
        scores = (graph.normalized_matmat(factor) + coupling * factor) / (1 + coupling)
        memberships = np.maximum(scores, 0)
        history.append(coupling * k - (1 + coupling) * float(np.vdot(memberships, memberships)))
        if settings.settled(history, k) or len(history) >= settings.max_iter:
            return Reconstruction(factor, scores, history)
        image = graph.normalized_matmat(memberships) + coupling * memberships
        factor = image @ inverse_root(image.T @ image)


def _settle(vectors: np.ndarray, rotation: np.ndarray) -> tuple[float, np.ndarray]:
    """The same updates with W = VV', which need no product with the graph. Returns ‖G‖² and F's rotation."""
    few = vectors[:: -(-len(vectors) // _START_ROWS)]
    for _ in range(_TRIAL_STEPS):
        memberships = np.maximum(few @ rotation, 0)
        left, _, right = np.linalg.svd(few.T @ memberships)
        rotation = left @ right
    return float(np.vdot(memberships, memberships)), rotation
