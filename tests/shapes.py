"""Small data sets with known clusters."""

import numpy as np
import scipy.sparse as sp


def blobs(sizes, dimensions, gap, seed):
    """Unit Gaussians whose centres are all `gap` apart."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.eye(len(sizes), dimensions) * gap / 2**0.5
    return centres[labels] + np.random.default_rng(seed).standard_normal((len(labels), dimensions)), labels


def topics(n, dimensions, k, seed):
    """Unit vectors round k directions, with sizes that fall off like word counts."""
    rng = np.random.default_rng(seed)
    directions, shares = rng.standard_normal((k, dimensions)), np.arange(1, k + 1) ** -0.7
    labels = rng.choice(k, n, p=shares / shares.sum())
    points = directions[labels] + 1.2 * rng.standard_normal((n, dimensions))
    return (points / np.linalg.norm(points, axis=1)[:, None]).astype(np.float32), labels


def communities(k, size, seed, degree=16, noise=0.1):
    """A planted partition in which a share `noise` of the edges lands anywhere."""
    rng, n = np.random.default_rng(seed), k * size
    labels = np.repeat(np.arange(k), size)
    sources = rng.integers(n, size=n * degree // 2)
    homes = np.where(rng.random(len(sources)) < noise, rng.integers(k, size=len(sources)), labels[sources])
    targets = homes * size + rng.integers(size, size=len(sources))
    links = sp.csr_array(((sources != targets) * 1.0, (sources, targets)), shape=(n, n))
    graph = (links + links.T).sign()
    graph.eliminate_zeros()
    return graph, labels
