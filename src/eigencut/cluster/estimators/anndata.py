"""Cluster single cells in place, with scanpy's habits."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.cluster.estimators.clustering import SpectralClustering
from eigencut.data.adapters import anndata, normalises


def cluster_anndata(
    adata: Any,
    n_clusters: int | str = "auto",
    use_rep: str | None = None,
    key_added: str = "eigencut",
    *,
    copy: bool = False,
    **settings: Any,
) -> Any:
    """Cluster the cells of an AnnData, and write the result into it.

    `obs[key_added]` gets the clusters as the categories "0", "1", ..., largest first, and
    `obs[f"{key_added}_level_{i}"]` gets each level from broad to fine. `uns[key_added]` holds the `params`,
    the names of the `levels`, the number of the clusters' own `level`, and the `report`.

    Parameters
    ----------
    adata : AnnData
    n_clusters : int or "auto"
    use_rep : str, optional
        "X" or a key of `obsm`. By default "X_pca" if it is there, and else X. Raw counts in X are
        normalised for the clustering, and are left as they are in `adata`.
    key_added : str
    copy : bool
        Write into a copy, and return that.
    **settings
        Other arguments of `SpectralClustering`. With `outliers`, those get the category "-1", and
        `obs[f"{key_added}_outlier_score"]` is written too.

    Returns
    -------
    AnnData or None
        The copy, if one was asked for.

    Examples
    --------
    >>> from anndata import AnnData
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import cluster_anndata
    >>> adata = AnnData(make_blobs(200, n_features=10, centers=2, random_state=0)[0])
    >>> cluster_anndata(adata, 2)
    >>> adata.obs["eigencut"].value_counts().to_dict()
    {'0': 100, '1': 100}
    """
    if not anndata.is_anndata(adata):
        raise InputError(f"cluster_anndata takes an AnnData, not {type(adata).__name__}.")
    if not (isinstance(key_added, str) and key_added):
        raise InputError(f"key_added must be a name, not {key_added!r}.")
    with progress.recording() as journal:
        cells = anndata.read(adata, use_rep, normalises(settings.get("encoder", "auto")))
    assert cells.cells is not None
    model = SpectralClustering(n_clusters, **settings).fit(cells)
    levels = {f"{key_added}_level_{i}": _categories(column) for i, column in enumerate(model.levels_.T)}
    columns = {key_added: _categories(model.labels_)} | levels
    if model.outliers is not None:
        columns[f"{key_added}_outlier_score"] = model.outlier_scores_
    given = {"n_clusters": n_clusters, "use_rep": cells.cells.representation, "random_state": 0} | settings

    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    earlier = adata.uns.get(key_added)
    stale = [*earlier.get("levels", ()), f"{key_added}_outlier_score"] if isinstance(earlier, dict) else []
    adata.obs = adata.obs.drop(columns=stale, errors="ignore").assign(**columns)
    for name in (*stale, *columns):  # scanpy's palette of the old categories.
        adata.uns.pop(f"{name}_colors", None)
    adata.uns[key_added] = {
        "params": {name: x if isinstance(x, str | Real) else repr(x) for name, x in given.items()},
        "levels": list(levels),
        "level": model.level_,
        "report": "\n".join([*journal.choices, *journal.findings, str(model.report_)]),
    }
    return adata if copy else None


def _categories(labels: np.ndarray) -> pd.Categorical:
    kinds, codes = np.unique(labels, return_inverse=True)
    return pd.Categorical.from_codes(codes, pd.Index(list(map(str, kinds)), dtype=object))
