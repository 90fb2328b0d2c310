"""What `explain` finds and costs: Stack Overflow's tags among its keywords, and its time against the fit."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs

from benchmarks import harness
from eigencut import SpectralClustering, explain

#: The tags of Xu et al.'s Stack Overflow titles.
TAGS = """
    wordpress oracle svn apache excel matlab visual-studio cocoa osx bash
    spring hibernate scala sharepoint ajax qt drupal linq haskell magento
"""


def tags_missed(keywords):
    """Those that are no word or phrase among any cluster's first three keywords. Spaces do not count."""
    first = [keyword for words in keywords for keyword in words[:3]]
    said = {part for keyword in first for part in (keyword.replace(" ", ""), *keyword.split())}
    return [tag for tag in TAGS.split() if tag.replace("-", "") not in said]


def keywords(folder, seeds):
    X = np.load(folder / "embeddings" / "stackoverflow.npz")["X"].astype(np.float32)
    titles = pd.read_csv(folder / "embeddings" / "stackoverflow.csv", usecols=["text"])
    rows = []
    for metric in ("cosine", "euclidean"):
        for seed in range(seeds):
            model = SpectralClustering(20, metric=metric, random_state=seed).fit(X)
            missed = tags_missed(explain(model, titles, text="text").clusters["keywords"])
            rows.append([metric, seed, 20 - len(missed), " ".join(missed)])
    harness.print_table(["metric", "seed", "tags of 20", "missed"], rows)


def speed(n_rows, repeats):
    X = make_blobs(n_rows, 20, centers=10, random_state=0)[0]
    table = pd.DataFrame(X).add_prefix("x")
    explain(SpectralClustering(10).fit(X[:200_000]), X[:200_000])  # Compilation is not timed.
    rows = []
    for name, data in (("array", X), ("DataFrame", table)):
        times = []
        for _ in range(repeats):
            model, fitting = harness.timed(SpectralClustering(10).fit, data)
            times.append((fitting, harness.timed(explain, model, data)[1]))
        fitting, explaining = np.median(times, axis=0)
        rows.append([f"{n_rows:,} × 20, {name}", fitting, explaining, explaining / fitting])
    harness.print_table(["", "fit, s", "explain, s", "explain / fit"], rows)


def main():
    parser = harness.options(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="for the timing; 0 skips it")
    given = parser.parse_args()
    if given.data:
        keywords(given.data, given.seeds)
    else:
        print("The keywords need --data, a folder with embeddings/stackoverflow.npz and .csv.\n")
    if given.rows:
        speed(given.rows, min(given.seeds, 3))


if __name__ == "__main__":
    main()
