"""eigencut beside its peers on real tables: accuracy, NMI, time, peak memory and ratios."""

import time
import warnings

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from benchmarks import datasets, harness
from benchmarks.peers import CONTESTANTS
from eigencut.metrics import accuracy

SETS = ("coil20", "usps", "pendigits", "letter", "mnist", "moons_1e6")


def measure(contestant, name, folder, seeds, budget):
    """Mean quality and median time. A peer starts no more seeds after `budget` seconds."""
    warnings.simplefilter("ignore")
    X, y = datasets.load(name, folder)
    cluster, k = CONTESTANTS[contestant], int(y.max()) + 1
    # Imports and compilation are not timed. UMAP compiles its approximate search only past 4,096 rows.
    rows = np.random.default_rng(0).permutation(len(y))[
        : 9000 if contestant.startswith(("eig", "umap")) else 500
    ]
    cluster(X[rows], min(k, 10), 0)
    runs, start = [], time.perf_counter()
    for seed in range(seeds):
        labels, seconds = harness.timed(cluster, X, k, seed)
        runs.append((100 * accuracy(y, labels), 100 * normalized_mutual_info_score(y, labels), seconds))
        if time.perf_counter() - start > budget and not contestant.startswith("eigencut"):
            break
    accuracies, nmis, times = np.transpose(runs)
    return {"row": [len(runs), accuracies.mean(), accuracies.min(), nmis.mean()], "seconds": np.median(times)}


def main():
    parser = harness.options(__doc__)
    parser.add_argument("--sets", nargs="+", help=f"default: {' '.join(SETS)}")
    parser.add_argument(
        "--only", nargs="+", choices=CONTESTANTS, default=[x for x in CONTESTANTS if x != "umap"]
    )
    parser.add_argument(
        "--budget", type=float, default=10, help="seconds after which a peer runs no more seeds"
    )
    parser.add_argument(
        "--limit", type=float, default=300, help="seconds after which a contestant is stopped"
    )
    given = parser.parse_args()
    for name in given.sets or [x for x in SETS if given.data or x != "coil20"]:
        results, limit = {}, given.limit
        for who in given.only:
            ours = not who.startswith("sklearn")
            arguments = who, name, given.data, given.seeds, given.budget
            results[who] = result = harness.in_own_process(
                measure, *arguments, limit=given.limit if ours else limit
            )
            if result and not ours:  # A solver that is plainly slower than the best need not finish.
                limit = min(limit, 1.1 * result["seconds"] + given.budget + 10)
        best = min(
            (r["seconds"] for who, r in results.items() if r and who.startswith("sklearn")), default=None
        )
        print(f"## {name}\n")
        harness.print_table(
            ["", "seeds", "accuracy", "worst", "NMI", "seconds", "peak GB", "best scikit-learn / this"],
            [
                [who, *r["row"], r["seconds"], r["peak_gb"], best / r["seconds"] if best else ""]
                if r
                else [who, "stopped or failed", *[""] * 6]
                for who, r in results.items()
            ],
        )


if __name__ == "__main__":
    main()
