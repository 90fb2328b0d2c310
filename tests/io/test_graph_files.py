import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from eigencut import EigencutWarning, InputError
from eigencut.data.adapters import as_dataset
from eigencut.data.tables.columns import ColumnOptions
from eigencut.io.dataset import read_dataset
from eigencut.io.pairs import read_pairs
from eigencut.io.tables.layout import ReadOptions

WEIGHTS = np.array([[0, 2, 0.5, 0], [2, 0, 1, 0], [0.5, 1, 0, 3], [0, 0, 3, 0]])
EDGES = "007,NA,2\nNA,#x,1\n007,#x,0.5\n#x,7,3\n"


def read(folder, content, columns=(), **options):
    (folder / "edges.txt").write_text(content)
    return read_dataset(
        folder / "edges.txt", ReadOptions(**options), ColumnOptions(columns=columns), graph=True
    )


@pytest.mark.parametrize(
    "content",
    [
        EDGES,
        "source,target,weight\n" + EDGES,
        "who,whom,calls\n" + EDGES,
        "My network\n\nfrom,to,w\n" + EDGES + "\n",
        "# Directed graph\n# From\tTo\tWeight\n" + EDGES.replace(",", "\t"),
        "% sym weighted\n" + EDGES.replace(",", "  "),
        EDGES.replace(",", ";").replace(".", ","),
        EDGES.replace(",", ", "),
        EDGES.replace(",1\n", "\n"),
        EDGES + "NA,007,2\n",
        EDGES.replace("7,3", "7,1\n#x,7,2"),
        "Weight,Type,Source,Target\n2,u,007,NA\n1,u,NA,#x\n0.5,u,007,#x\n3,u,#x,7\n",
    ],
)
def test_edge_lists_as_people_save_them(tmp_path, content):
    graph = read(tmp_path, content)
    assert graph.ids.tolist() == ["007", "NA", "#x", "7"]
    np.testing.assert_array_equal(graph.X.toarray(), WEIGHTS)


@pytest.mark.parametrize("header", ["", "source,target\n", "node1,node2\n", "u,v\n"])
@pytest.mark.parametrize("names", [["New York", "Oslo", "San José", "Rome"], ["0", "1", "2", "10"]])
def test_edges_without_weights(tmp_path, header, names):
    graph = read(
        tmp_path, header + "".join(f"{names[a]},{names[b]}\n" for a, b in [(0, 1), (1, 2), (0, 2), (2, 3)])
    )
    assert graph.ids.tolist() == names
    np.testing.assert_array_equal(graph.X.toarray(), WEIGHTS > 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (EDGES + "a,b,heavy\n", "'heavy' in row 5"),
        (EDGES + "a\n", "Row 5 names only one end"),
        ("a\nb\nc\n", "two node names"),
        ("source,target\n", "no edges"),
        ("ann,bob\ncy,di\ndi,ed\n", "could be a header or an edge.*--no-header"),
        ("ann bob\nbob cy\nNew York ann\n", "row 3"),
    ],
)
def test_faults_in_edge_lists_are_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_options_settle_an_edge_list(tmp_path):
    assert len(read(tmp_path, "ann,bob\ncy,di\ndi,ed\n", header=False).ids) == 5
    assert read(tmp_path, "source,target,weight\n" + EDGES, ("source,target",)).X.max() == 1


@pytest.mark.parametrize("symmetry", ["symmetric", "general"])
def test_matrix_market(tmp_path, symmetry):
    scipy.io.mmwrite(tmp_path / "g.mtx", sp.coo_array(WEIGHTS), symmetry=symmetry)
    graph = read_dataset(tmp_path / "g.mtx")
    assert graph.is_graph
    np.testing.assert_array_equal(graph.X.toarray(), WEIGHTS)


def test_matrix_market_that_claims_too_much_is_refused(tmp_path):
    (tmp_path / "g.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n9 9 {10**13}\n1 1 1\n")
    with pytest.raises(InputError, match="memory"):
        read_dataset(tmp_path / "g.mtx")


