import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from people import people
from scipy.stats import mannwhitneyu
from sklearn.datasets import make_blobs

from eigencut import InputError, MultiViewSpectralClustering, SpectralClustering, explain, load
from eigencut.explanation.groups import Groups
from eigencut.explanation.keywords import Vocabulary
from eigencut.explanation.measures import Grouping, Measure, Numbers
from eigencut.explanation.numerals import average, percent

X, GROUPS = make_blobs([120, 80, 40], centers=[[0, 0, 0], [12, 0, 0], [12, 30, 0]], random_state=0)


@pytest.fixture(scope="module")
def model():
    return SpectralClustering(3).fit(X)


def test_the_profile_is_what_pandas_gives(model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "spend": np.where(rng.random(240) < 0.3, np.nan, rng.lognormal(GROUPS)),
            7: pd.array(np.where(GROUPS == 2, None, GROUPS), "Int64"),
            "plan": np.where(rng.random(240) < 0.8, np.array(["Basic", "Pro", "Max"])[GROUPS], None),
            "since": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(100 * GROUPS + rng.integers(9, size=240), "D"),
            "left": rng.random(240) < GROUPS / 3,
            "remark": [f"remark {row}" for row in range(240)],
            "tags": [[row] for row in range(240)],
        }
    ).set_axis([f"c{row}" for row in range(240)])
    explanation, grouped = explain(model, data), data.groupby(model.labels_)
    profile, clusters = explanation.profile, explanation.clusters
    assert (list(profile.index), list(profile)) == ([0, 1, 2, "all"], ["spend", 7, "plan", "since", "left"])
    for name in ("spend", 7, "left"):
        means = np.r_[grouped[name].mean().to_numpy(float, na_value=np.nan), data[name].mean()]
        np.testing.assert_allclose(profile[name], means)
    assert profile["plan"].tolist() == ["Basic", "Pro", "Max", "Basic"]
    assert (abs(profile["since"].to_numpy()[:3] - grouped["since"].mean()) <= pd.Timedelta("1s")).all()
    assert clusters["size"].tolist() == [120, 80, 40]
    np.testing.assert_allclose(clusters["share"], [1 / 2, 1 / 3, 1 / 6])
    assert clusters["nearest"].tolist() == [[1, 2], [0, 2], [1, 0]]
    for label, rows in grouped.indices.items():
        central = rows[np.argsort(np.square(X[rows] - X[rows].mean(axis=0)).sum(axis=1))[:5]]
        assert clusters["rows"][label] == central.tolist()
        assert clusters["examples"][label] == data.index[central].tolist()


def test_the_effect_is_cliff_s_delta():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=200)
    values = np.where(rng.random(200) < 0.2, np.nan, rng.poisson(1 + codes))
    found = Numbers("x", "number", values).compare(Grouping(codes, 3, None, np.arange(200), np.ones(200)))
    for group in range(3):
        inside, rest = (values[side & np.isfinite(values)] for side in (codes == group, codes != group))
        wins = mannwhitneyu(inside, rest).statistic / len(inside) / len(rest)
        assert found.effects[group, 0] == pytest.approx(2 * wins - 1)


def test_names_say_what_is_so_and_noise_is_no_trait(model):
    rng = np.random.default_rng(0)
    long_tail = 50 + rng.lognormal(5, 3, 240)
    spend = np.choose(GROUPS, [rng.uniform(10, 20, 240), rng.uniform(30, 40, 240), long_tail])
    data = pd.DataFrame({"spend": spend, "noise": rng.normal(size=240), "coin": rng.choice(["a", "b"], 240)})
    assert explain(model, data).clusters["name"].tolist() == ["low spend", "medium spend", "high spend"]
    assert explain(model, data[["noise"]]).clusters["name"].tolist() == [f"cluster {x}" for x in range(3)]


def test_a_cluster_a_little_above_the_middle_is_medium(model):
    data = pd.DataFrame({"age": np.array([26, 44, 68])[GROUPS] + X[:, 2]})
    assert explain(model, data).clusters["name"].tolist() == ["low age", "medium age", "high age"]


def test_clusters_that_read_alike_get_figures():
    data = pd.DataFrame({"age": np.repeat(np.arange(10, 90, 10), 20) + np.tile(np.linspace(-1, 1, 20), 8)})
    explanation = explain(SpectralClustering(8).fit(data), data)
    names, means = explanation.clusters["name"], explanation.profile["age"]
    assert names.is_unique
    figures = names.str.extract(r"age ≈ (.*)")[0].dropna().astype(float)
    assert len(figures) >= 6
    np.testing.assert_allclose(figures, means.loc[figures.index], atol=0.05)


