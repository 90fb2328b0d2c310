import numpy as np
import pytest
import reference
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from reference import dense, geometry_of
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from eigencut import graphs
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs import kernels, precomputed
from eigencut.graphs.adaptive import Adaptive
from eigencut.graphs.coarsen import aggregate, contract, diffused_coding
from eigencut.graphs.entropic import entropic_weights
from eigencut.graphs.neighbors import Connectivity
from eigencut.graphs.precomputed import affinity_graph, distance_graph
from eigencut.graphs.sparse import SparseGraph

POINTS = np.random.default_rng(0).standard_normal((120, 4))
INDICES, SQUARES = reference.neighbors(POINTS, 12)


def anchor_matrix():
    squares = cdist(POINTS, geometry_of(POINTS).landmarks, "sqeuclidean")
    shares = np.maximum(np.sort(squares, axis=1)[:, 5:6] - squares, 0)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares / shares.sum(axis=0) @ shares.T


def adaptive_matrix():
    common = 0.7 * SQUARES[:, :1]
    weights = np.exp(-4 * (SQUARES - common) / (SQUARES[:, -1:] - common))
    matrix = reference.symmetric(INDICES, weights * np.minimum(SQUARES[INDICES, -1] / SQUARES, 1))
    for _ in range(3):
        matrix /= np.sqrt(np.outer(matrix.sum(axis=1), matrix.sum(axis=1)))
    logs = -np.log(np.log(SQUARES[:, -1:] / SQUARES[:, :-1]).mean(axis=1) + 1e-3)
    logs = np.linalg.matrix_power(matrix / matrix.sum(axis=1, keepdims=True), 3) @ logs
    factors = np.exp(logs - np.median(logs)) ** 0.25
    return matrix * np.outer(factors, factors)


def neighbor_matrix(width):
    return lambda: reference.symmetric(INDICES, np.exp(-SQUARES / width))


def connectivity_matrix():
    matrix = kneighbors_graph(POINTS, 10, include_self=True).toarray() - np.eye(120)
    return (matrix + matrix.T) / 2


def laplace(a, b):
    return np.exp(-np.abs(a - b).sum())


CASES = {
    "gaussian": (graphs.Neighbors(12, 0.8), neighbor_matrix(2 * 0.8**2)),
    "auto sigma": (graphs.Neighbors(12), neighbor_matrix(2 * np.median(SQUARES[:, -1]))),
    "self-tuning": (
        graphs.Neighbors(12, "self_tuning"),
        neighbor_matrix(np.sqrt(SQUARES[:, 6:7] * SQUARES[INDICES, 6])),
    ),
    "entropic": (graphs.Entropic(4), lambda: reference.symmetric(INDICES, reference.entropic(SQUARES, 4))),
    "anchors": (graphs.Anchors(5), anchor_matrix),
    "adaptive": (Adaptive(), adaptive_matrix),
    "connectivity": (Connectivity(10), connectivity_matrix),
    "rbf": (kernels.Kernel("rbf", 0.3), lambda: np.exp(-0.3 * cdist(POINTS, POINTS) ** 2) - np.eye(120)),
    "function": (kernels.Kernel(laplace), lambda: np.exp(-cdist(POINTS, POINTS, "cityblock")) - np.eye(120)),
}


@pytest.mark.parametrize("name", [*CASES, "rbf unstored"])
def test_every_graph_keeps_the_operator_contract(name, monkeypatch):
    monkeypatch.setattr(kernels, "STORED_ROWS", 0 if "unstored" in name else 3000)
    affinity, formula = CASES[name.removesuffix(" unstored")]
    geometry, matrix = geometry_of(POINTS), formula()
    graph, coding = affinity.build(geometry), geometry.linear_coding(5, 0.03)
    basis = coding.tocsr().toarray()
    np.testing.assert_allclose(dense(graph), matrix, atol=1e-5)
    np.testing.assert_allclose(graph.degrees(), matrix.sum(axis=1), atol=1e-4)
    np.testing.assert_allclose(graph.project(coding), basis.T @ matrix @ basis, atol=1e-3)
    assert graph.matmat(POINTS.astype(np.float32)).dtype == np.float32


@given(st.integers(0, 2**31), st.floats(1.5, 15), st.integers(-12, 12))
def test_entropic_rows_have_their_perplexity_at_any_scale(seed, perplexity, decade):
    squares = np.sort(np.random.default_rng(seed).lognormal(0, 2, (20, 45)), axis=1) * 10.0**decade
    weights = entropic_weights(squares.astype(np.float32), perplexity)
    np.testing.assert_allclose(
        np.exp(-np.sum(weights * np.log(weights + 1e-300), axis=1)), perplexity, rtol=1e-4
    )


