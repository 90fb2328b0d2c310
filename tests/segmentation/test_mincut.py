from itertools import product

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import maximum_flow

from eigencut.segmentation.mincut import contested, source_side


def random_edges(n, count, rng):
    ends = rng.integers(n, size=(count, 2))
    ends = ends[ends[:, 0] != ends[:, 1]]
    return ends, rng.integers(6, size=len(ends))


@given(seed=st.integers(0, 999), n=st.integers(1, 400), density=st.integers(0, 5))
def test_the_cut_costs_as_much_as_scipys_flow_carries(seed, n, density):
    rng = np.random.default_rng(seed)
    (ends, weights), pulls = (
        random_edges(n, density * n, rng),
        rng.integers(-9, 10, n) * (rng.random(n) < 0.6),
    )
    room = np.zeros((n + 2, n + 2), np.int32)
    np.add.at(room, tuple(ends.T), weights)
    room += room.T
    room[n, :n], room[:n, n + 1] = pulls.clip(0), (-pulls).clip(0)
    side = np.r_[source_side(pulls, ends, weights), True, False]
    assert room[side][:, ~side].sum() == maximum_flow(sp.csr_array(room), n, n + 1).flow_value


@given(seed=st.integers(0, 999))
def test_a_contest_of_two_labels_among_fixed_others_has_the_best_outcome(seed):
    rng = np.random.default_rng(seed)
    labels = np.r_[rng.choice([1, 4], 8), 0, 1, 2, 4]
    rivals, gains = np.r_[5 - labels[:8], labels[8:]], np.r_[rng.normal(0, 4, 8), np.zeros(4)]
    ends, weights = random_edges(12, 25, rng)

    def worth(choice):
        return gains @ (choice != labels) - weights @ (choice[ends[:, 0]] != choice[ends[:, 1]])

    best = max(worth(np.r_[free, labels[8:]]) for free in product([1, 4], repeat=8))
    assert np.isclose(worth(contested(labels, rivals, gains, ends, weights)), best)
