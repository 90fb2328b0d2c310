"""`eigencut predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eigencut.cli import console
from eigencut.cli import options as shared


def predict(
    model_file: Annotated[Path, Argument(help="A model saved by `cluster --save`.")],
    file: Annotated[Path, Argument(help="New rows, with the columns that the model used.")],
    output: shared.Output = None,
    strength: Annotated[
        bool, Option("--strength", help="Add a column, 0 to 1, of how clearly each row is in its cluster.")
    ] = False,
    levels: Annotated[bool, Option("--levels", help="Add the columns level_0, level_1, ...")] = False,
    as_json: shared.Json = False,
    id: shared.Id = None,
    missing: shared.Missing = None,
    jobs: shared.Jobs = None,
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
    console.check_paths([model_file, file], [output])
    with console.working(quiet):
        import numpy as np

        from eigencut._core import progress
        from eigencut.cli import results
        from eigencut.cluster.estimators.base import encoder_of
        from eigencut.cluster.estimators.clustering import levels_of, load
        from eigencut.io.dataset import read_new_rows
        from eigencut.io.tables.layout import ReadOptions
        from eigencut.io.tables.reading import naming
        from eigencut.io.tables.spreadsheet import check_table_path, label_table, write_labels

        check_table_path(output)
        model = load(model_file).set_params(n_jobs=jobs)
        # The rows are encoded as they are read, where a fault can be given its place in the file.
        encoder = encoder_of(model)
        reading = ReadOptions(sep, decimal, encoding, header, skip_rows, sheet, day_first)
        rows = read_new_rows(file, reading, encoder and encoder.with_missing(missing or ()), id)
        if not quiet:
            results.say_notes([file], [rows])
        check_table_path(output, rows.X.shape[0])
        with results.placed(rows, scheduler, jobs) as X, progress.stage("predicting"), naming(file):
            labels, extra = np.asarray(model.predict(X)), {}
            if strength:
                extra["strength"] = np.asarray(model.predict_proba(X).max(axis=1)).round(4)
            if levels:
                extra |= {f"level_{i}": column for i, column in enumerate(np.asarray(levels_of(model, X)).T)}
            if model.outliers is not None:
                extra["outlier_score"] = -np.asarray(model.score_samples(X), float).round(4)
        ids = rows.ids.rename("id") if rows.ids is not None and rows.ids.name in extra else rows.ids
        table = label_table(labels, ids).assign(**extra)
        if output:
            write_labels(output, table)
    sizes = np.bincount(labels[labels >= 0], minlength=model.n_clusters_)
    facts = {"n_rows": len(table), "n_clusters": len(sizes), "cluster_sizes": sizes.tolist()}
    facts["inputs"] = [results.input_facts(file, rows)]
    if output is None:
        facts |= {name: values.tolist() for name, values in extra.items()}
    tell = console.say if results.deliver(table, output, facts if as_json else None) else console.result
    if not quiet:
        tell(results.size_lines(sizes, n_outliers=len(labels) - sizes.sum()))
        if output:
            tell(f"Wrote {output}.")
        elif tell is console.result:
            tell("Nothing was written. Add -o labels.csv for the labels.")
