"""From a checked table to the Problem that a method solves."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.errors import InputError
from eigencut._core.parts import Array
from eigencut.cluster.plan import Plan
from eigencut.data.checks import Matrix
from eigencut.data.pairs import Pairs
from eigencut.data.sources import Source, as_source
from eigencut.geometry import sampling
from eigencut.geometry.base import Geometry
from eigencut.geometry.coverage import FEWEST_KINDS, Coverage, GroupCoverage
from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.outliers import FEWEST_POINTS, MOST_DIMENSIONS, low_density
from eigencut.geometry.space import Space, fit_space
from eigencut.graphs.precomputed import affinity_graph, check_square, distance_graph
from eigencut.graphs.window.affinity import Window
from eigencut.solvers.anchored import AnchorMethod, StreamedProblem
from eigencut.solvers.base import Problem
from eigencut.solvers.lll import LLL
from eigencut.solvers.tiled import TiledLLL, TiledProblem, Tiling

_LABELERS_WITH_RULES = ("kmeans", "discretize", "cluster_qr")
_RAW_SAMPLE_VALUES = 2**24
_SPACE_ROWS = 8192
_POINTS_PER_CLUSTER = 100
_ARRANGED_POINTS = 15_000  # Fewer fit in cache in any order.


@dataclass(frozen=True, eq=False)
class Job:
    """A Problem, and how its nodes stand for the user's rows."""

    plan: Plan
    problem: Problem
    owners: Array | None = None  # Each row's node, where rows were merged or sampled.
    pairs: Pairs | None = None  # In row numbers.
    sampled: bool = False  # Whether some rows only follow their nearest node.
    node_rows: np.ndarray | None = None  # With `owners`: the row that each node is.

    def node_pairs(self) -> Pairs | None:
        return self.pairs if self.pairs is None or self.owners is None else self.pairs.renumbered(self.owners)


def prepare(plan: Plan, table: Matrix | Source, pairs: Pairs | None = None) -> Job:
    distributed = isinstance(table, Source) and table.distributed
    if distributed and isinstance(plan.method, LLL) and isinstance(plan.affinity, Window) and pairs is None:
        return _tiled(plan, plan.method, plan.affinity, as_source(table))
    if distributed:
        _check_distributable(plan, pairs)
    if plan.selects_nodes or _streams(plan, pairs):
        size = selection(plan)[0]
        if size < plan.n_rows or distributed:
            source = as_source(table)
            _announce(source)
            sample = sampling.choose_rows(plan.n_rows, size, _problem(plan).rng(5))
            return (
                _condensed(plan, source, sample, pairs)
                if plan.selects_nodes
                else _streamed(plan, source, sample)
            )
    if isinstance(table, Source):
        table = table.whole(f'Method "{plan.method.name}" with these settings')
    if plan.affinity is None:
        check_square(table)
        count, problem = plan.distance_neighbors, _problem(plan)
        problem.make_graph = (
            partial(distance_graph, table, count) if count else partial(affinity_graph, table)
        )
        return Job(plan, problem, None, pairs)
    with progress.stage("coordinates"):
        geometry = make_geometry(plan, table)
    if not plan.selects_nodes:
        return Job(plan, _problem(plan, geometry), None, pairs)
    geometry, owners, untrimmed, rows = _condense(plan, geometry, pairs, None)
    return Job(plan, _problem(plan, geometry), owners, pairs, geometry is not untrimmed, rows)


def selection(plan: Plan) -> tuple[int, int | None]:
    """Equal for plans that choose the same rows as nodes: the sample's size, and k where it matters."""
    n_dimensions = plan.n_dimensions or plan.n_columns
    size = sampling.sample_size(
        plan.n_rows, n_dimensions, plan.n_clusters or 0, plan.n_vectors(plan.n_clusters)
    )
    trims = plan.selects_nodes and n_dimensions <= MOST_DIMENSIONS and plan.n_rows >= FEWEST_POINTS
    return size, plan.n_clusters if trims else None


def make_geometry(plan: Plan, table: Matrix) -> Geometry:
    assert plan.affinity is not None
    features = plan.affinity.features(table)
    space = _fit_space(plan, features)
    kept = features if plan.affinity.reads_table or plan.method.reads_table else None
    geometry = Geometry(space.transform(features), space, plan.n_landmarks, plan.landmarks, plan.seed, kept)
    return plan.affinity.geometry(geometry)


def _fit_space(plan: Plan, table: Matrix) -> Space:
    space = fit_space(table, plan.cosine, plan.n_dimensions, np.random.default_rng([plan.seed, 0]))
    if space.basis is not None:
        progress.choice(f"Distances are taken in the first {space.n_dimensions} principal components.")
    return space


