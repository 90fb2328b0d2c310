"""Must-link and cannot-link pairs of rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from eigencut._core.errors import InputError

Namer = Callable[[int], str]

_LISTED = 8


class Pairs(NamedTuple):
    must: np.ndarray  # (r, 2) int64
    cannot: np.ndarray

    def rows(self) -> np.ndarray:
        return np.union1d(self.must, self.cannot)

    def renumbered(self, numbers: np.ndarray) -> "Pairs":
        return Pairs(numbers[self.must].astype(np.int64), numbers[self.cannot].astype(np.int64))

    def among(self, rows: np.ndarray) -> "Pairs":
        """The pairs as places in `rows`, which is sorted and holds every row that they name."""
        return Pairs(np.searchsorted(rows, self.must), np.searchsorted(rows, self.cannot))

    def within(self, allowed: np.ndarray) -> "Pairs":
        """The pairs whose rows are both `allowed`."""
        return Pairs(*(ends[allowed[ends].all(axis=1)] for ends in self))

    def broken(self, labels: np.ndarray) -> int:
        apart = labels[self.must[:, 0]] != labels[self.must[:, 1]]
        together = labels[self.cannot[:, 0]] == labels[self.cannot[:, 1]]
        return int(apart.sum() + together.sum())

    def groups(self, n_rows: int) -> np.ndarray:
        """A number for each row, shared by the rows that a chain of must-links joins."""
        return connected_components(links(self.must, n_rows), directed=False)[1]

    def rows_to_part(self, kinds: np.ndarray) -> np.ndarray:
        """The rows that need nodes of their own: merged by `kinds`, their pairs would be contradictory."""
        merged, rows = self.renumbered(kinds), self.rows()
        groups = merged.groups(int(kinds.max()) + 1)
        first, second = groups[merged.cannot].T
        return rows[np.isin(groups[kinds[rows]], first[first == second])]


def links(pairs: np.ndarray, n_rows: int) -> sp.csr_array:
    """The symmetric matrix that counts the pairs between each two rows."""
    ends = pairs.ravel().astype(np.int32), pairs[:, ::-1].ravel().astype(np.int32)
    return sp.csr_array((np.ones(pairs.size), ends), shape=(n_rows, n_rows))


def check_pairs(
    must_link: Any, cannot_link: Any, n_rows: int, n_clusters: int | None = None, name: Namer | None = None
) -> Pairs | None:
    """None where there are no pairs. Messages call a row `name(row)`, by default "row 7"."""
    pairs = Pairs(
        _row_numbers("must_link", must_link, n_rows), _row_numbers("cannot_link", cannot_link, n_rows)
    )
    rows = pairs.rows()
    if not len(rows):
        return None
    local = pairs.among(rows)
    groups = local.groups(len(rows))
    _refuse_contradictions(local, groups, lambda place: (name or "row {}".format)(int(rows[place])))
    n_groups = n_rows - len(rows) + int(groups.max()) + 1
    if n_clusters is not None and n_groups < n_clusters:
        raise InputError(
            f"The must-links join the rows into {n_groups} group{'s' * (n_groups > 1)}, "
            f"too few for {n_clusters} clusters."
        )
    return pairs


def _row_numbers(argument: str, given: Any, n_rows: int) -> np.ndarray:
    expected = f"{argument} must be pairs of row numbers, such as [(0, 5), (2, 7)]"
    if given is None:
        return np.empty((0, 2), np.int64)
    if sp.issparse(given):
        raise InputError(f"{expected}, not a sparse matrix. Pass np.transpose(matrix.nonzero()).")
    try:
        if not hasattr(given, "shape"):  # Also sets of pairs, and what zip or itertools yield.
            given = [tuple(pair) if isinstance(pair, set | frozenset) else pair for pair in given]
        pairs = np.asarray(given)
    except TypeError:
        raise InputError(f"{expected}, not {given!r}.") from None
    except ValueError:
        odd = next((pair for pair in given if not hasattr(pair, "__len__") or len(pair) != 2), given[0])
        raise InputError(f"{expected}, and {odd!r} is not a pair.") from None
    if pairs.size == 0:
        return np.empty((0, 2), np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"{expected}: its shape must be (r, 2), not {pairs.shape}.")
    if pairs.dtype.kind not in "iu":
        whole = np.vectorize(_is_whole, otypes=[bool])(pairs.astype(object)).all(axis=1)
        if not whole.all():
            raise InputError(f"{expected}, not {_listed(pairs[~whole])}.")
    outside = ((pairs < 0) | (pairs >= n_rows)).any(axis=1)
    if outside.any():
        raise InputError(
            f"{argument} has pairs out of range: {_listed(pairs[outside])}. "
            f"Rows are numbered from 0 to {n_rows - 1}."
        )
    return pairs.astype(np.int64)


def _is_whole(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return float(value).is_integer()
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _listed(pairs: np.ndarray) -> str:
    shown = ", ".join(str(tuple(pair)) for pair in pairs[:_LISTED].tolist())
    return shown + (f" and {len(pairs) - _LISTED:,} more" if len(pairs) > _LISTED else "")


def _refuse_contradictions(pairs: Pairs, groups: np.ndarray, name: Namer) -> None:
    joined = pairs.cannot[groups[pairs.cannot[:, 0]] == groups[pairs.cannot[:, 1]]]
    if not len(joined):
        return
    first, last = joined[0]
    before = breadth_first_order(links(pairs.must, len(groups)), last)[1]
    chain = [first]
    while chain[-1] != last:
        chain.append(before[chain[-1]])
    if len(chain) == 1:
        cause = f"a cannot-link parts {name(first)} from itself"
    elif len(chain) == 2:
        cause = f"{name(first)} and {name(last)} are both a must-link and a cannot-link"
    else:
        steps = [name(row) for row in chain]
        steps = steps if len(steps) <= 3 * _LISTED else [*steps[:_LISTED], "…", *steps[-_LISTED:]]
        cause = f"{steps[0]} and {steps[-1]} are a cannot-link, yet must-links join them: {' – '.join(steps)}"
    others = "; ".join(f"{name(a)} and {name(b)}" for a, b in joined[1:_LISTED])
    rest = f"; and {len(joined) - _LISTED:,} more" if len(joined) > _LISTED else ""
    also = f" Other contradicted cannot-links: {others}{rest}." if others else ""
    raise InputError(f"The constraints are contradictory: {cause}.{also}")
