"""networkx graphs: plain, directed, or with parallel edges."""

from typing import Any

from eigencut.data.dataset import Dataset
from eigencut.data.networks import network


def read(graph: Any, weight: str | None = "weight", default: Any = None) -> Dataset:
    places = {node: place for place, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = [(places[one], places[other]) for one, other, _ in edges]
    return network(list(places), ends, [edge[2].get(weight, default) for edge in edges], graph.is_directed())
