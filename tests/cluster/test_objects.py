import subprocess
import sys

import anndata
import dask.dataframe as dd
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from counts import cells, write_h5ad
from people import people
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics.pairwise import rbf_kernel

from eigencut import (
    InputError,
    MultiViewSpectralClustering,
    SpectralClustering,
    SpectralEmbedding,
    TableEncoder,
    cluster_anndata,
    explain,
    load,
)

TABLE, GROUPS = people()
NUMBERS = TABLE[["age", "balance"]]
NODES = [("node", 89 - n) for n in range(90)]
EDGES = [(a, b, 9.0 if a % 3 == b % 3 else 0.3) for a in range(90) for b in range(a)]


def networkx_graph(kind=nx.Graph):
    graph = kind()
    graph.add_nodes_from(NODES)
    graph.add_weighted_edges_from((NODES[a], NODES[b], weight) for a, b, weight in EDGES)
    return graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
def test_graph_objects_are_clustered_by_weight_in_node_order(kind):
    for graph in (networkx_graph(kind), igraph.Graph.from_networkx(networkx_graph(kind))):
        model = SpectralClustering(3).fit(graph)
        assert (ari(GROUPS, model.labels_), model.affinity) == (1, "auto")
        assert model.affinity_matrix_[0, 3] == 30 * model.affinity_matrix_[0, 1]
    assert explain(model, graph).clusters["size"].tolist() == [30] * 3


def test_a_bad_weight_is_named():
    with pytest.raises(InputError, match="from 'a' to 'b' has the weight inf"):
        SpectralClustering(2).fit(nx.Graph([("a", "b", {"weight": np.inf}), ("b", "c")]))


@pytest.mark.parametrize(
    "thing", [{"a": [1]}, [{"a": 1}], ["a"], "rows.csv", iter([[1]]), pl.LazyFrame({"a": [1]})]
)
def test_an_unknown_object_is_refused_by_name(thing):
    with pytest.raises(InputError, match=type(thing).__name__):
        SpectralClustering(2).fit(thing)


def test_whatever_holds_rows_of_numbers_is_a_matrix():
    X = (NUMBERS / NUMBERS.std()).to_numpy()
    rows = type("Rows", (), {"__len__": X.__len__, "__getitem__": X.__getitem__})()
    model = SpectralClustering(3).fit(pd.Series(list(X)))
    for data in (pd.Series(X.tolist()), memoryview(X), rows):
        assert np.array_equal(model.predict(data), model.predict(X))


def test_an_encoder_that_would_not_be_used_is_refused():
    for data in (networkx_graph(), cells()[0]):
        with pytest.raises(InputError, match="encoder"):
            SpectralClustering(3, encoder=TableEncoder()).fit(data)


