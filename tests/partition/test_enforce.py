import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigencut import EigencutWarning
from eigencut.data.pairs import Pairs, links
from eigencut.partition.enforce import colour, enforce_constraints


def pairs_of(must=(), cannot=()):
    return Pairs(*(np.array(ends, int).reshape(-1, 2) for ends in (must, cannot)))


# Few pairs leave many answers, and very many spell one out. In between, any colouring heuristic can fail.
@given(st.integers(0, 10_000), st.integers(2, 6), st.sampled_from([5, 60, 3000]))
def test_pairs_from_any_true_clustering_are_all_obeyed(seed, k, count):
    rng = np.random.default_rng(seed)
    truth, ends = rng.integers(k, size=80), rng.integers(80, size=(count, 2))
    same = truth[ends[:, 0]] == truth[ends[:, 1]]
    pairs, labels = Pairs(ends[same], ends[~same]), rng.permutation(80) % k
    obedient = enforce_constraints(labels, pairs, rng.normal(size=(80, 4)), None, k)
    assert pairs.broken(obedient) == 0
    assert len(set(obedient)) == k
    free = np.setdiff1d(np.arange(80), ends)
    assert (obedient[free] == labels[free]).all()


@given(st.integers(0, 10_000))
def test_two_clusters_are_coloured_at_the_least_cost(seed):
    rng = np.random.default_rng(seed)
    ends = np.c_[rng.integers(4, size=6), rng.integers(4, 9, size=6)]
    costs = rng.random((9, 2))
    choices = np.array(list(itertools.product((0, 1), repeat=9)))
    allowed = choices[(choices[:, ends[:, 0]] != choices[:, ends[:, 1]]).all(axis=1)]
    best = allowed[costs[np.arange(9), allowed].sum(axis=1).argmin()]
    assert colour(links(ends, 9), costs).tolist() == best.tolist()


def test_cannot_links_alone_that_defeat_a_greedy_pass_are_obeyed():
    rng, failures = np.random.default_rng(0), 0
    for ends in rng.integers(150, size=(60, 350, 2)):
        ends = ends[ends[:, 0] % 3 != ends[:, 1] % 3]
        colours = colour(links(ends, 150), rng.random((150, 3)))
        failures += (colours[ends[:, 0]] == colours[ends[:, 1]]).any()
    assert failures <= 3  # A greedy pass fails on about 15.


def test_the_row_on_the_border_is_the_one_that_moves():
    vectors = np.array([[1, 0], [1, 0], [0.72, 0.7], [0, 1], [0, 1]])
    labels = np.array([0, 0, 0, 1, 1])
    for pairs in (pairs_of(must=[(2, 3)]), pairs_of(cannot=[(0, 2)])):
        assert enforce_constraints(labels, pairs, vectors, None, 2).tolist() == [0, 0, 1, 1, 1]


def test_a_cluster_that_is_emptied_is_filled_again():
    vectors, pairs = np.random.default_rng(0).normal(size=(8, 2)), pairs_of(must=[(0, 1), (1, 2), (2, 7)])
    labels = enforce_constraints(np.array([0] * 7 + [1]), pairs, vectors, None, 2)
    assert pairs.broken(labels) == 0
    assert set(labels) == {0, 1}


@pytest.mark.parametrize(("k", "fewest"), [(1, 6), (2, 2), (3, 1)])
def test_too_few_clusters_break_as_few_as_can_be_and_warn(k, fewest):
    pairs = pairs_of(cannot=list(itertools.combinations(range(4), 2)))
    with pytest.warns(EigencutWarning, match=f"{fewest} of the cannot-link"):
        labels = enforce_constraints(np.r_[[0] * 4, range(k)], pairs, np.eye(4 + k), None, k)
    assert pairs.broken(labels) == fewest
