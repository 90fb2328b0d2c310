"""AnnData, in memory or backed by a file."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.parts import computed
from eigencut._core.wording import hint, option
from eigencut.data.cells import CellRecipe, Genes
from eigencut.data.checks import check_table, is_from
from eigencut.data.dataset import Dataset, cell_dataset
from eigencut.data.distances import distance_dataset
from eigencut.data.tables.values import as_text, fold, is_missing, listed, quoted

_YES, _NO = ("true", "t", "yes", "1", "1.0"), ("false", "f", "no", "0", "0.0")


def is_anndata(data: Any) -> bool:
    return is_from(data, "anndata", "AnnData")


def read(
    adata: Any,
    use_rep: str | None = None,
    normalise: bool = True,
    layer: str | None = None,
    rows: np.ndarray | None = None,
) -> Dataset:
    """`obsm[use_rep]`, or a layer in place of X. By default, what scanpy's `neighbors` used or would use.

    `rows` marks the cells to read, if not all.
    """
    chosen = use_rep if layer is None else "X"
    key, n_leading = _usual_representation(adata) if chosen is None else (chosen, None)
    names, ids = list(map(str, adata.var_names)), _ids(adata, rows)
    if key == "X":
        matrix = _matrix(adata, key) if layer is None else _entry(adata.layers, layer, "layer")
        if layer is not None:
            progress.choice(f"Used the layer {layer!r}.")
        dataset = cell_dataset(Genes(_some(matrix, rows), names), ids, _variable_genes(adata), normalise)
    else:
        X = check_table(_some(_matrix(adata, key), rows))
        kept = np.arange(n_leading) if n_leading and n_leading < X.shape[1] else None
        recipe = CellRecipe(key, n_columns=X.shape[1], kept=kept)
        count = f"{X.shape[1]:,}" if kept is None else f"first {len(kept):,}"
        progress.choice(f"Used the {count} columns of obsm[{key!r}]{hint('use_rep')}.")
        is_held = names and rows is None and not adata.isbacked and adata.X is not None
        genes = Genes(adata.X, names) if is_held else None
        dataset = Dataset(X if kept is None else X[:, kept], ids, cells=recipe, genes=genes)
    frame = annotations(adata) if rows is None else annotations(adata)[rows]
    return replace(dataset, frame=frame if len(frame.columns) else None)


def read_graph(adata: Any, obsp: str, rows: np.ndarray | None = None) -> Dataset:
    """The cells as the nodes of a stored graph. scanpy keeps its distances beside its weights."""
    matrix = check_table(_some(_some(_entry(adata.obsp, obsp, "obsp"), rows).T, rows).T)
    records = [record for record in adata.uns.values() if isinstance(record, Mapping)]
    if "distance" in obsp.lower() or any(_single(x.get("distances_key")) == obsp for x in records):
        return distance_dataset(matrix, _ids(adata, rows))
    progress.choice(f"Used the graph in obsp[{obsp!r}].")
    weights = sp.csr_array(matrix)
    return Dataset(weights.maximum(weights.T), _ids(adata, rows), is_graph=True)


def annotations(adata: Any) -> pd.DataFrame:
    """`obs` without what any clustering of ours wrote, which says nothing of why cells differ."""
    return adata.obs.drop(columns=[x for key in adata.uns for x in _written(adata, key)], errors="ignore")


def annotate(adata: Any, key: str, columns: dict[str, Any], params: dict[str, Any], **facts: Any) -> None:
    """Put a clustering into `obs` and `uns[key]`, in place of any earlier one of that name."""
    stale = [name for name in _written(adata, key) if name not in columns]
    adata.obs = adata.obs.drop(columns=stale, errors="ignore").assign(**columns)
    for name in (*stale, *columns):  # scanpy's palette of the old categories.
        adata.uns.pop(f"{name}_colors", None)
    adata.uns[key] = {
        "params": {name: x if isinstance(x, str | Real) else repr(x) for name, x in params.items()},
        "columns": list(columns),
        "levels": [name for name in columns if name.startswith(f"{key}_level_")],
        **facts,
    }


def as_categories(labels: Any) -> pd.Categorical:
    """Labels as scanpy keeps them: as text, in the order of their numbers."""
    kinds, codes = np.unique(labels, return_inverse=True)
    return pd.Categorical.from_codes(codes, pd.Index(list(map(str, kinds)), dtype=object))


def read_new(adata: Any, recipe: CellRecipe) -> Dataset:
    """New cells, treated as the fitted ones were."""
    key = recipe.representation
    if key != "X" and key not in adata.obsm:
        raise InputError(f"The model was fitted on obsm[{key!r}], and these cells have none.")
    return Dataset(
        recipe(_matrix(adata, key), adata.var_names if key == "X" else ()), _ids(adata), cells=recipe
    )


def _written(adata: Any, key: str) -> list[str]:
    record = adata.uns.get(key)
    if not (isinstance(record, Mapping) and {"params", "levels", "report"} <= set(record)):
        return []
    return list(record.get("columns", (key, *record["levels"], f"{key}_outlier_score")))


def _usual_representation(adata: Any) -> tuple[str, int | None]:
    """A key of `obsm` or "X", and how many of its first columns count, if not all."""
    record = adata.uns.get("neighbors")
    params = record.get("params") if isinstance(record, Mapping) else None
    params = params if isinstance(params, Mapping) else {}
    named, n_pcs = _single(params.get("use_rep")), _single(params.get("n_pcs"))
    usual = "X_pca" if "X_pca" in adata.obsm and n_pcs != 0 else "X"
    if "bbknn" in params:
        progress.finding(
            "BBKNN corrected the batches in the graph alone, so they may come out as clusters. To cluster "
            'that graph, call cluster_anndata with obsp="connectivities".',
            warn=True,
        )
    if named and named not in ("X", *adata.obsm):
        progress.finding(
            f"uns['neighbors'] was made from {named!r}, which is not in obsm, so {usual} is clustered"
            f"{hint('use_rep')}.",
            warn=True,
        )
        return usual, None
    return named or usual, int(n_pcs) if isinstance(n_pcs, int | float) and n_pcs >= 1 else None


def _single(value: Any) -> Any:
    """R saves a lone value as an array of one."""
    values = np.ravel(value).tolist()
    return values[0] if len(values) == 1 else None


def _variable_genes(adata: Any) -> np.ndarray | None:
    """The marks become text when they are joined with gaps, or pass through a CSV file or R."""
    if "highly_variable" not in adata.var:
        return None
    marks = pd.Series([fold(as_text(mark)) for mark in adata.var["highly_variable"].tolist()], dtype=object)
    for mark in marks.unique():
        if mark not in _YES + _NO and not is_missing(mark):
            raise InputError(f"var['highly_variable'] holds {quoted(mark)}. It must be True or False.")
    return marks.isin(_YES).to_numpy()


def _entry(matrices: Any, key: Any, asker: str) -> Any:
    if not isinstance(key, str) or key not in matrices:
        there = listed(filter(None, matrices), 20) or "none"
        raise InputError(f"{option(asker)}: there is no {key!r}. There are: {there}.")
    return computed(matrices[key])[0]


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


def _some(matrix: Any, rows: np.ndarray | None) -> Any:
    return matrix if rows is None else check_table(matrix, finite=False)[rows]


def _ids(adata: Any, rows: np.ndarray | None = None) -> pd.Series:
    names = adata.obs_names if rows is None else adata.obs_names[rows]
    return pd.Series(list(map(str, names)), dtype=object, name=str(names.name or "cell"))
