import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from shapes import blobs, communities
from sklearn.metrics import adjusted_rand_score

from eigencut import SpectralClustering
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.mending import _gain_as_one, mended


@given(st.integers(0, 2**31), st.integers(2, 4))
def test_the_gain_is_a_difference_of_log_likelihoods(seed, k):
    points, labels = blobs(range(200, 200 * k + 1, 200), 4, 3, seed)
    residuals = points - np.array([points[labels == c].mean(axis=0) for c in range(k)])[labels]
    one, several = (
        multivariate_normal(cov=np.cov(x.T)).logpdf(x).mean()
        for x in (points - points.mean(axis=0), residuals)
    )
    several += np.log(np.bincount(labels) / len(labels))[labels].mean()
    assert _gain_as_one(points, labels) == pytest.approx(one - several, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dimensions", [5, 12])
def test_a_large_group_stays_whole_beside_small_ones_that_touch_it(dimensions, seed):
    points, labels = blobs([1000, 150, 80], dimensions, 5.2, seed)
    model = SpectralClustering("auto", random_state=seed).fit(points)
    assert model.n_clusters_ == 3 and adjusted_rand_score(labels, model.labels_) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_groups_are_not_taken_for_pieces_of_one(seed):
    assert (
        SpectralClustering("auto", random_state=seed).fit(blobs([300] * 5, 8, 3.7, seed)[0]).n_clusters_ == 5
    )


@pytest.mark.filterwarnings("error")
def test_pieces_that_lie_on_one_spot_are_joined():
    matrix, labels = communities(4, 20, 0, noise=0.3)
    joined = mended(SparseGraph.of_matrix(matrix), labels + 1, np.arange(80), np.ones((80, 2)))
    assert joined.max() < 4
