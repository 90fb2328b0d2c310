"""Single cells as rows: a stored representation, or counts that are normalised as scanpy's users do."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import hint
from eigencut.data.checks import Matrix, check_table
from eigencut.data.tables.values import counted, listed

_VARIABLE_GENES, _MEAN_BINS = 2_000, 20
_FEWEST_GENES = 50  # In a small panel, a cell's total is a signal and not the depth of sequencing.
_TAIL = 3  # The largest count over the mean of those above zero.
_FEWEST_SHARED = 0.5  # Of a model's genes, that new cells must have.


class Genes(NamedTuple):
    matrix: Any  # Cells by genes.
    names: list[str]  # Empty if they have none.


@dataclass(frozen=True, eq=False)
class CellRecipe:
    """How cells became features: kept with the model, so that new cells are treated alike."""

    representation: str  # "X", or a key of `obsm`.
    genes: tuple[str, ...] = ()  # Every column of "X", if they have names.
    n_columns: int = 0
    kept: np.ndarray | None = None  # The columns in use, where that is not all.
    total: float | None = None  # What each cell's counts are scaled to. None if they were not raw counts.

    @classmethod
    def fit_transform(
        cls, matrix: Any, genes: Any = (), variable: np.ndarray | None = None, normalise: bool = True
    ) -> tuple[Matrix, Self]:
        """From a matrix of cells by genes. `variable` marks the genes that the user has chosen."""
        X, total = check_table(matrix), None
        kept = np.flatnonzero(variable) if variable is not None and variable.any() else None
        if normalise and holds_counts(X):
            sums = X.sum(axis=1, dtype=np.float64)
            total = float(np.median(sums[sums > 0]))
            X = normalised(X, total)
            progress.choice(
                f"The values are raw counts. Normalised each cell to {total:,.0f} in all, and took "
                f"log(1 + count){hint('encoder')}."
            )
            if empty := int(np.sum(sums == 0)):
                progress.finding(f"No counts at all in {counted(empty, 'cell')}: filter them out.", warn=True)
            if kept is None and X.shape[1] > _VARIABLE_GENES:
                kept = _most_variable(X)
        else:
            progress.choice("Took the values as they are, without normalising them.")
        if kept is not None:
            progress.choice(f"Used the {len(kept):,} most variable of {X.shape[1]:,} genes.")
        return X if kept is None else X[:, kept], cls("X", tuple(map(str, genes)), X.shape[1], kept, total)

    @property
    def n_features(self) -> int:
        return self.n_columns if self.kept is None else len(self.kept)

    def __call__(self, matrix: Any, genes: Any = ()) -> Matrix:
        """The features of new cells. Genes are matched by name if both sides have names."""
        X, genes = check_table(matrix), tuple(map(str, genes))
        genes = genes or tuple(name for name in getattr(matrix, "columns", ()) if isinstance(name, str))
        if self.total is not None:
            if not _is_whole(X):
                raise InputError("The model was fitted on raw counts, and these values are not counts.")
            X = normalised(X, self.total)
        kept = np.arange(self.n_columns) if self.kept is None else self.kept
        if not (genes and self.genes) or genes == self.genes:
            if X.shape[1] != self.n_columns:
                raise InputError(
                    f"These cells have {X.shape[1]:,} columns, and the model needs {self.n_columns:,}."
                )
            return X if self.kept is None else X[:, kept]
        places = _numbered(genes).get_indexer(_numbered(self.genes)[kept])
        if absent := [self.genes[gene] for gene in kept[places < 0]]:
            lack = (
                f"These cells lack {len(absent):,} of the model's {len(kept):,} genes: {listed(absent, 4)}."
            )
            if len(absent) > (1 - _FEWEST_SHARED) * len(kept):
                raise InputError(lack)
            progress.finding(f"{lack} They count as zero.", warn=True)
        found = np.flatnonzero(places >= 0)
        return X @ sp.csr_array(
            (np.ones(len(found), np.float32), (places[found], found)), (X.shape[1], len(kept))
        )


def holds_counts(X: Matrix) -> bool:
    return (
        X.shape[1] >= _FEWEST_GENES and _is_whole(X) and (X.data if sp.issparse(X) else X).max(initial=0) > 1
    )


def counts_genes(matrix: Any) -> bool:
    """Whether a matrix that may be anything holds counts. Ratings and pixels are whole too, but bounded."""
    values = matrix.data if sp.issparse(matrix) else matrix
    if values.dtype.kind not in "iuf" or not values.size or not holds_counts(matrix):
        return False
    return bool(values.max() > _TAIL * values.sum(dtype=np.float64) / np.count_nonzero(values))


def _is_whole(X: Matrix) -> bool:
    values = X.data if sp.issparse(X) else X
    return bool(
        values.min(initial=0) >= 0 and (values.dtype.kind != "f" or np.array_equal(values, np.rint(values)))
    )


def _numbered(genes: tuple[str, ...]) -> pd.MultiIndex:
    """Gene symbols may repeat, so each is paired with how often it has come before."""
    names = pd.Series(genes, dtype=object)
    return pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])


def normalised(counts: Matrix, total: float) -> sp.csr_array:
    X = sp.csr_array(counts.astype(np.float32))
    factors = total / np.maximum(X.sum(axis=1, dtype=np.float64), 1)
    X.data *= np.repeat(factors.astype(np.float32), np.diff(X.indptr))
    np.log1p(X.data, out=X.data)
    return X


def _most_variable(logged: sp.csr_array) -> np.ndarray:
    """The genes whose dispersion is highest among genes of a like mean, as in Seurat."""
    n, d = logged.shape
    values = np.expm1(logged.data)
    mean, square = (np.bincount(logged.indices, part, d) / n for part in (values, values * values))
    seen = np.flatnonzero((np.bincount(logged.indices, minlength=d) >= min(3, n)) & (square > mean**2))
    if len(seen) <= _VARIABLE_GENES:
        return seen if len(seen) else np.arange(d)
    dispersion = pd.Series(np.log((square - mean**2)[seen] / mean[seen]))
    like = dispersion.groupby(pd.cut(np.log1p(mean[seen]), _MEAN_BINS, labels=False))
    scores = ((dispersion - like.transform("mean")) / like.transform("std")).fillna(1).to_numpy()
    return np.sort(seen[np.argsort(-scores, kind="stable")[:_VARIABLE_GENES]])
