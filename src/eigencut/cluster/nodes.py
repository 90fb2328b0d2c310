"""Choose the rows that become nodes: all of them, the distinct ones, or a sample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigencut._core import memory, progress
from eigencut._core.errors import InputError
from eigencut._core.jit import plain
from eigencut.cluster.plan import Plan, Settings, make_plan
from eigencut.data.checks import Matrix
from eigencut.data.dataset import Dataset
from eigencut.data.distances import completed
from eigencut.data.pairs import Pairs
from eigencut.data.row_weights import rounded
from eigencut.data.sources import Source, as_source
from eigencut.geometry import sampling
from eigencut.geometry.base import Geometry
from eigencut.geometry.coverage import FEWEST_KINDS, Coverage, GroupCoverage
from eigencut.geometry.distinct import distinct_rows
from eigencut.geometry.forms import Scaling
from eigencut.geometry.lattice import steps_of
from eigencut.geometry.near_copies import near_copies
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.outlier_scores import Scorer
from eigencut.geometry.space import MOST_COMPONENTS, Space, fit_space
from eigencut.graphs.adaptive import Adaptive
from eigencut.graphs.precomputed import check_square
from eigencut.graphs.window.affinity import Window
from eigencut.partition.density import SMOOTHING
from eigencut.solvers.tiled import sample_grid

_RAW_SAMPLE_VALUES = 2**24
_SPACE_ROWS = 8192
_FEWEST_KINDS, _KINDS_PER_CLUSTER = 40, 4  # Fewer clumps of near-copies are the clusters themselves.
_ARRANGED_POINTS = 15_000  # Fewer fit in cache in any order.


def select_nodes(X: Matrix | Source, pairs: Pairs | None, plan: Plan) -> Nodes:
    if plan.affinity is None:
        return Nodes(plan.n_rows, row_pairs=pairs)
    distributed, options = isinstance(X, Source) and X.distributed, plan.options
    if distributed and isinstance(plan.affinity, Window):
        grid = sample_grid(plan.affinity, X, options.n_landmarks, plan.landmarks, options.seed, plan.metric)
        return Nodes(len(grid), grid, source=X)
    if plan.copies is not None and not plan.selects_nodes:
        return _repeated(plan, whole(X, plan), plan.copies, pairs)
    if plan.selects_nodes or (plan.streams and pairs is None):
        size = sample_size(plan)
        if plan.copies is not None and (size < plan.n_rows or distributed or not plan.copies.all()):
            plan, sample = _by_weight(plan, plan.copies, size)
            return _sampled(plan, _announced(as_source(X)), sample, pairs)
        if size < plan.n_rows or distributed:
            source, sample = _announced(as_source(X)), sampling.choose_rows(plan.n_rows, size, options.rng(5))
            if not plan.selects_nodes:
                return _streamed(plan, source, sample)
            if (pilot := _pilot(plan, source, sample)) is not None:
                size = sample_size(plan, pilot.space.n_dimensions)
                sample = sampling.choose_rows(plan.n_rows, size, options.rng(5))
            return _sampled(plan, source, sample, pairs, pilot)
    with progress.stage("coordinates"):
        geometry = make_geometry(plan, whole(X, plan), plan.copies)
    return (
        _without_near_copies(plan, distinct_nodes(geometry, pairs))
        if plan.selects_nodes
        else Nodes.of(geometry, pairs)
    )


def _by_weight(plan: Plan, copies: np.ndarray, size: int) -> tuple[Plan, np.ndarray]:
    """The rows that count. Of too many, a sample such as their copies would give."""
    if np.count_nonzero(copies) > size:
        copies = rounded(copies * (size / copies.sum()), plan.options.rng(5))
    if np.count_nonzero(copies) < 2:
        raise InputError("Only 1 sample has any weight to speak of, and at least 2 rows are needed.")
    return replace(plan, copies=copies), np.flatnonzero(copies)


def _repeated(plan: Plan, X: Matrix, copies: np.ndarray, pairs: Pairs | None) -> Nodes:
    """Only the default merges equal rows, so any other method or graph gets a node for each copy."""
    assert plan.affinity is not None
    if copies.sum() > (most := max(plan.n_rows, sampling.ALL_ROWS)):
        copies = rounded(copies * (most / copies.sum()), plan.options.rng(5))
    rows = np.repeat(np.arange(plan.n_rows), copies)
    plan.method.check_affinity(plan.affinity, len(rows))
    geometry, own = make_geometry(plan, X[rows]), (np.cumsum(copies) - 1).astype(np.int32)
    if len(absent := np.flatnonzero(copies == 0)):
        own[absent] = geometry.index.query(geometry.space.transform(X[absent]), 1).indices[:, 0]
    return Nodes(len(rows), geometry, pairs, own, rows, sampled=True)


def with_coordinates(data: object, table: Matrix, plan: Plan, settings: Settings) -> tuple[Matrix, Plan]:
    """The default clusters a full matrix of distances as points, since its nearest entries alone mislead."""
    if plan.labeler != "cut_search" or plan.wants_vectors or settings.n_neighbors:
        return table, plan
    distances = data.distances if isinstance(data, Dataset) else None
    if plan.distance_neighbors and isinstance(table, np.ndarray):
        check_square(distances := table)
    if plan.affinity is not None or distances is None or (full := completed(distances)) is None:
        return table, plan
    points = Scaling.fit(full, None, plan.options.rng(0))(full)
    settings = replace(settings, metric="euclidean", random_state=plan.options.seed)
    own = replace(make_plan(settings, points.shape), from_distances=True, ignored=plan.ignored)
    if isinstance(own.affinity, Adaptive):
        own = own.with_options(affinity=replace(own.affinity, trusts_density=False))
    return points, own


def sample_size(plan: Plan, n_components: int | None = None) -> int:
    """Projecting wide rows takes most of their time. If they keep few components, more are taken."""
    n_dimensions, k = n_components or plan.n_dimensions or plan.n_columns, plan.n_clusters
    more = np.clip(MOST_COMPONENTS / (n_components or MOST_COMPONENTS), 1, 2)
    return sampling.sample_size(plan.n_rows, n_dimensions, k or 0, plan.n_vectors(k), float(more))


def whole(X: Matrix | Source, plan: Plan) -> Matrix:
    return X.whole(f'Method "{plan.method.name}" with these settings') if isinstance(X, Source) else X


def make_geometry(plan: Plan, X: Matrix, copies: np.ndarray | None = None) -> Geometry:
    assert plan.affinity is not None
    features = plan.affinity.features(X)
    space = _fit_space(plan, features, copies)
    kept = features if plan.affinity.reads_table or plan.method.reads_table else None
    kept = space.form(kept) if space.form and kept is not None else kept
    geometry = replace(_geometry(plan, *space.placed(features), space, kept), weights=copies)
    return plan.affinity.geometry(_with_steps(plan, geometry, features))


def _with_steps(plan: Plan, geometry: Geometry, rows: Matrix) -> Geometry:
    """For a search, which would otherwise take discrete columns' layers for clusters."""
    searches = plan.searches_points or (plan.labeler is not None and plan.n_clusters is None)
    return replace(geometry, steps=steps_of(rows, geometry.space)) if searches else geometry


