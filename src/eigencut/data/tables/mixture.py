"""A small mixture of Gaussians, fitted to rows with blanks, from which those blanks can be drawn."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg

_MOST_PARTS, _ROWS_PER_PART, _MOST_FACTORS = 64, 8, 8
_HELD_BACK = 4  # One row in this many.
# What a doubling of the parts must add to a held-back row's log likelihood. Parts that only mend the shape of
# one cloud add less, and draws from them would be lumpy.
_GAIN = 0.12
_PATIENCE = 2  # Doublings that may fail to.
_SMALLEST = 3  # Rows, below which a part is given up.
_PRIOR = 2  # Rows' worth of the usual variance that every part starts with.
_NARROWEST, _LEAST_NOISE = 1e-4, 0.005  # Of a feature's variance, and of a part's.
_ROUNDS, _FACTOR_ROUNDS = 3, 5  # Without factors, then with them. Many blanks double both.
_MANY_BLANKS = 0.02
_FAINTEST = -300  # The logarithm of a chance. Smaller numbers are slow.


class Draw(NamedTuple):
    log_likelihoods: np.ndarray  # Of each row's known values, but for a constant.
    chances: np.ndarray  # Of each part for each row.
    parts: np.ndarray
    shifts: np.ndarray  # What the factors add to each feature, in the part's spreads.


@dataclass(frozen=True, eq=False)
class Mixture:
    """A row of a part is its mean + its spread × (`loadings` @ factors + noise), with a variance of 1 inside.

    The parts share their correlations, so that a slanted cloud needs only one, and a row only one solve.
    """

    shares: np.ndarray  # (parts,)
    means: np.ndarray  # (parts, features)
    spreads: np.ndarray  # (parts, features)
    loadings: np.ndarray  # (features, factors)

    @property
    def noise(self) -> np.ndarray:
        """The variance that the factors leave to each feature."""
        return np.maximum(1 - np.square(self.loadings).sum(axis=1), _LEAST_NOISE)

    def draw(self, rows: np.ndarray, chances: np.ndarray, normals: np.ndarray) -> Draw:
        """Each row's part and factors, given its known values, and a uniform and some normal numbers."""
        (n, width), k, count = rows.shape, len(self.shares), self.loadings.shape[1]
        moments, means, precisions = _moments(rows), self.means, 1 / (self.spreads**2 * self.noise)
        terms = np.hstack([np.log(precisions) - means**2 * precisions, 2 * means * precisions, -precisions])
        logs = moments @ terms.T / 2 + np.log(self.shares)
        # Woodbury's identity: what the factors explain of a row is taken off its distance.
        known, weighed = moments[:, :width], self.loadings / self.noise[:, None]
        inner = known @ (weighed[:, :, None] * self.loadings[:, None]).reshape(width, -1)
        roots = np.linalg.inv(np.linalg.cholesky(inner.reshape(n, count, count) + np.eye(count)))
        slopes = weighed[:, :, None] / self.spreads.T[:, None]
        slopes = np.concatenate([-means.T[:, None] * slopes, slopes]).reshape(2 * width, -1)
        explained = roots @ (moments[:, : 2 * width] @ slopes).reshape(n, count, k)
        logs += np.einsum("nfk,nfk->nk", explained, explained) / 2
        best = logs.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(logs - best, _FAINTEST))
        totals, parts = odds.sum(axis=1, keepdims=True), pick(odds, chances)
        factors = np.einsum("nfg,nf->ng", roots, explained[np.arange(n), :, parts] + normals)
        likelihoods = (best + np.log(totals))[:, 0] + np.log(np.einsum("nff->nf", roots)).sum(axis=1)
        return Draw(likelihoods, odds / totals, parts, np.einsum("nf,df->nd", factors, self.loadings))


