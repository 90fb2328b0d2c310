import csv
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

from eigencut import EigencutWarning
from eigencut._core.atomic import atomic
from eigencut.io.tables.spreadsheet import label_table, write_labels

HARMLESS = ["00003", "NA", "-5", "+4930123", " padded ", 'a "b", c', "Zoë\nline", "", "x;=1+1"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", " =1"]


def table(ids, name="id"):
    return label_table(np.arange(len(ids)), pd.Series(ids, name=name, dtype=object))


def cells(path, sep=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=sep))


@pytest.mark.parametrize(("name", "sep"), [("labels.csv", ","), ("labels.TSV", "\t")])
def test_ids_are_written_as_typed(tmp_path, name, sep):
    write_labels(tmp_path / name, table(HARMLESS))
    expected = [[id, str(label)] for label, id in enumerate(HARMLESS)]
    assert cells(tmp_path / name, sep) == [["id", "cluster"], *expected]
    assert '"x;=1+1"' in (tmp_path / name).read_text("utf-8")


def test_no_text_in_a_csv_starts_a_formula(tmp_path):
    with pytest.warns(EigencutWarning, match="formula"):
        write_labels(tmp_path / "labels.csv", table(FORMULAS, "=id"))
    assert [row[0] for row in cells(tmp_path / "labels.csv")] == [f"'{text}" for text in ["=id", *FORMULAS]]


def test_typed_formats_keep_formulas_as_plain_text(tmp_path):
    for name in ("l.xlsx", "l.parquet", "l.json", "l.npy"):
        write_labels(tmp_path / name, table(FORMULAS))
    column = openpyxl.load_workbook(tmp_path / "l.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in column] == [(text, "s") for text in FORMULAS]
    assert pd.read_parquet(tmp_path / "l.parquet").id.tolist() == FORMULAS
    assert pd.read_json(tmp_path / "l.json").id.tolist() == FORMULAS
    assert np.load(tmp_path / "l.npy").tolist() == list(range(6))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("l.pq", pd.read_parquet),
        ("l.jsonl.gz", partial(pd.read_json, lines=True)),
        ("l.NDJSON.XZ", partial(pd.read_json, lines=True)),
        ("l.json.bz2", pd.read_json),
        ("l.tsv.gz", pd.read_table),
        ("from.tsv.csv", pd.read_csv),
        ("labels", pd.read_csv),
    ],
)
def test_a_file_has_the_format_of_its_name(tmp_path, name, read):
    write_labels(tmp_path / name, table(["a", "b"]))
    assert read(tmp_path / name).to_dict("list") == {"id": ["a", "b"], "cluster": [0, 1]}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_link_and_its_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)
