"""What each step of the default earns: the change in mean ARI × 100 when that step alone is switched off."""

import multiprocessing
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import ortho_group
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.image import img_to_graph
from sklearn.neighbors import kneighbors_graph

from benchmarks import datasets, harness, suite, workloads
from eigencut.geometry import space
from eigencut.graphs import adaptive
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition import choose_k, cut_search, null, prepared

BOTH, GIVEN, UNKNOWN = (1, 0), (1,), (0,)
POINTS = ("cells", "embeddings", "shapes", "tables", "digits")
GRAPHS = ("networks", "synthetic")
ALL = (*POINTS, *GRAPHS)


def faint_communities():
    rng, labels = np.random.default_rng(0), np.arange(6000) % 2
    sources, targets = rng.integers(6000, size=(2, 24_000))
    targets += (labels[sources] - labels[targets]) * (rng.random(24_000) < 0.6)
    links = sp.csr_array((np.ones(24_000), (sources, targets)), shape=(6000, 6000))
    return links + links.T, labels


def uneven_neighbors():
    points, labels = make_blobs([1500, 60, 15], centers=7 * np.eye(3, 5), random_state=0)
    links = kneighbors_graph(points, 10)
    return sp.csr_array(links + links.T), labels


def noisy_picture():
    rows, columns = np.indices((48, 48))
    labels = np.where(np.hypot(rows - 24, columns - 14) < 9, 2, columns // 28)
    links = sp.csr_array(img_to_graph(labels / 2 + np.random.default_rng(8).normal(0, 0.1, labels.shape)))
    links.data = np.exp(-10 * np.abs(links.data) / links.data.std())
    return links, labels.ravel()


def many_topics():
    return workloads.embeddings(15_000, 400)


def cloud():
    return np.random.default_rng(0).lognormal(size=(1000, 5)), np.zeros(1000, int)


def turned_cloud():
    return cloud()[0] @ ortho_group.rvs(5, random_state=0), cloud()[1]


def uneven_groups():
    return make_blobs([1000, 150, 80], centers=3.6 * np.eye(3, 8), random_state=0)


def nothing(*_):
    return None


def as_given(first, *_):
    return first


# Each step: whether k is given, the fields that it can touch, and what replaces what.
STEPS = {
    "More components where variance is spread": (BOTH, ("embeddings",), (space, "_HELD_SHARE", 0)),
    "More neighbours in many directions": (
        BOTH,
        POINTS,
        (adaptive.Adaptive, "count", lambda self, _: min(self.n_neighbors, adaptive.NEIGHBORS)),
    ),
    "Taking off the common distance": (BOTH, POINTS, (adaptive, "_COMMON_PART", 0)),
    "Weakening one-sided edges": (BOTH, POINTS, (adaptive, "_WEAKEST", 1)),
    "Even degrees": (BOTH, POINTS, (SparseGraph, "balanced", as_given)),
    "Weighting by local dimension": (BOTH, POINTS, (adaptive, "_weighted_by_dimension", as_given)),
    "Density peaks": (BOTH, ("cells", "shapes"), (prepared, "density_tree", nothing)),
    "Second, finer level": (GIVEN, POINTS, (cut_search, "_FINER", 1000)),
    "Balanced cut": (GIVEN, ALL, (cut_search, "_balanced", nothing)),
    "Eigenvector candidate": (GIVEN, GRAPHS, (cut_search, "_spectral", nothing)),
    "Merging many clusters without a scale": (
        GIVEN,
        ("embeddings", "synthetic"),
        (cut_search, "_MANY", 10**9),
    ),
    "Borders by random walks": (BOTH, GRAPHS, (cut_search, "by_walks", lambda _, labels: labels)),
    "Gaussian borders": (
        BOTH,
        POINTS,
        (cut_search, "linear_rule", lambda *_: lambda rows: np.zeros(len(rows), int)),
    ),
    "Doubting borders that cut more": (BOTH, POINTS, (cut_search, "_DOUBT", 0)),
    "Choice by likelihood": (GIVEN, POINTS, (cut_search, "_TIE", 1e9)),
    "Ties by modularity": (GIVEN, POINTS, (cut_search, "_TIE", 0)),
    "Preferring clusters that last": (GIVEN, ("shapes", *GRAPHS), (cut_search, "_lasts", lambda *_: False)),
    "Preferring a far thinner cut": (GIVEN, ALL, (cut_search, "_THINNER", 0)),
    "Silhouette in a level's score": (UNKNOWN, POINTS, (choose_k, "_COMPACTNESS", 0)),
    "Stability in a level's score": (UNKNOWN, ALL, (choose_k, "_stability", lambda *_: 1)),
    "Penalty on small clusters": (UNKNOWN, POINTS, (choose_k, "_SMALLNESS", 0)),
    "Mending large clusters": (
        UNKNOWN,
        (*POINTS, "synthetic"),
        (choose_k, "mended", lambda _, labels, *__: labels),
    ),
    "Faint peaks that the graph confirms": (UNKNOWN, ("cells", "shapes"), (choose_k, "_CONFIRMED", 2)),
    "Test against a null": (
        UNKNOWN,
        ("cells", "shapes", "tables", *GRAPHS),
        (choose_k, "_beats_null", lambda *_: True),
    ),
    "Turned and round nulls": (
        UNKNOWN,
        ("cells", "shapes", "tables", "synthetic"),
        (null, "closest_cloud", lambda _, first, __: first),
    ),
    "Ranks as evidence": (
        UNKNOWN,
        ("cells", "shapes", "tables", "synthetic"),
        (null, "_POINT_GAPS", null._POINT_GAPS * [1, 1, 1, 1, np.inf]),
    ),
}


@cache
def load(field, where):
    if field == "synthetic":
        return where()
    return datasets.load(*where) if field == "digits" else suite.read(where)


def run(task):
    step, field, where, given, seed = task
    with ExitStack() as stack:
        for replacement in STEPS[step][2:] if step else ():
            stack.enter_context(patch.object(*replacement))
        return field, given, suite.fit(*load(field, where), given, seed, n_jobs=1)["ari"]


def main():
    parser = harness.options(__doc__)
    parser.add_argument("--suite", type=Path, metavar="DIR", required=True, help="folder of the five fields")
    parser.add_argument("--steps", nargs="+", default=[""], help="only steps whose names start so")
    options = parser.parse_args()
    sets = [(field, path) for field in suite.FIELDS for path in sorted(options.suite.glob(f"{field}/*.npz"))]
    sets += [("digits", (name, options.data)) for name in suite.DIGITS[:4]]
    sets += [
        ("synthetic", make)
        for make in (
            faint_communities,
            uneven_neighbors,
            noisy_picture,
            many_topics,
            cloud,
            turned_cloud,
            uneven_groups,
        )
    ]
    columns = [*suite.FIELDS, "digits", "synthetic"]
    with multiprocessing.get_context("spawn").Pool() as pool:

        def means(step, modes, fields):
            chosen = [one for one in sets if one[0] in fields]
            tasks = [
                (step, *one, given, seed)
                for one in chosen
                for given in modes
                for seed in range(options.seeds)
            ]
            return pd.DataFrame(pool.map(run, tasks, 1)).groupby([0, 1])[2].mean()

        whole, rows = means(None, BOTH, ALL), []
        for step in [step for step in STEPS if step.startswith(tuple(options.steps))]:
            change = (means(step, *STEPS[step][:2]) - whole).dropna()
            cells = [
                " / ".join(f"{change[field, g]:+.1f}" if (field, g) in change else "·" for g in BOTH)
                for field in columns
            ]
            rows.append([step, *cells])
            print(*rows[-1], sep=" | ", flush=True)
    rows.insert(
        0, ["None: the ARI itself", *(f"{whole[field, 1]:.1f} / {whole[field, 0]:.1f}" for field in columns)]
    )
    harness.print_table(["Switched off (k given / unknown)", *columns], rows)


if __name__ == "__main__":
    main()
