import sys
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from command import command as cli  # noqa: F401
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

GROUPS = np.arange(30) % 3
NAMES = [f"Zoë {n}" for n in range(30)]
POINTS, MOONS = make_moons(150, noise=0.04, random_state=0)
TOWNS = [f"town {n}" for n in range(150)]
DISTANCES = pd.DataFrame(squareform(pdist(POINTS)).round(4) * 100, TOWNS, TOWNS)


def complete_graph(weight):
    """Only the weights show the groups."""
    graph = nx.Graph()
    graph.add_nodes_from((name, {"team": "xyz"[group]}) for name, group in zip(NAMES, GROUPS, strict=True))
    pairs = [(a, b) for a in range(30) for b in range(a)]
    graph.add_edges_from((NAMES[a], NAMES[b], {weight: 9.0 if a % 3 == b % 3 else 0.5}) for a, b in pairs)
    return graph


@pytest.mark.parametrize("name", ["g.gml", "g.gml.gz", "g.graphml", "igraph.gml", "igraph.graphml"])
def test_graph_files_give_names_and_weights(cli, name):
    graph = complete_graph("value" if ".gml" in name else "weight")
    if name.startswith("igraph"):
        other = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
        other.write(name)
    else:
        (nx.write_gml if ".gml" in name else nx.write_graphml)(graph, name)
    facts = cli.facts(f"cluster {name} -k 3")
    assert (facts["ids"], ari(GROUPS, facts["labels"])) == (NAMES, 1)


def test_attributes_are_chosen_by_name_and_describe_the_clusters(cli):
    nx.write_graphml(complete_graph("calls"), "g.graphml")
    facts = cli.facts("cluster g.graphml -k 3 --columns Calls --id team --report r.html")
    assert ari(facts["ids"], facts["labels"]) == 1
    assert "They have calls" in cli.refusal("cluster g.graphml --columns mails")
    assert "They have id, team" in cli.refusal("cluster g.graphml --id club")


@pytest.mark.parametrize("newline", ["\n", " "])
def test_gml_as_it_is_published(cli, newline):
    nodes = "".join(f"  node\n  [\n    id {n}\n  ]\n" for n in range(1, 7))
    pairs = [(1, 2), (1, 2), (2, 3), (3, 1), (4, 5), (5, 6), (6, 4), (3, 4)]
    edges = "".join(f"  edge [ source {a} target {b} ]\n" for a, b in pairs)
    text = f'Creator "A graph [by hand]"\ngraph\n[\n  directed 1\n{nodes}{edges}]\n'
    Path("g.gml").write_text(text.replace("\n", newline))
    facts = cli.facts("cluster g.gml -k 2")
    assert (facts["ids"], ari([0, 0, 0, 1, 1, 1], facts["labels"])) == (list("123456"), 1)
    assert "1 repeated edge" in facts["notes"]


def test_a_damaged_graph_file_and_a_missing_library_are_named(cli, monkeypatch):
    Path("g.graphml").write_text("<graphml><graph>")
    assert "is not GraphML" in cli.refusal("cluster g.graphml")
    monkeypatch.setitem(sys.modules, "networkx", None)
    assert '"networks" extra' in cli.refusal("cluster g.graphml")


