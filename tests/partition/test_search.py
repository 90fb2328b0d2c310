import itertools
import json
import pickle

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from shapes import blobs, communities

from eigencut import SpectralClustering, load
from eigencut.graphs.sparse import SparseGraph
from eigencut.metrics import accuracy
from eigencut.partition import prepared
from eigencut.partition.annealing import anneal, merge_order
from eigencut.partition.refine import by_walks, refine, refine_multilevel

seeds = st.integers(0, 2**31)


@given(seeds, st.sampled_from([1e-3, 2.0]))
def test_annealing_finds_the_best_of_all_partitions(seed, tau):
    weights = reference.random_graph(7, 0.5, seed) + np.eye(7)
    found = anneal(weights, np.zeros((7, 7)), 3, tau, np.random.default_rng(seed))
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
def test_refining_never_lowers_the_objective_and_keeps_its_sums_right(seed, k):
    matrix, rng = reference.random_graph(80, 0.08, seed), np.random.default_rng(seed)
    graph, start = SparseGraph.of_matrix(matrix), rng.permutation(80) % k
    for labels, (inside, volume) in (refine(graph, start, 1), refine_multilevel(graph, start, [1], rng)):
        objective = reference.cut_objective(matrix, labels, 1)
        assert objective == pytest.approx(np.sum(inside / (volume + 1)))
        assert objective > reference.cut_objective(matrix, start, 1)
        assert len(set(labels)) == k


@pytest.mark.filterwarnings("ignore::eigencut.EigencutWarning")
@pytest.mark.parametrize("seed", range(3))
def test_communities_too_faint_for_local_moves_are_found(seed):
    graph, labels = communities(2, 2000, seed, degree=8, noise=0.4)
    assert accuracy(labels, SpectralClustering(2, affinity="precomputed").fit_predict(graph)) > 0.88


@pytest.mark.parametrize("affinity", ["auto", "nearest_neighbors"])
def test_small_groups_are_kept_rather_than_a_large_one_halved(affinity):
    points, labels = blobs([1500, 60, 15], 6, 12, 0)
    assert accuracy(labels, SpectralClustering(3, affinity=affinity).fit_predict(points)) > 0.995


def test_overlapping_gaussians_get_nearly_the_best_border():
    points, labels = blobs([1500, 1500], 10, 3.5, 0)
    best = accuracy(labels, points[:, 0] < points[:, 1])
    assert accuracy(labels, SpectralClustering(2).fit_predict(points)) > best - 0.01


def test_many_clusters_get_their_eigenvectors_when_they_are_read(tmp_path):
    labels = np.arange(1200) % 60
    rng = np.random.default_rng(0)
    model = SpectralClustering(60).fit(9 * rng.normal(size=(60, 8))[labels] + rng.normal(size=(1200, 8)))
    assert accuracy(labels, model.labels_) > 0.98
    model.save(tmp_path / "model.npz")
    assert model.embedding_.shape == (1200, 77)
    np.testing.assert_array_equal(load(tmp_path / "model.npz").eigenvalues_, model.eigenvalues_)


def test_a_recut_reads_the_same_supernodes(monkeypatch):
    model = SpectralClustering(6).fit(blobs([100] * 4, 6, 8, 0)[0])
    monkeypatch.setattr(prepared, "find_supernodes", None)
    assert model.recut(4).report_.cluster_sizes == [100] * 4
    assert model.recut("auto").n_clusters_ == 4


@pytest.mark.parametrize("seed", range(3))
def test_true_pairs_do_no_harm(seed):
    points, labels = blobs([400, 200, 100, 50], 8, 5, seed)
    ends = np.random.default_rng(seed).choice(750, (60, 2), replace=False)
    same, model = labels[ends[:, 0]] == labels[ends[:, 1]], SpectralClustering(4)
    free = accuracy(labels, model.fit_predict(points))
    assert (
        accuracy(labels, model.fit_predict(points, must_link=ends[same], cannot_link=ends[~same]))
        > free - 0.02
    )


def test_hundreds_of_uneven_clusters_are_found():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(200), np.r_[[400] * 5, rng.integers(12, 40, 195)])
    points = 3 * rng.normal(size=(200, 16))[labels] + rng.normal(size=(len(labels), 16))
    assert accuracy(labels, SpectralClustering(200).fit_predict(points)) > 0.99


@given(seeds)
def test_borders_by_walks_follow_the_dense_transition_matrix(seed):
    weights, labels = reference.random_graph(30, 0.2, seed) + 0.01, np.arange(30) % 3
    found, degrees = by_walks(SparseGraph.of_matrix(weights), labels), weights.sum(axis=1)
    walk = np.linalg.matrix_power(0.3 * np.eye(30) + 0.7 * weights / degrees[:, None], 3)
    for _ in range(8):
        ends, chance = (x @ np.eye(3)[labels] for x in (walk, degrees / degrees.sum()))
        strayed = 1 - np.average(ends[np.arange(30), labels], weights=degrees)
        moved = (ends - chance * min(1, strayed / (1 - chance @ chance))).argmax(axis=1)
        labels = moved if len(set(moved)) == 3 else labels
    assert np.array_equal(found, labels)


def test_a_report_is_plain_data():
    report = SpectralClustering(3).fit(blobs([50] * 3, 4, 8, 0)[0]).report_
    assert json.loads(json.dumps(vars(report))) == vars(pickle.loads(pickle.dumps(report)))
    assert report.residuals == []
    assert (
        max(SpectralClustering(3, eigen_tol=1e-5).fit(blobs([50] * 3, 4, 8, 0)[0]).report_.residuals) < 1e-5
    )


@pytest.mark.parametrize("asked", [3, (2, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_with_too_few_clusters_the_two_farthest_groups_are_not_joined(asked, seed):
    """They are the two smallest, which a balanced cut would join."""
    labels = np.repeat(np.arange(4), [100, 330, 270, 200])
    points = np.random.default_rng(seed).normal(size=(900, 3))
    points[:, 0] += 6.5 * labels
    found = SpectralClustering(asked, random_state=seed).fit_predict(points)
    assert np.bincount(found[labels == 0]).argmax() != np.bincount(found[labels == 3]).argmax()
