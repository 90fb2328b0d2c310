"""Seeded, made-up data sets on which the default's score is fitted: with groups, and with none.

`grouped(number)` gives the kind, the input and the true labels, in which −1 is not scored. `plain(number)`
gives the kind and an input that has no groups. A sparse square input is a graph, and the kind `gower`
gives distances.
"""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import pdist, squareform
from scipy.stats import ortho_group
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize, scale


def _between(rng, low, high):
    """Even on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _count(rng, low, high):
    return int(_between(rng, low, high + 1))


def _labels(rng, n, k, least=6):
    """Groups of sizes that are even in some draws, and far from it in others."""
    shares = np.exp(rng.choice([0, 0.3, 0.7, 1.3]) * rng.standard_normal(k))
    return np.repeat(np.arange(k), np.maximum(shares / shares.sum() * n, least).astype(int))


def _centres(rng, k, d, gap):
    """No two nearer than `gap`, and many about that near."""
    centres = np.zeros((1, d))
    while len(centres) < k:
        step = normalize(rng.standard_normal((1, d)))[0] * gap * rng.uniform(1, 1.4)
        new = centres[rng.integers(len(centres))] * (1 if d < 8 else rng.random()) + step
        if np.linalg.norm(centres - new, axis=1).min() >= gap:
            centres = np.r_[centres, [new]]
    return centres


def _turned(rng, X):
    return X @ ortho_group.rvs(X.shape[1], random_state=rng) if X.shape[1] > 1 else X


def blobs(rng):
    d, k = _count(rng, 1, 40), _count(rng, 2, 14)
    y = _labels(rng, _count(rng, 20 * k, 3000), k)
    X = rng.standard_normal((len(y), d))
    if rng.random() < 0.5:  # Each of its own shape and size.
        for group in range(k):
            X[y == group] = _turned(
                rng, X[y == group] * np.exp(0.35 * rng.standard_normal(d) - 0.3 * rng.random())
            )
    if rng.random() < 0.25:
        X /= np.sqrt(rng.chisquare(6, (len(y), 1)) / 5)
    return X + _centres(rng, k, d, _between(rng, 3.8, 11))[y], y


def islands(rng):
    """Large groups beside tiny far ones, a remote one, or both."""
    d, k, extra = _count(rng, 2, 20), _count(rng, 1, 5), _count(rng, 1, 9)
    y = _labels(rng, _count(rng, 500, 6000), k, 40)
    centres = np.r_[
        _centres(rng, k, d, _between(rng, 5, 30)), _centres(rng, extra + 1, d, _between(rng, 80, 900))[1:]
    ]
    sizes = [_count(rng, 6, 25 if extra > 2 else len(y) // 2) for _ in range(extra)]
    y = np.r_[y, np.repeat(k + np.arange(extra), sizes)]
    return centres[y] + rng.standard_normal((len(y), d)), y


def cluttered(rng):
    """Groups in an even background, or with outliers, which are not scored."""
    d, k = _count(rng, 2, 10), _count(rng, 2, 7)
    y = _labels(rng, _count(rng, 400, 2000), k, 40)
    X = _centres(rng, k, d, _between(rng, 5, 18))[y] + rng.standard_normal((len(y), d))
    if rng.random() < 0.5:
        noise = rng.uniform(X.min() - 4, X.max() + 4, (int(len(y) * rng.uniform(0.05, 0.9)), d))
    else:
        noise = _between(rng, 50, 2000) + _between(rng, 0.3, 300) * rng.standard_normal(
            (_count(rng, 2, len(y) // 30), d)
        )
    return np.r_[X, noise], np.r_[y, np.full(len(noise), -1)]


def _shape(rng, n, d):
    """An arc, a ring, a bar, a box or a shell, about two units across."""
    kind, X = rng.integers(5), np.zeros((n, d))
    if kind < 2:
        angles = rng.uniform(0, np.pi * (2 if kind else rng.uniform(0.7, 1.3)), n)
        X[:, :2] = np.c_[np.cos(angles), np.sin(angles)]
    elif kind == 2:
        X[:, 0] = rng.uniform(-1, 1, n)
    else:
        X[:, :3] = (
            rng.uniform(-0.6, 0.6, (n, min(d, 3)))
            if kind == 3
            else normalize(rng.normal(size=(n, min(d, 3))))
        )
    return _turned(rng, X)


def shapes(rng):
    d, k, noise = _count(rng, 2, 6), _count(rng, 2, 7), _between(rng, 0.01, 0.07)
    y, parts = _labels(rng, _count(rng, 250 * k, 5000), k, 150), []
    for size in np.bincount(y):
        part, way = _shape(rng, size, d) * _between(rng, 0.6, 1.6), normalize(rng.normal(size=(1, d)))
        gap = (4 * noise + 0.15) * _between(rng, 1, 5)
        while parts and min(np.linalg.norm(x[:150, None] - part[:150], axis=2).min() for x in parts) < gap:
            part = part + 0.15 * way
        parts.append(part)
    return np.concatenate(parts) + noise * rng.standard_normal((len(y), d)), y


def curves(rng):
    """Nested rings, spirals, parallel waves or spots in a ring, often in noise, which is not scored."""
    k, kind = _count(rng, 2, 4), rng.integers(4)
    y = _labels(rng, _count(rng, 120 * k, 4000), k, 100)
    along = rng.random(len(y))
    if kind == 2:
        X = np.c_[_between(rng, 3, 12) * along, y + rng.uniform(0, 1.2) * np.sin(rng.uniform(3, 12) * along)]
    else:
        radii, angles = (y + 1, along) if kind else (k * (0.4 + along), along + y / k)
        X = radii[:, None] * np.c_[np.cos(2 * np.pi * angles), np.sin(2 * np.pi * angles)]
    if kind == 3:  # One ring around spots.
        spots = 0.5 * k * np.c_[np.cos(2 * np.pi * y / (k - 1)), np.sin(2 * np.pi * y / (k - 1))]
        X = np.where(y[:, None] == k - 1, X, spots + rng.uniform(0, 0.1) * k * rng.standard_normal(X.shape))
    X = X + _between(rng, 0.02, 0.14) * rng.standard_normal(X.shape)
    noise = rng.uniform(X.min(axis=0), X.max(axis=0), (int(len(y) * rng.choice([0, 0.03, 0.12])), 2))
    return np.r_[X, noise], np.r_[y, np.full(len(noise), -1)]


def touching(rng):
    """Up to dozens of like groups in a plane or in space, which may overlap."""
    d, k = rng.integers(2, 4), _count(rng, 3, 50)
    y = _labels(rng, min(k * _count(rng, 25, 250), 5000), k, 20)
    spreads = np.exp(0.2 * rng.standard_normal((k, d)))[y]
    return _centres(rng, k, d, _between(rng, 3.8, 7))[y] + spreads * rng.standard_normal((len(y), d)), y


def few_rows(rng):
    """A handful of rows in each of a few clear groups, or a small table of groups that touch."""
    if rng.random() < 0.5:
        d, y = _count(rng, 3, 200), np.repeat(np.arange(k := _count(rng, 2, 5)), rng.integers(4, 12, k))
        return _centres(rng, k, d, (3 + d**0.5) * rng.uniform(1.5, 3))[y] + rng.standard_normal(
            (len(y), d)
        ), y
    d, y = rng.integers(2, 4), _labels(rng, _count(rng, 120, 400), k := rng.integers(3, 8), 20)
    spreads = np.exp(0.25 * rng.standard_normal((k, d)))[y]
    return _centres(rng, k, d, rng.uniform(4.2, 5.5))[y] + spreads * rng.standard_normal((len(y), d)), y


def short_survey(rng):
    """Types of respondent, who each say yes to a few questions of their own."""
    y = _labels(rng, _count(rng, 300, 2000), k := rng.integers(2, 5), 80)
    leanings = np.arange(k * rng.integers(2, 4) + 2 * (k == 2)) % k == y[:, None]
    return 1.0 * (leanings ^ (rng.random(leanings.shape) < rng.uniform(0.05, 0.12))), y


def in_noise(rng):
    """Clear groups in an even background that holds many of the rows, which are not scored."""
    d, k = _count(rng, 2, 8), _count(rng, 2, 6)
    y = _labels(rng, _count(rng, 500, 1500), k, 100)
    X = _centres(rng, k, d, rng.uniform(9, 20))[y] + rng.standard_normal((len(y), d))
    noise = rng.uniform(X.min() - 5, X.max() + 5, (int(len(y) * rng.uniform(0.3, 1)), d))
    return np.r_[X, noise], np.r_[y, np.full(len(noise), -1)]


def themes(rng):
    """Far themes of one to three clear groups each. The labels are the themes."""
    d, k = _count(rng, 2, 20), _count(rng, 2, 7)
    homes = np.repeat(np.arange(k), np.r_[rng.integers(2, 4, 2), rng.integers(1, 4, k - 2)])
    offsets = np.concatenate(
        [_centres(rng, count, d, gap := _between(rng, 9, 20)) for count in np.bincount(homes)]
    )
    groups = _labels(rng, _count(rng, 40, 150) * len(homes), len(homes), 30)
    X = (_centres(rng, k, d, gap * rng.uniform(5, 12))[homes] + offsets)[groups]
    return X + rng.standard_normal(X.shape), homes[groups]


def lumpy(rng):
    """Far groups of very uneven sizes, whose rows gather at a few spots. The labels are the groups."""
    d, k = _count(rng, 2, 6), _count(rng, 3, 12)
    y = np.repeat(
        np.arange(k), 12 + (_count(rng, 300, 1500) / np.arange(1, k + 1) ** rng.uniform(1, 2.5)).astype(int)
    )
    spots = np.cumsum(np.r_[0, (np.diff(y) > 0) | (rng.random(len(y) - 1) < 1 / _between(rng, 25, 120))])
    X = rng.standard_normal((spots[-1] + 1, d))[spots] + _between(rng, 0.01, 0.2) * rng.standard_normal(
        (len(y), d)
    )
    X = np.where(rng.random((len(y), 1)) < rng.uniform(0, 0.3), rng.standard_normal(X.shape), X)
    return X + _centres(rng, k, d, _between(rng, 25, 200))[y], y


def nested(rng):
    """Themes of a few groups each. The labels are the themes, and the groups are too many to be asked for."""
    d, k, inner = _count(rng, 2, 30), _count(rng, 3, 8), rng.integers(2, 5)
    groups, gap = np.arange(k * inner * _count(rng, 20, 100)) % (k * inner), _between(rng, 5, 14)
    offsets = np.concatenate([_centres(rng, inner, d, gap) for _ in range(k)])
    X = _centres(rng, k, d, gap * rng.uniform(3.5, 7))[groups // inner] + offsets[groups]
    return X + rng.standard_normal(X.shape), groups // inner


def gower(rng):
    """Measurements and categories that both follow the groups, as a matrix of their Gower distances."""
    k, d, c = _count(rng, 2, 5), _count(rng, 2, 8), _count(rng, 2, 8)
    y = _labels(rng, _count(rng, 200, 700), k, 40)
    X = _centres(rng, k, d, _between(rng, 3, 8))[y] + rng.standard_normal((len(y), d))
    codes = np.where(
        rng.random((len(y), c)) < rng.uniform(0.7, 0.92), y[:, None], rng.integers(k, size=(len(y), c))
    )
    distances = squareform(pdist(X / np.ptp(X, axis=0), "cityblock") + c * pdist(codes, "hamming"))
    return distances, y


def skewed(rng):
    """Amounts in their own units, which a few overlapping groups raise together."""
    d, k = _count(rng, 3, 30), _count(rng, 2, 3)
    y = _labels(rng, _count(rng, 200, 2000), k, 60)
    size = _between(rng, 3.3, 5) * y + rng.standard_normal(len(y))
    logs = size[:, None] * rng.uniform(0.3, 1, d) + rng.standard_normal((len(y), d)) * rng.uniform(0.1, 1, d)
    return np.exp(rng.uniform(0.1, 0.3) * logs + rng.choice([0, 1.5]) * rng.standard_normal(d)), y


def manifolds(rng):
    """Curved sheets in many dimensions, as pictures of a few objects are."""
    d, k = _count(rng, 12, 80), _count(rng, 3, 20)
    y, size = _labels(rng, _count(rng, 60 * k, 4000), k, 40), _between(rng, 0.7, 1.6)
    X, shared = _between(rng, 0.1, 0.4) * rng.standard_normal((len(y), d)), rng.standard_normal((12, d))
    for group in range(k):
        hidden = rng.standard_normal((np.sum(y == group), inner := _count(rng, 2, 8)))
        waves = np.sin(hidden @ rng.standard_normal((inner, 12)) / inner**0.5 + rng.uniform(0, 7, 12))
        X[y == group] += size * waves @ (
            shared + rng.standard_normal((12, d))
        ) / 3 + 0.7 * rng.standard_normal(d)
    return X, y


def topics(rng):
    """Unit vectors around many directions, which may gather in themes."""
    d, k = _count(rng, 32, 200), _count(rng, 3, 150)
    y = _labels(rng, min(k * _count(rng, 5, 200), 4000), k, 3)
    centres = (
        rng.standard_normal((k, d))
        + rng.choice([0, 0.6]) * rng.standard_normal((k, d))[rng.integers(1 + k // 6, size=k)]
    )
    X = centres[y] + d**0.25 * rng.uniform(0.2, 0.55) * rng.standard_normal((len(y), d))
    return normalize(X * np.arange(5, d + 5) ** -rng.uniform(0, 0.4)), y


def many_topics(rng):
    """Hundreds of clear groups, whose sizes fall with their rank."""
    d, k = _count(rng, 24, 64), _count(rng, 80, 400)
    shares = np.arange(3, k + 3) ** -rng.uniform(0.5, 1)
    y = np.repeat(np.arange(k), np.clip(_count(rng, 3, 16) * shares / shares[-1], 1, 500).astype(int))
    return rng.standard_normal((k, d))[y] + rng.uniform(0.4, 0.8) * rng.standard_normal((len(y), d)), y


def answers(rng):
    """Latent classes behind yes/no answers, ratings or counts."""
    k = _count(rng, 2, 5)
    d, y = _count(rng, 3 * k, 40), _labels(rng, _count(rng, 200, 2000), k, 40)
    leanings = rng.permuted(np.arange(k)[:, None] < rng.integers(1, k, d), axis=0)[y]
    kind = rng.integers(3)
    if kind == 0:
        return 1.0 * (leanings ^ (rng.random((len(y), d)) < rng.uniform(0.04, 0.16))), y
    if kind == 1:
        return np.clip(
            np.round(2 + 2 * leanings + rng.normal(0, rng.uniform(0.5, 0.9), (len(y), d))), 1, 5
        ), y
    return np.sqrt(rng.poisson(1 + 5 * leanings)), y


def _links(rng, homes, degree, tail):
    """Each edge stays in its group of a level, with that level's chance. `homes` has (labels, chance)."""
    n = len(homes[0][0])
    reach = np.r_[0, np.cumsum(np.minimum(1 + tail * rng.pareto(2, n), 30))]
    one = np.searchsorted(reach, rng.random(int(n * degree / 2)) * reach[-1], "right") - 1
    low, high = np.zeros(len(one)), np.full(len(one), reach[-1])
    for labels, chance in homes:
        ends, stays = (
            reach[np.searchsorted(labels, np.arange(labels.max() + 2))],
            rng.random(len(one)) < chance,
        )
        low, high = np.where(stays, ends[labels[one]], low), np.where(stays, ends[labels[one] + 1], high)
    other = np.searchsorted(reach, rng.uniform(low, high), "right") - 1
    links = sp.csr_array((1.0 * (one != other), (one, other)), shape=(n, n))
    links = (links + links.T).sign()
    links.eliminate_zeros()
    return links


