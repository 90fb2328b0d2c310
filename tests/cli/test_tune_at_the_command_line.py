import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph

from eigencut.cli import run
from eigencut.metrics import accuracy

X, y = make_blobs(120, centers=[(0, 0), (9, 0), (0, 9)], random_state=0)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", X)
    np.save("y.npy", y)
    np.save("short.npy", y[:7])
    kinds = np.array(["cat", "dog", "owl"], object)[y]
    kinds[::2], kinds[1], kinds[3] = "", "N/A", kinds[3].upper()
    pd.DataFrame({"id": range(500, 620), "a": X[:, 0], "b": X[:, 1], "kind": kinds}).to_csv(
        "t.csv", index=False
    )
    np.savetxt("edges.txt", np.transpose(kneighbors_graph(X, 10).nonzero()), "%d")


def test_the_default_grid_names_its_best_setting(capsys):
    assert run(["tune", "data.npy", "-k", "3", "--method", "lll", "--table", "scores.parquet"]) == 0
    assert "Best of 30 settings" in capsys.readouterr().out
    assert len(pd.read_parquet("scores.parquet")) == 30


def test_partial_labels_choose_k_and_every_output_is_written(capsys):
    options = "-k 2-4 --neighbors 8,12 --labels kind --json -o out.csv --table s.csv --map m.png --save m.npz"
    assert run(["tune", "t.csv", *options.split()]) == 0
    best = json.loads(capsys.readouterr().out)["best"]
    assert (best["n_clusters"], best["score"]) == (3, 1)
    labels = pd.read_csv("out.csv")
    assert labels["id"][0] == 500
    assert accuracy(y, labels["cluster"]) == 1
    assert pd.read_csv("s.csv")["n_clusters"].tolist() == [2, 2, 3, 3, 4, 4]
    with Image.open("m.png") as picture:
        assert np.asarray(picture).std() > 0
    assert run(["predict", "m.npz", "t.csv", "-o", "again.csv"]) == 0
    assert Path("again.csv").read_text() == Path("out.csv").read_text()


@pytest.mark.parametrize("given", ["data.npy --labels y.npy --sigma 2,adaptive", "edges.txt --edges"])
def test_arrays_and_graphs_are_searched(given, capsys):
    assert run(["tune", *given.split(), "-k", "2, 3, 5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["best"]["n_clusters"] == 3


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("data.npy -k 5-2", "'5-2'"),
        ("data.npy -k 500", "120 rows"),
        ("data.npy --neighbors many", "--neighbors"),
        ("data.npy --sigma wide", "--sigma"),
        ("data.npy --sigma 0", "sigma must be"),
        ("data.npy --method ongr", "--method"),
        ("data.npy --labels short.npy", "7 labels"),
        ("data.npy --map m.docx", ".png"),
        ("data.npy --table s.npy", ".csv"),
        ("t.csv --labels nope", "--labels: there is no column 'nope'"),
        ("edges.txt --edges -k 3", "a list"),
    ],
)
def test_mistakes_get_one_clear_message(given, words, capsys):
    assert run(["tune", *given.split(), "-o", "out.csv"]) == 1
    assert words in capsys.readouterr().err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("source", ["m.csv --labels group", "data.npy --labels m.npy"])
def test_the_marker_of_missing_values_applies_to_the_labels(capsys, source):
    known = np.where(np.arange(120) % 3, -999, y)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "group": known}).to_csv("m.csv", index=False)
    np.save("m.npy", known.astype(float))
    assert run(f"tune {source} -k 2-4 --neighbors 10 --missing -999 --json".split()) == 0
    best = json.loads(capsys.readouterr().out)["best"]
    assert (best["n_clusters"], best["score"]) == (3, 1)
