import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from eigencut import InputError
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
        (EDGES + "a,b,-1\n", "'-1' in row 5 .* is negative"),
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
