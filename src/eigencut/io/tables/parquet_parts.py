"""A Parquet file, or a folder of them, as the one table that its writer had."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from eigencut._core import progress
from eigencut._core.errors import InputError, import_extra
from eigencut.data.tables.values import listed

#: In the metadata of a field that pandas saved as its index.
INDEX = {b"index": b"yes"}
# What marks a folder whose log, and not its listing, says which files and rows belong to the table.
_LOGGED = {
    "_delta_log": "a Delta Lake",
    "metadata/*.metadata.json": "an Iceberg",
    ".hoodie": "a Hudi",
    "snapshot/snapshot-*": "a Paimon",
}
_BUFFER, _BATCH_VALUES = 2**20, 2**22
_SAMPLED_GROUPS, _DECODED_VALUES = (
    16,
    2**26,
)  # A sample reads that many row groups, or more if they are small.


@dataclass(frozen=True)
class RowGroup:
    file: str
    number: int
    first: int  # Its first row's place in the file.
    size: int
    keys: dict[str, str | None]  # From folders named like year=2024.
    ranges: dict[str, tuple[int, int]]  # The start and step of a named index that pandas did not write out.


@dataclass(frozen=True)
class Parquet:
    groups: list[RowGroup]  # Those that have rows.
    schema: Any
    width: int  # With lists spread out.

    @property
    def n_rows(self) -> int:
        return sum(group.size for group in self.groups)

    def fields(self, names: Sequence[str] | None) -> Any:
        import pyarrow as pa

        if absent := [name for name in names or () if name not in self.schema.names]:
            raise InputError(f"There is no column {absent[0]!r}.")
        return self.schema if names is None else pa.schema(map(self.schema.field, names))

    def read(self, names: Sequence[str] | None = None) -> Any:
        """Every row, as a pyarrow.Table."""
        import pyarrow as pa

        schema, runs = self.fields(names), groupby(self.groups, lambda group: group.file)
        return pa.Table.from_batches([x for _, run in runs for x in batches(list(run), schema, 2**20)])

    def take(self, rows: np.ndarray) -> Any:
        """Some rows, given in rising order. Only a batch is held beside them."""
        import pyarrow as pa

        taken, end = [], 0
        for group in self.groups:
            first, end = end, end + group.size
            last = np.searchsorted(rows, end)
            if np.searchsorted(rows, first) == last:
                continue
            for batch in batches([group], self.schema, max(1, _BATCH_VALUES // self.width)):
                start, stop = np.searchsorted(rows, [first, first + len(batch)])
                taken.append(batch.take(rows[start:stop] - first))
                first += len(batch)
                if stop == last:
                    break
        return pa.Table.from_batches(taken, self.schema)

    def sample(self, n_rows: int) -> Any:
        """Rows from all over the table, which may be sorted."""
        sizes = np.array([group.size for group in self.groups])
        count = max(_SAMPLED_GROUPS, int(max(n_rows, _DECODED_VALUES / self.width) / sizes.mean()))
        chosen = np.unique(np.linspace(0, len(sizes) - 1, min(count, len(sizes))).round().astype(int))
        ends = np.cumsum(sizes[chosen])
        places = np.sort(np.random.default_rng(0).choice(ends[-1], min(n_rows, ends[-1]), replace=False))
        owners = np.searchsorted(ends, places, side="right")
        return self.take(places + (np.cumsum(sizes)[chosen] - ends)[owners])


def open_parquet(path: Path) -> Parquet:
    """Parts may differ in the order of their columns, in their precision, and in columns added later."""
    dataset = import_extra("pyarrow.dataset", "parquet", "Reading Parquet")
    import pyarrow as pa

    root = path.resolve()
    if root.is_dir():
        _refuse_logged(root)
    fragments = {part.path: part for part in dataset.dataset(root, format="parquet").get_fragments()}
    groups: list[RowGroup] = []
    schemas = {}
    for file in _in_order(list(fragments)):
        own, first = fragments[file].physical_schema, 0
        index = (own.pandas_metadata or {}).get("index_columns", [])
        named = [x for x in index if isinstance(x, dict) and x["name"] is not None]
        ranges = {str(x["name"]): (x["start"], x["step"]) for x in named if str(x["name"]) not in own.names}
        folders = Path(file).relative_to(root).parts[:-1]
        keys = dict(_key(folder) for folder in folders if "=" in folder)
        for group in filter(lambda group: group.num_rows, fragments[file].row_groups):
            groups.append(RowGroup(file, group.id, first, group.num_rows, keys, ranges))
            first += group.num_rows
        if first:
            fields = [field.with_metadata(INDEX) if field.name in index else field for field in own]
            schemas[file] = pa.schema([*fields, *(pa.field(x, pa.int64(), metadata=INDEX) for x in ranges)])
    if not groups:
        raise InputError("There are no rows.")
    schema = _unified(schemas)
    for name in dict.fromkeys(name for group in groups for name in group.keys if name not in schema.names):
        whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", group.keys.get(name) or "0") for group in groups)
        schema = schema.append(
            pa.field(name, pa.dictionary(pa.int32(), pa.int64() if whole else pa.string()))
        )
    return Parquet(groups, schema, _width(groups[0], schema))


def batches(run: Sequence[RowGroup], schema: Any, size: int) -> Iterator[Any]:
    """Consecutive row groups of one file, with the fields of `schema`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    part, first = run[0], run[0].first

    def column(batch: Any, field: Any) -> Any:
        if field.name in stored:
            return batch[field.name].cast(field.type, safe=False)
        if field.name in part.ranges:
            start, step = part.ranges[field.name]
            return pa.array(start + step * np.arange(first, first + len(batch))).cast(field.type)
        if (value := part.keys.get(field.name)) is None:
            return pa.nulls(len(batch), field.type)
        plain = pa.repeat(value, len(batch)).cast(getattr(field.type, "value_type", field.type))
        return plain.dictionary_encode() if pa.types.is_dictionary(field.type) else plain

    try:
        with pq.ParquetFile(part.file, buffer_size=_BUFFER, pre_buffer=False) as reader:
            stored = set(reader.schema_arrow.names)
            names = [name for name in schema.names if name in stored] or reader.schema_arrow.names[:1]
            for batch in reader.iter_batches(size, [x.number for x in run], names, use_threads=False):
                yield pa.RecordBatch.from_arrays([column(batch, field) for field in schema], schema=schema)
                first += len(batch)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{part.file} cannot be read as Parquet ({error}).") from None


