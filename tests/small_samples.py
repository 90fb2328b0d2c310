"""Makes a few thousand rows count as very many."""

import pytest

from eigencut.data import sources
from eigencut.geometry import sampling


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    for name in ("ALL_ROWS", "SAMPLE_ROWS", "FLAT_SAMPLE_ROWS"):
        monkeypatch.setattr(sampling, name, 3000)
    monkeypatch.setattr(sources, "MAPPED_BYTES", 1)
    monkeypatch.setattr(sources, "_CHUNK_ROWS", 8192)
