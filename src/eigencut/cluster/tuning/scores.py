"""How good a clustering is: against the labels that the user has, or without any."""

from typing import Any

import numpy as np
import pandas as pd

from eigencut._core.errors import InputError
from eigencut.metrics import accuracy
from eigencut.partition.agreement import agreements
from eigencut.partition.multilevel import modularity
from eigencut.partition.prepared import Prepared
from eigencut.partition.ranking import Span
from eigencut.partition.search import search

_RIVALS = 12  # The others have next to no chance.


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
    """Judges every clustering by the default's ranking on one graph, as each suits the graph that made it.

    The score is the adjusted Rand index to expect with the best of the default's candidates.
    """

    def __init__(self, prepared: Prepared, span: Span) -> None:
        self._graph, rows = prepared.graph, prepared.nodes.node_to_row
        self._rows, found = slice(None) if rows is None else rows, search(prepared, span)
        self._rivals, self._chances = (
            [0 * found.labels, found.labels],
            np.array([1 - found.chance, found.chance]),
        )
        if (ranking := found.ranking) is not None and found.chance >= 0.5:
            likely = np.argsort(-ranking.chances)[:_RIVALS]
            pool, others = ranking.pool, likely[likely != ranking.winner]
            self._rivals += [pool.supernodes.lifted(pool.cuts[number].labels) + 1 for number in others]
            shares = ranking.chances[np.r_[ranking.winner, others]]
            self._chances = np.r_[1 - found.chance, found.chance * shares / shares.sum()]

    def __call__(self, labels: np.ndarray) -> dict[str, float]:
        labels = np.unique(labels[self._rows], return_inverse=True)[1]
        score = agreements([labels], self._rivals, np.ones(len(labels)))[0] @ self._chances
        return {"score": float(score), "modularity": modularity(self._graph, labels)[0]}
