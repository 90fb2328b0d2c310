import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import command  # noqa: F401
from sklearn.datasets import load_diabetes

from eigencut import load


def write(name, sizes, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    values = (
        rng.normal(size=(len(y), 4))
        + 12 * np.array([[0, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 1], [1, 0, 2, 1]])[y]
    )
    table = pd.DataFrame(values, columns=[*"abcd"]).assign(secret=rng.normal(size=len(y)) * 50)
    table.insert(0, "id", [f"T{seed}-{row}" for row in range(len(y))])
    table.to_csv(name, index=False)
    return y


@pytest.fixture
def first(command):
    y = write("jan.csv", [90, 60, 40], 0)
    command("cluster jan.csv -k 3 --drop secret --save m.npz")
    return y


def test_three_months(command, first):
    Path("names.csv").write_text('cluster,name\n0,Billing\n1,billing\n2,"\'=SUM(A1)"\n', "utf-8-sig")
    assert (
        "Merged: cluster 0 (Billing), 150 rows, from 0, 1."
        in command("edit m.npz names.csv --save m.npz").out
    )
    assert load("m.npz").names_ == {0: "Billing", 2: "=SUM(A1)"}

    y = write("feb.csv", [20, 20, 20, 30], 1)
    shown = command(
        "update m.npz feb.csv -o feb-labels.csv --save m.npz --confidence --levels --report r.html"
    )
    assert "New: cluster 3, 30 rows." in shown.out and "Added 90 rows, for 280 in all." in shown.out
    labels = pd.read_csv("feb-labels.csv", keep_default_na=False)
    assert list(labels)[:6] == ["id", "cluster", "name", "confidence", "stability", "level_0"]
    assert labels.cluster.tolist() == np.array([0, 0, 2, 3])[y].tolist() and labels.id[0] == "T1-0"
    assert set(labels.name) == {"Billing", "'=SUM(A1)", ""}

    facts = command.facts("predict m.npz feb.csv --levels --strength")
    assert (facts["cluster_ids"], facts["cluster_sizes"]) == ([0, 2, 3], [40, 20, 30])
    assert facts["labels"] == labels.cluster.tolist()

    pd.concat(map(pd.read_csv, ["feb.csv", "jan.csv"])).to_csv("all.csv", index=False)
    facts = command.facts("cluster all.csv --previous m.npz --save m.npz --report again.html")
    assert facts["labels"] == np.array([0, 0, 2, 3])[np.r_[y, first]].tolist()
    assert [x["change"] for x in facts["changes"]] == ["kept"] * 3 and facts["names"]["0"] == "Billing"
    assert facts["used"] == [*"abcd"] and "secret" not in json.dumps(facts) + shown.out + shown.err
    assert all(b"secret" not in Path(name).read_bytes() for name in ("m.npz", "r.html", "again.html"))


def test_a_names_file_serves_again(command, first):
    Path("names.csv").write_text("cluster,name\n0,Caf\u00e9\n1,cafe\u0301\n", "utf-8")
    command("edit m.npz names.csv --save m.npz")
    Path("names.csv").write_text("cluster,name\n0,Caf\u00e9\n1,cafe\u0301\n2,Bar\n", "utf-8")
    shown = command("edit m.npz names.csv --save m.npz")
    assert "no longer in use: 1." in shown.out + shown.err
    assert load("m.npz").names_ == {0: "Caf\u00e9", 2: "Bar"}


def test_a_refit_without_k_keeps_the_chosen_clusters_and_adds_new_ones(command, first):
    load_diabetes(as_frame=True).data.to_csv("p.csv", index=False)
    before = np.array(command.facts("cluster p.csv -k 5 --save p.npz")["labels"])
    facts = command.facts("cluster p.csv --previous p.npz")
    assert facts["cluster_ids"] == [0, 1, 2, 3, 4] and np.mean(facts["labels"] == before) > 0.95
    y = write("feb.csv", [20, 20, 20, 30], 1)
    pd.concat(map(pd.read_csv, ["jan.csv", "feb.csv"])).to_csv("all.csv", index=False)
    assert command.facts("cluster all.csv --previous m.npz")["labels"] == [*first, *y]
    assert command.facts("cluster all.csv --previous m.npz -k 2")["n_clusters"] == 2


def test_a_refit_amends_the_models_settings(command, first):
    table = pd.read_csv("jan.csv").assign(number=np.arange(190) * 7 % 190, kind=first * 5, visits=2)
    table.assign(a=table.a.mask(table.index == 3)).to_csv("x.csv", index=False)
    settings = "--columns a,b,c --categories kind --id number --fill mean --weight visits"
    command(f"cluster x.csv -k 3 {settings} --save x.npz")
    for options, used in [
        ("--drop secret", [*"abc", "kind"]),
        ("--drop b,kind", [*"ac"]),
        ("--keep d", [*"abcd", "kind"]),
        ("--columns a,d", [*"ad"]),
    ]:
        facts = command.facts(f"cluster x.csv --previous x.npz {options} --weight visits")
        assert (facts["used"], facts["id"]) == (used, "number")
    shown = command("cluster x.csv --previous x.npz --save y.npz")
    assert "Give --weight" in shown.err
    assert (
        load("y.npz")._encoder.columns == load("x.npz")._encoder.columns and not load("y.npz")._encoder.filler
    )


def test_a_refit_needs_no_dropped_column_and_shows_none(command, first):
    assert "secret" not in json.dumps(command.facts("cluster jan.csv --previous m.npz --columns a,b,c"))
    pd.read_csv("jan.csv").drop(columns="secret").to_csv("all.csv", index=False)
    assert command.facts("cluster all.csv --previous m.npz")["labels"] == first.tolist()


@pytest.mark.parametrize("sizes", [[1], [0, 0, 5]], ids=str)
def test_a_tiny_batch_with_a_report(command, first, sizes):
    y, before = write("feb.csv", sizes, 1), Path("m.npz").read_bytes()
    assert command.facts("update m.npz feb.csv --report r.html")["labels"] == y.tolist()
    assert Path("m.npz").read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "Cluster;Name\r\n0;Büro, Köln\r\n\r\n2;007\r\n",
        "Our names\n\nrows\tNAME \tcluster\n5\tBüro, Köln\t0.0\n6\t\t1\n7\t007\t2\n",
        'cluster,name\n0,"Büro, Köln"\n0,"Büro, Köln"\n-1,noise\n1\n2,007\n',
    ],
)
def test_names_as_people_save_them(command, first, text):
    Path("names.csv").write_text(text, "utf-8")
    command("edit m.npz names.csv --save new.npz")
    assert load("new.npz").names_ == {0: "Büro, Köln", 2: "007"}


