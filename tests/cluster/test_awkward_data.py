"""The defaults on dirty and unusual data, five seeds each."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from shapes import blobs, communities, topics
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from eigencut import EigencutWarning, InputError, SpectralClustering, load

pytestmark = [pytest.mark.parametrize("seed", range(5)), pytest.mark.filterwarnings("error")]


def check(data, labels, seed, least=0.95, **settings):
    """Rows past the end of `labels` are not scored."""
    model = SpectralClustering(len(set(labels)), random_state=seed, **settings).fit(data)
    assert adjusted_rand_score(labels, model.labels_[: len(labels)]) >= least
    return model


def check_graph(graph, labels, seed, least=0.95):
    return check(graph, labels, seed, least, affinity="precomputed")


@pytest.mark.parametrize(("scale", "offset"), [(100, 0), (1e-60, 0), (1e60, 0), (1, 1e11)])
def test_units_and_offsets(scale, offset, seed):
    points, labels = blobs([200] * 3, 9, 8, seed)
    check(points * scale + offset, labels, seed)


def test_raw_digits(seed):
    check(*load_digits(return_X_y=True), seed, 0.75)


def test_rings(seed):
    check(*make_circles(600, factor=0.4, noise=0.04, random_state=seed), seed)


def test_many_rows(seed):
    check(*make_moons(60_000, noise=0.06, random_state=seed), seed)


def test_embeddings(seed):
    check(*topics(20_000, 64, 10, seed), seed)


def test_large_sparse_graph(seed):
    check_graph(*communities(4, 5000, seed, noise=0.2), seed)


def test_new_rows(seed):
    points, labels = make_moons(1200, noise=0.05, random_state=seed)
    assert (
        adjusted_rand_score(labels[900:], check(points[:900], labels[:900], seed).predict(points[900:]))
        > 0.95
    )


def test_as_many_components_as_clusters(seed):
    check_graph(*communities(12, 80, seed, degree=14, noise=0), seed, 0.99)


@pytest.mark.parametrize("n_pairs", [5, 200])
def test_detached_pairs(n_pairs, seed):
    graph, labels = communities(3, 300, seed)
    with pytest.warns(EigencutWarning, match="component"):
        check_graph(sp.block_diag([graph, sp.kron(sp.eye(n_pairs), 1 - np.eye(2))]), labels, seed)


@pytest.mark.parametrize("count", [20, 3000])
def test_isolated_nodes(count, seed):
    graph, labels = communities(3, 300, seed)
    graph.resize((900 + count, 900 + count))
    with pytest.warns(EigencutWarning, match="isolated"):
        check_graph(graph, labels, seed)


def test_thin_tails_on_a_graph(seed):
    graph, labels = communities(3, 300, seed, noise=0.25)
    tails = sp.kron(sp.eye(30), np.eye(15, k=1))
    roots = sp.coo_array((np.ones(30), (np.arange(30) * 30, np.arange(30) * 15)), shape=(900, 450))
    check_graph(sp.block_array([[graph, roots], [roots.T, tails + tails.T]]), labels, seed)


def test_a_thin_tail_on_a_cluster(seed):
    points, labels = blobs([500, 500], 3, 5.5, seed)
    check(
        np.r_[points, points[:500].mean(axis=0) + np.outer(np.linspace(2, 30, 60), [0, 0, 1])], labels, seed
    )


def test_no_edges(seed):
    with pytest.raises(InputError, match="no edges"):
        SpectralClustering(3, affinity="precomputed", random_state=seed).fit(np.eye(40))


def test_more_components_than_clusters_never_splits_one(seed):
    cliques = np.kron(np.eye(8), np.ones((6, 6)))
    first, again = (
        SpectralClustering(3, affinity="precomputed", random_state=seed).fit(cliques) for _ in "12"
    )
    assert set(first.labels_) == {0, 1, 2} and np.ptp(first.labels_.reshape(8, 6), axis=1).max() == 0
    np.testing.assert_array_equal(first.labels_, again.labels_)
    assert "components" in str(first.report_)


def test_more_groups_than_clusters_joins_the_near_ones(seed):
    centres = np.repeat([[0, 0], [20, 0], [40, 0], [300, 0]], [300, 200, 100, 150], axis=0)
    check(centres + np.random.default_rng(seed).standard_normal((750, 2)), centres[:, 0] > 100, seed)


@pytest.mark.parametrize(
    ("copies", "jitter", "d"), [(15, 0, 4), (15, 0, 300), (5, 1e-4, 4), (10, 1e-4, 4), (30, 1e-4, 4)]
)
def test_copies_and_near_copies(copies, jitter, d, seed):
    points, labels = blobs([40] * 3, d, 8 if d == 4 else 20, seed)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(120 * copies) % 120
    model = check(points[rows] + jitter * rng.standard_normal((len(rows), d)), labels[rows], seed)
    assert len(set(zip(rows, model.labels_, strict=True))) == 120


def test_rounded_values_keep_their_density(seed):
    points, labels = blobs([3000, 3000], 2, 6, seed)
    check(np.round(points * 2), labels, seed)


@pytest.mark.parametrize("flagged", [1, 4])
def test_a_standardised_rare_flag_does_not_drown_the_other_columns(flagged, seed):
    points, labels = blobs([150] * 3, 3, 9, seed)
    table = np.c_[points, np.arange(450) < flagged]
    check((table - table.mean(axis=0)) / table.std(axis=0), labels, seed)


def test_a_crowd_of_equal_rows_is_a_cluster(seed):
    points, labels = blobs([300, 300], 3, 8, seed)
    check(np.r_[points, np.full((200, 3), 40)], np.r_[labels, [2] * 200], seed)


def test_fewer_distinct_rows_than_clusters(seed):
    with pytest.raises(InputError, match="3 distinct"):
        SpectralClustering(5, random_state=seed).fit(np.tile(np.eye(3), (50, 1)))


@pytest.mark.parametrize(("count", "spread"), [(12, 0), (3, 1), (12, 1), (30, 1), (20, 500), (1, 1e30)])
def test_outliers_take_no_cluster(count, spread, seed):
    points, labels = blobs([500, 500], 3, 5.5, seed)
    outliers = -999 + spread * np.random.default_rng(seed).standard_normal((count, 3))
    model = check(np.r_[points, outliers], labels, seed)
    assert "outlier" in str(model.report_)


@pytest.mark.parametrize(
    ("sizes", "d", "gap"), [([1500, 60, 15], 5, 9), ([1500, 60, 8], 5, 10), ([900, 100], 10, 6)]
)
def test_small_real_groups_survive(sizes, d, gap, seed):
    points, labels = blobs(sizes, d, gap, seed)
    check(points, labels, seed)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8])
def test_very_few_rows(size, seed):
    check(*blobs([size] * 3, 3, 20, seed), seed, 1)


def test_as_many_clusters_as_asked(seed):
    values = np.append(25 * np.random.default_rng(seed).random(11), 70)
    assert set(SpectralClustering(4, random_state=seed).fit_predict(values[:, None])) == {0, 1, 2, 3}


@pytest.mark.parametrize("kind", ["tiny", "by edge", "by node", "by community", "narrow kernel"])
def test_weights_over_many_decades(kind, seed):
    graph, labels = communities(3, 200, seed)
    rng, matrix = np.random.default_rng(seed), graph.toarray()
    powers = {
        "by edge": rng.uniform(-4, 4, matrix.shape),
        "by node": rng.uniform(-4, 4, 600),
        "by community": 6.0 * labels,
    }
    if kind == "narrow kernel":
        points, labels = blobs([200] * 3, 3, 8, seed)
        matrix = np.exp(-30 * cdist(points, points, "sqeuclidean"))
    elif kind == "by community":
        matrix *= 10 ** np.minimum(powers[kind], powers[kind][:, None])
    else:
        factors = 10 ** np.broadcast_to(powers.get(kind, -150.0), matrix.shape)
        matrix *= factors * factors.T
    check_graph(matrix, labels, seed, 0.9)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("size", [3, 100])
def test_distances_given_as_affinities(metric, size, seed):
    points, _ = blobs([size] * 3, 3, 8, seed)
    with pytest.raises(InputError, match="distance"):
        SpectralClustering(3, affinity="precomputed").fit(cdist(points, points, metric))


def test_dense_similarities_with_a_zero_diagonal_are_not_distances(seed):
    points, labels = blobs([50] * 3, 3, 8, seed)
    distances = cdist(points, points)
    for matrix in (np.exp(-distances), distances.max() - distances):
        check_graph(matrix * (1 - np.eye(150)), labels, seed)


def test_one_triangle_of_a_graph(seed):
    graph, labels = communities(3, 200, seed)
    with pytest.warns(EigencutWarning, match="symmetric"):
        check_graph(sp.triu(graph), labels, seed)


def test_correlations_with_negative_entries(seed):
    points, labels = topics(300, 64, 3, seed)
    with pytest.warns(EigencutWarning, match="negative"):
        check_graph(np.corrcoef(points), labels, seed)


@pytest.mark.parametrize("dtype", ["float16", ">f8"])
def test_dense_values_of_a_type_that_sparse_matrices_lack(dtype, seed):
    graph, labels = communities(3, 200, seed)
    check_graph(graph.toarray().astype(dtype), labels, seed)
    wide = sp.hstack([graph, sp.csr_array((len(labels), 3000))])
    model = SpectralClustering(3).fit(wide)
    assert np.array_equal(model.predict(wide.toarray().astype(dtype)), model.labels_)


def test_64_bit_indices(seed):
    graph, labels = communities(3, 200, seed)
    graph.indices, graph.indptr = graph.indices.astype(np.int64), graph.indptr.astype(np.int64)
    check_graph(graph, labels, seed)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_very_wide_sparse_table_costs_memory_by_its_entries(metric, tmp_path, seed):
    rng, labels, width = np.random.default_rng(seed), np.arange(600) % 3, 2**30
    words = rng.choice(width, (3, 40))[labels[:, None], rng.integers(40, size=(600, 10))]
    X = sp.csr_array((np.ones(6000), words.ravel(), np.arange(0, 6001, 10)), (600, width))
    SpectralClustering(3, metric=metric).fit(X[:450]).save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < 2**20
    model, new = load(tmp_path / "model.npz"), X[450:]
    new.indices[new.indptr[1:] - 1] = width - 1  # A word that the fit has not seen.
    assert adjusted_rand_score(labels, np.r_[model.labels_, model.predict(new)]) == 1
