"""Millions of rows: in memory, on disk and on Dask. Every fit has a fresh process and warm kernels."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import psutil
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons

from benchmarks.datasets import load
from benchmarks.harness import in_own_process, options, print_table, timed
from eigencut import SpectralClustering
from eigencut._core import progress
from eigencut.cli.scheduler import connected
from eigencut.geometry import sampling
from eigencut.io.tables.parquet_rows import parquet_source
from eigencut.metrics import accuracy

BLOCK = 250_000


def moons(n, seed):
    X, y = make_moons(n, noise=0.07, random_state=seed)
    return X, y.astype(np.int8)


def rings_and_blobs(n, seed):
    """Four rings about one centre, and seven blobs: in the middle and around the outside."""
    rng = np.random.default_rng(seed)
    y = rng.choice(11, n, p=np.array([2, 3, 4, 5, 1, 1, 1, 1, 1, 1, 1]) / 21).astype(np.int8)
    radii = np.array([2, 3.5, 5, 6.5, 0, 9, 9, 9, 9, 9, 9])
    angles = np.where(y < 4, rng.uniform(0, 2 * np.pi, n), y * np.pi / 3)
    spread = np.where(y < 4, 0.17, 0.33)[:, None]
    X = radii[y, None] * np.c_[np.cos(angles), np.sin(angles)]
    return X + spread * rng.standard_normal((n, 2)), y


def embeddings(n, seed):
    """Unit float32 vectors of 128 numbers, around 20 directions of uneven popularity."""
    centres = np.random.default_rng(0).standard_normal((20, 128), np.float32)
    rng, shares = np.random.default_rng([1, seed]), 1 / np.arange(1, 21) ** 0.7
    y = rng.choice(20, n, p=shares / shares.sum()).astype(np.int8)
    X = centres[y] + np.float32(1.2) * rng.standard_normal((n, 128), np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


MAKERS = {"moons": (moons, 2), "rings and blobs": (rings_and_blobs, 11), "embeddings": (embeddings, 20)}


def write(name, n, folder):
    """The path of a .npy file of `n` rows, with the labels beside it. It is made a block at a time."""
    path = Path(folder) / f"{name} {n}.npy"
    if not path.exists():
        make, labels = MAKERS[name][0], []
        example = make(2, 0)[0]
        X = np.lib.format.open_memmap(path, "w+", example.dtype, (n, example.shape[1]))
        for block, first in enumerate(range(0, n, BLOCK)):
            X[first : first + BLOCK], y = make(min(BLOCK, n - first), block)
            labels.append(y)
        X.flush()
        np.save(path.with_suffix(".y.npy"), np.concatenate(labels))
    return path


def agreement(truth, labels):
    """Accuracy in per cent, on every tenth row: scoring all would take more memory than the fit."""
    return 100 * accuracy(truth[::10], labels[::10])


def warm_up(X, k, **settings):
    """Load the kernels of the path for many rows, on few."""
    sizes = sampling.ALL_ROWS, sampling.SAMPLE_ROWS, sampling.FLAT_SAMPLE_ROWS
    sampling.ALL_ROWS = sampling.SAMPLE_ROWS = sampling.FLAT_SAMPLE_ROWS = 9000
    SpectralClustering(k, **settings).fit(X[:12_000])
    sampling.ALL_ROWS, sampling.SAMPLE_ROWS, sampling.FLAT_SAMPLE_ROWS = sizes


def fit_file(path, k, how, seeds):
    warm_up(np.load(path, mmap_mode="r"), k)
    X = {"memory": np.load, "mapped": lambda x: np.load(x, mmap_mode="r"), "parquet": as_parquet}[how](path)
    truth, runs = np.load(path.with_suffix(".y.npy")), []
    for seed in range(seeds):
        model = SpectralClustering(k, random_state=seed)
        runs.append((timed(model.fit, X)[1], agreement(truth, model.labels_)))
    return {"seconds": np.median(runs, axis=0)[0], "accuracy": np.mean(runs, axis=0)[1]}


def as_parquet(path):
    return parquet_source(path.with_suffix(".parquet"))


def write_parquet(path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    X = np.load(path, mmap_mode="r")
    schema = pa.schema({"embedding": pa.list_(pa.float32(), X.shape[1])})
    with pq.ParquetWriter(path.with_suffix(".parquet"), schema, use_dictionary=False) as writer:
        for first in range(0, len(X), BLOCK):
            column = pa.FixedSizeListArray.from_arrays(X[first : first + BLOCK].ravel(), X.shape[1])
            writer.write_table(pa.table([column], schema=schema))


def one_machine(jobs, arguments):
    rows = []
    for name, n, how in jobs:
        path = write(name, n, arguments.scratch)
        if how == "parquet" and not path.with_suffix(".parquet").exists():
            write_parquet(path)
        run = in_own_process(fit_file, path, MAKERS[name][1], how, arguments.seeds)
        sizes = path.stat().st_size / 1e9, run["peak_gb"]
        rows.append([name, f"{n:,}", how, run["seconds"], f"{run['accuracy']:.3f}", *sizes])
    print_table(["Data", "Rows", "From", "Seconds", "Accuracy %", "Data GB", "Peak GB"], rows)


def fit_covtype(folder, settings):
    X = load("covtype", folder)[0]
    if settings is None:
        return {"seconds": timed(KMeans(7, n_init=10, random_state=0).fit, X)[1]}
    warm_up(X, 7, **settings)
    return {"seconds": timed(SpectralClustering(7, **settings).fit, X)[1]}


def covtype(arguments):
    anchored = {"method": "ongr", "landmarks": "random"}
    contestants = {"KMeans(7, n_init=10)": None, "default": {}, "ONGR-R": anchored}
    runs = {name: in_own_process(fit_covtype, arguments.data, x) for name, x in contestants.items()}
    peer = runs["KMeans(7, n_init=10)"]["seconds"]
    rows = [[name, run["seconds"], run["seconds"] / peer, run["peak_gb"]] for name, run in runs.items()]
    print_table(["CoverType", "Seconds", "Time / k-means", "Peak GB"], rows)


class Traffic(progress.Listener):
    """Bytes on the loopback interface in each stage. Something relayed by the scheduler counts twice."""

    def __init__(self):
        self.bytes, self._stage, self._before = {}, "start", self._sent()

    @staticmethod
    def _sent():
        return sum(x.bytes_sent for name, x in psutil.net_io_counters(True).items() if name.startswith("lo"))

    def stage(self, name):
        now = self._sent()
        self.bytes[self._stage] = self.bytes.get(self._stage, 0) + now - self._before
        self._stage, self._before = name, now


def read_rows(path, first):
    return np.array(np.load(path, mmap_mode="r")[first : first + BLOCK])


def dask_array(path):
    """The file's rows, read by the workers and then held by them."""
    import dask
    import dask.array as da
    from distributed import wait

    X = np.load(path, mmap_mode="r")
    blocks = [
        da.from_delayed(dask.delayed(read_rows)(path, first), X[first : first + BLOCK].shape, X.dtype)
        for first in range(0, len(X), BLOCK)
    ]
    array = da.concatenate(blocks).persist()
    wait(array)
    return array


