"""`eigencut tune`."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from eigencut._core.errors import InputError, check_choice
from eigencut.cli import console
from eigencut.cli import options as shared

if TYPE_CHECKING:
    import pandas as pd

    from eigencut.data.dataset import Dataset

_SHOWN_ROWS = 10
_LONGEST_RANGE = 1_000


def tune(
    context: Context,
    file: Annotated[Path, Argument(metavar="FILE", help=shared.FILES)],
    k: Annotated[
        str,
        Option("-k", "--clusters", metavar="LIST", help="How many clusters: 10, or 4,6,8, or 2-12, or auto."),
    ] = "auto",
    neighbors: Annotated[str | None, Option(metavar="LIST", help="Neighbours of each row: 5,10,20.")] = None,
    sigma: Annotated[
        str | None,
        Option(metavar="LIST", help="Bandwidths in the data's units, and adaptive, auto or self_tuning."),
    ] = None,
    labels: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Score by known labels: a column, which may have gaps, or a .npy file."
        ),
    ] = None,
    output: shared.Output = None,
    table: Annotated[Path | None, Option(metavar="FILE", help="Write every setting's score.")] = None,
    heat_map: Annotated[
        Path | None, Option("--map", metavar="FILE", help="Draw the scores: .png, .svg.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the best model.")] = None,
    as_json: shared.Json = False,
    edges: Annotated[bool, Option("--edges", help="The file is a graph. Only -k is searched.")] = False,
    bipartite: shared.Bipartite = False,
    distances: shared.Distances = False,
    transpose: shared.Transpose = False,
    use_rep: shared.UseRep = None,
    id: shared.Id = None,
    columns: shared.Columns = None,
    keep: shared.Keep = None,
    drop: shared.Drop = None,
    categories: shared.Categories = None,
    log: shared.Log = None,
    no_log: shared.NoLog = False,
    scale: shared.Scale = None,
    fill: shared.Fill = None,
    missing: shared.Missing = None,
    method: Annotated[str, Option(metavar="NAME", help="auto, lll or exact.")] = "auto",
    metric: Annotated[
        str, Option(metavar="NAME", help="euclidean, cosine, haversine, jaccard or correlation.")
    ] = "euclidean",
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    device: shared.Device = None,
    sep: shared.Sep = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    skip_rows: shared.SkipRows = None,
    sheet: shared.Sheet = None,
    day_first: shared.DayFirst = None,
    quiet: shared.Quiet = False,
) -> None:
    """Search for the best neighbours, bandwidth and number of clusters.

    Without --neighbors and --sigma, values that suit the data are tried.
    """
    check_choice("--method", method.lower(), ("auto", "lll", "exact"))
    check_choice("--metric", metric.lower(), ("euclidean", "cosine", "haversine", "jaccard", "correlation"))
    counts = _counts(k, "-k", also="auto")
    grid = {"n_neighbors": _counts(neighbors, "--neighbors")} if neighbors is not None else {}
    grid |= {"sigma": _bandwidths(sigma)} if sigma is not None else {}
    label_file = Path(labels) if labels and labels.lower().endswith(".npy") else None
    shared.check_paths([file, label_file], [output, table, heat_map, save])
    with console.working(quiet, jobs), shared.on_device(device, jobs):
        from eigencut import SpectralClustering
        from eigencut.cli.results import Outcome, check_names, say_notes
        from eigencut.cluster import tuning
        from eigencut.cluster.tuning.grid import default_grid
        from eigencut.data.checks import check_table
        from eigencut.io.dataset import read_dataset
        from eigencut.io.tables.reading import TABLES, file_kind
        from eigencut.io.tables.spreadsheet import check_table_path, write_table

        check_names(output, save)
        _check_outputs(table, heat_map)
        unused = [*(drop or ()), labels] if labels and not label_file and file_kind(file) in TABLES else drop
        reading = shared.read_options(context)
        choices = shared.column_options(
            id, columns, unused, categories, missing, scale, fill, keep, log, no_log, metric=metric.lower()
        )
        try:
            rows = read_dataset(file, reading, choices, graph=edges)
        except InputError as error:  # The labels' column is read as one to drop.
            raise error if drop else InputError(str(error).replace("--drop:", "--labels:")) from None
        check_table_path(output, rows.X.shape[0])
        if not quiet:
            say_notes([file], [rows])
        model = SpectralClustering(
            counts[0], method=method.lower(), metric=metric.lower(), random_state=seed, n_jobs=jobs
        )
        if rows.is_graph:
            if grid or save or len(counts) == 1:
                raise InputError(
                    "On a graph, give -k a list such as 2-12, and no --neighbors, --sigma or --save."
                )
            model.set_params(affinity="precomputed")
        elif not grid:
            grid = default_grid(model, check_table(rows.X), bandwidths=len(counts) == 1)
        grid = {"n_clusters": counts} | grid if len(counts) > 1 else grid
        scores, best = tuning.tune(model, rows, grid, _known_labels(rows, labels, label_file, missing or []))
        sides = {} if rows.sides is None else {"side": rows.sides}
        Outcome([file], [rows], best, extra_columns=sides).write(output, save, None)
        if table:
            # Parquet wants one type a column, and a list may mix numbers with words.
            write_table(scores.astype(dict.fromkeys(scores.columns[scores.dtypes == "O"], str)), table)
        if heat_map:
            _draw(scores, heat_map)
    _show(scores, "accuracy" if labels else "structure", as_json, quiet)
    if not quiet and (written := [str(path) for path in (output, table, heat_map, save) if path]):
        console.say(f"Wrote {', '.join(written)}.")


def _words(text: str) -> list[str]:
    return re.split(r"\s*[,;]\s*|\s+", re.sub(r"\s*-\s*", "-", text).lower().strip(" ,;"))


def _counts(text: str, option: str, also: str | None = None) -> list[Any]:
    counts: list[Any] = []
    for word in _words(text):
        ends = [int(end) for end in word.split("-")] if re.fullmatch(r"\d{1,9}(-\d{1,9})?", word) else None
        if word == also:
            counts.append(word)
        elif ends and 1 <= ends[0] <= ends[-1] < ends[0] + _LONGEST_RANGE:
            counts += range(ends[0], ends[-1] + 1)
        else:
            raise InputError(
                f"{option} takes whole numbers from 1, as in 5,10,20, or a range of up to {_LONGEST_RANGE:,} "
                f"as in 2-12, not {word!r}."
            )
    return list(dict.fromkeys(counts))


def _bandwidths(text: str) -> list[Any]:
    try:
        return [word if word in ("adaptive", "auto", "self_tuning") else float(word) for word in _words(text)]
    except ValueError:
        raise InputError(
            f"--sigma takes numbers, adaptive, auto or self_tuning, as in 0.5,1,adaptive, not {text!r}."
        ) from None


def _check_outputs(table: Path | None, heat_map: Path | None) -> None:
    from eigencut.io.tables.spreadsheet import check_table_path

    check_table_path(table)
    if table and table.suffix.lower() == ".npy":
        raise InputError(f"Cannot write {table}. Name it .csv, .tsv, .xlsx or .json.")
    if heat_map:
        from eigencut.plot.figures import check_figure_path  # matplotlib is slow to import.

        check_figure_path(heat_map)


def _known_labels(rows: "Dataset", labels: str | None, label_file: Path | None, missing: list[str]) -> Any:
    import numpy as np

    from eigencut.data.tables.values import as_text, fold, is_missing
    from eigencut.io.dataset import column_values
    from eigencut.io.tables.reading import decoding

    if label_file:
        with decoding(label_file, "an array that NumPy saved"):
            known = np.load(label_file)
        if known.size != rows.X.shape[0]:
            raise InputError(
                f"{label_file} has {known.size:,} labels, and the data has {rows.X.shape[0]:,} rows."
            )
        texts = [as_text(label) for label in known.ravel().tolist()]
    elif labels is not None:
        texts = ["" if is_missing(text) else fold(text) for text in column_values(rows, labels, "labels")]
    else:
        return None
    markers = set(map(fold, missing))
    return [None if text in markers else text for text in texts]


def _draw(scores: "pd.DataFrame", path: Path) -> None:
    from eigencut import plot
    from eigencut.plot.figures import new_axes, save_figure

    save_figure(plot.search_map(scores, ax=new_axes(7, 5)).figure, path)


def _show(scores: "pd.DataFrame", measure: str, as_json: bool, quiet: bool) -> None:
    ranked = scores.sort_values("score", ascending=False, kind="stable")
    settings = list(scores.columns[: scores.columns.get_loc("score")])
    if as_json:
        records = json.loads(scores.to_json(orient="records"))
        facts = {"measure": measure, "best": records[ranked.index[0]], "table": records}
        sys.stdout.write(json.dumps(facts) + "\n")
    elif not quiet:
        shown = ranked.drop(columns="note").head(_SHOWN_ROWS)
        shown[settings] = shown[settings].map(str)
        console.result(shown.to_string(index=False, float_format="{:.3f}".format, na_rep="failed"))
        best = ", ".join(f"{name}={shown[name].iloc[0]}" for name in settings)
        by = (
            "accuracy on the known labels"
            if measure == "accuracy"
            else "agreement with the default's best candidates"
        )
        console.result(f"Best of {len(scores):,} setting{'s' * (len(scores) > 1)}, by {by}: {best}.")
