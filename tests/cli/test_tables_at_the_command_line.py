import io
import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from loopback import client  # noqa: F401
from people import people
from PIL import Image
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import eigencut
from eigencut.cli import run

TABLE, GROUPS = people()
BLOBS, BLOB_GROUPS = make_blobs(150, n_features=20, centers=3, random_state=0)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EIGENCUT_TRACEBACK", raising=False)
    TABLE.to_csv("people.csv", index=False)
    return tmp_path


@pytest.fixture
def command(capsys):
    def succeed(line, status=0):
        outcome, shown = run(line.split()), capsys.readouterr()
        assert outcome == status, shown.err
        return shown

    return succeed


def labels(source="labels.csv"):
    return pd.read_csv(source, dtype={"id": str, "node": str}, keep_default_na=False)


def right(groups, source="labels.csv"):
    return adjusted_rand_score(groups, labels(source).cluster) == 1


def test_a_table_is_clustered_and_explained(command):
    shown = command("cluster people.csv -k 3 --id id -o labels.csv")
    assert labels().columns.tolist() == ["id", "cluster"]
    assert labels().id.tolist() == TABLE.id.tolist()
    assert right(GROUPS)
    assert all(word in shown.err for word in ("Used 4 columns", "Scaled age", "Left out name"))
    assert "city is Köln (100% against 33%)" in shown.out


def test_the_number_of_clusters_is_found(command):
    assert json.loads(command("cluster people.csv --json").out)["n_clusters"] == 3


def test_standard_output_holds_only_the_result(command):
    assert right(GROUPS, io.StringIO(command("cluster people.csv -k 3").out))
    facts = json.loads(command("cluster people.csv -k 3 --json").out)
    assert (facts["cluster_sizes"], facts["ids"], len(facts["labels"])) == ([30] * 3, TABLE.id.tolist(), 90)
    assert facts["inputs"][0]["left_out"] == ["name"]
    assert command("cluster people.csv -k 3 -o labels.csv -q") == ("", "")


def test_next_week_s_rows_are_treated_alike(command):
    command("cluster people.csv -k 3 --keep city -o labels.csv --save model.npz")
    new, groups = people(12, seed=1)
    new.loc[4, "balance"] = np.nan
    new.iloc[:, ::-1].rename(columns={"age": "Age"}).to_csv("new.csv", sep=";", decimal=",", index=False)
    command("predict model.npz new.csv -o new-labels.csv --strength")
    predicted = labels("new-labels.csv")
    assert predicted.id.tolist() == new.id.tolist()
    assert predicted.cluster.tolist() == labels().cluster[groups].tolist()
    assert predicted.strength.between(0.5, 1).all()
    assert eigencut.load("model.npz").predict(new).tolist() == predicted.cluster.tolist()
    new.drop(columns="income").to_csv("new.csv", index=False)
    assert "new.csv: The model needs the column 'income'" in command("predict model.npz new.csv", 1).err


def test_a_few_rows_without_a_header_are_all_predicted(command):
    Path("words.csv").write_text("colour,size\n" + "red,S\nblue,L\n" * 9 + "red,S\n")
    for name, new, expected in [
        ("words.csv", "blue,L\nred,S\n", "cluster\n1\n0\n"),
        ("people.csv", TABLE[:1].to_csv(index=False, header=False), "id,cluster\n00000,"),
    ]:
        command(f"cluster {name} -k 2 --save model.npz")
        Path("new.csv").write_text(new, "utf-8")
        assert command("predict model.npz new.csv -o -").out.startswith(expected)


def test_a_model_from_python_predicts_at_the_command_line(command):
    frame = pd.DataFrame(BLOBS).add_prefix("x")
    frame.rename_axis("id").to_csv("rows.csv")
    for data in (frame, BLOBS):
        model = eigencut.SpectralClustering(3).fit(data)
        model.save("model.npz")
        command("predict model.npz rows.csv -o labels.csv")
        assert labels().cluster.tolist() == model.labels_.tolist()


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_arrays_give_what_python_gives(command, name):
    np.save("x.npy", BLOBS)
    sp.save_npz("x.npz", sp.coo_array(BLOBS))
    command(
        f"cluster {name} -k 3 --method lll --metric cosine --seed 2 -o a.npy --save m.npz --report r.html"
    )
    model = eigencut.SpectralClustering(3, method="lll", metric="cosine", random_state=2)
    np.testing.assert_array_equal(np.load("a.npy"), model.fit_predict(BLOBS))
    command(f"predict m.npz {name} -o labels.csv")
    assert labels().columns.tolist() == ["cluster"]
    assert right(BLOB_GROUPS)