def communities(rng):
    """A degree-corrected block model. In some, groups are made of small circles, as in social networks."""
    k = _count(rng, 2, 60)
    y = _labels(rng, min(k * _count(rng, 12, 800), 6000), k, 10)
    degree = _between(rng, 7, 30)
    if rng.random() < 0.2:  # A large network has few supernodes, and so another pool of candidates.
        k, degree = _count(rng, 60, 300), _between(rng, 16, 24)
        y = np.repeat(np.arange(k), (80_000 * normalize([np.arange(5, k + 5) ** -0.8], "l1")[0]).astype(int))
    homes = [(y, 1 - rng.uniform(0.05, 0.38 + 0.008 * degree))]
    if len(y) > 150 * k and rng.random() < 0.6:
        circles = np.cumsum(np.r_[0, (np.diff(y) > 0) | (rng.random(len(y) - 1) < 1 / _between(rng, 6, 25))])
        homes.append((circles, rng.uniform(0.3, 0.6)))
    return _links(rng, homes, degree, rng.choice([0, 1, 3])), y


def faint_communities(rng):
    """A few, at 2 to 4 times the least contrast that can be detected (Kesten and Stigum's)."""
    k, degree = _count(rng, 2, 8), _between(rng, 6, 25)
    y = np.sort(np.arange(_count(rng, 300, 4000)) % k)
    return _links(rng, [(y, np.sqrt(rng.uniform(2, 4) / degree))], degree, rng.choice([0, 1])), y


