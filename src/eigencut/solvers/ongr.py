"""Orthogonal and nonnegative graph reconstruction (Han, Xiong and Nie)."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.linalg

from eigencut._core import progress
from eigencut._core.blocks import each
from eigencut._core.errors import check_count, check_positive
from eigencut._core.jit import kernel, plain
from eigencut._core.parts import Parts, count, kept
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Classifier, Indexed
from eigencut.geometry.space import unit_rows
from eigencut.graphs.base import Graph
from eigencut.solvers.anchored import Anchored, AnchorMethod, Factor, shares_of
from eigencut.solvers.base import Embedding, Options

_REHEARSAL_ROWS = 40  # For each anchor.
_ROTATION_STEPS = 20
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
    spare : float
        F starts as the most nearly non-negative rotation of Z's leading (1 + `spare`) k left singular
        vectors. 0 is the paper's span, in which one class is often split while two others share a vector.
    max_iter : int
    tol : float
        Stop when a step lowers the objective by less than `tol` for each cluster.

    References
    ----------
    Han, Xiong and Nie, IJCAI 2017.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import ONGR, SpectralClustering, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2, method=ONGR(coupling=0.1), n_landmarks=40)
    >>> metrics.accuracy(y, model.fit_predict(X))
    1.0
    """

    coupling: float = 0.01
    spare: float = 0.3
    max_iter: int = 200
    tol: float = 2e-5

    name: ClassVar[str] = "ongr"
    labels_itself: ClassVar[bool] = True

    def check(self, n_rows: int, n_landmarks: int) -> None:
        super().check(n_rows, n_landmarks)
        check_positive("coupling", self.coupling, zero=True)
        check_positive("spare", self.spare, zero=True)
        check_count("max_iter", self.max_iter)
        check_positive("tol", self.tol, zero=True)

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        anchored = Anchored.of(nodes, options)
        factor = anchored.factor
        eigenvalues, vectors = factor.eigenpairs(n_vectors + round(self.spare * n_vectors))
        embedding = anchored.embedding(eigenvalues[:n_vectors], plain(vectors[:, :n_vectors]))
        with progress.stage("reconstruction"):
            rng, m = options.rng(4), len(vectors)
            rows = rng.permutation(len(anchored.nodes))[: _REHEARSAL_ROWS * m]
            # The anchors' own rows stand for any cluster too small for the sample.
            few = np.r_[anchored.nodes[rows[: 2 * m]].lift(vectors), vectors[factor.loads > 0]]
            start = vectors @ positive_rotation(few, n_vectors, options.n_init, rng)
            if sum(factor.sizes) > 2 * len(rows):  # Most steps need only a sample.
                start = self.alternate(Factor.of_coding(anchored.nodes[rows]), start).scores
            fit = self.alternate(factor, start)
            like = np.empty(0, np.int32)
            labels = kept(fit.state.stack(_labels, fit.scores, fit.feedback, sizes=factor.sizes, like=like))
            sizes = count(labels, n_vectors)
        progress.choice(f"ONGR took {len(fit.objective)} steps.")
        embedding = replace(embedding, objective=fit.objective)
        if not sizes.all():
            progress.finding("ONGR left a cluster empty, so the rows were labelled again.")
            return embedding
        rule = ReconstructionRule(anchored.anchors, fit.scores, fit.feedback, anchored.n_nearest)
        if anchored.streamed:
            sampled = rule.memberships(anchored.nodes).argmax(axis=1)
            return replace(embedding, labels=sampled, classifier=rule, row_labels=labels)
        return replace(embedding, labels=labels, classifier=rule)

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
        sums, history = state.sum(attrgetter("sums")), list[float]()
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
            sums = state.sum(attrgetter("sums"))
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


