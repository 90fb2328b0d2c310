from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import landscape, painted, strokes_on
from scipy import ndimage

from eigencut import Segmenter, segment_image
from eigencut.segmentation import clip, refine


def blots(seed):
    labels = np.random.default_rng(seed).integers(-1, 3, size=(4, 5), dtype=np.int32)
    return labels.repeat(5, axis=0).repeat(6, axis=1)


@given(seed=st.integers(0, 999), reach=st.integers(1, 3))
def test_a_rival_is_the_nearest_other_label(seed, reach):
    cells = blots(seed).clip(0)
    gaps = np.array([ndimage.distance_transform_cdt(cells != label) for label in range(3)], float)
    gaps[gaps <= 0] = np.inf
    rivals = refine._rivals(cells, reach)
    np.testing.assert_array_equal(rivals >= 0, gaps.min(axis=0) <= reach)
    found = np.take_along_axis(gaps, rivals[None], axis=0)[0]
    np.testing.assert_array_equal(found[rivals >= 0], gaps.min(axis=0)[rivals >= 0])


@given(seed=st.integers(0, 999))
def test_the_graph_links_each_free_pixel_to_its_eight_neighbours_once(seed):
    labels = blots(seed)
    free = np.argwhere((labels >= 0) & (np.random.default_rng(seed).random(labels.shape) < 0.3))
    expected = {
        frozenset([(y, x), (y + down, x + across)]): np.hypot(down, across)
        for (y, x), down, across in product(free, (-1, 0, 1), (-1, 0, 1))
        if (down or across) and np.pad(labels, 1, constant_values=-1)[y + down + 1, x + across + 1] >= 0
    }
    rows, columns, ends, spans = refine._graph(labels, *free.T.copy(), refine._NEIGHBOURS)
    found = {frozenset(zip(rows[e], columns[e], strict=True)): s for e, s in zip(ends, spans, strict=True)}
    assert len(ends) == len(expected) and found == pytest.approx(expected)


def test_the_odds_are_sums_over_the_cells_nearby():
    rng, cells = np.random.default_rng(0), blots(0)
    cell_colours, colours = rng.random((*cells.shape, 3), np.float32), rng.random((40, 3), np.float32)
    homes, pairs = rng.integers(20, size=(40, 2)), np.int32([[0, 1], [2, 0]] * 20)
    odds = refine._odds(colours, homes, *pairs.T.copy(), cells, cell_colours, 4, 0.25)
    for colour, home, pair, found in zip(colours, homes, pairs, odds, strict=True):
        near = np.ix_(
            *(np.clip(x + np.arange(-4, 5, 2), 0, n - 1) for x, n in zip(home, cells.shape, strict=True))
        )
        weights = (0.25 + np.square(cell_colours[near] - colour).sum(axis=2)) ** -2
        np.testing.assert_allclose(found, [weights[cells[near] == x].sum() for x in pair], 1e-5, 1e-20)


def test_borders_move_to_the_edges_in_colour_but_spare_what_is_fixed():
    truth = landscape()
    colours, labels = painted(truth) / np.float32(20), np.roll(truth, 2, axis=1).astype(np.int32)
    fixed = np.zeros(truth.shape, bool)
    fixed[18], labels[:, 24] = True, -1
    expected = np.where(fixed | (labels < 0), labels, truth)
    refine.refine(labels, fixed, lambda *places: colours[places], labels.copy(), colours, 1, 4)
    assert np.mean(labels == expected) > 0.997
    np.testing.assert_array_equal(labels[fixed | (expected < 0)], expected[fixed | (expected < 0)])


def test_strokes_on_a_shrunk_picture_give_borders_true_to_the_pixel(monkeypatch):
    monkeypatch.setattr(clip, "PICTURE_CELLS", 3000)
    truth = landscape(243, 321)
    mask, strokes = np.ones(truth.shape, bool), strokes_on(truth)
    mask[:13, :17] = False
    labels = segment_image(painted(truth), scribbles=strokes, mask=mask, n_jobs=1)
    assert np.mean(labels == np.where(mask, truth + 1, -1)) > 0.9995
    np.testing.assert_array_equal(
        segment_image(painted(truth), scribbles=strokes, mask=mask, n_jobs=3), labels
    )


def test_tiles_agree_with_one_cut_and_a_further_stroke_redraws_only_some(monkeypatch):
    monkeypatch.setattr(clip, "PICTURE_CELLS", 5000)
    truth, cuts, cut = landscape(121, 161), [], refine.refine
    image, strokes = painted(truth), strokes_on(truth)
    whole = segment_image(image, scribbles=strokes)
    monkeypatch.setattr(refine, "_TILE", 25)
    monkeypatch.setattr(refine, "refine", lambda *arguments: cuts.append(cut(*arguments)))
    segmenter = Segmenter(image)
    assert np.mean(segmenter.segment(scribbles=strokes) == whole) > 0.999
    first = len(cuts)
    strokes[76:82, 10:20] = 2
    mended = segmenter.segment(scribbles=strokes)
    assert first < len(cuts) < 1.7 * first
    np.testing.assert_array_equal(mended, segment_image(image, scribbles=strokes))