def require_distinct(nodes: Nodes, n_clusters: int | None) -> None:
    if nodes.pairs is not None and (groups := nodes.pairs.groups(nodes.count).max() + 1) < (n_clusters or 0):
        raise InputError(
            f"With equal rows, the must-links leave {groups} distinct, too few for {n_clusters} clusters."
        )
    if n_clusters is None or nodes.geometry is None or _has_distinct(nodes.geometry, n_clusters):
        return
    count = len(distinct_rows(nodes.geometry.points).firsts)
    raise InputError(f"Cannot make {n_clusters} clusters of {count} distinct rows: the rest are duplicates.")


def _has_distinct(geometry: Geometry, count: int) -> bool:
    sizes = 4 * count, len(geometry)  # The first few rows nearly always settle it.
    return any(len(distinct_rows(geometry.points[:size]).firsts) >= count for size in sizes)


def _geometry(
    plan: Plan, points: np.ndarray, residuals: np.ndarray, space: Space, table: Matrix | None = None
) -> Geometry:
    options = plan.options
    return Geometry(points, space, options.n_landmarks, plan.landmarks, options.seed, table, None, residuals)


def _unstacked(plan: Plan, stacked: np.ndarray, space: Space) -> Geometry:
    return _geometry(plan, plain(stacked[:, :-1]), plain(stacked[:, -1]), space)