def positive_rotation(
    vectors: np.ndarray, n_axes: int, n_starts: int, rng: np.random.Generator
) -> np.ndarray:
    """Orthonormal columns R that bring the rows of `vectors`, at unit length, nearest to being non-negative.

    Pivoted QR picks one row for each axis, so the vectors' signs do not matter. ONGR's own two updates then
    settle R, as if all the vectors had one eigenvalue. Starts after the first weigh the rows at random.
    """
    rows = unit_rows(vectors)

    def settle(weights: np.ndarray) -> tuple[float, np.ndarray]:
        pivots = scipy.linalg.qr((rows * weights[:, None]).T, mode="r", pivoting=True)[1]
        rotation, size = polar(rows[pivots[:n_axes]].T), 0.0
        for _ in range(_ROTATION_STEPS):
            clipped = np.maximum(rows @ rotation, 0)
            rotation, before, size = polar(rows.T @ clipped), size, float(np.vdot(clipped, clipped))
            if size < before * (1 + 1e-4):
                break
        return size, rotation

    starts = [np.linalg.norm(vectors, axis=1), *rng.random((n_starts - 1, len(rows))) ** 4]
    return max(each(settle, starts), key=lambda result: result[0])[1]


def polar(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix.astype(np.float64), full_matrices=False)
    return left @ right


def inverse_root(products: np.ndarray) -> np.ndarray:
    """(H'H)^(-1/2), given H'H. Directions that H does not span get 0."""
    values, axes = np.linalg.eigh((products + products.T) / 2)
    spanned = values > 1e-12 * values[-1]
    return (axes[:, spanned] / np.sqrt(values[spanned])) @ axes[:, spanned].T


class _State(NamedTuple):
    shares: Coding
    memberships: np.ndarray  # G', k × rows
    sums: np.ndarray  # P'G above G'G


def _begin(shares: Coding, scores: np.ndarray) -> _State:
    return _advanced(shares, np.zeros((scores.shape[1], len(shares))), scores)


def _step(state: _State, scores: np.ndarray, feedback: np.ndarray) -> _State:
    return _advanced(state.shares, feedback.T @ state.memberships, scores)


def _advanced(shares: Coding, columns: np.ndarray, scores: np.ndarray) -> _State:
    restricted = _clip_and_restrict(plain(shares.indices), plain(shares.weights), plain(scores.T), columns)
    return _State(shares, columns, np.vstack([restricted.T, columns @ columns.T]))


def _labels(state: _State, scores: np.ndarray, feedback: np.ndarray) -> np.ndarray:
    """The largest entry of each row of G, taken before clipping so that a row of zeros has one too."""
    return (state.shares.lift(scores) + state.memberships.T @ feedback).argmax(axis=1)


@kernel
def _clip_and_restrict(
    indices: np.ndarray, weights: np.ndarray, scores: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Replace `columns` by G' = max(0, columns + scores P'), and return G'P.

    Four clusters share a pass, with their sums in registers. The last pass repeats a cluster to make four.
    """
    k, width = len(columns), indices.shape[1]
    restricted = np.zeros((k + 3, scores.shape[1]))
    for first in range(0, k, 4):
        a, b, c, d = first, min(first + 1, k - 1), min(first + 2, k - 1), min(first + 3, k - 1)
        for i in range(len(indices)):
            p, q, r, s = columns[a, i], columns[b, i], columns[c, i], columns[d, i]
            for rank in range(width):
                anchor, weight = np.uint32(indices[i, rank]), np.float64(weights[i, rank])
                p, q = p + weight * scores[a, anchor], q + weight * scores[b, anchor]
                r, s = r + weight * scores[c, anchor], s + weight * scores[d, anchor]
            p, q, r, s = 0.5 * (p + abs(p)), 0.5 * (q + abs(q)), 0.5 * (r + abs(r)), 0.5 * (s + abs(s))
            columns[a, i], columns[b, i], columns[c, i], columns[d, i] = p, q, r, s
            for rank in range(width):
                anchor, weight = np.uint32(indices[i, rank]), np.float64(weights[i, rank])
                restricted[first, anchor] += weight * p
                restricted[first + 1, anchor] += weight * q
                restricted[first + 2, anchor] += weight * r
                restricted[first + 3, anchor] += weight * s
    return restricted[:k]