@pytest.mark.parametrize("name", ["names.xlsx", "names.parquet"])
def test_names_in_other_formats(command, first, name):
    table = pd.DataFrame({"cluster": [0, 1], "name": ["NA", "Refunds"]})
    table.to_excel(name, index=False) if name.endswith("xlsx") else table.to_parquet(name)
    assert json.loads(command(f"edit m.npz {name} --json").out)["names"] == {"0": "NA", "1": "Refunds"}


@pytest.mark.parametrize(
    ("line", "text", "words"),
    [
        ("edit m.npz x.csv", "cluster,name\n0,a\n7,b\n", "no cluster 7"),
        ("edit m.npz x.csv", "cluster,name\n0,a\n0,b\n", "two names"),
        ("edit m.npz x.csv", "cluster,name\nfirst,a\n", "row 2"),
        ("edit m.npz x.csv", "cluster,name\nx,Billing\n1,Login\n2,App\n", "'x' in row 2"),
        ("edit m.npz x.csv", "cluster,name\n0,Billing, refunds\n1,Billing, invoices\n", "Row 2 has more"),
        ("edit m.npz x.csv", "cluster;name\n0;a\n1;b\n2;c; d\n", "Row 4 has more"),
        ("edit m.npz x.csv", "cluster,name\n0,\n1,\n", "no cluster a name"),
        ("edit m.npz x.csv", "id,label\n0,a\n", "cluster and name"),
        ("update m.npz x.csv", "id,a,b\nx,1,2\ny,2,3\n", "'c'"),
        ("update m.npz jan.csv -o m.npz", "", "overwritten"),
        ("update m.npz jan.csv --text nothing", "", "nothing"),
        ("cluster jan.csv jan.csv --previous m.npz", "", "one table"),
    ],
)
def test_a_refusal_leaves_the_file(command, first, line, text, words):
    Path("x.csv").write_text(text)
    before = Path("m.npz").read_bytes()
    assert words in command.refusal(f"{line} --save m.npz")
    assert Path("m.npz").read_bytes() == before


def test_a_time_and_an_outcome_describe_the_clusters_and_do_not_make_them(command):
    y = write("jan.csv", [90, 60, 40], 0)
    days = pd.date_range("2024-01-01", periods=len(y))
    pd.read_csv("jan.csv").drop(columns="secret").assign(created=days, churned=(y == 1) * 1).to_csv(
        "x.csv", index=False
    )
    asked = "--time created --outcome churned --report r.html"
    facts = command.facts(f"cluster x.csv -k 3 --columns '*' {asked} --no-rows --save m.npz")
    assert facts["used"] == [*"abcd"] and facts["outcome"] == [0, 1, 0]
    assert "100%" in command(f"update m.npz x.csv {asked} -o labels.csv").out
    assert "--report" in command.refusal("cluster x.csv --no-rows")
    assert "nothing" in command.refusal("cluster x.csv --outcome nothing")
