"""`eigencut compile`."""

from eigencut.cli import console, options


def compile(quiet: options.Quiet = False) -> None:
    """Compile every kernel now, so that no later run waits. For containers and Dask workers."""
    with console.working(quiet):
        from eigencut._core import progress
        from eigencut.cli.warm_up import WARM_UPS

        for name, run in reversed(WARM_UPS.items()):  # Other processes start from the other end.
            with progress.stage(name), progress.recording():
                run()
    if not quiet:
        console.say("Every kernel is compiled.")
