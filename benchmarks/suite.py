"""The default on labelled sets from six fields, beside its peers. `fit_score` cross-validates it."""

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

FIELDS = ("cells", "embeddings", "networks", "shapes", "signals", "tables")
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


def table(ours, folder, every_set):
    """`ours` has a row for each fit, with its `field` and `name`."""
    peers = pd.read_csv(folder / "peers.csv")
    best_peer = peers.groupby(["given", "field", "name"]).ari.max().rename("any peer")
    sets = ours.groupby(["given", "field", "name"])[["ari", "k", "true_k"]].mean().join(best_peer)
    if every_set:
        print(sets.round(1).to_string())
    rows = []
    for (given, field), own in sets.groupby(["given", "field"]):
        own = own.droplevel(["given", "field"])
        theirs = peers[(peers.field == field) & (peers.given == given)].pivot(
            index="name", columns="tool", values="ari"
        )
        # A peer counts if it ran on four fifths of the sets. Where it did not, it gets our score.
        means = (
            theirs.loc[:, theirs.count() >= 0.8 * len(own)]
            .apply(lambda x, own=own: x.combine_first(own.ari))
            .mean()
        )
        lost = f"{np.sum(own.ari < own['any peer'] - 5)} of {len(own)}"
        rows.append(
            [field, "given" if given else "unknown", own.ari.mean(), means.idxmax(), means.max(), lost]
        )
    for k, some in pd.DataFrame(rows).groupby(1):
        rows.append(["mean", k, some[2].mean(), "", some[4].mean(), ""])
    harness.print_table(["field", "k", "ARI", "best peer", "its ARI", "lost by 5"], rows)


def fields(folder, chosen, seeds, every_set):
    ours = pd.DataFrame(
        {"field": field, "name": path.stem, **fit(*read(path), given, seed)}
        for field in chosen
        for path in sorted(folder.glob(f"{field}/*.npz"))
        for given in (1, 0)
        for seed in range(seeds)
    )
    table(ours, folder, every_set)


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
                harness.spread(known.accuracy),
                harness.spread(known.seconds),
                ratio,
            ]
        )
    harness.print_table(
        ["", "accuracy", "NMI", "ARI without k", "k found", "accuracies", "s with k", "without / with"], rows
    )


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--suite", type=Path, metavar="DIR", help="folder of the six fields")
    parser.add_argument("--fields", nargs="+", choices=FIELDS, default=FIELDS)
    parser.add_argument("--sets", action="store_true", help="also print every set")
    given = parser.parse_args()
    if given.suite:
        fields(given.suite, given.fields, given.seeds, given.sets)
    if given.data or not given.suite:
        digits(given.data, given.seeds)