def _problem(plan: Plan, geometry: Geometry | None = None) -> Problem:
    if geometry is not None and plan.n_clusters is not None:
        require_distinct(geometry, plan.n_clusters)
    if geometry is not None and plan.selects_nodes and plan.affinity is not None:
        plan.affinity.check(len(geometry))
    return Problem(geometry, plan.affinity, plan.n_landmarks, plan.seed, plan.n_init, plan.tolerance)


def _streams(plan: Plan, pairs: Pairs | None) -> bool:
    """Whether the method can solve on rows that are held in parts."""
    labelers = (*_LABELERS_WITH_RULES, plan.method.name)
    return isinstance(plan.method, AnchorMethod) and plan.labeler in labelers and pairs is None


def _check_distributable(plan: Plan, pairs: Pairs | None) -> None:
    if pairs is None and (plan.selects_nodes or _streams(plan, pairs)):
        return
    if pairs is not None:
        what = "must_link and cannot_link"
    elif isinstance(plan.method, AnchorMethod):
        what = f"assign_labels={plan.labeler!r} with method={plan.method.name!r}"
    elif plan.method.name == "auto":
        what = "A graph of your own choice"
    else:
        what = f"method={plan.method.name!r}"
    raise InputError(
        f'{what} cannot be distributed. On Dask, use method="auto" with the default graph, "ongr" or "lsc", '
        'or "lll" with a Window; '
        "or bring the data to one machine first, with X.compute()."
    )


def _announce(source: Source) -> None:
    n_blocks = len(source.sizes)
    if source.distributed:
        progress.choice(f"The rows stayed on Dask's workers, in {n_blocks:,} blocks.")
    elif not source.in_memory:
        progress.choice(f"The rows were read from disk in {n_blocks:,} blocks, and never held whole.")


