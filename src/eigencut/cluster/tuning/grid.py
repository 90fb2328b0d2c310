"""From a user's grid to one checked model and plan for each of its candidates."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from eigencut._core.errors import InputError, TooLargeError
from eigencut.cluster.estimators.clustering import SpectralClustering
from eigencut.cluster.nodes import make_geometry
from eigencut.cluster.plan import Plan, make_plan
from eigencut.data.checks import Matrix
from eigencut.graphs import Entropic, Neighbors
from eigencut.graphs.neighbors import typical
from eigencut.solvers import METHODS

MAX_CANDIDATES = 10_000
#: The value of `sigma` that means the default graph, which has a bandwidth for each point.
ADAPTIVE = "adaptive"
_NEIGHBORS = (5, 8, 12, 20, 30, 50)
_BANDWIDTHS = (0.25, 0.5, 1, 2)  # Times the usual distance to the tenth neighbour.
_BANDWIDTH_ROWS = 100_000  # With more rows only the default graph is searched, since it takes a sample.


class Candidate(NamedTuple):
    values: dict[str, Any]
    model: SpectralClustering
    plan: Plan


def make_candidates(model: SpectralClustering, grid: Any, shape: tuple[int, int]) -> list[Candidate]:
    """Every combination, with the last setting changing fastest. A list of grids gives each one's in turn."""
    grids = [_axes(part) for part in (grid if isinstance(grid, list | tuple) and grid else [grid])]
    count = sum(np.prod([len(values) for values in axes.values()], dtype=float) for axes in grids)
    if count > MAX_CANDIDATES:
        raise TooLargeError(f"The grid has {count:,.0f} candidates, and the limit is {MAX_CANDIDATES:,}.")
    # One seed for all, so that candidates differ by their settings alone.
    given = model.get_params(deep=False)
    given["random_state"] = make_plan(model._settings(n_clusters=1, method="auto"), shape).options.seed
    candidates = []
    for axes in grids:
        for combination in itertools.product(*axes.values()):
            values = dict(zip(axes, combination, strict=True))
            variant = type(model)(**_arguments(given, values))
            candidates.append(Candidate(values, variant, make_plan(variant._settings(), shape)))
    return candidates


def default_grid(model: SpectralClustering, table: Matrix, bandwidths: bool = True) -> dict[str, list[Any]]:
    """Neighbours, and bandwidths around the data's own."""
    plan = make_plan(model._settings(), table.shape)
    if model.affinity != "auto" or model.gamma is not None or not plan.method.takes_graphs:
        raise InputError(
            'Only affinity="auto" with method "auto", "lll" or "exact" has a default grid. '
            'Give one, such as {"n_clusters": [4, 5, 6]}.'
        )
    counts = [count for count in _NEIGHBORS if count < plan.n_rows] or [plan.n_rows - 1]
    if not bandwidths or plan.n_rows > _BANDWIDTH_ROWS:
        return {"n_neighbors": counts}
    geometry = make_geometry(plan, table)
    squares = geometry.index.query(geometry.points[:: -(-len(geometry) // 500)], 11).squares
    reach = np.sqrt(typical(squares[:, -1])) / geometry.space.scale
    return {
        "n_neighbors": counts,
        "sigma": [*(float(f"{reach * times:.2g}") for times in _BANDWIDTHS), ADAPTIVE],
    }


def _axes(grid: Any) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping) or not grid:
        raise InputError(f'The grid must be a dict such as {{"n_neighbors": [5, 10, 20]}}, not {grid!r}.')
    axes = {}
    for name, values in grid.items():
        if str(name).partition("__")[0] == "encoder":
            raise InputError(
                "The encoder cannot be searched, since all candidates share one table of features."
            )
        several = isinstance(values, Iterable) and not isinstance(values, str)
        values = list(itertools.islice(values, MAX_CANDIDATES + 1)) if several else [values]
        if not values:
            raise InputError(f"The grid lists no values for {name!r}.")
        axes[str(name)] = [value.item() if isinstance(value, np.generic) else value for value in values]
    return axes


def _arguments(given: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """The estimator's arguments. A name may also be a field of its graph or of its method."""
    arguments = given | {name: value for name, value in values.items() if name in given}
    rest = {name: value for name, value in values.items() if name not in given}
    if "n_neighbors" in values and "n_neighbors" in _fields(arguments["affinity"]):
        rest["n_neighbors"], arguments["n_neighbors"] = values["n_neighbors"], None
    for name, value in rest.items():
        owner, _, field = name.rpartition("__")
        if field == "sigma" and value == ADAPTIVE and arguments["affinity"] == "auto":
            continue
        parts = {"affinity": _graph_with(field, arguments), "method": _method(arguments["method"])}
        owners = [part for part in parts if owner in ("", part) and field in _fields(parts[part])]
        if not owners:
            names = {*given, *_fields(parts["affinity"]), *_fields(parts["method"])}
            names |= {"sigma", "perplexity"} if arguments["affinity"] == "auto" else set()
            raise InputError(f"This model has no setting {name!r}. It has: {', '.join(sorted(names))}.")
        arguments[owners[0]] = replace(parts[owners[0]], **{field: value})
    if getattr(arguments["affinity"], "n_neighbors", None) == arguments["n_neighbors"]:
        arguments["n_neighbors"] = None  # The graph object has taken it over.
    return arguments


def _graph_with(field: str, arguments: dict[str, Any]) -> Any:
    """The model's graph object. Where it has none yet, the one that `field` belongs to."""
    affinity = arguments["affinity"]
    if field == "sigma" and affinity in ("auto", "nearest_neighbors"):
        return Neighbors(arguments["n_neighbors"] or Neighbors.n_neighbors)
    return Entropic() if field == "perplexity" and affinity == "auto" else affinity


def _method(method: Any) -> Any:
    return METHODS[method]() if isinstance(method, str) and method in METHODS else method


def _fields(settings: Any) -> list[str]:
    return [field.name for field in fields(settings)] if is_dataclass(settings) else []
