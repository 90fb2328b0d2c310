"""Other metrics, as maps from rows to vectors whose Euclidean distances or angles follow them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from eigencut._core import memory, progress
from eigencut._core.errors import InputError
from eigencut.data.checks import Matrix
from eigencut.data.tables.values import counted

_AXES = 50
_FEWEST_SETS, _MOST_SETS, _OVERLAPS = 2_000, 20_000, 4e6  # Landmarks, and the pairs of them that overlap.
_PROBED = 500
_ITEMS = 800  # Landmarks among items that have only distances.


class Form(ABC):
    """What a metric makes of the user's rows."""

    by_angle: ClassVar[bool] = False  # Whether only the vectors' directions count.

    @classmethod
    def fit(cls, table: Matrix, n_axes: int | None, rng: np.random.Generator) -> Self:
        return cls()

    @abstractmethod
    def __call__(self, rows: Matrix) -> np.ndarray:
        """The rows' vectors, after checking that the metric applies to them."""


@dataclass(frozen=True)
class Globe(Form):
    """Places on the unit sphere. A chord orders neighbours exactly as the great circle does."""

    def __call__(self, rows: Matrix) -> np.ndarray:
        if rows.shape[1] != 2:
            raise InputError(
                f"The haversine metric takes two columns, latitude and longitude, not {rows.shape[1]:,}."
            )
        degrees = _dense(rows)
        for row, column in np.argwhere(np.abs(degrees) > (90, 360))[:1]:
            raise InputError(
                f"{degrees[row, column]:g} is not a {('latitude', 'longitude')[column]}. "
                "The haversine metric takes degrees: latitude first, then longitude."
            )
        north, east = np.radians(degrees[:, 0]), np.radians((degrees[:, 1] + 180) % 360 - 180)
        return np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]


@dataclass(frozen=True)
class Deviations(Form):
    """Each row less its mean. The cosine of two such rows is their correlation."""

    by_angle: ClassVar[bool] = True

    def __call__(self, rows: Matrix) -> np.ndarray:
        if rows.shape[1] < 2:
            raise InputError("A correlation between rows needs at least two columns.")
        values = _dense(rows)
        values = values - values[:, :1]  # So that a flat row is exactly zero, and not rounding noise.
        return values - values.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Overlaps(Form):
    """Sets, on the leading axes of the Jaccard index with landmark sets (Nyström's method).

    The index is a positive definite kernel, so with every axis the vectors' products would equal it.
    """

    by_angle: ClassVar[bool] = True
    starts: np.ndarray  # The landmarks' items, as in a CSR matrix.
    items: np.ndarray
    axes: np.ndarray  # (landmarks, p)

    @classmethod
    def fit(cls, table: Matrix, n_axes: int | None, rng: np.random.Generator) -> Self:
        from sklearn.utils.extmath import randomized_svd  # Slow to import.

        sets = _sets(table)
        sets = sets[rng.permutation(np.flatnonzero(np.diff(sets.indptr)))[:_MOST_SETS]]
        if not sets.shape[0]:
            raise InputError("Every value is zero, so the Jaccard metric has nothing to compare.")
        # Where few sets overlap, more landmarks are both needed and affordable.
        probe = sets[:_PROBED]
        share = (probe @ probe.T).nnz / probe.shape[0] ** 2
        sets = sets[: max(_FEWEST_SETS, int(np.sqrt(_OVERLAPS / share)))]
        kernel = jaccard(sets, sets)
        count = min(n_axes or _AXES, sets.shape[0])
        vectors, values, _ = randomized_svd(kernel, count, n_iter=5, random_state=int(rng.integers(2**31)))
        kept = values > 1e-5 * values[0]
        return cls(sets.indptr, sets.indices, (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32))

    def __call__(self, rows: Matrix) -> np.ndarray:
        entries = np.ones(len(self.items), np.float32), self.items, self.starts
        return jaccard(_sets(rows), sp.csr_array(entries, (len(self.axes), rows.shape[1]))) @ self.axes


@dataclass(frozen=True, eq=False)
class Scaling(Form):
    """Rows of distances to the fitted items, by classical scaling on landmarks (de Silva and Tenenbaum)."""

    landmarks: np.ndarray
    unit: float
    means: np.ndarray  # Of each landmark's squared distances to the others.
    axes: np.ndarray  # (landmarks, p)

    @classmethod
    def fit(cls, table: Matrix, n_axes: int | None, rng: np.random.Generator) -> Self:
        if table.shape[0] != table.shape[1]:
            raise InputError("Distances need their whole square matrix: in memory, and with no weight of 0.")
        landmarks = np.sort(np.random.default_rng(0).permutation(len(table))[:_ITEMS])
        unit = float(table[:, landmarks].max()) or 1.0
        squares = np.square(table[np.ix_(landmarks, landmarks)].astype(np.float64) / unit)
        means = squares.mean(axis=0)
        squares -= means
        values, axes = np.linalg.eigh((squares.mean(axis=1, keepdims=True) - squares) / 2)
        values[-1] = max(values[-1], 1e-30)
        # Axes no longer than the most negative one only make up for distances that are not Euclidean.
        kept = np.flatnonzero(values >= min(max(-values[0], 1e-9 * values[-1]), values[-1]))[-_AXES:]
        progress.choice(f"Placed the items in {counted(len(kept), 'dimension')}, to match their distances.")
        return cls(landmarks, unit, means, axes[:, kept] / np.sqrt(values[kept]) / -2)

    def __call__(self, rows: Matrix) -> np.ndarray:
        if sp.issparse(rows) or (lengths := _dense(rows[:, self.landmarks])).min() < 0:
            raise InputError("New items need a dense matrix of distances, none of them negative.")
        return (np.square(lengths / self.unit) - self.means) @ self.axes


FORMS: dict[str, type[Form]] = {
    "haversine": Globe,
    "jaccard": Overlaps,
    "correlation": Deviations,
    "precomputed": Scaling,
}


def jaccard(sets: sp.csr_array, others: sp.csr_array) -> sp.csr_array:
    """The items in both over the items in either, for each pair that shares any."""
    shared = sp.csr_array(sets @ others.T)
    sizes = np.repeat(np.diff(sets.indptr), np.diff(shared.indptr)) + np.diff(others.indptr)[shared.indices]
    shared.data /= sizes - shared.data
    return shared


def _sets(rows: Matrix) -> sp.csr_array:
    if rows.min() < 0:
        raise InputError("The Jaccard metric takes counts or yes and no, and some values are negative.")
    return sp.csr_array(rows != 0, dtype=np.float32)


def _dense(rows: Matrix) -> np.ndarray:
    if not sp.issparse(rows):
        return np.asarray(rows, np.float64)
    memory.require(24 * rows.shape[0] * rows.shape[1], "This metric on so many columns", "Use cosine.")
    return rows.toarray().astype(np.float64)
