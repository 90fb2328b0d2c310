"""A million rows and nodes beside k-means and parallel Louvain, many clusters, needles, and Dask.

Every fit has a fresh process that loads its input from a file, and warm kernels.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from benchmarks import datasets, workloads
from benchmarks.harness import in_own_process, options, print_table, spread, timed


def stored(folder, make, *arguments):
    """The path of a workload, with its groups beside it."""
    path = folder / f"{make.__name__} {arguments}.npz"
    if not path.exists():
        X, y = make(*arguments)
        sp.save_npz(path, X, compressed=False) if sp.issparse(X) else np.savez(path, X=X)
        np.save(path.with_suffix(".npy"), y)
    return path


def read(path):
    with np.load(path) as file:
        return file["X"] if "X" in file else sp.load_npz(path)


def eigencut(X, k):
    from eigencut import SpectralClustering, cli

    cli.run(["compile", "--quiet"])
    affinity = "precomputed" if sp.issparse(X) else "auto"
    return lambda seed: SpectralClustering(k, affinity=affinity, random_state=seed).fit_predict(X)


def faiss(X, k):
    from faiss import Kmeans

    def run(seed):
        model = Kmeans(X.shape[1], k, seed=seed)
        model.train(X)
        return model.assign(X)[1]

    return run


def kmeans(X, k):
    """It takes minutes, so it runs once."""
    from sklearn.cluster import KMeans

    return lambda seed: KMeans(k, n_init=1, random_state=seed).fit_predict(X)


def plm(X, _):
    import networkit

    ends = tuple(end.astype(np.uint64) for end in sp.triu(X).nonzero())
    graph = networkit.GraphFromCoo(ends, X.shape[0])
    return lambda _: networkit.community.PLM(graph).run().getPartition().getVector()


def measure(contestant, path, k, seeds):
    from sklearn.metrics import adjusted_rand_score

    from eigencut.metrics import accuracy

    run, y, rows = contestant(read(path), k), np.load(path.with_suffix(".npy")), []
    for seed in range(seeds):
        labels, seconds = timed(run, seed)
        sizes = np.bincount(labels)
        cells, counts = np.unique(y * len(sizes) + labels, return_counts=True)
        f1 = 2 * counts / (np.bincount(y)[cells // len(sizes)] + sizes[cells % len(sizes)])
        scores = 100 * adjusted_rand_score(y, labels), 100 * accuracy(y, labels)
        rows.append([seconds, *scores, np.sum(sizes > 0), np.sum(f1 >= 0.9)])
    times = [row[0] for row in rows]
    return {"seconds": np.median(times), "spread": spread(times), "means": np.mean(rows, axis=0)[1:]}


def compare(jobs, given):
    """Times are also given against the first job's."""
    rows, first = [], None
    for contestant, workload, k in jobs:
        path = stored(given.scratch, *workload)
        run = in_own_process(measure, contestant, path, k, 1 if contestant is kmeans else given.seeds)
        first = first or run["seconds"]
        times = run["spread"], run["seconds"] / first
        rows.append(
            [path.stem, contestant.__name__, k, *times, *map("{:.1f}".format, run["means"]), run["peak_gb"]]
        )
    print_table(
        ["Work", "Tool", "k", "Seconds", "Ratio", "ARI", "Accuracy", "Clusters", "Groups found", "Peak GB"],
        rows,
    )


def embeddings(given):
    work = workloads.embeddings, 10**6, 500
    compare([(faiss, work, 500), (eigencut, work, 500), (eigencut, work, "auto")], given)


def networks(given):
    for n in (10**5, 10**6):
        work = workloads.network, n, 200
        compare([(plm, work, "auto"), (eigencut, work, "auto"), (eigencut, work, 200)], given)


def digits(given):
    def shifted_digits(n):
        return workloads.shifted(*datasets.load("mnist", given.data), n)

    compare([(tool, (shifted_digits, 10**6), 10) for tool in (kmeans, eigencut)], given)


def many(given):
    compare([(eigencut, (workloads.embeddings, 50_000, k), k) for k in (10, 1000)], given)


def needles(given):
    compare([(eigencut, (workloads.needles, 2 * 10**6, count), 3 + count) for count in (0, 10)], given)


def on_dask(folder, n_workers):
    """The driver's processor time includes the scheduler's, less what both spend when nothing runs."""
    from eigencut import SpectralClustering
    from eigencut.cli.scheduler import connected
    from eigencut.io.tables.parquet_rows import parquet_source

    with connected("local", n_workers) as client:
        rows = parquet_source(folder).on_dask()
        start = time.process_time()
        time.sleep(5)
        idle = (time.process_time() - start) / 5
        for _ in range(2):  # The first fit loads the kernels.
            before = [time.process_time(), sum(client.run(time.process_time).values())]
            labels, seconds = timed(lambda: np.asarray(SpectralClustering(500).fit(rows).labels_))
        driver, workers = np.subtract(
            [time.process_time(), sum(client.run(time.process_time).values())], before
        )
    driver -= idle * seconds
    return {"labels": labels, "row": [seconds, driver, workers, driver / (driver + workers)]}


def dask(given):
    import pyarrow as pa
    import pyarrow.parquet as pq

    from eigencut import SpectralClustering

    X, rows, block = read(stored(given.scratch, workloads.embeddings, 10**6, 500)), [], 62_500
    for n in (250_000, 10**6):
        (folder := given.scratch / f"parquet {n}").mkdir(exist_ok=True)
        for first in range(0, n, block):
            column = pa.FixedSizeListArray.from_arrays(X[first : first + block].ravel(), X.shape[1])
            path = folder / f"part.{first // block}.parquet"
            pq.write_table(pa.table({"embedding": column}), path, use_dictionary=False, row_group_size=8192)
        run = in_own_process(on_dask, folder, 2)
        same = np.mean(run["labels"] == SpectralClustering(500).fit_predict(X[:n]))
        rows.append([f"{n:,}", *run["row"], run["peak_gb"], f"{same:.4%}"])
    header = [
        "Rows",
        "Seconds",
        "Driver CPU s",
        "Workers' CPU s",
        "Driver's share",
        "Driver GB",
        "Same as local",
    ]
    print_table(header, rows)
    fixed, each = rows[0][2:4], np.subtract(rows[1][2:4], rows[0][2:4]) / 750_000
    driver, workers = fixed + np.maximum(each, 0) * (10**8 - 250_000)
    print(f"100 million rows on 32 workers: {driver:.0f} s on the driver, {workers / 32:.0f} s on each.\n")


PARTS = {part.__name__: part for part in (embeddings, networks, digits, many, needles, dask)}

if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scratch", type=Path, metavar="DIR", help="keep the 5 GB of generated files here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        arguments.scratch = arguments.scratch or Path(temporary)
        for name in arguments.parts:
            PARTS[name](arguments)
