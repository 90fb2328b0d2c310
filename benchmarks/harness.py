"""What the benchmarks share: options, a fresh process for each contestant, and tables."""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from pathlib import Path

OUT = Path(__file__).parent / "out"


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, metavar="DIR", help="folder of data sets; default: download")
    parser.add_argument("--seeds", type=int, default=5, help="seeds to average over")
    return parser


def timed(function, *arguments, **keywords):
    """(result, seconds)"""
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - start


def spread(values):
    """The median, with the range."""
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def peak_gb():
    """This process's peak resident memory."""
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage would count the parent's peak too.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def _child(pipe, function, arguments):
    pipe.send(function(*arguments) | {"peak_gb": peak_gb()})


def in_own_process(function, *arguments, limit=None):
    """The dict that a module-level `function` returns, with `peak_gb`; None on failure or timeout."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(sender, function, arguments))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(limit) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def print_table(header, rows):
    """A Markdown table. Floats get three significant figures."""
    cells = [[f"{x:.3g}" if isinstance(x, float) else str(x) for x in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("| " + " | ".join(x.ljust(width) for x, width in zip(row, widths, strict=True)) + " |")
    print(flush=True)
