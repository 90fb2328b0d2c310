"""Levels beside a Leiden sweep, outlier scores beside scikit-learn's, and what both add to a fit."""

import warnings
from pathlib import Path

import igraph
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors, kneighbors_graph

from benchmarks import datasets, harness, workloads
from benchmarks.suite import read
from eigencut import SpectralClustering

LEFT_OUT = "banking77", "stackoverflow", "cifar10_dinov2s", "worm_neuron", "dry_bean"


def rare_types_found(y, levels):
    """Types of 10 rows or more and under 2% of the set that some cluster matches with an F1 of 0.7."""
    sizes = np.bincount(y[y >= 0])
    return sum(
        any((2 * np.bincount(x, y == rare) / (np.bincount(x) + sizes[rare])).max() >= 0.7 for x in levels)
        for rare in np.flatnonzero((sizes >= 10) & (sizes < 0.02 * len(y)))
    )


def leiden_sweep(X):
    graph = igraph.Graph(np.transpose(kneighbors_graph(X, 15).nonzero()).tolist()).simplify()
    found = (graph.community_leiden("modularity", resolution=r) for r in (0.25, 0.5, 1, 2, 4))
    return [np.array(one.membership) for one in found]


def levels(folder, seeds):
    rows = []
    for path in sorted([*folder.glob("cells/*.npz"), *folder.glob("embeddings/*.npz")]):
        X, y = read(path)
        for seed in range(seeds):
            found = {"Leiden": leiden_sweep(X)} if seed == 0 else {}
            found["eigencut"] = SpectralClustering("auto", random_state=seed).fit(X).levels_.T
            for tool, some in found.items():
                best = max(adjusted_rand_score(y[y >= 0], labels[y >= 0]) for labels in some)
                rows.append([path.parent.name, tool, path.stem, 100 * best, rare_types_found(y, some)])
    sets = pd.DataFrame(rows, columns=["field", "tool", "set", "ari", "rare"]).groupby(
        ["field", "tool", "set"]
    )
    table = sets.mean().groupby(["field", "tool"]).agg({"ari": "mean", "rare": "sum"})
    harness.print_table(
        ["field", "tool", "best level's ARI", "rare types"], table.reset_index().values.tolist()
    )


def scores(X, new, seed):
    """eigencut's, the local outlier factor, and the mean distance to 10 neighbours."""
    model, factor = (
        SpectralClustering("auto", random_state=seed).fit(X),
        LocalOutlierFactor(novelty=True).fit(X),
    )
    distances = NearestNeighbors(n_neighbors=10).fit(X).kneighbors(new)[0].mean(axis=1)
    if new is None:
        return model.outlier_scores_, -factor.negative_outlier_factor_, distances
    return -model.score_samples(new), -factor.score_samples(new), distances


def left_out(X, y, seed):
    """A fifth of the classes, and a fifth of the other rows, are new."""
    rng, classes = np.random.default_rng(seed), np.unique(y)
    strange = np.isin(y, rng.choice(classes, round(len(classes) / 5), replace=False))
    new = strange | (rng.random(len(y)) < 0.2)
    return [100 * roc_auc_score(strange[new], found) for found in scores(X[~new], X[new], seed)]


def outliers(folder, seeds):
    shapes = [(X, y) for X, y in map(read, sorted(folder.glob("shapes/*.npz"))) if y.min() < 0]
    noise = [[100 * roc_auc_score(y < 0, found) for found in scores(X, None, 0)] for X, y in shapes]
    rows = [
        [
            name,
            *np.mean([left_out(*read(next(folder.glob(f"*/{name}.npz"))), s) for s in range(seeds)], axis=0),
        ]
        for name in LEFT_OUT
    ]
    rows += [["left out, mean", *np.mean([row[1:] for row in rows], axis=0)]]
    rows += [[f"noise of {len(noise)} shapes", *np.mean(noise, axis=0)]]
    harness.print_table(["AUC", "eigencut", "LocalOutlierFactor", "10 neighbours"], rows)


def cost(folder):
    rows = []
    for name, X, k in [
        ("PenDigits", datasets.load("pendigits", folder)[0], 10),
        ("MNIST", datasets.load("mnist", folder)[0], 10),
        ("a million rows", workloads.needles(1_000_000)[0], 13),
    ]:
        times = []
        for seed in range(6):
            model, fit = harness.timed(SpectralClustering(k, random_state=seed).fit, X)
            times.append(
                [fit, *(harness.timed(getattr, model, x)[1] for x in ("levels_", "outlier_scores_"))]
            )
        fit, *rest = np.median(times[1:], axis=0)
        rows.append([name, fit, *(f"{seconds / fit:.0%}" for seconds in rest)])
    harness.print_table(["", "fit, s", "reading levels_", "reading outlier_scores_"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = harness.options(__doc__)
    parser.add_argument("--suite", type=Path, metavar="DIR", help="folder of the six fields")
    given = parser.parse_args()
    if given.suite:
        levels(given.suite, given.seeds)
        outliers(given.suite, given.seeds)
    if given.data or not given.suite:
        cost(given.data)
