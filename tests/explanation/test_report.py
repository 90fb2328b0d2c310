"""Each statement of the page, against pandas."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pages import page_of
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from eigencut import MultiViewSpectralClustering, SpectralClustering, explain, load
from eigencut.cli import run
from eigencut.explanation.description import Description
from eigencut.explanation.groups import Groups
from eigencut.explanation.subject import Subject
from eigencut.explanation.views import View


def plain(markup):
    return " ".join(html.unescape(re.sub(r"<script.*?</script>|<[^>]+>", "", markup, flags=re.S)).split())


def tables(markup):
    def inside(tag, text):
        return re.findall(rf"<{tag}\b[^>]*>(.*?)</{tag}>", text, re.S)

    return [
        [list(map(plain, inside("t[dh]", row))) for row in inside("tr", x)] for x in inside("table", markup)
    ]


def rounds_to(value, text):
    """Whether `text` is `value`, to the digits that it shows."""
    digits = text.rstrip("%").replace(",", "")
    return abs(value * (100 if "%" in text else 1) - float(digits)) <= 0.5001 / 10 ** len(
        digits.partition(".")[2]
    )


@pytest.fixture(scope="module")
def customers(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("customers"), np.random.default_rng(0)
    group = np.repeat([0, 1, 2], [110, 90, 70])
    table = pd.DataFrame(
        {
            "id": [f"c{row}" for row in range(270)],
            "age": rng.normal(np.array([45, 25, 65])[group], 3),
            "income": np.where(
                rng.random(270) < 0.1, np.nan, rng.normal(np.array([3e4, 4e4, 9e4])[group], 4e3)
            ),
            "spend": np.where(group == 1, rng.uniform(10, 20, 270), 100 + rng.lognormal(5, 2, 270)),
            "plan": np.where(rng.random(270) < 0.85, np.array(["Basic", "Pro", "Max"])[group], "Basic"),
            **{f"answer {letter}": rng.choice(["yes", "no"], 270) for letter in "abcdefghij"},
        }
    )
    table.to_csv(folder / "in.csv", index=False)
    line = (
        f"cluster {folder}/in.csv -k 3 --columns age,income -q -o {folder}/out.csv --report {folder}/r.html"
    )
    assert run(line.split()) == 0
    return table, pd.read_csv(folder / "out.csv").cluster, (folder / "r.html").read_text("utf-8")


def values_of(table, name):
    column, _, value = name.replace("*", "").partition(": ")
    return table[column] == value if value else table[column]


def test_sizes_and_the_heat_table_are_true(customers):
    table, labels, page = customers
    overview, heat, *_ = tables(page)
    for label, _, size, share, *_ in overview[1:]:
        assert int(size) == (labels == int(label)).sum()
        assert rounds_to((labels == int(label)).mean(), share)
    assert {name.partition(":")[0].rstrip("*") for name, *_ in heat[1:]} == set(table) - {"id"}
    for name, *cells in heat[1:]:
        values = values_of(table, name)
        assert ("*" in name) == (name not in ("age", "income"))
        assert all(map(rounds_to, [*values.groupby(labels).mean(), values.mean()], cells))


def test_every_trait_is_true(customers):
    table, labels, page = customers
    said = []
    for label, traits in enumerate(x for x in tables(page) if x[0][0] == "Stands apart by"):
        for words, inside, overall in traits[1:]:
            name, how = re.fullmatch(r"(.*?) (higher|lower|in the middle|is .*)", words).groups()
            values = values_of(table, name + how.replace("is ", ": ") * how.startswith("is ")).dropna()
            members = values[labels == label]
            assert rounds_to(members.mean(), inside) and rounds_to(values.mean(), overall)
            if how == "in the middle":
                low, high = members.quantile([0.1, 0.9])
                assert min((values < low).mean(), (values > high).mean()) >= 0.1
            else:
                assert (members.mean() < values.mean()) == (how == "lower")
            said.append((label, words))
    assert {(0, "age in the middle"), (1, "spend* lower"), (2, "plan* is Max")} <= set(said)
    assert not [words for _, words in said if "answer" in words]


def test_typical_rows_and_unused_columns_are_listed(customers):
    table, labels, page = customers
    found = [[row[0] for row in x[1:]] for x in tables(page) if x[0][0] == "id"]
    assert [set(labels.set_axis(table.id)[ids]) for ids in found] == [{0}, {1}, {2}]
    *_, used, left_out = tables(page)
    assert used == [["scaled (the units differ)", "age, income"]]
    assert dict(left_out) == {"holds the ids": "id", "as asked": ", ".join(table.columns[3:])}


def test_touching_is_true_and_only_real_clusters_are_stable(tmp_path):
    X = make_blobs([200, 40], centers=[[0, 0], [40, 0]], random_state=0)[0]
    model = SpectralClustering(6).fit(X)
    page, labels = page_of(explain(model, X), tmp_path), model.labels_
    others = labels[np.argsort(cdist(X, X))[:, 1:11]] != labels[:, None]
    counted = (
        np.arange(10) < np.maximum(np.bincount(labels) - 1, 1)[labels, None]
    )  # A small cluster has fewer.
    others = np.ma.array(others, mask=~counted)
    assert rounds_to(others.mean(), re.search(r"(\S+) are in another cluster", plain(page))[1])
    rows = tables(page)[0][1:]
    for label, *_, touches, _ in rows:
        assert rounds_to(others[labels == int(label)].mean(), touches.replace("none", "0%"))
    assert rows[labels[X[:, 0].argmax()]][-1] == "1.00 stable"
    assert min(float(row[-1].split()[0]) for row in rows) < 0.75
    stable = [row[-1].endswith(" stable") for row in rows]
    assert re.search(rf"\b{sum(stable)} of the clusters (is|are) stable", plain(page))


def test_the_tree_shows_the_model_s_levels(tmp_path):
    centres = [[x + dx, 0, 0, 0] for x in (0, 200) for dx in (0, 15)]
    X, groups = make_blobs([70, 50, 40, 30], centers=centres, random_state=0)
    data = pd.DataFrame({"far": groups // 2 * 100.0, "plan": np.array(["Basic", "Pro"])[groups % 2]})
    model = SpectralClustering(2).fit(X)
    page, levels = page_of(explain(model, data), tmp_path), pd.DataFrame(model.levels_)
    assert re.findall(r"Level \d<br>(\d+)", page) == levels.nunique().astype(str).tolist()
    listed = re.findall(r"(\d+) rows · level (\d), group (\d+)", page)
    assert len(listed) >= 6
    assert all((levels[int(level)] == int(label)).sum() == int(size) for size, level, label in listed)
    boxes = re.findall(r'title="([^"]*) · (\d+) rows" style="top:([\d.]+)%;height:([\d.]+)%', page)
    assert all(rounds_to(int(size) / 190, f"{height}%") for _, size, _, height in boxes)
    places = {(name, int(size)): round(1.9 * float(top)) for name, size, top, _ in boxes}
    # Parts are named by what their siblings lack, and not by "far", which they share.
    assert {x: top for x, top in places.items() if "far" in x[0]} == {
        ("low far", 120): 0,
        ("high far", 70): 120,
    }
    assert {0, 120} <= {top for (name, _), top in places.items() if name.startswith("plan: ")}


def test_a_frame_s_columns_are_listed_with_what_became_of_them(tmp_path):
    X, groups = make_blobs(90, 20, centers=2, random_state=0)
    data = pd.DataFrame({"vector": list(X), "same": "x"})
    model = SpectralClustering(2).fit(data)
    *_, used, left_out = tables(page_of(explain(model, data.assign(later=groups)), tmp_path))
    assert [names for _, names in used] == ["vector (20 entries)"]
    assert dict(left_out) == {
        model.encoder_.summary_.reason["same"]: "same",
        "not given to the model": "later",
    }


@pytest.mark.parametrize("name", ["auto", "grid", "sampled", "table"])
def test_a_model_from_an_older_file_has_a_page_without_levels(name, tmp_path):
    model = load(Path(__file__).parent.parent / "golden" / "models" / f"{name}.npz")
    page = page_of(explain(model, pd.DataFrame({"x": model.labels_ * 2.0})), tmp_path)
    assert [int(row[2].replace(",", "")) for row in tables(page)[0][1:]] == np.bincount(
        model.labels_
    ).tolist()
    assert "From broad to fine" not in page


def test_a_file_s_embedding_is_one_column_and_no_trait(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, groups = make_blobs(90, 20, centers=2, random_state=0)
    texts = [f"{['lost card', 'late loan'][group]}, number {row}" for row, group in enumerate(groups)]
    pd.DataFrame({"vector": list(X), "subject": texts}).to_parquet("in.parquet")
    assert run(["cluster", "in.parquet", "-k", "2", "-o", "out.csv"]) == 0
    assert "stands apart" not in capsys.readouterr().out
    assert (
        run(["cluster", "in.parquet", "-k", "2", "-o", "out.csv", "--text", "subject", "--report", "r.html"])
        == 0
    )
    assert "lost card" in capsys.readouterr().out
    found = tables(Path("r.html").read_text("utf-8"))
    assert {row[1] for row in found[0][1:]} == {"lost card", "late loan"}
    assert "vector[" not in str(found)
    assert ["row, from 0", "subject"] in [table[0] for table in found]  # Once, though it holds the ids too.


def test_several_views_are_stable_whatever_data_describes_them(tmp_path):
    networkx = pytest.importorskip("networkx")
    graph = networkx.planted_partition_graph(2, 30, 0.4, 0.01, seed=0)
    X = np.random.default_rng(0).normal(np.repeat([[0, 0], [9, 9]], 30, axis=0))
    model = MultiViewSpectralClustering(2).fit([X, graph])
    assert "Every cluster is stable" in plain(page_of(explain(model, [X, graph]), tmp_path))
    assert "Every cluster is stable" in plain(page_of(explain(model, [X[:, :1], graph]), tmp_path))


def test_one_cluster_is_compared_with_nothing(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    text = plain(page_of(explain(SpectralClustering("auto").fit(X), X), tmp_path))
    assert "200 rows in 1 cluster." in text
    assert not re.search("Nearest|Other good|Stands apart|Stability|Orange", text)


def test_the_user_s_text_stays_text(tmp_path):
    markup = '</td><script>"&$\\x$ {{7*7}}'
    X, groups = make_blobs(60, centers=[[0, 0], [20, 0]], random_state=0)
    data = pd.DataFrame({markup: np.array([markup, "b"])[groups], "t": markup}, [markup] * 60)
    explanation = explain(SpectralClustering(2).fit(X), data.rename_axis(markup), text="t")
    page = page_of(explanation, tmp_path)
    assert page.count("<script") == 2  # The page's own.
    assert f"{markup} is {markup}" in plain(page)
    framed = re.fullmatch(
        r'<iframe sandbox="allow-scripts allow-downloads" title="Clusters" srcdoc="([^"<]*)" [^<]*></iframe>',
        explanation._repr_html_(),
    )
    assert html.unescape(framed[1]).replace('<base href="about:srcdoc">', "") == page


def test_many_categories_are_shown_by_each_cluster_s_commonest(tmp_path):
    X, groups = make_blobs(140, 3, centers=20 * np.eye(7, 3, -1) + 50 * np.arange(7)[:, None], random_state=0)
    model = SpectralClustering(7).fit(X)
    towns = pd.Series([f"town {group if row % 5 else 9}" for row, group in enumerate(groups)], name="town")
    _, heat, *_ = tables(page_of(explain(model, towns), tmp_path))
    ((name, *cells),) = heat[1:]
    assert name == "town, commonest"
    for members, cell in zip([*(x for _, x in towns.groupby(model.labels_)), towns], cells, strict=True):
        town, _, share = cell.rpartition(" ")
        assert town in members.mode().tolist() and rounds_to((members == town).mean(), share)


def test_a_part_is_not_named_by_what_its_smaller_sibling_shares():
    labels, parents = np.repeat([0, 1, 2], [160, 20, 120]), np.array([0, 0, 1])
    data = pd.DataFrame({"plan": np.where(labels < 2, "Pro", "Basic"), "late": (labels == 1) * 1.0})
    data.loc[:159:2, "late"] = 1.0
    groups = Groups.of(labels)
    names = Description(Subject([View(None, frame=data)], groups), groups, parents).names()
    assert not [name for name in names[:2] if "plan" in name]


def test_many_clusters_have_names_of_their_own(tmp_path):
    X = make_blobs(1800, centers=30 * np.argwhere(np.ones((15, 10))), random_state=0)[0]
    overview, heat, *_ = tables(page_of(explain(SpectralClustering(150).fit(X), X), tmp_path))
    assert len({row[1] for row in overview[1:]}) == 150
    assert (len(heat), len(heat[0])) == (152, 3)


@pytest.mark.parametrize("name", ["rows.parquet", "rows.npy"])
def test_a_file_read_in_blocks_is_averaged_without_its_gaps(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("eigencut.io.tables.streamed.LARGE_VALUES", 10)
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [90, 30])
    table = pd.DataFrame({"x": rng.normal(50 * group), "income": rng.normal(1000 + 6000 * group, 500)})
    table.loc[110:, "income"] = np.nan
    table.to_parquet("rows.parquet")
    np.save("rows.npy", table)
    assert run(f"cluster {name} -k 2 --scale -q -o out.csv --report r.html".split()) == 0
    means = table.income.groupby(pd.read_csv("out.csv").cluster).mean()
    cells = tables((tmp_path / "r.html").read_text("utf-8"))[1][2][1:]
    assert list(map(rounds_to, [*means, table.income.mean()], cells)) == [True] * 3
