"""A dropped column is in no output, by value or by name."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import command  # noqa: F401
from pages import unpacked
from sklearn.datasets import make_blobs

from eigencut import SpectralClustering, TableEncoder, explain, load
from eigencut.metrics import accuracy

X, GROUPS = make_blobs(90, centers=20 * np.eye(3), random_state=0)
TABLE = pd.DataFrame(X, columns=list("abc"))
TABLE.insert(0, "secret_mail", [f"secret{row}@example.org" for row in range(90)])
TABLE.insert(2, "secret_kind", np.array(["secretA", "secretB", "secretC"])[GROUPS])


def leaks(*outputs):
    texts = (x.read_bytes().decode(errors="ignore") if isinstance(x, Path) else str(x) for x in outputs)
    return re.findall(r"secret\w*", " ".join(map(unpacked, texts)))


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "in blocks.parquet"])
def test_nothing_that_cluster_or_predict_gives_holds_it(name, command, monkeypatch):
    if "blocks" in name:
        monkeypatch.setattr("eigencut.io.tables.streamed.LARGE_VALUES", 10)
    TABLE.to_csv(name, index=False) if name.endswith("csv") else TABLE.to_parquet(name)
    shown = [
        command(f"cluster '{name}' -k 3 --drop 'sec*' -o l.csv --save m.npz --report r.html"),
        command(f"cluster '{name}' -k 3 --drop 1,3 --json"),
        command(f"predict m.npz '{name}' --json"),
    ]
    assert not leaks(*shown, *map(Path, ("l.csv", "m.npz", "r.html")))
    assert "Dropped 2 columns" in shown[0].err
    model, labels = load("m.npz"), pd.read_csv("l.csv").cluster.tolist()
    for rows in (TABLE, TABLE.to_numpy(), X, TABLE.iloc[:, ::-1], TABLE[list("abc")]):
        assert model.predict(rows).tolist() == labels
    assert list(explain(model, TABLE.iloc[:, ::-1]).profile) == list("cba")
    TABLE.to_csv("bare.csv", index=False, header=False)
    assert command("predict m.npz bare.csv").out.split() == ["cluster", *map(str, labels)]


def test_explain_shows_it_only_as_the_text_that_is_asked_for(tmp_path):
    model = SpectralClustering(3, encoder=TableEncoder(drop="secret*")).fit(TABLE)
    found = explain(model, TABLE)
    assert not leaks(found.clusters.to_csv(), found.profile.to_csv(), found._repr_html_(), model.report_)
    assert set(explain(model, TABLE, "secret_kind").clusters["name"]) == {"secreta", "secretb", "secretc"}
    assert list(model.encoder_.summary_.index) == list(TABLE)


@pytest.mark.parametrize(
    "settings",
    [
        {"drop": ["secret_mail", "SECRET_KIND"]},
        {"drop": "secret*"},
        {"drop": "secret_mail,3", "columns": "a,b,c,secret_kind"},
    ],
)
def test_a_model_saved_from_python_holds_no_name_and_refits_alike(settings, tmp_path):
    model = SpectralClustering(3, encoder=TableEncoder(**settings)).fit(TABLE)
    model.save(path := tmp_path / "m.npz")
    assert not leaks(path) and model.encoder.drop == settings["drop"]
    assert (load(path).predict(TABLE) == model.labels_).all()
    again = load(path).fit(TABLE)
    assert again.encoder_.summary_.equals(model.encoder_.summary_)
    assert not leaks(explain(again, TABLE).profile.to_csv())


def test_a_column_without_a_name_is_dropped_by_its_place():
    rows = np.c_[7e6 + GROUPS, X]
    model = SpectralClustering(3, encoder=TableEncoder(drop="1")).fit(rows)
    for data in (rows, pd.DataFrame(rows), pd.DataFrame(rows, columns=list("wxyz"))):
        profile = explain(model, data).profile
        assert profile.shape[1] == 3 and profile.to_numpy().max() < 100


def test_one_entry_of_a_list_can_be_dropped():
    data = pd.DataFrame({"vector": list(np.c_[X, X])})
    model = SpectralClustering(3, encoder=TableEncoder(drop="vector[1]")).fit(data)
    assert (model.predict(data) == model.labels_).all()


def test_a_column_that_is_asked_for_as_the_ids_is_written(command):
    TABLE.to_csv("rows.csv", index=False)
    facts = command.facts("cluster rows.csv -k 3 --drop 'sec*' --id secret_mail")
    assert facts["ids"] == TABLE.secret_mail.tolist() and "secret_kind" not in str(facts)


def test_dropped_ids_still_match_the_rows_of_views(command):
    TABLE[["secret_mail", "a"]].to_csv("a.csv", index=False)
    TABLE[["secret_mail", "b"]].sample(frac=1, random_state=0).to_csv("b.csv", index=False)
    for line in ("cluster a.csv b.csv -k 3 --drop secret_mail --save m.npz", "predict m.npz a.csv b.csv"):
        facts = command.facts(line)
        assert accuracy(GROUPS, facts["labels"]) == 1 and not leaks(facts, Path("m.npz"))


def test_the_attributes_of_nodes_can_be_dropped_and_an_edge_list_refuses(command):
    networkx = pytest.importorskip("networkx")
    graph = networkx.karate_club_graph()
    networkx.set_node_attributes(graph, {node: f"secret{node % 2}" for node in graph}, "secret_kind")
    networkx.write_graphml(graph, "club.graphml")
    shown = command("cluster club.graphml -k 2 --drop secret_kind --report r.html")
    assert not leaks(shown, Path("r.html"))
    networkx.write_weighted_edgelist(graph, "edges.txt")
    assert "--columns" in command.refusal("cluster edges.txt --edges --drop 3")


def test_an_annotation_of_cells_among_views_can_be_dropped(command, monkeypatch):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(X)
    cells.obs["secret_kind"] = TABLE.secret_kind.to_numpy()
    monkeypatch.setattr("eigencut.io.cell_files.read_h5ad", lambda path: cells)
    Path("cells.h5ad").touch()
    TABLE[list("abc")].to_csv("rows.csv", index=False)
    shown = command("cluster cells.h5ad rows.csv -k 3 --drop secret_kind --report r.html")
    assert not leaks(shown, Path("r.html"))
