"""Write labels and other tables. Text from a user's file stays text when a spreadsheet opens them."""

import csv
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError, import_extra
from eigencut.data.tables.values import listed, quoted

_SHEET_ROWS = 1_048_575
# A signed number such as -5 or +4930123 is no formula, and stays as typed.
_FORMULA = re.compile(r"(?![-+][\d.,]*\Z)(?:\s*[-=+@＝＋－＠]|[\t\r\n])")
_OTHER_FORMATS = ".xls .ods .npz .html .png .jpg .pdf .zip .h5ad .gml .graphml"


def check_table_path(path: Path | None, n_rows: int = 0) -> None:
    """Refuse, before the work, a table that could not be written after it."""
    suffix = path.suffix.lower() if path else ""
    if suffix in _OTHER_FORMATS.split():
        raise InputError(f"Cannot write {path}. Name it .csv, .tsv, .xlsx, .parquet, .json or .npy.")
    if suffix == ".parquet":
        import_extra("pyarrow", "parquet", "Writing Parquet")
    if suffix == ".xlsx" and n_rows > _SHEET_ROWS:
        raise InputError(f"Cannot write {path}: a sheet holds at most {_SHEET_ROWS:,} rows. Name it .csv.")


def label_table(labels: np.ndarray, ids: pd.Series | None) -> pd.DataFrame:
    """The id column if there is one, then `cluster`."""
    table = pd.DataFrame({"cluster": labels}, copy=False)
    if ids is not None:
        table.insert(0, "id" if ids.name == "cluster" else ids.name, ids)
    return table


def write_labels(path: Path, table: pd.DataFrame, typed_ids: pd.Series | None = None) -> None:
    """Write what `label_table` made. A .npy file holds the labels alone."""
    is_typed = typed_ids is not None and not pd.api.types.infer_dtype(typed_ids).startswith(
        ("mixed", "string")
    )
    if typed_ids is not None and is_typed and path.suffix.lower() == ".parquet":  # So that it joins back.
        table = table.assign(**{table.columns[0]: typed_ids.reset_index(drop=True)})
    if path.suffix.lower() == ".npy":
        with atomic(path) as draft, draft.open("wb") as file:
            np.save(file, table["cluster"].to_numpy())
    else:
        write_table(table, path)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write .xlsx, .parquet, .json, .jsonl, .tsv or otherwise CSV, whole or not at all."""
    check_table_path(path, len(table))
    suffix = path.suffix.lower()
    with atomic(path) as draft:
        if suffix == ".xlsx":
            _write_workbook(table, draft)
        elif suffix == ".parquet":
            table.to_parquet(draft, index=False)
        elif suffix in (".json", ".jsonl", ".ndjson"):
            table.to_json(draft, orient="records", lines=suffix != ".json")
        else:
            write_csv(table, draft, "\t" if ".tsv" in map(str.lower, path.suffixes) else ",")


def write_csv(table: pd.DataFrame, target: Path | IO[str], sep: str = ",") -> None:
    guarded: list[str] = []
    risky = False

    def as_text(values: list[Any]) -> list[Any]:
        nonlocal risky
        texts = [value for value in values if isinstance(value, str)]
        # Unquoted, the part after a semicolon is a cell of its own where that is the separator.
        risky = risky or bool(re.search(r"[;,\t\r]", "".join(texts)))
        formulas = set(filter(_FORMULA.match, texts))
        guarded.extend(sorted(formulas))
        return (
            [f"'{value}" if isinstance(value, str) and value in formulas else value for value in values]
            if formulas
            else values
        )

    safe = table.assign(
        **{
            name: as_text(column.tolist())
            for name, column in table.items()
            if column.dtype.kind not in "biuf"
        }
    )
    header = as_text([str(name) for name in table.columns])
    quoting = csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL
    safe.to_csv(target, sep=sep, index=False, header=header, quoting=quoting, lineterminator="\n")
    if guarded:
        progress.finding(
            f"A spreadsheet would run {listed(map(quoted, guarded), 3)} as a formula, so an "
            "apostrophe was put in front. Output named .xlsx, .parquet or .json keeps it unchanged.",
            warn=True,
        )


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("eigencut")

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda c: f"_x{ord(c[0]):04X}_", value))
        text.data_type = "s"  # openpyxl takes a leading "=" for a formula.
        return text

    sheet.append([cell(str(name)) for name in table.columns])
    for row in table.itertuples(index=False):
        sheet.append([cell(value) for value in row])
    book.save(path)
