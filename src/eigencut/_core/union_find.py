"""Connected components, without the sparse matrix that SciPy would first build and check."""

from typing import Any

import numpy as np

from eigencut._core.jit import helper, in_place, plain


def linked(one: np.ndarray, other: np.ndarray, n: int) -> np.ndarray:
    """The components of n nodes under a list of edges, numbered as they first appear."""
    names = np.arange(n, dtype=np.int32)
    _link(plain(one, np.int32), plain(other, np.int32), names)
    return names


@in_place
def _link(one: np.ndarray, other: np.ndarray, roots: np.ndarray) -> None:
    for edge in range(len(one)):
        _join(roots, one[edge], other[edge])
    _number(roots)


@helper
def _join(roots: np.ndarray, a: Any, b: Any) -> None:
    while roots[a] != a:
        roots[a] = a = roots[roots[a]]
    while roots[b] != b:
        roots[b] = b = roots[roots[b]]
    roots[a if a > b else b] = b if a > b else a


@helper
def _number(roots: np.ndarray) -> None:
    """A node's parent comes before it, and so has its component's number by then."""
    count = 0
    for i in range(len(roots)):
        is_root = roots[i] == i
        roots[i] = count if is_root else roots[roots[i]]
        count += is_root


def components(starts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of a symmetric CSR graph."""
    names = np.arange(len(starts) - 1, dtype=np.int32)
    _link_rows(starts, targets, names)
    return names


@in_place
def _link_rows(starts: np.ndarray, targets: np.ndarray, roots: np.ndarray) -> None:
    """Two edges a node join most of a graph, whose other edges need no reading (Afforest)."""
    n, giant = len(roots), -1
    for turn in range(2):
        for i in range(n):
            if roots[i] == giant:
                continue
            for edge in range(starts[i], starts[i + 1] if turn else min(starts[i] + 2, starts[i + 1])):
                _join(roots, np.int32(i), targets[edge])
        lead = 0
        for i in range(n):  # A root is the least of its nodes, so one pass finds them all, and the majority.
            roots[i] = roots[roots[i]]
            giant = giant if lead else roots[i]
            lead += 1 if roots[i] == giant else -1
    _number(roots)
