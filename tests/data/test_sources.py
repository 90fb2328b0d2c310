import sys

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from small_samples import small_samples  # noqa: F401

from eigencut import InputError, SpectralClustering
from eigencut._core import parts
from eigencut.data.sources import Source, as_source, open_table, portable_source
from eigencut.io.tables.parquet_rows import parquet_source

X, Y = make_blobs(20_000, 3, centers=10 * np.eye(3), random_state=0)


def mapped(folder, array, mode="r"):
    np.save(folder / "rows.npy", array)
    return np.load(folder / "rows.npy", mmap_mode=mode)


@given(st.sets(st.integers(0, len(X) - 1), min_size=1))
def test_take_and_count_match_numpy(rows):
    rows = np.array(sorted(rows))
    assert np.array_equal(as_source(X).take(rows), X[rows])
    assert np.array_equal(parts.count(rows % 7, 7), np.bincount(rows % 7, minlength=7))
    assert np.array_equal(parts.look_up(X, rows), X[rows])


@pytest.mark.parametrize("method", ["auto", "ongr", "lll"])
def test_a_mapped_file_gives_what_the_array_does(method, tmp_path):
    model = SpectralClustering(3, method=method, n_landmarks=100)
    labels = model.fit(X).labels_
    file = mapped(tmp_path, X)
    assert np.array_equal(model.fit(file).labels_, labels)
    assert ("from disk" in str(model.report_)) == (method != "lll")
    assert np.array_equal(model.predict(file), model.predict(X))


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[::-2, 1:], lambda x: x[::-1], lambda x: x.T])
@pytest.mark.parametrize("order", ["C", "F"])
def test_views_of_a_mapped_file(view, order, tmp_path):
    file = view(mapped(tmp_path, np.asarray(X, order=order)))
    for source in (open_table(file), portable_source(file)):
        assert np.array_equal(source.take(np.arange(len(file))), view(X))


@pytest.mark.parametrize("mode", ["c", "r+"])
def test_changes_to_a_mapped_array_survive(mode, tmp_path):
    file = mapped(tmp_path, X, mode)
    file[:, 0] += 100
    SpectralClustering(3).fit(file)
    assert np.array_equal(file[:, 0], X[:, 0] + 100)


@pytest.mark.skipif(sys.platform != "linux", reason="Resident pages are counted as Linux does.")
def test_pages_that_were_read_are_released(tmp_path):
    source = open_table(mapped(tmp_path, np.ones((200_000, 128), np.float32)))
    source.map_rows(lambda rows: rows.sum(axis=1), np.empty(0))
    resident = sum(x.rss for x in psutil.Process().memory_maps() if x.path.endswith("rows.npy"))
    assert resident < 20e6


def test_a_missing_value_is_named_by_its_row_in_the_file(tmp_path):
    damaged = X.copy()
    damaged[17_123, 2] = np.nan
    with pytest.raises(InputError, match="row 17123, column 2"):
        SpectralClustering(3).fit(mapped(tmp_path, damaged))


@pytest.mark.parametrize("group_rows", [700, 20_000])
@pytest.mark.parametrize("list_type", [pa.list_(pa.float64()), pa.list_(pa.float64(), 2)])
def test_parquet_gives_what_the_array_does(group_rows, list_type, tmp_path):
    table = pa.table({"id": Y.astype(str), "a": X[:, 0], "rest": pa.array(list(X[:, 1:]), list_type)})
    pq.write_table(table, tmp_path / "rows.parquet", group_rows)
    source = parquet_source(tmp_path / "rows.parquet", ["a", "rest"])
    assert isinstance(source, Source)
    assert source.names == ["a", "rest[0]", "rest[1]"]
    model = SpectralClustering(3).fit(source)
    assert np.array_equal(model.labels_, SpectralClustering(3).fit(X).labels_)
    assert np.array_equal(model.predict(source), model.labels_)


def test_a_folder_of_parquet_files_keeps_its_order(tmp_path):
    for number, rows in enumerate([X[:100], X[:0], X[100:250]]):
        pq.write_table(pa.table(list(rows.T), names=list("abc")), tmp_path / f"{number}.parquet")
    assert np.array_equal(parquet_source(tmp_path).whole("This"), X[:250])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["a", "b", "c"], "'x' holds string"),
        ([[1.0, 2.0], [1.0, 2.0], [3.0]], "2 values in row 1 and 1"),
        ([1, None, 3], "missing value .* row 1, column 'x'"),
    ],
)
def test_parquet_columns_that_cannot_be_used(column, message, tmp_path):
    pq.write_table(pa.table({"x": column}), tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=message):
        SpectralClustering(2).fit(parquet_source(tmp_path / "rows.parquet"))
