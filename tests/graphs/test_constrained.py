import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigencut.data.pairs import Pairs
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs import constrained
from eigencut.graphs.constrained import SOFTNESS, ConstrainedGraph, constrain, correction
from eigencut.graphs.sparse import SparseGraph
from eigencut.graphs.weighted import Layers, WeightedSum

N = 40
seeds = st.integers(0, 10_000)


def random_case(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(N, 2))
    weights = np.exp(-np.square(points[:, None] - points).sum(axis=2))
    weights[(weights < 0.3) & (np.abs(np.subtract.outer(range(N), range(N))) != 1)] = 0
    np.fill_diagonal(weights, 0)
    weights[weights > 0] += 0.01
    # Few enough rows that the pairs form chains and cycles.
    ends = np.transpose(np.triu_indices(12, 1))[rng.choice(66, 10, replace=False)]
    return weights, Pairs(ends[:5], ends[5:])


def published(weights, pairs):
    """(W⁻¹ + H E⁻¹ H')⁻¹ with dense inverses, less the self-affinities that it was given."""
    nodes = pairs.rows()
    selves = np.full(N, np.pi)  # The other nodes' do not matter.
    selves[nodes] = weights[nodes].max(axis=1) + weights[np.ix_(nodes, nodes)].sum(axis=1)
    precision = np.linalg.inv(weights + np.diag(selves))
    for ends, sign in zip(pairs, (-1, 1), strict=True):
        for i, j in ends:
            column = np.eye(N)[i] + sign * np.eye(N)[j]
            precision += np.outer(column, column) / (SOFTNESS * (selves[i] + selves[j]) / 2)
    return np.linalg.inv(precision) - np.diag(selves)


def unstored(weights):
    return WeightedSum(Layers([SparseGraph.of_matrix(weights)]), np.ones(1))


def dense(graph):
    return graph.matmat(np.eye(graph.n_nodes))


def assert_acts_as(graph, matrix, atol):
    rng = np.random.default_rng(0)
    coding = Coding(rng.integers(7, size=(N, 3), dtype=np.int32), rng.random((N, 3), np.float32), 7)
    basis, degrees = coding.tocsr().toarray(), np.diag(matrix.sum(axis=1))
    reduced = graph.reduce(coding)
    for found, expected in [
        (dense(graph), matrix),
        (graph.degrees(), degrees.diagonal()),
        (graph.rows(np.array([3, 1])).toarray(), matrix[[3, 1]]),
        (graph.project(coding), basis.T @ matrix @ basis),
        (reduced[0] @ np.eye(7), basis.T @ (degrees - matrix) @ basis),
        (reduced[1], basis.T @ degrees @ basis),
    ]:
        np.testing.assert_allclose(found, expected, atol=atol)


@given(seeds)
def test_the_factored_form_equals_the_dense_formula(seed):
    weights, pairs = random_case(seed)
    base = unstored(weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constrained, "_NEGLIGIBLE", 0)
        assert_acts_as(ConstrainedGraph(base, correction(base, pairs)), published(weights, pairs), 1e-5)


@given(seeds)
def test_a_stored_graph_gives_the_formula_clipped_at_zero(seed):
    weights, pairs = random_case(seed)
    expected = published(weights, pairs)
    np.fill_diagonal(expected, 0)
    assert expected.min() < 0
    graph = constrain(SparseGraph.of_matrix(weights), pairs, two_classes=True)
    np.testing.assert_allclose(graph.tocsr().toarray(), np.maximum(expected, 0), atol=2e-3)


@given(seeds, st.sampled_from([SparseGraph.of_matrix, unstored]), st.booleans(), st.booleans())
def test_no_entry_is_negative_and_no_node_loses_all_its_edges(seed, make, two_classes, cramped):
    weights, pairs = random_case(seed)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_JOINT_NODES": 4, "_COLUMN_ENTRIES": 60, "_STORED_ENTRIES": 500}.items():
            patch.setattr(constrained, name, value if cramped else getattr(constrained, name))
        graph = constrain(make(weights), pairs, two_classes)
    matrix = dense(graph)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-12)
    assert matrix.min() >= 0
    assert graph.degrees().min() > 0


@pytest.mark.parametrize("make", [SparseGraph.of_matrix, unstored])
def test_a_must_link_joins_the_neighbourhoods_whatever_the_unit(make):
    cliques = np.kron(np.eye(2), 1 - np.eye(5))
    pairs = Pairs(np.array([[0, 5], [5, 0], [2, 2]]), np.empty((0, 2), int))
    plain, tiny = (dense(constrain(make(unit * cliques), pairs, False)) / unit for unit in (1, 1e-30))
    assert plain[:5, 5:].min() > (0.08 if make is unstored else 0.4)
    np.testing.assert_allclose(tiny, plain)


def test_cannot_links_leave_the_graph_of_many_classes_alone():
    weights, pairs = random_case(0)
    graph = SparseGraph.of_matrix(weights)
    assert constrain(graph, Pairs(pairs.must[:0], pairs.cannot), two_classes=False) is graph


@pytest.mark.parametrize("make", [SparseGraph.of_matrix, unstored])
def test_pairs_on_isolated_nodes_leave_the_graph_alone(make):
    graph = make(np.pad(1 - np.eye(3), (0, 2)))
    assert constrain(graph, Pairs(np.array([[3, 4]]), np.array([[0, 3]])), two_classes=True) is graph


@pytest.mark.parametrize("make", [SparseGraph.of_matrix, unstored])
def test_a_weighted_sum_equals_the_dense_sum(make):
    first, second, third = (random_case(seed)[0] for seed in range(3))
    graph = Layers([SparseGraph.of_matrix(first), make(second), make(third)]).weighted(np.array([0.3, 2, 0]))
    assert isinstance(graph, SparseGraph) == (make is not unstored)
    assert_acts_as(graph, 0.3 * first + 2 * second, 1e-5)


@pytest.mark.parametrize("make", [SparseGraph.of_matrix, unstored])
def test_a_sum_reuses_the_reduced_layers_only_for_their_own_coding(make):
    first, second = (random_case(seed)[0] for seed in range(2))
    layers, coding = Layers([make(first), make(second)]), Coding.of_groups(np.arange(N) % 7, 7)
    layers.reduce(coding)
    graph, total = layers.weighted(np.array([0.3, 2])), 0.3 * first + 2 * second
    for found, expected in zip(
        graph.reduce(coding), SparseGraph.of_matrix(total).reduce(coding), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-9)
    assert_acts_as(graph, total, 1e-5)


@pytest.mark.parametrize(("factors", "count"), [([1, 0, 0], 3), ([1, 1, 0], 2), ([1, 0, 1], 1)])
def test_the_components_of_a_sum(factors, count):
    layers = [np.kron(np.eye(3), 1 - np.eye(2)), np.zeros((6, 6)), 1 - np.eye(6)]
    layers[1][[1, 2], [2, 1]] = 1
    graph = Layers([SparseGraph.of_matrix(layer) for layer in layers]).weighted(np.array(factors, float))
    assert len(set(graph.components())) == count
