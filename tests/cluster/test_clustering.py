import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from shapes import blobs, communities
from sklearn import cluster
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigencut import InputError, SpectralClustering, SpectralEmbedding, graphs
from eigencut._core import memory
from eigencut.metrics import accuracy

POINTS, LABELS = blobs([90, 60, 50], 4, 9, 0)


# The checks on sparse input expect `predict_proba` to have two or four columns, whatever the estimator.
@parametrize_with_checks(
    [SpectralClustering(2), SpectralClustering(4, method="lll"), SpectralEmbedding()],
    expected_failed_checks=lambda estimator: {
        f"check_sample_weight_equivalence_on_{kind}_data": "As in KMeans, the rows' order can change a fit."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_works_in_a_pipeline():
    points, labels = blobs([90, 60, 50], 3, 20, 0)  # No column is only noise, which scaling would blow up.
    steps = StandardScaler(), SpectralEmbedding(2, method="lll"), cluster.KMeans(3, n_init=3, random_state=0)
    assert accuracy(labels, make_pipeline(*steps).fit_predict(points)) == 1
    model = make_pipeline(StandardScaler(), SpectralClustering(3)).fit(points)
    assert accuracy(labels, model.predict(points)) == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "settings",
    [
        {"gamma": 0.2},
        {"affinity": "rbf", "gamma": 0.2, "assign_labels": "discretize", "eigen_solver": "arpack"},
        {"affinity": "nearest_neighbors", "n_neighbors": 15, "assign_labels": "cluster_qr", "n_jobs": -1},
        {"affinity": "laplacian", "gamma": 0.3, "assign_labels": "kmeans", "n_init": 3, "eigen_tol": 0.0},
        {
            "affinity": "poly",
            "degree": 2,
            "coef0": 1,
            "n_components": 3,
            "random_state": np.random.RandomState(0),
        },
        {
            "affinity": lambda a, b, width: np.exp(-np.sum((a - b) ** 2) / width),
            "kernel_params": {"width": 5},
        },
        {"affinity": "precomputed_nearest_neighbors", "n_neighbors": 15, "random_state": None},
    ],
)
def test_calls_written_for_scikit_learn(settings):
    data = cdist(POINTS, POINTS) if settings.get("affinity") == "precomputed_nearest_neighbors" else POINTS
    # Only the call is compared. On a graph in components, scikit-learn's labels vary with the processor.
    cluster.SpectralClustering(3, **settings).fit(data)
    ours = SpectralClustering(3, **settings).fit(data)
    assert accuracy(LABELS, ours.labels_) > 0.98
    assert ours.affinity_matrix_.shape == (200, 200)


@pytest.mark.parametrize("method", ["auto", "lll", "exact"])
@pytest.mark.parametrize("assign_labels", ["cut_search", "kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("affinity", ["auto", graphs.Entropic(10), graphs.Anchors()])
def test_every_mix_labels_largest_first_and_predicts(method, assign_labels, affinity):
    model = SpectralClustering(
        3, method=method, assign_labels=assign_labels, affinity=affinity, n_landmarks=40
    )
    np.testing.assert_array_equal(model.fit_predict(POINTS), LABELS)
    new, expected = blobs([20] * 3, 4, 9, 1)
    probabilities = model.predict_proba(new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), expected)
    np.testing.assert_array_equal(model.predict(new), expected)


@pytest.mark.parametrize("method", ["auto", "lll"])
def test_labels_are_the_same_at_any_thread_count_and_from_any_thread(method):
    points = np.random.default_rng(0).standard_normal((17_000, 90))  # No clusters: any rounding would show.

    def fit(n_jobs):
        return SpectralClustering(5, method=method, n_jobs=n_jobs).fit_predict(points)

    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(*pool.map(fit, [1, 3]))


def test_fitted_rows_keep_their_labels_and_doubtful_ones_show():
    points = load_digits().data
    model = pickle.loads(pickle.dumps(SpectralClustering(10).fit(points)))
    np.testing.assert_array_equal(model.predict(points), model.labels_)
    confidence = model.predict_proba(points).max(axis=1)
    assert confidence.min() < 0.8 < np.median(confidence)


def test_recut_reuses_the_graph_and_the_vectors():
    points, labels = blobs([100] * 5, 5, 7, 0)
    model = SpectralClustering(3).fit(points)
    assert model.recut(5) is model
    assert accuracy(labels, model.labels_) > 0.98 and accuracy(labels, model.predict(points)) > 0.98
    assert set(model.report_.seconds) == {"labels"}
    assert len(set(model.recut(20).labels_)) == model.n_clusters_ == 20
    assert "neighbours" not in model.report_.seconds
    assert model.recut("auto").n_clusters_ == 5


@pytest.mark.parametrize(
    "form", [sp.csr_matrix, sp.csc_array, sp.coo_array, sp.lil_array, sp.dok_array, pd.DataFrame, list]
)
def test_every_form_of_table_gives_the_same_labels(form):
    np.testing.assert_array_equal(SpectralClustering(3).fit_predict(form(POINTS)), LABELS)


def test_wide_sparse_documents():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(3), 200)
    words = np.where(
        rng.random((600, 40)) < 0.5, rng.integers(200, size=(600, 40)) + 200 * labels[:, None], 0
    )
    words = np.where(words > 0, words, rng.integers(50_000, size=words.shape))
    counts = sp.csr_array((np.ones(words.size), words.ravel(), np.arange(601) * 40), shape=(600, 50_000))
    model = SpectralClustering(3, metric="cosine").fit(counts)
    assert accuracy(labels, model.labels_) == accuracy(labels, model.predict(counts)) == 1


@pytest.mark.parametrize("d", [16, 200])
def test_cosine_ignores_lengths(d):
    points, labels = blobs([300, 200, 100], d, 30, 0)
    lengths = 10 ** np.random.default_rng(0).uniform(-30, 30, (600, 1))
    plain, scaled = (
        SpectralClustering(3, metric="cosine").fit_predict(x) for x in (points, points * lengths)
    )
    assert accuracy(labels, plain) == accuracy(labels, scaled) == 1


def test_the_input_is_left_as_it_was():
    graph, points = communities(2, 50, 0)[0], POINTS.astype(np.float32)
    points.flags.writeable = False
    before = graph.copy()
    SpectralClustering(2, affinity="precomputed").fit(graph)
    SpectralClustering(2).fit(points)
    assert (graph != before).nnz == 0


def test_verbose_logs_and_the_default_is_silent(capsys):
    SpectralClustering(3).fit(POINTS)
    assert capsys.readouterr() == ("", "")
    report = SpectralClustering(3, verbose=True).fit(POINTS).report_
    assert "neighbours" in capsys.readouterr().err
    assert "3 clusters in 200 rows × 4 columns" in str(report) and "Sizes: 90; 60; 50" in str(report)


def spoiled(value):
    points = POINTS.astype(type(value) if isinstance(value, float) else object)
    points[17, 2] = value
    return points


def damaged_graph():
    graph = communities(2, 20, 0)[0]
    graph.indices[3] = 10_000
    return graph


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (spoiled(np.nan), {}, r"NaN\) at row 17, column 2"),
        (sp.csr_array(spoiled(np.inf)), {}, "infinity at row 17, column 2"),
        (pd.DataFrame(spoiled(np.nan), columns=list("abcd")).convert_dtypes(), {}, "row 17, column 'c'"),
        (
            pd.DataFrame(spoiled("n/a"), columns=list("abcd")),
            {"encoder": None},
            "text 'n/a' at row 17, column 'c'",
        ),
        (np.ma.masked_greater(POINTS, 8), {}, "missing"),
        (
            pd.DataFrame({"x": [1, 2, 3], "day": pd.date_range("2020", periods=3)}),
            {"encoder": None},
            "'day' holds dates",
        ),
        (POINTS[:0], {}, "no rows"),
        (POINTS[:, 0], {}, "2D"),
        (POINTS[:2], {}, "more than the 2 rows"),
        (np.ones((50, 2)), {"method": "lll"}, "1 distinct"),
        (abs(POINTS), {"affinity": "precomputed"}, "square"),
        (damaged_graph(), {"affinity": "precomputed"}, "damaged"),
        (POINTS, {"affinity": "linear"}, "not negative"),
        (POINTS * 1e4, {"gamma": 1}, "no edges"),
        (POINTS, {"n_clusters": 2.5}, "n_clusters"),
        (POINTS, {"n_clusters": None}, "n_clusters"),
        (POINTS, {"method": "fast"}, "method must be one of .*'lll'"),
        (POINTS, {"metric": "l1"}, "metric"),
        (POINTS, {"n_landmarks": 2, "method": "lll"}, "n_landmarks"),
        (POINTS, {"landmarks": np.ones((9, 2))}, "2 columns"),
        (POINTS, {"n_jobs": 0}, "n_jobs"),
        (POINTS, {"random_state": -1}, "random_state"),
        (POINTS, {"affinity": graphs.Neighbors(sigma=-1)}, "sigma"),
        (POINTS, {"affinity": graphs.Neighbors}, "not a class"),
        (np.zeros((400_000, 1)), {"affinity": "rbf"}, "too large"),
    ],
)
def test_bad_input_names_its_cause(data, settings, message):
    with pytest.raises(InputError, match=message):
        SpectralClustering(**{"n_clusters": 3, **settings}).fit(data)


