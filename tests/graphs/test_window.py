import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from eigencut import InputError, SpectralClustering, SpectralEmbedding, metrics
from eigencut.geometry.landmarks.coding import Coding
from eigencut.graphs import Window
from eigencut.graphs.window import stencil as window_stencil
from eigencut.graphs.window.graph import WindowGraph
from eigencut.graphs.window.stencil import Stencil


def dense_window(colours, radii, sigma, time_weight=None):
    """The graph by its definition. With a `time_weight`, frames are linked only at the same place."""
    cells = np.indices(colours.shape[:3]).reshape(3, -1).T
    values = colours.reshape(len(cells), -1).astype(np.float64)
    steps = np.abs(cells[:, None] - cells)
    squares = np.square(steps).sum(axis=2) + np.square(values[:, None] - values).sum(axis=2)
    weights = np.exp(-squares / (2 * sigma**2)) * (steps <= radii).all(axis=2)
    if time_weight is not None:
        weights *= np.where(steps[..., 0] == 0, 1, time_weight * (steps[..., 1:].sum(axis=2) == 0))
    np.fill_diagonal(weights, 0)
    return weights


def random_coding(n, m, width, rng):
    return Coding(
        rng.integers(m, size=(n, width), dtype=np.int32), rng.normal(size=(n, width)).astype("f"), m
    )


