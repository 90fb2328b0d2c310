import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from eigencut import InputError, SpectralClustering, SpectralEmbedding, plot
from eigencut.plot.figures import new_axes

X, GROUPS = make_blobs([60, 50, 40, 30, 20], n_features=6, random_state=0)


@pytest.fixture
def ax():
    axes = new_axes(3, 2)
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def model():
    return SpectralClustering(5).fit(X)


def test_the_embedding_draws_separate_clusters_apart(model, ax):
    dots = plot.embedding(model, ax=ax).collections[0]
    points, colours = (
        np.asarray(dots.get_offsets()),
        np.unique(dots.get_facecolors(), axis=0, return_inverse=True)[1],
    )
    means = pd.DataFrame(points).groupby(colours.ravel()).mean().to_numpy()
    assert (len(points), len(means)) == (200, 5)
    np.testing.assert_allclose(np.linalg.norm(means, axis=1), 1, atol=1e-3)


@pytest.mark.parametrize("estimator", [SpectralClustering(1), SpectralClustering(2), SpectralEmbedding(2)])
def test_few_vectors_and_the_user_s_own_labels(estimator, ax):
    names = np.array(["$a", "$\\b$", "c", "d", "e"])
    plot.embedding(estimator.fit(X), names[GROUPS], ax=ax)
    assert {text.get_text() for text in ax.texts} == set(names)


def test_spectrum_and_sizes_show_the_model_s_numbers(model, ax):
    np.testing.assert_array_equal(plot.spectrum(model, ax=ax).lines[0].get_ydata(), model.eigenvalues_)
    assert [bar.get_height() for bar in plot.cluster_sizes(model, ax=ax).patches] == [60, 50, 40, 30, 20]


def test_the_overlay_tints_each_segment(ax):
    labels = np.repeat([[0, 1]], 10, axis=1).repeat(8, axis=0)
    picture = plot.overlay(np.full((8, 20), 128, np.uint8), labels, ax=ax).images[0].get_array()
    assert picture.shape == (8, 20, 3)
    assert (picture[4, 2] != picture[4, 17]).any()
    with pytest.raises(InputError, match="shape"):
        plot.overlay(np.zeros((3, 3)), labels, ax=ax)


def test_the_search_map_shows_the_best_over_other_settings(ax):
    rows = [
        (k, n, sigma, k + n / 100 + (sigma == "auto") / 4)
        for k in (3, 2)
        for n in (5, 10, 20)
        for sigma in ("auto", 1)
    ]
    table = pd.DataFrame(rows, columns=["n_clusters", "n_neighbors", "sigma", "score"])
    grid = plot.search_map(table, ax=ax).images[0].get_array()
    np.testing.assert_allclose(grid, [[2.3, 3.3], [2.35, 3.35], [2.45, 3.45]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("n_clusters", "n_neighbors")


def test_an_unfitted_model_is_refused():
    with pytest.raises(InputError, match="fitted model"):
        plot.spectrum(SpectralClustering())


def test_the_search_map_names_settings_that_a_grid_left_alone(ax):
    table = pd.DataFrame([{"n": 5, "method": None, "score": 1.0}, {"method": "lll", "score": 2.0}])
    plot.search_map(table, ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["5", "default"]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["lll", "default"]


def test_the_tree_nests_boxes_as_tall_as_their_rows(ax):
    levels = np.repeat([[0, 0], [1, 1], [0, 2]], [5, 3, 2], axis=0)
    plot.levels(levels, {0: "$\\x$", 1: "b"}, ax=ax)
    assert all(text.get_clip_box().height > 0 for text in ax.texts)  # Or the name is clipped away.
    spans = [[path.vertices[[0, 2], 1].tolist() for path in x.get_paths()] for x in ax.collections]
    np.testing.assert_allclose(spans[0], [[0, 0.7], [0.7, 1]])
    np.testing.assert_allclose(spans[1], [[0, 0.5], [0.5, 0.7], [0.7, 1]])
    assert [text.get_text().strip() for text in ax.texts] == ["0", "1", "0  $\\x$", "2", "1  b"]
    with pytest.raises(InputError, match="not nested"):
        plot.levels(levels[:, ::-1], ax=ax)


def test_outliers_are_grey_and_have_no_number(model, ax):
    labels = np.where(np.arange(200) < 7, -1, model.labels_)
    colours = plot.embedding(model, labels, ax=ax).collections[0].get_facecolors()
    assert (np.ptp(colours[:, :3], axis=1) == 0).sum() == 7
    assert [text.get_text() for text in ax.texts] == list("01234")