def test_pairs_of_ids_or_row_numbers(tmp_path):
    path, ids = tmp_path / "pairs.csv", pd.Series(["007", "7", "NA", "x", "x"], name="id")
    for content in ("007,NA\n7,007\n", "first;second\n007; NA\n\n7; 007\n"):
        path.write_text(content)
        assert read_pairs(path, ids, 5).tolist() == [[0, 2], [1, 0]]
    path.write_text("0 4\n")
    assert read_pairs(path, None, 5).tolist() == [[0, 4]]
    for content, cause in [
        ("7,NA\n7,8\n", "'8' in row 2 is not in the column 'id'"),
        ("7,x\n", "several rows"),
    ]:
        path.write_text(content)
        with pytest.raises(InputError, match=cause):
            read_pairs(path, ids, 5)


@pytest.mark.parametrize("content", ["P901,P902\nP001,P002\n", "p001,p002\nP001,P002\n", "P901,P902\n"])
def test_a_mistyped_first_pair_is_no_header(tmp_path, content):
    (tmp_path / "pairs.csv").write_text(content)
    with pytest.raises(InputError, match="in row 1 is not in the column 'id'"):
        read_pairs(tmp_path / "pairs.csv", pd.Series(["P001", "P002"], name="id"), 2)


@pytest.mark.parametrize(("name", "save"), [("pairs.npy", np.save), ("pairs.txt", np.savetxt)])
def test_pairs_as_numpy_saves_them(tmp_path, name, save):
    save(tmp_path / name, [[3, 1], [4, 0]])
    assert read_pairs(tmp_path / name, None, 5).tolist() == [[3, 1], [4, 0]]
    save(tmp_path / name, [[3, 1], [4, 0.5]])
    with pytest.raises(InputError, match="in row 2 is not a row number"):
        read_pairs(tmp_path / name, None, 5)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Id,Label,Age", "p{n},Member {n},2{n}"),
        ("Id,Label", "p{n},p{n}"),
        ("team,name,age", "t{team},p{n},2{n}"),
        ("id,name,age", "{n},p{n},2{n}"),
    ],
)
def test_a_table_of_nodes_is_no_edge_list(tmp_path, header, row):
    content = "\n".join([header, *(row.format(n=n, team=n % 3) for n in range(30))])
    with pytest.raises(InputError, match="table of nodes"):
        read(tmp_path, content)
    assert read(tmp_path, content, ("1,2",)).X.nnz >= 30


@pytest.mark.filterwarnings("error")
def test_a_row_for_each_node_may_still_be_an_edge(tmp_path):
    tree = "".join(f"{n},{n // 3}\n" for n in range(1, 30))
    for header in ("", "source,target\n", "employee,boss\n", "id1,id2\n"):
        assert read(tmp_path, header + tree).X.nnz == 58
    with pytest.warns(EigencutWarning, match="table of nodes"):
        read(tmp_path, "id,age\n" + tree)


def test_lists_of_neighbours_are_refused(tmp_path):
    lines = (",".join(map(str, range(n, n + 5 - n % 3))) for n in range(30))
    with pytest.raises(InputError, match="one edge a line"):
        read(tmp_path, "\n".join(lines))


@pytest.mark.parametrize(
    ("header", "friend", "foe"),
    [
        ("source,target,sign\n", "+", "-"),
        ("", "+", "−"),
        ("source,target,Sign\n", "1", "-1"),
        ("source,target,weight\n", "1", "-4"),
        ("source,target,weight,sign\n", "1,1", "4,(1)"),
        ("source,target,weight,sign\n", "1,1", "4,1-"),
        ("source,target,weight,edge_sign\n", "1,+1", "4,-1"),
        ("source,target,polarity,calls\n", "1,1", "-1,4"),
        ("source,target,relation\n", "Friend", "Foe"),
        ("source,target,weight,type\n", "1,positive", "4,negative"),
    ],
)
def test_an_edge_with_a_negative_sign_has_a_negative_weight(tmp_path, header, friend, foe):
    graph = read(tmp_path, f"{header}a,b,{friend}\nb,c,{foe}\na,c,{foe}\nc,d,{friend}\n")
    foes = np.array([[0, 0, 1, 0], [0, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0, 0]]) * (4 if "4" in foe else 1)
    np.testing.assert_array_equal(graph.X.toarray(), np.eye(4)[[1, 0, 3, 2]] - foes)


