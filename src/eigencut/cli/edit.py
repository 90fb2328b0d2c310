"""`eigencut edit`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from eigencut.cli import console
from eigencut.cli import options as shared


def edit(
    context: Context,
    model_file: shared.ModelFile,
    names_file: Annotated[Path, Argument(help="A table with the columns cluster and name.")],
    save: shared.SaveAgain = None,
    as_json: shared.Json = False,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    skip_rows: shared.SkipRows = None,
    sheet: shared.Sheet = None,
    quiet: shared.Quiet = False,
) -> None:
    """Name the clusters of a saved model. Those given the same name are merged."""
    shared.check_paths_of_model(model_file, save, [names_file], [])
    with console.working(quiet, None):
        from eigencut.cli import results
        from eigencut.cluster.estimators.lasting import name_and_merge, retired
        from eigencut.cluster.estimators.loading import load
        from eigencut.data.tables.values import listed
        from eigencut.io.names import read_names
        from eigencut.io.tables.reading import naming

        results.check_names(None, save)
        model, names = load(model_file), read_names(names_file, shared.read_options(context))
        # The same file serves for months, while clusters are merged away.
        if (skipped := retired(model, names)) and not quiet:
            console.say(f"Skipped the ids that are no longer in use: {listed(skipped)}.")
        with naming(names_file):
            has_merged = name_and_merge(model, {id: x for id, x in names.items() if id not in skipped})
        if save:
            model.save(save)
    sizes = results.sizes_of(model, model.labels_)
    if as_json:
        facts = {"n_clusters": len(sizes), "cluster_sizes": sizes.tolist()} | results.id_facts(
            model, has_merged
        )
        console.result(json.dumps(facts))
    if not quiet:
        tell = console.say if as_json else console.result
        tell(
            "\n".join(
                [
                    *(results.change_lines(model) if has_merged else []),
                    results.size_lines(model, model.labels_),
                ]
            )
        )
        tell(f"Wrote {save}." if save else f"Nothing was written. Add --save {model_file} to keep this.")