def test_entropic_ties_share_equally():
    np.testing.assert_array_equal(
        entropic_weights(np.float32([[1, 1, 1, 1, 2, 3]]), 2), [[0.25] * 4 + [0, 0]]
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_precomputed_distances_give_the_neighbour_graph(form):
    np.testing.assert_allclose(dense(distance_graph(form(cdist(POINTS, POINTS)), 10)), connectivity_matrix())


@given(st.integers(0, 2**31), st.integers(3, 20))
def test_coarsening_keeps_components_apart_and_weights_whole(seed, count):
    matrix = sp.block_diag([reference.random_graph(size, 0.1, seed) for size in (50, 30)]).toarray()
    graph = SparseGraph.of_matrix(matrix)
    groups = aggregate(graph, count, np.random.default_rng(seed))
    members = np.eye(groups.max() + 1)[groups]
    assert groups.max() + 1 == count
    assert not set(groups[:50]) & set(groups[50:])
    np.testing.assert_allclose(dense(contract(graph, groups)), members.T @ matrix @ members, atol=1e-12)
    walked = 0.25 * members + 0.75 * matrix @ members / matrix.sum(axis=1)[:, None]
    np.testing.assert_allclose(diffused_coding(graph, groups, count, 1).tocsr().toarray(), walked, atol=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 3), st.booleans(), st.booleans())
def test_graphs_of_many_edges_a_node(seed, n_groups, bridged, with_isolated):
    rng = np.random.default_rng(seed)
    groups = np.arange(150 * n_groups) % n_groups
    half = np.triu(rng.random((len(groups),) * 2) * (groups[:, None] == groups), 1)
    half[5, -1] = bridged
    matrix = np.pad(half + half.T, (0, int(with_isolated)))
    graph = SparseGraph.of_matrix(matrix)
    count, components = connected_components(matrix)
    assert len(set(graph.components())) == count == len(set(zip(graph.components(), components, strict=True)))
    shape = len(matrix), 3
    coding = Coding(rng.integers(40, size=shape, dtype=np.int32), rng.random(shape, np.float32), 40)
    basis = coding.tocsr().toarray()
    np.testing.assert_allclose(graph.project(coding), basis.T @ matrix @ basis, rtol=1e-6)


def test_subnormal_weights_do_not_overflow_when_normalised():
    graph = SparseGraph.of_matrix(np.kron(np.diag([1, 1e-320, 0]), 1 - np.eye(2)))
    assert np.isfinite(np.square(graph.inverse_roots())).all()
    normalized = graph.normalized_matmat(np.eye(6))
    assert normalized[0, 1] == 1 and 0 < normalized[2, 3] <= 1 and not normalized[4:].any()


@given(st.integers(0, 2**31), st.sampled_from([0.01, 0.03, 0.2]))
def test_components_are_scipys(seed, density):
    links = np.triu(np.random.default_rng(seed).random((60, 60)) < density, 1) * 1.0
    found = SparseGraph.of_matrix(links + links.T).components()
    assert np.array_equal(found, connected_components(links, directed=False)[1])


@pytest.mark.filterwarnings("ignore:.*symmetric")
@given(st.integers(0, 2**31), st.sampled_from(["none", "loop", "one way", "swapped"]))
def test_a_precomputed_graph_is_made_symmetric_however_little_it_lacks(seed, flaw):
    matrix = reference.random_graph(20, 0.3, seed)
    i, (j, other, *_) = (i := np.count_nonzero(matrix, axis=1).argmax()), np.flatnonzero(matrix[i])
    if flaw == "swapped":
        matrix[i, [j, other]] = matrix[i, [other, j]]
    elif flaw != "none":
        matrix[i, i if flaw == "loop" else j] += 0.5
    found = affinity_graph(sp.csr_array(matrix)).tocsr().toarray()
    expected = (matrix + matrix.T) * (1 - np.eye(20))
    assert np.allclose(found / found.max(), expected / expected.max())


@pytest.mark.parametrize("block", [3, 100])
def test_only_a_symmetric_graph_without_loops_is_sound_in_any_blocks(block, monkeypatch):
    monkeypatch.setattr(precomputed, "_BLOCK", block)
    matrix = reference.random_graph(20, 0.4, 0)
    lopsided, looped = matrix.copy(), matrix.copy()
    lopsided[0, 19], looped[7, 7] = lopsided[0, 19] + 1, 1
    found = [precomputed._is_sound(SparseGraph.of_matrix(x)) for x in (matrix, lopsided, looped)]
    assert found == [True, False, False]
