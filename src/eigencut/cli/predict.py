"""`eigencut predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from eigencut._core.errors import InputError
from eigencut.cli import console
from eigencut.cli import options as shared


def predict(
    context: Context,
    model_file: shared.ModelFile,
    files: Annotated[
        list[Path], Argument(help="New rows, with the model's columns. One file for each view.")
    ],
    output: shared.Output = None,
    strength: Annotated[
        bool, Option("--strength", help="Add a column, 0 to 1, of how clearly each row is in its cluster.")
    ] = False,
    levels: Annotated[bool, Option("--levels", help="Add the columns level_0, level_1, ...")] = False,
    text_model: shared.TextModel = None,
    as_json: shared.Json = False,
    transpose: shared.Transpose = False,
    id: shared.Id = None,
    missing: shared.Missing = None,
    jobs: shared.Jobs = None,
    device: shared.Device = None,
    scheduler: shared.Scheduler = None,
    sep: shared.Sep = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    skip_rows: shared.SkipRows = None,
    sheet: shared.Sheet = None,
    day_first: shared.DayFirst = None,
    quiet: shared.Quiet = False,
) -> None:
    """Put new rows in the clusters of a saved model."""
    shared.check_paths([model_file, *files], [output])
    with console.working(quiet, jobs), shared.on_device(device, jobs):
        import numpy as np

        from eigencut._core import progress
        from eigencut.cli import models, results
        from eigencut.cluster.estimators.base import strengths_of
        from eigencut.cluster.estimators.clustering import SpectralClustering
        from eigencut.cluster.estimators.loading import load
        from eigencut.cluster.estimators.model import levels_of
        from eigencut.io.tables.reading import naming
        from eigencut.io.tables.spreadsheet import check_table_path, write_labels

        check_table_path(output)
        model = load(model_file, text_model=text_model).set_params(n_jobs=jobs)
        single = model if isinstance(model, SpectralClustering) else None
        if not single and (levels or scheduler):
            raise InputError("--levels and --scheduler need a model of one table, not of several views.")
        views = models.new_views(model, files, shared.read_options(context), id, missing)
        if not quiet:
            results.say_notes(files, views)
        rows = views[0]
        check_table_path(output, rows.X.shape[0])
        with results.placed(rows, scheduler, jobs) as placed, progress.stage("predicting"), naming(files[0]):
            X = placed if single else views
            labels, extra = np.asarray(model.predict(X)), {}
            if strength:
                extra["strength"] = np.asarray(strengths_of(model, X)).round(4)
            if single and levels:
                extra |= {f"level_{i}": column for i, column in enumerate(np.asarray(levels_of(single, X)).T)}
            if single and single.outliers is not None:
                extra["outlier_score"] = -np.asarray(single.score_samples(X), float).round(4)
        table = results.table_of(model, labels, rows.ids, extra)
        if output:
            write_labels(output, table, rows.typed_ids)
    sizes = results.sizes_of(model, labels)
    facts = {"n_rows": len(table), "n_clusters": len(sizes), "cluster_sizes": sizes.tolist()}
    facts |= results.id_facts(model, with_changes=False)
    facts["inputs"] = list(map(results.input_facts, files, views))
    if output is None:
        facts |= {name: values.tolist() for name, values in extra.items()}
    tell = console.say if results.deliver(table, output, facts if as_json else None) else console.result
    if not quiet:
        tell(results.size_lines(model, labels))
        if output:
            tell(f"Wrote {output}.")
        elif tell is console.result:
            tell("Nothing was written. Add -o labels.csv for the labels.")
