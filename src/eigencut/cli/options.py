"""Options that several commands share."""

import re
from contextlib import AbstractContextManager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from eigencut._core.errors import InputError
from eigencut.cli import console

if TYPE_CHECKING:
    from eigencut.data.tables.columns import ColumnOptions
    from eigencut.io.tables.layout import ReadOptions

_TENX_PART = re.compile(r"(matrix\.mtx|(barcodes|features|genes)\.tsv)(\.gz)?$")
FILES = "CSV, TSV, .xlsx, Parquet, .jsonl, .npy, .npz, .mtx, .gml, .graphml, .h5ad or a 10x folder."

Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        callback=lambda path: None if str(path) == "-" else path,
        help="Write the labels: .csv, .tsv, .xlsx, .parquet, .json, .npy.",
    ),
]
ModelFile = Annotated[Path, Argument(help="A model saved by `cluster --save`.")]
SaveAgain = Annotated[
    Path | None, Option("--save", metavar="FILE", help="Save the changed model. It may replace the old one.")
]
Confidence = Annotated[
    bool,
    Option("--confidence", help="Add the columns confidence and stability: the row's and its cluster's."),
]
Text = Annotated[str | None, Option(metavar="COLUMN", help="Name the clusters by this column's keywords.")]
Time = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Count each cluster's rows over this column's dates, in the report."),
]
Outcome = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Show each cluster's rate of this column. It is not clustered on."),
]
TextModel = Annotated[
    str | None,
    Option(
        "--model", metavar="NAME", help="For texts: the saved sentence model, to download it, or its folder."
    ),
]
Weight = Annotated[
    str | None, Option(metavar="COLUMN", help="Count each row this many times. It is not clustered on.")
]
NoRows = Annotated[bool, Option("--no-rows", help="Leave every row out of the report, for sharing.")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of ids, copied to the output.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--columns", metavar="A,B", help="Use only these columns: names, numbers from 1, or patterns with *."
    ),
]
Keep = Annotated[
    list[str] | None, Option("--keep", metavar="A,B", help="Also use these, which would be left out.")
]
Drop = Annotated[list[str] | None, Option("--drop", metavar="A,B", help="Leave these columns out.")]
Categories = Annotated[
    list[str] | None, Option("--categories", metavar="A,B", help="Use these columns as categories.")
]
Log = Annotated[
    list[str] | None,
    Option("--log", metavar="A,B", help="Take the logarithm of these. By default, of long-tailed amounts."),
]
NoLog = Annotated[bool, Option("--no-log", help="Take no logarithms.")]
Scale = Annotated[
    bool | None,
    Option("--scale/--no-scale", help="Give all columns the same spread. By default, if their units differ."),
]
Fill = Annotated[
    str | None,
    Option(
        "--fill",
        metavar="RULE",
        help="For missing values: auto (from similar rows), median, mean, zero or refuse.",
    ),
]
Missing = Annotated[
    list[str] | None,
    Option("--missing", metavar="TEXT", help="Another way that the file says 'missing', such as -999."),
]

