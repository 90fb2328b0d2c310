"""Which rows are on the map, and where."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut.data.tables.values import fold
from eigencut.explanation.fitted import Fitted
from eigencut.explanation.groups import Groups, ranks_within
from eigencut.explanation.measures import Numbers
from eigencut.explanation.subject import Subject
from eigencut.geometry.layout import contracted, lay_out
from eigencut.geometry.neighbors.index import Index

MOST_ROWS = 100_000
_LEAST = 20  # Of each cluster.
_NEIGHBOURS = 12
_LATITUDES, _LONGITUDES = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_COPIES = 0.15  # How far apart rows of one node are drawn, in the layout's unit.


@dataclass(frozen=True)
class Map:
    rows: np.ndarray  # Rising.
    points: np.ndarray
    axes: tuple[str, str] | None = None  # The columns' names, where the points are their values.
    aspect: float | None = 1.0  # The length of a unit across, in units up. None for unlike columns.
    is_globe: bool = False  # Whether the points are degrees east and north.


def make_map(fitted: Fitted, groups: Groups, subject: Subject) -> Map:
    rows = _chosen(groups, subject.rows)
    return _as_they_are(fitted, subject, rows) or Map(rows, _laid_out(fitted, groups, rows))


def _chosen(groups: Groups, at_hand: np.ndarray | None) -> np.ndarray:
    """At one rate, but for the first few of each cluster."""
    rows = groups.sample(MOST_ROWS * 11 // 10, _LEAST)[0] if at_hand is None else at_hand
    if len(rows) <= MOST_ROWS:
        return rows
    codes, chances = groups.codes[rows], np.random.default_rng(1).random(len(rows))
    ranks = ranks_within(codes, chances)
    return np.sort(rows[np.argsort(np.where(ranks < _LEAST, ranks - _LEAST, chances))[:MOST_ROWS]])


def _as_they_are(fitted: Fitted, subject: Subject, rows: np.ndarray) -> Map | None:
    """Where two columns were clustered, or places on the globe."""
    is_globe = fitted.is_globe
    if not (is_globe or fitted.is_flat):
        return None
    recipe = fitted.record.inputs[0].table_recipe
    numbers = {fold(x.name): x for x in subject.columns if isinstance(x, Numbers) and x.kind == "number"}
    if recipe:
        names = [fold(column.name) for column in recipe.columns]
    else:  # Columns without names may be others than those that were fitted.
        names = list(numbers) if is_globe or subject.views[0].describes_matrix else []
    if len(names) == 2 and set(names) <= set(numbers):
        axes = numbers[names[0]].name, numbers[names[1]].name
        points = np.column_stack([numbers[name].values[subject.places(rows)] for name in names]).astype(float)
        points = np.where(np.isfinite(points), points, np.nan_to_num(np.nanmedian(points, axis=0)))
        if recipe or is_globe or fitted.are_its_points(points, rows):
            if is_globe or (names[0] in _LATITUDES and names[1] in _LONGITUDES):
                points, axes, names = points[:, ::-1], axes[::-1], ["lon", "lat"]
            if names[0] in _LONGITUDES and names[1] in _LATITUDES:
                if is_globe:
                    points[:, 0] = _unbroken(points[:, 0])
                aspect = max(0.1, float(np.cos(np.radians(np.median(points[:, 1])))))
                return Map(rows, points, axes, aspect, is_globe)
            are_alike = not recipe or all(x.scale == 1 for x in recipe.columns)
            return Map(rows, points, axes, 1.0 if are_alike else None)
    own = None if is_globe or recipe else fitted.unscaled_points(rows)
    return None if own is None else Map(rows, own, ("first column", "second column"))


def _unbroken(longitudes: np.ndarray) -> np.ndarray:
    """Places within half the globe stay together, though the degrees start anew among them."""
    ordered = np.sort(longitudes)
    gaps = np.diff(ordered, append=ordered[-1])
    if gaps.max() <= 180:
        return longitudes
    are_before = longitudes <= ordered[gaps.argmax()]
    return longitudes - 360 * ~are_before if ordered[-1] > 180 else longitudes + 360 * are_before


def _laid_out(fitted: Fitted, groups: Groups, rows: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    nodes, firsts, places = np.unique(fitted.nodes(rows), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    points = fitted.points(rows[firsts[order]])
    points = None if points is None else points[np.argsort(order)]
    if (graph := fitted.graph) is not None:
        graph = contracted(graph, nodes)
    else:
        located = fitted.vectors(rows[firsts], groups.n_clusters) if points is None else points
        graph = _neighbour_graph(located)
    if points is None or points.shape[1] < 2:
        start = rng.normal(size=(len(groups), 2))[groups.codes[rows[firsts]]]
    else:
        centred = points - np.median(points, axis=0)
        some = centred[:: 1 + len(centred) // 5_000].astype(np.float64)
        start = centred @ np.linalg.eigh(some.T @ some)[1][:, [-1, -2]]
    # Rows that share a node get a patch whose area goes by their number.
    reach = _COPIES * np.sqrt(np.bincount(places) - 1).clip(max=6)[places, None]
    return lay_out(graph, start, rng)[places] + reach * rng.normal(size=(len(rows), 2))


def _neighbour_graph(points: np.ndarray) -> sp.csr_array:
    """For a model that no longer holds its graph."""
    n, count = len(points), min(_NEIGHBOURS, len(points) - 1)
    if not count:
        return sp.csr_array((n, n))
    targets = Index(points).neighbors(count).indices.ravel()
    weights = np.tile(1 / np.arange(2, count + 2), n)
    graph = sp.csr_array((weights, targets, count * np.arange(n + 1)), shape=(n, n))
    return sp.csr_array(graph + graph.T)
