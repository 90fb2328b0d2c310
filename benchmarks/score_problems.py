"""The problems on which the default's score is fitted, and what the fit needs to know of each."""

import re
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from benchmarks import generator, suite
from eigencut._core.run import running
from eigencut.cluster import pipeline
from eigencut.cluster.plan import Settings, make_plan
from eigencut.graphs.coarsen import compact
from eigencut.partition import score, structure
from eigencut.partition.agreement import agreements
from eigencut.partition.borders import redrawn
from eigencut.partition.prepared import prepare_graph
from eigencut.partition.search import ranked

GROUPED, PLAIN = "made up", "no groups"
#: Problems from each set of a field: the set itself, and variations on it. Small fields get more.
VERSIONS = {"cells": 5, "embeddings": 4, "networks": 5, "shapes": 3, "signals": 10, "tables": 5}
RELATED = (
    r"flow_blood|office|pancreas|mixology|speakers_libri|sipu_s(?=\d)|sipu_a|graves_ring|graves_zigzag"
    r"|cora|dblp"
)
WRONG_K = 0.15  # Off the index of a made-up set, whose k is sure, for e times too many clusters or too few.
# Off that of a real set, for e times too few. Its variations have fewer classes than real data does, and
# would teach too coarse an answer.
TOO_FEW = 0.16


class Problem(NamedTuple):
    field: str
    name: str
    version: int = 0  # Of a made-up set, its number.
    path: Path | None = None

    @property
    def group(self):
        """Sets of one group are held out together."""
        return match[0] if (match := re.match(RELATED, self.name)) else self.name


class Choice(NamedTuple):
    """The candidates of one search."""

    problem: Problem
    given: bool
    kind: str
    terms: dict
    merits: np.ndarray  # Their adjusted Rand index, less a little for a wrong k.
    agreements: np.ndarray


class Case(NamedTuple):
    """The evidence that one input has groups."""

    problem: Problem
    kind: str
    evidence: dict
    merit: float  # Of the winner.


def problems(folder, n_grouped, n_plain):
    for field, versions in VERSIONS.items():
        for path in sorted(folder.glob(f"{field}/*.npz")):
            yield from (Problem(field, path.stem, version, path) for version in range(versions))
    for field, count in ((GROUPED, n_grouped), (PLAIN, n_plain)):
        yield from (Problem(field, f"{field} {number}", number) for number in range(count))


def load(problem):
    """The kind of a made-up set, the input, and its labels."""
    if problem.path is None:
        is_plain = problem.field == PLAIN
        return (*generator.plain(problem.version), None) if is_plain else generator.grouped(problem.version)
    X, y = suite.read.__wrapped__(problem.path)
    rng = np.random.default_rng([zlib.crc32(problem.name.encode()), problem.version])
    return None, *(generator.varied(X, y.astype(int), rng) if problem.version else (X, y.astype(int)))


def observe(problem):
    """The choices and the cases of a problem. The searches never see its labels."""
    warnings.simplefilter("ignore")
    kind, X, y = load(problem)
    k = 0 if y is None else len(np.unique(y[y >= 0]))
    if y is not None and (k < 2 or len(y) < 25):
        return [], []
    choices, cases = [], []
    for asked in [(max(2, k - 2), k + 1 + k // 4) if kind in ("lumpy", "nested", "themes") else "auto", k][
        : 1 + bool(k)
    ]:
        with running(1):
            settings = Settings(
                asked,
                affinity="precomputed" if sp.issparse(X) else "auto",
                metric="precomputed" if kind == "gower" else "euclidean",
                random_state=problem.version,
            )
            state = pipeline.prepare(X, None, make_plan(settings, X.shape))
            prepared = prepare_graph(state.graph, state.nodes, None, state.plan.options)
            ranking, merits = ranked(prepared, state.plan.span), None
            if y is not None:
                merits = _merits(prepared, ranking.pool, y, problem.field == GROUPED, asked == k)
                alike = ranking.pool.agreements.astype(np.float16)
                lack = np.log([k / len(x.sizes) for x in ranking.pool.cuts]).clip(0) * bool(problem.path)
                choices.append(
                    Choice(problem, asked == k, *score.terms(ranking.pool), merits - TOO_FEW * lack, alike)
                )
            if asked == "auto":
                evidence = structure.evidence(
                    prepared, ranking, redrawn(prepared.graph, ranking.best, ranking.families[ranking.winner])
                )
                cases.append(Case(problem, *evidence, 0 if y is None else merits[ranking.winner]))
    return choices, cases


def _merits(prepared, pool, y, k_is_sure, given):
    """Refining changes a network's candidates the most, and is cheap enough for the few of a given k."""
    rows, row_to_node = np.flatnonzero(y >= 0), prepared.nodes.row_to_node
    nodes, truth = rows if row_to_node is None else row_to_node[rows], compact(y[rows])
    refines = given and prepared.geometry is None
    found = [redrawn(prepared.graph, x, "") if refines else x.supernodes.lifted(x.labels) for x in pool.cuts]
    merits = agreements([truth], [compact(labels[nodes] + 1) for labels in found], np.ones(len(rows)))[0]
    return merits - k_is_sure * WRONG_K * np.abs(
        np.log([len(x.sizes) / (truth.max() + 1) for x in pool.cuts])
    )
