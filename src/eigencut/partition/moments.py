"""What the supernodes keep of their points: enough to fit and to judge Gaussian mixtures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencut._core.blocks import sum_blocks
from eigencut._core.jit import filled, kernel, plain
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.outliers import middle

_FARTHEST = 3.0  # Times the median distance from the centre.
_SAMPLE, _BLOCK = 50_000, 8_192
_SHAPE_AXES = 16  # Principal axes, along which a cluster may have a covariance of its own.
_SHRINKAGE = 0.1  # Of a shared covariance, towards a sphere.
_RIDGE = 0.003  # Of a typical axis's variance.


@dataclass(frozen=True, eq=False)
class Moments:
    """In the points' principal axes, about their mean, and in units of a typical axis's deviation."""

    points: np.ndarray  # (n, p) float32, of the nodes.
    weights: np.ndarray  # (n,) rows.
    sizes: np.ndarray  # (m,) rows.
    means: np.ndarray  # (m, p)
    spreads: np.ndarray  # (m,) mean squared distances from the means.
    products: np.ndarray  # (m, q²) sums of xx' on the leading axes.
    variances: np.ndarray  # (p,) along the axes.
    steps: np.ndarray  # (c, p), of the discrete columns.

    @cached_property
    def floor(self) -> np.ndarray:
        """Added to every covariance: what steps hide, and more where the rows are too few to estimate one."""
        ridge = _RIDGE + 0.5 * self.variances.sum() / self.sizes.sum()
        return self.steps.T @ self.steps / 12 + ridge * np.eye(len(self.variances))

    @cached_property
    def in_use(self) -> np.ndarray:
        """(p,): near 1 for an axis that counts, and near 0 for one that the floor hides."""
        return self.variances / (self.variances + self.floor.diagonal())

    @cached_property
    def logdet(self) -> float:
        """Of the covariance of all the points."""
        return float(np.linalg.slogdet(np.diag(self.variances) + self.floor)[1])

    @cached_property
    def squares(self) -> np.ndarray:
        """(m,) mean squared lengths."""
        return np.vecdot(self.means, self.means) + self.spreads

    def centres(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The means and the sizes of clusters of supernodes."""
        sizes = np.bincount(labels, self.sizes, k)
        return summed(self.means, labels, self.sizes, k) / np.maximum(sizes, 1e-300)[:, None], sizes

    def centres_of_nodes(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        sizes, shares = np.bincount(labels, self.weights, k), self.weights.astype(np.float32)[:, None]
        return Coding(plain(labels[:, None], np.int32), shares, k).restrict(self.points) / sizes[
            :, None
        ], sizes

    def shared_covariance(self, centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return np.diag(self.variances) + self.floor - (centres.T * sizes) @ centres / sizes.sum()

    def discriminants(self, centres: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest cluster under one shared covariance has the largest `point @ matrix + offsets`."""
        shared = self.shared_covariance(centres, sizes)
        sphere = np.square(shared).sum() / shared.trace() * np.eye(len(shared))
        matrix = np.linalg.solve(shared + _SHRINKAGE * (sphere - shared), centres.T)
        return matrix, np.log(sizes) - np.vecdot(centres, matrix.T) / 2

    def own_covariances(self, labels: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(k, q, q) on the leading axes. Each is drawn to the shared one by as many rows as it has axes."""
        k, q = len(sizes), min(centres.shape[1], _SHAPE_AXES)
        scatters = summed(self.products, labels, np.ones(len(labels)), k).reshape(k, q, q)
        scatters -= sizes[:, None, None] * centres[:, :q, None] * centres[:, None, :q]
        prior = 2 * (q + 1)
        shrunk = (scatters + prior * scatters.sum(axis=0) / sizes.sum()) / (sizes + prior)[:, None, None]
        return shrunk + self.floor[:q, :q]


def moments_of(geometry: Geometry, groups: np.ndarray) -> Moments:
    weights = np.ones(len(geometry)) if geometry.weights is None else geometry.weights.astype(np.float64)
    points, step = pulled_in(geometry.points), -(-len(geometry) // _SAMPLE)
    points -= sum_blocks(lambda b: weights[b] @ points[b], len(points), _BLOCK) / weights.sum()
    some = points[::step] * np.sqrt(weights[::step, None]).astype(np.float32)
    scatter = sum_blocks(lambda b: (some[b].T @ some[b]).astype(np.float64), len(some), _BLOCK)
    variances, axes = (x[..., ::-1] for x in np.linalg.eigh(scatter))
    variances = np.maximum(variances, 0) / weights[::step].sum()
    typical = variances @ variances / (variances.sum() or 1.0) or 1.0
    axes = axes / np.sqrt(typical)
    points = points @ axes.astype(np.float32)
    steps = axes[:0] if geometry.steps is None else geometry.steps @ axes
    m, q = int(groups.max()) + 1, min(points.shape[1], _SHAPE_AXES)
    sizes = np.bincount(groups, weights)
    sums, squares, products = _sums(points, plain(groups, np.int32), weights, m, q)
    means = sums / sizes[:, None]
    spreads = np.maximum(squares.sum(axis=1) / sizes - np.vecdot(means, means), 0)
    variances = squares.sum(axis=0) / sizes.sum()
    return Moments(points, weights, sizes, means, spreads, products, variances, steps)


def pulled_in(points: np.ndarray) -> np.ndarray:
    """Centred, with far points brought much nearer, or a few would decide every fit."""
    points = points - middle(points[:: -(-len(points) // 1000)])
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))
    ratios = np.maximum(lengths / (_FARTHEST * np.median(lengths) or 1.0), 1)
    points *= ((1 + np.log1p(np.log(ratios))) / ratios).astype(np.float32)[:, None]
    return points


def summed(values: np.ndarray, labels: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """(k, c): the weighted sum of each label's rows."""
    return _summed(plain(values, np.float64), plain(labels, np.int32), weights, k)


@kernel
def _summed(values: np.ndarray, labels: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    out = filled(np.empty((k, values.shape[1])), 0)
    for i in range(len(labels)):
        label, weight = np.uint32(labels[i]), weights[i]
        for c in range(values.shape[1]):
            out[label, c] += weight * values[i, c]
    return out


@kernel
def _sums(
    points: np.ndarray, groups: np.ndarray, weights: np.ndarray, m: int, q: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    p = points.shape[1]
    sums, squares = filled(np.empty((m, p)), 0), filled(np.empty((m, p)), 0)
    products = filled(np.empty((m, q * q)), 0)
    for i in range(len(points)):
        group = np.uint32(groups[i])
        for a in range(p):
            value = weights[i] * points[i, a]
            sums[group, a] += value
            squares[group, a] += value * points[i, a]
        for a in range(q):
            value = weights[i] * points[i, a]
            for b in range(q):
                products[group, a * q + b] += value * points[i, b]
    return sums, squares, products
