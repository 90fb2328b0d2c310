"""The report's map. It holds no text of the user's, for which a font might lack the letters."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from matplotlib.collections import LineCollection
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from eigencut.explanation.account import Account
from eigencut.plot.figures import MOST_NAMED, data_uri, new_axes, scatter_clusters

_MAP_ROWS, _LEAST_ON_THE_MAP = 2_000, 4
_FLAT_ROWS = 10_000
_MOST_LINES = 6_000
_STEPS, _COMPONENTS = 400, 50
_INK = 24_000  # The area of all dots, in square points.


class Picture(NamedTuple):
    image: str
    caption: str


def cluster_map(account: Account) -> Picture | None:
    """Two columns are drawn as they are, and anything else by t-SNE, which keeps neighbours together."""
    fitted, groups = account.fitted, account.groups
    rows = groups.sample(_FLAT_ROWS if fitted.is_flat else _MAP_ROWS, _LEAST_ON_THE_MAP)[0]
    which = "" if len(rows) == len(groups.codes) else ", from a sample"
    rows = fitted.distinct(rows)
    if len(rows) < 4:
        return None
    points, unit = fitted.points(rows), "node" if fitted.is_network else "row"
    if points is not None and fitted.is_flat:
        caption = (
            f"A dot is a {unit}{which}. The first column that was clustered runs across, and the second up."
        )
    else:
        points = _layout(
            fitted.vectors(rows, groups.n_clusters) if points is None else points, len(rows) / len(groups)
        )
        caption = (
            f"A dot is a {unit}{which}. Similar {unit}s lie together, but the sizes of the gaps mean little."
        )
    ax = new_axes(9, 6)
    ax.set_axis_off()
    if fitted.network is not None:
        edges = sp.triu(fitted.network[rows][:, rows], format="coo")
        drawn = np.random.default_rng(0).permutation(edges.nnz)[:_MOST_LINES]
        lines = np.stack([points[edges.row[drawn]], points[edges.col[drawn]]], axis=1)
        fade = float(np.clip(150 / max(len(drawn), 1), 0.05, 0.35))
        ax.add_collection(LineCollection(list(lines), colors="0.3", linewidths=0.5, alpha=fade, zorder=0))
        caption += " The lines are links." if len(drawn) == edges.nnz else " The lines are some of the links."
    scatter_clusters(ax, points, fitted.labels[rows], _INK)
    ax.margins(0.04)
    caption += f" The first {MOST_NAMED} clusters are numbered." * (groups.n_clusters > MOST_NAMED)
    return Picture(data_uri(ax.figure), caption + " Outliers are grey." * bool(groups.labels[-1] < 0))


@config_context(transform_output="default")  # The user may have asked for DataFrames.
def _layout(points: np.ndarray, per_group: float) -> np.ndarray:
    rng = np.random.default_rng(0)
    if min(points.shape) > _COMPONENTS:  # In the full width, noise would mix the clusters.
        points = PCA(_COMPONENTS, svd_solver="randomized", random_state=0).fit_transform(points)
    # t-SNE fails on a single column, and on points that all coincide.
    points = np.column_stack([points, np.zeros(len(points))])
    points = points + 1e-4 * (points.std() or 1) * rng.standard_normal(points.shape)
    perplexity = min(float(np.clip(per_group, 5, 30)), (len(points) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=_STEPS, angle=0.7, random_state=0).fit_transform(points)
