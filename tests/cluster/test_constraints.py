import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph

from eigencut import EigencutWarning, InputError, SpectralClustering, graphs
from eigencut.metrics import accuracy


def true_pairs(y, count, seed=0):
    ends = np.random.default_rng(seed).choice(len(y), (count, 2), replace=False)
    same = y[ends[:, 0]] == y[ends[:, 1]]
    return {"must_link": ends[same], "cannot_link": ends[~same]}


def rectangle():
    """Four groups. The cheap cut parts left from right, and the user wants top parted from bottom."""
    X, groups = make_blobs(480, centers=[(0, 0), (0, 6), (9, 0), (9, 6)], random_state=0)
    return X, groups % 2


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"method": "lll", "n_landmarks": 150},
        {"method": "exact"},
        {"method": "exact", "assign_labels": "cluster_qr"},
        {"method": "lsc", "n_landmarks": 100},
        {"affinity": graphs.Anchors(), "n_landmarks": 100},
        {"affinity": "rbf", "gamma": 0.5},
    ],
    ids=str,
)
def test_whole_groups_follow_a_few_pairs(settings):
    X, y = rectangle()
    model = SpectralClustering(2, **settings).fit(X, **true_pairs(y, 40))
    assert accuracy(y, model.labels_) > 0.97
    assert "0 of 40 broken" in str(model.report_)


@pytest.mark.parametrize("kind", ["must_link", "cannot_link"])
def test_one_kind_of_pair_is_enough(kind):
    X, y = rectangle()
    assert accuracy(y, SpectralClustering(2).fit(X, **{kind: true_pairs(y, 80)[kind]}).labels_) > 0.97


@pytest.mark.parametrize("method", ["auto", "lll"])
def test_a_precomputed_graph_follows_the_pairs(method):
    X, y = rectangle()
    links = kneighbors_graph(X, 10)
    model = SpectralClustering(2, method=method, affinity="precomputed")
    assert accuracy(y, model.fit(links + links.T, **true_pairs(y, 40)).labels_) > 0.97


def test_a_window_graph_follows_the_pairs():
    stripes = np.tile(np.arange(36) // 12, (20, 1)).ravel()
    shades = np.array([0.0, 25, 120])[stripes, None]
    y = stripes == 1
    model = SpectralClustering(2, method="lll", affinity=graphs.Window((20, 36), 3, 10), n_landmarks=150)
    assert accuracy(stripes == 2, model.fit(shades).labels_) > 0.97
    assert accuracy(y, model.fit(shades, **true_pairs(y, 30)).labels_) > 0.97


@pytest.mark.parametrize("method", ["auto", "lll", "exact", "ongr", "nystrom", "kasp"])
def test_pairs_against_the_data_are_obeyed_and_predict_agrees(method):
    X, y = make_blobs(300, 3, centers=5, random_state=1)
    pairs = true_pairs(np.random.default_rng(0).permutation(y), 25)
    model = SpectralClustering(5, method=method, n_landmarks=80).fit(X, **pairs)
    assert np.ptp(model.labels_[pairs["must_link"]], axis=1).max() == 0
    assert np.ptp(model.labels_[pairs["cannot_link"]], axis=1).min() > 0
    assert (model.predict(X) == model.labels_).all()
    assert model.recut(6).report_.broken_constraints == 0


def test_equal_rows_are_parted_where_a_chain_of_pairs_needs_it():
    X = make_blobs(100, centers=2, random_state=0)[0]
    X[1] = X[0]
    labels = SpectralClustering(2).fit(X, must_link=[(0, 50)], cannot_link=[(1, 50)]).labels_
    assert labels[0] == labels[50] != labels[1]


def test_the_report_counts_what_could_not_be_obeyed():
    with pytest.warns(EigencutWarning, match="cannot-link"):
        model = SpectralClustering(2).fit(rectangle()[0], cannot_link=[(0, 1), (1, 2), (2, 0)])
    assert (model.report_.n_constraints, model.report_.broken_constraints) == (3, 1)


def test_fit_refuses_a_contradiction():
    with pytest.raises(InputError, match="row 0 – row 1 – row 2"):
        SpectralClustering(2).fit(rectangle()[0], must_link=[(0, 1), (1, 2)], cannot_link=[(0, 2)])


@pytest.mark.parametrize("method", ["auto", "lll", "exact"])
@pytest.mark.parametrize(
    "pairs",
    [
        {"must_link": [(205, 1230)]},
        {"must_link": [(205, 39)]},
        {"cannot_link": [(205, 0)]},
        {"cannot_link": [(205, 39)]},
    ],
)
def test_a_pair_on_a_hot_pixel_moves_only_that_pixel(method, pairs):
    halves = np.arange(1600) % 40 >= 20
    pixels = 30 * halves + np.random.default_rng(0).normal(size=1600)
    pixels[[205, 1230]] = 255, -255
    model = SpectralClustering(2, method=method, affinity=graphs.Window((40, 40), 3, 10))
    model.fit(pixels[:, None], **pairs)
    assert model.report_.broken_constraints == 0
    assert accuracy(*(np.delete(x, [205, 1230]) for x in (halves, model.labels_))) == 1


@pytest.mark.filterwarnings("ignore::eigencut.EigencutWarning")
@pytest.mark.parametrize("method", ["auto", "lll", "exact"])
@pytest.mark.parametrize("affinity", ["rbf", graphs.Neighbors(10)])
@pytest.mark.parametrize(
    "pairs", [{"must_link": [(200, 201)]}, {"cannot_link": [(200, 0)]}, {"must_link": [(200, 0)]}]
)
def test_pairs_on_outliers_do_not_win_them_a_cluster(method, affinity, pairs):
    X, y = make_blobs(200, centers=[(0, 0), (5, 0)], random_state=0)
    model = SpectralClustering(2, method=method, affinity=affinity).fit(
        np.r_[X, [[0, 200], [200, 0]]], **pairs
    )
    assert model.report_.broken_constraints == 0
    assert accuracy(y, model.labels_[:200]) > 0.95


def test_must_links_between_equal_rows_can_leave_too_few_groups():
    with pytest.raises(InputError, match="too few for 2"):
        SpectralClustering(2).fit((np.arange(50) % 2.0)[:, None], must_link=[(0, 1)])
