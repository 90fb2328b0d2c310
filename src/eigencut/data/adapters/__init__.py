"""From the objects that users hold to a `Dataset`: one file a library, and none of those is imported."""

from typing import Any

import numpy as np
import pandas as pd

from eigencut._core.errors import InputError
from eigencut._core.parts import computed, is_dask
from eigencut.data.adapters import anndata, igraph, networkx
from eigencut.data.cells import CellRecipe
from eigencut.data.checks import Matrix, check_kind, is_from
from eigencut.data.dataset import Dataset, table_dataset
from eigencut.data.sources import Source, open_table
from eigencut.data.tables.baskets import basket_columns
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.frames import as_pandas, holds_only_numbers, raw_table
from eigencut.data.tables.metrics import RAW_METRICS, names_longitude_first
from eigencut.data.tables.recipe import Recipe
from eigencut.data.texts.reading import new_texts, takes_texts

_SAMPLE_ROWS = 50_000
_TAKEN = (
    "an array, a sparse matrix, a pandas, polars or Arrow table, a Dask collection, "
    "a networkx or igraph graph, or an AnnData"
)


def as_dataset(data: Any, encoder: Any = "auto", metric: Any = None) -> Dataset:
    """Any object that `fit` takes, as checked numbers. An encoder that is given stays as it is.

    A DataFrame of numbers alone has its `frame`, but no `encoder`.
    """
    if isinstance(data, Dataset):
        return data
    # The command, which reads its own files, is spared the import of scikit-learn.
    from sklearn.base import clone

    from eigencut.data.tables.encoder import TableEncoder, encoded
    from eigencut.data.texts.encoder import TextEncoder, encoded_texts

    encoder = clone(encoder) if isinstance(encoder, TableEncoder) else encoder
    if not (
        encoder is None
        or isinstance(encoder, TableEncoder | TextEncoder)
        or (isinstance(encoder, str) and encoder == "auto")
    ):
        raise InputError(f'encoder must be "auto", None, a TableEncoder or a TextEncoder, not {encoder!r}.')
    if isinstance(encoder, TextEncoder):
        if is_graph(data) or anndata.is_anndata(data) or metric in RAW_METRICS:
            raise InputError("A TextEncoder takes texts, with the metric euclidean or cosine.")
        return encoded_texts(encoder, data)
    if anndata.is_anndata(data):
        return anndata.read(data, normalise=normalises(encoder))
    if is_graph(data):
        if isinstance(encoder, TableEncoder):
            raise InputError("A TableEncoder takes a table, and this is a graph. Leave out encoder.")
        return (networkx if is_from(data, "networkx", "Graph") else igraph).read(data)
    frame = as_pandas(data)
    if frame is None and not isinstance(data, Source):
        check_kind(data, _TAKEN)
    metric = metric if metric in RAW_METRICS else None
    is_spread = encoder is not None and is_dask(data) and hasattr(data, "columns")
    if is_spread and (encoder != "auto" or not all(map(pd.api.types.is_numeric_dtype, data.dtypes))):
        recipe = encoded(
            encoder if isinstance(encoder, TableEncoder) else TableEncoder(), _sample(data), metric
        )[1]
        return Dataset(open_table(data, recipe), encoder=recipe)
    if isinstance(encoder, TableEncoder):
        return table_dataset(*encoded(encoder, data if frame is None else frame, metric))
    if frame is not None and encoder is not None and not _serves_as_it_is(frame, metric):
        return table_dataset(*encoded(TableEncoder(), frame, metric))
    try:
        return Dataset(open_table(data if frame is None else frame), frame=frame)
    except InputError as error:
        if frame is None or "(NaN)" not in str(error):
            raise
        raise InputError(f"{error} A TableEncoder fills gaps, and scales the columns.") from None


def _serves_as_it_is(frame: pd.DataFrame, metric: str | None) -> bool:
    names = list(map(str, frame.columns))
    if metric == "haversine" and (len(names) != 2 or names_longitude_first(names)):
        return False
    if metric == "jaccard" and basket_columns(raw_table(frame), ColumnOptions()):
        return False
    return holds_only_numbers(frame)


def normalises(encoder: Any) -> bool:
    """Whether an AnnData's raw counts are to be normalised."""
    if encoder is not None and not (isinstance(encoder, str) and encoder == "auto"):
        raise InputError('For an AnnData, encoder is "auto", or None to take raw counts as they are.')
    return encoder is not None


def new_rows(data: Any, recipe: Recipe | CellRecipe | None) -> Matrix | Source:
    """Rows to predict, made as the fitted ones were."""
    if is_graph(data):
        raise InputError("A model cannot place the nodes of another graph. Fit that graph.")
    if isinstance(recipe, Recipe) and takes_texts(recipe):
        return new_texts(data, recipe)
    if not anndata.is_anndata(data):
        return open_table(data, recipe)
    if not isinstance(recipe, CellRecipe):
        raise InputError("The model was not fitted on an AnnData. Pass the matrix itself, such as adata.X.")
    return anndata.read_new(data, recipe).X


def _sample(frame: Any) -> pd.DataFrame:
    """Rows from every partition of a Dask DataFrame, by which to judge its columns."""
    import dask

    count, draw = -(-_SAMPLE_ROWS // frame.npartitions), dask.delayed(_some_rows)
    rows = pd.concat(computed(*(draw(part, count) for part in frame.to_delayed())))
    # Parts that have different categories are joined as plain values.
    return rows.astype({name: "category" for name, dtype in frame.dtypes.items() if dtype == "category"})


def _some_rows(part: pd.DataFrame, count: int) -> pd.DataFrame:
    return part.iloc[np.sort(np.random.default_rng(0).permutation(len(part))[:count])]


def is_graph(data: Any) -> bool:
    return is_from(data, "networkx", "Graph") or is_from(data, "igraph", "Graph")
