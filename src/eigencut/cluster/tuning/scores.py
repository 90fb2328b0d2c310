"""How good a clustering is: against the labels that the user has, or without any."""

from typing import Any

import numpy as np
import pandas as pd

from eigencut._core.errors import InputError
from eigencut.cluster.tuning.separation import REAL, separation
from eigencut.graphs.coarsen import aggregate, compact, contract, pooled
from eigencut.graphs.sparse import SparseGraph
from eigencut.metrics import accuracy
from eigencut.partition.refine import refine

_MOST_SUPERNODES = 400
_FAINT = 0.4  # Separation this low is mostly noise at one k, yet still tells one k from another.


class KnownLabels:
    """Accuracy on the rows that have a label. NaN, None, "" and −1 mark a row that has none."""

    def __init__(self, labels: Any, n_rows: int) -> None:
        labels = np.asarray(labels, object)
        if labels.shape not in ((n_rows,), (n_rows, 1)):
            raise InputError(
                f"y must have one entry for each of the {n_rows:,} rows, and its shape is {labels.shape}. "
                "Mark a row that has no label with -1 or None."
            )
        codes, names = pd.factorize(labels.ravel())
        texts = [str(name).strip() for name in names]
        blank = [code for code, text in enumerate(texts) if not text]
        minus_one = [code for code, text in enumerate(texts) if text in ("-1", "-1.0")]
        # Beside a single other label, −1 is the second class.
        unknown = [-1, *blank, *(minus_one if len(names) - len(blank) - len(minus_one) > 1 else ())]
        self._rows = np.flatnonzero(~np.isin(codes, unknown))
        self._classes = codes[self._rows]
        if len(np.unique(self._classes)) < 2:
            raise InputError("The known labels must name at least two classes.")

    def __call__(self, labels: np.ndarray) -> dict[str, float]:
        return {"score": accuracy(self._classes, labels[self._rows])}


class Structure:
    """Judges every clustering on one graph, since each would look best on the graph that made it.

    Modularity ranks cuts of like quality, but prefers many even clusters to a few real ones. So clusters
    that are parted by real valleys earn up to 2 more.
    """

    def __init__(self, graph: SparseGraph, node_to_row: np.ndarray | None, counts_vary: bool) -> None:
        self._graph, self._least = graph, _FAINT if counts_vary else REAL
        self._rows = slice(None) if node_to_row is None else node_to_row
        count = int(np.clip(graph.n_nodes // 20, min(graph.n_nodes, 8), _MOST_SUPERNODES))
        groups = pooled(aggregate(graph, count, np.random.default_rng(0)), _MOST_SUPERNODES)
        self._supernodes = refine(graph, groups, 0.03 * graph.degrees().sum() / count, sweeps=3)[0]

    def __call__(self, labels: np.ndarray) -> dict[str, float]:
        labels = np.unique(labels[self._rows], return_inverse=True)[1]
        between = contract(self._graph, labels).tocsr()
        shares = between / between.sum()
        modularity = float(shares.diagonal().sum() - np.square(shares.sum(axis=1)).sum())
        parted = self._separation(labels) if labels.any() else 0.0
        bonus = 2 * float(np.clip(parted - self._least, 0, 1))
        return {"score": modularity + bonus, "modularity": modularity, "separation": parted}

    def _separation(self, labels: np.ndarray) -> float:
        supernodes = _subdivided(labels, self._supernodes, max(4, len(labels) / 1000))
        clusters = np.empty(supernodes.max() + 1, np.int64)
        clusters[supernodes] = labels
        weights = contract(self._graph, supernodes).tocsr().toarray()
        return separation(weights / self._graph.degrees().mean(), clusters)


def _subdivided(supernodes: np.ndarray, parts: np.ndarray, least: float) -> np.ndarray:
    """`supernodes` cut along `parts`. A sliver under `least` nodes stays with the rest of its supernode."""
    width = int(parts.max()) + 1
    keys = supernodes.astype(np.int64) * width + parts
    sizes = np.bincount(keys, minlength=(supernodes.max() + 1) * width).reshape(-1, width)
    kept = (sizes >= least) | (2 * sizes > sizes.sum(axis=0))
    names = (
        np.where(kept, np.arange(width), sizes.argmax(axis=1)[:, None])
        + width * np.arange(len(sizes))[:, None]
    )
    return compact(names.ravel()[keys])