def neighbours(rng):
    """A graph of nearest neighbours, given without its points."""
    X, y = (blobs, topics, islands)[rng.integers(3)](rng)
    links = sp.csr_array(kneighbors_graph(X, min(_count(rng, 8, 20), len(X) // 3)))
    return (links + links.T) / 2, y


def cloud(rng):
    """One peak, or one plateau: skewed or not, with heavy tails or light, stretched and turned."""
    n, d, kind = _count(rng, 25, 8000), _count(rng, 1, 30), rng.choice([*range(9), 2, 3, 3])
    normal = rng.standard_normal((n, d))
    X = [
        lambda: normal,
        lambda: rng.random((n, d)),
        lambda: rng.gamma(_between(rng, 1, 5), size=(n, d)),
        lambda: np.exp(rng.uniform(0.4, 1.1) * normal),
        lambda: normal / np.sqrt(rng.chisquare(_between(rng, 3, 10), (n, 1))),
        lambda: rng.dirichlet([_between(rng, 1, 5)] * (d + 1), n),
        lambda: normalize(normal) * rng.random((n, 1)) ** (1 / d),
        lambda: rng.laplace(size=(n, d)),
        lambda: rng.standard_normal((n, 1)) + _between(rng, 0.02, 1) * normal,
    ][kind]()
    X = X * np.exp(rng.choice([0, 0, 0.5, 1.5]) * rng.standard_normal(X.shape[1]))
    if rng.random() < 0.1:  # A stray row or two.
        X = np.r_[X, _between(rng, 10, 300) * X.std() * rng.standard_normal((rng.integers(1, 3), X.shape[1]))]
    return _turned(rng, X) if rng.random() < 0.4 else X


def amounts(rng):
    """Unrelated columns with long tails, as of spending or counts."""
    X = rng.lognormal(0, rng.uniform(0.6, 1.2), (_count(rng, 100, 3000), _count(rng, 2, 60)))
    return X if rng.random() < 0.5 else scale(X)


def wide_cloud(rng):
    n, d = _count(rng, 60, 3000), _count(rng, 30, 400)
    X = rng.standard_normal((n, d)) * np.arange(1, d + 1) ** -rng.choice([0, 0.3, 0.7])
    return normalize(X + rng.random() * X.std()) if rng.random() < 0.5 else X


def independent_columns(rng):
    """Measurements, yes/no answers, ratings and counts, which are all of one sort or mixed."""
    n, d = _count(rng, 100, 10_000), _count(rng, 2, 25)
    sorts = [
        lambda: rng.random(n) < rng.uniform(0.15, 0.5),
        lambda: rng.integers(1, 6, n),
        lambda: rng.poisson(_between(rng, 0.7, 10), n),
        lambda: rng.standard_normal(n),
        lambda: rng.lognormal(0, 0.6, n),
    ]
    is_mixed = rng.random() < 0.5
    X = np.column_stack(
        [sorts[sort]() for sort in (rng.integers(5, size=d) if is_mixed else [rng.integers(3)] * d)]
    )
    return scale(1.0 * X) if is_mixed else 1.0 * X


def correlated_columns(rng):
    """Columns that share a few Gaussian factors, as they are or with long tails."""
    n, d = _count(rng, 60, 6000), _count(rng, 2, 30)
    factors = _count(rng, 1, max(d // 2, 1))
    X = rng.standard_normal((n, factors)) @ rng.standard_normal((factors, d))
    X = scale(X + _between(rng, 0.1, 2) * rng.standard_normal((n, d)))
    return X if rng.random() < 0.6 else scale(np.exp(rng.uniform(0.1, 0.7, d) * X))


def baskets(rng):
    n, d = _count(rng, 300, 4000), _count(rng, 30, 300)
    popularity = 1 / np.arange(3, d + 3) ** rng.uniform(0.5, 1.1)
    sizes = rng.geometric(1 / _between(rng, 3, 12), (n, 1))
    return 1.0 * (rng.random((n, d)) < sizes * popularity / popularity.sum())


def random_graph(rng):
    """Random edges, or the correlations of series that have one common factor."""
    if rng.random() < 0.15:
        series = rng.normal(size=(_count(rng, 40, 400), 500)) + _between(rng, 0.4, 2) * rng.normal(size=500)
        return sp.csr_array(np.corrcoef(series).clip(0))
    return _links(
        rng, [(np.zeros(_count(rng, 40, 6000), int), 0)], _between(rng, 4, 30), rng.choice([0, 1, 3])
    )


#: Each kind, and how often it comes in one round.
GROUPED = {blobs: 4, touching: 4, few_rows: 9, lumpy: 3, islands: 2, cluttered: 4, in_noise: 4}
GROUPED |= {shapes: 3, curves: 6}
GROUPED |= {nested: 4, themes: 4, manifolds: 2, topics: 2, many_topics: 3, skewed: 2, gower: 4, answers: 2}
GROUPED |= {short_survey: 4, communities: 4, faint_communities: 2, neighbours: 2}
PLAIN = {cloud: 4, wide_cloud: 1, independent_columns: 1, correlated_columns: 1, baskets: 1, random_graph: 1}
PLAIN |= {amounts: 1}


def _kind(kinds, number):
    turns = [make for make, count in kinds.items() for _ in range(count)]
    return turns[number % len(turns)]


def grouped(number):
    make = _kind(GROUPED, number)
    return make.__name__, *make(np.random.default_rng([1, number]))


def plain(number):
    make = _kind(PLAIN, number)
    return make.__name__, make(np.random.default_rng([2, number]))


def varied(X, y, rng):
    """A new problem from a labelled set: some of its classes, and some of their rows or, in a graph, all."""
    classes = rng.permutation(np.unique(y[y >= 0]))
    classes = classes[: rng.integers(max(2, len(classes) // 3), len(classes) + 1)]
    if sp.issparse(X):
        rows = np.flatnonzero(np.isin(y, classes) | (y < 0))
        parts = sp.csgraph.connected_components(X[rows][:, rows])[1]
        rows = rows[parts == np.bincount(parts).argmax()]
        return X[rows][:, rows], y[rows]
    chances = np.isin(y, [*classes, -1]) * rng.uniform(0.4, 1, y.max() + 2)[y]
    rows = np.flatnonzero(rng.random(len(y)) < chances * min(1.3, _between(rng, 800, 4000) / chances.sum()))
    columns = rng.random(X.shape[1]) < (rng.uniform(0.6, 1) if X.shape[1] > 8 else 1)
    return X[rows][:, columns], y[rows]
