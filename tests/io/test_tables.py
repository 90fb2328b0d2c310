"""A table, however it was saved, gives the clean file's result, or a message that names the cause."""

import csv
import gzip
import re
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from people import people

from eigencut import EigencutWarning, InputError
from eigencut._core import memory
from eigencut._core.errors import MissingExtraError, TooLargeError
from eigencut.data.tables.columns import ColumnOptions
from eigencut.io import limits
from eigencut.io.dataset import read_dataset
from eigencut.io.tables.layout import ReadOptions

TABLE = people(30)[0]
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines()
NUMBERS = TABLE[["age", "income", "balance"]].to_numpy(float)
TOTALS = f"Total,,{TABLE.age.sum()},{TABLE.income.sum():.2f},,"
GERMAN = TABLE.assign(income=[f"{v:,.2f}".translate(str.maketrans(",.", ".,")) for v in TABLE.income])


def lines(*parts):
    return "\n".join(parts) + "\n"


def read(folder, content, name="table.csv", id=None, **options):
    path = folder / name
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dataset(path, ReadOptions(**options), ColumnOptions(id=id, scale=False))


def assert_clean(dataset):
    np.testing.assert_allclose(dataset.X[:, :3], NUMBERS)
    assert dataset.encoder.columns[3].categories == ("köln", "oslo", "paris")
    assert dataset.ids.tolist() == TABLE.id.tolist()


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": TABLE.to_csv(index=False, sep=" "),
    "aligned with spaces": TABLE.drop(columns="name").to_string(index=False),
    "space after the separator": CLEAN.replace(",", ", "),
    "decimal comma": TABLE.to_csv(index=False, sep=";", decimal=","),
    "decimal comma in quotes": TABLE.to_csv(index=False, decimal=","),
    "thousands points": GERMAN.to_csv(index=False, sep=";", decimal=","),
    "all quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "line break in a cell": TABLE.assign(name=TABLE.name + "\nJr., 2").to_csv(index=False) + "\n\n",
    "inch mark": CLEAN.replace("Müller 3,", 'Müller 3",'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": lines("Survey, spring 2024", "", HEADER, *ROWS),
    "padded title": lines("Survey,,,,,", "Rows,,30,,,", ",,,,,", HEADER, *ROWS),
    "comments": lines(
        "# made by hand", "# rows: 30", HEADER, *ROWS[:9], "# more", *ROWS[9:], "30 rows in all"
    ),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": lines("Who,,Measured,,,Where", HEADER, *ROWS),
    "units": lines(HEADER, ",,years,EUR,-,", *ROWS),
    "blank rows": lines("", HEADER, "", *ROWS[:5], "  ", ",,,,,", *ROWS[5:], ",,,,,", ""),
    "totals": lines(HEADER, *ROWS, TOTALS),
    "totals and notes": lines(HEADER, *ROWS, TOTALS, ",,,,,", "Source: our survey,,,,,"),
    "two files joined": lines(HEADER, *ROWS[:20], HEADER, *ROWS[20:]),
    "separator after every row": CLEAN.replace("\n", ",\n"),
    "separator after data rows": lines(HEADER, *(row + "," for row in ROWS)),
    "R's row names": CLEAN.replace(",", "\t").removeprefix("id\t"),
    "pandas' index": TABLE.to_csv(),
    "no header": lines(*ROWS),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_text_as_people_save_it(tmp_path, content):
    assert_clean(read(tmp_path, content))


def test_compressed_text(tmp_path):
    assert_clean(read(tmp_path, gzip.compress(CLEAN.encode()), "table.CSV.gz"))


REFUSED = {
    "empty": ("", "is empty"),
    "blank": ("\n \n", "no rows"),
    "header only": (HEADER, "header but no rows"),
    "long first row": (lines(HEADER, ROWS[0] + ",9", *ROWS[1:]), "Row 2 has 7 values"),
    "long late row": (lines("Title", HEADER, *ROWS * 20, ROWS[0] + ",9"), "Row 603 has 7 values"),
    "short row": (lines(HEADER, *ROWS[:4], "7,Al,30,1.5,Oslo", *ROWS[4:]), "Row 6 has 5 values"),
    "cut short": (CLEAN + "00030,Zo", "Row 32 has 2 values"),
    "open quote": (CLEAN.replace("Zoë Müller 7", '"Zoë'), "row 9 is not closed"),
    "two stray quotes": (re.sub("Zoë Müller [57]", '"Zoë', CLEAN), "row 7 is not closed"),
    "a word among numbers": (lines(HEADER, *ROWS, "9,Al,old,1,1,Oslo"), "'old' in row 32 of column 'age'"),
    "a late word": (lines(HEADER, *ROWS * 20, "9,Al,old,1,1,Oslo"), "'old' in row 602 of column 'age'"),
    "infinity": (lines(HEADER, *ROWS, "9,Al,1,inf,1,Oslo"), "row 32 of column 'income'"),
    "ambiguous points": ("a;b\n1.234;5\n987;6\n2.500;9\n", "decimal mark"),
    "only text": ("a,b\n" + "".join(f"x{i},y{i}\n" for i in range(9)), "No column can be clustered"),
    "another script": ("id,x\nЖуков,1\nб,2\n".encode("cp1251"), "--encoding"),
    "binary": (bytes(range(256)) * 20, "--encoding"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_faults_are_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,5;2,5\n3,5;1,25\n0,5;7\n", [[1.5, 2.5], [3.5, 1.25], [0.5, 7]]),
        ("0,1\n0.5,1.5\n2.5,0.25\n", [[0.5, 1.5], [2.5, 0.25]]),
        ("1,2,3,4\n5,6,7,8\n2,1,0,9\n", [[1, 2, 3, 4], [5, 6, 7, 8], [2, 1, 0, 9]]),
        ("country,2019,2020\nChad,5,7\nPeru,6,4\nMali,9,1\n", [[5, 7], [6, 4], [9, 1]]),
        ("# x y\n1.0e+00 2.0e+00\n-3.0e+00 5.0e+00\n", [[1, 2], [-3, 5]]),
        ("weight\n3\n\n5\n9\n", [[3], [5], [9]]),
        ("weight\n3,5\n5,25\n9\n", [[3.5], [5.25], [9]]),
        ("a,b\nNA,NA\n1,2\n3,6\n", [[2, 4], [1, 2], [3, 6]]),
        ("1.5,,,\n1,2,3,9\n3,6,5,7\n", [[1.5, 4, 4, 8], [1, 2, 3, 9], [3, 6, 5, 7]]),
        ("a;b\n1,234;5\n2,500;6\n", [[1.234, 5], [2.5, 6]]),
        ("NO,CO\n1.5,3\n2.25,9\n", [[1.5, 3], [2.25, 9]]),
        ("Exported by,Bo\nRows,2\n\nid,x\na,1\nb,5\nc,2\nd,8\ne,3\n", [[1], [5], [2], [8], [3]]),
        ("Rows,4,\nid,x,y\na,1,2\nb,5,3\nc,2,2\nd,8,0\n", [[1, 2], [5, 3], [2, 2], [8, 0]]),
        ("x,x\n1,2\n3,7\n", [[1, 2], [3, 7]]),
    ],
)
@pytest.mark.filterwarnings("ignore:A row with no values")
def test_no_row_is_lost_or_invented(tmp_path, content, expected):
    np.testing.assert_allclose(read(tmp_path, content).X, expected)


@pytest.mark.parametrize(
    ("header", "first", "cell"),
    [
        ("age,city", "old,Oslo", "old"),
        ("age,city", "12abc,Rome", "12abc"),
        ("age,city", "inf,Rome", "inf"),
        ("age,user_id", "old,u7", "old"),
    ],
)
def test_a_dirty_first_row_is_no_header(tmp_path, header, first, cell):
    rows = [f"{20 + i},{'Oslo' if i % 2 else 'Bonn'}" for i in range(30)]
    with pytest.raises(InputError, match=f"{cell}.* in row 2 of column 'age'"):
        read(tmp_path, lines(header, first, *rows))


@pytest.mark.parametrize("header", [["order,product"], []])
def test_a_dirty_first_order_leaves_the_baskets(tmp_path, header):
    rows = [f"{order},item{(order + step) % 7}" for order in range(30) for step in range(3)]
    (path := tmp_path / "orders.csv").write_text(lines(*header, "12abc,item0", *rows))
    baskets = read_dataset(path, columns=ColumnOptions(metric="jaccard"))
    assert baskets.X.shape == (31, 7) and baskets.ids[0] == "12abc"


def test_baskets_under_other_names_are_pointed_out(tmp_path):
    rows = [f"s{order},item{(order + step) % 7},{'ab'[step % 2]}" for order in range(30) for step in range(3)]
    (path := tmp_path / "orders.csv").write_text(lines("shopper,thing,shop", *rows))
    with pytest.warns(EigencutWarning, match="name those two with --columns"):
        read_dataset(path, columns=ColumnOptions(metric="jaccard"))


def test_a_company_called_total_is_a_row(tmp_path):
    assert read(tmp_path, lines(HEADER, *ROWS, "Total,SA,40,5.5,1,Paris")).ids.iloc[-1] == "Total"


def test_options_settle_doubt(tmp_path):
    doubtful = "a;b\n1.234;5\n987;6\n"
    assert read(tmp_path, doubtful, decimal=",").X[0, 0] == 1234
    assert read(tmp_path, doubtful, decimal=".").X[0, 0] == 1.234
    assert len(read(tmp_path, "7,3\n1,2\n4,9\n", header=True).X) == 2
    assert_clean(read(tmp_path, lines("a,b,c,d,e,f", HEADER, *ROWS), skip_rows=1))
    assert_clean(read(tmp_path, CLEAN.replace(",", "~"), sep="~"))
    assert read(tmp_path, "id,x\nЖук,1\nб,2\n".encode("cp1251"), encoding="cp1251").ids[0] == "Жук"


def test_a_short_file_in_utf_8_is_not_taken_for_another_encoding(tmp_path):
    assert read(tmp_path, "id,x\nЖуков,1\nб,2\n").ids[0] == "Жуков"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("rows", [3, 30_000])
@pytest.mark.parametrize("name", ["Zoë", "Ångström", "O’Neil £3"])
def test_western_names_come_back_as_typed(tmp_path, encoding, rows, name):
    ids = [f"{name} {row}" for row in range(rows)]
    content = "id,x\n" + "".join(f"{id},{row % 7}\n" for row, id in enumerate(ids))
    assert read(tmp_path, content.encode(encoding)).ids.tolist() == ids


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_far_down_the_file(tmp_path, encoding):
    content = "id,x\n" + "".join(f"row{i},{i % 7}\n" for i in range(20_000)) + "Crème €,3\n"
    assert read(tmp_path, content.encode(encoding)).ids.iloc[-1] == "Crème €"


@given(
    st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('\n",;# ')), min_size=4)
)
def test_any_ids_come_back_as_typed(tmp_path_factory, ids):
    table = pd.DataFrame({"key": ids, "x": np.arange(len(ids)) / 4, "y": np.arange(len(ids)) % 3 + 2})
    dataset = read(tmp_path_factory.mktemp("ids"), table.to_csv(index=False), id="key")
    assert dataset.ids.tolist() == ids


