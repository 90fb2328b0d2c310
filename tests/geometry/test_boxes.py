import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from eigencut.geometry.neighbors.boxes import nearest_in_order, patch_order


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 30), st.integers(1, 40)),
    m=st.integers(1, 200),
    count=st.integers(1, 9),
    contrast=st.sampled_from([0, 1, 100]),
)
def test_search_is_exact(shape, m, count, contrast):
    rng = np.random.default_rng(m)
    cells = np.indices(shape).reshape(3, -1).T
    points = np.column_stack([cells, contrast * rng.normal(size=len(cells))]).astype("f")
    landmarks = points[rng.integers(len(points), size=m)] + rng.normal(size=(m, 4)).astype("f")
    order = patch_order(shape)
    assert sorted(order) == list(range(len(points)))
    indices, squares = nearest_in_order(points, order, landmarks, count)
    distances = cdist(points, landmarks, "sqeuclidean")
    np.testing.assert_allclose(squares, np.sort(distances, axis=1)[:, :count], rtol=1e-5)
    np.testing.assert_allclose(squares, np.take_along_axis(distances, indices, axis=1), rtol=1e-5)