def test_a_job_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 10**8)
    with pytest.raises(MemoryError, match=r"needs about 1\.3 GB"):
        SpectralClustering(method="exact", n_neighbors=1000).fit(np.zeros((20_000, 2)))


def test_a_graph_has_no_new_rows():
    graph = communities(2, 20, 0)[0]
    with pytest.raises(InputError, match="precomputed"):
        SpectralClustering(2, affinity="precomputed").fit(graph).predict(graph)


def test_recut_keeps_to_the_pairs():
    model = SpectralClustering(2).fit(POINTS[:6], must_link=[(0, 1), (1, 2), (2, 3)])
    with pytest.raises(InputError, match="must-link"):
        model.recut(5)


def test_n_neighbors_reaches_an_anchor_graph():
    assert "n_nearest=9" in str(SpectralClustering(3, method="lsc", n_neighbors=9).fit(POINTS).report_)


def test_finding_k_among_a_few_kinds_of_row_leaves_no_cluster_empty():
    model = SpectralClustering("auto").fit(np.tile(np.eye(4), (100, 1)), must_link=[(0, 1)])
    assert min(model.report_.cluster_sizes) > 0


def test_a_cannot_link_on_the_only_edge():
    assert SpectralClustering(2).fit(POINTS[:2], cannot_link=[(0, 1)]).labels_.tolist() == [0, 1]


def test_sssc_is_not_misled_by_near_copies():
    rng, labels = np.random.default_rng(0), np.arange(150) % 3
    points = np.einsum("ij,ijk->ik", rng.standard_normal((150, 4)), rng.standard_normal((3, 4, 30))[labels])
    found = SpectralClustering(3, method="sssc").fit_predict(np.r_[points, points + 1e-7])
    assert accuracy(np.r_[labels, labels], found) > 0.9


def test_a_subclass_may_list_its_own_parameters():
    class Wider(SpectralClustering):
        def __init__(self, extra=1, **settings):
            super().__init__(**settings)
            self.extra = extra

        def get_params(self, deep=True):
            return {name: getattr(self, name) for name in [*SpectralClustering().get_params(), "extra"]}

    assert Wider(n_clusters=3).fit(POINTS).n_clusters_ == 3
