"""Everyday sizes beside the fastest peers: small tables, real networks, one new row, and the command.

Contestants take turns, so that a slow spell of the machine falls on both.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import eigencut
from benchmarks import datasets, suite
from benchmarks.harness import options, print_table, spread, timed
from benchmarks.speed import plm
from eigencut import SpectralClustering
from eigencut.metrics import accuracy

TABLES = "wine", "dry_bean", "frog_calls", "pbmc3k", "flow_blood_a", "banking77", "dbpedia", "sipu_s2"
NETWORKS = "pubmed", "facebook_pages", "dblp_top5000", "dblp_coauthors"
PAUSE = 0.2  # Seconds, for a peer's idle threads to stop spinning.
KMEANS_SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1]).select_dtypes("number").dropna(axis=1, how="all")
labels = KMeans(5, n_init=10).fit_predict(StandardScaler().fit_transform(table.fillna(table.median())))
pd.Series(labels).to_csv(sys.argv[2])
"""


def read(name, given):
    return suite.read(next(given.suite.glob(f"*/{name}.npz"), given.data / f"{name}.npz"))


def ours(X, k):
    affinity = "precomputed" if sp.issparse(X) else "auto"
    return lambda seed: SpectralClustering(k, affinity=affinity, random_state=seed).fit_predict(X)


def kmeans(X, k):
    return lambda seed: KMeans(k, n_init=10, random_state=seed).fit_predict(X)


def race(names, peer, given, with_k):
    rows, ratios = [], []
    for name in names:
        X, y = read(name, given)
        k = len(np.unique(y[y >= 0])) if with_k else "auto"
        contestants, runs = (ours(X, k), peer(X, k)), []
        for seed in range(given.seeds + 1):  # The first round loads the kernels.
            for run in contestants:
                time.sleep(PAUSE)
                labels, seconds = timed(run, seed)
                runs.append([seconds, 100 * adjusted_rand_score(y[y >= 0], np.asarray(labels)[y >= 0])])
        seconds, indices = np.reshape(runs, (-1, 2, 2))[1:].T
        ratios.append(seconds[0] / seconds[1])
        rows.append([name, *map(spread, (*seconds, ratios[-1])), *indices.mean(axis=1).round(1)])
    rows.append(["Geometric mean", "", "", spread(gmean(ratios)), "", ""])
    print_table(["Data", "Seconds", "The peer's", "Ratio", "ARI", "The peer's"], rows)


def tables(given):
    race(TABLES, kmeans, given, with_k=True)


def networks(given):
    race(NETWORKS, plm, given, with_k=False)


def mnist(given):
    """scikit-learn takes two minutes, so it runs once."""
    from sklearn import cluster

    X, y = datasets.load("mnist", given.data)
    runs = [timed(ours(X, 10), seed) for seed in range(given.seeds + 1)][1:]
    peer = cluster.SpectralClustering(10, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=0)
    theirs, seconds = timed(peer.fit_predict, X)[1], np.array([x[1] for x in runs])
    right = 100 * np.mean([accuracy(y, labels) for labels, _ in runs])
    row = ["MNIST", spread(seconds), theirs, spread(theirs / seconds), right]
    print_table(["Data", "Seconds", "scikit-learn's", "Times as fast", "Accuracy"], [row])


def one_row(given):
    X, y = read("dry_bean", given)
    frame = pd.DataFrame(X[:, :8]).add_prefix("x").assign(kind=np.array(["a", "b", "c"])[y % 3], big=y > 3)
    models = KMeans(7, random_state=0).fit(X), SpectralClustering(7).fit(X), SpectralClustering(7).fit(frame)
    calls = [
        partial(x.predict, row)
        for x, row in zip(models, (X[:1] + 0.01, X[:1] + 0.01, frame[:1]), strict=True)
    ]
    seconds = np.array([[timeit.timeit(x, number=50) / 50 for x in calls] for _ in range(21)])[1:].T
    names = "KMeans, an array", "eigencut, an array", "eigencut, a mixed frame"
    rows = [[name, spread(1e3 * x), spread(x / seconds[0])] for name, x in zip(names, seconds, strict=True)]
    print_table(["One row", "Milliseconds", "Ratio"], rows)


def command(given):
    compileall.compile_dir(Path(eigencut.__file__).parent, quiet=1)  # As pip does, and did for the peer.
    csv, times = next(given.suite.glob("*/credit_cards.csv")), []
    for _ in range(given.seeds):
        with tempfile.TemporaryDirectory() as cache:
            out = Path(cache) / "labels.csv"
            own = [sys.executable, "-m", "eigencut", "cluster", csv, "-k", "5", "-o", out]
            settings = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "capture_output": True, "check": True}
            commands = [sys.executable, "-c", KMEANS_SCRIPT, csv, out], own, own
            times.append([timed(subprocess.run, x, **settings)[1] for x in commands])
    seconds, names = np.transpose(times), ["pandas and KMeans", "eigencut, first run", "eigencut, later runs"]
    rows = [[name, spread(x), spread(x / seconds[0])] for name, x in zip(names, seconds, strict=True)]
    print_table(["Whole process", "Seconds", "Ratio"], rows)


PARTS = {part.__name__: part for part in (tables, networks, one_row, command, mnist)}

if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--suite", type=Path, metavar="DIR", required=True, help="folder of the six fields")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("--data must name the folder with mnist.npz and dblp_coauthors.npz")
    for name in arguments.parts:
        PARTS[name](arguments)
