import numpy as np
import pytest
import reference
import scipy.sparse as sp
from scipy.stats import ortho_group

from eigencut import InputError, metrics


def test_accuracy_matches_labels_one_to_one():
    assert metrics.accuracy(["a", "a", "b", "b"], [7, 7, 3, 3]) == 1
    assert metrics.accuracy([0, 0, 0, 0, 1], [0, 0, 1, 1, 2]) == 0.6
    assert metrics.clustering_error([0, 0, 1, 1], [1, 1, 1, 0]) == 0.25
    with pytest.raises(InputError, match="equally long"):
        metrics.accuracy([0, 1], [0])


def test_projection_error_ignores_shift_rotation_and_scale():
    vectors = np.random.default_rng(0).standard_normal((5000, 3))
    assert metrics.projection_error(vectors, 5 * vectors @ ortho_group.rvs(3, random_state=0) + 2) < 1e-12
    noisy = vectors + 0.1 * np.random.default_rng(1).standard_normal(vectors.shape)
    assert metrics.projection_error(vectors, noisy) == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize("form", [np.asarray, sp.coo_matrix])
def test_normalized_cut(form):
    matrix, labels = reference.random_graph(30, 0.3, 0), np.arange(30) % 3
    assert metrics.normalized_cut(form(matrix), labels) == pytest.approx(
        3 - reference.cut_objective(matrix, labels, 0)
    )
