import numpy as np

from eigencut.cluster.tuning.scores import _subdivided
from eigencut.cluster.tuning.separation import _halving_costs


def test_halving_a_chain_costs_one_link_and_a_ring_two():
    chain = np.eye(8, k=1) + np.eye(8, k=-1)
    ring = chain + np.eye(8, k=7) + np.eye(8, k=-7)
    weights = np.block([[chain, np.zeros((8, 8))], [np.zeros((8, 8)), ring]])
    np.testing.assert_allclose(_halving_costs(weights, np.repeat([0, 1], 8)), [1, 2])


def test_subdividing_drops_slivers_but_not_small_whole_parts():
    parts = np.repeat([0, 1, 1, 2], [10, 1, 10, 2])
    assert _subdivided(np.repeat([0, 1], [11, 12]), parts, 3).tolist() == [0] * 11 + [1] * 10 + [2] * 2
