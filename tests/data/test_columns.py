import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from people import people
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA

from eigencut import EigencutWarning, InputError
from eigencut._core import progress
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.table import RawTable
from eigencut.io.dataset import read_dataset

TABLE = people()[0]
RNG = np.random.default_rng(0)


def prepared(frame, **options):
    with progress.recording() as journal:
        X, encoder = Recipe.fit_transform(RawTable(frame), ColumnOptions(**options))
    return X, encoder, " ".join(journal.choices)


def used(frame, **options):
    return [column.name for column in prepared(frame, **options)[1].columns]


def test_mixed_units_get_one_spread_and_every_decision_is_told():
    frame = TABLE.assign(
        serial=range(90), land="DE", postcode=RNG.integers(1000, 9999, 90), label=RNG.integers(0, 4, 90)
    ).assign(member=RNG.integers(0, 2, 90), joined="01/02/2024", code=[f"{i * 37:05}" for i in range(90)])
    frame.loc[5, "income"] = np.nan
    X, encoder, notes = prepared(frame)
    assert [column.name for column in encoder.columns] == ["age", "income", "balance", "city"]
    np.testing.assert_allclose(X[:, :3].std(axis=0), 1, rtol=0.01)
    assert all(name in notes for name in frame.columns)
    assert "Scaled age, income, balance" in notes
    assert "income (1), from similar rows" in notes
    X, _, notes = prepared(frame, fill="median")
    assert X[5, 1] == 0 and f"income (1 with {frame.income.median():,.0f})" in notes


@pytest.mark.parametrize(
    "frame",
    [
        load_digits(as_frame=True).data,
        load_iris(as_frame=True).data,
        pd.DataFrame(RNG.normal(size=(200, 96)) * np.r_[6, np.ones(95)]).add_prefix("e"),
        pd.DataFrame(PCA(30).fit_transform(load_digits().data)).add_prefix("pc"),
    ],
    ids=["pixels", "one stated unit", "embedding", "principal components"],
)
def test_columns_in_one_unit_are_left_alone(frame):
    X, encoder, _ = prepared(frame)
    np.testing.assert_allclose(X, frame.loc[:, frame.std() > 0], rtol=1e-6)
    assert len(encoder.columns) == (frame.std() > 0).sum()


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_an_array_in_mixed_units_is_treated_as_its_table(tmp_path, load):
    np.save(tmp_path / "x.npy", load().data)
    X = read_dataset(tmp_path / "x.npy").X
    np.testing.assert_allclose(X, prepared(load(as_frame=True).data)[0])
    assert X.std(axis=0).max() < 1.2


def test_a_first_column_of_serial_numbers_is_the_id():
    frame = (
        TABLE.drop(columns="name").rename(columns={"id": "customer"}).assign(customer=range(1000, 1630, 7))
    )
    assert prepared(frame)[1].id == "customer"
    assert used(frame, keep=("customer",))[0] == "customer"


@pytest.mark.parametrize(
    "numbers",
    [
        100_001 + np.arange(300),
        5_000 + 7 * np.arange(300),
        np.r_[1000:1150, 90_000:90_150],
        np.random.default_rng(0).choice(1500, 300, replace=False),
        np.r_[1:286, 1:11, [np.nan] * 5],
    ],
    ids=["in a run", "in steps", "two runs", "a sample", "repeats and blanks"],
)
def test_serial_numbers_are_left_out_in_any_order_and_place(numbers):
    frame = people(300)[0].assign(account=np.random.default_rng(1).permutation(numbers))
    assert prepared(frame)[1].reasons["account"] == "serial numbers"
    assert "account" in used(frame, keep=("account",))


