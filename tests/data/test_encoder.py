import numpy as np
import pandas as pd
import polars as pl
import pytest
from people import people
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigencut import EigencutWarning, InputError, SpectralClustering, TableEncoder, load
from eigencut.data.tables.dropped import stand_in

TABLE, GROUPS = people(300)


def noise(count, seed=1):
    return np.random.default_rng(seed).integers(count, size=len(TABLE))


@parametrize_with_checks([TableEncoder()])
def test_scikit_learn_s_conventions(estimator, check):
    check(estimator)


def test_it_says_what_it_did_to_each_column():
    amounts = np.random.default_rng(0).lognormal(0, 1.5, 300)
    summary = TableEncoder().fit(TABLE.assign(spend=amounts, region=noise(4), same=1)).summary_
    assert summary.index[summary.used].tolist() == ["age", "income", "balance", "city", "spend"]
    assert summary.treatment[["id", "age", "spend"]].tolist() == ["ids", "scaled", "logarithm, scaled"]
    assert summary.reason[["region", "same"]].tolist() == ["agrees with no other column", "always the same"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_features_have_names_and_come_as_frames(library):
    table = TABLE if library == "pandas" else pl.from_pandas(TABLE)
    features = TableEncoder().set_output(transform=library).fit_transform(table)
    assert list(features.columns) == ["age", "income", "balance", "city_köln", "city_oslo", "city_paris"]
    np.testing.assert_array_equal(features.to_numpy(), TableEncoder().fit(TABLE).transform(table))
    assert ari(GROUPS, make_pipeline(TableEncoder(), KMeans(3, random_state=0)).fit_predict(table)) == 1


@pytest.mark.parametrize("lone", [noise(3), noise(2) > 0, np.array(list("NESW"))[noise(4)]])
def test_a_lone_code_does_not_decide_even_under_two_names(lone):
    table = TABLE.drop(columns="city").assign(region=lone, office=[f"at {code}" for code in lone])
    assert ari(GROUPS, SpectralClustering(3).fit_predict(table)) == 1
    assert TableEncoder(keep="region").fit(table).summary_.used["region"]


def test_answers_that_agree_find_groups_that_the_numbers_barely_show():
    rng = np.random.default_rng(0)
    answers = {
        f"q{n}": np.array(list("abc"))[np.where(noise(8, n), GROUPS, noise(3, 9 + n))] for n in range(5)
    }
    table = pd.DataFrame(answers).assign(age=rng.normal(40 + 5 * GROUPS, 9), height=rng.normal(170, 9, 300))
    assert ari(GROUPS, SpectralClustering(3).fit_predict(table)) > 0.9


def test_rare_types_are_read_as_what_they_hold():
    plain = TABLE[["age", "city"]].assign(wait=GROUPS * 60.0 + noise(50))
    rare = plain.astype({"age": "Int16", "city": "category"}).assign(wait=pd.to_timedelta(plain.wait, "s"))
    for table in (rare, rare.convert_dtypes(dtype_backend="pyarrow"), pl.from_pandas(rare)):
        np.testing.assert_allclose(TableEncoder().fit_transform(table), TableEncoder().fit_transform(plain))


def test_a_wide_table_far_from_zero_keeps_its_differences():
    offsets = np.random.default_rng(0).normal(size=(50, 40))
    features = TableEncoder().fit_transform(pd.DataFrame(offsets + 3e9).add_prefix("t"))
    np.testing.assert_allclose(features - features[0], offsets - offsets[0], atol=1e-5)


def test_the_model_keeps_its_encoder(tmp_path):
    given = TableEncoder(drop="age", log="income")
    model = SpectralClustering(3, encoder=given).fit(TABLE)
    model.save(tmp_path / "m.npz")
    loaded, new = load(tmp_path / "m.npz"), TABLE.iloc[:9, ::-1].replace({"Oslo": "Lima"})
    assert not hasattr(given, "n_features_in_")
    assert loaded.encoder.get_params() == given.get_params() | {"drop": (stand_in("age"),)}
    assert loaded.encoder_.summary_.equals(model.encoder_.summary_.rename({"age": stand_in("age")}))
    with pytest.warns(EigencutWarning, match="lima"):
        assert loaded.predict(new).tolist() == model.labels_[:9].tolist()


def test_numbers_alone_are_taken_as_they_are_and_none_refuses_text():
    numbers = TABLE[["age", "income"]]
    model = SpectralClustering(3).fit(numbers)
    assert model.encoder_ is None
    assert np.array_equal(model.labels_, SpectralClustering(3).fit_predict(numbers.to_numpy()))
    with pytest.raises(InputError, match="Found the text"):
        SpectralClustering(3, encoder=None).fit(TABLE)


def test_a_surveys_answers_weigh_the_same_and_a_lone_one_is_left_out_only_among_few():
    rng, kinds = np.random.default_rng(0), np.arange(600) % 2
    answers = kinds[:, None] ^ (rng.random((600, 10)) < np.linspace(0.05, 0.25, 10))
    survey = (
        pd.DataFrame(np.where(answers, "yes", "no"))
        .add_prefix("q")
        .assign(region=rng.choice(["a", "b"], 600))
    )
    for table, n_used in ((survey, 11), (survey.iloc[:, [0, 1, 2, 10]], 3)):
        spans = np.ptp(TableEncoder().fit_transform(table), axis=0)
        assert np.allclose(spans, spans[0]) and len(spans) == 2 * n_used


def test_columns_taken_together_give_what_they_give_one_by_one(monkeypatch):
    rng, groups = np.random.default_rng(0), np.arange(90) % 3
    amounts = np.exp(2 * rng.normal(groups, size=(4, 90)))
    table = pd.DataFrame(dict(zip("abcd", amounts, strict=True))).astype({"a": "f4", "b": "f4", "c": "i4"})
    table = table.assign(plan=np.array(["free", "team", "firm"])[groups], paid=groups > 0)
    table.loc[::7, ["b", "plan"]], table.loc[::9, "d"] = None, -999
    for fill in ("auto", "median"):
        encoder = TableEncoder(missing=-999, fill=fill)
        features = encoder.fit_transform(table)
        assert np.array_equal(encoder.transform(table), features)
        with monkeypatch.context() as patch:
            patch.setattr("eigencut.data.tables.recipe._BLOCK_VALUES", 1)
            assert np.array_equal(encoder.transform(table), features)
    table.loc[4, "b"] = np.inf
    with pytest.raises(InputError, match="'inf' in row 4 of column 'b'"):
        encoder.transform(table)
