import itertools
from threading import get_ident

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, shortest_path
from shapes import communities as planted
from sklearn.metrics import adjusted_rand_score

from eigencut._core.blocks import threads
from eigencut.graphs import coarsen
from eigencut.graphs.coarsen import contract
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition import batches, multilevel
from eigencut.partition.agreement import agreements
from eigencut.partition.hierarchy import Hierarchy
from eigencut.partition.multilevel import _move, _refine, absorbed, communities, merged_down, modularity

seeds, resolutions = st.integers(0, 2**31), st.sampled_from([0.3, 1.0, 4.0])


def dense_modularity(matrix, labels, resolution=1.0):
    degrees = matrix.sum(axis=1)
    expected = resolution * np.outer(degrees, degrees) / degrees.sum()
    return np.sum((matrix - expected) * (labels[:, None] == labels)) / degrees.sum()


def arrays(matrix, labels, seed, resolution):
    graph, order = SparseGraph.of_matrix(matrix), np.random.default_rng(seed).permutation(len(matrix))
    return (
        graph.starts,
        graph.targets,
        graph.weights,
        graph.degrees(),
        labels,
        order,
        resolution / matrix.sum(),
    )


@given(seeds)
def test_modularity_equals_its_dense_formula(seed):
    matrix, labels = reference.random_graph(30, 0.2, seed) + np.eye(30), np.arange(30) % 4
    quality, leak = modularity(SparseGraph.of_matrix(matrix), labels)
    assert quality == pytest.approx(dense_modularity(matrix, labels))
    assert leak == pytest.approx(1 - dense_modularity(matrix, labels, 0))


@given(seeds, resolutions)
def test_local_moves_end_where_no_single_move_gains(seed, resolution):
    matrix, labels = reference.random_graph(16, 0.3, seed) + np.eye(16), np.arange(16, dtype=np.int32)
    for _ in range(20):
        _move(*arrays(matrix, labels, seed, resolution), False, 0)
    reached = dense_modularity(matrix, labels, resolution)
    for node, cluster in itertools.product(range(16), range(17)):
        moved = np.where(np.arange(16) == node, cluster, labels)
        assert dense_modularity(matrix, moved, resolution) < reached + 1e-9


@given(seeds, resolutions)
def test_refined_groups_are_connected_and_lie_inside_clusters(seed, resolution):
    matrix, labels = reference.random_graph(40, 0.15, seed), np.arange(40, dtype=np.int32) % 3
    groups = _refine(*arrays(matrix, labels, seed, resolution))
    assert connected_components(matrix * (groups[:, None] == groups))[0] == len(set(groups))
    assert len(set(zip(groups, labels, strict=True))) == len(set(groups)) < 40
    assert dense_modularity(matrix, groups, resolution) > dense_modularity(matrix, np.arange(40), resolution)


@given(seeds, resolutions, st.booleans())
def test_the_partitioner_never_lowers_the_objective(seed, resolution, keep):
    matrix, rng = reference.random_graph(60, 0.1, seed), np.random.default_rng(seed)
    start = rng.permutation(60) % 5
    labels = communities(SparseGraph.of_matrix(matrix), resolution, rng, start, keep)
    assert dense_modularity(matrix, labels, resolution) > dense_modularity(matrix, start, resolution)
    assert set(labels) == set(range(5 if keep else labels.max() + 1))


@given(seeds)
def test_one_merge_is_the_best_among_linked_pairs(seed):
    matrix, labels = reference.random_graph(24, 0.6, seed), np.arange(24) % 6
    found = merged_down(SparseGraph.of_matrix(matrix), labels, 5, 1.0)
    merges = (np.where(labels == a, b, labels) for a, b in itertools.combinations(range(6), 2))
    assert dense_modularity(matrix, found) == pytest.approx(max(dense_modularity(matrix, x) for x in merges))


def test_small_clusters_join_along_a_path_and_detached_ones_are_left():
    chain = np.diag([1, 3, 1, 1, 0], 1) + np.diag([0, 0, 0, 0, 0, 0.5])
    kept = np.array([True, False, True, False, False, False])
    assert absorbed(SparseGraph.of_matrix(chain + chain.T), np.arange(6), kept).tolist() == [
        0,
        1,
        1,
        1,
        1,
        -1,
    ]


@given(seeds)
def test_agreement_is_the_adjusted_rand_index(seed):
    first, second, sizes = np.random.default_rng(seed).integers(1, 5, (3, 30))
    expected = adjusted_rand_score(np.repeat(first, sizes), np.repeat(second, sizes))
    assert agreements([first], [second], sizes.astype(float))[0, 0] == pytest.approx(expected)


def test_the_hierarchy_runs_from_one_cluster_through_the_planted_ones_at_any_thread_count():
    matrix, truth = planted(12, 250, 0)
    built = []
    for count in (1, 3):
        with threads(count):
            built.append(Hierarchy(SparseGraph.of_matrix(matrix), 128, 0).levels)
    levels = [level.labels for level in built[0]]
    assert not levels[0].any() and levels[-1].max() > 100
    assert max(adjusted_rand_score(truth, labels) for labels in levels) > 0.8  # Not yet refined.
    assert all(np.array_equal(a.labels, b.labels) for a, b in zip(*built, strict=True))


