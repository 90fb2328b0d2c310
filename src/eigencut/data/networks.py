"""From edges to the symmetric matrix of weights, for files and for graph objects alike."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.dataset import Dataset
from eigencut.data.tables.values import as_text, counted, fold, is_missing, quoted, readings

SIGN = re.compile(r"(.*[ _.])?(signs?|polarity|valence|sentiment)")
_NEGATIVE = {"-", "neg", "negative", "foe", "enemy", "hostile", "distrust", "inhibition", "repression"}
_POSITIVE = {"+", "pos", "positive", "friend", "ally", "friendly", "trust", "activation", "neutral"}


def negative_marks(name: object, marks: Any) -> np.ndarray | None:
    """Which edges an attribute marks as negative. None unless its name or its values make it one of signs."""
    column, is_named = pd.Series(marks), bool(SIGN.fullmatch(fold(name)))
    if not is_named and pd.api.types.is_numeric_dtype(column):
        return None
    words = (fold(as_text(mark)) for mark in column.iloc[:100].tolist())
    if not is_named and not all(word in _POSITIVE | _NEGATIVE or is_missing(word) for word in words):
        return None
    codes, distinct = pd.factorize(column.astype(str))
    found = [fold(word) for word in distinct]
    if not is_named and not (_POSITIVE & set(found) and _NEGATIVE & set(found)):  # A lone "-" is a blank.
        return None
    negative = [word in _NEGATIVE or min(readings(word)[0].values(), default=0) < 0 for word in found]
    return np.array([*negative, False])[codes]


def signed(weights: np.ndarray, attributes: Mapping[Any, Any]) -> np.ndarray:
    """The weights, negative for each edge that has a negative sign: it says that two nodes are unlike."""
    for name, marks in attributes.items():
        if (negative := negative_marks(name, marks)) is not None and negative.any():
            count = counted(int(negative.sum()), "edge")
            progress.choice(f"Read {count} with a negative sign in {name!r}.")
            weights = np.where(negative, -np.abs(weights), weights)
    return weights


def symmetric(ends: np.ndarray, weights: np.ndarray, n: int) -> sp.csr_array:
    """Repeats in one direction add up. An edge listed both ways counts once, at the larger weight.

    Where the two directions differ in sign, they offset each other.
    """
    directed = sp.csr_array((weights, (ends[:, 0], ends[:, 1])), shape=(n, n))
    if repeats := len(weights) - directed.nnz:
        progress.choice(f"Added up the weights of {counted(repeats, 'repeated edge')}.")
    friends, foes = directed.maximum(0), (-directed).maximum(0)
    return (friends.maximum(friends.T) - foes.maximum(foes.T)).tocsr()


def two_sided(matrix: Any) -> Dataset:
    """The graph whose nodes are a matrix's rows and then its columns, joined by its entries."""
    links = sp.csr_array(matrix if sp.issparse(matrix) else np.asarray(matrix, np.float64))
    names = [str(number) for count in links.shape for number in range(count)]
    return Dataset(
        sp.block_array([[None, links], [links.T, None]], format="csr"),
        pd.Series(names, dtype=object, name="node"),
        is_graph=True,
        sides=np.repeat(np.array(["row", "column"], object), links.shape),
    )


def network(
    nodes: Sequence[Any], ends: Any, weights: Sequence[Any], directed: bool, others: Mapping[Any, Any]
) -> Dataset:
    """`ends` has each edge's two places among `nodes`. A weight of None is 1. `others` may hold signs."""
    if not len(nodes):
        raise InputError("The graph has no nodes.")
    names = [
        node if isinstance(node, str) else as_text(node) if isinstance(node, Real) else str(node)
        for node in nodes
    ]
    ends = np.asarray(ends, np.int64).reshape(-1, 2)
    given = pd.Series(weights, dtype=object)
    numbers = pd.to_numeric(given.where(given.notna(), 1.0), errors="coerce").to_numpy(np.float64)
    for edge in np.flatnonzero(~np.isfinite(numbers))[:1]:
        one, other = (quoted(names[end]) for end in ends[edge])
        raise InputError(
            f"The edge from {one} to {other} has the weight {given.iloc[edge]!r}. A weight says how alike "
            "two nodes are, and must be a finite number."
        )
    if directed:
        progress.choice(
            "Ignored the edges' directions. An edge that runs both ways counts once, at the larger weight."
        )
    numbers = signed(numbers, others)
    matrix = symmetric(ends if directed else np.sort(ends, axis=1), numbers, len(names))
    return Dataset(matrix, pd.Series(names, dtype=object, name="node"), is_graph=True)
