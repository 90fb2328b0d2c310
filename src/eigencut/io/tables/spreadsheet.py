"""Write labels and other tables. Text from a user's file stays text when a spreadsheet opens them."""

import csv
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.atomic import atomic, check_suffix
from eigencut._core.errors import InputError, import_extra
from eigencut.data.tables.values import listed, quoted

_SHEET_ROWS = 1_048_575
# A signed number such as -5 or +4930123 is no formula, and stays as typed.
_FORMULA = re.compile(r"(?![-+][\d.,]*\Z)(?:\s*[-=+@＝＋－＠]|[\t\r\n])")
_TEXTS = {
    ".csv": "CSV",
    ".tsv": "TSV",
    ".txt": "CSV",
    ".json": "JSON",
    ".jsonl": "JSON Lines",
    ".ndjson": "JSON Lines",
}
_FORMATS = {
    # pandas packs the text, by the last suffix.
    **{suffix + packed: form for suffix, form in _TEXTS.items() for packed in ("", ".gz", ".bz2", ".xz")},
    ".xlsx": "workbook",
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".npy": "array",
}


def _format(path: Path | None) -> str:
    name = path.name.lower() if path else ""
    return next((form for suffix, form in _FORMATS.items() if name.endswith(suffix)), "CSV")


def check_table_path(path: Path | None, n_rows: int = 0) -> None:
    """Refuse, before the work, a table that could not be written after it."""
    check_suffix(path, *_FORMATS)
    if _format(path) == "Parquet":
        import_extra("pyarrow", "parquet", "Writing Parquet")
    if _format(path) == "workbook" and n_rows > _SHEET_ROWS:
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
    if typed_ids is not None and is_typed and _format(path) == "Parquet":  # So that it joins back.
        table = table.assign(**{table.columns[0]: typed_ids.reset_index(drop=True)})
    if _format(path) == "array":
        with atomic(path) as draft, draft.open("wb") as file:
            np.save(file, table["cluster"].to_numpy())
    else:
        write_table(table, path)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write the format that the name promises, whole or not at all."""
    check_table_path(path, len(table))
    form = _format(path)
    with atomic(path) as draft:
        if form == "workbook":
            _write_workbook(table, draft)
        elif form == "Parquet":
            table.to_parquet(draft, index=False)
        elif form in ("JSON", "JSON Lines"):
            table.to_json(draft, orient="records", lines=form == "JSON Lines")
        else:
            write_csv(table, draft, "\t" if form == "TSV" else ",")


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


def unguarded(text: str) -> str:
    """Without the apostrophe that `write_csv` puts before a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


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
