import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

from eigencut import TableEncoder

spellings = pytest.mark.parametrize("spelt", [np.array(list("abcdefghijkl")).take, np.array])


def segments(n=900, gap=4):
    rng, y = np.random.default_rng(0), np.arange(n) % 3
    return pd.DataFrame(rng.normal(size=(n, 3)) + gap * np.eye(3)[y]).add_prefix("m"), y, rng


def tied(rng, codes, share):
    return np.where(rng.random(len(codes)) < share, codes, rng.integers(codes.max() + 1, size=len(codes)))


def weight(table, name):
    return float(TableEncoder().fit(table).summary_.treatment[name].split()[-1])


@spellings
@pytest.mark.parametrize(("gap", "typos"), [(4, 0), (4, 0.04), (0, 0)])
def test_nested_columns_do_not_vouch_for_each_other(spelt, gap, typos):
    table, y, rng = segments(gap=gap)
    city = rng.integers(12, size=len(y))
    place = {"city": city, "country": city // 2, "currency": city // 6, "language": city // 2 % 2}
    table = table.assign(**{name: spelt(tied(rng, codes, 1 - typos)) for name, codes in place.items()})
    assert not TableEncoder().fit(table).summary_.used[list(place)].any()


def test_nested_columns_are_left_out_of_a_survey():
    _, y, rng = segments()
    city = rng.integers(8, size=len(y))
    survey = pd.DataFrame({f"q{n}": tied(rng, y, 0.8) for n in range(12)}).assign(city=city, land=city // 2)
    used = TableEncoder().fit(survey.map("answer {}".format)).summary_.used
    assert used.tolist() == [True] * 12 + [False] * 2


def test_copies_share_one_column_s_weight():
    table, y, rng = segments()
    table["plan"] = tied(rng, y, 0.5)
    copies = table.assign(tier=table.plan, offer=2 - table.plan, level=table.plan + 1)
    assert weight(copies, "plan") == pytest.approx(weight(table, "plan") / 2, abs=0.01)


@spellings
@pytest.mark.parametrize(("n", "share"), [(300, 0.5), (900, 0.8), (12_000, 0.5)])
def test_neighbours_reach_across_a_loosely_tied_category(spelt, n, share):
    table, y, rng = segments(n)
    plan = tied(rng, y, share)
    X = TableEncoder().fit_transform(table.assign(plan=spelt(plan)))
    nearest, astray = NearestNeighbors(n_neighbors=10).fit(X).kneighbors()[1], plan != y
    assert X.shape[1] > 3 and np.mean(plan[nearest[astray]] != plan[astray, None]) > 0.3


def test_a_category_that_is_the_groups_keeps_its_weight():
    table, y, _ = segments(gap=2)
    assert weight(table.assign(kind=y), "kind") > 1
