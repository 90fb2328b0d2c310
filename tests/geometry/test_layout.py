import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial import cKDTree
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from eigencut.geometry.layout import _drawn_neighbours, contracted, lay_out


def test_neighbours_in_the_graph_end_up_near_from_any_start():
    X, digits = load_digits(return_X_y=True)
    graph, rng = sp.csr_array(kneighbors_graph(X, 10)), np.random.default_rng(0)
    points = lay_out(graph + graph.T, rng.normal(size=(len(X), 2)), rng)
    assert (digits[cKDTree(points).query(points, 11)[1][:, 1:]] == digits[:, None]).mean() > 0.95


def test_neighbours_are_drawn_by_weight():
    rng = np.random.default_rng(0)
    weights = rng.random((30, 30)) * (rng.random((30, 30)) < 0.2) * 10.0 ** rng.integers(-9, 9, (30, 1))
    weights[7] = 0
    drawn = _drawn_neighbours(sp.csr_array(weights), rng)
    weights[7, 7] = 1
    shares = np.array([np.bincount(row, minlength=30) for row in drawn]) / drawn.shape[1]
    np.testing.assert_allclose(shares, weights / weights.sum(axis=1, keepdims=True), atol=1 / drawn.shape[1])
    assert not shares[weights == 0].any()


@pytest.mark.parametrize("n", [1, 2, 50])
def test_nodes_without_links_stay_apart_and_in_the_picture(n):
    points = lay_out(sp.csr_array((n, n)), np.zeros((n, 2)), np.random.default_rng(0))
    assert len(np.unique(points, axis=0)) == n and np.abs(points).max() < 50


def test_a_contracted_path_is_a_path():
    path = sp.csr_array(sp.diags_array([np.ones(9), np.ones(9)], offsets=[1, -1]))
    path = sp.csr_array(sp.block_diag([path, np.ones((2, 2))]))  # No kept node is in reach of the last two.
    assert contracted(path, np.array([0, 3, 8])).toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