def pick(odds: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """A place in each row of `odds`, given a uniform number."""
    totals = odds.cumsum(axis=1)
    return (totals >= chances[:, None] * totals[:, -1:]).argmax(axis=1)


def fit_mixture(rows: np.ndarray, rng: np.random.Generator) -> Mixture:
    """As few parts as serve held-back rows. `rows` are standardised and shuffled; blanks are NaN."""
    held, rest = np.split(rows, [len(rows) // _HELD_BACK])
    distances = _seed_distances(rest, min(_MOST_PARTS, -(-len(rest) // _ROWS_PER_PART)), rng)
    tried, scores = [], []
    for count in sorted({min(2**power, len(distances)) for power in range(_MOST_PARTS.bit_length())}):
        tried.append(_fitted(rest, np.eye(count)[distances[:count].argmin(axis=0)], rng))
        fit = _drawn(tried[-1], held, rng).log_likelihoods.sum()
        scores.append(fit - _GAIN * len(held) * np.log2(count))
        if len(scores) - np.argmax(scores) > _PATIENCE:
            break
    return _fitted(rows, _drawn(tried[np.argmax(scores)], rows, rng).chances, rng)


def _moments(rows: np.ndarray) -> np.ndarray:
    """The powers 0, 1 and 2 of the known values, side by side. A blank has 0 for all three."""
    known = ~np.isnan(rows)
    rows = np.where(known, rows, 0)
    return np.hstack([known, rows, rows**2])


def _drawn(mixture: Mixture, rows: np.ndarray, rng: np.random.Generator) -> Draw:
    return mixture.draw(rows, rng.random(len(rows)), rng.normal(size=(len(rows), mixture.loadings.shape[1])))


def _seed_distances(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Of the rows from seeds that are spread as by k-means++, so that small groups get some too."""
    moments, fullness = _moments(rows), 1 - np.isnan(rows).mean(axis=1)
    distances = np.empty((count, len(rows)))
    for number in range(count):
        odds = fullness**2 * (distances[:number].min(axis=0).clip(0) if number else 1)
        known, values, squares = np.split(moments[pick(odds[None], rng.random(1))[0]], 3)
        # Where the seed is blank, it differs from a row as any two rows do.
        distances[number] = moments @ np.r_[squares + 2 * (1 - known), -2 * values, known]
    return distances


def _fitted(rows: np.ndarray, members: np.ndarray, rng: np.random.Generator) -> Mixture:
    """EM from each row's share in each part. Factors come late, or they would take the place of groups."""
    moments, gaps, loadings = _moments(rows), np.isnan(rows), np.zeros((rows.shape[1], 0))
    times = 2 if gaps.mean() > _MANY_BLANKS else 1
    for with_factors in [False] * _ROUNDS * times + [True] * _FACTOR_ROUNDS * times:
        sizes = members.sum(axis=0)
        kept = sizes >= min(_SMALLEST, sizes.max())
        counts, sums, squares = np.hsplit((members.T @ moments)[kept], 3)
        # A part whose own rows all lack a feature has it from the nearest others, however faint their ties.
        means = sums / (counts + np.finfo(float).tiny)
        scatter = np.maximum(squares - sums * means, 0)
        usual = np.maximum(scatter.sum(axis=0) / np.maximum(counts.sum(axis=0), 1), _NARROWEST)
        spreads = np.sqrt((scatter + _PRIOR * usual) / (counts + _PRIOR))
        mixture = Mixture(sizes[kept] / sizes[kept].sum(), means, spreads, loadings)
        _, members, parts, shifts = _drawn(mixture, rows, rng)
        if with_factors:
            residuals = (rows - means[parts]) / spreads[parts]
            residuals[gaps] = shifts[gaps] + np.sqrt(mixture.noise)[gaps.nonzero()[1]] * rng.normal(
                size=gaps.sum()
            )
            loadings = _loadings(residuals, mixture.noise, rng)
    return replace(mixture, loadings=loadings)


def _loadings(residuals: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A step of factor analysis. It keeps the axes that are longer than chance makes them."""
    n, width = residuals.shape
    scaled = residuals / np.sqrt(np.square(residuals).sum(axis=0).clip(_NARROWEST) * noise)
    axes = rng.normal(size=(width, min(width, 2 * _MOST_FACTORS)))
    for _ in range(2):
        axes = scipy.linalg.qr(scaled.T @ (scaled @ axes), mode="economic")[0]
    variances, turn = np.linalg.eigh((along := scaled @ axes).T @ along)
    kept = np.flatnonzero(variances > (1 + np.sqrt(width / n)) ** 2)[-_MOST_FACTORS:]
    return np.sqrt(noise)[:, None] * (axes @ turn[:, kept]) * np.sqrt(variances[kept] - 1)
