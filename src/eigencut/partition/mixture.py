"""What the points say where clusters overlap and a graph's borders are noisy: Gaussians and silhouettes."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from eigencut._core.blocks import map_blocks
from eigencut.geometry.landmarks.coding import Coding

_SHRINKAGE = 0.1  # Of the shared covariance towards a sphere, which keeps it invertible.
_PRIOR = 2  # Points a dimension, by which a cluster's own covariance is drawn towards the shared one.
_STEPS = 10  # Later ones move few points.
_MOST_SCORES = 250_000_000  # Points times clusters, over all steps but the first, which gains the most.
_BLOCK = 131_072  # Scores that stay in the cache.
_MOST_DISTANCES = 2_000_000  # From points to centres, in one silhouette.
_FARTHEST = 3.0  # Times the median distance from the centre.

Rule = Callable[[np.ndarray], np.ndarray]  # From points to their labels.


def pulled_in(points: np.ndarray) -> np.ndarray:
    """In float64, with far points brought nearer, or a few outliers would decide every fit."""
    centre = np.median(points, axis=0).astype(np.float64)
    lengths = np.linalg.norm(points - centre, axis=1, keepdims=True)
    limit = _FARTHEST * np.median(lengths) or 1.0
    return centre + (points - centre) * (limit / np.maximum(lengths, limit))


def means_of(points: np.ndarray, labels: np.ndarray, k: int = 0) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.bincount(labels, minlength=k)
    return Coding.of_groups(labels, len(sizes)).restrict(points) / np.maximum(sizes, 1)[:, None], sizes


def _shared_covariance(residuals: np.ndarray) -> np.ndarray:
    scatter = residuals.T @ residuals / len(residuals)
    sphere = (scatter.diagonal().mean() + 1e-12) * np.eye(len(scatter))
    return (1 - _SHRINKAGE) * scatter + _SHRINKAGE * sphere


def linear_rule(points: np.ndarray, labels: np.ndarray, k: int) -> Rule:
    """Classification EM for Gaussians of one covariance, whose borders are straight."""
    rule = _likeliest(points, labels, k)
    for _ in range(min(_STEPS - 1, _MOST_SCORES // (k * len(points)))):
        before, labels = labels, rule(points)
        labels = np.where(np.bincount(labels, minlength=k)[before] > 0, labels, before)
        if np.array_equal(labels, before):
            break
        rule = _likeliest(points, labels, k)
    return rule


def _likeliest(points: np.ndarray, labels: np.ndarray, k: int) -> Rule:
    means, sizes = means_of(points, labels, k)
    matrix = np.linalg.solve(_shared_covariance(points - means[labels]), means.T)
    offset = np.where(sizes, np.log(np.maximum(sizes, 1)), -np.inf) - np.vecdot(means, matrix.T) / 2

    def best(rows: np.ndarray) -> np.ndarray:
        scores = rows @ matrix
        scores += offset
        return scores.argmax(axis=1)

    block = max(_BLOCK // k, 64)
    return lambda rows: np.concatenate(map_blocks(lambda b: best(rows[b]), len(rows), block))


def log_likelihood(points: np.ndarray, labels: np.ndarray) -> float:
    """Of the points and their labels, a point and dimension, with a Gaussian for each cluster.

    Each mean and covariance is integrated out (a normal-inverse-Wishart prior about the shared covariance),
    so a small cluster gains nothing by fitting its own points. Cutting one Gaussian in two lowers it, so it
    does not favour even sizes.
    """
    means, sizes = means_of(points, labels)
    residuals = points - means[labels]
    d, root = points.shape[1], np.linalg.cholesky(_shared_covariance(residuals))
    whitened = residuals[np.argsort(labels, kind="stable")] @ np.linalg.inv(root).T
    prior, total = _PRIOR * (d + 1), -len(points) * np.log(root.diagonal()).sum()
    for rows in np.split(whitened, np.cumsum(sizes)[:-1]):
        if size := len(rows):
            # The two products have the same eigenvalues, apart from zeros.
            scatter = np.linalg.eigvalsh(rows.T @ rows if size > d else rows @ rows.T) / prior
            freedom = prior + d + 1 - np.arange(d)
            misfit = (freedom[0] + size) * np.log1p(scatter).sum() + d * (
                size * np.log(prior / 2) + np.log1p(size)
            )
            misfit -= 2 * np.sum(gammaln((freedom + size) / 2) - gammaln(freedom / 2))
            total += size * np.log(size / len(points)) - misfit / 2
    return total / points.size


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    """Rousseeuw's, on root mean square distances, which need only each cluster's mean and spread."""
    means, sizes = means_of(points, labels)
    spreads = np.bincount(labels, np.einsum("ij,ij->i", points, points)) / np.maximum(sizes, 1)
    spreads[sizes == 0] = np.inf
    step = 1 + len(points) * len(sizes) // _MOST_DISTANCES
    points, labels = points[::step], labels[::step]
    squares, own = np.einsum("ij,ij->i", points, points), (labels, np.arange(len(points)))
    distances = -2 * means @ points.T  # A row for each cluster, as a minimum down the columns is faster.
    distances += spreads[:, None]
    inside = np.sqrt(np.maximum(distances[own] + squares, 0) * (sizes / np.maximum(sizes - 1, 1))[labels])
    distances[own] = np.inf
    outside = np.sqrt(np.clip(distances.min(axis=0) + squares, 1e-300, 1e300))
    return float(np.mean((outside - inside) / np.maximum(inside, outside) * (sizes[labels] > 1)))