def _sample_geometry(plan: Plan, source: Source, sample: np.ndarray) -> Geometry:
    with progress.stage("sample"):
        if len(sample) * plan.n_columns <= _RAW_SAMPLE_VALUES or len(sample) == plan.n_rows:
            return make_geometry(plan, source.take(sample))
        # Wide rows are projected where they lie.
        space = _fit_space(plan, source.take(sample[:: -(-len(sample) // _SPACE_ROWS)]))
        return Geometry(
            source.take(sample, space.transform), space, plan.n_landmarks, plan.landmarks, plan.seed
        )


def _streamed(plan: Plan, source: Source, sample: np.ndarray) -> Job:
    if not source.distributed:
        memory.require(
            plan.n_rows * (70 + 20 * plan.n_vectors(plan.n_clusters)),
            f'Method "{plan.method.name}" on {plan.n_rows:,} rows',
            "Use the default settings, or Dask.",
        )
    problem = _problem(plan, _sample_geometry(plan, source, sample))
    given = {field.name: getattr(problem, field.name) for field in fields(Problem)}
    return Job(plan, StreamedProblem(**given, source=source))


def _tiled(plan: Plan, method: LLL, window: Window, source: Source) -> Job:
    tiling = Tiling.of(window, source, plan.n_landmarks, plan.landmarks, plan.seed, plan.cosine)
    problem = TiledProblem(tiling.geometry, window, plan.n_landmarks, plan.seed, plan.n_init, tiling=tiling)
    return Job(replace(plan, method=TiledLLL(method.n_nearest, method.ridge)), problem)


def _condensed(plan: Plan, source: Source, sample: np.ndarray, pairs: Pairs | None) -> Job:
    """The graph is built on a sample. If that turns out to have missed something, it grows, once."""
    if not source.distributed:
        memory.require(16 * plan.n_rows, f"Labelling {plan.n_rows:,} rows", "Use Dask.")
    sample = sample if pairs is None else np.union1d(sample, pairs.rows())
    whole = _sample_geometry(plan, source, sample)
    if len(sample) == plan.n_rows:
        geometry, nodes, untrimmed, rows = _condense(plan, whole, pairs, None)
        owners = sampling.follow(source, geometry, sample, nodes).owners
        return Job(plan, _problem(plan, geometry), owners, pairs, geometry is not untrimmed, rows)

    geometry, nodes, untrimmed, rows = _condense(plan, whole, pairs, sample)
    problem = None
    if _has_distinct(geometry, max(plan.n_clusters or 0, FEWEST_KINDS)):
        problem = _problem(plan, geometry)
        problem.graph  # noqa: B018  (it finds the neighbours that tell which rows are strays)
    coverage = GroupCoverage(geometry, plan.n_rows) if problem else Coverage()
    owners, strays = sampling.follow(source, geometry, sample, nodes, coverage)
    assert strays is not None
    if len(extra := np.setdiff1d(coverage.missed_rows(strays, untrimmed), sample)):
        progress.choice(f"Added {len(extra):,} rows to the sample, from small groups that it had missed.")
        sample, order = np.unique(np.r_[sample, extra], return_index=True)
        points = np.r_[whole.points, source.take(extra, whole.space.transform)]
        geometry, nodes, _, rows = _condense(plan, replace(whole, points=points[order]), pairs, sample)
        owners, problem = sampling.follow(source, geometry, sample, nodes).owners, None
    progress.choice(f"Clustered a random sample of {len(sample):,} rows; every row follows its nearest one.")
    return Job(
        plan,
        problem or _problem(plan, geometry),
        owners,
        pairs,
        True,
        sample if rows is None else sample[rows],
    )


class _Condensed(NamedTuple):
    geometry: Geometry
    nodes: np.ndarray | None  # Each given point's node, or None if nothing moved.
    untrimmed: Geometry  # With the fringe still in it.
    rows: np.ndarray | None  # With `nodes`: the given point that each node is.


def _condense(plan: Plan, given: Geometry, pairs: Pairs | None, sample: np.ndarray | None) -> _Condensed:
    """Merge equal points, put near ones together, and let the fringe follow the rest."""
    untrimmed = replace(given)
    with progress.stage("coordinates"):
        nodes = _merge_equal_rows(untrimmed, pairs, sample)
    if len(untrimmed) > _ARRANGED_POINTS:
        numbers = untrimmed.arrange()
        nodes = numbers if nodes is None else numbers[nodes]
    firsts = None
    if nodes is not None:
        firsts = np.empty(len(untrimmed), np.int64)
        firsts[nodes[::-1]] = np.arange(len(nodes))[::-1]
    # An embedding owes each row a place of its own, and many small clusters have no points to spare.
    if plan.settings.n_clusters is None or len(untrimmed) < _POINTS_PER_CLUSTER * (plan.n_clusters or 0):
        return _Condensed(untrimmed, nodes, untrimmed, firsts)
    fringe = low_density(untrimmed)
    if pairs is not None:
        rows = (pairs if sample is None else pairs.among(sample)).rows()
        fringe[rows if nodes is None else nodes[rows]] = False
    if not fringe.any():
        return _Condensed(untrimmed, nodes, untrimmed, firsts)
    progress.choice(
        "Points in the clusters' thin tails were left out of the graph, and follow their nearest."
    )
    copies = None if untrimmed.copies is None else untrimmed.copies[~fringe]
    geometry = replace(untrimmed, points=untrimmed.points[~fringe], copies=copies)
    numbers = np.cumsum(~fringe, dtype=np.int32) - 1
    with progress.stage("neighbours"):
        numbers[fringe] = geometry.index.query(untrimmed.points[fringe], 1).indices[:, 0]
    firsts = np.flatnonzero(~fringe) if firsts is None else firsts[~fringe]
    return _Condensed(geometry, numbers if nodes is None else numbers[nodes], untrimmed, firsts)


def _has_distinct(geometry: Geometry, count: int) -> bool:
    sizes = 4 * count, len(geometry)  # The first few rows nearly always settle it.
    return any(len(distinct_rows(geometry.points[:size]).firsts) >= count for size in sizes)


def require_distinct(geometry: Geometry, n_clusters: int) -> None:
    if not _has_distinct(geometry, n_clusters):
        count = len(distinct_rows(geometry.points).firsts)
        raise InputError(
            f"Cannot make {n_clusters} clusters of {count} distinct rows: the rest are duplicates."
        )


def _merge_equal_rows(
    geometry: Geometry, pairs: Pairs | None, sample: np.ndarray | None
) -> np.ndarray | None:
    """Keep one point for each kind of row: copies would fill each other's neighbour lists."""
    firsts, kinds = distinct_rows(geometry.points)
    if pairs is not None:  # Equal rows that the user wants apart need nodes of their own.
        parted = (pairs if sample is None else pairs.among(sample)).rows_to_part(kinds)
        parted = np.setdiff1d(parted, firsts)
        kinds[parted], firsts = len(firsts) + np.arange(len(parted)), np.r_[firsts, parted]
    if len(firsts) in (1, len(geometry)):
        return None
    repeats = len(geometry) - len(firsts)
    among = "" if sample is None else " in the sample"
    what = f"1 row{among} is a duplicate" if repeats == 1 else f"{repeats:,} rows{among} are duplicates"
    progress.finding(f"{what} of others. Equal rows share a cluster.")
    geometry.points, geometry.copies = geometry.points[firsts], np.bincount(kinds)
    return kinds
