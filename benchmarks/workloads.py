"""Made-up inputs of any size whose groups are known. Each gives the data and the groups."""

import numpy as np
import scipy.sparse as sp


def _zipf_groups(n, k, rng):
    weights = 1 / (5 + np.arange(k)) ** 0.8
    return rng.choice(k, n, p=weights / weights.sum())


def embeddings(n, k, d=384, seed=0):
    """Unit rows with a falling spectrum. A topic is a centre, eight directions of its own, and noise."""
    rng = np.random.default_rng(seed)
    groups = _zipf_groups(n, k, rng)

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    X, decay = np.empty((n, d), np.float32), ((10 + np.arange(d)) ** -0.5).astype(np.float32)
    for group, centre in enumerate(normal(k, d)):
        members = np.flatnonzero(groups == group)
        rows = decay * (
            centre + 0.3 * (normal(len(members), 8) @ normal(8, d)) + 0.6 * normal(len(members), d)
        )
        X[members] = rows / np.linalg.norm(rows, axis=1)[:, None]
    return X, groups


def network(n, k, seed=0):
    """A block model with Pareto degrees, 20 on average. Three links in ten ignore the blocks."""
    rng = np.random.default_rng(seed)
    groups, n_links = np.sort(_zipf_groups(n, k, rng)), 10 * n
    # Each node owns a stretch of a line as long as its expected degree, so a uniform point picks a node.
    line = np.r_[0, np.minimum(1 + rng.pareto(2, n), 100).cumsum()]
    borders = line[np.searchsorted(groups, np.arange(k + 1))]
    sources = line.searchsorted(line[-1] * rng.random(n_links), "right") - 1
    local = rng.random(n_links) >= 0.3
    start = np.where(local, borders[groups[sources]], 0)
    length = np.where(local, borders[groups[sources] + 1], line[-1]) - start
    targets = line.searchsorted(start + length * rng.random(n_links), "right") - 1
    shuffled = rng.permutation(n).astype(np.int32)
    ends = tuple(shuffled[end[sources != targets]] for end in (sources, targets))
    half = sp.csr_array((np.ones(len(ends[0]), np.float32), ends), shape=(n, n))
    return (half + half.T).sign(), groups[shuffled.argsort()]


def needles(n, n_needles=10, seed=0):
    """Three Gaussians in 16 dimensions, and far ones of 25 rows each."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(3, size=n)
    groups[rng.choice(n, 25 * n_needles, replace=False)] = 3 + np.tile(np.arange(n_needles), 25)
    noise = rng.standard_normal((n, 16), np.float32)
    return noise + 4 * rng.standard_normal((3 + n_needles, 16), np.float32)[groups], groups


def shifted(images, digits, n, seed=0):
    """Bytes of 28 × 28 pictures drawn at random, each moved by up to a pixel and dimmed by up to 15%."""
    rng = np.random.default_rng(seed)
    drawn, moves = rng.integers(len(digits), size=n), rng.integers(9, size=n)
    X, squares = np.empty((n, 28, 28), np.uint8), images.reshape(-1, 28, 28)
    for move, (down, right) in enumerate(np.ndindex(3, 3)):
        light = rng.uniform(0.85, 1, (np.sum(moves == move), 1, 1)).astype(np.float32)
        X[moves == move] = light * np.roll(squares, (down - 1, right - 1), (1, 2))[drawn[moves == move]]
    return X.reshape(n, -1), digits[drawn]
