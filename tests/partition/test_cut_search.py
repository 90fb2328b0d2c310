import itertools

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from shapes import blobs, communities, topics
from sklearn.datasets import make_circles, make_moons

from eigencut import SpectralClustering
from eigencut.graphs.sparse import SparseGraph
from eigencut.metrics import accuracy
from eigencut.partition.grouping import group_pieces, merge_order
from eigencut.partition.pieces import subdivided
from eigencut.partition.pockets import _sweep
from eigencut.partition.polish import polish, polish_in_groups
from eigencut.partition.separation import _halving_costs

seeds = st.integers(0, 2**31)


@given(seeds, st.sampled_from([1e-3, 2.0]))
def test_grouping_finds_the_best_of_all_partitions(seed, tau):
    weights = reference.random_graph(7, 0.5, seed) + np.eye(7)
    found = group_pieces(weights, np.zeros((7, 7)), 3, tau, np.random.default_rng(seed))
    everything = (np.array([0, *rest]) for rest in itertools.product(range(3), repeat=6))
    best = max(
        reference.cut_objective(weights, labels, tau) for labels in everything if len(set(labels)) == 3
    )
    assert reference.cut_objective(weights, found, tau) == pytest.approx(best)


@given(seeds)
def test_the_first_merge_is_the_best_one(seed):
    weights = reference.random_graph(9, 0.5, seed) + np.eye(9)

    def merged(pair):
        return reference.cut_objective(weights, np.where(np.arange(9) == pair[1], pair[0], np.arange(9)), 1)

    merges = merge_order(weights, np.zeros((9, 9)), 1.0)
    assert merged(merges[0]) == pytest.approx(max(map(merged, itertools.combinations(range(9), 2))))
    assert len(set(merges[:, 1])) == 8


@given(seeds, st.integers(2, 5))
def test_polishing_never_lowers_the_objective_and_keeps_its_sums_right(seed, k):
    matrix, rng = reference.random_graph(80, 0.08, seed), np.random.default_rng(seed)
    graph, start = SparseGraph.of_matrix(matrix), rng.permutation(80) % k
    for labels, (inside, volume) in (polish(graph, start, 1), polish_in_groups(graph, start, [1], rng)):
        objective = reference.cut_objective(matrix, labels, 1)
        assert objective == pytest.approx(np.sum(inside / (volume + 1)))
        assert objective > reference.cut_objective(matrix, start, 1)
        assert len(set(labels)) == k


@given(seeds)
def test_the_sweep_gives_each_prefix_its_conductance(seed):
    matrix, nodes = reference.random_graph(30, 0.2, seed), np.random.default_rng(seed).permutation(30)[:12]
    graph = SparseGraph.of_matrix(matrix)
    expected = [
        1 - matrix[np.ix_(nodes[:s], nodes[:s])].sum() / matrix[nodes[:s]].sum() for s in range(1, 13)
    ]
    np.testing.assert_allclose(
        _sweep(graph.starts, graph.targets, graph.weights, graph.degrees(), nodes), expected
    )


def test_halving_a_chain_costs_one_link_and_a_ring_two():
    chain = np.eye(8, k=1) + np.eye(8, k=-1)
    ring = chain + np.eye(8, k=7) + np.eye(8, k=-7)
    weights = np.block([[chain, np.zeros((8, 8))], [np.zeros((8, 8)), ring]])
    np.testing.assert_allclose(_halving_costs(weights, np.repeat([0, 1], 8)), [1, 2])


def test_subdividing_drops_slivers_but_not_small_whole_parts():
    parts = np.repeat([0, 1, 1, 2], [10, 1, 10, 2])
    assert subdivided(np.repeat([0, 1], [11, 12]), parts, 3).tolist() == [0] * 11 + [1] * 10 + [2] * 2


KNOWN = {
    "topics": (lambda seed: topics(1500, 64, 7, seed), 7),
    "uneven": (lambda seed: blobs([1500, 60, 15], 5, 9, seed), 3),
    "touching": (lambda seed: blobs([300] * 4, 4, 6, seed), 4),
    "rings": (lambda seed: make_circles(600, factor=0.4, noise=0.04, random_state=seed), 2),
    "moons": (lambda seed: make_moons(500, noise=0.04, random_state=seed), 2),
}


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("seed", range(5))
def test_the_number_of_clusters_is_found(name, seed):
    make, k = KNOWN[name]
    points, labels = make(seed)
    model = SpectralClustering("auto", random_state=seed).fit(points)
    assert model.n_clusters_ == k
    assert accuracy(labels, model.labels_) > 0.98
    assert k not in model.report_.runners_up and "Runners-up" in str(model.report_)


@pytest.mark.parametrize(("draw", "shape"), [("standard_normal", (600, 5)), ("random", (500, 2))])
def test_data_without_groups_is_one_cluster(draw, shape):
    """Any one draw may hold a valley by chance."""
    draws = (getattr(np.random.default_rng(seed), draw)(size=shape) for seed in range(12))
    assert sum(SpectralClustering("auto").fit(points).n_clusters_ == 1 for points in draws) >= 9


@pytest.mark.parametrize("k", [1, 4])
def test_the_number_of_communities_is_found(k):
    graph, _ = communities(k, 300, 0, noise=0.2)
    assert SpectralClustering("auto", affinity="precomputed").fit(graph).n_clusters_ == k


@pytest.mark.parametrize("method", ["lll", "exact", "ongr", "lsc", "nystrom", "kasp"])
def test_every_method_can_find_its_k(method):
    points, labels = blobs([150] * 3, 3, 9, 0)
    assert (
        accuracy(labels, SpectralClustering("auto", method=method, n_landmarks=60).fit_predict(points)) == 1
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("k", "gap", "n"), [(3, 10, 3000), (3, 6, 900), (1, 0, 1000)])
def test_valleys_in_one_column(k, gap, n, seed):
    labels = np.arange(n) % k
    values = gap * labels + np.random.default_rng(seed).standard_normal(n)
    assert accuracy(labels, SpectralClustering("auto", random_state=seed).fit_predict(values[:, None])) > 0.98


@pytest.mark.parametrize("direction", [[1, 0], [1, 1, -2]])
def test_valleys_on_any_straight_line(direction):
    labels = np.arange(2000) % 3
    values = 6 * labels + np.random.default_rng(0).standard_normal(2000)
    assert accuracy(labels, SpectralClustering(3).fit_predict(np.outer(values, direction))) > 0.98


def test_a_few_kinds_of_row_are_the_clusters():
    assert SpectralClustering("auto").fit(np.tile(np.eye(4), (100, 1))).n_clusters_ == 4
