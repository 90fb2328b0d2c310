"""`explain`, and what it returns."""

from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.atomic import atomic, check_suffix, check_writable
from eigencut._core.errors import InputError
from eigencut._core.run import running
from eigencut.explanation.account import Account
from eigencut.explanation.views import views_of

PAGE_SUFFIXES = ".html", ".htm"


class Explanation:
    """What `explain` returns. Its attributes are described there."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self.clusters: pd.DataFrame = _clusters(account)
        self.profile: pd.DataFrame = account.description.profile()
        self.links: pd.DataFrame | None = _links(account)
        self.over_time: pd.DataFrame | None = account.periods and account.periods.counts.copy()
        if account.outcome and (name := account.outcome_column):
            self.profile[account.subject.labels.get(name, name)] = account.outcome.rates

    @cached_property
    def layout(self) -> pd.DataFrame:
        account = self._account
        with running(account.fitted.model.n_jobs):
            rows, (x, y) = account.map.rows, account.map.points.T
        return pd.DataFrame(
            {"x": x, "y": y, "cluster": account.fitted.labels[rows]}, pd.Index(rows, name="row")
        )

    def save(self, path: str | PathLike[str], *, rows: bool = True) -> None:
        """Write the report: one HTML file that needs nothing else.

        Parameters
        ----------
        path : str or path
            Its suffix is .html or .htm, if it has one.
        rows : bool
            False leaves out every row's id, text, values and place on the map, for sharing.
        """
        check_writable(Path(path))
        check_suffix(Path(path), *PAGE_SUFFIXES)
        if not isinstance(rows, bool | np.bool_):
            raise InputError(f"rows must be True or False, not {rows!r}.")
        page = self._page if rows else _render(self._account.without_rows())
        with atomic(path) as draft:
            draft.write_text(page, "utf-8", errors="replace")

    @cached_property
    def _page(self) -> str:
        return _render(self._account)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script out of the notebook. The base keeps its links inside.
        page = self._page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" title="Clusters" srcdoc="{escape(page)}" '
            'style="width: 100%; height: 50rem; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return str(self.clusters[["size", "share", "name"]].round(3))


def explain(
    model: Any,
    data: Any,
    text: str | None = None,
    *,
    level: int | None = None,
    time: str | None = None,
    outcome: str | None = None,
) -> Explanation:
    """Say what each cluster of a fitted model means, in the terms of the user's data.

    Parameters
    ----------
    model : fitted SpectralClustering or MultiViewSpectralClustering
    data : DataFrame, array, sparse matrix, graph, AnnData, Dask collection, or list of texts or of views
        The fitted rows in the fitted order, with any columns. It need not hold those that were clustered.
    text : str, optional
        A column to take keywords from.
    level : int, optional
        Describe this column of `levels_` in place of `labels_`.
    time : str, optional
        A column of dates, or of whole numbers such as years, to count each cluster's rows over.
    outcome : str, optional
        A column that was not clustered on. Of two values, such as yes and no, each cluster gets the rate,
        and of numbers the mean.

    Returns
    -------
    Explanation
        `clusters` is a DataFrame with a row for each cluster, and a last one, -1, for any outliers. It has
        `size`, `share`, a distinct `name` (yours, if you gave one), `keywords` (of the text, or the markers
        of wide data), `examples` (the texts or ids of typical rows), their positions as `rows`, the
        `nearest` clusters, the model's `stability` where it has one, and any `outcome`.
        Where rows are weighted, `share` is of the total `weight`.
        `profile` is a DataFrame of clusters, and "all", by columns: the mean, the share of True, or the
        commonest category. Missing values are left out, and so, with a warning, are extreme ones such as
        typos. `links` is a network's weight within and between clusters, or None. `over_time` is a
        DataFrame of counts, period by cluster, or None. `layout` is the report's map: `x`, `y` and
        `cluster` for up to 100,000 rows, indexed by their positions. `save(path)` writes the report, which
        a notebook shows by itself.

    Examples
    --------
    >>> import pandas as pd
    >>> from eigencut import SpectralClustering, explain
    >>> data = pd.DataFrame({"age": [*range(20, 35), *range(60, 70)], "plan": ["Basic"] * 15 + ["Pro"] * 10})
    >>> explanation = explain(SpectralClustering(2).fit(data[["age"]]), data)
    >>> explanation.clusters["name"].tolist()
    ['low age', 'high age']
    >>> explanation.profile.loc[1].tolist()[1], explanation.profile["age"].tolist()
    ('Pro', [27.0, 64.5, 42.0])
    """
    if not (hasattr(model, "__eigencut_fit__") and hasattr(model, "labels_")):
        raise InputError(
            "explain needs a SpectralClustering or MultiViewSpectralClustering of eigencut's, after `fit`. "
            f"This {type(model).__name__} is not fitted, or is something else."
        )
    with running(model.n_jobs):
        views = views_of(model, data)
        if (
            text is None
            and not hasattr(data, "columns")
            and list(getattr(views[0].frame, "columns", ())) == ["text"]
        ):
            text = "text"
        account = Account(model, views, text, level, time=time, outcome=outcome)
        for caution in (*account.subject.cautions, *account.cautions):
            progress.finding(caution, warn=True)
        return Explanation(account)


def _render(account: Account) -> str:
    from eigencut.explanation.html_report import render  # matplotlib is slow to import.

    with running(account.fitted.model.n_jobs), progress.stage("report"):
        return render(account)


def _clusters(account: Account) -> pd.DataFrame:
    groups, around = account.groups, account.neighbourhood
    columns = {
        "size": groups.sizes,
        "share": groups.sizes / groups.sizes.sum(),
        "name": account.names,
        "keywords": account.description.keywords,
        "examples": account.examples,
        "rows": [rows.tolist() for rows in around.typical],
        "nearest": [groups.labels[others].tolist() for others in around.nearest],
    }
    if account.fitted.stability is not None:
        columns["stability"] = account.fitted.stability.reindex(groups.labels).to_numpy()
    if (weights := account.weights) is not None:
        columns |= {"share": weights / weights.sum(), "weight": weights}
    if account.outcome:
        columns["outcome"] = account.outcome.rates[:-1]
    return pd.DataFrame(columns, pd.Index(groups.labels, name="cluster"))


def _links(account: Account) -> pd.DataFrame | None:
    if account.fitted.network is None or account.neighbourhood.links is None:
        return None
    weights = account.neighbourhood.links.toarray()
    weights[np.diag_indices_from(weights)] /= 2  # A link within a cluster was counted from both ends.
    labels = pd.Index(account.groups.labels[: len(weights)], name="cluster")
    return pd.DataFrame(weights, labels, labels)
