"""igraph graphs."""

from typing import Any

from eigencut.data.dataset import Dataset
from eigencut.data.networks import network


def read(graph: Any) -> Dataset:
    nodes = graph.vs["name"] if graph.is_named() else range(graph.vcount())
    weights = graph.es["weight"] if graph.is_weighted() else [None] * graph.ecount()
    others = {name: graph.es[name] for name in graph.edge_attributes() if name != "weight"}
    return network(nodes, graph.get_edgelist(), weights, graph.is_directed(), others)
