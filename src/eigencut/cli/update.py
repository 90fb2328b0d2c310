"""`eigencut update`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from eigencut.cli import console
from eigencut.cli import options as shared


def update(
    context: Context,
    model_file: shared.ModelFile,
    file: Annotated[Path, Argument(help="A new batch of rows, with the model's columns.")],
    output: shared.Output = None,
    save: shared.SaveAgain = None,
    report: Annotated[
        Path | None, Option("--report", metavar="FILE", help="Write a page that explains the batch.")
    ] = None,
    confidence: shared.Confidence = False,
    levels: Annotated[bool, Option("--levels", help="Add the columns level_0, level_1, ...")] = False,
    text: shared.Text = None,
    time: shared.Time = None,
    outcome: shared.Outcome = None,
    text_model: shared.TextModel = None,
    weight: shared.Weight = None,
    no_rows: shared.NoRows = False,
    as_json: shared.Json = False,
    transpose: shared.Transpose = False,
    id: shared.Id = None,
    missing: shared.Missing = None,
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
    """Add a batch to a saved model. Its rows join the clusters, or found new ones."""
    shared.check_no_rows(no_rows, report)
    shared.check_paths_of_model(model_file, save, [file], [output, report])
    with console.working(quiet, jobs), shared.on_device(device, jobs):
        from eigencut.cli import models, results
        from eigencut.cluster.estimators.model import last_rows
        from eigencut.io.dataset import row_weights
        from eigencut.io.tables.reading import naming
        from eigencut.io.tables.spreadsheet import check_table_path

        results.check_names(output, save, report)
        model = models.of_one_table(model_file, "update", jobs, text_model)
        reading = shared.read_options(context)
        (rows,) = models.new_views(model, [file], reading, id, missing)
        if not quiet:
            results.say_notes([file], [rows])
        check_table_path(output, rows.X.shape[0])
        with naming(file):
            model.partial_fit(rows, sample_weight=row_weights(rows, weight, reading))
        batch = last_rows(model, rows.X.shape[0])
        with naming(model_file):
            extra = results.asked_columns(batch, confidence, levels, model.outliers is not None)
        result = results.Outcome(
            [file],
            [rows],
            batch,
            text=text,
            time=time,
            outcome=outcome,
            day_first=day_first,
            extra_columns=extra,
            whole=model,
        )
        result.write(output, save, report, rows=not no_rows)
    result.show(output, save, report, as_json=as_json, quiet=quiet, verbose=False)
    if not (save or quiet):
        console.say(f"The model was not changed. Add --save {model_file} to keep this batch.")
