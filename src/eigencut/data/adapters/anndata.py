"""AnnData, in memory or backed by a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.parts import computed
from eigencut._core.wording import hint, option
from eigencut.data.cells import CellRecipe, Genes
from eigencut.data.checks import check_table, is_from
from eigencut.data.dataset import Dataset, cell_dataset
from eigencut.data.tables.values import listed


def is_anndata(data: Any) -> bool:
    return is_from(data, "anndata", "AnnData")


def read(adata: Any, use_rep: str | None = None, normalise: bool = True) -> Dataset:
    """`obsm[use_rep]`. By default, as in scanpy, the principal components if it has them, and else X."""
    key = use_rep if use_rep is not None else "X_pca" if "X_pca" in adata.obsm else "X"
    matrix, names = _matrix(adata, key), list(map(str, adata.var_names))
    if key == "X":
        marked = adata.var.get("highly_variable")
        variable = None if marked is None else marked.to_numpy(bool, na_value=False)
        dataset = cell_dataset(Genes(matrix, names), _ids(adata), variable, normalise)
    else:
        X = check_table(matrix)
        progress.choice(f"Used the {X.shape[1]:,} columns of obsm[{key!r}]{hint('use_rep')}.")
        genes = Genes(adata.X, names) if names and not adata.isbacked and adata.X is not None else None
        dataset = Dataset(X, _ids(adata), cells=CellRecipe(key, n_columns=X.shape[1]), genes=genes)
    frame = annotations(adata)
    return replace(dataset, frame=frame if len(frame.columns) else None)


def annotations(adata: Any) -> pd.DataFrame:
    """`obs` without what any call of `cluster_anndata` wrote, which says nothing of why cells differ."""
    written = [
        name
        for key, record in adata.uns.items()
        if isinstance(record, Mapping) and {"params", "levels", "report"} <= set(record)
        for name in (key, *record["levels"], f"{key}_outlier_score")
    ]
    return adata.obs.drop(columns=written, errors="ignore")


def read_new(adata: Any, recipe: CellRecipe) -> Dataset:
    """New cells, treated as the fitted ones were."""
    key = recipe.representation
    if key != "X" and key not in adata.obsm:
        raise InputError(f"The model was fitted on obsm[{key!r}], and these cells have none.")
    return Dataset(
        recipe(_matrix(adata, key), adata.var_names if key == "X" else ()), _ids(adata), cells=recipe
    )


def _matrix(adata: Any, key: str) -> Any:
    if key != "X" and key not in adata.obsm:
        raise InputError(
            f"{option('use_rep')}: there is no {key!r}. There are: {listed(['X', *adata.obsm], 20)}."
        )
    matrix = adata.X if key == "X" else adata.obsm[key]
    if matrix is None:
        raise InputError(
            f"The AnnData has no X. Its obsm holds {listed(adata.obsm) or 'nothing'}{hint('use_rep')}."
        )
    if key == "X" and adata.isbacked:
        matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix[...]
    return computed(matrix)[0]


def _ids(adata: Any) -> pd.Series:
    return pd.Series(list(map(str, adata.obs_names)), dtype=object, name=str(adata.obs_names.name or "cell"))
