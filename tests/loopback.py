"""A real Dask cluster on loopback: two one-thread workers in processes of their own."""

import pytest

from eigencut.cli.scheduler import connected


@pytest.fixture(scope="module")
def client():
    with connected("local", 2) as client:
        yield client
