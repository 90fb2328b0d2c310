"""networkx graphs: plain, directed, or with parallel edges."""

from typing import Any

from eigencut.data.dataset import Dataset
from eigencut.data.networks import network


def read(graph: Any, weight: str | None = "weight", default: Any = None) -> Dataset:
    places = {node: place for place, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = [(places[one], places[other]) for one, other, _ in edges]
    weights = [data.get(weight, default) for *_, data in edges]
    names = dict.fromkeys(name for *_, data in edges for name in data if name != weight)
    usual = graph.graph.get("edge_default", {})  # From GraphML.
    others = {name: [data.get(name, usual.get(name)) for *_, data in edges] for name in names}
    return network(list(places), ends, weights, graph.is_directed(), others)