def dask_labels(model, X, traffic):
    model.fit(X)
    traffic.stage("end")
    return np.asarray(model.labels_)


def on_dask(name, arguments):
    path, k = write(name, 4_000_000, arguments.scratch), MAKERS[name][1]
    model = SpectralClustering(k, **arguments.settings)
    truth, local = np.load(path.with_suffix(".y.npy")), model.fit(np.load(path, mmap_mode="r")).labels_
    rows = []
    for n_workers in (1, 2):
        with connected("local", n_workers):
            X = dask_array(path)
            warm_up(X[:: len(X) // 12_000], k, **arguments.settings)
            runs = []
            for _ in range(arguments.repeats):
                with progress.listening(traffic := Traffic()):
                    runs.append(timed(dask_labels, model, X, traffic))
            labels, seconds = min(runs, key=lambda run: run[1])
            rows.append([f"eigencut, {n_workers}", seconds, *scores(labels, truth, local)])
            if n_workers == 2 and arguments.peer:
                labels, seconds = timed(dask_ml_labels, X, k)
                rows.append(["dask-ml, 2", seconds, *scores(labels, truth, local)])
    print_table([f"4,000,000 rows of {name}; workers", "Seconds", "Accuracy %", "Same as local %"], rows)
    print(f"Two workers are {rows[0][1] / rows[1][1]:.2f} times as fast as one.\n")
    moved = [
        [stage, size / 1e6, model.report_.seconds.get(stage, 0.0)] for stage, size in traffic.bytes.items()
    ]
    print_table(["Stage", "MB moved", "Seconds"], moved)


def scores(labels, truth, local):
    return f"{agreement(truth, labels):.3f}", f"{100 * accuracy(local, labels):.3f}"


def dask_ml_labels(X, k):
    from dask_ml.cluster import SpectralClustering as Peer

    with warnings.catch_warnings(action="ignore"):
        return np.asarray(Peer(k, random_state=0, assign_labels="sklearn-kmeans").fit(X).labels_)


def mnist(arguments):
    """What a sample gives up. MNIST itself is small enough to be used whole, on Dask too."""
    X, y = load("mnist", arguments.data)
    rows, sizes = [], (sampling.ALL_ROWS, sampling.SAMPLE_ROWS)
    for size in (70_000, 35_000, 10_000):
        sampling.ALL_ROWS = sampling.SAMPLE_ROWS = size
        models = (SpectralClustering(10, random_state=seed).fit(X) for seed in range(arguments.seeds))
        rows.append([f"{size:,}", np.mean([100 * accuracy(y, model.labels_) for model in models])])
    sampling.ALL_ROWS, sampling.SAMPLE_ROWS = sizes
    print_table(["MNIST rows in the graph", "Accuracy %"], rows)


PARTS = {
    "moons": lambda x: one_machine([("moons", n * 10**6, "memory") for n in (1, 10, 20)], x),
    "rings": lambda x: one_machine([("rings and blobs", 10**7, "memory")], x),
    "mapped": lambda x: one_machine([("embeddings", 5 * 10**6, "mapped")], x),
    "parquet": lambda x: one_machine([("embeddings", 5 * 10**6, "parquet")], x),
    "covtype": covtype,
    "dask-moons": lambda x: on_dask("moons", x),
    "dask-embeddings": lambda x: on_dask("embeddings", x),
    "mnist": mnist,
}


def main():
    parser = options(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scratch", type=Path, metavar="DIR", help="keep the 8 GB of generated files here")
    parser.add_argument("--method", default="auto", help="on Dask")
    parser.add_argument("--repeats", type=int, default=3, help="on Dask, of which the fastest counts")
    parser.add_argument("--no-peer", dest="peer", action="store_false", help="leave dask-ml out")
    arguments = parser.parse_args()
    arguments.settings = {"method": arguments.method}
    with tempfile.TemporaryDirectory() as folder:
        arguments.scratch = arguments.scratch or Path(folder)
        for part in arguments.parts:
            PARTS[part](arguments)


if __name__ == "__main__":
    main()
