"""Benchmarks. Run them as `python -m benchmarks.NAME --data DIR`."""
