import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut._core.union_find import linked


@pytest.mark.parametrize("count", [0, 30, 100, 400])
def test_a_list_of_edges_has_scipys_components(count):
    one, other = np.random.default_rng(count).integers(150, size=(2, count))
    links = sp.csr_array((np.ones(count), (one, other)), (150, 150))
    assert np.array_equal(linked(one, other, 150), connected_components(links, directed=False)[1])
