"""Orthogonal and nonnegative graph reconstruction (Han, Xiong and Nie)."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.linalg

from eigencut import progress
from eigencut._blocks import each
from eigencut._jit import kernel, plain
from eigencut.errors import check_count, check_positive
from eigencut.landmarks.coding import Coding
from eigencut.parts import Parts, count
from eigencut.prediction import Classifier, Indexed
from eigencut.solvers.anchored import Anchored, AnchorMethod, Factor, StreamedSolution, shares_of
from eigencut.solvers.base import Problem, Solution

_START_ROWS = 10_000  # The starts compete on this many rows.
_SETTLING_STEPS = 12


@dataclass(frozen=True)
class ONGR(AnchorMethod):
    """Minimise ‖W − FG'‖² + λ‖F − G‖² over F'F = I and G ≥ 0, on the anchor graph W.

    F and G are n × k, and a row's label is the largest entry of its row of G, so no k-means follows.
    `landmarks="kmeans"` gives ONGR-K and `landmarks="random"` ONGR-R. The fitted model's
    `objective_history_` has the objective after each step.

    Parameters
    ----------
    coupling : float
        λ, which ties G to F.
    n_starts : int
        Starts to try. The one with the lowest objective is kept.
    max_iter : int
    tol : float
        Stop when a step lowers the objective by less than `tol` for each cluster.
    """

    coupling: float = 0.01
    n_starts: int = 6
    max_iter: int = 200
    tol: float = 1e-5

    name: ClassVar[str] = "ongr"
    labels_itself: ClassVar[bool] = True

    def check(self, n_rows: int, n_landmarks: int) -> None:
        super().check(n_rows, n_landmarks)
        check_positive("coupling", self.coupling, zero=True)
        check_count("n_starts", self.n_starts)
        check_count("max_iter", self.max_iter)
        check_positive("tol", self.tol, zero=True)

    def solve(self, problem: Problem, n_vectors: int) -> Solution:
        anchored = Anchored.of(problem)
        factor = anchored.factor
        eigenvalues, anchor_vectors = factor.eigenpairs(n_vectors)
        solution = anchored.solution(eigenvalues, anchor_vectors)
        with progress.stage("reconstruction"):
            fit = self._best_fit(anchored, anchor_vectors, problem.rng(4))
            labels = factor.stack(fit.state, _labels, like=np.empty(0, np.int32))
            sizes = count(labels, n_vectors)
        progress.choice(f"ONGR took {len(fit.objective)} steps.")
        solution = replace(solution, objective=fit.objective)
        if not sizes.all():
            progress.finding("ONGR left a cluster empty, so the rows were labelled again.")
            return solution
        rule = ReconstructionRule(anchored.anchors, fit.scores, fit.feedback, anchored.n_nearest)
        if isinstance(solution, StreamedSolution):
            sampled = rule.memberships(anchored.nodes).argmax(axis=1)
            return replace(solution, labels=sampled, classifier=rule, row_labels=labels)
        return replace(solution, labels=labels, classifier=rule)

    def _best_fit(self, anchored: Anchored, anchor_vectors: np.ndarray, rng: np.random.Generator) -> "Fit":
        nodes = anchored.nodes
        whole = len(nodes) <= 2 * _START_ROWS and not anchored.streamed
        few = nodes if whole else nodes[rng.choice(len(nodes), min(len(nodes), _START_ROWS), replace=False)]
        factor = anchored.factor if whole else Factor.of_coding(few)
        starts = [anchor_vectors @ x for x in rotations(few.lift(anchor_vectors), self.n_starts, rng)]
        factor.inverse_loads  # noqa: B018  (found once, before the threads share it)
        best = min(each(lambda x: self.alternate(factor, x), starts), key=lambda fit: fit.objective[-1])
        return best if whole else self.alternate(anchored.factor, best.scores)

    def alternate(self, factor: Factor, start: np.ndarray) -> "Fit":
        """Alternate from G = max(0, P `start`), in one pass over the rows a step.

        With H = WG + λG, the best F is H (H'H)^(-1/2), and the best G is then max(0, WF + λF) / (1 + λ).
        Both need only the sums P'G and G'G, so F is never formed: the new G is max(0, P A + G B).
        """
        coupling, (m, k) = self.coupling, start.shape
        gram, inverse_loads = factor.gram, factor.inverse_loads
        entries = gram.tocoo()
        graph_norm = entries.data**2 @ (inverse_loads[entries.row, 0] * inverse_loads[entries.col, 0])
        state = factor.shares.map(_begin, start)
        sums, history = state.sum(_sums), list[float]()
        for _ in range(self.max_iter):
            restricted, products = sums[:m], sums[m:]  # P'G and G'G
            spread = inverse_loads * restricted  # WG = P spread
            returned = gram @ spread + coupling * restricted  # P'H
            whitening = inverse_root(
                spread.T @ returned + coupling * (restricted.T @ spread + coupling * products)
            )
            scores = (inverse_loads * returned + coupling * spread) @ whitening / (1 + coupling)
            feedback = coupling**2 / (1 + coupling) * whitening
            state = state.map(_step, scores, feedback)
            sums = state.sum(_sums)
            history.append(graph_norm + coupling * k - (1 + coupling) * np.trace(sums[m:]))
            if self.settled(history, k):
                break
        return Fit(state, scores, feedback, np.array(history))

    def settled(self, history: list[float], n_clusters: int) -> bool:
        return len(history) > 1 and history[-2] - history[-1] <= self.tol * n_clusters


class Fit(NamedTuple):
    state: Parts  # Of _State.
    scores: np.ndarray  # A, m × k
    feedback: np.ndarray  # B, k × k
    objective: np.ndarray


@dataclass(frozen=True, eq=False)
class ReconstructionRule(Indexed, Classifier):
    """A new point's row of G is the fixed point of ONGR's own step, g = max(0, p A + g B)."""

    scores: np.ndarray
    feedback: np.ndarray
    n_nearest: int

    def memberships(self, shares: Coding) -> np.ndarray:
        """Rows of G before they are clipped at zero."""
        rows = direct = shares.lift(self.scores)
        for _ in range(_SETTLING_STEPS if np.abs(self.feedback).max() > 1e-2 else 1):
            rows = direct + np.maximum(rows, 0) @ self.feedback
        return rows

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        rows = self.memberships(shares_of(points, self.index, self.n_nearest))
        clipped = np.where(
            rows.max(axis=1, keepdims=True) > 0, np.maximum(rows, 0), rows == rows.max(axis=1, keepdims=True)
        )
        return clipped / clipped.sum(axis=1, keepdims=True)


def rotations(vectors: np.ndarray, n_starts: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Rotations R that bring `vectors` @ R near the positive axes, whatever the vectors' signs.

    Pivoted QR picks one row for each axis. Starts after the first weigh the rows at random.
    """
    lengths = np.linalg.norm(vectors, axis=1)
    directions = vectors / np.maximum(lengths, 1e-300)[:, None]
    found = []
    for start in range(n_starts):
        weights = lengths if start == 0 else rng.random(len(vectors)) ** 4
        pivots = scipy.linalg.qr((directions * weights[:, None]).T, mode="r", pivoting=True)[1]
        left, _, right = np.linalg.svd(directions[pivots[: vectors.shape[1]]].T, full_matrices=False)
        found.append(left @ right)
    return found


def inverse_root(products: np.ndarray) -> np.ndarray:
    """(H'H)^(-1/2), given H'H. Directions that H does not span get 0."""
    values, axes = np.linalg.eigh((products + products.T) / 2)
    kept = values > 1e-12 * values[-1]
    return (axes[:, kept] / np.sqrt(values[kept])) @ axes[:, kept].T


class _State(NamedTuple):
    shares: Coding
    memberships: np.ndarray  # G
    labels: np.ndarray
    sums: np.ndarray  # P'G above G'G


def _begin(shares: Coding, scores: np.ndarray) -> _State:
    k = scores.shape[1]
    return _advanced(shares, np.zeros((len(shares), k)), scores)


def _step(state: _State, scores: np.ndarray, feedback: np.ndarray) -> _State:
    return _advanced(state.shares, state.memberships @ feedback, scores)


def _advanced(shares: Coding, rows: np.ndarray, scores: np.ndarray) -> _State:
    labels, restricted = _clip_and_restrict(plain(shares.indices), plain(shares.weights), plain(scores), rows)
    return _State(shares, rows, labels, np.vstack([restricted, rows.T @ rows]))


def _sums(state: _State) -> np.ndarray:
    return state.sums


def _labels(state: _State) -> np.ndarray:
    return state.labels


@kernel
def _clip_and_restrict(
    indices: np.ndarray, weights: np.ndarray, scores: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace `rows` by G = max(0, rows + P scores). Returns each row's largest place, and P'G."""
    k = rows.shape[1]
    labels, restricted = np.zeros(len(rows), np.int32), np.zeros(scores.shape)
    for i in range(len(rows)):
        for a in range(indices.shape[1]):
            anchor, weight = np.uint32(indices[i, a]), np.float64(weights[i, a])
            for c in range(k):
                rows[i, c] += weight * scores[anchor, c]
        largest = -np.inf
        for c in range(k):
            labels[i] = c if rows[i, c] > largest else labels[i]
            largest = max(largest, rows[i, c])
            rows[i, c] = max(rows[i, c], 0.0)
        for a in range(indices.shape[1]):
            anchor, weight = np.uint32(indices[i, a]), np.float64(weights[i, a])
            for c in range(k):
                restricted[anchor, c] += weight * rows[i, c]
    return labels, restricted
