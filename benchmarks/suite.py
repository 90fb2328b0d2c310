"""The default on labelled sets from five fields, with k given and unknown, beside its peers' scores."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks import datasets, harness
from eigencut import SpectralClustering
from eigencut.metrics import accuracy

FIELDS = ("cells", "embeddings", "networks", "shapes", "tables")
DIGITS = ("mnist", "usps", "pendigits", "coil20", "letter")


@cache
def read(path):
    """Tables are standardised and embeddings scaled to unit length. Rows labelled −1 are not scored."""
    with np.load(path) as file:
        if "indptr" in file:
            return sp.csr_array((file["data"], file["indices"], file["indptr"]), tuple(file["shape"])), file[
                "y"
            ]
        field = path.parent.name
        X, y = file["X"].astype(np.float64 if field == "shapes" else np.float32), file["y"].astype(int)
    return {"tables": StandardScaler().fit_transform, "embeddings": normalize}.get(field, np.asarray)(X), y


def fit(X, y, given, seed, **settings):
    """One row of results. The model is told k or "auto", whether X is a graph, and nothing else."""
    warnings.simplefilter("ignore")
    scored, k = y >= 0, len(np.unique(y[y >= 0]))
    affinity = "precomputed" if sp.issparse(X) else "auto"
    model = SpectralClustering(k if given else "auto", affinity=affinity, random_state=seed, **settings)
    labels, seconds = harness.timed(model.fit_predict, X)
    measures = {"ari": adjusted_rand_score, "accuracy": accuracy, "nmi": normalized_mutual_info_score}
    scores = {name: 100 * measure(y[scored], labels[scored]) for name, measure in measures.items()}
    return {"given": int(given), "k": model.n_clusters_, "true_k": k, "seconds": seconds, **scores}


def fields(folder, chosen, seeds, every_set):
    ours = pd.DataFrame(
        {"field": field, "name": path.stem, "half": number % 2, **fit(*read(path), given, seed)}
        for field in chosen
        for number, path in enumerate(sorted(folder.glob(f"{field}/*.npz")))
        for given in (1, 0)
        for seed in range(seeds)
    )
    peers = pd.read_csv(folder / "peers.csv")
    best_peer = peers.groupby(["field", "name", "given"]).ari.max().rename("best peer")
    sets = ours.groupby(["field", "name", "given"])[["ari", "k", "true_k"]].mean().join(best_peer)
    if every_set:
        print(sets.round(1).to_string())
    rows = []
    for (field, given), runs in ours.groupby(["field", "given"]):
        means = peers[(peers.field == field) & (peers.given == given)].groupby("tool").ari.mean()
        own = sets.xs((field, given), level=("field", "given"))
        lost = f"{np.sum(own.ari < own['best peer'] - 5)} of {len(own)}"
        halves = runs.groupby("half").ari.mean()
        rows.append(
            [
                field,
                "given" if given else "unknown",
                runs.ari.mean(),
                *halves,
                means.idxmax(),
                means.max(),
                lost,
            ]
        )
    harness.print_table(
        ["field", "k", "ARI", "odd sets", "even sets", "best peer", "its ARI", "lost by 5"], rows
    )


def digits(folder, seeds):
    rows = []
    for name in DIGITS:
        X, y = datasets.load(name, folder)
        fit(X[:9000], y[:9000], False, 0)  # Compiling is not timed.
        runs = pd.DataFrame(fit(X, y, given, seed) for seed in range(seeds) for given in (1, 0))
        known, found = runs[runs.given == 1], runs[runs.given == 0]
        ratio = found.seconds.median() / known.seconds.median()
        rows.append(
            [
                name,
                known.accuracy.mean(),
                known.nmi.mean(),
                found.ari.mean(),
                found.k.tolist(),
                known.seconds.median(),
                ratio,
            ]
        )
    harness.print_table(
        ["", "accuracy", "NMI", "ARI without k", "k found", "s with k", "without / with"], rows
    )


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--suite", type=Path, metavar="DIR", help="folder of the five fields")
    parser.add_argument("--fields", nargs="+", choices=FIELDS, default=FIELDS)
    parser.add_argument("--sets", action="store_true", help="also print every set")
    given = parser.parse_args()
    if given.suite:
        fields(given.suite, given.fields, given.seeds, given.sets)
    if given.data or not given.suite:
        digits(given.data, given.seeds)
