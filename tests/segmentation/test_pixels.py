import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from eigencut.data.image_stack import Frames
from eigencut.geometry.landmarks.coding import Coding
from eigencut.segmentation.colour import ColourNormalisation
from eigencut.segmentation.pixels import despeckled, enlarged, voted

seeds, lengths = st.integers(0, 999), st.integers(1, 14)


@given(seed=seeds)
def test_vote_is_the_largest_entry_of_the_lifted_indicators(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(0, 0.6, (200, 5))
    weights = (weights - weights.mean(axis=1, keepdims=True) + 0.2).astype("f")
    coding, labels = Coding(rng.integers(30, size=(200, 5), dtype="i"), weights, 30), rng.integers(4, size=30)
    np.testing.assert_array_equal(voted(coding, labels), (coding.tocsr() @ np.eye(4)[labels]).argmax(axis=1))


@given(seed=seeds, rows=lengths, columns=lengths, least=st.integers(1, 8))
def test_only_specks_change_and_none_is_left(seed, rows, columns, least):
    labels = np.random.default_rng(seed).choice(3, (2, rows, columns), p=(0.6, 0.3, 0.1)).astype("i")
    clean = despeckled(labels, least, np.array([0]))
    assert clean[0, 0, 0] == labels[0, 0, 0]
    assert set(clean.ravel()) == set(labels.ravel())
    flat = np.zeros((3, 3, 3))
    flat[1] = ndimage.generate_binary_structure(2, 1)
    for label in np.unique(labels):
        before = ndimage.label(labels == label, flat)[0]
        assert (clean[(before > 0) & (np.bincount(before.ravel())[before] >= least)] == label).all()
        if rows * columns > 100:  # The largest patch and the fixed one may stay small.
            assert np.sum(np.bincount(ndimage.label(clean == label, flat)[0].ravel())[1:] < least) <= 2


def test_a_speck_takes_the_label_that_it_touches_most_and_never_the_outside():
    labels = np.array([[[-1, -1, -1, 1, 1, 2, 2], [-1, 2, 2, 1, 1, 2, 2], [0, 0, 0, 1, 1, 2, 2]]], "i")
    assert despeckled(labels, 3, np.empty(0, int))[0, 1].tolist() == [-1, 0, 0, 1, 1, 2, 2]


@given(seed=seeds, rows=lengths, columns=lengths, factor=st.integers(2, 4))
def test_shrinking_and_enlarging_follow_their_formulas(seed, rows, columns, factor):
    rng = np.random.default_rng(seed)
    frames = Frames(rng.random((1, rows, columns, 2)), None)
    norm = ColourNormalisation(factor, 0, 1, False, 1, 3, 0.2)
    cells = norm.shrunk(frames)
    labels = rng.integers(3, size=cells.pixels.shape[:3], dtype="i")
    found, places = enlarged(labels, cells, frames, norm)[0], np.indices(labels.shape[1:]).reshape(2, -1).T
    for pixel in np.argwhere(found >= 0):
        row, column = cell = pixel // factor
        block = frames.pixels[0, row * factor :, column * factor :][:factor, :factor]
        np.testing.assert_allclose(cells.pixels[0, row, column], block.mean(axis=(0, 1)), atol=1e-6)
        reach = np.abs(places - cell).max(axis=1)
        gaps = 0.1**2 + np.square(cells.pixels.reshape(-1, 2) - frames.pixels[0][tuple(pixel)]).sum(axis=1)
        far = 1 + np.square(places - ((pixel + 0.5) / factor - 0.5)).sum(axis=1)
        votes = np.bincount(labels.ravel(), (reach <= 2) / (gaps * far) ** 2)
        on_border = np.ptp(labels.ravel()[reach <= 1]) > 0
        assert found[tuple(pixel)] == (votes.argmax() if on_border else labels[0, row, column])


def test_colours_are_cielab():
    rgb = np.array([[[[1, 1, 1], [0, 0, 0], [1, 0, 0], [0, 0, 1]]]], "f")
    lab = ColourNormalisation(1, 0, 1, True, 1, 3)._perceptual(rgb)[0, 0] * [100, 50, 50] - [16, 0, 0]
    np.testing.assert_allclose(
        lab, [[100, 0, 0], [0, 0, 0], [53.2, 80.1, 67.2], [32.3, 79.2, -107.9]], atol=0.3
    )
