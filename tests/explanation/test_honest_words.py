"""Names, figures and keywords that could be true and still mislead."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from command import command  # noqa: F401
from sklearn.datasets import make_blobs

from eigencut import EigencutWarning, InputError, SpectralClustering, cluster_anndata, explain
from eigencut.data.adapters import as_dataset
from eigencut.explanation.description import Description
from eigencut.explanation.groups import Groups
from eigencut.explanation.keywords import Vocabulary
from eigencut.explanation.subject import Subject
from eigencut.explanation.views import View

X, GROUPS = make_blobs([120, 80, 40], centers=[[0, 0, 0], [12, 0, 0], [12, 30, 0]], random_state=0)
INCOMES = np.random.default_rng(0).normal(np.array([2e4, 5e4, 8e4])[GROUPS], 3000)


@pytest.fixture(scope="module")
def model():
    return SpectralClustering(3).fit(X)


def described(labels, **columns):
    groups = Groups.of(labels)
    return Description(Subject([View(None, frame=pd.DataFrame(columns))], groups), groups)


@pytest.mark.parametrize("typos", [[3e8], [-9999999, -9999999], [5e6, 1e300]])
def test_extreme_values_are_named_and_move_no_average(model, typos):
    incomes = np.r_[typos, INCOMES[len(typos) :]]
    with pytest.warns(EigencutWarning, match=f"'income' has {len(typos)} extreme"):
        found = explain(model, pd.DataFrame({"income": incomes}))
    true = pd.Series(incomes)[len(typos) :]
    np.testing.assert_allclose(
        found.profile["income"], [*true.groupby(GROUPS[len(typos) :]).mean(), true.mean()]
    )
    assert found.clusters["name"].tolist() == ["low income", "medium income", "high income"]


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
@pytest.mark.parametrize("row", [0, 100])
def test_a_typo_in_a_wide_table_hides_no_marker(model, form, row):
    clean = np.random.default_rng(0).normal(size=(240, 80))
    clean[:, :3] += 5 * np.eye(3)[GROUPS]
    dirty = clean.copy()
    dirty[row, 2] = 9999999
    with pytest.warns(EigencutWarning, match="extreme values in 'column [23]'"):
        found = explain(model, form(dirty))
    expected = explain(model, form(clean))
    np.testing.assert_allclose(found.profile, expected.profile, atol=0.1)
    assert [x[0] for x in found.clusters["keywords"]] == [x[0] for x in expected.clusters["keywords"]]


def test_a_cluster_of_extreme_values_keeps_them_and_dwarfs_no_other():
    description = described(np.r_[GROUPS, 3], income=np.r_[INCOMES, 3e8])
    np.testing.assert_allclose(description.profile()["income"].iloc[-2:], [3e8, INCOMES.mean()])
    assert description.traits_of(2)[0].how == "higher"


def test_long_tails_and_rare_flags_are_not_extreme(model):
    data = pd.DataFrame(np.random.default_rng(0).lognormal(0, 1.5, (240, 30))).assign(flag=np.eye(240)[0])
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(explain(model, data).profile.loc["all"], data.mean())


def test_the_summary_and_the_page_name_an_extreme_value(command, tmp_path):  # noqa: F811
    pd.DataFrame(X, columns=list("xyz")).assign(income=np.r_[3e8, INCOMES[1:]]).to_csv("in.csv", index=False)
    shown = command("cluster in.csv -k 3 --columns x,y,z -o out.csv --report r.html")
    for text in (shown.out, (tmp_path / "r.html").read_text("utf-8")):
        assert "1 extreme value (as far as 300,000,000)" in text


@pytest.mark.parametrize(("sign", "word"), [(1, "high"), (-1, "low")])
def test_a_cluster_near_the_average_is_not_named_with_those_far_from_it(sign, word):
    labels = np.repeat([0, 1, 2], [700, 200, 100])
    spend = np.random.default_rng(0).normal(
        np.array([300, 1100, 5000])[labels], [[100, 600, 3000][x] for x in labels]
    )
    names = described(labels, spend=sign * spend).names()
    assert (
        names[2] == f"{word} spend"
        and word not in names[1]
        and "spend" not in names[1].replace("medium spend", "")
    )


@pytest.mark.parametrize(("n", "k"), [(60, 3), (600, 3), (3000, 30)])
def test_words_that_are_there_by_chance_are_no_keywords(n, k):
    rng, codes = np.random.default_rng(0), np.arange(n) % k
    noise = [" ".join(f"w{x}x" for x in rng.zipf(1.3, 12)) for _ in codes]
    assert sum(map(len, Vocabulary(noise).keywords(codes, np.ones(n), np.zeros(k, int)))) <= k / 10
    texts = [f"{text}, topic{code}" for text, code in zip(noise, codes, strict=True)]
    found = Vocabulary(texts).keywords(codes, np.full(n, 50.0), np.zeros(k, int))
    assert [words[0] for words in found] == [f"topic{code}" for code in range(k)]
    assert sum(map(len, found)) <= 1.2 * k


def test_thousands_of_columns_of_noise_give_no_markers(model):
    assert explain(model, np.random.default_rng(0).normal(size=(240, 3000))).clusters["keywords"].sum() == []


def test_a_table_is_not_explained_by_the_results_that_were_added_to_it():
    model = SpectralClustering(3, outliers=0.02).fit(X)
    data = pd.DataFrame({"income": INCOMES, "rich": (GROUPS > 0) + 1}).assign(
        segment=model.labels_,
        as_text=pd.Categorical(model.labels_.astype(str)),
        score=model.outlier_scores_.round(4),
        **{f"level_{i}": level for i, level in enumerate(model.levels_.T)},
    )
    for level in (None, 0):
        assert list(explain(model, data, level=level).profile) == ["income", "rich"]


def test_cells_are_not_explained_by_any_earlier_clustering(model):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(X)
    cells.obs["income"] = INCOMES
    cluster_anndata(cells, 5, key_added="earlier", outliers=0.02)
    assert list(explain(model, cells).profile)[3:] == ["income"]
    assert list(as_dataset(cells).frame) == ["income"]  # What the command line describes.


def test_the_page_is_drawn_whatever_scikit_learn_is_set_to_return(tmp_path):
    wide = make_blobs(70, n_features=60, centers=2, random_state=0)[0]
    with sklearn.config_context(transform_output="pandas"):
        found = explain(SpectralClustering(2).fit(wide), wide)
        found.save(tmp_path / "report.html")
    with pytest.raises(InputError, match=r"Name it \.html"):
        found.save(tmp_path / "report.pdf")


def test_clusters_that_follow_pairs_are_not_called_unstable():
    X, corners = make_blobs(400, centers=[(0, 0), (0, 6), (9, 0), (9, 6)], random_state=0)
    pairs, sides = np.random.default_rng(0).choice(400, (80, 2), replace=False), corners % 2
    same = sides[pairs[:, 0]] == sides[pairs[:, 1]]
    model = SpectralClustering(2).fit(X, must_link=pairs[same], cannot_link=pairs[~same])
    assert explain(model, X)._account.fitted.stability.min() > 0.9


@pytest.mark.parametrize("start", [-180, 0])
@pytest.mark.parametrize("form", ["array", "lat lon", "lon lat"])
def test_longitudes_are_averaged_around_the_circle(form, start):
    centres = np.array([[-17, start], [40, 100]])
    places = np.repeat(centres, [200, 100], axis=0) + np.random.default_rng(0).normal(size=(300, 2))
    places[:, 1] = (places[:, 1] - start) % 360 + start
    data = places if form == "array" else pd.DataFrame(places, columns=["lat", "lon"])[form.split()]
    profile = explain(SpectralClustering(2, metric="haversine").fit(data), data).profile
    found = (profile if form == "array" else profile[["lat", "lon"]]).to_numpy()[:2]
    np.testing.assert_allclose((found - centres + 180) % 360 - 180, 0, atol=0.4)
