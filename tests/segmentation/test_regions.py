import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eigencut.segmentation import regions
from eigencut.segmentation.regions import Regions, bridged, merge, sum_borders


def random_regions(m, n_borders, rng):
    borders = sum_borders(*rng.integers(m, size=(2, n_borders)), 1 + rng.random((n_borders, 2)), m)
    sizes, traits = rng.uniform(5, 90, m), rng.normal(0, 40, (m, 3))
    return bridged(Regions(sizes, traits, *borders, rng.normal(0, 9, (m, 2)), np.empty((m, 0)), np.zeros(m)))


@given(seed=st.integers(0, 999), m=st.integers(2, 60), density=st.integers(0, 4), goal=st.integers(1, 9))
def test_merging_reaches_the_goal_and_keeps_the_sums(seed, m, density, goal):
    start = random_regions(m, density * m, np.random.default_rng(seed))
    groups, merged, _ = merge(start, goal, np.zeros(m, int))
    assert len(merged) == min(goal, m)
    np.testing.assert_allclose(merged.traits, np.eye(len(merged))[groups].T @ start.traits)
    crossing = np.ptp(groups[start.ends], axis=1) > 0
    np.testing.assert_allclose(merged.borders.sum(axis=0), start.borders[crossing].sum(axis=0))


@given(seed=st.integers(0, 999))
def test_different_seeds_never_merge(seed):
    rng = np.random.default_rng(seed)
    seeds = np.r_[1, 2, rng.integers(4, size=8), np.zeros(50, int)]
    groups, _, merged = merge(random_regions(60, 150, rng), 1, seeds)
    assert merged.all()
    np.testing.assert_array_equal(merged[groups][seeds > 0], seeds[seeds > 0])


def test_small_rounds_are_greedy_merging(monkeypatch):
    monkeypatch.setattr(regions, "_SHARE_A_ROUND", 1e-9)
    start = current = random_regions(40, 120, np.random.default_rng(0))
    expected = np.arange(40)
    while len(current) > 5:
        first, second = current.ends[current.costs().argmin()]
        step = np.unique(
            np.where(np.arange(len(current)) == second, first, np.arange(len(current))), False, True
        )[1]
        expected, current = step[expected], current.grouped(step)
    found = merge(start, 5, np.zeros(40, int))[0]
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)
