"""The ONGR poster's tables, beside its figures and eigencut's default; and how each method's time grows."""

import json
from pathlib import Path

import numpy as np
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import OneHotEncoder

from benchmarks.datasets import load
from benchmarks.harness import options, print_table, timed
from eigencut import KASP, Nystrom, SpectralClustering, graphs
from eigencut.metrics import accuracy

METHODS = {
    "KNN-SC": {"method": "exact", "affinity": graphs.Neighbors(sigma="self_tuning")},
    "Nyström": {"method": "nystrom", "landmarks": "random"},
    "SSSC": {"method": "sssc"},
    "LSC-R": {"method": "lsc", "landmarks": "random"},
    "LSC-K": {"method": "lsc"},
    "ONGR-R": {"method": "ongr", "landmarks": "random"},
    "ONGR-K": {"method": "ongr"},
    "LSC-K, k + 1 vectors": {"method": "lsc", "n_components": 1},  # Counted from k.
    "KASP": {"method": "kasp"},
    "LELVM": {"method": "lelvm"},
    "LLL": {"method": "lll"},
    "default": {},
}
VARIANTS = {"Nyström, extension": {"method": Nystrom("extension")}, "KASP, tree": {"method": KASP("tree")}}

# Accuracy and NMI in per cent, for the first seven methods (Han, Xiong and Nie, IJCAI 2017 poster).
PUBLISHED = {
    "usps": ("66.8 69.5 53.9 75.7 77.0 78.8 80.6", "80.5 65.2 55.9 77.5 80.6 78.5 82.8"),
    "pendigits": ("64.2 72.3 74.9 79.2 80.0 87.3 88.0", "78.9 66.7 73.5 79.8 81.9 83.5 84.4"),
    "mnist": ("68.7 55.4 53.0 69.8 76.2 70.8 78.6", "76.6 48.0 53.6 66.7 77.3 69.1 79.5"),
    "coil20": ("82.2 63.5 61.4 71.2 72.9 87.1 87.9", "91.2 76.5 78.1 90.3 90.9 95.2 96.4"),
    "connect4": ("42.7 36.4 65.8 40.8 40.0 55.6 52.6", "0.2 0.2 0.2 0.3 0.2 0.6 0.3"),
    "reuters21578": ("", ""),
    "covtype": ("- 27.0 44.1 41.9 - 53.3 -", "- 13.9 20.6 19.6 - 21.1 -"),
    "extended_mnist": ("- 47.3 55.7 58.7 - 59.3 -", "- 36.2 54.8 55.5 - 56.4 -"),
}
LARGE = ("covtype", "extended_mnist")
ON_LARGE = ("Nyström", "SSSC", "LSC-R", "ONGR-R", "default")  # As on the poster.


def data_set(name, folder):
    if name == "extended_mnist":  # Every digit, and its shifts by one pixel in eight directions.
        X, y = load("mnist", folder)
        padded = np.pad(X.astype(np.uint8).reshape(-1, 28, 28), ((0, 0), (1, 1), (1, 1)))
        shifts = [padded[:, i : i + 28, j : j + 28].reshape(-1, 784) for i in range(3) for j in range(3)]
        return np.vstack(shifts), np.tile(y, 9)
    X, y = load(name, folder)
    return (
        OneHotEncoder(sparse_output=False, dtype=np.float32).fit_transform(X) if name == "connect4" else X
    ), y


def model_of(k, settings, **more):
    model = SpectralClustering(k, **settings, **more)
    return model.set_params(n_components=model.n_components and k + model.n_components)


def measure(X, y, settings, seed):
    labels, seconds = timed(model_of(int(y.max()) + 1, settings, random_state=seed).fit_predict, X)
    return 100 * accuracy(y, labels), 100 * normalized_mutual_info_score(y, labels), seconds


def warm_up(methods):
    rng = np.random.default_rng(0)
    for settings in methods.values():
        model_of(3, settings, n_landmarks=250).fit(rng.normal(size=(1000, 8)))


def tables(arguments):
    cache = arguments.resume
    runs = json.loads(cache.read_text()) if cache and cache.exists() else {}
    methods = {name: METHODS[name] for name in arguments.methods}
    warm_up(methods)
    for name in arguments.sets:
        data = None
        for method in (x for x in methods if name not in LARGE or x in ON_LARGE):
            done = runs.setdefault(f"{name}/{method}", [])
            for seed in range(len(done), arguments.seeds):
                data = data or data_set(name, arguments.data)
                metric = "cosine" if name == "reuters21578" else "euclidean"
                done.append(measure(*data, methods[method] | {"metric": metric}, seed))
                if cache:
                    cache.write_text(json.dumps(runs))
    for column, title in enumerate(["Accuracy % (published)", "NMI % (published)", "Seconds"]):
        rows = [
            [x] + [cell(runs.get(f"{name}/{x}"), name, x, column) for name in arguments.sets] for x in methods
        ]
        print_table([title, *arguments.sets], rows)


def cell(runs, name, method, column):
    if not runs:
        return ""
    values = np.array(runs)[:, column]
    if column == 2:
        return f"{values.min():.2g}"
    published = dict(zip(METHODS, PUBLISHED[name][column].split(), strict=False)).get(method, "-")
    return f"{values.mean():.1f}" + ("" if published == "-" else f" ({published})")


def growth(arguments):
    X = load("covtype", arguments.data)[0]
    X = X[np.random.default_rng(0).permutation(len(X))]
    methods = {x: METHODS[x] for x in arguments.methods if x not in ("KNN-SC", "default")} | VARIANTS
    warm_up(methods)
    rows = []
    for name, settings in methods.items():
        few, many = (timed(model_of(7, settings).fit, X[:n])[1] for n in (20_000, 200_000))
        rows.append([name, few, many, many / few])
    print_table(["CoverType", "20,000 rows, s", "200,000 rows, s", "Ratio"], rows)


def main():
    parser = options(__doc__)
    parser.add_argument("--sets", nargs="*", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument(
        "--growth", action="store_true", help="time ten times the rows, in place of the tables"
    )
    parser.add_argument("--resume", type=Path, metavar="JSON", help="keep finished runs here, and skip them")
    arguments = parser.parse_args()
    (growth if arguments.growth else tables)(arguments)


if __name__ == "__main__":
    main()
