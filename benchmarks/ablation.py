"""What each part of the default earns: the change in mean ARI × 100 when it alone is switched off.

The weights stay as they are, so a part that the score has learnt to lean on looks the more useful.
"""

from contextlib import nullcontext
from unittest.mock import patch

import pandas as pd
from joblib import Parallel, delayed

from benchmarks import harness, suite
from eigencut.partition import families, search


def without_family(name):
    return lambda: patch.dict(families.FAMILIES, {name: families.Family(lambda supernodes, counts: iter(()))})


# Leiden stays: it is the one family that has an answer for any graph and any k.
PARTS = {name: without_family(name) for name in families.FAMILIES if name != "leiden"} | {
    "borders": lambda: patch.object(
        search, "redrawn", lambda graph, cut, _: cut.supernodes.lifted(cut.labels)
    ),
    "islands": lambda: patch.object(search, "with_islands", lambda cut, most: cut),
}


def runs(path, parts, seeds):
    rows = []
    for part in (None, *parts):
        with PARTS.get(part, nullcontext)():
            fits = [
                suite.fit(*suite.read(path), given, seed, n_jobs=1)
                for given in (1, 0)
                for seed in range(seeds)
            ]
        rows += [{"part": part or "all", "field": path.parent.name, **fit} for fit in fits]
    return rows


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    given = parser.parse_args()
    if given.data is None:
        parser.error("--data must name the folder of the six fields")
    paths = [path for field in suite.FIELDS for path in sorted(given.data.glob(f"{field}/*.npz"))]
    found = Parallel(-1)(delayed(runs)(path, given.parts, given.seeds) for path in paths)
    means = pd.DataFrame([row for some in found for row in some]).pivot_table(
        "ari", "part", ["field", "given"]
    )
    changes = means - means.loc["all"]
    rows = [
        [
            part,
            *(f"{changes.loc[part, (x, 1)]:+.1f} / {changes.loc[part, (x, 0)]:+.1f}" for x in suite.FIELDS),
        ]
        for part in given.parts
    ]
    harness.print_table(["switched off, with k given / unknown", *suite.FIELDS], rows)
