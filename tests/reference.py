"""Slow, dense, plain versions of the core's formulas."""

import numpy as np
import scipy.linalg
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

from eigencut.geometry.base import Geometry
from eigencut.geometry.space import Space


def geometry_of(points, n_landmarks=20):
    """The points as they are, with no shift or scaling."""
    space = Space(np.zeros(points.shape[1]), 1.0, None, False)
    return Geometry(points.astype(np.float32), space, n_landmarks, "random", 0, points)


def dense(graph):
    return graph.matmat(np.eye(graph.n_nodes))


def neighbors(points, count):
    squares = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    indices = np.argsort(squares, axis=1)[:, :count]
    return indices, np.take_along_axis(squares, indices, axis=1)


def symmetric(indices, weights):
    matrix = np.zeros((len(indices), len(indices)))
    np.put_along_axis(matrix, indices, weights, axis=1)
    return (matrix + matrix.T) / 2


def entropic(squares, perplexity):
    def row(gaps, log_beta):
        weights = np.exp(-np.exp(log_beta) * gaps)
        return weights / weights.sum()

    def excess(log_beta, gaps):
        p = row(gaps, log_beta)
        return -np.sum(p[p > 0] * np.log(p[p > 0])) - np.log(perplexity)

    return np.array([row(gaps, brentq(excess, -40, 40, (gaps,))) for gaps in squares - squares[:, :1]])


def linear_weights(points, landmarks, count, ridge):
    weights = np.zeros((len(points), len(landmarks)))
    for i, near in enumerate(np.argsort(cdist(points, landmarks), axis=1)[:, :count]):
        offsets = points[i].astype(float) - landmarks[near]
        gram = offsets @ offsets.T
        z = np.linalg.solve(gram + ridge * np.trace(gram) / count * np.eye(count), np.ones(count))
        weights[i, near] = z / z.sum()
    return weights


def eigenpairs(affinity, count, basis=None):
    """L x = λ D x, within the span of `basis` if one is given."""
    basis = np.eye(len(affinity)) if basis is None else basis
    degrees = np.diag(affinity.sum(axis=1))
    values, vectors = scipy.linalg.eigh(basis.T @ (degrees - affinity) @ basis, basis.T @ degrees @ basis)
    return values[:count], basis @ vectors[:, :count]


def cut_objective(affinity, labels, tau):
    members = [labels == c for c in np.unique(labels)]
    return sum(affinity[np.ix_(m, m)].sum() / (affinity[m].sum() + tau) for m in members)


def random_graph(n, density, seed):
    """Connected, with random weights."""
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((n, n)) * (rng.random((n, n)) < density), 1) + np.eye(n, k=1) * 0.1
    return upper + upper.T
