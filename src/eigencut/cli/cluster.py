"""`eigencut cluster`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from eigencut._core.errors import InputError
from eigencut.cli import console
from eigencut.cli import options as shared

if TYPE_CHECKING:
    from eigencut.data.dataset import Dataset


def _path(*names: str, help: str) -> Any:
    return Option(*names, metavar="FILE", help=help)


def cluster(
    context: Context,
    files: Annotated[
        list[Path],
        Argument(help=f"{shared.FILES} Several are views."),
    ],
    k: Annotated[
        str, Option("-k", "--clusters", metavar="N|A-B|auto", help="How many clusters, or a range.")
    ] = "auto",
    output: shared.Output = None,
    save: Annotated[Path | None, _path("--save", help="Save the model, for `eigencut predict`.")] = None,
    report: Annotated[Path | None, _path("--report", help="Write a page that explains the clusters.")] = None,
    previous: Annotated[
        Path | None, _path("--previous", help="Start from this model's clusters, ids, names and settings.")
    ] = None,
    confidence: shared.Confidence = False,
    as_json: shared.Json = False,
    edges: Annotated[
        bool, Option("--edges", help="The file is a graph: two nodes and a weight a line.")
    ] = False,
    nodes: Annotated[
        Path | None, _path("--nodes", help="A table of the graph's nodes, to cluster with their links.")
    ] = None,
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
    levels: Annotated[
        bool, Option("--levels", help="Add the columns level_0, level_1, ...: clusters from broad to fine.")
    ] = False,
    outliers: Annotated[
        str | None,
        Option(
            metavar="auto|SHARE", help="Give rows that belong nowhere the label -1, and add outlier_score."
        ),
    ] = None,
    min_size: Annotated[int | None, Option(min=1, metavar="N", help="The fewest rows in a cluster.")] = None,
    embed: Annotated[
        str | None, Option(metavar="COLUMN", help="Cluster this column's texts by topic, and nothing else.")
    ] = None,
    text_model: Annotated[
        str | None,
        Option("--model", metavar="NAME", help="For --embed: a sentence model's name or folder, or tfidf."),
    ] = None,
    text: shared.Text = None,
    time: shared.Time = None,
    outcome: shared.Outcome = None,
    no_rows: shared.NoRows = False,
    must_link: Annotated[Path | None, _path("--must-link", help="Pairs of ids that belong together.")] = None,
    cannot_link: Annotated[
        Path | None, _path("--cannot-link", help="Pairs of ids that belong apart.")
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, lll, exact, ongr, lsc, nystrom, kasp, lelvm or sssc.")
    ] = "auto",
    metric: Annotated[
        str, Option(metavar="NAME", help="euclidean, cosine, haversine, jaccard, correlation or precomputed.")
    ] = "euclidean",
    weight: shared.Weight = None,
    neighbors: Annotated[int | None, Option(min=1, metavar="N", help="Neighbours of each row.")] = None,
    landmarks: Annotated[int | None, Option(min=1, metavar="N", help="How many landmarks.")] = None,
    seed: shared.Seed = 0,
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
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Also list the method's choices and times.")
    ] = False,
    quiet: shared.Quiet = False,
) -> None:
    """Cluster the rows of a table, or the nodes of a graph."""
    n_clusters = shared.clusters(k)
    given = {"outliers": _auto_or_share(outliers), "min_cluster_size": min_size}
    given = {name: value for name, value in given.items() if value is not None}
    if len(files) > 1 and (given or levels):
        raise InputError("--levels, --outliers and --min-size need one table or graph, not several views.")
    metric = metric.lower()
    has_distances = metric == "precomputed"  # A model of these can place new items.
    if (weight or nodes) and len(files) > 1:
        raise InputError("--weight and --nodes need one file, not several views.")
    edges = edges or bool(nodes)
    if text_model and not (embed or previous):
        raise InputError("--model embeds texts. Name their column with --embed.")
    if embed and (len(files) > 1 or metric not in ("euclidean", "cosine")):
        raise InputError("--embed needs one file, and the metric euclidean or cosine.")
    if embed and ((columns and not nodes) or keep or categories or log or scale):
        raise InputError(
            "--embed uses the texts alone: leave out --columns, --keep, --categories, --log and --scale."
        )
    if previous and (has_distances or len(files) > 1 or edges or bipartite or distances or scheduler):
        raise InputError("--previous needs one table, on this machine.")
    shared.check_no_rows(no_rows, report)
    shared.check_paths_of_model(previous, save, [*files, nodes, must_link, cannot_link], [output, report])
    _refuse_for_others(
        edges or bipartite or distances, len(files), None if has_distances else save, scheduler
    )
    with console.working(quiet, jobs), shared.on_device(device, jobs):
        from eigencut.cli import models, results
        from eigencut.cluster.estimators.model import earlier_of
        from eigencut.data.distances import completed
        from eigencut.data.tables.columns import ColumnOptions
        from eigencut.io.cell_files import check_h5ad_path, is_h5ad
        from eigencut.io.dataset import row_weights
        from eigencut.io.node_tables import with_node_table
        from eigencut.io.pairs import read_constraints
        from eigencut.io.tables.reading import naming
        from eigencut.io.tables.spreadsheet import check_table_path
        from eigencut.io.views import read_views

        table_path = None if is_h5ad(output) else output
        results.check_names(table_path, save, report)
        if output and not table_path:
            check_h5ad_path(output, files)
        reading = replace(shared.read_options(context), distances=distances or has_distances)
        earlier = previous and models.of_one_table(previous, "--previous", jobs, text_model)
        inherited = _inherited(earlier, context) if earlier else {}
        aside, metric = (time, outcome, weight), inherited.get("metric", metric)
        choices = shared.column_options(
            id, columns, drop, categories, missing, scale, fill, keep, log, no_log, text, aside, metric
        )
        choices = replace(choices, embed=embed, model=text_model or choices.model)
        if earlier:
            (same_rows,) = models.new_views(earlier, files, reading, None, missing)
            choices = models.same_columns(earlier, same_rows, choices)
        known: dict[str, Any] = {}
        if nodes:
            (graph,) = read_views(files, reading, ColumnOptions(columns=choices.columns), graph=True)
            graph, known["node_features"] = with_node_table(
                graph, nodes, reading, replace(choices, columns=())
            )
            views = [graph]
        else:
            views = read_views(files, reading, choices, edges, stream=not weight)
        if not quiet:
            results.say_notes(files, views)
        first = views[0]
        places_items = (
            has_distances and save and first.distances is not None and completed(first.distances) is not None
        )
        _refuse_for_others(first.is_graph, len(files), None if places_items else save, scheduler)
        check_table_path(table_path, first.X.shape[0])
        pairs, notes = read_constraints(must_link, cannot_link, first, encoding)
        for note in () if quiet else notes:
            console.say(note)
        settings = {"method": method.lower(), "metric": metric, "random_state": seed, "n_jobs": jobs}
        settings |= {"n_neighbors": neighbors, "n_landmarks": landmarks or "auto", "n_clusters": n_clusters}
        if weight:
            with naming(files[0]):
                known["sample_weight"] = row_weights(first, weight, reading)
        if earlier:
            with naming(files[0]):
                # An inherited number of clusters is no reason to merge a new group away.
                stands = inherited.get("n_clusters", "auto") != "auto"
                known["previous"] = earlier_of(earlier, same_rows)._replace(stands=stands)
        with results.placed(first, scheduler, jobs) as rows:
            model = _fit(rows, views, settings | inherited | given, {**pairs, **known})
            extra = results.asked_columns(
                model, confidence, levels, getattr(model, "outliers", None) is not None
            )
            if first.sides is not None:
                extra["side"] = first.sides
            result = results.Outcome(
                files,
                views,
                model,
                text=text,
                time=time,
                outcome=outcome,
                day_first=day_first,
                extra_columns=extra,
            )
            result.write(output, save, report, rows=not no_rows)
    result.show(output, save, report, as_json=as_json, quiet=quiet, verbose=verbose)


def _inherited(earlier: Any, context: Context) -> dict[str, Any]:
    """The previous model's settings, where the command gives none."""
    options = {"method": "method", "metric": "metric", "n_neighbors": "neighbors", "n_landmarks": "landmarks"}
    options |= {"outliers": "outliers", "min_cluster_size": "min_size", "n_clusters": "k"}
    sources = {name: context.get_parameter_source(option) for name, option in options.items()}
    return {name: getattr(earlier, name) for name, x in sources.items() if x and x.name == "DEFAULT"}