def test_keywords_are_words_and_phrases_of_the_texts(model):
    forms = [
        ["The top-up isn't there, please help", "please top up my card", "Top up failed"],
        ["Please, my card is not working", "it is not working at all", "Visual Studio, again"],
        ["无法退款", "退款 please", None],
    ]
    texts = pd.Series([forms[group][row % 3] for row, group in enumerate(GROUPS)])
    clusters = explain(model, texts.to_frame("Subject"), text="subject").clusters
    assert [words[0] for words in clusters["keywords"]] == ["top up", "not working", "退款"]
    assert "visual studio" in clusters["keywords"][1]
    assert not {"please", "the", "isn't", "card working", "studio"} & set(clusters["keywords"].sum())
    assert clusters["examples"][0] == texts[clusters["rows"][0]].tolist()
    assert explain(model, texts.fillna("").tolist()).clusters["name"].equals(clusters["name"])
    assert (
        explain(model, pd.DataFrame({"t": np.array(["", "12", "3.50"])[GROUPS]}), "t")
        .clusters["keywords"]
        .sum()
        == []
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csc_matrix, pd.DataFrame])
def test_wide_data_has_markers(model, form):
    rates = np.full((240, 100), 0.3)
    rates[np.arange(240), 10 * GROUPS + 5] = 8
    counts = np.random.default_rng(0).poisson(rates).astype(float)
    counts[::7, 5] = np.nan
    explanation = explain(model, form(counts))
    first = 5 if form is pd.DataFrame else 6  # A frame's columns keep their labels. An array's count from 1.
    assert [words[0] for words in explanation.clusters["keywords"]] == [
        f"column {first + x}" for x in (0, 10, 20)
    ]
    np.testing.assert_allclose(explanation.profile[:3], pd.DataFrame(counts).groupby(model.labels_).mean())


def test_cells_are_described_by_their_genes(model):
    anndata = pytest.importorskip("anndata")
    depths = np.array([1, 1, 10])[GROUPS, None]  # Deeper cells have more of every gene, which marks nothing.
    counts = np.random.default_rng(0).poisson(depths * np.where(np.arange(80) == GROUPS[:, None], 20, 3))
    cells = anndata.AnnData(sp.csr_matrix(counts))
    cells.var_names = [f"gene{number}" for number in range(80)]
    cells.obs["donor"] = pd.Categorical(np.array(["1", "2", "3"])[GROUPS])
    explanation = explain(model, cells)
    assert explanation.clusters["keywords"][2] == ["gene2"]
    np.testing.assert_allclose(explanation.profile["gene2"][2], counts[GROUPS == 2, 2].mean())
    assert explanation.profile["donor"].tolist() == ["1", "2", "3", "1"]


def test_a_network_has_hubs_and_links():
    weights = np.kron(np.eye(3), np.ones((6, 6))) - np.eye(18)
    weights[2, :6] *= 3
    weights[0, 6], weights[7, 12] = 0.5, 0.25
    weights = np.maximum(weights, weights.T)
    model = SpectralClustering(3, affinity="precomputed").fit(weights)
    a, b, c = model.labels_[[0, 6, 12]]
    for data in (weights, pd.DataFrame(index=list("abcdefghijklmnopqr"))):
        explanation = explain(model, data)
        assert explanation.links.loc[a, [a, b, c]].tolist() == [25, 0.5, 0]
        assert explanation.clusters["nearest"][[a, b]].tolist() == [[b], [a, c]]
        assert explanation.clusters["rows"][a][0] == 2
    assert explanation.clusters["name"][a] == "around c and a"


@pytest.mark.parametrize("library", ["networkx", "igraph"])
def test_a_graph_object_is_described_by_its_nodes_and_their_attributes(library):
    graph = pytest.importorskip("networkx").karate_club_graph()
    clubs = pd.Series(dict(graph.nodes(data="club")))
    if library == "igraph":
        graph = pytest.importorskip("igraph").Graph.from_networkx(graph)
    model = SpectralClustering(2).fit(graph)
    explanation = explain(model, graph)
    assert sorted(nodes[0] for nodes in explanation.clusters["examples"]) == [0, 33]
    assert (
        explanation.profile["club"][:2].tolist()
        == clubs.groupby(model.labels_).agg(lambda x: x.mode()[0]).tolist()
    )
    assert np.triu(explanation.links).sum() == 231  # The club's total weight.


def test_other_tables_read_as_pandas_ones(model):
    columns = {"x": X[:, 0], "plan": np.array(["Basic", "Pro", "Max"])[GROUPS].tolist()}
    found = explain(model, pytest.importorskip("polars").DataFrame(columns))
    assert found.profile.equals(explain(model, pd.DataFrame(columns)).profile)
    assert found.profile.equals(explain(model, pd.DataFrame(columns).to_records(index=False)).profile)