def is_numbers_list(kind: Any) -> bool:
    import pyarrow as pa

    inner = getattr(kind, "value_type", pa.null()) if pa.types.is_nested(kind) else pa.null()
    return bool(pa.types.is_floating(inner) or pa.types.is_integer(inner))


def _refuse_logged(root: Path) -> None:
    for mark, name in _LOGGED.items():
        if any(root.rglob(mark)) or any(any(folder.glob(mark)) for folder in root.parents):
            raise InputError(
                f"These are the files of {name} table, which include deleted and outdated rows. "
                "Export the table to plain Parquet, or read it in Python and pass the DataFrame."
            )


def _width(group: RowGroup, schema: Any) -> int:
    import pyarrow as pa
    import pyarrow.compute as pc

    lists = [field for field in schema if is_numbers_list(field.type)]
    top = next(batches([group], pa.schema(lists), 100)).columns if lists else []
    return len(schema) + sum((pc.max(pc.list_value_length(column)).as_py() or 1) - 1 for column in top)


def _in_order(files: list[str]) -> list[str]:
    """By spelling, as pandas reads them. But names that differ only in a number were written in its order."""
    spelled = sorted(files)
    ordered = []
    for _, run in groupby(map(Path, spelled), lambda file: file.parent):
        parts = list(run)
        if len({re.sub(r"\d+", "", part.name) for part in parts}) == 1:
            parts.sort(key=lambda part: list(map(int, re.findall(r"\d+", part.name))))
        ordered += [part.as_posix() for part in parts]
    if ordered != spelled:
        progress.choice("Read the parts in the order of their numbers, 2 before 10, as Dask does.")
    return ordered


def _key(folder: str) -> tuple[str, str | None]:
    name, _, value = map(unquote, folder.partition("="))
    return name, None if value in ("", "__HIVE_DEFAULT_PARTITION__") else value


def _unified(schemas: dict[str, Any]) -> Any:
    import pyarrow as pa

    schema = next(iter(schemas.values()))
    for file, own in schemas.items():
        shared = set(own.names) & set(schema.names)
        try:
            if 2 * len(shared) < max(len(own), len(schema)):
                raise InputError(f"its columns are {listed(own.names)}")
            if own != schema:
                schema = pa.unify_schemas([schema, own], promote_options="permissive")
        except (InputError, pa.ArrowException) as error:
            raise InputError(f"The part {Path(file).name} does not fit those before it: {error}.") from None
    for file, own in schemas.items():
        if len(own) < len(schema):
            absent = listed(sorted(set(schema.names) - set(own.names)))
            progress.choice(f"Some parts, such as {Path(file).name}, lack {absent}: those count as missing.")
            break
    return schema
