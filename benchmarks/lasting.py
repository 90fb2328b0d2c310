"""Updates, refits and confidence, on labelled sets. `--data` is a folder of .npz files with X and y."""

import copy
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score, roc_auc_score, silhouette_samples

from benchmarks import harness, suite
from eigencut import SpectralClustering, load

TEXTS = "agnews atis banking77 biomedical dblp_titles dbpedia googlenews_t m10 stackoverflow".split()  # noqa: SIM905
BATCHES = 12


def size_of(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.npz")
        return path.stat().st_size


def measured(X, y, seed):
    """Every tenth class is unseen. The later rows are all of theirs, and a fifth of the others."""
    rng, unseen = np.random.default_rng(seed), y % 10 == 3
    is_later = unseen | (rng.random(len(y)) < 0.2)
    old, later = np.flatnonzero(~is_later), rng.permutation(np.flatnonzero(is_later))
    order = np.r_[old, later]
    first = SpectralClustering("auto", random_state=seed).fit(X[old])
    fresh = SpectralClustering("auto", random_state=seed).fit(X[order])
    refit = SpectralClustering("auto", random_state=seed).fit(X[order], previous=first)
    found, known, stream = copy.copy(first), copy.copy(first), copy.copy(first)
    is_new = found.partial_fit(X[later]).labels_[len(old) :] >= first.n_clusters_
    false = known.partial_fit(X[later[~unseen[later]]]).labels_[len(old) :] >= first.n_clusters_
    for batch in np.array_split(later, BATCHES):
        stream.partial_fit(X[batch])
    labels, hits = fresh.labels_, np.sum(is_new & unseen[later])
    is_right = pd.Series(y[order]).groupby(labels).transform(lambda x: x.mode()[0]) == y[order]
    scores = {
        "recall": hits / unseen.sum() if unseen.any() else np.nan,
        "precision": hits / is_new.sum() if is_new.any() else np.nan,
        "known, new id": false.mean(),
        "ids kept": np.mean(refit.labels_[: len(old)] == first.labels_),
        "ARI, one fit": adjusted_rand_score(y[order], labels),
        "ARI, batches": adjusted_rand_score(y[order], stream.labels_),
        "ARI, refit": adjusted_rand_score(y[order], refit.labels_),
    }
    if not is_right.all() and fresh.n_clusters_ > 1:
        scores["AUC, confidence"] = roc_auc_score(is_right, fresh.confidence_)
        scores["AUC, silhouette"] = roc_auc_score(is_right, silhouette_samples(X[order], labels))
    return {name: 100 * value for name, value in scores.items()}


def quality(sets, seeds):
    runs = pd.DataFrame({"set": name, **measured(X, y, seed)} for name, X, y in sets for seed in range(seeds))
    means = runs.groupby("set").mean()
    means.loc["mean"] = means.mean()
    harness.print_table(["set", *means.columns], means.round(1).reset_index().to_numpy().tolist())


def against_refits(sets):
    """Mean confidence and stability, beside what happens when a tenth of the rows are left out."""
    rng, rows = np.random.default_rng(0), []
    for name, X, k in [("cloud, k = 4", rng.normal(size=(600, 8)), 4), *((x, X, "auto") for x, X, _ in sets)]:
        model, stays, jaccards = SpectralClustering(k).fit(X), [], []
        for seed in (1, 2):
            kept = rng.random(len(X)) < 0.9
            other = SpectralClustering(k, random_state=seed).fit_predict(X[kept])
            both = pd.crosstab(model.labels_[kept], other).to_numpy()
            stays.append(both.max(axis=1).sum() / kept.sum())
            jaccards.append((both / (both.sum(axis=0) + both.sum(axis=1)[:, None] - both)).max(axis=1).mean())
        rows.append(
            [
                name,
                float(model.confidence_.mean()),
                np.mean(stays),
                model.stability_.mean(),
                np.mean(jaccards),
            ]
        )
    harness.print_table(["set", "confidence", "rows that stay", "stability", "Jaccard index"], rows)


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def cost(n_rows, n_columns, batch=10_000):
    """Twenty known blobs, and one more that is only in the batches."""
    X, y = make_blobs(int(1.06 * n_rows) + BATCHES * batch, n_columns, centers=21, random_state=0)
    X = X.astype(np.float32)
    old, batches = (
        X[: -BATCHES * batch][y[: -BATCHES * batch] < 20][:n_rows],
        np.split(X[-BATCHES * batch :], BATCHES),
    )
    SpectralClustering("auto").fit(old[:20_000]).partial_fit(batches[0])  # Compiling is not timed.
    refit = cpu_seconds(SpectralClustering("auto").fit, np.r_[old, batches[0]])
    with tempfile.TemporaryDirectory() as folder:
        SpectralClustering("auto").fit(old).save(path := Path(folder) / "model.npz")
        model, before = load(path), path.stat().st_size
    seconds = [cpu_seconds(model.partial_fit, rows) for rows in batches]
    growth = (size_of(model) - before) / (BATCHES * batch)
    return [
        n_columns,
        refit,
        seconds[0],
        float(np.median(seconds[1:])),
        seconds[0] / refit,
        before / 1e6,
        growth,
    ]


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--sets", nargs="*", default=TEXTS, help="names of the files; none for all")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the timed model; 0 skips it")
    parser.add_argument("--columns", type=int, nargs="+", default=[10, 50], help="of the timed model")
    parser.add_argument("--refits", action="store_true", help="only check confidence_ and stability_")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = [("digits", *load_digits(return_X_y=True))]
    if given.data:
        paths = [x for x in sorted(given.data.rglob("*.npz")) if not given.sets or x.stem in given.sets]
        sets = ((path.stem, *suite.read(path)) for path in paths if path.parent.name != "networks")
    if given.refits:
        against_refits(sets)
    elif given.seeds:
        quality(sets, given.seeds)
    if given.rows and not given.refits:
        header = [
            "columns",
            "refit, s",
            "first batch, s",
            "later, s",
            "first / refit",
            "MB",
            "bytes a new row",
        ]
        harness.print_table(header, [cost(given.rows, width) for width in given.columns])