def test_outliers_come_last_at_any_level_and_count_in_no_cluster():
    rows = np.r_[X, [[90, 90, 90], [-400, 0, 400]]]
    model = SpectralClustering(3, outliers="auto").fit(rows)
    for level in (None, 0):
        labels = model.labels_ if level is None else np.where(model.labels_ < 0, -1, model.levels_[:, 0])
        explanation = explain(model, rows, level=level)
        clusters = explanation.clusters
        assert (clusters.index[-1], clusters["name"][-1], clusters["rows"][-1][:2]) == (
            -1,
            "outliers",
            [241, 240],
        )
        assert clusters["size"].to_dict() == pd.Series(labels).value_counts().to_dict()
        assert -1 not in clusters["nearest"].sum()
        np.testing.assert_allclose(
            explanation.profile[:-1], pd.DataFrame(rows).groupby(labels).mean().loc[clusters.index]
        )


def test_keywords_of_a_part_set_it_apart_from_its_siblings():
    texts = ["card, cancelled", "card, cancel", "card, lost", "card, lost", "loan rate", "loan rate"] * 20
    vocabulary, codes = Vocabulary(texts), np.tile([0, 0, 1, 1, 2, 2], 20)
    alone, nested = (vocabulary.keywords(codes, np.ones(120), np.array(x)) for x in ([0, 0, 0], [0, 0, 1]))
    assert alone[2][0] == nested[2][0] == "loan rate"
    assert len([words for words in alone[0] if "cancel" in words]) == 1
    assert "card" in alone[0] and "card" not in nested[0]


def test_a_saved_model_and_several_views_are_explained(model, tmp_path):
    model.save(tmp_path / "model.npz")
    assert explain(load(tmp_path / "model.npz"), X).clusters.equals(explain(model, X).clusters)
    table = people()[0]
    views = [table[["age", "balance"]], table[["age", "income"]]]
    several = MultiViewSpectralClustering(3).fit(views)
    profile = explain(several, [views[0], views[1].assign(plan="Basic")]).profile
    assert list(profile) == ["age (view 1)", "balance", "age (view 2)", "income", "plan"]
    np.testing.assert_allclose(profile["income"][:3], table.groupby(several.labels_).income.mean())


@pytest.mark.parametrize("method", ["auto", "lsc"])
def test_rows_on_dask_are_judged_by_a_sample(method, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("eigencut.explanation.subject._SAMPLE_ROWS", 100)
    table = pd.DataFrame(X, columns=list("xyz"))
    rows = dd.from_pandas(table.assign(words=np.array(["red", "green", "blue"])[GROUPS]), 3)
    model = SpectralClustering(3, method=method).fit(rows[list("xyz")])
    explanation = explain(model, rows, text="words")
    assert explanation.clusters["name"].tolist() == ["red", "green", "blue"]
    assert explanation.clusters["examples"][2] == ["blue"] * 5
    expected = np.r_[table.groupby(GROUPS).mean(), [table.mean()]]
    np.testing.assert_allclose(explanation.profile, expected, atol=0.6)
    np.testing.assert_allclose(explain(model, rows[list("xyz")].values).profile, expected, atol=0.6)


def test_a_sample_keeps_small_groups_and_weighs_up_to_the_whole():
    groups = Groups.of(np.repeat([0, 2, -1], [50_000, 3, 400]))
    rows, weights = groups.sample(500)
    assert groups.labels.tolist() == [0, 2, -1]
    assert len(rows) < 700
    np.testing.assert_allclose(np.bincount(groups.codes[rows], weights), [50_000, 3, 400])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: explain(SpectralClustering(), X), "fitted"),
        (lambda model: explain(model, X[:9]), "has 9 rows, and the model was fitted on 240"),
        (lambda model: explain(model, "table.csv"), "not str"),
        (lambda model: explain(model, X, text="title"), "no named columns"),
        (lambda model: explain(model, pd.DataFrame({"a": GROUPS}), text="title"), "The columns are a"),
        (lambda model: explain(model, X, level=9), "level"),
        (lambda model: explain(model, X).save("no/folder/page.html"), "does not exist"),
    ],
)
def test_mistakes_are_named(model, call, cause):
    with pytest.raises(InputError, match=cause):
        call(model)


def test_rounding_keeps_figures_true():
    shares = [0, 1e-5, 0.004, 0.0099, 0.5, 0.9999, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "0.4%", "1%", "50%", ">99%", "100%"]
    cases = [(1234.5, 500), (0.012345, 1), (2008.031, 0.8), (1_700_001_000.2, 800), (3, 1), (np.nan, 1)]
    shown = [average(Measure("x", "number"), *case) for case in cases]
    assert shown == ["1,234", "0.0123", "2008.03", "1,700,001,000", "3", "–"]
