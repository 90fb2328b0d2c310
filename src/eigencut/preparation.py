"""From a checked table to the Problem that a method solves."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eigencut import progress, sampling
from eigencut.checks import Table
from eigencut.distinct import distinct_rows
from eigencut.errors import InputError
from eigencut.geometry import Geometry
from eigencut.graphs.precomputed import affinity_graph, check_square, distance_graph
from eigencut.pairs import Pairs
from eigencut.plan import Plan
from eigencut.solvers.base import Problem
from eigencut.space import fit_space


@dataclass(frozen=True, eq=False)
class Job:
    """A Problem, and how its nodes stand for the user's rows."""

    plan: Plan
    problem: Problem
    owners: np.ndarray | None = None  # Each row's node, where rows were merged or sampled.
    pairs: Pairs | None = None  # In row numbers.

    def node_pairs(self) -> Pairs | None:
        return self.pairs if self.pairs is None or self.owners is None else self.pairs.renumbered(self.owners)


def prepare(plan: Plan, table: Table, pairs: Pairs | None = None) -> Job:
    problem = Problem(None, plan.affinity, plan.n_landmarks, plan.seed, plan.n_init, plan.tolerance)
    if plan.affinity is None:
        check_square(table)
        count = plan.distance_neighbors
        problem.make_graph = (
            partial(distance_graph, table, count) if count else partial(affinity_graph, table)
        )
        return Job(plan, problem, None, pairs)

    sample = sampling.choose_rows(plan.n_rows, problem.rng(5)) if plan.condenses else None
    if sample is not None and pairs is not None:
        sample = np.union1d(sample, pairs.rows())
    with progress.stage("coordinates"):
        geometry = make_geometry(plan, table if sample is None else table[sample])
        owners = _merge_equal_rows(geometry, pairs, sample) if plan.condenses else None
    problem.geometry = geometry
    if plan.n_clusters is not None:
        require_distinct(geometry, plan.n_clusters)
    if plan.condenses:
        plan.affinity.check(len(geometry))
    if sample is not None:
        sampled = np.arange(len(sample)) if owners is None else owners
        owners = sampling.nearest_points(geometry, table)
        owners[sample] = sampled
    return Job(plan, problem, owners, pairs)


def make_geometry(plan: Plan, table: Table) -> Geometry:
    assert plan.affinity is not None
    features = plan.affinity.features(table)
    space = fit_space(features, plan.cosine, plan.n_dimensions, np.random.default_rng([plan.seed, 0]))
    if space.basis is not None:
        progress.choice(f"Distances are taken in the first {space.n_dimensions} principal components.")
    kept = features if plan.affinity.reads_table or plan.method.reads_table else None
    geometry = Geometry(space.transform(features), space, plan.n_landmarks, plan.landmarks, plan.seed, kept)
    return plan.affinity.geometry(geometry)


def require_distinct(geometry: Geometry, n_clusters: int) -> None:
    for size in (4 * n_clusters, len(geometry)):  # The first few rows nearly always settle it.
        count = len(distinct_rows(geometry.points[:size]).firsts)
        if count >= n_clusters:
            return
    raise InputError(f"Cannot make {n_clusters} clusters of {count} distinct rows: the rest are duplicates.")


def _merge_equal_rows(
    geometry: Geometry, pairs: Pairs | None, sample: np.ndarray | None
) -> np.ndarray | None:
    """Keep one point for each kind of row: copies would fill each other's neighbour lists."""
    firsts, kinds = distinct_rows(geometry.points)
    if pairs is not None:  # Equal rows that the user wants apart need nodes of their own.
        ends = pairs.cannot if sample is None else np.searchsorted(sample, pairs.cannot)
        parted = np.setdiff1d(ends[kinds[ends[:, 0]] == kinds[ends[:, 1]]], firsts)
        kinds[parted], firsts = len(firsts) + np.arange(len(parted)), np.r_[firsts, parted]
    if len(firsts) in (1, len(geometry)):
        return None
    repeats = len(geometry) - len(firsts)
    among = "" if sample is None else " in the sample"
    progress.finding(f"{repeats:,} rows{among} are duplicates of others. Equal rows share a cluster.")
    geometry.points, geometry.copies = geometry.points[firsts], np.bincount(kinds)
    return kinds
