"""Affinity aggregation (Huang, Chuang and Chen): weights v for W̄ = Σ v_j² W_j, with Σ v_j = 1.

Each round finds the eigenvectors f of W̄, measures α_j = f'D_j f and γ_j = f'L_j f / α_j in every view, and
sets the weights from those. The views are reduced once, with one Z, so a round is an m × m problem.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from eigencut._core import progress
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs.base import Graph
from eigencut.graphs.weighted import Layers
from eigencut.solvers.reduced import ReducedProblem

MAX_ROUNDS = 20
_AGREEMENT_ROUNDS = 4
_SETTLED = 0.02  # The largest change of a weight, relative to an equal share.
_NOISE = 0.3  # Of the best view's agreement.
_MOST_LOST = 0.03  # Of the same, by any view in the published rounds.
_COMPONENTS_PER_CLUSTER = 4


class Fit(NamedTuple):
    """How well the eigenvectors suit each view, averaged over the vectors."""

    masses: np.ndarray  # α
    roughness: np.ndarray  # γ: 0 if no edge joins unlike values, and about 1 for edges at random.

    def agreement(self) -> np.ndarray:
        return np.maximum(1 - self.roughness, 1e-3)


Measure = Callable[[np.ndarray], Fit]


def published_weights(fit: Fit) -> np.ndarray:
    """Minimise Σ v²αγ with Σ v²α = 1 and Σ v = 1: v ∝ 1/(α(γ − t)), for a root t below the least γ."""
    excess = fit.roughness - fit.roughness.min()

    def weights(log_gap: float) -> np.ndarray:
        shares = 1 / (fit.masses * (excess + np.exp(log_gap)))
        return shares / shares.sum()

    def surplus(log_gap: float) -> float:
        return float(np.square(weights(log_gap)) @ fit.masses - 1)

    if surplus(-25) <= 0 or surplus(10) >= 0:  # No such root: take the nearer end.
        return weights(-25 if surplus(-25) <= 0 else 10)
    return weights(scipy.optimize.brentq(surplus, -25, 10))


def agreement_rounds(measure: Measure, trust: np.ndarray, power: float) -> np.ndarray:
    """From equal weights, repeat v ∝ (1 − γ)^power, with a steeper fall for views that hardly agree at all.

    The power must be small, most of all under a sum of graphs. Else the leading view shapes the vectors,
    agrees with them better still, and silences views that see other, equally real, structure.
    """
    weights = trust / trust.sum()
    for _ in range(_AGREEMENT_ROUNDS):
        agreement = measure(weights).agreement()
        relative = agreement / agreement.max()
        shares = trust * relative**power * np.minimum(1, relative / _NOISE)
        before, weights = weights, shares / shares.sum()
        if _settled(before, weights):
            break
    return weights


def published_rounds(measure: Measure, weights: np.ndarray) -> np.ndarray:
    """Repeat the published step until it settles, or one view starts to pull away from the others.

    It needs a start: on views of equal total degree, equal weights are almost the only ones that meet its two
    conditions, so from there it would never lower even a view of pure noise.
    """
    fit = measure(weights)
    least = fit.agreement() - _MOST_LOST * fit.agreement().max()
    for _ in range(MAX_ROUNDS):
        proposed = published_weights(fit)
        if _settled(weights, proposed):
            return proposed
        fit = measure(proposed)
        if (fit.agreement() < least).any():
            break
        weights = proposed
    return weights


def _settled(before: np.ndarray, after: np.ndarray) -> bool:
    return bool(np.abs(after - before).max() * len(after) < _SETTLED)


def trust_in(graph: Graph, n_clusters: int) -> float:
    """Below 1 for a graph in far more components than clusters.

    Any vectors that follow its components suit such a view perfectly, so it would draw in all the weight.
    """
    shares = np.bincount(graph.components(), graph.degrees()) / graph.degrees().sum()
    return min(1.0, _COMPONENTS_PER_CLUSTER * n_clusters * float(shares @ shares))


def reduced_measure(layers: Layers, scales: np.ndarray, coding: Coding, n_vectors: int) -> Measure:
    """One round on the landmarks, for the graphs times `scales`."""
    with progress.stage("reduced problem"):
        layers.reduce(coding)

    def measure(weights: np.ndarray) -> Fit:
        summed = layers.reduced_sum(np.square(weights) * scales)
        vectors = ReducedProblem(*summed).eigenpairs(n_vectors, tolerance=1e-3)[1]
        vectors = vectors[:, 1:] if vectors.shape[1] > 1 else vectors
        forms = np.array(
            [[np.sum(vectors * (matrix @ vectors)) for matrix in view] for view in layers.reduced]
        )
        return _fit_of(*(forms * scales[:, None] / vectors.shape[1]).T)

    return measure


def fit_in(graphs: Sequence[Graph], vectors: np.ndarray) -> Fit:
    """Measure vectors that are given on every node, without the constant one."""
    squares = np.square(vectors, dtype=np.float64).mean(axis=1)
    masses = np.array([graph.degrees() @ squares for graph in graphs])
    inside = np.array([np.sum(vectors * graph.matmat(vectors)) for graph in graphs]) / vectors.shape[1]
    return _fit_of(masses - inside, masses)


def _fit_of(energies: np.ndarray, masses: np.ndarray) -> Fit:
    """From f'L_j f and f'D_j f. A view with no edges where f lives counts as noise."""
    floor = 1e-9 * masses.max()
    return Fit(masses + floor, (np.maximum(energies, 0) + floor) / (masses + floor))