def test_random_ids_are_left_out_and_whole_measurements_are_not():
    rng, frame = np.random.default_rng(0), people(300)[0]
    accounts = rng.integers(10**7, 10**8, 300)
    np.testing.assert_array_equal(prepared(frame.assign(account=accounts))[0], prepared(frame)[0])
    assert "account" in used(frame.assign(account=accounts), keep=("account",))
    with pytest.warns(EigencutWarning, match="account as a measurement"):  # These follow the age.
        assert "account" in used(frame.sort_values("age").assign(account=np.sort(accounts)))
    amounts = {f"amount{power}": rng.normal(8, 1, 300) * 4**power // 1 for power in range(2, 12)}
    assert set(amounts) <= set(used(frame.assign(**amounts)))


def test_one_wild_value_does_not_flatten_its_column():
    frame = people(900)[0]
    frame.loc[0, "age"] = 10**9
    assert prepared(frame)[0][1:, 0].std() > 0.7


def test_options_choose_the_columns():
    assert used(TABLE, columns=("AGE,5",)) == ["age", "balance"]
    assert used(TABLE, columns=("name,age",)) == ["age"]
    assert used(TABLE, drop=("inc*",)) == ["age", "balance", "city"]
    assert used(TABLE, keep=("city",)) == ["age", "income", "balance", "city"]
    assert prepared(TABLE, categories=("age",))[0].shape[1] == 5 + TABLE.age.nunique()
    np.testing.assert_array_equal(prepared(TABLE, scale=False)[0][:, 0], TABLE.age)
    with pytest.raises(InputError, match=r"`drop`: there is no column 'agee'. The columns are id, name, age"):
        used(TABLE, drop=("agee",))


def test_options_for_missing_values():
    frame = pd.DataFrame({"a": [1, -999, 2, 9], "b": ["1", "2", "refused", "6"]})
    options = {"missing": ("-999", "Refused"), "scale": False}
    assert prepared(frame, **options)[0][[1, 2], [0, 1]].tolist() == [2, 2]
    assert prepared(frame, fill="mean", **options)[0][[1, 2], [0, 1]].tolist() == [4, 3]
    with pytest.raises(InputError, match="Row 1 has no value in column 'a'"):
        prepared(frame, fill="refuse", **options)


def test_a_table_of_answers_is_clustered_by_its_categories():
    frame = pd.DataFrame({"colour": ["red", "Red ", "blue", "blue"], "size": ["S", "S", "S", "L"]})
    X = prepared(frame)[0]
    np.testing.assert_allclose(np.sum((X - X[0]) ** 2, axis=1), [0, 0, 1, 2])


def test_new_rows_are_treated_as_the_fitted_ones():
    frame = TABLE.assign(joined=pd.date_range("2024-01-01", periods=90).strftime("%d/%m/%Y"))
    X, encoder, _ = prepared(frame, keep=("city", "joined"))
    new = frame.iloc[:4, ::-1].rename(columns=str.upper).drop(columns="NAME").assign(other=1)
    np.testing.assert_array_equal(encoder(new), X[:4])
    np.testing.assert_array_equal(encoder(frame.to_numpy()[:4]), X[:4])
    with pytest.warns(EigencutWarning, match="has not seen.*'rome'"):
        assert not encoder(new.assign(CITY="Rome"))[:, 3:6].any()
    with pytest.raises(InputError, match="needs the column 'income'"):
        encoder(frame.drop(columns="income"))
    with pytest.raises(InputError, match="'old' in row 0 of column 'age'"):
        encoder(frame.assign(age="old"))


def test_an_array_is_memory_mapped(tmp_path):
    images = RNG.integers(0, 256, (50, 6, 6), np.uint8)
    np.save(tmp_path / "x.npy", images)
    X = read_dataset(tmp_path / "x.npy").X
    assert isinstance(X, np.memmap)
    np.testing.assert_array_equal(X, images.reshape(50, 36))


@pytest.mark.parametrize(
    "array", [np.array([{}, {}]), np.array([["a"]]), np.zeros((0, 3)), np.ones((2, 2)) * 1j]
)
def test_an_array_without_numbers_is_refused(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=r"x\.npy: The array"):
        read_dataset(tmp_path / "x.npy")


def test_sparse_matrices_are_read_and_checked(tmp_path):
    matrix = sp.random_array((20, 30), density=0.2, format="csr", random_state=0)
    sp.save_npz(tmp_path / "x.npz", matrix)
    assert (matrix != read_dataset(tmp_path / "x.npz").X).nnz == 0
    matrix.indices[3] = 10**6
    sp.save_npz(tmp_path / "x.npz", matrix)
    with pytest.raises(InputError, match="damaged"):
        read_dataset(tmp_path / "x.npz")