def test_both_sides_of_a_bipartite_graph_are_labelled(cli):
    buyers, goods = np.arange(90) % 3, np.arange(30) // 10
    bought = np.random.default_rng(0).random((90, 30)) < np.where(buyers[:, None] == goods, 0.6, 0.02)
    pd.DataFrame(np.argwhere(bought), columns=["buyer", "good"]).to_csv("sales.csv", index=False)
    sp.save_npz("sales.npz", sp.csr_array(bought))
    for name, side in [("sales.csv --edges", "buyer"), ("sales.csv", "buyer"), ("sales.npz", "row")]:
        cli(f"cluster {name} --bipartite -o labels.csv")
        labels = pd.read_csv("labels.csv")
        assert (labels.columns.tolist(), len(labels)) == (["node", "cluster", "side"], 120)
        assert ari(np.where(labels.side == side, labels.node % 3, labels.node // 10), labels.cluster) > 0.95
    cli("tune sales.csv --bipartite -k 2,3 -o labels.csv")
    assert pd.read_csv("labels.csv").side.value_counts().to_dict() == {"buyer": 90, "good": 30}


@pytest.mark.parametrize("name", ["m.csv", "m.xlsx", "m.parquet"])
def test_a_table_of_links_is_not_read_as_a_list_of_edges(cli, name):
    def write(table):
        getattr(table, {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[name[2:]])(name)

    write(nx.to_pandas_adjacency(complete_graph("weight"), nonedge=np.nan))
    facts = cli.facts(f"cluster {name} {name} --edges -k 3")
    assert (facts["ids"], ari(GROUPS, facts["labels"])) == (NAMES, 1)
    goods = [str(n * n) for n in range(12)]
    write(pd.DataFrame(1 + 20 * (GROUPS[:, None] == GROUPS[:12]), NAMES, goods))
    facts = cli.facts(f"cluster {name} --bipartite -k 3")
    assert (facts["ids"], ari([*GROUPS, *GROUPS[:12]], facts["labels"])) == (NAMES + goods, 1)


def test_half_precision_weights(cli):
    np.save("g.npy", nx.to_numpy_array(complete_graph("weight"), dtype=np.float16))
    cli("cluster g.npy --edges -k 3 -o labels.npy --report r.html")
    assert ari(GROUPS, np.load("labels.npy")) == 1


LOWER = np.tri(150, dtype=bool)
PAIRS = DISTANCES.where(~LOWER).stack().dropna().rename_axis(["from", "to"]).rename("km")
FORMS = {
    "named.csv": DISTANCES.to_csv,
    "named.parquet": DISTANCES.to_parquet,
    "shuffled.csv": DISTANCES.iloc[:, ::-1].to_csv,
    "header.csv": lambda name: DISTANCES.to_csv(name, index=False),
    "bare.csv": lambda name: DISTANCES.to_csv(name, index=False, header=False),
    "trailing.csv": lambda name: DISTANCES.to_csv(name, lineterminator=",\n"),
    "lower.csv": DISTANCES.where(LOWER).to_csv,
    "upper.csv": DISTANCES.where(LOWER.T).to_csv,
    "zeros.npy": lambda name: np.save(name, DISTANCES.where(LOWER, 0)),
    "condensed.npy": lambda name: np.save(name, pdist(POINTS)),
    "nearest.npz": lambda name: sp.save_npz(name, kneighbors_graph(POINTS, 20, mode="distance")),
    "pairs.csv --edges": PAIRS.to_csv,
}


@pytest.mark.parametrize("form", FORMS)
def test_distances_in_any_form(cli, form):
    FORMS[form](form.split()[0])
    facts = cli.facts(f"cluster {form} --distances -k 2")
    assert ari(MOONS, facts["labels"]) == 1
    assert facts.get("ids") == (None if "bare" in form or ".np" in form else TOWNS)


def test_what_is_no_table_of_distances_is_refused_and_what_is_one_is_noticed(cli):
    for table, cause in [
        (DISTANCES[:40], "40 rows"),
        (-DISTANCES, "negative"),
        (400 - DISTANCES, "diagonal"),
    ]:
        table.to_csv("d.csv")
        assert cause in cli.refusal("cluster d.csv --distances")
    assert "cannot be given together" in cli.refusal("cluster d.csv --distances --transpose")
    DISTANCES.to_csv("d.csv")
    assert "add --distances" in cli("cluster d.csv -k 2 --columns '*'").err


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_a_table_of_distances_needs_no_flag(cli, unit):
    (DISTANCES * unit).to_csv("d.csv")
    facts = cli.facts("cluster d.csv -k 2")
    assert (facts["ids"], ari(MOONS, facts["labels"])) == (TOWNS, 1)


@pytest.mark.parametrize(("within", "between"), [(0.9, 0.6), (1, 0)])
def test_a_table_of_similarities_is_not_taken_for_distances(cli, within, between):
    noise = squareform(np.random.default_rng(0).uniform(0, 0.05, 30 * 29 // 2))
    weights = (np.where(GROUPS[:, None] == GROUPS, within, between) + noise) * (1 - np.eye(30))
    pd.DataFrame(weights, NAMES, NAMES).to_csv("w.csv")
    facts = cli.facts("cluster w.csv -k 3")
    assert "distances" not in facts["notes"] and ari(GROUPS, facts["labels"]) == 1


def test_a_bare_edge_list_needs_no_flag(cli):
    edges = nx.to_pandas_edgelist(complete_graph("weight"))
    edges.to_csv("e.csv", index=False)
    facts = cli.facts("cluster e.csv -k 3")
    assert (facts["ids"], ari(GROUPS, facts["labels"])) == (NAMES, 1)
    assert cli.facts("cluster e.csv -k 2 --columns weight")["n_rows"] == len(edges)


def test_edges_with_a_distance_are_read_as_distances(cli):
    near = PAIRS[PAIRS < 40]
    near.rename("Distance").to_csv("pairs.csv")
    facts = cli.facts("cluster pairs.csv --edges -k 2")
    assert "as distances" in facts["notes"]
    assert ari(pd.Series(MOONS, TOWNS)[facts["ids"]], facts["labels"]) == 1
    assert "as distances" not in cli.facts("cluster pairs.csv --edges -k 2 --columns 1,2,3")["notes"]
    near.rename("cost").to_csv("pairs.csv")
    assert "add --distances" in cli("cluster pairs.csv --edges -k 2").err