def test_workbook_with_notes_a_margin_and_padded_ids(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [["Survey"], [], TABLE.columns, *TABLE.itertuples(index=False)]:
        sheet.append([None, *row])
    sheet["B7"], sheet["B7"].number_format = 3, "00000"
    book.save(tmp_path / "table.xlsx")
    assert_clean(read(tmp_path, None, "table.xlsx"))
    with pytest.raises(InputError, match=r"no sheet 'Plan'. The sheets are Sheet, Data"):
        read(tmp_path, None, "table.xlsx", sheet="Plan")


def test_parquet_with_an_index(tmp_path):
    TABLE.set_index("id").to_parquet(tmp_path / "table.parquet")
    assert_clean(read(tmp_path, None, "table.parquet"))


def test_parquet_with_a_column_of_embeddings(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(40, 48)).astype(np.float32)
    ids = pd.array([2**60 + row for row in range(39)] + [None], "Int64")
    pd.DataFrame({"doc_id": ids, "vector": list(vectors)}).to_parquet(tmp_path / "table.parquet")
    dataset = read_dataset(tmp_path / "table.parquet")
    np.testing.assert_array_equal(dataset.X, vectors)
    assert dataset.ids[1] == str(2**60 + 1)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.dataset", None)
    with pytest.raises(MissingExtraError, match=r"pip install .*parquet"):
        read(tmp_path, b"PAR1", "table.parquet")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.npz", "t.mtx", "t.csv.gz", "t.xls"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read(tmp_path, CLEAN, name)


def test_limits_are_refused_before_the_file_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(pd, "read_csv", None)
    with pytest.raises(TooLargeError, match="100,001 columns, and the limit is 100,000"):
        read(tmp_path, ("1," * limits.MAX_TABLE_COLUMNS + "1\n") * 2)
    monkeypatch.setattr(memory, "available", lambda: 10**6)
    with pytest.raises(TooLargeError, match=r"Reading about 400,000 rows.*\.npy"):
        read(tmp_path, "1,2\n" * 400_000)
