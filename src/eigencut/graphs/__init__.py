"""Graphs to pass as `affinity=`. Public are the names in `__all__`, and their constructors' arguments."""

from eigencut.graphs.anchors import Anchors
from eigencut.graphs.entropic import Entropic
from eigencut.graphs.neighbors import Neighbors
from eigencut.graphs.trees import SpanningTrees
from eigencut.graphs.window.affinity import Window

__all__ = ["Anchors", "Entropic", "Neighbors", "SpanningTrees", "Window"]
