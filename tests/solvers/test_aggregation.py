import numpy as np
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs.sparse import SparseGraph
from eigencut.graphs.weighted import Layers
from eigencut.solvers.aggregation import Fit, published_rounds, published_weights, reduced_measure, trust_in


@given(st.integers(0, 10_000), st.integers(2, 5))
def test_the_published_step_solves_its_constrained_problem(seed, count):
    rng = np.random.default_rng(seed)
    present, masses = rng.dirichlet(np.full(count, 30)), rng.uniform(1, 1.2, count)
    fit = Fit(masses / (present**2 @ masses), rng.uniform(0.01, 1, count))

    def energy(weights):
        return weights**2 @ (fit.masses * fit.roughness)

    conditions = {"type": "eq", "fun": lambda v: [v.sum() - 1, v**2 @ fit.masses - 1]}
    weights = published_weights(fit)
    np.testing.assert_allclose(conditions["fun"](weights), 0, atol=1e-6)
    assert weights.min() > 0
    assert energy(weights) <= energy(minimize(energy, present, constraints=conditions, tol=1e-10).x) + 1e-5


def test_a_round_with_every_node_a_landmark_equals_the_dense_round():
    rng = np.random.default_rng(0)
    views = [(half := np.triu(rng.random((30, 30)) ** 8, 1)) + half.T for _ in range(3)]
    scales, weights = np.array([1, 0.5, 3]), np.array([0.5, 0.3, 0.2])
    identity = Coding.of_groups(np.arange(30), 30)
    fit = reduced_measure(Layers([SparseGraph.of_matrix(view) for view in views]), scales, identity, 4)(
        weights
    )

    views = [scale * view for scale, view in zip(scales, views, strict=True)]
    total = np.tensordot(weights**2, views, 1)
    f = scipy.linalg.eigh(np.diag(total.sum(1)) - total, np.diag(total.sum(1)))[1][:, 1:4]
    masses = np.array([view.sum(1) @ np.square(f).mean(1) for view in views])
    np.testing.assert_allclose(fit.masses, masses, rtol=1e-5)
    np.testing.assert_allclose(
        fit.roughness, 1 - [np.sum(f * (v @ f)) / 3 for v in views] / masses, rtol=1e-5
    )


def test_rounds_end_before_one_view_pulls_away_from_the_rest():
    def measure(weights):
        """The first view grows smoother, and the others rougher, as it gains weight."""
        masses = np.array([1, 1.3, 1.3])
        return Fit(masses / (weights**2 @ masses), np.array([0, 1, 1]) * min(0.99, 1.2 * weights[0]))

    assert published_rounds(measure, np.full(3, 1 / 3))[0] < 0.4


def test_only_a_graph_in_many_pieces_is_distrusted():
    def cliques(sizes):
        return SparseGraph.of_matrix(scipy.linalg.block_diag(*(1 - np.eye(size) for size in sizes)))

    assert trust_in(cliques([10] * 3), 3) == trust_in(cliques([50] + [2] * 60), 3) == 1
    assert trust_in(cliques([3] * 60), 3) < 0.25