def two_tones(shape, noise=4):
    truth = np.zeros(shape, int)
    truth[..., shape[-2] // 4 : -shape[-2] // 4, shape[-1] // 3 :] = 1
    return 60 + 90.0 * truth + np.random.default_rng(0).normal(0, noise, shape), truth


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(2, 19)),
    radii=st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 25)),
    channels=st.integers(1, 4),
    clip=st.booleans(),
    seed=st.integers(0, 99),
)
def test_products_equal_the_stored_graph(shape, radii, channels, clip, seed):
    rng = np.random.default_rng(seed)
    colours, inside = rng.normal(0, 5, (*shape, channels)).astype("f"), rng.random(shape) < 0.9
    radii = (1, radii[2], radii[2]) if clip else radii
    stencil = Stencil.of_clip(shape, radii[2], 6, 40) if clip else Stencil.of_box(shape, radii, 6)
    dense = dense_window(colours, radii, 6, 40 if clip else None) * np.outer(inside, inside)
    values, coding = rng.normal(size=(len(dense), 3)), random_coding(len(dense), 40, 3, rng)
    basis = coding.tocsr().toarray()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(window_stencil, "_PAIRS_A_TILE", 1)  # Several tiles, even on so small a grid.
        graph, fresh = (WindowGraph(colours, stencil, 6, inside) for _ in range(2))
    laplacian, mass = graph.reduce(coding)
    for found, expected in (
        (graph.degrees(), dense.sum(axis=1)),
        (fresh.degrees(), dense.sum(axis=1)),
        (graph.matmat(values), dense @ values),
        (graph.rows(np.array([0, len(dense) // 2])).toarray(), dense[[0, len(dense) // 2]]),
        (graph.matmat(values.astype("f")), dense @ values),
        (graph.project(coding).toarray(), basis.T @ dense @ basis),
        (mass.toarray(), basis.T * dense.sum(axis=1) @ basis),
        (laplacian.toarray(), basis.T @ (np.diag(dense.sum(axis=1)) - dense) @ basis),
    ):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_parts_with_halos_sum_to_the_whole():
    rng = np.random.default_rng(0)
    colours, values = rng.normal(0, 5, (5, 9, 8, 2)).astype("f"), rng.normal(size=(5 * 72, 2))
    stencil, everything = Stencil.of_clip((5, 9, 8), 2, 6), slice(None)
    total = np.zeros_like(values)
    total[: 3 * 72] = WindowGraph(colours[:3], stencil, 6, own=(slice(2), everything, everything)).matmat(
        values[: 3 * 72]
    )
    total[2 * 72 :] += WindowGraph(colours[2:], stencil, 6).matmat(values[2 * 72 :])
    np.testing.assert_allclose(total, WindowGraph(colours, stencil, 6).matmat(values), atol=1e-9)


@pytest.mark.parametrize(("method", "n_landmarks", "error"), [("exact", 60, 1e-3), ("lll", 720, 1e-4)])
def test_embedding_equals_the_dense_one(method, n_landmarks, error):
    image = two_tones((24, 30), noise=10)[0]
    dense = dense_window(image[None, ..., None], (0, 3, 3), 30)
    values, vectors = scipy.linalg.eigh(np.diag(dense.sum(axis=1)) - dense, np.diag(dense.sum(axis=1)))
    model = SpectralEmbedding(3, method=method, affinity=Window((24, 30), 3, 30), n_landmarks=n_landmarks)
    assert metrics.projection_error(vectors[:, 1:4], model.fit_transform(image.reshape(-1, 1))) < error
    np.testing.assert_allclose(model.eigenvalues_, values[:4], atol=1e-5)


@pytest.mark.parametrize("method", ["lll", "exact", "auto"])
@pytest.mark.parametrize(("shape", "radius"), [((30, 36), 3), ((4, 16, 18), 3), ((4, 16, 18), (1, 2, 2))])
def test_finds_the_regions(method, shape, radius):
    image, truth = two_tones(shape)
    model = SpectralClustering(2, method=method, affinity=Window(shape, radius, 20), n_landmarks=100)
    assert metrics.accuracy(truth, model.fit_predict(image.reshape(-1, 1))) == 1


@pytest.mark.parametrize("columns", ["row column grey", "grey column row", "from_1 column grey"])
def test_position_is_not_counted_twice(columns):
    image = two_tones((24, 30))[0]
    row, column = np.indices(image.shape)
    known = {"row": row, "from_1": row + 1, "column": column, "grey": image}
    table = np.column_stack([known[name].ravel() for name in columns.split()])
    model = SpectralEmbedding(3, method="exact", affinity=Window(image.shape, 4, 30))
    expected = model.fit(image.reshape(-1, 1)).eigenvalues_
    np.testing.assert_allclose(model.fit(table).eigenvalues_, expected, atol=1e-6)


def test_a_ramp_of_grey_is_a_colour():
    ramp = np.tile(np.arange(12.0), (10, 1))
    dense = dense_window(ramp[None, ..., None], (0, 2, 2), 3)
    expected = scipy.linalg.eigvalsh(np.diag(dense.sum(axis=1)) - dense, np.diag(dense.sum(axis=1)))[:3]
    model = SpectralEmbedding(2, method="exact", affinity=Window(ramp.shape, 2, 3)).fit(ramp.reshape(-1, 1))
    np.testing.assert_allclose(model.eigenvalues_, expected, atol=1e-5)


def test_balanced_time_keeps_a_still_background():
    clip = two_tones((30, 12, 16), noise=1)[0] / 3

    def steady(time_weight):
        window = Window(clip.shape, 4, 20, time_weight)
        labels = SpectralClustering(2, method="lll", affinity=window).fit_predict(clip.reshape(-1, 1))
        return np.mean(labels.reshape(clip.shape)[0] == labels.reshape(clip.shape)[-1])

    assert steady(1) < 0.1
    assert steady("auto") > 0.95


def test_threads_do_not_change_the_result():
    image = two_tones((200, 190), noise=20)[0].reshape(-1, 1)
    model = SpectralEmbedding(2, method="lll", affinity=Window((200, 190), 2, 20), n_landmarks=100)
    one, three = (model.set_params(n_jobs=n_jobs).fit_transform(image) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"affinity": Window((5, 5))}, "25 cells"),
        ({"affinity": Window(24)}, "shape"),
        ({"affinity": Window((4, 6.0))}, "shape"),
        ({"affinity": Window((4, 6), 0)}, "radius"),
        ({"affinity": Window((4, 6), (1, 2, 3))}, "radius"),
        ({"affinity": Window((4, 6), (1, -2))}, "radius"),
        ({"affinity": Window((4, 6), 2, 0)}, "sigma"),
        ({"affinity": Window((2, 2, 6), time_weight=-1)}, "time_weight"),
        ({"affinity": Window((4, 6), 2, 1e-9)}, "no edges"),
        ({"affinity": Window((4, 6)), "metric": "cosine"}, "cosine"),
        ({"affinity": Window((4, 6)), "landmarks": np.ones((3, 1))}, "position"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    with pytest.raises(InputError, match=words):
        SpectralClustering(2, **settings).fit(np.arange(24.0)[:, None])


def test_too_many_links_are_refused():
    with pytest.raises(InputError, match="limit"):
        Window((4000, 4000), 1000).check(16_000_000)
