"""networkx graphs: plain, directed, or with parallel edges."""

from typing import Any

from eigencut.data.dataset import Dataset
from eigencut.data.networks import network


def read(graph: Any, weight: str = "weight") -> Dataset:
    places = {node: place for place, node in enumerate(graph)}
    edges = list(graph.edges(data=weight))
    ends = [(places[one], places[other]) for one, other, _ in edges]
    return network(list(places), ends, [edge[2] for edge in edges], graph.is_directed())