@pytest.mark.parametrize("name", ["people.parquet", "vectors.parquet", "people.npy"])
def test_large_files_are_prepared_in_blocks(command, monkeypatch, name):
    TABLE.to_parquet("people.parquet", row_group_size=20)
    vectors = BLOBS[
        np.concatenate([np.flatnonzero(g == BLOB_GROUPS)[:30] for g in range(3)]).reshape(3, -1).T.ravel()
    ]
    pd.DataFrame({"id": TABLE.id, "vector": list(vectors)}).to_parquet("vectors.parquet", row_group_size=20)
    np.save("people.npy", TABLE[["age", "income", "balance"]])
    command(f"cluster {name} -k 3 -o whole.csv")
    monkeypatch.setattr("eigencut.io.tables.streamed.LARGE_VALUES", 10)
    assert "read in blocks" in command(f"cluster {name} -k 3 -o labels.csv --save m.npz --report r.html").err
    command(f"predict m.npz {name} -o predicted.csv")
    assert right(GROUPS)
    assert labels().equals(labels("whole.csv"))
    assert labels().equals(labels("predicted.csv"))


def test_a_dask_cluster_gives_the_same_labels(command, client):
    address = client.scheduler.address
    command(f"cluster people.csv -k 3 -o labels.csv --save model.npz --scheduler {address}")
    command(f"predict model.npz people.csv -o predicted.csv --scheduler {address}")
    assert right(GROUPS)
    assert labels().equals(labels("predicted.csv"))
    assert labels().cluster.tolist() == eigencut.load("model.npz").labels_.tolist()


def test_an_edge_list(command):
    cliques = [f"{group}{a}\t{group}{b}\t2" for group in "abc" for a in range(6) for b in range(a)]
    Path("edges.tsv").write_text("\n".join([*cliques, "a0\tb0\t0.5", "b1\tc0\t0.5"]))
    command("cluster edges.tsv --edges -k auto -o labels.csv --report report.html")
    assert right(labels().node.str[0])
    assert "stays inside" in Path("report.html").read_text("utf-8")


def test_pairs_are_named_by_id(command):
    Path("must.csv").write_text("a,b\n00000,NA\n")
    shown = command("cluster people.csv -k 2 --must-link must.csv -o labels.csv")
    assert labels().cluster[0] == labels().cluster[1]
    assert "Obeyed 1 of 1 pair" in shown.out
    assert "Read must.csv: 1 pair.\n  Took row 1 as the header." in shown.err
    refusal = command("cluster people.csv -k 2 --must-link must.csv --cannot-link must.csv", 1).err
    assert "'00000' and 'NA'" in refusal


def test_several_files_are_views_matched_by_id(command):
    TABLE[["id", "age", "balance"]].to_csv("a.csv", index=False)
    TABLE[["id", "income", "age", "name"]].sample(frac=1, random_state=0).to_csv("b.csv", index=False)
    facts = json.loads(
        command("cluster a.csv b.csv -k 3 --drop name -o labels.csv --json --report r.html").out
    )
    assert right(GROUPS)
    assert len(facts["weights"]) == 2
    TABLE[["id", "income"]].replace({"NA": "other"}).to_csv("b.csv", index=False)
    assert "The id 'NA' of a.csv is not in" in command("cluster a.csv b.csv -k 3", 1).err


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_report_stands_alone_and_keeps_text_as_text(command):
    markup = "<script>alert(1)</script> $\\x$ [bold]{{7*7}}"
    TABLE.assign(id=markup + TABLE.id).rename(columns={"income": markup}).to_csv("people.csv", index=False)
    assert markup in command("cluster people.csv -k 3 -o labels.csv --report report.html").out
    page = Page("report.html")
    assert page.tags.count("script") == 2  # The page's own.
    assert markup in page.texts
    assert all(link.startswith(("data:image/png", "data:,", "#")) for link in page.links)
    assert f"{TABLE.income[GROUPS == 1].mean():,.0f}" in page.texts
    typical = labels().set_index("id").cluster[[text for text in page.texts if text in set(labels().id)]]
    assert typical.tolist() == [0] * 5 + [1] * 5 + [2] * 5


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cluster nobody.csv", "nobody.csv does not exist"),
        ("cluster .", "is a folder"),
        ("cluster people.csv -k some", "-k takes a whole number"),
        ("cluster people.csv -k 500", "500"),
        ("cluster people.csv --id ident", "no column 'ident'"),
        ("cluster people.csv --method best", "'best'"),
        ("cluster people.csv --encoding martian", "no encoding called"),
        ("cluster people.csv -o ./people.csv", "is an input"),
        ("cluster people.csv -o no/labels.csv", "the folder no does not exist"),
        ("cluster people.csv -o a --save a", "two outputs"),
        ("cluster people.csv -o labels.xls", "Name it .csv"),
        ("cluster people.csv --edges --save m.npz", "--save needs a table"),
        ("predict people.csv people.csv", "not an eigencut model"),
        ("demo -o demo.txt", "Name it .png"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(command, folder, line, cause):
    before = Path("people.csv").read_bytes()
    shown = command(line, 1)
    assert shown.err.splitlines()[-1].startswith("Error: ")
    assert cause in shown.err.splitlines()[-1]
    assert "unexpectedly" not in shown.err
    assert not shown.out
    assert [path.read_bytes() for path in folder.iterdir()] == [before]


def test_the_demo(command):
    assert "in the right cluster" in command("demo").out
    assert np.asarray(Image.open("eigencut-demo.png")).std() > 10