def test_no_library_is_imported_before_it_is_needed():
    script = """
import sys, eigencut.io.views
from eigencut import TableEncoder, cluster_anndata, load
assert not {"anndata", "networkx", "igraph", "polars", "dask", "h5py"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_polars_frame_gives_the_labels_of_a_pandas_one():
    model = SpectralClustering(5).fit(pl.from_pandas(TABLE))
    assert np.array_equal(model.labels_, SpectralClustering(5).fit_predict(TABLE))
    assert np.array_equal(model.predict(pl.from_pandas(TABLE)), model.predict(TABLE))
    assert explain(model, pl.from_pandas(TABLE)).profile.columns.tolist()[:2] == ["age", "income"]


@pytest.mark.parametrize("table", [NUMBERS, TABLE], ids=["numbers", "mixed"])
def test_results_line_up_with_a_filtered_dask_frame(table):
    frame = dd.from_pandas(table, npartitions=6)
    frame = frame.map_partitions(lambda part: part[part.index // 15 % 3 > 0], meta=frame._meta)
    model = SpectralClustering(3).fit(frame)
    results = {"own": model.labels_, "new": model.predict(frame), "level": model.levels_[:, model.level_]}
    labelled = frame.assign(**results, score=model.outlier_scores_).compute()
    assert [ari(GROUPS[labelled.index], labelled[name]) for name in results] == [1, 1, 1]


def test_an_anndata_is_fitted_and_left_as_it_was(tmp_path):
    adata, kinds = cells()
    before = adata.X.copy()
    model = SpectralClustering(3).fit(adata)
    assert ari(kinds, model.labels_) == 1
    assert "raw counts" in str(model.report_)
    assert (before != adata.X).nnz == 0
    assert "raw counts" not in str(SpectralClustering(3, encoder=None).fit(adata).report_)
    assert np.array_equal(model.predict(adata.to_df().iloc[:, ::-1]), model.labels_)
    write_h5ad(adata, tmp_path / "cells.h5ad")
    assert np.array_equal(
        model.predict(anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")), model.labels_
    )


def test_cluster_anndata_writes_what_scanpy_s_users_expect(tmp_path):
    adata, kinds = cells()
    adata.obsm["X_pca"] = np.random.default_rng(0).normal(9 * (kinds[:, None] > 0), size=(90, 3))
    adata.uns["eigencut_colors"] = ["red"]
    assert cluster_anndata(adata, 3, "X", outliers="auto") is None
    assert "raw counts" in adata.uns["eigencut"]["report"]
    cluster_anndata(adata)
    write_h5ad(adata, tmp_path / "cells.h5ad")
    read = anndata.read_h5ad(tmp_path / "cells.h5ad")
    written, labels = read.uns["eigencut"], read.obs["eigencut"]
    assert (labels.cat.categories.tolist(), ari(kinds > 0, labels)) == (["0", "1"], 1)
    assert written["params"] == {"n_clusters": "auto", "use_rep": "X_pca", "random_state": 0}
    assert sorted(read.obs) == ["eigencut", *written["levels"]]
    assert read.obs[written["levels"][written["level"]]].equals(labels)
    assert list(read.uns) == ["eigencut"]
    assert ari(kinds, cluster_anndata(adata, 3, "X", "kind", copy=True).obs["kind"]) == 1
    assert "kind" not in adata.obs


def test_the_most_variable_genes_are_those_that_mark_the_cells(monkeypatch):
    monkeypatch.setattr("eigencut.data.cells._VARIABLE_GENES", 40)
    monkeypatch.setattr("eigencut.data.cells._MEAN_BINS", 2)
    adata, kinds = cells()
    model = SpectralClustering(3).fit(adata)
    assert (model.n_features_in_, ari(kinds, model.labels_)) == (40, 1)
    assert np.sum(model._cells.kept < 30) >= 25


@pytest.mark.parametrize("method", ["auto", "lll"])
def test_several_views_are_saved(tmp_path, method):
    views = [TABLE[["age", "city"]], sp.csr_array(TABLE[["income"]]), TABLE[["balance", "age"]]]
    model = MultiViewSpectralClustering(3, method=method, metric=("euclidean",) * 3).fit(views)
    model.save(tmp_path / "m.npz")
    loaded = load(tmp_path / "m.npz")
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.weights_, model.weights_)
    assert np.array_equal(loaded.predict_proba(views), model.predict_proba(views))
    with pytest.raises(InputError, match=r"View 2.*'age' where it had 'balance'"):
        loaded.predict([*views[:2], NUMBERS])


def test_views_with_a_graph_are_saved_without_a_predictor(tmp_path):
    MultiViewSpectralClustering(3).fit([networkx_graph(), TABLE]).save(tmp_path / "m.npz")
    assert ari(GROUPS, load(tmp_path / "m.npz").labels_) == 1
    with pytest.raises(InputError, match="cannot place new rows"):
        load(tmp_path / "m.npz").predict([TABLE, TABLE])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_embedding_takes_a_function_of_the_whole_table_and_keeps_its_type(dtype):
    X = (NUMBERS / NUMBERS.std()).to_numpy(dtype)
    named, whole = (
        SpectralEmbedding(affinity="rbf", gamma=0.5).fit(X),
        SpectralEmbedding(affinity=rbf_kernel).fit(X),
    )
    assert {x.dtype for x in (named.embedding_, named.transform(X), whole.embedding_)} == {np.dtype(dtype)}
    np.testing.assert_allclose(named.affinity_matrix_, whole.affinity_matrix_, atol=1e-5)
    np.testing.assert_allclose(abs(named.embedding_), abs(whole.embedding_), atol=1e-4)


def test_an_embedding_takes_frames_and_graphs():
    for data in (TABLE, networkx_graph()):
        places = pd.DataFrame(SpectralEmbedding().fit_transform(data)).groupby(GROUPS)
        assert places.std().to_numpy().max() < 0.1 * places.mean().std().min()
