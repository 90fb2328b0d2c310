import gzip
import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from command import command  # noqa: F401
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from eigencut import load
from eigencut.io.tables.parquet_parts import open_parquet

X, GROUPS = make_blobs(120, centers=12 * np.eye(3, 4), random_state=0)
TABLE = pd.DataFrame(X, columns=list("abcd"))
VECTORS = np.random.default_rng(0).normal(7 * np.eye(3, 20)[GROUPS]).round(3)
NUMBERS = np.random.default_rng(0).permutation(120) * 11


@pytest.fixture(params=["whole", "in blocks"])
def cli(request, command, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr("eigencut.io.tables.streamed.LARGE_VALUES", 10)
        monkeypatch.setattr("eigencut.io.tables.streamed._SAMPLE_VALUES", 10)
        monkeypatch.setattr("eigencut.io.tables.streamed._LEAST_SAMPLE", 40)
    return command


def write_parts(*parts):
    Path("rows").mkdir()
    for number, part in enumerate(parts):
        part.to_parquet(f"rows/{number}.parquet")


def test_dask_s_parts_keep_their_order_and_its_index_is_no_feature(cli):
    dd.from_pandas(TABLE.set_axis(np.sort(NUMBERS)), npartitions=13).to_parquet("rows")
    facts = cli.facts("cluster rows -k 3")
    assert (facts["used"], ari(GROUPS, facts["labels"])) == (list("abcd"), 1)
    assert facts["ids"] == list(map(str, np.sort(NUMBERS)))
    assert "2 before 10" in facts["notes"]


@pytest.mark.parametrize(
    "index",
    [NUMBERS + 2**60, [f"{n:05}" for n in NUMBERS], range(900, 540, -3), pd.date_range("2020", periods=120)],
    ids=["numbers", "text", "range", "dates"],
)
def test_a_saved_index_gives_ids_that_join_back(cli, index):
    table = TABLE.set_axis(pd.Index(index, name="buyer"))
    write_parts(table[:50], table[50:])
    assert cli.facts("cluster rows -k 3 -o labels.parquet --save m.npz")["used"] == list("abcd")
    cli("predict m.npz rows -o new.parquet")
    for name in ("labels.parquet", "new.parquet"):
        assert ari(GROUPS, table.reset_index().merge(pd.read_parquet(name), on="buyer").cluster) == 1


def test_an_edge_list_s_whole_numbers_join_back(command):
    pairs = [(a, b) for a in range(12) for b in range(a) if a // 6 == b // 6]
    pd.DataFrame(pairs, columns=["source", "target"]).to_parquet("edges.parquet")
    command("cluster edges.parquet --edges -k 2 -o labels.parquet")
    labels = pd.read_parquet("labels.parquet")
    assert ari(labels.node // 6, labels.cluster) == 1


def test_parts_may_differ_in_order_precision_and_later_columns(cli):
    write_parts(
        TABLE[:40].round().astype(int).assign(note=None),
        TABLE[40:80].astype("float16").iloc[:, ::-1].assign(note="x"),
        TABLE[80:],
    )
    facts = cli.facts("cluster rows -k 3")
    assert (facts["used"], ari(GROUPS, facts["labels"])) == (list("abcd"), 1)
    assert "2.parquet, lack note" in facts["notes"]


@pytest.mark.parametrize("odd", [TABLE.astype({"b": str}), pd.DataFrame({"cluster": GROUPS})])
def test_a_part_that_does_not_fit_is_named(command, odd):
    write_parts(TABLE, odd)
    assert "1.parquet does not fit" in command.refusal("cluster rows")


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_partition_folders_give_a_column(cli, writer):
    table = TABLE.assign(
        id=NUMBERS, site=np.array(["São Paulo", "a/b", "x=y"])[GROUPS], year=2020 + NUMBERS % 2
    )
    if writer == "pandas":
        table.to_parquet("rows", partition_cols=["site", "year"])
    else:
        pl.from_pandas(table).write_parquet("rows", partition_by=["site", "year"])
    read = open_parquet(Path("rows")).read().to_pandas().set_index("id").loc[NUMBERS]
    assert (read.site.tolist(), read.year.tolist()) == (table.site.tolist(), table.year.tolist())
    assert {"site", "a"} <= set(cli.facts("cluster rows -k 3 --keep site")["used"])


def test_gaps_anywhere_are_filled(cli):
    table = TABLE.copy()
    table.iloc[[7, 61, 119], 3] = np.nan
    table.to_parquet("rows.parquet", row_group_size=30)
    assert ari(GROUPS, cli.facts("cluster rows.parquet -k 3")["labels"]) == 1
    assert "no value in column 'd'" in cli.refusal("cluster rows.parquet -k 3 --fill refuse")


@pytest.mark.parametrize("group_rows", [2, 120])
def test_a_sorted_file_is_judged_by_rows_from_all_over(cli, group_rows):
    order = np.argsort(GROUPS)
    table = TABLE.assign(dose=GROUPS / 4, kind=np.array(list("xyz"))[GROUPS]).iloc[order]
    table.to_parquet("rows.parquet", index=False, row_group_size=group_rows)
    assert cli.facts("cluster rows.parquet -k 3 --save m.npz")["left_out"] == []
    assert load("m.npz").encoder_.get_feature_names_out()[-3:].tolist() == ["kind_x", "kind_y", "kind_z"]


def test_lists_of_any_length_stand_beside_an_embedding_with_a_gap(cli):
    vectors = [None, *VECTORS[1:]]
    tags, extra = [[1] * (row % 4) for row in range(120)], [{"a": [row]} for row in range(120)]
    pd.DataFrame({"tags": tags, "extra": extra, "vector": vectors}).to_parquet("rows.parquet")
    for options in ("", "--drop tags,extra"):
        facts = cli.facts(f"cluster rows.parquet -k 3 {options}")
        assert (len(facts["used"]), ari(GROUPS[1:], facts["labels"][1:])) == (20, 1)


@pytest.mark.parametrize("name", ["docs.csv", "numpy.csv", "docs.parquet", "docs.jsonl", "docs.ndjson.gz"])
def test_an_embedding_in_a_cell_beside_ids_and_text(command, name):
    topics = np.array(["late parcel", "broken screen", "refund please"])[GROUPS]
    table = pd.DataFrame({"id": NUMBERS + 2**60, "subject": topics, "stars": NUMBERS % 5})
    table["vector"] = list(VECTORS) if name == "numpy.csv" else VECTORS.tolist()
    if name.endswith(".csv"):
        table.to_csv(name, index=False)
    elif name.endswith(".parquet"):
        table.to_parquet(name)
    else:
        table.to_json(name, orient="records", lines=True)
    facts = command.facts(f"cluster {name} -k 3 --text subject --save m.npz")
    assert (facts["left_out"], ari(GROUPS, facts["labels"])) == (["subject", "stars"], 1)
    assert facts["ids"] == list(map(str, table.id))
    assert command.facts(f"predict m.npz {name}")["labels"] == facts["labels"]
    assert load("m.npz").predict(table).tolist() == facts["labels"]


@pytest.mark.parametrize(("form", "header"), [("[{}]", True), ("[{}]", False), ("{}", True)])
def test_a_file_of_nothing_but_embeddings_loses_no_row(command, form, header):
    groups = np.arange(60) % 3
    vectors = np.random.default_rng(0).normal(9 * groups[:, None], size=(60, 20)).round(3)
    cells = [form.format(", ".join(map(str, vector))) for vector in vectors]
    pd.Series(cells, name="vector").to_csv("v.csv", index=False, header=header)
    assert "(20 values)" in command("cluster v.csv -k 3 -o labels.jsonl").err
    assert ari(groups, pd.read_json("labels.jsonl", lines=True).cluster) == 1


def test_json_lines_may_nest_and_lack_keys_and_a_broken_line_is_named(command):
    lines = [
        json.dumps({"id": 2**60 + n, "size": {"a": a, "b": b}, "c": c}) for n, (a, b, c, _) in enumerate(X)
    ]
    lines[5] = json.dumps({"size": {"a": X[5, 0], "b": X[5, 1]}})
    Path("rows.jsonl.gz").write_bytes(gzip.compress("\r\n".join([*lines, ""]).encode("utf-8-sig")))
    facts = command.facts("cluster rows.jsonl.gz -k 3")
    assert (facts["used"], facts["ids"][4:6]) == (["size.a", "size.b", "c"], [str(2**60 + 4), ""])
    Path("rows.jsonl").write_text("\n".join([*lines[:9], lines[9][:20]]))
    assert "Line 10 is not JSON" in command.refusal("cluster rows.jsonl")
