"""What the map holds, against the data."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pages import given, page_of, unpacked
from scipy.spatial import cKDTree
from sklearn.datasets import make_blobs

from eigencut import InputError, SpectralClustering, explain, load

X, GROUPS = make_blobs([300, 200, 100, 3], centers=30 * np.eye(4), random_state=0)
TABLE = pd.DataFrame(
    {
        "id": [f"secret-{row}" for row in range(603)],
        "note": [
            f"{['lost card', 'late loan', 'new app', 'secret'][x]}, secret{row}"
            for row, x in enumerate(GROUPS)
        ],
        "price": [f"${1000 + 500 * x + row:,}.50" for row, x in enumerate(GROUPS)],
        "size": np.where(GROUPS == 3, 987.25, X[:, 0]).astype(np.float32),
        "owner": np.where(np.arange(603) % 300 == 0, "Secret Person", "nobody"),
    }
)


@pytest.fixture(scope="module")
def model():
    return SpectralClustering(4).fit(X)


def are_apart(layout):
    points, labels = layout[["x", "y"]].to_numpy(), layout["cluster"].to_numpy()
    return (labels[cKDTree(points).query(points, 2)[1][:, 1]] == labels).mean() > 0.99


def test_the_page_holds_the_rows_as_they_were_typed(model, tmp_path):
    found = explain(model, TABLE.assign(again=model.labels_), "note")
    data = given(page := page_of(found, tmp_path))
    columns = {column["name"]: column for column in data["columns"]}
    assert set(columns) == set(TABLE) and "holds all 603 rows" in page
    for name in ("id", "note", "price", "owner"):
        assert columns[name]["texts"] == TABLE[name].tolist()
    assert columns["price"]["numbers"][0] == 1000.5 + 500 * GROUPS[0]
    assert np.array_equal(np.float32(columns["size"]["numbers"]), TABLE["size"])
    np.testing.assert_allclose(
        np.c_[data["dots"]["x"], data["dots"]["y"]], found.layout[["x", "y"]], atol=0.01
    )
    levels = [cut["codes"] for cut in data["cuts"] if cut["isLevel"]]
    assert np.array_equal(np.transpose(levels), model.levels_)
    assert np.flatnonzero(np.array(data["dots"]["ranks"]) == 0).tolist() == sorted(
        x[0] for x in found.clusters["rows"]
    )


def test_other_numbers_of_clusters_are_what_asking_for_them_gives(tmp_path):
    X = make_blobs(400, centers=[[0, 0], [5, 0], [20, 0], [25, 0]], random_state=0)[0]
    model = SpectralClustering("auto").fit(X)
    labels = model.labels_.copy()
    others = [cut for cut in given(page_of(explain(model, X), tmp_path))["cuts"] if not cut["isLevel"]]
    assert np.array_equal(model.labels_, labels)
    assert [len(cut["groups"]) for cut in others] == model.report_.runners_up != []
    assert others[0]["codes"] == model.recut(len(others[0]["groups"])).labels_.tolist()


def test_the_layout_needs_no_search_while_the_model_has_its_graph(model, tmp_path, monkeypatch):
    model.save(tmp_path / "model.npz")
    assert are_apart(explain(load(tmp_path / "model.npz"), X).layout)
    monkeypatch.delattr("eigencut.explanation.map.Index")
    assert are_apart(layout := explain(model, X).layout)
    assert layout.equals(explain(model, X).layout)


def test_a_sample_keeps_the_smallest_cluster_and_says_so(model, tmp_path, monkeypatch):
    monkeypatch.setattr("eigencut.explanation.map.MOST_ROWS", 100)
    found = explain(model, TABLE)
    data = given(page := page_of(found, tmp_path))
    assert (len(found.layout), (found.layout["cluster"] == 3).sum()) == (100, 3)
    assert "a sample of 100 of the 603 rows" in page and are_apart(found.layout)
    assert data["columns"][0]["texts"] == TABLE["id"][found.layout.index].tolist()
    assert np.cumsum(data["dots"]["steps"]).tolist() == found.layout.index.tolist()


def test_texts_are_cut_and_then_columns_left_out_to_keep_the_size(model, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: [rng.bytes(400).hex() for _ in X] for name in ("a", "b", "body")})
    monkeypatch.setattr("eigencut.explanation.html_report._MOST_BYTES", 0)
    monkeypatch.setattr("eigencut.explanation.html_report._LEAST_ROOM", 50_000)
    (column,) = given(page := page_of(explain(model, data, "body"), tmp_path))["columns"]
    assert column["texts"] == [text[:79] + "…" for text in data["body"]]
    assert "cut at 80 characters" in page and "no room for a, b." in page


def test_two_columns_are_drawn_at_their_values(tmp_path):
    places = pd.DataFrame(
        make_blobs(90, centers=[[60, 10], [60, 25]], random_state=0)[0], columns=["Lat", "Lon"]
    )
    found = explain(SpectralClustering(2).fit(places), places)
    assert np.array_equal(found.layout[["y", "x"]], places)
    data = given(page_of(found, tmp_path))
    assert data["axes"] == ["Lon", "Lat"] and data["aspect"] == pytest.approx(0.5, abs=0.02)
    bare = SpectralClustering(2).fit(places.to_numpy())
    for other in (places.to_numpy(), -places.to_numpy(), TABLE[:90]):  # Only the first is what was fitted.
        np.testing.assert_allclose(explain(bare, other).layout[["x", "y"]], places, atol=1e-4)


def test_a_network_is_drawn_with_its_links(tmp_path):
    networkx = pytest.importorskip("networkx")
    graph = networkx.relabel_nodes(
        networkx.planted_partition_graph(3, 30, 0.4, 0.005, seed=0), "secret{}".format
    )
    found = explain(SpectralClustering(3).fit(graph), graph)
    links = np.reshape(given(page_of(found, tmp_path))["dots"]["links"], (-1, 2))
    assert {(f"secret{a}", f"secret{b}") for a, b in links} == set(graph.edges) and are_apart(found.layout)
    assert "secret" not in unpacked(page_of(found, tmp_path, rows=False))


def test_of_very_many_columns_the_markers_are_held(model, tmp_path):
    counts = np.random.default_rng(0).poisson(np.where(np.arange(100) == 10 * GROUPS[:, None], 9, 0.1))
    columns = given(page_of(explain(model, sp.csr_array(counts)), tmp_path))["columns"]
    assert 3 <= len(columns) <= 12
    assert all(x["numbers"] == counts[:, int(x["name"].split()[1]) - 1].tolist() for x in columns)


@pytest.mark.parametrize("text", [None, "note"])
def test_a_page_without_rows_gives_none_away(model, text, tmp_path):
    found = explain(model, TABLE, text)
    assert re.search("987", unpacked(page_of(found, tmp_path)).partition("<script")[0])
    page = page_of(found, tmp_path, rows=False)
    data = given(page)
    assert not re.search(r"(?i)secret|>987|H4sI|data:image", page)
    assert (data["dots"], data["columns"]) == (None, [])
    assert all(("at" in group) == (group["size"] >= 5) for cut in data["cuts"] for group in cut["groups"])
    assert found.clusters["name"][0] in page and "holds no rows" in page
    with pytest.raises(InputError, match="True or False"):
        found.save(tmp_path / "other.html", rows="no")


@pytest.mark.parametrize("width", [1, 70])
def test_a_page_without_rows_has_no_figure_or_keyword_of_a_few_rows(model, width, tmp_path):
    lone, others = np.flatnonzero(GROUPS == 2)[:4], GROUPS == 0
    data = pd.DataFrame({f"sum {x}": np.where(others, 5.0, np.nan) for x in range(width)})
    data = data.assign(paid=data["sum 0"], note=TABLE["note"].where(GROUPS != 2, "hello"))
    data = data.assign(illness=np.where(others, np.resize(["flu", "gout"], 603), None))
    data.loc[lone, ["sum 0", "paid", "illness", "note"]] = 76543.0, 87654.0, "gout", "Zebediah"
    for text, telling in ((None, "76,543|87,654"), ("note", "zebediah")):
        found = explain(model, data, text, outcome="paid")
        assert re.search(telling, page_of(found, tmp_path))
        page = page_of(found, tmp_path, rows=False)
        assert not re.search("76,543|87,654|zebediah", page)
        assert re.search("gout</b>.*", page)[0].count("–") == 3
    data.loc[others, "paid"] = np.nan
    assert "87,654" not in page_of(explain(model, data, outcome="paid"), tmp_path, rows=False)