def _fit_space(plan: Plan, X: Matrix, copies: np.ndarray | None = None) -> Space:
    space = fit_space(X, plan.metric, plan.n_dimensions, plan.options.rng(0), copies)
    if space.basis is not None:
        progress.choice(f"Distances are taken in the first {space.n_dimensions} principal components.")
    return space


def _announced(source: Source) -> Source:
    n_blocks = len(source.sizes)
    if source.distributed:
        progress.choice(f"The rows stayed on Dask's workers, in {n_blocks:,} blocks.")
    elif not source.in_memory:
        progress.choice(f"The rows were read from disk in {n_blocks:,} blocks, and never held whole.")
    return source


class _Pilot(NamedTuple):
    """Some of a sample whose rows are so wide that they are projected where they lie."""

    rows: Matrix
    space: Space


def _pilot(plan: Plan, source: Source, sample: np.ndarray) -> _Pilot | None:
    if len(sample) * plan.n_columns <= _RAW_SAMPLE_VALUES or len(sample) == plan.n_rows:
        return None
    with progress.stage("sample"):
        rows = source.take(sample[:: -(-len(sample) // _SPACE_ROWS)])
        return _Pilot(rows, _fit_space(plan, rows))


def _sample_geometry(plan: Plan, source: Source, sample: np.ndarray, pilot: _Pilot | None = None) -> Geometry:
    copies = None if plan.copies is None else np.maximum(plan.copies[sample], 1)  # A pair may name any row.
    with progress.stage("sample"):
        if (pilot := pilot or _pilot(plan, source, sample)) is None:
            return make_geometry(plan, source.take(sample), copies)
        geometry = _unstacked(plan, source.take(sample, pilot.space.stacked), pilot.space)
        return _with_steps(plan, replace(geometry, weights=copies), pilot.rows)


def _streamed(plan: Plan, source: Source, sample: np.ndarray) -> Nodes:
    if not source.distributed:
        memory.require(
            plan.n_rows * (70 + 20 * plan.n_vectors(plan.n_clusters)),
            f'Method "{plan.method.name}" on {plan.n_rows:,} rows',
            "Use the default settings, or Dask.",
        )
    return Nodes(len(sample), _sample_geometry(plan, source, sample), source=source)


def _sampled(
    plan: Plan,
    source: Source,
    sample: np.ndarray,
    pairs: Pairs | None,
    pilot: _Pilot | None = None,
    again: bool = False,
) -> Nodes:
    """Nodes from a sample. If that turns out to have missed something, it grows, once."""
    assert isinstance(plan.affinity, Adaptive)
    if not source.distributed:
        memory.require(20 * plan.n_rows, f"Labelling {plan.n_rows:,} rows", "Use Dask.")
    sample = sample if pairs is None else np.union1d(sample, pairs.rows())
    geometry, is_part = _sample_geometry(plan, source, sample, pilot), len(sample) < plan.n_rows
    nodes = _without_near_copies(plan, distinct_nodes(geometry, pairs and pairs.among(sample), is_part))
    grows = is_part and plan.copies is None  # What a weighted sample missed has next to no weight.
    geometry, coverage = nodes.located, Coverage() if grows and not again else None
    if grows and _has_distinct(geometry, max(plan.n_clusters or 0, FEWEST_KINDS)):
        plan.affinity.check(nodes.count)
        geometry.neighbors(plan.affinity.count(geometry))  # One search, wide enough for the graph too.
        coverage = GroupCoverage(geometry, plan.n_rows)
    scorer = Scorer.of(geometry, by_nearest=is_part)
    own = np.arange(len(sample), dtype=np.int32) if nodes.row_to_node is None else nodes.row_to_node
    assigned = sampling.assign_to_nearest(source, scorer, sample, own, coverage)
    node_to_row = sample if nodes.node_to_row is None else sample[nodes.node_to_row]
    uncovered = assigned.uncovered
    if (
        coverage
        and uncovered
        and len(extra := np.setdiff1d(coverage.missed_rows(uncovered, geometry), sample))
    ):
        progress.choice(f"Added {len(extra):,} rows to the sample, from small groups that it had missed.")
        if not isinstance(coverage, GroupCoverage):  # With so few kinds of row, little was done.
            return _sampled(plan, source, np.union1d(sample, extra), pairs, again=True)
        added = source.take(extra, geometry.space.stacked)
        geometry, node_to_row = geometry.grown(plain(added[:, :-1]), added[:, -1]), np.r_[node_to_row, extra]
        scorer = Scorer.of(geometry, by_nearest=True)
        assigned = sampling.reassigned(source, assigned, scorer)
    if is_part:
        which = "a random sample of" if plan.copies is None else "by their weight"
        progress.choice(f"Clustered {which} {len(sample):,} rows; every row follows its nearest one.")
    scored = scorer, assigned.gaps
    return Nodes(len(geometry), geometry, pairs, assigned.row_to_node, node_to_row, is_part, None, scored)


def _subset(nodes: Nodes, geometry: Geometry, kept: np.ndarray, numbers: np.ndarray) -> Nodes:
    """The nodes `kept`, whose points are `geometry`. `numbers` has the new node of each old one."""
    row_to_node = numbers if nodes.row_to_node is None else numbers[nodes.row_to_node]
    node_to_row = kept if nodes.node_to_row is None else nodes.node_to_row[kept]
    return Nodes(len(geometry), geometry, nodes.row_pairs, row_to_node, node_to_row)


def _merged(nodes: Nodes, firsts: np.ndarray, kinds: np.ndarray) -> Nodes:
    geometry = nodes.located
    residuals = None if geometry.residuals is None else geometry.residuals[firsts]
    weights = np.bincount(kinds, nodes.weights).astype(np.int64)
    merged = replace(geometry, points=geometry.points[firsts], weights=weights, residuals=residuals)
    return _subset(nodes, merged, firsts, kinds)


def searched(plan: Plan, geometry: Geometry) -> Geometry:
    """After one search for neighbours, wide enough for the default's graph and its density."""
    assert isinstance(plan.affinity, Adaptive)
    geometry.neighbors(max(plan.affinity.count(geometry), SMOOTHING))
    return geometry


def _without_near_copies(plan: Plan, nodes: Nodes) -> Nodes:
    """For the default's search they are one node, as equal rows are, unless pairs may part them."""
    fewest = max(_FEWEST_KINDS, _KINDS_PER_CLUSTER * plan.span.least)
    if not plan.searches_points or nodes.row_pairs is not None or nodes.count <= fewest:
        return nodes
    assert plan.affinity is not None
    plan.affinity.check(nodes.count)
    geometry = searched(plan, nodes.located)
    if (kinds := near_copies(geometry.points, geometry.known_neighbors, fewest)) is None:
        return nodes
    firsts = np.unique(kinds, return_index=True)[1]
    progress.finding(f"The rows are near-copies of {len(firsts):,}, and each of those was clustered as one.")
    return replace(_merged(nodes, firsts, kinds), merged=True)


def distinct_nodes(geometry: Geometry, pairs: Pairs | None, is_sample: bool = False) -> Nodes:
    """One node for each kind of row, since copies would fill each other's neighbour lists."""
    nodes = Nodes.of(geometry, pairs)
    with progress.stage("coordinates"):
        firsts, kinds = distinct_rows(geometry.points)
    if pairs is not None:  # Equal rows that the user wants apart need nodes of their own.
        parted = np.setdiff1d(pairs.rows_to_part(kinds), firsts)
        kinds[parted], firsts = len(firsts) + np.arange(len(parted)), np.r_[firsts, parted]
    if 1 < len(firsts) < len(geometry):
        repeats, among = len(geometry) - len(firsts), " in the sample" * is_sample
        what = f"1 row{among} is a duplicate" if repeats == 1 else f"{repeats:,} rows{among} are duplicates"
        progress.finding(f"{what} of others. Equal rows share a cluster.")
        nodes = _merged(nodes, firsts, kinds)
    if nodes.count <= _ARRANGED_POINTS:
        return nodes
    arranged, order = nodes.located.arranged()
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.arange(len(order))
    return _subset(nodes, arranged, order, numbers)
