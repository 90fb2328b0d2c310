"""How time and memory grow with ten times the rows: the metrics, `partial_fit` and the report.

Time is the processor's, in one thread. Memory is the most that a job allocates beyond its input.
"""

import argparse
import copy
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table
from eigencut import SpectralClustering, explain

K = 10


def blobs(n, d, spread=0.25, seed=0):
    centres, groups = np.random.default_rng(0).normal(size=(K, d)), np.arange(n) % K
    return centres[groups] + spread * np.random.default_rng(seed + 1).normal(size=(n, d))


def fitted(X, **settings):
    return SpectralClustering(K, n_jobs=1, **settings).fit(X)


def haversine(n):
    return partial(fitted, 20 * blobs(n, 2, 0.05), metric="haversine")


def jaccard(n):
    """Baskets of 12 items in 5,000. Two thirds are from their group's own hundred."""
    rng = np.random.default_rng(0)
    items = np.c_[
        100 * (np.arange(n) % K)[:, None] + rng.integers(100, size=(n, 8)), rng.integers(5000, size=(n, 4))
    ]
    baskets = sp.csr_array((np.ones(items.size), (np.arange(n).repeat(12), items.ravel())), (n, 5000))
    return partial(fitted, baskets > 0, metric="jaccard")


def correlation(n):
    return partial(fitted, blobs(n, 48, 0.7), metric="correlation")


def partial_fit(n):
    """Both the model and the batch grow."""
    model, batch = fitted(blobs(n, 16)), blobs(n, 16, seed=1)
    return lambda: copy.copy(model).partial_fit(batch)


def report(n):
    table = pd.DataFrame(blobs(n, 12)).add_prefix("x").assign(plan=np.array(list("abcde"))[np.arange(n) % 5])
    model = fitted(table)

    def write():
        with tempfile.TemporaryDirectory() as folder:
            explain(copy.copy(model), table).save(Path(folder) / "report.html")

    return write


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


JOBS = {job.__name__: job for job in (haversine, jaccard, correlation, partial_fit, report)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="of the smaller input")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    parser.add_argument("--parts", nargs="+", choices=JOBS, default=list(JOBS))
    given, lines = parser.parse_args(), []
    for name in given.parts:
        with threadpool_limits(1):
            jobs = [JOBS[name](n) for n in (given.rows, 10 * given.rows)]
            jobs[0]()  # Loads the kernels.
            times = np.min([list(map(seconds, jobs)) for _ in range(given.repeats)], axis=0)
            sizes = list(map(megabytes, jobs))
        lines.append([name, *(x for small, large in (times, sizes) for x in (small, large, large / small))])
    header = [x for unit in ("Seconds", "MB") for x in (unit, "With 10× the rows", "Ratio")]
    print_table([f"{given.rows:,} rows", *header], lines)
