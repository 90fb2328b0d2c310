"""The command line. Commands import numerical libraries inside their functions, so `--help` is quick."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from eigencut import __version__
from eigencut._core.wording import spelling
from eigencut.cli import (
    cluster,
    compile,
    console,
    demo,
    edit,
    interrupts,
    options,
    predict,
    segment,
    start,
    tune,
    update,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        console.result(f"eigencut {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Spectral clustering of large tables, embeddings, graphs, images and video."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_overview)
    of_tables = cluster.cluster, predict.predict, update.update, edit.edit
    for command in (*of_tables, segment.segment, tune.tune, demo.demo, compile.compile):
        app.command()(command)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command in this process and return its exit status."""
    try:
        with console.plain_warnings(), spelling(options.flag):
            build_app()(list(arguments), prog_name="eigencut")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        return console.report_error(error)
    return 0


def main() -> None:
    with interrupts.stop_promptly(), start.lean():
        status = run(sys.argv[1:])
    sys.exit(status)
