"""Very many rows are represented by a sample, and each row follows its nearest representative."""

import numpy as np

from eigencut import progress
from eigencut._blocks import map_blocks
from eigencut.checks import Table
from eigencut.geometry import Geometry

#: Up to this many rows, all are in the graph.
ALL_ROWS = 150_000
SAMPLE_ROWS = 100_000


def choose_rows(n_rows: int, rng: np.random.Generator) -> np.ndarray | None:
    """The sample's rows in rising order, or None where all rows are used."""
    if n_rows <= ALL_ROWS:
        return None
    progress.choice(f"Clustered a random sample of {SAMPLE_ROWS:,} rows; every row follows its nearest one.")
    return np.sort(rng.choice(n_rows, SAMPLE_ROWS, replace=False))


def nearest_points(geometry: Geometry, table: Table) -> np.ndarray:
    """For each row of `table`, its nearest point in `geometry`."""
    owners = np.empty(table.shape[0], np.int32)
    index = geometry.index

    def find(rows: slice) -> None:
        owners[rows] = index.query(geometry.space.transform(table[rows]), 1).indices[:, 0]

    with progress.stage("all rows"):
        map_blocks(find, len(owners), 16_384)
    return owners