def _auto_or_share(given: str | None) -> str | float | None:
    if given is None or given.lower() == "auto":
        return given and "auto"
    with suppress(ValueError):
        share = float(given.removesuffix("%")) / (100 if given.endswith("%") else 1)
        if 0 <= share <= 0.5:
            return share
    raise InputError(f"--outliers takes auto, or a share up to a half, such as 0.02 or 2%; not {given!r}.")


def _refuse_for_others(is_graph: bool, n_files: int, save: Path | None, scheduler: str | None) -> None:
    if is_graph and save:
        raise InputError("--save needs a table: `predict` cannot add nodes to a graph.")
    if (is_graph or n_files > 1) and scheduler:
        raise InputError(
            "--scheduler needs one table: graphs and several views are clustered on this machine."
        )


def _fit(rows: "Dataset", views: list["Dataset"], settings: dict[str, Any], pairs: dict[str, Any]) -> Any:
    import eigencut
    from eigencut.cluster.estimators.model import Model

    if views[0].is_graph and settings["metric"] != "precomputed":
        settings, rows = settings | {"affinity": "precomputed"}, replace(rows, encoder=None)
    if len(views) > 1:
        return eigencut.MultiViewSpectralClustering(**settings).fit(views, **pairs)
    return Model(**settings).fit(rows, **pairs)
