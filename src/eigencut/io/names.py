"""The clusters' names, from a table with the columns `cluster` and `name`."""

import re
from dataclasses import replace
from pathlib import Path

from eigencut._core.errors import InputError
from eigencut.data.tables.values import as_text, fold, listed, quoted
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.reading import TABLES, file_kind, naming, read_table
from eigencut.io.tables.spreadsheet import unguarded

_COLUMNS = "cluster", "name"


def read_names(path: Path, reading: ReadOptions) -> dict[int, str]:
    """By id. Lines without a name are skipped, and so are those of outliers."""
    with naming(path):
        if (kind := file_kind(path)) not in TABLES:
            raise InputError("Give the names as a table, such as a CSV or .xlsx file.")
        # Names may look like anything, so the header is found by its words.
        if kind in ("text", "workbook"):
            reading = replace(reading, header=False, skip_rows=reading.skip_rows or 0)
        frame = read_table(path, reading, lambda name, place: True, ragged=True).frame
        lines = [list(map(str, frame.columns)), *frame.map(as_text).to_numpy().tolist()]
        top = next((at for at, line in enumerate(lines) if {*_COLUMNS} <= {*map(fold, line)}), None)
        if top is None:
            first = lines[1] if reading.header is False and len(lines) > 1 else lines[0]
            raise InputError(
                f"It needs the columns cluster and name. Its first row has {listed(map(quoted, first))}."
            )
        places, names = [list(map(fold, lines[top])).index(x) for x in _COLUMNS], dict[int, str]()
        width = max(place for place, cell in enumerate(lines[top]) if cell.strip()) + 1
        for row, line in zip(frame.index[top:], lines[top + 1 :], strict=True):
            if kind == "text" and any(map(str.strip, line[width:])):
                raise InputError(
                    f"Row {row} has more cells than the header. If its name holds the separator, such as a "
                    "comma, put the name in quotes."
                )
            id, name = (unguarded(line[place].strip()) for place in places)
            if not name or id == "-1":
                continue
            if not (number := re.fullmatch(r"(\d{1,9})([.,]0*)?", id)):
                raise InputError(f"{quoted(id)} in row {row} is not a cluster's id.")
            if names.setdefault(int(number[1]), name) != name:
                raise InputError(
                    f"Cluster {id} has two names: {quoted(names[int(number[1])])} and {quoted(name)}."
                )
        if not names:
            raise InputError("It gives no cluster a name.")
        return names
