"""Mixed tables: adjusted Rand index beside Gower distance and k-prototypes, and the speed of encoding.

`--data DIR` holds penguins.csv, heart_cleveland.csv and german_credit.csv, each with a column `label`, and
credit_cards.csv and telco.csv, whose segments are printed. Without it, only the speed is measured.
"""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import harness
from eigencut import SpectralClustering, TableEncoder

LABELLED = ("penguins", "heart_cleveland", "german_credit")
SEGMENTED = {
    "credit_cards": ["BALANCE", "PURCHASES", "ONEOFF_PURCHASES", "INSTALLMENTS_PURCHASES", "CASH_ADVANCE"],
    "telco": ["tenure", "MonthlyCharges", "PhoneService", "InternetService", "StreamingTV", "Contract"],
}


def split(table):
    """The peers' input: numbers with gaps filled, and categories as codes."""
    numbers = table.select_dtypes("number").dropna(axis=1, how="all")
    words = table.select_dtypes(exclude="number")
    codes = np.array([pd.factorize(column)[0] for _, column in words.items()]).reshape(-1, len(table)).T
    return numbers.fillna(numbers.median()).to_numpy(float), codes


def gower(table):
    numbers, codes = split(table)
    distances = pdist(numbers / np.ptp(numbers, axis=0), "cityblock")
    return distances + pdist(codes, "hamming") * codes.shape[1] if codes.size else distances


def gower_medoids(table, k, seed):
    """The best of ten runs of alternating k-medoids."""
    distances, rng, runs = squareform(gower(table)), np.random.default_rng(seed), []
    for _ in range(10):
        medoids = rng.choice(len(table), k, replace=False)
        for _ in range(10):
            labels = distances[medoids].argmin(axis=0)
            medoids = (distances @ (labels[:, None] == np.arange(k))).argmin(axis=0)
        runs.append((distances[medoids].min(axis=0).sum(), distances[medoids].argmin(axis=0)))
    return min(runs, key=lambda run: run[0])[1]


def gower_linkage(table, k, seed):
    return fcluster(linkage(gower(table), "average"), k, "maxclust")


def prototypes(table, k, seed):
    from kmodes.kprototypes import KPrototypes
    from sklearn.cluster import KMeans

    numbers, codes = split(table)
    X = np.c_[StandardScaler().fit_transform(numbers), codes]
    if not codes.size:
        return KMeans(k, n_init=3, random_state=seed).fit_predict(X)
    model = KPrototypes(k, n_init=3, random_state=seed)
    return model.fit_predict(X, categorical=list(range(numbers.shape[1], X.shape[1])))


def ours(table, k, seed, **options):
    return SpectralClustering(k, encoder=TableEncoder(**options), random_state=seed).fit_predict(table)


def measurements_alone(table, k, seed):
    return ours(table, k, seed, columns=list(table.select_dtypes("float")), log=False)


CONTESTANTS = {
    "eigencut": ours,
    "measurements alone": measurements_alone,
    "Gower, k-medoids": gower_medoids,
    "Gower, average linkage": gower_linkage,
    "k-prototypes": prototypes,
}


def accuracy(folder, seeds):
    rows = []
    for name in LABELLED:
        table = pd.read_csv(folder / f"{name}.csv")
        truth = table.pop("label")
        scores = (
            [adjusted_rand_score(truth, cluster(table, truth.nunique(), seed)) for seed in range(seeds)]
            for cluster in CONTESTANTS.values()
        )
        rows.append([name, *(f"{np.mean(runs):.2f}" for runs in scores)])
    harness.print_table(["table", *CONTESTANTS], rows)


def segments(folder, k):
    """Each segment's medians, and its commonest categories with their shares."""

    def typical(column):
        if column.dtype.kind in "if":
            return f"{column.median():,.0f}"
        shares = column.value_counts(normalize=True)
        return f"{shares.index[0]} {shares.iloc[0]:.0%}"

    for name, shown in SEGMENTED.items():
        table = pd.read_csv(folder / f"{name}.csv", na_values=" ").iloc[:, 1:]
        for who in ("eigencut", "Gower, k-medoids", "k-prototypes"):
            groups = table[shown].groupby(CONTESTANTS[who](table, k, 0))
            print(f"{name}, {who}\n")
            harness.print_table(
                ["rows", *shown], [[len(part), *(typical(part[c]) for c in shown)] for _, part in groups]
            )


def cpu_time(function, table):
    start = time.process_time()
    return function(table), time.process_time() - start


def speed(n):
    rng = np.random.default_rng(0)
    groups, columns = rng.integers(4, size=n), {}
    for number in range(10):
        words = np.array([f"kind {kind}" for kind in range(3 + number)], object)
        columns[f"size{number}"] = np.where(rng.random(n) < 0.02, np.nan, rng.normal(groups) * 3**number)
        columns[f"amount{number}"] = rng.lognormal(groups).round(2)
        columns[f"kind{number}"] = words[(groups + rng.integers(2 + number // 2, size=n)) % len(words)]
    table = pd.DataFrame(columns)
    words = [name for name in table if name.startswith("kind")]
    peer = ColumnTransformer(
        [("words", make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), words)],
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    (X, own), (_, theirs) = (cpu_time(x.fit_transform, table) for x in (TableEncoder(), peer))
    header = ["rows", "features", "TableEncoder s", "ColumnTransformer s", "ratio"]
    harness.print_table(header, [[f"{n:,}", X.shape[1], own, theirs, own / theirs]])


def main():
    parser = harness.options(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="for the speed; 0 skips it")
    parser.add_argument("--segments", type=int, default=0, metavar="K", help="print K segments of each table")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.data:
        accuracy(given.data, given.seeds)
    if given.data and given.segments:
        segments(given.data, given.segments)
    if given.rows:
        speed(given.rows)


if __name__ == "__main__":
    main()