def test_a_hub_takes_many_leaves_in_one_round(monkeypatch):
    star, rounds = np.zeros((513, 513)), []
    star[0, 1:] = star[1:, 0] = 1
    monkeypatch.setattr(multilevel, "contract", lambda *given: rounds.append(get_ident()) or contract(*given))
    assert merged_down(SparseGraph.of_matrix(star), np.arange(513), 2, 1.0).max() == 1
    assert rounds.count(get_ident()) <= 10  # An earlier hierarchy may still be at work on a pool.


@given(seeds)
def test_a_merge_without_a_resolution_takes_the_strongest_link_for_its_size(seed):
    matrix, labels = reference.random_graph(24, 0.6, seed), np.arange(24) % 6
    between = np.eye(6)[labels].T @ matrix @ np.eye(6)[labels]
    strengths = np.triu(between, 1) / np.sqrt(np.outer(between.sum(axis=1), between.sum(axis=1)))
    one, other = np.unravel_index(strengths.argmax(), (6, 6))
    found = merged_down(SparseGraph.of_matrix(matrix), labels, 5, None)
    assert adjusted_rand_score(found, np.where(labels == one, other, labels)) == 1


@given(seeds)
def test_each_grown_group_belongs_to_a_nearest_founder_inside_its_cluster(seed):
    matrix, labels = reference.random_graph(40, 0.15, seed), np.arange(40, dtype=np.int32) % 2
    graph, founders = SparseGraph.of_matrix(matrix), np.arange(5, dtype=np.int32)
    groups = np.r_[founders, np.full(35, -1, np.int32)]
    unreached, queue = np.where(groups < 0, labels, np.int32(-1)), groups.copy()
    multilevel._grow(graph.starts, graph.targets, labels, groups, unreached, queue, 5)
    hops = shortest_path(matrix * (labels[:, None] == labels), unweighted=True, indices=founders)
    assert np.array_equal(groups < 0, np.isinf(hops.min(axis=0)))
    assert np.array_equal(hops[groups, np.arange(40)], hops.min(axis=0))


def test_the_way_for_large_graphs_finds_planted_communities_at_any_thread_count(monkeypatch):
    matrix, truth = planted(6, 700, 0)
    monkeypatch.setattr(multilevel, "LARGE", 10_000)
    monkeypatch.setattr(multilevel, "_CELL", 100)
    monkeypatch.setattr(coarsen, "_BLOCK_EDGES", 5_000)
    found = []
    for count in (1, 3):
        with threads(count):
            found.append(communities(SparseGraph.of_matrix(matrix), 1.0, np.random.default_rng(0)))
    assert np.array_equal(*found) and adjusted_rand_score(truth, found[0]) > 0.98


@given(seeds, resolutions)
def test_in_a_batch_each_node_chooses_its_best_move(seed, resolution):
    matrix, labels = reference.random_graph(16, 0.3, seed) + np.eye(16), np.arange(16, dtype=np.int32) % 5
    *edges, degrees, _, nodes, price = arrays(matrix, labels, seed, resolution)
    volumes, is_held = np.bincount(labels, degrees), np.zeros(16, bool)
    chosen = batches._choices(*edges, degrees, labels, volumes, price, is_held, nodes)
    for node, cluster in zip(nodes, chosen, strict=True):
        moves = {c: np.where(np.arange(16) == node, c, labels) for c in labels[matrix[node] > 0]}
        scores = {c: dense_modularity(matrix, moved, resolution) for c, moved in moves.items()}
        assert scores[cluster] == pytest.approx(max(scores.values()))
        assert not is_held[node] or matrix[node, labels == cluster].sum() > degrees[node] / 2


def test_a_level_is_the_same_whichever_were_found_before_it(monkeypatch):
    monkeypatch.setattr("eigencut.partition.hierarchy._FEW", 50)
    graph = SparseGraph.of_matrix(planted(12, 100, 0)[0])
    levels, lazy = Hierarchy(graph, 128, 0).levels[::-1], Hierarchy(graph, 128, 0)
    number = lazy.first(lambda labels: labels.max() + 1, 7)
    assert levels[number].labels.max() < 6 <= levels[number - 1].labels.max()
    assert np.array_equal(lazy.level(number).labels, levels[number].labels)
    assert np.array_equal(lazy.at(1), next(x.labels for x in levels[::-1] if x.resolution >= 1))
    assert len(lazy._levels) < len(levels) / 2


@given(seeds)
def test_absorbing_goes_round_by_round_along_the_strongest_links(seed):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.integers(1, 4, (30, 30)) * (rng.random((30, 30)) < 0.05), 1)
    matrix, labels, kept = 1.0 * (upper + upper.T), np.arange(30) % 12, np.arange(12) % 5 == 1
    members, names = np.eye(12)[labels], np.where(kept, kept.cumsum() - 1, -1)
    for _ in range(12):
        links = members.T @ matrix @ members @ (names[:, None] == np.arange(kept.sum()))
        names = np.where((names < 0) & links.any(axis=1), links.argmax(axis=1), names)
    assert np.array_equal(absorbed(SparseGraph.of_matrix(matrix), labels, kept), names[labels])
