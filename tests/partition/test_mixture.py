import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, multivariate_t

from eigencut.partition import mixture
from eigencut.partition.mixture import log_likelihood, silhouette

seeds = st.integers(0, 2**31)


@given(seeds)
def test_the_silhouette_equals_its_pairwise_form(seed):
    points, labels = np.random.default_rng(seed).normal(size=(40, 3)), np.arange(40) % 4
    squares, widths = cdist(points, points, "sqeuclidean"), []
    for row, own in enumerate(labels):
        inside = np.sqrt(squares[row, labels == own].sum() / 9)
        outside = min(np.sqrt(squares[row, labels == other].mean()) for other in {0, 1, 2, 3} - {own})
        widths.append((outside - inside) / max(inside, outside))
    assert silhouette(points, labels) == pytest.approx(np.mean(widths))


@given(seeds)
def test_the_likelihood_is_each_points_given_the_earlier_ones_of_its_cluster(seed):
    points, labels = np.random.default_rng(seed).normal(size=(20, 3)), np.repeat([0, 1, 2], [2, 6, 12])
    residuals = points - np.array([points[labels == c].mean(axis=0) for c in range(3)])[labels]
    shared, prior, total = mixture._shared_covariance(residuals), 8, 0.0
    for cluster in range(3):
        rows = residuals[labels == cluster]
        for seen, row in enumerate(rows):
            mean = rows[:seen].sum(axis=0) / (1 + seen)
            scatter = prior * shared + rows[:seen].T @ rows[:seen] - (1 + seen) * np.outer(mean, mean)
            freedom = prior + 2 + seen
            total += multivariate_t(mean, scatter * (2 + seen) / (1 + seen) / freedom, freedom).logpdf(row)
            total += np.log(len(rows) / 20)
    assert log_likelihood(points, labels) == pytest.approx(total / points.size + np.log(2 * np.pi) / 2)


def test_the_likelihood_of_large_clusters_is_that_of_their_own_gaussians():
    labels = np.repeat([0, 1], [9000, 3000])
    points = np.random.default_rng(0).normal(size=(12_000, 2)) * np.array([[1, 2], [3, 1]])[labels]
    parts = [points[labels == cluster] for cluster in (0, 1)]
    total = sum(
        np.sum(multivariate_normal(x.mean(axis=0), np.cov(x.T)).logpdf(x) + np.log(len(x) / 12_000))
        for x in parts
    )
    assert log_likelihood(points, labels) == pytest.approx(
        total / points.size + np.log(2 * np.pi) / 2, abs=3e-3
    )


def test_halving_one_gaussian_lowers_the_likelihood():
    points = np.random.default_rng(0).normal(size=(3000, 3))
    assert log_likelihood(points, (points[:, 0] > 0) * 1) < log_likelihood(points, np.zeros(3000, int))


@given(seeds, st.sampled_from([4, 9]))
def test_the_linear_rule_picks_the_likeliest_gaussian(seed, dimensions):
    labels, rng = np.repeat([0, 1, 3], [150, 40, 10]), np.random.default_rng(seed)
    points = 1000 + (rng.normal(size=(200, dimensions)) + labels[:, None]) @ rng.normal(
        size=(dimensions,) * 2
    )
    means, sizes = mixture.means_of(points, labels, 5)
    shared = mixture._shared_covariance(points - means[labels])
    scores = np.full((5, 200), -np.inf)
    for c in (0, 1, 3):
        scores[c] = np.log(sizes[c]) + multivariate_normal.logpdf(points, means[c], shared)
    chosen = mixture._likeliest(points, labels, 5)(points)
    np.testing.assert_allclose(scores[chosen, np.arange(200)], scores.max(axis=0), atol=1e-3)