def test_dashes_for_blanks_are_no_signs(tmp_path):
    assert read(tmp_path, "source,target,note\na,b,-\nb,c,-\nc,d,friend\nd,e,met at work\n").X.nnz == 8


@pytest.mark.parametrize("name", ["g.gml", "g.graphml", "networkx", "igraph"])
def test_signs_in_files_and_objects_of_graphs(tmp_path, name):
    graph = nx.Graph([(0, 1, {"sign": 1}), (1, 2, {"sign": -1})])
    nx.write_gml(graph, tmp_path / "g.gml")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    objects = {"networkx": graph, "igraph": igraph.Graph.from_networkx(graph)}
    found = as_dataset(objects[name]) if name in objects else read_dataset(tmp_path / name)
    assert found.X.toarray().tolist() == [[0, 1, 0], [1, 0, -1], [0, -1, 0]]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('% A comment\n\n*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n*Edges 1\n1 2', "Pajek"),
        ("*network teams\n*vertices 2\n*edgeslist\n1 2", "Pajek"),
        ("DL\nN=2\nformat = edgelist1\ndata:\n1 2", "UCINET"),
        ("nodedef>name VARCHAR\na\nb\nedgedef>node1 VARCHAR,node2 VARCHAR\na,b", "GDF"),
        ("*Node data\nID age\na 1\n*Tie data\nfrom to\na b", "VNA"),
        ("// Teams\ndigraph G {\na -> b\n}", "DOT"),
        ("c Teams\nc\np edge 2 1\ne 1 2", "DIMACS"),
        ('Creator "igraph"\nVersion 1\ngraph\n[\n node [ id 1 ]\n]', "Name it .gml"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1", "Name it .mtx"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_formats_of_graphs_are_refused_by_name(tmp_path, content, name, encoding):
    (tmp_path / "g.net").write_text(content, encoding, newline="\r\n")
    for graph in (False, True):
        with pytest.raises(InputError, match=name):
            read_dataset(tmp_path / "g.net", graph=graph)


@pytest.mark.parametrize("weight", ["1e-05", "2E3", "+5e+2", "1.5e-3", "12.e1"])
def test_gml_numbers_as_other_programs_print_them(tmp_path, weight):
    nodes = 'node [ id 0 label "1e5 # NaN" size NaN ] node [ id 1 label "b" size -Inf ]'
    (tmp_path / "g.gml").write_text(f"graph [ {nodes} edge [ source 0 target 1 weight {weight} ] ]")
    graph = read_dataset(tmp_path / "g.gml")
    assert (graph.ids.tolist(), graph.X[0, 1]) == (["1e5 # NaN", "b"], float(weight))


def graphml(folder, graphs, namespace=' xmlns="http://graphml.graphdrawing.org/xmlns"'):
    key = '<key id="w" for="edge" attr.name="weight" attr.type="double"><default>2</default></key>'
    (folder / "g.graphml").write_text(f"<graphml{namespace}>{key}{graphs}</graphml>")
    return read_dataset(folder / "g.graphml")


@pytest.mark.parametrize("kind", ["", 'yfiles.foldertype="group"', 'yfiles.foldertype="folder"'])
@pytest.mark.parametrize("namespace", [(), ("",)])
def test_nested_graphml_is_read_as_one_graph(tmp_path, kind, namespace):
    inner = '<node id="a"/><node id="b"/><edge source="a" target="b"><data key="w">3</data></edge>'
    for name in ("team", "firm"):
        inner = f'<node id="{name}" {kind}><graph>{inner}</graph></node>'
    graph = graphml(
        tmp_path, f'<graph>{inner}<edge source="firm" target="a" directed="true"/></graph>', *namespace
    )
    assert graph.ids.tolist() == ["firm", "a", "b"]
    assert graph.X.toarray().tolist() == [[0, 2, 0], [2, 0, 3], [0, 3, 0]]


@pytest.mark.parametrize(
    ("graphs", "cause"),
    [('<graph><node id="a"/></graph>' * 2, "2 graphs"), ("<graph><hyperedge/></graph>", "are hyperedges")],
)
def test_graphml_that_is_not_one_graph_is_refused(tmp_path, graphs, cause):
    with pytest.raises(InputError, match=cause):
        graphml(tmp_path, graphs)
