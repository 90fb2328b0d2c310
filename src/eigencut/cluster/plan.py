"""Resolve every "auto", and refuse what cannot work, before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.errors import InputError, check_choice, check_count, check_positive
from eigencut._core.run import draw_seed
from eigencut.data.checks import check_table
from eigencut.data.row_weights import as_copies
from eigencut.geometry.forms import FORMS
from eigencut.geometry.space import MOST_COMPONENTS
from eigencut.graphs.adaptive import Adaptive, neighbors_for
from eigencut.graphs.anchors import Anchors
from eigencut.graphs.base import Affinity
from eigencut.graphs.kernels import Kernel, named_kernels
from eigencut.graphs.neighbors import Connectivity
from eigencut.graphs.window.affinity import Window
from eigencut.partition.labelers import GRAPH_LABELERS, LABELERS, RULE_LABELERS
from eigencut.partition.ranking import Span
from eigencut.solvers import LLL, METHODS, Auto, Method
from eigencut.solvers.base import Options
from eigencut.solvers.tiled import TiledLLL

PRECOMPUTED = ("precomputed", "precomputed_nearest_neighbors")
_OWN_GRAPHS = ("auto", "nearest_neighbors", *PRECOMPUTED)
_LANDMARKS = 1000
_PROJECTED_DIMENSIONS = 50
_CHEAP_SEARCH = 2e10  # Multiplications in an exact search that takes a fraction of a second.


@dataclass(frozen=True)
class Settings:
    """An estimator's arguments, as given."""

    n_clusters: int | str | tuple[int, int] | None = None  # None where only an embedding is wanted.
    method: str | Method = "auto"
    affinity: Any = "auto"
    metric: str = "euclidean"
    n_landmarks: int | str = "auto"
    landmarks: Any = "kmeans"
    assign_labels: str = "auto"
    n_neighbors: int | None = None
    gamma: float | None = None
    n_components: int | None = None
    n_init: int = 20
    eigen_solver: str | None = None
    eigen_tol: float | str = "auto"
    degree: float = 3
    coef0: float = 1
    kernel_params: Mapping[str, Any] | None = None
    random_state: Any = 0
    min_cluster_size: int | str = "auto"
    outliers: float | str | None = None


@dataclass(frozen=True, eq=False)
class Plan:
    """Every choice, made."""

    n_rows: int
    n_columns: int
    span: Span  # The numbers of clusters that may be the answer.
    n_components: int | None  # Vectors, where the user fixed their number.
    method: Method
    options: Options
    labeler: str | None  # None where only an embedding is wanted.
    metric: str
    n_dimensions: int | None  # Principal components that replace wider data.
    landmarks: str | np.ndarray
    #: Whether equal rows are merged, and very many rows are represented by a sample.
    selects_nodes: bool = False
    #: For precomputed distances, the neighbours to link.
    distance_neighbors: int | None = None
    #: Arguments that were given, and that nothing reads.
    ignored: frozenset[str] = frozenset()
    least_rows: int = 1  # In a cluster.
    outliers: float | str | None = None

    #: Whether the rows are coordinates made from distances, so that new rows have no meaning.
    from_distances: bool = False
    from_network: bool = False  # Those distances were of links and attributes.
    copies: np.ndarray | None = None  # The rows that each row counts as, where they are weighted.

    @property
    def n_clusters(self) -> int | None:
        """None where it is to be found, or where no labels are wanted."""
        return fixed_count(self.span)

    @property
    def n_counted(self) -> int:
        """The rows, with their copies."""
        return self.n_rows if self.copies is None else int(self.copies.sum())

    @property
    def searches_points(self) -> bool:
        """Whether this is the default's search on the default graph."""
        return self.selects_nodes and self.labeler == "cut_search"

    @property
    def wants_vectors(self) -> bool:
        """Whether the user asked for eigenvectors, by naming a method or a tolerance."""
        return not isinstance(self.method, Auto) or self.options.tolerance is not None

    @property
    def affinity(self) -> Affinity | None:
        return self.options.affinity

    @property
    def needs_graph(self) -> bool:
        return self.method.takes_graphs or self.labeler in GRAPH_LABELERS

    @property
    def streams(self) -> bool:
        """Whether the fit can solve on rows that are read in blocks, unless there are pairs."""
        by_rule = self.labeler in (None, *RULE_LABELERS, self.method.name)
        return self.method.streams and by_rule and self.least_rows == 1

    def with_options(self, **changes: Any) -> "Plan":
        return replace(self, options=replace(self.options, **changes))

    def n_vectors(self, n_clusters: int | None) -> int:
        """Eigenvectors to compute, the constant one included."""
        if self.method.labels_itself and self.labeler == self.method.name and n_clusters is not None:
            return n_clusters
        if self.n_components is not None:
            return self.n_components
        if n_clusters is None:
            return 40
        return n_clusters + min(n_clusters, 15) + 2 if self.labeler == "cut_search" else n_clusters


