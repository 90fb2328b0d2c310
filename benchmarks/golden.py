"""Check that a restructuring changes no label: record before it, and compare after it, on one machine.

python -m benchmarks.golden record before.npz
python -m benchmarks.golden compare before.npz
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.neighbors import kneighbors_graph

import eigencut
from eigencut import MultiViewSpectralClustering, SpectralClustering, SpectralEmbedding, cli, graphs

DIGITS, DIGIT = load_digits(return_X_y=True)
METHODS = ["auto", "lll", "exact", "ongr", "lsc", "nystrom", "kasp", "lelvm", "sssc"]
LABELERS = ["cut_search", "kmeans", "discretize", "cluster_qr", "ongr"]


def fitted(X, k, pairs=None, estimator=SpectralClustering, **settings):
    model = estimator(k, **settings).fit(X, **(pairs or {}))
    return np.r_[np.asarray(model.labels_), model.eigenvalues_, model.report_.runners_up]


def true_pairs(labels, count=60):
    ends = np.random.default_rng(0).integers(len(labels), size=(count, 2))
    same = labels[ends[:, 0]] == labels[ends[:, 1]]
    return {"must_link": ends[same], "cannot_link": ends[~same]}


def command(*arguments, name="labels.npy"):
    with tempfile.TemporaryDirectory() as folder:
        table, model, output = (str(Path(folder, file)) for file in ("table.csv", "model.npz", name))
        pd.DataFrame(DIGITS[:600]).add_prefix("x").to_csv(table, index=False)
        np.save(Path(folder, "picture.npy"), picture())
        assert cli.run(["cluster", table, "-k", "10", "--save", model, "-q", "-o", output]) == 0
        paths = {"TABLE": table, "MODEL": model, "PICTURE": str(Path(folder, "picture.npy"))}
        assert cli.run([*(paths.get(word, word) for word in arguments), "-q", "-o", output]) == 0
        return np.load(output)


def picture():
    rows, columns = np.mgrid[:48, :64]
    scene = np.where(np.hypot(rows - 24, columns - 18) < 10, 2, columns // 32)
    return (80 * np.eye(3)[scene] + np.random.default_rng(0).integers(30, size=(48, 64, 3))).astype(np.uint8)


def cases():
    import dask.array as da

    few, kinds = DIGITS[:900], DIGIT[:900]
    moons, sides = make_moons(20_000, noise=0.08, random_state=0)
    many, groups = make_blobs([90_000, 70_000, 60], 8, random_state=0)
    links = kneighbors_graph(few, 10)
    network, given = sp.csr_array(links + links.T), {"affinity": "precomputed"}
    pixels, window = picture().reshape(-1, 3), graphs.Window((48, 64), 3, 30.0)
    views = partial(fitted, estimator=MultiViewSpectralClustering)
    for method in METHODS:
        own = {"method": method, "n_landmarks": 200}
        yield method, partial(fitted, few, 10, **own)
        yield f"{method} without k", partial(fitted, few, "auto", **own)
        yield f"{method} pairs", partial(fitted, few, 10, true_pairs(kinds), **own)
        yield f"{method} two classes", partial(fitted, moons[:900], 2, true_pairs(sides[:900]), **own)
        yield f"{method} predict", lambda own=own: SpectralClustering(10, **own).fit(few).predict(DIGITS)
        yield f"{method} recut", lambda own=own: SpectralClustering(4, **own).fit(few).recut(12).labels_
        yield f"{method} embedding", lambda own=own: SpectralEmbedding(3, **own).fit(few).transform(DIGITS)
        for labeler in LABELERS:
            yield f"{method} {labeler}", partial(fitted, few[:500], 5, assign_labels=labeler, **own)
    affinities = [graphs.Neighbors(), graphs.Entropic(10), graphs.Anchors(), graphs.SpanningTrees()]
    for method in METHODS[:3]:
        for affinity in [*affinities, "rbf", "nearest_neighbors"]:
            yield f"{method} {affinity}", partial(fitted, few, 10, method=method, affinity=affinity)
        yield f"{method} window", partial(fitted, pixels, 3, method=method, affinity=window)
        yield f"{method} network", partial(fitted, network, 10, true_pairs(kinds), method=method, **given)
        yield f"{method} views", partial(views, [few[:, :32], few[:, 32:]], 10, method=method)
        yield f"{method} networks", partial(views, [network, network @ network], 10, method=method, **given)
        mixed = {"method": method, "affinity": ["auto", "precomputed"]}
        yield f"{method} mixed views", partial(views, [few, network], "auto", true_pairs(kinds), **mixed)
    yield "network without k", partial(fitted, network, "auto", **given)
    yield "unsettled views", partial(views, list(np.random.default_rng(0).normal(size=(2, 900, 6))), 8)
    yield "sparse cosine", partial(fitted, sp.csr_array(DIGITS), 10, metric="cosine")
    yield "duplicates", partial(fitted, np.r_[few, few[:300]], 10)
    yield "near copies", partial(fitted, np.repeat(few[:99], 15, 0) + moons[:1485, :1] / 1e3, 10)
    yield "tails", partial(fitted, moons, 2, true_pairs(sides))
    yield "approximate", partial(fitted, many[:20_000], "auto")
    yield "sampled", partial(fitted, many, 3)
    yield "sampled pairs", partial(fitted, many, 3, true_pairs(groups))
    yield (
        "sampled embedding",
        lambda: SpectralEmbedding().fit_transform(np.tile(moons, (8, 1)) + many[:-60, :2]),
    )
    for method in ("ongr", "lsc"):
        yield f"streamed {method}", partial(fitted, many, 2, method=method, n_landmarks=100)
    for method in ("auto", "ongr"):
        yield f"dask {method}", partial(fitted, da.from_array(moons, (5000, 2)), 2, method=method)
    yield "dask window", partial(fitted, da.from_array(pixels, (800, 3)), 3, method="lll", affinity=window)
    for grid in ({"n_clusters": [5, 10], "n_neighbors": [5, 12]}, {"method": ["lll", "lsc", "exact"]}):
        yield f"tune {grid}", lambda grid=grid: eigencut.tune(SpectralClustering(10), few, grid).table.score
    yield "picture", lambda: eigencut.segment_image(picture(), n_segments=3)
    yield "clip", lambda: eigencut.segment_video(np.stack([picture()] * 4), n_segments=3)
    yield "cluster command", partial(command, "cluster", "TABLE")
    yield "predict command", partial(command, "predict", "MODEL", "TABLE")
    yield "tune command", partial(command, "tune", "TABLE", "-k", "10", "--neighbors", "5,9")
    yield "segment command", partial(command, "segment", "PICTURE", "-k", "3")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    steady = psutil.virtual_memory()._replace(available=8e9)  # The sample's size follows free memory.
    psutil.virtual_memory = lambda: steady
    results = {name: np.asarray(run()) for name, run in cases()}
    if options.action == "record":
        np.savez(options.file, **results)
        return
    recorded = np.load(options.file)
    changed = [name for name, result in results.items() if not np.array_equal(result, recorded[name])]
    print(f"{len(results) - len(changed)} of {len(results)} results are the same.", *changed, sep="\n")
    raise SystemExit(bool(changed))


if __name__ == "__main__":
    main()
