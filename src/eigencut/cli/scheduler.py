"""Connect to Dask, and hand it a table."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from eigencut._core import progress
from eigencut._core.blocks import thread_count
from eigencut._core.errors import InputError, import_extra
from eigencut.cli.interrupts import deaf_children
from eigencut.data.sources import Source, portable_source

LOCAL = "local"
_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str, n_workers: int | None = None) -> Iterator[Any]:
    """A client of the scheduler at `address`. "local" starts one-thread workers here, one for each core."""
    dask = import_extra("distributed", "dask", "Working on a Dask cluster")
    with ExitStack() as stack:
        with progress.stage("starting Dask"), deaf_children():
            target = address
            if address == LOCAL:
                cluster = dask.LocalCluster(
                    n_workers=n_workers if n_workers and n_workers > 0 else thread_count(),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
                target = stack.enter_context(cluster)
            try:
                client = stack.enter_context(dask.Client(target, timeout=_CONNECT_SECONDS))
            except (OSError, ValueError) as error:
                raise InputError(
                    f'No Dask scheduler answers at {address} ({error}). Give tcp://HOST:PORT, or "{LOCAL}".'
                ) from None
        if not client.nthreads():
            progress.finding("The scheduler has no workers yet. The job waits for one.", warn=True)
        try:
            yield client
        except BaseException as error:
            # Dask would log a traceback for every task that it abandons.
            for name in ("asyncio", "distributed", "tornado"):
                logging.getLogger(name).setLevel(logging.CRITICAL)
            if isinstance(error, dask.KilledWorker):
                raise InputError("Dask's workers keep dying on one block. Give them more memory.") from None
            if isinstance(error, CancelledError | dask.comm.CommClosedError):
                raise InputError(f"The Dask scheduler at {address} went away during the job.") from None
            raise


def distributed(table: Any) -> Source:
    """`table` for Dask's workers. They read a file by themselves, so they must see it under the same path."""
    return (table if isinstance(table, Source) else portable_source(table)).on_dask()