Sep = Annotated[str | None, Option("--sep", metavar="CHAR", help="The separator, or 'tab' or 'space'.")]
Decimal = Annotated[str | None, Option("--decimal", metavar="CHAR", help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, Option("--encoding", metavar="NAME", help="Such as cp1251 or shift_jis.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
]
SkipRows = Annotated[int | None, Option("--skip-rows", min=0, metavar="N", help="Rows above the header.")]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The workbook's sheet.")]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")]
Transpose = Annotated[bool, Option("--transpose", help="The columns are the items, as in genes by cells.")]
Distances = Annotated[bool, Option("--distances", help="The file holds the distances between the items.")]
Bipartite = Annotated[
    bool, Option("--bipartite", help="Each edge joins two kinds of node, such as a buyer and a product.")
]
UseRep = Annotated[
    str | None,
    Option(
        "--use-rep",
        metavar="KEY",
        help="For .h5ad: X or a key of obsm. By default what its neighbours used, X_pca or X.",
    ),
]

Seed = Annotated[int, Option("--seed", min=0, metavar="N", help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="N", help="Threads. By default, one a core.")]
Device = Annotated[
    str | None, Option("--device", metavar="NAME", help="A PyTorch device for the heavy work, such as cuda.")
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, or 'local' to start one."),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show only warnings and errors.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


_OTHER_FLAGS = {
    "encoder": "--no-scale",
    "min_cluster_size": "--min-size",
    "n_clusters": "-k",
    "sample_weight": "--weight",
    "text_model": "--model",
}


def flag(name: str, value: object) -> str:
    """An option of the library, as it is typed here."""
    if name in _OTHER_FLAGS:
        return _OTHER_FLAGS[name]
    if value is False:
        return "--month-first" if name == "day_first" else flag(f"no_{name}", None)
    return f"--{name.replace('_', '-')}" + ("" if value is None or value is True else f" {value}")


def check_paths(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    """Every file of a Parquet folder is input. A 10x folder has room for results beside its three."""
    if any(path and any(path.glob("*matrix.mtx*")) for path in inputs):
        console.check_paths(inputs, outputs, lambda path: bool(_TENX_PART.search(path.name)))
    else:
        console.check_paths(inputs, outputs)


def check_paths_of_model(
    model: Path | None, save: Path | None, inputs: list[Path | None], outputs: list[Path | None]
) -> None:
    """`check_paths`, where `save` alone may replace the model."""
    check_paths([model, *inputs], outputs)
    check_paths(inputs, [*outputs, save])


def on_device(name: str | None, jobs: int | None) -> AbstractContextManager[None]:
    """For a whole command: a wrong name is refused before any file is read, and texts are embedded there."""
    from eigencut._core import blocks, device

    with blocks.threads(jobs):  # The device notes their number as it opens.
        return device.on_device(name and name.lower())


def check_no_rows(no_rows: bool, report: Path | None) -> None:
    if no_rows and not report:
        raise InputError("--no-rows is about the report. Add --report report.html.")


def clusters(text: str) -> int | str | tuple[int, int]:
    """The value of -k: a number, a range or auto."""
    if text.strip().lower() == "auto":
        return "auto"
    ends = [int(end) if end.strip().isdecimal() else 0 for end in text.replace("–", "-").split("-")]
    if len(ends) > 2 or not 1 <= ends[0] <= ends[-1]:
        raise InputError(
            f"-k takes a whole number of at least 1, a range such as 4-8, or auto, not {text!r}."
        )
    return ends[0] if len(ends) == 1 else (ends[0], ends[1])


def read_options(context: Context) -> "ReadOptions":
    """The command's options about a file's form, which are named as the fields are."""
    from eigencut.io.tables.layout import ReadOptions

    given = context.params
    return ReadOptions(
        **{field.name: given[field.name] for field in fields(ReadOptions) if field.name in given}
    )


def column_options(
    id: str | None = None,
    columns: list[str] | None = None,
    drop: list[str] | None = None,
    categories: list[str] | None = None,
    missing: list[str] | None = None,
    scale: bool | None = None,
    fill: str | None = None,
    keep: list[str] | None = None,
    log: list[str] | None = None,
    no_log: bool = False,
    text: str | None = None,
    aside: tuple[str | None, ...] = (),
    metric: str | None = None,
) -> "ColumnOptions":
    from eigencut.data.tables.columns import ColumnOptions
    from eigencut.data.tables.metrics import RAW_METRICS

    if log and no_log:
        raise InputError("--log and --no-log cannot be given together.")
    return ColumnOptions(
        log=() if no_log else tuple(log or ()) or None,
        text=() if text is None else (text,),
        aside=tuple(filter(None, aside)),
        id=id,
        columns=tuple(columns or ()),
        keep=tuple(keep or ()),
        drop=tuple(drop or ()),
        categories=tuple(categories or ()),
        missing=tuple(missing or ()),
        scale=scale,
        fill=fill,
        metric=metric if metric in RAW_METRICS else None,
    )
