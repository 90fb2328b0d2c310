"""The matrix that is clustered, with its ids and the table that it came from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.wording import hint
from eigencut.data.cells import CellRecipe, Genes
from eigencut.data.sources import Source, as_source
from eigencut.data.tables.baskets import Baskets, numbered
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.table import RawTable
from eigencut.data.tables.values import as_text, quoted


@dataclass(frozen=True)
class Dataset:
    """Rows that are already encoded. An estimator that is fitted on them keeps the encoder for new rows."""

    X: Any  # An array, perhaps memory-mapped, a sparse matrix, or a Source.
    ids: pd.Series | None = None  # Text as typed, named after its column.
    encoder: Recipe | None = None  # None if X is the file's own matrix.
    frame: pd.DataFrame | None = None  # Every column as it was read, if the file is held whole.
    is_graph: bool = False
    notes: list[str] = field(default_factory=list)
    cells: CellRecipe | None = None  # How single cells became X.
    genes: Genes | None = None  # What describes those cells, whichever representation X is.
    typed_ids: pd.Series | None = None  # As the file stored them, for output that has types too.
    sides: np.ndarray | None = None  # Of a bipartite graph's nodes.
    distances: Any = None  # The matrix that a graph was made from, if it was made from distances.

    def take(self, rows: np.ndarray) -> Any:
        """Some rows of X in float64, in one pass over a file that is read in blocks."""
        order = np.argsort(rows)
        X = sp.csr_array(self.X) if sp.issparse(self.X) else self.X
        X = as_source(X) if isinstance(X, np.memmap) else X  # A Source lets go of the pages that it read.
        taken = X.take(rows[order]) if isinstance(X, Source) else X[rows[order]]
        return (taken if sp.issparse(taken) else np.asarray(taken))[np.argsort(order)].astype(np.float64)


def table_dataset(X: np.ndarray, recipe: Recipe, table: RawTable) -> Dataset:
    """An encoded table, from a file or from a user's DataFrame."""
    dataset = Dataset(X, encoder=recipe, frame=table.frame)
    if not recipe.id:
        return dataset
    ids = table.frame[recipe.id]
    if (repeats := ids[ids.duplicated()]).size:
        progress.choice(
            f"Some ids come more than once, such as {quoted(repeats.iloc[0])}. Every row is kept."
        )
    return named_by(dataset, ids)


def basket_dataset(table: RawTable, recipe: Recipe) -> Dataset:
    """A row for each order. Its other columns are those of its first line."""
    assert isinstance(recipe.coder, Baskets)
    X, frame = recipe.transform(table), recipe.aligned(table)
    order, item = (column.name for column in recipe.columns)
    firsts = frame.iloc[np.unique(numbered(frame[order])[0], return_index=True)[1]].drop(columns=item)
    progress.choice(
        f"Read {X.shape[0]:,} baskets, named by {order!r}, of the items in {item!r}{hint('columns')}."
    )
    dataset = Dataset(X, encoder=recipe, frame=firsts, genes=Genes(X, list(recipe.coder.items)))
    return named_by(dataset, firsts[order])


def cell_dataset(
    genes: Genes, ids: pd.Series | None, variable: np.ndarray | None = None, normalise: bool = True
) -> Dataset:
    """Cells by genes. `variable` marks the genes that the user has chosen."""
    X, recipe = CellRecipe.fit_transform(*genes, variable, normalise)
    names = genes.names if recipe.kept is None or not genes.names else [genes.names[i] for i in recipe.kept]
    return Dataset(X, ids, cells=recipe, genes=Genes(X, names) if names else None)


def named_by(dataset: Dataset, column: pd.Series) -> Dataset:
    return replace(dataset, ids=as_ids(column), typed_ids=column)


def as_ids(column: pd.Series) -> pd.Series:
    return as_texts(column).rename("id" if column.name.startswith("column ") else column.name)


def as_texts(column: pd.Series) -> pd.Series:
    texts = [cell if type(cell) is str else as_text(cell) for cell in column.tolist()]
    return pd.Series(texts, dtype=object, name=column.name)