def make_plan(settings: Settings, shape: tuple[int, int], weights: np.ndarray | None = None) -> Plan:
    n, d = shape
    _check_scalars(settings, n)
    method = _method(settings.method)
    span = Span(1, n) if settings.n_clusters is None else span_of(settings.n_clusters, n)
    n_clusters = fixed_count(span)
    seed = draw_seed(settings.random_state)
    copies = None if weights is None else as_copies(weights, np.random.default_rng([seed, 12]))
    affinity = _affinity(settings, method, n if copies is None else int(copies.sum()), n_clusters)
    labeler = None if settings.n_clusters is None else _labeler(settings.assign_labels, method, affinity)
    ignored = _ignored(settings, method, affinity, labeler)
    if "n_landmarks" in ignored:
        settings = replace(settings, n_landmarks="auto")
    landmarks = _landmarks(settings.landmarks, d, affinity)
    if not isinstance(landmarks, str):
        n_landmarks = landmarks.shape[0]
    elif settings.n_landmarks == "auto":
        # LLL's vectors are only as fine as its landmarks, and wide data takes more of them to cover.
        finer = min(n // 28, 2500) if isinstance(method, LLL) and d > 16 else 0
        n_landmarks = min(n, max(_LANDMARKS, finer, 4 * (n_clusters or 0), settings.n_components or 0))
    else:
        n_landmarks = min(n, int(settings.n_landmarks))
    if n_landmarks < (needed := min(n, settings.n_components or n_clusters or 1)):
        raise InputError(
            f"{n_landmarks} landmarks cannot give {needed} vectors or clusters: raise n_landmarks."
        )
    _check_mix(method, affinity, settings)
    selects_nodes = isinstance(method, Auto) and isinstance(affinity, Adaptive)
    if copies is not None and (affinity is None or _on_grid(affinity)):
        raise InputError("Weights of rows need a table of points, not a graph or a grid.")
    # The default seldom solves on its landmarks, so their cost must not limit k. It is checked if it does.
    if not (isinstance(method, Auto) and settings.n_landmarks == "auto"):
        method.check(n, n_landmarks)
    if affinity is not None and not selects_nodes:
        method.check_affinity(affinity, n)
    n_dimensions = _dimensions(shape, n_clusters, method, affinity, settings.affinity == "auto")
    if affinity is not None and not (selects_nodes or method.streams or isinstance(affinity, Window)):
        per_row = 4 * (n_dimensions or d) + 24 * (settings.n_components or n_clusters or 40)
        memory.require(
            n * per_row, f'Method "{method.name}" on {n:,} × {d:,} values', "Use the default settings."
        )
    tolerance = _tolerance(settings, method, labeler, affinity)
    return Plan(
        n_rows=n,
        n_columns=d,
        span=span,
        n_components=settings.n_components,
        method=method,
        options=Options(affinity, n_landmarks, seed, settings.n_init, tolerance),
        labeler=labeler,
        metric=settings.metric,
        n_dimensions=n_dimensions,
        landmarks=landmarks,
        selects_nodes=selects_nodes,
        distance_neighbors=(settings.n_neighbors or 10) if settings.affinity == PRECOMPUTED[1] else None,
        ignored=ignored,
        least_rows=1 if settings.min_cluster_size == "auto" else int(settings.min_cluster_size),
        outliers=settings.outliers,
        copies=copies,
    )


def on_dask(plan: Plan, has_pairs: bool) -> Plan:
    """The plan for rows that lie on Dask's workers, if it can run there."""
    method = plan.method
    if has_pairs:
        what = "must_link and cannot_link"
    elif plan.least_rows > 1 and not plan.selects_nodes:
        what = f"min_cluster_size with method={method.name!r}"
    elif isinstance(method, LLL) and isinstance(plan.affinity, Window):
        if plan.outliers is not None:
            raise InputError("A Window on Dask cannot label outliers: leave outliers=None.")
        if plan.labeler in GRAPH_LABELERS or (plan.labeler and plan.n_clusters is None):
            raise InputError(
                "A Window on Dask has no graph on this machine: give n_clusters, and leave "
                'assign_labels="auto".'
            )
        return replace(plan, method=TiledLLL(method.n_nearest, method.ridge))
    elif plan.selects_nodes or plan.streams:
        return plan
    elif method.streams:
        what = f"assign_labels={plan.labeler!r} with method={method.name!r}"
    else:
        what = "A graph of your own choice" if method.name == "auto" else f"method={method.name!r}"
    raise InputError(
        f'{what} cannot be distributed. On Dask, use method="auto" with the default graph, "ongr" or "lsc", '
        'or "lll" with a Window; or bring the data to one machine first, with X.compute().'
    )


def span_of(n_clusters: Any, n_rows: int) -> Span:
    """The numbers of clusters that a count, a range or "auto" allows."""
    if isinstance(n_clusters, list | tuple):
        if len(n_clusters) != 2:
            raise InputError(f"A range for n_clusters is (least, most), such as (4, 8), not {n_clusters!r}.")
        for end in n_clusters:
            check_count("Each end of n_clusters", end)
        if (least := n_clusters[0]) > (most := n_clusters[1]):
            raise InputError(f"n_clusters={n_clusters!r} runs backwards: give the least number first.")
    else:
        check_count("n_clusters", n_clusters, also=("auto",))
        least, most = (1, n_rows) if n_clusters == "auto" else (n_clusters, n_clusters)
    if least > n_rows:
        raise InputError(f"n_clusters={n_clusters} is more than the {n_rows} rows, even if all are distinct.")
    return Span(int(least), int(min(most, n_rows)))


def fixed_count(span: Span) -> int | None:
    """The number of clusters, if the span leaves no choice."""
    return span.least if span.least == span.most else None


def _check_scalars(settings: Settings, n_rows: int) -> None:
    if n_rows < 2:
        raise InputError("The data has only 1 sample, and at least 2 rows are needed.")
    check_choice("metric", settings.metric, ("euclidean", "cosine", *FORMS))
    check_choice("assign_labels", settings.assign_labels, ("auto", "cut_search", *LABELERS))
    check_choice("eigen_solver", settings.eigen_solver, (None, "arpack", "lobpcg", "amg"))
    check_count("n_landmarks", settings.n_landmarks, also=("auto",))
    check_count("n_neighbors", settings.n_neighbors, also=(None,))
    check_count("n_components", settings.n_components, also=(None,))
    check_count("n_init", settings.n_init)
    check_count("min_cluster_size", settings.min_cluster_size, also=("auto",))
    share = settings.outliers
    if not (share is None or share == "auto" if isinstance(share, str | None) else _is_share(share)):
        raise InputError(f'outliers must be None, "auto" or a share from 0 to 0.5, not {share!r}.')
    check_positive("gamma", settings.gamma, zero=True, also=(None,))
    check_positive("eigen_tol", settings.eigen_tol, zero=True, also=("auto",))


def _is_share(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 0.5


def _method(method: str | Method) -> Method:
    if isinstance(method, Method):
        return method
    check_choice("method", method, METHODS)
    return METHODS[method]()


def _affinity(settings: Settings, method: Method, n_rows: int, n_clusters: int | None) -> Affinity | None:
    given = settings.affinity
    if isinstance(given, Affinity):
        return given
    if isinstance(given, type) and issubclass(given, Affinity):
        raise InputError(f"affinity must be an object, not a class: write {given.__name__}(...).")
    if callable(given):
        return Kernel(given, parameters=settings.kernel_params or {})
    if not (isinstance(given, str) and given in _OWN_GRAPHS):  # scikit-learn's kernels are slow to import.
        check_choice("affinity", given, (*_OWN_GRAPHS, *named_kernels()))
    if given in PRECOMPUTED:
        return None
    if given == "nearest_neighbors":
        return Connectivity(settings.n_neighbors or 10)
    if given != "auto" or settings.gamma is not None:
        # scikit-learn's default affinity is rbf, so gamma alone means that.
        return _named_kernel("rbf" if given == "auto" else given, settings)
    own = method.default_affinity()
    if isinstance(own, Anchors) and settings.n_neighbors:
        return Anchors(settings.n_neighbors)
    count = settings.n_neighbors
    trusts_density = settings.metric != "precomputed"
    return own or Adaptive(count or neighbors_for(n_rows, n_clusters), bool(count), trusts_density)


def _named_kernel(name: str, settings: Settings) -> Kernel:
    """As in scikit-learn, gamma is 1 by default. Only rbf's follows the data."""
    given = {key: value for key, value in _given(settings).items() if key in ("gamma", "degree", "coef0")}
    offered = {"gamma": None if name == "rbf" else 1.0, "degree": 3, "coef0": 1}
    offered |= {**(settings.kernel_params or {}), **given}
    known = signature(named_kernels()[name]).parameters
    parameters = {key: value for key, value in offered.items() if key in known}
    return Kernel(name, parameters.pop("gamma", None), parameters)


def _given(settings: Settings) -> dict[str, Any]:
    """The arguments that are not at their defaults."""
    usual = vars(Settings())
    return {
        name: value
        for name, value in vars(settings).items()
        if not (isinstance(value, str | Real | None) and value == usual[name])
    }


def _ignored(
    settings: Settings, method: Method, affinity: Affinity | None, labeler: str | None
) -> frozenset[str]:
    """The given arguments that this graph, method and labeller do not read."""
    named = isinstance(affinity, Kernel) and isinstance(affinity.function, str)
    kernel = {**affinity.parameters, "gamma": affinity.gamma} if isinstance(affinity, Kernel) else {}
    extras = settings.kernel_params or {}
    own_graph = isinstance(settings.affinity, Affinity)
    # The default's search needs eigenvectors only to contract a graph that is not stored.
    searches = isinstance(method, Auto) and labeler == "cut_search" and settings.eigen_tol == "auto"
    solves = not searches or isinstance(affinity, Anchors | Kernel | Window)
    reads = {name: named and kernel.get(name) is not None for name in ("gamma", "degree", "coef0")} | {
        "kernel_params": all(name in kernel and kernel[name] is value for name, value in extras.items()),
        "n_neighbors": settings.affinity == PRECOMPUTED[1]
        or (isinstance(affinity, Adaptive | Anchors | Connectivity) and not own_graph),
        "metric": affinity is not None or settings.metric == "precomputed",
        "n_components": solves and not (method.labels_itself and labeler == method.name),
        "n_landmarks": solves,
        "landmarks": affinity is not None
        and not (isinstance(method, Auto) and isinstance(affinity, Adaptive)),
        "eigen_tol": method.name in ("auto", "exact", "kasp", "sssc"),
        "n_init": labeler in ("kmeans", "ongr") or method.labels_itself,
    }
    return frozenset(name for name in _given(settings) if not reads.get(name, True))


def note_ignored(plans: Sequence[Plan]) -> None:
    """Name the arguments that no plan reads. Those that only set the effort need no warning."""
    for name in sorted(frozenset.intersection(*(plan.ignored for plan in plans))):
        if name == "n_components" and plans[0].labeler == "cut_search":
            progress.finding("n_components sets the width of embedding_. The search for labels needs none.")
            continue
        progress.finding(
            f"{name} has no effect with this affinity, method and assign_labels.",
            warn=name not in ("landmarks", "eigen_tol", "n_init"),
        )


def _landmarks(given: Any, n_columns: int, affinity: Affinity | None) -> Any:
    if isinstance(given, str) or given is None:
        check_choice("landmarks", given, ("kmeans", "random"))
        return given
    if affinity is None:
        raise InputError('A precomputed graph has no features, so landmarks cannot be points: use "kmeans".')
    try:
        points = check_table(given)
    except (InputError, TypeError) as error:
        raise InputError(f'landmarks must be "kmeans", "random" or an array of points. {error}') from error
    if points.shape[1] != n_columns:
        raise InputError(f"The landmarks have {points.shape[1]} columns, and the data has {n_columns}.")
    return points


def _check_mix(method: Method, affinity: Affinity | None, settings: Settings) -> None:
    def works(candidate: Method) -> bool:
        return candidate.takes_graphs if affinity is None else candidate.takes(affinity)

    if settings.metric in FORMS and isinstance(affinity, Window):
        raise InputError(f"A Window cannot use metric={settings.metric!r}.")
    chosen = settings.affinity != "auto" or settings.gamma is not None
    if chosen and not works(method):
        others = ", ".join(repr(name) for name, other in METHODS.items() if works(other()))
        what = "a precomputed graph" if affinity is None else f"the graph {affinity!r}"
        raise InputError(f"method={method.name!r} cannot work on {what}. These methods can: {others}.")


def _labeler(given: str, method: Method, affinity: Affinity | None) -> str:
    if given != "auto":
        return given
    if method.labels_itself:
        return method.name
    # On a grid a cut through an even area is so cheap that any pull towards equal sizes would outweigh edges.
    return "cut_search" if isinstance(method, Auto) and not _on_grid(affinity) else "kmeans"


def _on_grid(affinity: Affinity | None) -> bool:
    return affinity is not None and not affinity.orderless


def _tolerance(
    settings: Settings, method: Method, labeler: str | None, affinity: Affinity | None
) -> float | None:
    if settings.eigen_tol != "auto":
        return max(float(settings.eigen_tol), 1e-10)  # As in scikit-learn, 0 asks for all there is.
    # Rough vectors serve the cut search, which only starts from them. Elsewhere they are the result.
    rough = labeler == "cut_search"
    rough |= _on_grid(affinity)  # There, converged vectors gather on single odd pixels.
    return 1e-4 if isinstance(method, Auto) and not rough else None


def _dimensions(
    shape: tuple[int, int], n_clusters: int | None, method: Method, affinity: Affinity | None, auto: bool
) -> int | None:
    """Wide data is projected. A graph that the user chose keeps true distances while they are cheap."""
    n, d = shape
    count = max(_PROJECTED_DIMENSIONS, min(2 * (n_clusters or 0), MOST_COMPONENTS))
    if affinity is None or not (affinity.allows_projection and method.allows_projection):
        return None
    if d <= 1.5 * count or (not auto and n * n * d <= _CHEAP_SEARCH):
        return None
    return count
