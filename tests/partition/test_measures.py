"""The supernodes' sums and the measures made of them, each against a plain version on the rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import cdist
from shapes import blobs, communities
from sklearn.metrics import adjusted_rand_score

from eigencut import SpectralClustering
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition import borders, measures, score
from eigencut.partition.agreement import agreements
from eigencut.partition.density import _borders, _saddles
from eigencut.partition.linkage import _dendrogram, of_graph
from eigencut.partition.measures import Cut
from eigencut.partition.ranking import Span, rank
from eigencut.partition.structure import dips

seeds = st.integers(0, 2**31)


def supernodes_of(points, resolution=16):
    return SpectralClustering(2).fit(points)._state.prepared.supernodes(resolution, 2)


@pytest.fixture(scope="module")
def cut():
    points, labels = blobs([200, 120, 80], 4, 6, 0)
    supernodes = supernodes_of(np.r_[points, points[:50]])
    coarse = np.empty(len(supernodes), np.int32)
    coarse[supernodes.groups] = labels
    assert len(supernodes) < 150
    return Cut(supernodes, coarse)


def rows_of(cut):
    moments = cut.supernodes.points
    nodes = np.repeat(np.arange(len(moments.points)), moments.weights.astype(int))
    return moments.points[nodes].astype(float), cut.supernodes.lifted(cut.labels)[nodes]


def test_the_moments_are_those_of_the_rows(cut):
    (rows, labels), moments = rows_of(cut), cut.supernodes.points
    means = np.array([rows[labels == c].mean(axis=0) for c in range(3)])
    np.testing.assert_allclose(cut.centres, means, atol=1e-5)
    residuals = rows - means[labels]
    pooled = residuals.T @ residuals / len(rows)
    np.testing.assert_allclose(moments.shared_covariance(means, cut.sizes), pooled + moments.floor, atol=1e-4)
    for c, found in enumerate(moments.own_covariances(cut.labels, cut.centres, cut.sizes)):
        own = residuals[labels == c]
        np.testing.assert_allclose(
            found - moments.floor, (own.T @ own + 10 * pooled) / (len(own) + 10), atol=1e-4
        )
    assert measures.explained_variance(cut) == pytest.approx(
        1 - pooled.trace() / rows.var(axis=0).sum(), abs=1e-4
    )


def test_the_silhouette_of_single_rows_uses_root_mean_square_distances():
    points, labels = blobs([30, 20, 10], 3, 5, 0)
    cut = Cut(supernodes_of(points), labels)
    squares = cdist(*[cut.supernodes.points.points] * 2, "sqeuclidean")
    members = labels[:, None] == np.arange(3)
    distances = np.sqrt(squares @ members / (members.sum(axis=0) - members))
    inside, outside = distances[members], np.where(members, np.inf, distances).min(axis=1)
    expected = np.mean((outside - inside) / np.maximum(inside, outside))
    assert measures.mean_width(cut) == pytest.approx(expected, abs=1e-4)


def test_true_groups_are_likelier_and_more_prominent_than_a_halved_one(cut):
    along = cut.supernodes.points.means[:, 3]
    halved = Cut(cut.supernodes, np.where((cut.labels == 0) & (along > np.median(along)), 3, cut.labels))
    joined = Cut(cut.supernodes, np.minimum(cut.labels, 1))
    assert cut.gaussians > max(halved.gaussians, joined.gaussians)
    assert measures.rows_in_peaks(cut) > measures.rows_in_peaks(halved) + 0.1


def test_two_far_groups_in_one_cluster_are_a_missed_peak():
    points, labels = blobs([300] * 3, 2, 12, 0)
    supernodes = supernodes_of(points)
    coarse = np.empty(len(supernodes), np.int32)
    coarse[supernodes.groups] = labels
    apart, joined = (measures.missed_peak(Cut(supernodes, x)) for x in (coarse, np.minimum(coarse, 1)))
    assert joined > apart + 0.3


@pytest.mark.parametrize("change", ["unit", "turn", "negligible columns"])
def test_the_scores_do_not_depend_on_units_axes_or_negligible_columns(change):
    points, rng = blobs([60, 40, 30], 3, 6, 0)[0], np.random.default_rng(0)
    other = {
        "unit": 1e6 * points + 5,
        "turn": points @ np.linalg.qr(rng.normal(size=(3, 3)))[0],
        "negligible columns": np.c_[points, 1e-4 * rng.normal(size=(130, 2))],
    }[change]
    before, after = (rank(supernodes_of(x, 128), Span(1, 130)) for x in (points, other))
    assert np.array_equal(before.best.labels, after.best.labels)
    assert after.scores.max() == pytest.approx(before.scores.max(), abs=0.5)


def test_there_is_a_weight_for_every_measure_and_they_are_few():
    weights = [own for kind, own in score.weights().items() if not kind.startswith("groups")]
    assert set().union(*weights) == set(measures.MEASURES)
    assert sum(np.size(list(own.values())) for own in weights) <= 60


def test_clusters_of_a_row_or_two_are_no_candidates_unless_asked_for():
    supernodes = supernodes_of(blobs([30, 30], 8, 6, 0)[0], 128)
    assert max(len(cut.sizes) for cut in rank(supernodes, Span(1, 60)).pool.cuts) <= 20
    assert len(rank(supernodes, Span(40, 60)).best.sizes) >= 40


@given(seeds)
def test_agreements_among_many_are_adjusted_rand_indices(seed):
    sizes, *labels = np.random.default_rng(seed).integers(1, 5, (4, 30))
    expected = [
        [adjusted_rand_score(np.repeat(a, sizes), np.repeat(b, sizes)) for b in labels] for a in labels
    ]
    np.testing.assert_allclose(agreements(labels, labels, sizes.astype(float)), expected, atol=1e-12)


@given(seeds, st.booleans())
@settings(max_examples=20)
def test_a_weighted_dendrogram_is_scipys_on_repeated_points(seed, ward):
    rng = np.random.default_rng(seed)
    points, sizes = rng.normal(size=(15, 3)), rng.integers(1, 4, 15)
    costs = cdist(points, points) ** 2 / (1 / sizes + 1 / sizes[:, None]) if ward else cdist(points, points)
    tree = _dendrogram(costs.astype(np.float32), sizes, sizes.astype(float), ward)
    plain = linkage(np.repeat(points, sizes, axis=0), "ward" if ward else "average")
    for k in (2, 5, 9):
        assert adjusted_rand_score(np.repeat(tree.cut(k), sizes), cut_tree(plain, k)[:, 0]) == 1


def test_average_linkage_of_a_graph_ends_in_its_communities():
    matrix, labels = communities(4, 30, 0, noise=0.02)
    assert adjusted_rand_score(labels, of_graph(SparseGraph.of_matrix(matrix), np.ones(120)).cut(4)) > 0.9


@given(seeds)
def test_a_saddle_is_the_least_mutual_reachability_on_a_border(seed):
    rng = np.random.default_rng(seed)
    indices, squares = rng.integers(20, size=(20, 4), dtype=np.int32), rng.random((20, 4), np.float32)
    spacing, groups = rng.random(20), rng.permutation(20).astype(np.int32) % 5
    edges, lengths = _borders(
        indices, squares, spacing, np.ones(20), groups, np.argsort(groups).astype(np.int32), 5
    )
    reach = np.maximum(np.maximum(spacing[:, None], spacing[indices]), 1.5 * squares.astype(float))
    ends = np.broadcast_to(groups[:, None], indices.shape), groups[indices]
    expected = {
        (a, b): reach[(ends[0] == a) & (ends[1] == b)].min()
        for a, b in zip(*map(np.ravel, ends), strict=True)
        if a != b
    }
    assert dict(zip(map(tuple, edges), lengths, strict=True)) == pytest.approx(expected)
    order, labels = np.argsort(lengths), np.array([0, 0, 1, 1, 2], np.int32)
    for c, saddle in enumerate(_saddles(edges[order], lengths[order], labels, 3)):
        assert saddle == lengths[(labels[edges] == c).sum(axis=1) == 1].min(initial=lengths.max())


@given(seeds)
def test_a_vote_adds_the_share_of_edges_to_the_gaussians_score(seed):
    rng, matrix = np.random.default_rng(seed), communities(2, 20, seed, degree=6)[0].toarray() + np.eye(40)
    labels, points = rng.integers(4, size=40, dtype=np.int32), rng.random((40, 3), np.float32)
    directions, offsets = rng.random((4, 3), np.float32), rng.random(4)
    shares = matrix @ np.eye(4)[labels] / matrix.sum(axis=1, keepdims=True)
    expected = np.where(shares > 0, shares + points @ directions.T + offsets, -np.inf).argmax(axis=1)
    assert np.array_equal(
        borders._voted(SparseGraph.of_matrix(matrix), labels, points, directions, offsets), expected
    )


def test_only_two_peaks_make_a_dip():
    rng = np.random.default_rng(0)
    two = rng.normal(size=2000) + 4 * (np.arange(2000) % 2)
    values = np.c_[two, rng.normal(size=2000), rng.random(2000), rng.exponential(size=2000)]
    found = dips(values, values > np.median(values, axis=0))
    assert found[0] > 6 and found[1:].max() < 3


def test_isolation_compares_each_clusters_border_with_its_widest_valley(cut):
    density, labels, widths = cut.supernodes.peaks, cut.labels, []
    for c in range(3):
        ends = labels[density.edges] == c
        inside = [
            density.levels[join]
            for join, rows in zip(density.joins, density.smaller, strict=True)
            if ends[join].all() and rows >= 5
        ]
        mean = density.sums[labels == c, 1].sum() / density.sums[labels == c, 0].sum()
        widths.append(density.levels[ends.sum(axis=1) == 1].min() - max([mean, *inside]))
    expected = np.average(np.arcsinh(widths), weights=np.sqrt(cut.sizes))
    assert measures.isolation(cut) == pytest.approx(expected)
