"""The map from a user's rows to the float32 coordinates in which distances are taken."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from eigencut._core.blocks import map_blocks, sum_blocks
from eigencut._core.device import current
from eigencut.data.checks import Matrix
from eigencut.geometry.forms import FORMS, Form, Overlaps

_SAMPLE = 4096
_DENSE_COLUMNS = 2048
_FORMED_COLUMNS = 1024  # Up to here, forming the scatter costs less than the iterations on the rows.
MOST_COMPONENTS = 100
_HELD_SHARE = 0.75  # Of the variance. Where the components hold less, as of text, the most are kept.
_FARTHEST = 1e15  # Squared distances must stay finite in float32.


@dataclass(frozen=True)
class Space:
    """points = ((row, at unit length if `cosine`) − centre) × scale, then projected on `basis`.

    `scale` is a power of two that brings the spread near 1, so that no unit overflows float32. A length
    in the user's units is `scale` times as long here. Where most columns of a sparse table were empty,
    `centre` and `basis` cover only the other `columns`. A metric's `form` comes before all of this.
    """

    centre: np.ndarray  # (d,) float64
    scale: float
    basis: np.ndarray | None  # (d, p) float32, orthonormal
    cosine: bool
    columns: np.ndarray | None = None  # Rising.
    form: Form | None = None

    @property
    def n_dimensions(self) -> int:
        return len(self.centre) if self.basis is None else self.basis.shape[1]

    @property
    def is_projected(self) -> bool:
        """Whether the axes were fitted to the rows, which then lie farther out on them than new ones do."""
        return self.basis is not None or isinstance(self.form, Overlaps)

    def transform(self, table: Matrix) -> np.ndarray:
        return self.placed(table)[0]

    def stacked(self, table: Matrix) -> np.ndarray:
        """`placed` as one array, with the residuals last."""
        return np.column_stack(self.placed(table))

    def placed(self, table: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """The points, and their residuals: the squared lengths that the projection drops."""
        points = np.empty((table.shape[0], self.n_dimensions), np.float32)
        residuals = np.zeros(len(points), np.float32)
        wide = self.columns is not None or (self.basis is not None and not self.form and _is_wide(table))
        origin = None if self.basis is None else (self.centre @ self.basis * self.scale).astype(np.float32)
        device = None if wide or self.basis is None else current()
        product = device.product if device else np.matmul

        def convert(rows: slice) -> None:
            block = self.form(table[rows]) if self.form else table[rows]
            block = unit_rows(block) if self.cosine else block
            block = sp.csr_array(block, dtype=float) * self.scale if wide else self._shift(block)
            if self.basis is None:
                points[rows] = _bounded(block)
                return
            with np.errstate(over="ignore"):
                squares = _squares(block := block.astype(np.float32, copy=False))
            if not squares.max(initial=0) < _FARTHEST**2:
                squares = _squares(_bounded(block))
            points[rows] = (
                _bounded(_within(block, self.columns) @ self.basis - origin)
                if wide
                else product(block, self.basis)
            )
            residuals[rows] = np.clip(squares - _squares(points[rows]), 0, _FARTHEST**2)
            if self.cosine:
                points[rows] = unit_rows(points[rows]) * self.scale

        step = 4096 if wide else max(128, (2**22 if device else 2**18) // table.shape[1])
        map_blocks(convert, len(points), min(step, _SAMPLE) if self.form else step)
        return points, residuals

    def dense_columns(self, rows: Matrix, chosen: np.ndarray) -> np.ndarray:
        """The values of these rows, at rising places among those that `centre` covers."""
        if not sp.issparse(rows):
            return np.asarray(rows)[:, chosen if self.columns is None else self.columns[chosen]]
        return _within(sp.csr_array(rows), chosen if self.columns is None else self.columns[chosen]).toarray()

    def _shift(self, block: Matrix) -> np.ndarray:
        block = block.toarray() if sp.issparse(block) else block
        # An offset must come off before rounding to float32, unless the values are float32 already.
        narrow = np.can_cast(block.dtype, np.float32) and 1e-30 < self.scale < 1e30
        with np.errstate(over="ignore"):
            # A copy is faster than a subtraction of mixed types.
            shifted = block.astype(np.float32 if narrow else np.float64, order="C")
            shifted -= self.centre.astype(shifted.dtype)
            shifted *= self.scale
        return shifted


def fit_space(
    table: Matrix,
    metric: str,
    n_dimensions: int | None,
    rng: np.random.Generator,
    copies: np.ndarray | None = None,
) -> Space:
    """Fit on a sample. Wider data is projected on `n_dimensions` principal axes, or on more."""
    if metric not in FORMS:
        return _fitted(table, metric == "cosine", n_dimensions, rng, copies)
    form = FORMS[metric].fit(table, n_dimensions, rng)
    space = _fitted(form(_drawn(table, _SAMPLE, rng, copies)), form.by_angle, n_dimensions, rng, None)
    return replace(space, form=form)


def _drawn(table: Matrix, size: int, rng: np.random.Generator, copies: np.ndarray | None) -> Matrix:
    """As if each row came `copies` times."""
    n = table.shape[0] if copies is None else int(copies.sum())
    rows = np.sort(rng.choice(n, size, replace=False)) if n > size else np.arange(n)
    return table[rows if copies is None else np.searchsorted(np.cumsum(copies), rows, side="right")]


def _fitted(
    table: Matrix, cosine: bool, n_dimensions: int | None, rng: np.random.Generator, copies: np.ndarray | None
) -> Space:
    d = table.shape[1]
    project = n_dimensions is not None and n_dimensions < d
    wide = _is_wide(table)
    size = 8 * _SAMPLE if wide and project else _SAMPLE if project else 512
    sample = _drawn(table, size, rng, copies)
    sample = unit_rows(sample) if cosine else sample
    sample = sample.toarray() if sp.issparse(sample) and not wide else sample
    columns = np.unique(np.r_[0, sample.indices]) if wide and project else None
    columns = columns if columns is not None and len(columns) < d / 2 else None
    sample = _within(sample, columns)
    few = sample[:: -(-sample.shape[0] // 255)].astype(np.float64)
    if wide or (cosine and project):  # Angles are taken about the true origin.
        centre, reach = np.zeros(sample.shape[1]), abs(few).max(axis=1)
        reach = reach.toarray() if sp.issparse(reach) else reach
    else:
        centre = np.partition(few, len(few) // 2, axis=0)[len(few) // 2]  # A median ignores outliers.
        reach = np.abs(few - centre).max(axis=1)
    spread = np.median(reach[reach > 0]) if reach.any() else 1.0
    space = Space(centre, float(2.0 ** -np.clip(np.round(np.log2(spread)), -1000, 1000)), None, cosine)
    if n_dimensions is None or not project:
        return space
    scatter = _Scatter(_bounded(sample * space.scale if wide else space._shift(sample)), not (wide or cosine))
    basis, held = scatter.principal_axes(n_dimensions, rng)
    if held < _HELD_SHARE and n_dimensions < MOST_COMPONENTS <= d:
        basis = scatter.principal_axes(MOST_COMPONENTS, rng)[0]
    return replace(space, basis=basis, columns=columns)


def _is_wide(table: Matrix) -> bool:
    return sp.issparse(table) and table.shape[1] > _DENSE_COLUMNS


def _within(rows: Matrix, columns: np.ndarray | None) -> Matrix:
    """`rows[:, columns]`, for which SciPy would take memory by the full width."""
    if columns is None:
        return rows
    places = np.searchsorted(columns, rows.indices).clip(max=len(columns) - 1)
    values = rows.data * (columns[places] == rows.indices)
    return sp.csr_array((values, places, rows.indptr), (rows.shape[0], len(columns)))


def unit_rows(rows: Matrix) -> Matrix:
    """Rows scaled to unit length; a row of zeros stays so. float32 stays float32."""
    if sp.issparse(rows):
        rows = rows.astype(np.float64)
        return sp.csr_array(rows.multiply(_reciprocal(np.sqrt(rows.power(2).sum(axis=1)))[:, None]))
    rows = rows if rows.dtype == np.float32 else rows.astype(np.float64, copy=False)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    extreme = np.flatnonzero((lengths < 1e-15) | (lengths > 1e15))  # Their squares under- or overflowed.
    unit = rows * _reciprocal(lengths)[:, None]
    if len(extreme):
        rest = rows[extreme] * _reciprocal(np.abs(rows[extreme]).max(axis=1).astype(np.float64))[:, None]
        unit[extreme] = rest * _reciprocal(np.linalg.norm(rest, axis=1))[:, None]
    return unit


def _squares(rows: Matrix) -> np.ndarray:
    return rows.power(2).sum(axis=1) if sp.issparse(rows) else np.vecdot(rows, rows)


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > np.finfo(values.dtype).tiny)


def _bounded(block: Matrix) -> Matrix:
    values = block.data if sp.issparse(block) else block
    np.clip(values, -_FARTHEST, _FARTHEST, out=values)
    return block.astype(np.float32, copy=False)


class _Scatter:
    """The matrix X'X of a sample. Far rows are pulled in, or they would choose the axes."""

    def __init__(self, sample: Matrix, centred: bool) -> None:
        lengths = np.sqrt(_squares(sample))
        limit = 3 * np.median(lengths[lengths > 0]) if lengths.any() else 1.0
        pull = (limit / np.maximum(lengths, limit)).astype(np.float32)[:, None]
        rows = sp.csr_array(sample.multiply(pull)) if sp.issparse(sample) else sample * pull
        if centred:
            rows -= rows.mean(axis=0)
        self._rows, self._halves, self._formed = rows, (rows.shape[0], max(rows.shape[0] // 2 + 1, 256)), None
        self._trace = _squares(rows).sum(dtype=np.float64)
        if not sp.issparse(rows) and rows.shape[1] <= min(len(rows), _FORMED_COLUMNS):
            self._formed = sum_blocks(lambda b: rows[b].T @ rows[b], *self._halves)

    def __matmul__(self, axes: np.ndarray) -> np.ndarray:
        if self._formed is not None:
            return self._formed @ axes
        return sum_blocks(lambda b: self._rows[b].T @ (self._rows[b] @ axes), *self._halves)

    def principal_axes(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """The leading eigenvectors, by subspace iteration, and the share of the variance along them."""
        d = self._rows.shape[1]
        axes = rng.standard_normal((d, min(d, count + 16)), np.float32)
        for _ in range(3):
            axes = scipy.linalg.lu(self @ axes, permute_l=True, check_finite=False)[0]
        axes = scipy.linalg.qr(self @ axes, mode="economic", check_finite=False)[0]
        values, rotation = (
            x[..., ::-1][..., :count] for x in np.linalg.eigh((axes.T @ (self @ axes)).astype(np.float64))
        )
        return np.ascontiguousarray(axes @ rotation.astype(np.float32)), float(
            values.sum() / (self._trace or 1)
        )
