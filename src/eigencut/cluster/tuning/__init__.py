"""Search a grid of settings, with the coordinates, neighbours, landmarks and weights found once."""

from eigencut.cluster.tuning.search import Search, tune

__all__ = ["Search", "tune"]
