"""Cluster single cells in place, with scanpy's habits."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.device import on_device
from eigencut._core.errors import InputError
from eigencut.cluster.estimators.clustering import SpectralClustering
from eigencut.data.adapters import anndata, normalises
from eigencut.data.tables.values import as_text, listed


def cluster_anndata(
    adata: Any,
    n_clusters: int | str = "auto",
    use_rep: str | None = None,
    key_added: str = "eigencut",
    *,
    restrict_to: tuple[str, Sequence[str]] | None = None,
    layer: str | None = None,
    obsp: str | None = None,
    copy: bool = False,
    **settings: Any,
) -> Any:
    """Cluster the cells of an AnnData, and write the result into it.

    `obs[key_added]` gets the clusters as the categories "0", "1", ..., largest first, and
    `obs[f"{key_added}_level_{i}"]` gets each level from broad to fine. `uns[key_added]` holds the `params`,
    the names of the `columns` and the `levels`, the number of the clusters' own `level`, and the `report`.

    Parameters
    ----------
    adata : AnnData
    n_clusters : int or "auto"
    use_rep : str, optional
        "X" or a key of `obsm`. By default the one that `uns["neighbors"]` names, with its `n_pcs`; or else
        "X_pca" if it is there, or else X. Raw counts in X are normalised for the clustering, and are left
        as they are in `adata`.
    key_added : str
        With `restrict_to`, "eigencut" becomes "eigencut_R".
    restrict_to : (str, list of str), optional
        A column of `obs` and some of its categories, whose cells alone are clustered. Those of ["3"] get
        "3,0", "3,1", ..., and the other cells keep their category.
    layer : str, optional
        Cluster this key of `layers`, as X would be.
    obsp : str, optional
        Cluster the graph under this key of `obsp`, such as "connectivities".
    copy : bool
        Write into a copy, and return that.
    **settings
        Other arguments of `SpectralClustering`, such as `device`. With `outliers`, those get the category
        "-1", and `obs[f"{key_added}_outlier_score"]` is written too.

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
    if obsp is not None and (use_rep, layer) != (None, None):
        raise InputError("obsp names a finished graph, so use_rep and layer do not apply.")
    if layer is not None and use_rep not in (None, "X"):
        raise InputError(f"layer stands in for X, so it cannot be given with use_rep={use_rep!r}.")
    part = None if restrict_to is None else _Part(adata.obs, restrict_to)
    key = "eigencut_R" if part and key_added == "eigencut" else key_added
    rows, normalise = part.inside if part else None, normalises(settings.get("encoder", "auto"))
    with on_device(settings.get("device")), progress.recording() as journal:
        if obsp is None:
            cells = anndata.read(adata, use_rep, normalise, layer, rows)
        else:
            cells = anndata.read_graph(adata, obsp, rows)
    model = SpectralClustering(n_clusters, **settings).fit(cells)

    labels = {key: model.labels_} | {f"{key}_level_{i}": level for i, level in enumerate(model.levels_.T)}
    columns: dict[str, Any] = {name: anndata.as_categories(values) for name, values in labels.items()}
    if part:
        columns = {name: part.among_others(values) for name, values in columns.items()}
    if model.outliers is not None:
        columns[f"{key}_outlier_score"] = scores = np.full(adata.n_obs, np.nan)
        scores[part.inside if part else slice(None)] = model.outlier_scores_
    source = {"use_rep": cells.cells and cells.cells.representation, "layer": layer, "obsp": obsp}
    given = {name: x for name, x in (source | {"restrict_to": restrict_to}).items() if x is not None}
    params = {"n_clusters": n_clusters, **given, "random_state": 0} | settings
    report = "\n".join([*journal.choices, *journal.findings, str(model.report_)])

    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    anndata.annotate(adata, key, columns, params, level=model.level_, report=report)
    return adata if copy else None


class _Part:
    """The cells of some categories of a column."""

    def __init__(self, obs: pd.DataFrame, restrict_to: Any) -> None:
        if not (isinstance(restrict_to, tuple | list) and len(restrict_to) == 2):
            raise InputError(f'restrict_to must be like ("cell_type", ["T", "NK"]), not {restrict_to!r}.')
        name, wanted = restrict_to
        if name not in list(obs):
            raise InputError(f"restrict_to: obs has no {name!r}. It has: {listed(obs, 20) or 'nothing'}.")
        column = pd.Categorical(obs[name])
        self._names = list(map(as_text, column.categories))
        self._texts = np.array([*self._names, None], object)[column.codes]
        is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        self._wanted = list(map(as_text, wanted if is_several else [wanted]))
        for absent in (category for category in self._wanted if category not in self._names):
            raise InputError(f"restrict_to: {name!r} has no {absent!r}. It has: {listed(self._names, 20)}.")
        self.inside = pd.Index(self._texts).isin(self._wanted)
        if not self.inside.any():
            raise InputError(f"restrict_to: no cell has any of {self._wanted} in {name!r}.")

    def among_others(self, labels: pd.Categorical) -> pd.Categorical:
        """The part's labels, named as scanpy names them, where its categories stood."""
        new = [f"{'-'.join(self._wanted)},{label}" for label in labels.categories]
        texts = self._texts.copy()
        texts[self.inside] = np.array(new, object)[labels.codes]
        order = [x for name in self._names for x in (new if name in self._wanted else [name])]
        return pd.Categorical(texts, pd.Index(order, dtype=object).unique())
