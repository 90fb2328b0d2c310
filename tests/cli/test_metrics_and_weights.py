from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import command as cli  # noqa: F401
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score as ari

TRUTH = np.arange(240) % 3
IDS = [f"{row:04}" for row in range(240)]


def labels(name="out.csv"):
    return (
        pd.read_csv(name, dtype=str).iloc[:, :2].set_axis(["id", "cluster"], axis=1).set_index("id").cluster
    )


def bought():
    chances = np.where(np.arange(60) % 3 == TRUTH[:, None], 0.4, 0.02)
    return np.random.default_rng(0).random(chances.shape) < chances


def test_weighted_places_with_the_longitude_first(cli):
    rng = np.random.default_rng(0)
    north, east = (np.array([(-17, 180), (-17, 176), (-21, -175)])[TRUTH] + rng.normal(0, 0.3, (240, 2))).T
    shops = {"id": IDS, "Longitude": (east + 180) % 360 - 180, "Latitude": north, "staff": rng.random(240)}
    pd.DataFrame(shops).assign(visits=1 + 2 * TRUTH).to_csv("shops.csv", index=False)
    shown = cli(
        "cluster shops.csv --metric haversine --weight visits -o out.csv --save m.npz --report r.html"
    )
    assert (labels().astype(int) == 2 - TRUTH).all() and "56% of the weight" in shown.out
    assert "weighted" in Path("r.html").read_text("utf-8")
    for line in ("predict m.npz", "update --weight visits m.npz", "cluster --weight visits --previous m.npz"):
        cli(f"{line} shops.csv -o new.csv")
        assert labels("new.csv").equals(labels())
    cli("tune shops.csv --metric haversine -k 3 -o new.csv")
    assert ari(TRUTH, labels("new.csv")) == 1
    assert "row 2" in cli.refusal("cluster shops.csv --weight Latitude")


@pytest.mark.parametrize("columns", [["Invoice No", "StockCode", "price"], ["who", "what"]])
def test_a_file_of_baskets(cli, columns):
    orders, items = np.nonzero(bought())
    lines = zip(np.array(IDS)[orders], [f"thing{x}" for x in items], items / 7, strict=True)
    table = pd.DataFrame(lines).iloc[:, : len(columns)].set_axis(columns, axis=1)
    table.sample(frac=1, random_state=0).to_csv("lines.csv", index=False)
    shown = cli("cluster lines.csv --metric jaccard -o out.csv --save m.npz --report r.html")
    assert ari(TRUTH, labels()[IDS]) > 0.95 and "thing" in shown.out
    table.replace({"thing0": "novelty", "thing1": "Thing1.", "thing2": "THING2"}).to_csv(
        "later.csv", index=False
    )
    for line in ("predict m.npz", "update --report r.html m.npz", "cluster --previous m.npz"):
        assert "1 item that" in cli(f"{line} later.csv -o new.csv").err
        assert np.mean(labels("new.csv")[IDS] == labels()[IDS]) > 0.97


@pytest.mark.parametrize("marks", [("yes", "no"), ("x", ""), (1, ""), (True, False)])
def test_ticks_are_the_same_sets_as_ones_and_zeros(cli, marks):
    for name, (yes, no) in {"plain": (1, 0), "ticks": marks}.items():
        table = pd.DataFrame(np.where(bought(), str(yes), str(no)), pd.Index(IDS, name="id")).add_prefix("p")
        table.to_csv(f"{name}.csv")
        cli(f"cluster {name}.csv --metric jaccard -o {name}-out.csv --save m.npz")
    assert labels("ticks-out.csv").equals(labels("plain-out.csv"))
    assert "Warning" not in cli("predict m.npz ticks.csv -o out.csv").err
    assert ari(TRUTH, labels()) > 0.95


def test_precomputed_distances_are_matched_by_name(cli):
    X = np.random.default_rng(0).normal(size=(240, 3)) + 12 * np.eye(3)[TRUTH]
    names = pd.Index([f"town{x}" for x in IDS], name="id")
    table = pd.DataFrame(cdist(X, X), names, list(names))
    table.iloc[:150, :150].to_csv("old.csv")
    table.iloc[150:, 149::-1].to_csv("new.csv")
    cli("cluster old.csv --metric precomputed -o out.csv --save m.npz --report r.html")
    cli("predict m.npz new.csv -o later.csv")
    assert ari(TRUTH, pd.concat([labels(), labels("later.csv")])) == 1
