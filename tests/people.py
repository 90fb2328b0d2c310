"""A small table of three kinds of people, for the tests of files and of the command line."""

import numpy as np
import pandas as pd


def people(n=90, seed=0):
    """The table, in mixed units and with ids that are easy to spoil, and each row's group."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n) % 3
    ids = [f"{row:05d}" for row in range(n)]
    ids[1], ids[2] = "NA", "1e5"
    table = pd.DataFrame(
        {
            "id": ids,
            "name": [f"Zoë Müller {row}" for row in range(n)],
            "age": 25 + 20 * groups + rng.integers(0, 6, n),
            "income": np.round(np.array([30_000, 90_000, 50_000])[groups] + rng.normal(0, 3000, n), 2),
            "balance": np.round(rng.normal(groups - 1, 0.15), 2),
            "city": np.array(["Paris", "Köln", "Oslo"])[groups],
        }
    )
    return table, groups
