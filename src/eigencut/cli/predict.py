"""`eigencut predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from eigencut._core.errors import InputError
from eigencut.cli import console
from eigencut.cli import options as shared


def predict(
    context: Context,
    model_file: Annotated[Path, Argument(help="A model saved by `cluster --save`.")],
    files: Annotated[
        list[Path], Argument(help="New rows, with the model's columns. One file for each view.")
    ],
    output: shared.Output = None,
    strength: Annotated[
        bool, Option("--strength", help="Add a column, 0 to 1, of how clearly each row is in its cluster.")
    ] = False,
    levels: Annotated[bool, Option("--levels", help="Add the columns level_0, level_1, ...")] = False,
    as_json: shared.Json = False,
    transpose: shared.Transpose = False,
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
    shared.check_paths([model_file, *files], [output])
    with console.working(quiet, jobs):
        import numpy as np

        from eigencut._core import progress
        from eigencut.cli import results
        from eigencut.cluster.estimators.clustering import SpectralClustering, levels_of
        from eigencut.cluster.estimators.loading import load
        from eigencut.io.dataset import read_new_rows
        from eigencut.io.tables.reading import naming
        from eigencut.io.tables.spreadsheet import check_table_path, label_table, write_labels
        from eigencut.io.views import matched

        check_table_path(output)
        model = load(model_file).set_params(n_jobs=jobs)
        single = model if isinstance(model, SpectralClustering) else None
        recipes = _recipes(model, missing or [])
        if len(files) != len(recipes):
            raise InputError(
                f"The model was fitted on {len(recipes)} file(s), so give as many, not {len(files)}."
            )
        if not single and (levels or scheduler):
            raise InputError("--levels and --scheduler need a model of one table, not of several views.")
        # The rows are encoded as they are read, where a fault can be given its place in the file.
        reading = shared.read_options(context)
        views = matched(
            files, [read_new_rows(x, reading, recipe, id) for x, recipe in zip(files, recipes, strict=True)]
        )
        if not quiet:
            results.say_notes(files, views)
        rows = views[0]
        check_table_path(output, rows.X.shape[0])
        with results.placed(rows, scheduler, jobs) as placed, progress.stage("predicting"), naming(files[0]):
            X = placed if single else views
            labels, extra = np.asarray(model.predict(X)), {}
            if strength:
                extra["strength"] = np.asarray(model.predict_proba(X).max(axis=1)).round(4)
            if single and levels:
                extra |= {f"level_{i}": column for i, column in enumerate(np.asarray(levels_of(single, X)).T)}
            if single and single.outliers is not None:
                extra["outlier_score"] = -np.asarray(single.score_samples(X), float).round(4)
        ids = rows.ids.rename("id") if rows.ids is not None and rows.ids.name in extra else rows.ids
        table = label_table(labels, ids).assign(**extra)
        if output:
            write_labels(output, table, rows.typed_ids)
    sizes = np.bincount(labels[labels >= 0], minlength=model.n_clusters_)
    facts = {"n_rows": len(table), "n_clusters": len(sizes), "cluster_sizes": sizes.tolist()}
    facts["inputs"] = list(map(results.input_facts, files, views))
    if output is None:
        facts |= {name: values.tolist() for name, values in extra.items()}
    tell = console.say if results.deliver(table, output, facts if as_json else None) else console.result
    if not quiet:
        tell(results.size_lines(sizes, n_outliers=len(labels) - sizes.sum()))
        if output:
            tell(f"Wrote {output}.")
        elif tell is console.result:
            tell("Nothing was written. Add -o labels.csv for the labels.")


def _recipes(model: Any, missing: list[str]) -> list[Any]:
    """What prepares new rows, for each of the model's views."""
    from eigencut.data.tables.recipe import Recipe
    from eigencut.geometry.record import record_of

    recipes = [view.cells or view.table_recipe for view in record_of(model).inputs]
    return [recipe.with_missing(missing) if isinstance(recipe, Recipe) else recipe for recipe in recipes]
