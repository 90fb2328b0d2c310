"""GML and GraphML, through networkx."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from eigencut._core import memory, progress
from eigencut._core.errors import InputError, import_extra
from eigencut._core.wording import hint
from eigencut.data.adapters.networkx import read
from eigencut.data.dataset import Dataset, as_texts
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.table import RawTable, column_names
from eigencut.data.tables.values import counted, fold, listed
from eigencut.data.tables.vectors import with_vectors
from eigencut.io.graph_files import WEIGHT
from eigencut.io.tables.reading import decoding
from eigencut.io.tables.text import find_encoding, open_bytes, open_text

# Strings and comments, which stay as they are; a number such as 1e-05; and igraph's NaN and Inf.
_GML_TOKEN = re.compile(r'"[^"]*"|#.*|(?<![\w.])(\d+)([eE][-+]?\d+)\b|\b(NaN|Inf)\b')


def read_network(path: Path, kind: str, encoding: str | None, options: ColumnOptions) -> Dataset:
    """`id` and `drop` name attributes of the nodes, and `columns` the edges' one that weighs them."""
    id = options.id
    networkx = import_extra("networkx", "networks", f"Reading {kind}")
    memory.require(20 * path.stat().st_size, f"Reading {path.name}", "Save it as an edge list.")
    with decoding(path, kind):
        if kind == "GraphML":
            graph = networkx.parse_graphml(_flat_graphml(path))
        else:
            with open_text(path, encoding or find_encoding(path)) as file:
                graph = networkx.parse_gml(_strict_gml(file.read()), label=None)
    weight = _weight(graph, options.columns)
    dataset = read(graph, weight, graph.graph.get("edge_default", {}).get(weight))
    progress.choice(
        f"Read {counted(graph.number_of_edges(), 'edge')}, "
        f"{'without weights' if weight is None else f'weighted by {weight!r}'}{hint('columns')}."
    )
    usual = graph.graph.get("node_default", {})
    frame = pd.DataFrame([usual | attributes for _, attributes in graph.nodes(data=True)])
    frame = frame.set_axis(column_names(list(frame.columns), frame.shape[1]), axis=1)
    frame = with_vectors(RawTable(frame), lambda name: False).frame
    names = list(frame.columns)
    dropped = options.named("drop", names) - options.named("text", names, optional=True)
    frame = frame.drop(columns=[name for name in dropped if not id or fold(name) != fold(id)])
    # GML numbers its nodes, and so does igraph in GraphML.
    wanted = [id] if id else ["label", "name"] if kind == "GML" else ["name"] * (next(iter(graph)) == "n0")
    spelled = {fold(name): name for name in frame.columns}
    if id and fold(id) not in (*spelled, "id"):
        raise InputError(f"--id: the nodes have no {id!r}. They have {listed(['id', *frame.columns])}.")
    for name in filter(None, (spelled.get(fold(word)) for word in wanted)):
        if id or (frame[name].notna().all() and frame[name].is_unique):
            progress.choice(f"Took the ids from the nodes' {name!r}{hint('id')}.")
            dataset, frame = (
                replace(dataset, ids=as_texts(frame[name]).rename("node")),
                frame.drop(columns=name),
            )
            break
    return replace(dataset, frame=frame if frame.size else None)


def _strict_gml(text: str) -> str:
    """networkx reads 1e-05 as 1 and a key e, and refuses the repeated edges of many published files."""
    text = _GML_TOKEN.sub(lambda x: f"{x[1]}.0{x[2]}" if x[1] else x[0].upper() if x[3] else x[0], text)
    return re.sub(r'(?m)(^|")\s*graph\s*\[', r"\1 graph [ multigraph 1 ", text, count=1)


def _flat_graphml(path: Path) -> str:
    """The file as one plain graph. networkx skips the graphs inside nodes, and all after the first."""
    with open_bytes(path) as file:
        root = ElementTree.parse(file).getroot()
    top, *others = root.findall("{*}graph") or [root]
    if others:
        raise InputError(f"There are {len(others) + 1} graphs side by side. Save each in a file of its own.")
    if top.find(".//{*}hyperedge") is not None:
        raise InputError("There are hyperedges. List each one's members, and give that with --bipartite.")
    nodes, edges = top.findall(".//{*}node"), top.findall(".//{*}edge")
    linked = {edge.get(end) for edge in edges for end in ("source", "target")}
    groups = {node for node in nodes if node.find("{*}graph") is not None and node.get("id") not in linked}
    if groups:
        progress.choice(f"Read the graphs inside {counted(len(groups), 'node')} in place of those nodes.")
    for item in (*nodes, *edges):
        item[:] = item.findall("{*}data")
        item.attrib.pop("yfiles.foldertype", None)
        if item.attrib.pop("directed", None) == "true":  # networkx refuses a mixture.
            top.set("edgedefault", "directed")
    if top is not root:
        top[:] = [*top.findall("{*}data"), *(node for node in nodes if node not in groups), *edges]
    return ElementTree.tostring(root, "unicode")


def _weight(graph: Any, chosen: tuple[str, ...]) -> str | None:
    keys = [*dict.fromkeys(key for *_, data in graph.edges(data=True) for key in data)]
    keys += graph.graph.get("edge_default", ())
    if not chosen:
        likely = [key for key in keys if WEIGHT.fullmatch(fold(key))]
        return min(likely, key=lambda key: fold(key) != "weight", default=None)
    for key in keys:
        if [fold(key)] == list(map(fold, chosen)):
            return str(key)
    raise InputError(f"--columns takes the edges' weight here. They have {listed(keys) or 'no attributes'}.")
