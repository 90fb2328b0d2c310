"""From edges to the symmetric matrix of weights, for files and for graph objects alike."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.dataset import Dataset
from eigencut.data.tables.values import as_text, counted, quoted


def symmetric(ends: np.ndarray, weights: np.ndarray, n: int) -> sp.csr_array:
    """Repeats in one direction add up. An edge listed both ways counts once, at the larger weight."""
    directed = sp.csr_array((weights, (ends[:, 0], ends[:, 1])), shape=(n, n))
    if repeats := len(weights) - directed.nnz:
        progress.choice(f"Added up the weights of {counted(repeats, 'repeated edge')}.")
    return directed.maximum(directed.T).tocsr()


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


def network(nodes: Sequence[Any], ends: Any, weights: Sequence[Any], directed: bool) -> Dataset:
    """`ends` has each edge's two places among `nodes`. A weight of None is 1."""
    if not len(nodes):
        raise InputError("The graph has no nodes.")
    names = [
        node if isinstance(node, str) else as_text(node) if isinstance(node, Real) else str(node)
        for node in nodes
    ]
    ends = np.asarray(ends, np.int64).reshape(-1, 2)
    given = pd.Series(weights, dtype=object)
    numbers = pd.to_numeric(given.where(given.notna(), 1.0), errors="coerce").to_numpy(np.float64)
    for edge in np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0)))[:1]:
        one, other = (quoted(names[end]) for end in ends[edge])
        raise InputError(
            f"The edge from {one} to {other} has the weight {given.iloc[edge]!r}. A weight says how alike "
            "two nodes are, and must be a finite number of at least 0."
        )
    if directed:
        progress.choice(
            "Ignored the edges' directions. An edge that runs both ways counts once, at the larger weight."
        )
    matrix = symmetric(ends if directed else np.sort(ends, axis=1), numbers, len(names))
    return Dataset(matrix, pd.Series(names, dtype=object, name="node"), is_graph=True)
