"""The largest files that are read. Within these, free memory is the limit."""

from pathlib import Path

from eigencut._core.errors import TooLargeError

MAX_ROWS = 2_000_000_000  # Row numbers are 32-bit.
MAX_TABLE_COLUMNS = 100_000
MAX_ARRAY_COLUMNS = 20_000_000
MAX_LINE_CHARACTERS = 10_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # Unpacked.


def check_limit(path: Path, count: int, limit: int, what: str, remedy: str = "") -> None:
    if count > limit:
        raise TooLargeError(f"{path} has {count:,} {what}, and the limit is {limit:,}. {remedy}".strip())


def check_table_shape(path: Path, n_rows: int, n_columns: int) -> None:
    check_limit(path, n_rows, MAX_ROWS, "rows")
    check_limit(path, n_columns, MAX_TABLE_COLUMNS, "columns", "Save it as .npy, or as a sparse .npz.")
