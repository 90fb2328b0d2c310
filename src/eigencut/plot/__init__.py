"""Pictures of a fit. Each function draws on `ax`, or on a new pyplot figure, and returns the axes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from eigencut._core.errors import InputError
from eigencut._core.overlay import overlay_pixels
from eigencut.geometry.record import record_of
from eigencut.geometry.space import unit_rows
from eigencut.plot.figures import cluster_colours, scatter_clusters
from eigencut.plot.tree import draw_tree

__all__ = ["cluster_sizes", "embedding", "levels", "overlay", "search_map", "spectrum"]

_MOST_POINTS = 20_000
_MOST_WRITTEN_CELLS = 100


def embedding(model: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """The fitted rows among the eigenvectors, coloured by cluster or by `labels`.

    Up to three vectors are drawn as they are. More are projected on the plane in which the clusters' means
    come closest to lying on a circle, so rows between two clusters are drawn between them.

    Parameters
    ----------
    model : fitted estimator
    labels : (n,) array, optional
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralEmbedding, plot
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> ax = plot.embedding(SpectralEmbedding().fit(X), y, ax=Figure().subplots())
    """
    own = getattr(model, "labels_", None)
    n = len(_fitted(model, "embedding_") if own is None else own)
    if labels is not None and len(labels) != n:
        raise InputError(f"There are {len(labels):,} labels for {n:,} rows.")
    rows = np.random.default_rng(0).choice(n, min(n, _MOST_POINTS), replace=False)
    vectors = _vectors(model, rows)
    ax = _axes(ax)
    first = 0 if own is None else 1  # A clustering keeps the constant vector.
    if own is not None and vectors.shape[1] > 3:
        points = _on_a_circle(unit_rows(vectors.astype(np.float64)), np.asarray(own)[rows])
        ax.set(aspect="equal", xticks=[], yticks=[])
    elif vectors.shape[1] - first >= 2:
        points = vectors[:, first : first + 2]
        ax.set(xlabel="eigenvector 2", ylabel="eigenvector 3")
    else:
        points = np.column_stack([rows, vectors[:, -1]])
        ax.set(xlabel="row", ylabel=f"eigenvector {vectors.shape[1] + 1 - first}")
    shown, names = (own, getattr(model, "names_", None)) if labels is None else (labels, None)
    scatter_clusters(ax, points, None if shown is None else np.asarray(shown)[rows], names=names)
    return ax


def spectrum(model: Any, *, ax: Axes | None = None) -> Axes:
    """The eigenvalues in rising order. A jump after the k-th speaks for k clusters.

    Parameters
    ----------
    model : fitted estimator
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralEmbedding, plot
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> ax = plot.spectrum(SpectralEmbedding(5).fit(X), ax=Figure().subplots())
    """
    values = np.asarray(_fitted(model, "eigenvalues_"))
    k = getattr(model, "n_clusters_", len(values))
    ranks = np.arange(1, len(values) + 1)
    ax = _axes(ax)
    ax.plot(ranks, values, color="0.75", zorder=1)
    ax.scatter(ranks, values, c=np.where(ranks <= k, "C0", "0.6"), s=22, zorder=2)
    if k < len(values):
        ax.axvline(k + 0.5, color="0.4", linestyle=":", label=f"k = {k}")
        ax.legend(frameon=False, loc="upper left")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="rank", ylabel="eigenvalue")
    return ax


def cluster_sizes(model: Any, *, ax: Axes | None = None) -> Axes:
    """A bar for each cluster of a fitted model, under its name if it has one, or of an array of labels.

    Parameters
    ----------
    model : fitted clustering, or (n,) array
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from eigencut import plot
    >>> ax = plot.cluster_sizes([0, 0, 0, 1], ax=Figure().subplots())
    """
    labels = _fitted(model, "labels_") if hasattr(model, "fit") else model
    values, sizes = np.unique(np.asarray(labels), return_counts=True)
    ax = _axes(ax)
    names, places = getattr(model, "names_", None) or {}, np.arange(len(values))  # Ids may have gaps.
    bars = ax.bar(places, sizes, color=cluster_colours(values))
    if len(values) <= 12:
        ax.bar_label(bars, [f"{size:,}" for size in sizes], fontsize=8)
        ax.margins(y=0.1)
    ticks = places[:: 1 + (len(values) - 1) // (40 if names else 12)]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if names else {}
    ax.set_xticks(ticks, [names.get(x, str(x)) for x in values[ticks]], parse_math=False, **slant)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set(xlabel="cluster", ylabel="rows")
    return ax


def levels(model: Any, names: Any = None, *, ax: Axes | None = None) -> Axes:
    """The tree of levels, from broad to fine. Each group is a box as tall as its rows, beside its parent.

    Parameters
    ----------
    model : fitted SpectralClustering, or (n, L) array of nested labels
    names : mapping, Series or list, optional
        A name for each cluster, such as `explain(model, data).clusters["name"]`. By default, the
        model's `names_`. An array's clusters are its last column.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from eigencut import plot
    >>> ax = plot.levels([[0, 0], [0, 1], [1, 2]], ["cats", "dogs", "fish"], ax=Figure().subplots())
    """
    table = np.asarray(_fitted(model, "levels_") if hasattr(model, "fit") else model)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "iu":
        raise InputError(
            "The levels must be whole numbers, with a row for each row and a column for each level."
        )
    for level in range(1, table.shape[1]):
        _, firsts, groups = np.unique(table[:, level], return_index=True, return_inverse=True)
        if (table[firsts, level - 1][groups] != table[:, level - 1]).any():
            raise InputError(f"Level {level} is not nested in the one before. Put the broadest level first.")
    ax = _axes(ax)
    named = getattr(model, "names_", None) if names is None else pd.Series(names).to_dict()
    draw_tree(ax, table, getattr(model, "level_", table.shape[1] - 1), named)
    return ax


def overlay(image: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """An image with its segments tinted and outlined.

    Parameters
    ----------
    image : array of shape (rows, columns) or (rows, columns, channels)
    labels : array of shape (rows, columns)
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from eigencut import plot
    >>> ax = plot.overlay([[0, 255], [0, 255]], [[0, 1], [0, 1]], ax=Figure().subplots())
    """
    image, labels = np.asarray(image), np.asarray(labels)
    if labels.ndim != 2 or image.shape[:2] != labels.shape:
        raise InputError(f"The image has the shape {image.shape}, and the labels have {labels.shape}.")
    ax = _axes(ax)
    ax.imshow(overlay_pixels(image, labels))
    ax.set_axis_off()
    return ax


def search_map(
    table: Any, x: str | None = None, y: str | None = None, score: str = "score", *, ax: Axes | None = None
) -> Axes:
    """A heat map of `tune`'s scores, with the best cell framed.

    Parameters
    ----------
    table : result of `tune`, or its table
    x, y : str, optional
        By default, the first two settings that vary. A cell shows the best over any other settings.
    score : str
        The column to show.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from eigencut import plot
    >>> ax = plot.search_map({"n_neighbors": [5, 10], "score": [0.7, 0.9]}, ax=Figure().subplots())
    """
    table = pd.DataFrame(getattr(table, "table", table))
    for name in (x, y, score):
        if name is not None and name not in table.columns:
            raise InputError(
                f"There is no column {name!r}. The table has {', '.join(map(str, table.columns))}."
            )
    settings = [name for name in table.columns[: table.columns.get_loc(score)] if name not in (x, y)]
    varied = [name for name in settings if table[name].map(str).nunique() > 1]
    x = x or (varied.pop(0) if varied else table.columns[0])
    y = y or (varied[0] if varied else None)
    columns, across = _levels(table[x])
    rows, down = _levels(table[y]) if y else (np.zeros(len(table), int), [""])
    grid = np.full((len(down), len(across)), np.nan)
    np.fmax.at(grid, (rows, columns), table[score].to_numpy(float))

    ax = _axes(ax)
    image = ax.imshow(grid, origin="lower", aspect="auto", cmap="viridis")
    ax.figure.colorbar(image, ax=ax, label=score)
    crowded = len(across) * max(map(len, across)) > 40
    ax.set_xticks(range(len(across)), across, rotation=60 * crowded, ha="right" if crowded else "center")
    ax.set_yticks(range(len(down) if y else 0), down if y else [])
    ax.set(xlabel=x, ylabel=y or "")
    if np.isfinite(grid).any():
        row, column = np.unravel_index(np.nanargmax(grid), grid.shape)
        ax.fill(
            column + np.array([-1, 1, 1, -1]) / 2,
            row + np.array([-1, -1, 1, 1]) / 2,
            fill=False,
            color="red",
            lw=2,
        )
    for row, column in np.argwhere(np.isfinite(grid)) if grid.size <= _MOST_WRITTEN_CELLS else ():
        ink = "black" if grid[row, column] > 0.4 * np.nanmin(grid) + 0.6 * np.nanmax(grid) else "white"
        ax.text(column, row, f"{grid[row, column]:.3g}", ha="center", va="center", fontsize=8, color=ink)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Importing it chooses a backend, which a given `ax` does not need.

    return pyplot.subplots(layout="constrained")[1]


def _fitted(model: Any, attribute: str) -> Any:
    if not hasattr(model, attribute):
        raise InputError(f"This picture needs a fitted model with {attribute}, not {type(model).__name__}.")
    return getattr(model, attribute)


def _vectors(model: Any, rows: np.ndarray) -> np.ndarray:
    """Some rows of `embedding_`, which a model fitted on a sample would otherwise build whole."""
    if not hasattr(model, "__eigencut_fit__"):
        return np.asarray(model.embedding_[rows])
    fit = record_of(model)
    nodes = rows if fit.row_to_node is None else np.asarray(fit.row_to_node)[rows]
    return np.asarray(fit.leading_vectors()[nodes])


def _on_a_circle(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The least-squares projection that puts cluster means on a circle, each beside its most alike."""
    means = pd.DataFrame(vectors).groupby(labels).mean().drop(index=-1, errors="ignore").to_numpy()
    if len(means) < 3:
        return vectors[:, 1:3]
    likeness, tour = means @ means.T, [0]
    for _ in means[1:]:
        likeness[:, tour[-1]] = -np.inf
        tour.append(int(likeness[tour[-1]].argmax()))
    angles = 2 * np.pi * np.argsort(tour) / len(means)
    return vectors @ np.linalg.lstsq(means, np.column_stack([np.sin(angles), np.cos(angles)]))[0]


def _levels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's place on an axis, and the axis's names. Numbers rise; anything else keeps its order."""
    if pd.api.types.is_numeric_dtype(column):
        codes, values = pd.factorize(column, sort=True)
        names = [f"{value:.3g}" if value % 1 else f"{value:.0f}" for value in values]
    else:
        codes, values = pd.factorize(column.map(str, na_action="ignore"))
        names = [value.replace("$", r"\$") for value in values]
    # In a list of grids, one may leave alone a setting that another varies.
    return np.where(codes < 0, len(names), codes), names + ["default"] * bool((codes < 0).any())
