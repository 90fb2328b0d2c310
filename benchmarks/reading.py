"""From a CSV file to features and ids, beside a bare `pandas.read_csv` of the same file."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import datasets, harness
from eigencut.io.dataset import read_dataset


def tables(folder):
    rng, n = np.random.default_rng(0), 1_000_000
    measured = {name: np.round(rng.normal(size=n) * 10**power, 4) for power, name in enumerate("abcdef")}
    yield (
        "MNIST, 70,000 × 784",
        pd.DataFrame(datasets.load("mnist", folder)[0].astype(np.uint8)).add_prefix("pixel"),
    )
    yield (
        "1,000,000 ids and 6 measurements",
        pd.DataFrame({"id": [f"c{row}" for row in range(n)], **measured}),
    )
    yield "100 × 20,000", pd.DataFrame(rng.random((100, 20_000)).round(3)).add_prefix("gene")


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "table.csv"
        for name, table in tables(harness.options(__doc__).parse_args().data):
            table.to_csv(path, index=False)
            ours, peer = (harness.timed(read, path)[1] for read in (read_dataset, pd.read_csv))
            rows.append([name, round(path.stat().st_size / 1e6), ours, peer, ours / peer])
    harness.print_table(["table", "MB", "eigencut s", "read_csv s", "ratio"], rows)


if __name__ == "__main__":
    main()
