"""Names, ids with gaps, confidence, stability and changes, in `explain`, the report and the plots."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from pages import given, page_of
from sklearn.datasets import make_blobs

from eigencut import SpectralClustering, explain, plot
from eigencut.plot.figures import new_axes

X, GROUPS = make_blobs([100, 80, 60, 40, 50], centers=20 * np.eye(5), random_state=0)
TABLE, OLD = pd.DataFrame(X, columns=list("abcde")), GROUPS < 4


@pytest.fixture
def model():
    return SpectralClustering(4).fit(TABLE[OLD]).merge([0, 1]).rename({3: "High C", 0: "$Mine$"})


def test_the_user_s_names_stand_and_no_other_repeats_them(model, tmp_path):
    found = explain(model, TABLE[OLD][["c"]])
    assert found.clusters["name"].to_dict() == {0: "$Mine$", 2: "high c (cluster 2)", 3: "High C"}
    assert list(found.profile.index) == [0, 2, 3, "all"] and set(found.layout["cluster"]) == {0, 2, 3}
    assert found.clusters["stability"].to_dict() == model.stability_.to_dict()
    page = page_of(found, tmp_path)
    assert set(re.findall(r'(?:id="|href="#)cluster-(\d+)', page)) == {"0", "2", "3"}
    data = given(page)
    (own,) = (cut for cut in data["cuts"] if cut["isOwn"])
    assert {x["id"]: x["stability"] for x in own["groups"]} == model.stability_.round(2).to_dict()
    np.testing.assert_allclose(data["dots"]["confidence"], model.confidence_, atol=0.0051)


def test_another_level_has_neither_the_names_nor_the_measures(tmp_path):
    model = SpectralClustering(2).fit(TABLE).rename({0: "$Mine$"})
    found = explain(model, TABLE, level=model.level_ + 1)
    data = given(page := page_of(found, tmp_path))
    assert "$Mine$" not in page and not data["isEditable"] and data["dots"]["confidence"] is None


def test_the_page_says_what_an_update_changed(model, tmp_path):
    model.partial_fit(TABLE[~OLD])
    page = page_of(found := explain(model, pd.concat([TABLE[OLD], TABLE[~OLD]])), tmp_path)
    text = " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.partition("<script")[0])).split())
    assert "Against the earlier model: 3 kept, 1 new." in text
    assert f"4 {found.clusters['name'][4]} new 50" in text


def test_plots_show_the_names(model):
    ticks = plot.cluster_sizes(model, ax=new_axes(3, 2)).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["$Mine$", "2", "High C"]
    assert [text.get_text() for text in plot.embedding(model, ax=new_axes(3, 2)).texts] == [
        "$Mine$",
        "2",
        "High C",
    ]
    assert "3  High C" in [text.get_text() for text in plot.levels(model, ax=new_axes(3, 2)).texts]
