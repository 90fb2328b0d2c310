"""The matrix that is clustered, with its ids and the table that it came from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut.data.sources import Source, as_source
from eigencut.data.tables.recipe import Recipe


@dataclass(frozen=True)
class Dataset:
    """Rows that are already encoded. An estimator that is fitted on them keeps the encoder for new rows."""

    X: Any  # An array, perhaps memory-mapped, a sparse matrix, or a Source.
    ids: pd.Series | None = None  # Text as typed, named after its column.
    encoder: Recipe | None = None  # None if X is the file's own matrix.
    frame: pd.DataFrame | None = None  # Every column as it was read, if the file is held whole.
    is_graph: bool = False
    notes: list[str] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> Any:
        """Some rows of X in float64, in one pass over a file that is read in blocks."""
        order = np.argsort(rows)
        X = sp.csr_array(self.X) if sp.issparse(self.X) else self.X
        X = as_source(X) if isinstance(X, np.memmap) else X  # A Source lets go of the pages that it read.
        taken = X.take(rows[order]) if isinstance(X, Source) else X[rows[order]]
        return (taken if sp.issparse(taken) else np.asarray(taken))[np.argsort(order)].astype(np.float64)
