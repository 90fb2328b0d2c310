import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from eigencut import InputError, SpectralClustering, TableEncoder, explain
from eigencut.data.adapters import as_dataset
from eigencut.data.tables.frames import as_pandas
from eigencut.io.dataset import read_dataset

GROUPS = np.arange(90) % 3
POINTS = np.random.default_rng(0).normal(12 * np.eye(3)[GROUPS])
NUMBERS = pd.DataFrame(POINTS, columns=list("abc"))
PLANS = np.array(["free", "team", "firm"])[GROUPS]
COLUMNS = {
    "rising ids": pa.array(7 + 3 * np.arange(90)),
    "whole with gaps": pa.array(GROUPS * 50 + np.arange(90) % 7, mask=np.arange(90) == 4),
    "fractions with gaps": pa.array(POINTS[:, 0], pa.float32(), mask=np.arange(90) == 4),
    "decimals": pa.array(POINTS[:, 0]).cast(pa.decimal128(9, 2)),
    "flags with gaps": pa.array(GROUPS > 0, mask=np.arange(90) == 4),
    "text": pa.array(PLANS, pa.large_string()),
    "numbers as text": pa.array([f"${x:.2f}" for x in abs(POINTS[:, 0])]),
    "lists as text": pa.array([str(row) for row in np.tile(POINTS, 6).tolist()]),
    "lists": pa.array(POINTS.tolist(), pa.list_(pa.float64(), 3)),
    "categories of digits": pa.array((100 + GROUPS).astype(str)).dictionary_encode(),
    "days": pa.array(GROUPS.astype("i4") * 400).cast(pa.date32()),
    "moments": pa.array(GROUPS * 10**7, pa.timestamp("s", "UTC")),
    "durations": pa.array(GROUPS * 600 + np.arange(90), pa.duration("s")),
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("keep", [None, "x"])
def test_arrow_s_types_give_what_numpy_s_do(name, keep):
    table = pa.table({"x": COLUMNS[name], **NUMBERS})
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    expected = TableEncoder(keep=keep).fit_transform(table.to_pandas())
    np.testing.assert_allclose(TableEncoder(keep=keep).fit_transform(frame), expected)
    assert all(isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes)


def test_long_ids_with_a_gap_stay_exact():
    frame = pd.DataFrame({"id": pd.array([2**60 + 1, None], "int64[pyarrow]")})
    assert as_pandas(frame)["id"].tolist() == [2**60 + 1, pd.NA]


@pytest.mark.parametrize(
    "convert",
    [
        pa.RecordBatch.from_pandas,
        lambda frame: pa.Table.from_pandas(frame).to_reader(),
        lambda frame: frame.to_records(index=False),
    ],
)
def test_every_kind_of_table_is_matched_by_name(convert):
    model = SpectralClustering(3, encoder=TableEncoder()).fit(convert(NUMBERS))
    np.testing.assert_array_equal(model.predict(convert(NUMBERS[list("cba")])), model.labels_)
    with pytest.raises(InputError, match="order"):
        SpectralClustering(3).fit(convert(NUMBERS)).predict(convert(NUMBERS[list("cba")]))


@pytest.mark.parametrize(
    "texts",
    [
        pa.array(PLANS),
        pa.chunked_array([PLANS[:9], PLANS[9:]]),
        pa.array(PLANS).dictionary_encode(),
        pa.array(PLANS, mask=np.arange(90) == 0),
        pd.array(PLANS, "string"),
        pd.Series(PLANS, dtype=pd.ArrowDtype(pa.string())),
    ],
)
def test_a_column_taken_out_of_a_table_gives_keywords(texts):
    names = explain(SpectralClustering(3).fit(POINTS), texts).clusters["name"]
    assert sorted(names) == ["firm", "free", "team"]


def test_a_column_of_embeddings_taken_out_of_a_table():
    wide = np.tile(POINTS, 6)
    np.testing.assert_array_equal(as_dataset(pa.chunked_array([wide.tolist()])).X, wide)


@pytest.mark.parametrize("library", ["pandas", "polars", "enum", "arrow", "dask", "parquet"])
def test_categories_of_digits_stay_categories(tmp_path, library):
    shops = (100 + 7 * GROUPS + np.arange(90) % 7).astype(str)
    frame = NUMBERS.assign(shop=pd.Categorical(shops))
    frame.to_parquet(tmp_path / "t.parquet")
    data = {
        "pandas": frame,
        "polars": pl.from_pandas(frame),
        "enum": pl.from_pandas(NUMBERS).with_columns(shop=pl.Series(shops, dtype=pl.Enum(np.unique(shops)))),
        "arrow": pa.Table.from_pandas(frame),
        "dask": dd.from_pandas(NUMBERS.assign(shop=shops), 9).astype({"shop": "category"}),
        "parquet": read_dataset(tmp_path / "t.parquet"),
    }[library]
    assert as_dataset(data).encoder.columns[-1].categories == tuple(np.unique(shops))


@pytest.mark.parametrize(
    ("mark", "name"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")],
)
def test_a_table_with_a_log_of_its_files_is_refused_by_name(tmp_path, mark, name):
    root = tmp_path / "lake" / "rows"
    for path in (root / mark, part := root / "year=2024" / "part-0.parquet"):
        path.parent.mkdir(parents=True)
        path.touch()
    NUMBERS.to_parquet(part)
    for folder in (root, root.parent, part.parent):
        for stream in (False, True):
            with pytest.raises(InputError, match=name):
                read_dataset(folder, stream=stream)
    assert read_dataset(part).X.shape == (90, 3)
