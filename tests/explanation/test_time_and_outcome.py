import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import make_blobs

from eigencut import EigencutWarning, InputError, SpectralClustering, TableEncoder, explain

X, GROUPS = make_blobs([300, 200, 100], centers=20 * np.eye(3), random_state=0)
RNG = np.random.default_rng(0)
DAYS = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.integers(730, size=600), "D"))
LEFT = RNG.random(600) < np.array([0.1, 0.5, 0.2])[GROUPS]


@pytest.fixture(scope="module")
def model():
    return SpectralClustering(3).fit(X)


def over_time(model, cells):
    return explain(model, pd.DataFrame({"When": cells}), time="when").over_time


@pytest.mark.parametrize(
    "cells",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.dt.strftime("%d/%m/%Y"),
        DAYS.dt.tz_localize("Asia/Tokyo"),
        DAYS.dt.to_period("M"),
    ],
)
def test_counts_are_those_of_pandas(model, cells):
    expected = pd.crosstab(DAYS.dt.to_period("M"), model.labels_)
    pd.testing.assert_frame_equal(over_time(model, cells), expected, check_names=False)


@pytest.mark.parametrize(("step", "code"), [("1min", "h"), ("1h", "D"), ("12h", "W-SUN"), ("6D", "Q-DEC")])
def test_the_period_suits_the_span(model, step, code):
    found = over_time(model, pd.date_range("2020-01-01", periods=600, freq=step))
    assert (found.index.freqstr, found.sum().tolist()) == (code, [300, 200, 100])


def test_empty_periods_are_kept_and_a_placeholder_sets_no_period(model):
    cells = DAYS.mask(DAYS.dt.month == 6, pd.Timestamp("2023-01-05"))
    cells[0], cells[1] = pd.Timestamp("1900-01-01"), pd.NaT
    with pytest.warns(EigencutWarning, match="1 row with no date"):
        found = over_time(model, cells)
    assert (len(found), found.loc["2023-06"].sum(), found.to_numpy().sum()) == (25, 0, 599)


def test_whole_numbers_name_their_own_periods(model):
    assert over_time(model, 2020 + GROUPS).to_dict("index")[2021] == {0: 0, 1: 200, 2: 0}


def test_rows_on_dask_are_all_counted(model, monkeypatch):
    monkeypatch.setattr("eigencut.explanation.subject._SAMPLE_VALUES", 100)
    rows = pytest.importorskip("dask.dataframe").from_pandas(DAYS.to_frame("When"), 3)
    assert explain(model, rows, time="When").over_time.equals(over_time(model, DAYS))


def test_only_a_real_change_is_a_trend(model):
    late = DAYS.mask(GROUPS == 2, DAYS.max() - (DAYS - DAYS.min()) / 8).dt.floor("D")
    found = [explain(model, x.to_frame("t"), time="t")._account.periods.trends() for x in (DAYS, late)]
    assert (found[0], found[1][2]) == (["", "", ""], "rising")


@pytest.mark.parametrize(
    "cells",
    [
        LEFT,
        1 * LEFT,
        np.where(LEFT, "Yes", "No"),
        np.where(LEFT, "left", "stayed"),
        np.where(LEFT, "x", None),
    ],
)
def test_the_outcome_is_the_rate_of_yes(model, cells):
    found = explain(model, pd.DataFrame({"churned": cells}), outcome="churned")
    rates = pd.Series(LEFT).groupby(model.labels_).mean()
    np.testing.assert_allclose(found.clusters["outcome"], rates)
    np.testing.assert_allclose(found.profile["churned"], [*rates, LEFT.mean()])
    wilson = binomtest(LEFT[GROUPS == 1].sum(), 200).proportion_ci(method="wilson")
    np.testing.assert_allclose(found._account.outcome.interval(1), wilson, atol=1e-4)


def test_an_outcome_of_numbers_is_averaged_without_its_gaps(model):
    spend = pd.Series(np.where(LEFT, np.nan, 10 * GROUPS + RNG.random(600)), name="spend")
    found = explain(model, spend, outcome="spend").clusters["outcome"]
    np.testing.assert_allclose(found, spend.groupby(model.labels_).mean())


def test_an_outcome_should_be_left_out_of_the_fit():
    table = pd.DataFrame(X, columns=list("abc")).assign(churned=LEFT.astype(int))
    with pytest.warns(EigencutWarning, match="was clustered on"):
        explain(SpectralClustering(3).fit(table), table, outcome="churned")
    model = SpectralClustering(3, encoder=TableEncoder(drop="churned")).fit(table)
    assert explain(model, table, outcome="churned").clusters["outcome"].idxmax() == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": "then"}, "`time`: there is no column 'then'"),
        ({"time": "plan"}, "must hold dates"),
        ({"time": "size"}, "must hold dates"),
        ({"outcome": "plan"}, "two values like yes and no, not a, b, c"),
        ({"outcome": ["plan"]}, "takes the name of a column"),
    ],
)
def test_mistakes_are_named(model, options, cause):
    with pytest.raises(InputError, match=cause):
        explain(model, pd.DataFrame({"plan": np.array([*"abc"])[GROUPS], "size": X[:, 0]}), **options)
