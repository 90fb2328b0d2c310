import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from counts import cells, write_h5ad
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

from eigencut import EigencutWarning, InputError, SpectralClustering, cluster_anndata, load
from eigencut.data.adapters.anndata import annotations, read

KINDS, BATCHES = cells()[1], np.arange(90) // 45
CLEAN = np.random.default_rng(0).normal(12 * np.eye(3)[KINDS])
BATCHED = np.c_[CLEAN, 500 * BATCHES]


@pytest.fixture
def adata():
    adata = cells()[0]
    adata.obsm["X_pca"], adata.obsm["X_harmony"] = BATCHED, CLEAN
    adata.obsp["links"] = kneighbors_graph(CLEAN, 10)
    adata.obs["type"] = pd.Categorical.from_codes(KINDS.clip(max=1), pd.Index(["B", "T"], dtype=object))
    return adata


@pytest.mark.parametrize(
    "params", [{"use_rep": "X_harmony"}, {"use_rep": np.array(["X_harmony"])}, {"n_pcs": np.int64(3)}]
)
def test_what_the_neighbours_were_made_from_is_clustered(adata, params):
    adata.uns["neighbors"] = {"params": params}
    np.testing.assert_array_equal(read(adata).X, CLEAN)
    np.testing.assert_array_equal(read(adata, "X_pca").X, BATCHED)


def test_a_model_of_the_first_components_takes_them_from_new_cells(adata, tmp_path):
    adata.uns["neighbors"] = {"params": {"n_pcs": 3}}
    SpectralClustering(3).fit(adata).save(tmp_path / "m.npz")
    del adata.uns["neighbors"]
    assert ari(KINDS, load(tmp_path / "m.npz").predict(adata)) == 1


@pytest.mark.parametrize("params", [{"use_rep": "X"}, {"n_pcs": 0}])
def test_neighbours_may_be_made_from_x(adata, params):
    adata.uns["neighbors"] = {"params": params}
    assert read(adata).cells.representation == "X"


@pytest.mark.parametrize(("params", "cause"), [({"use_rep": "X_scvi"}, "X_scvi"), ({"bbknn": {}}, "obsp=")])
def test_a_correction_that_cannot_be_followed_is_warned_of(adata, params, cause):
    adata.uns["neighbors"] = {"params": params}
    with pytest.warns(EigencutWarning, match=cause):
        assert read(adata).cells.representation == "X_pca"


@pytest.mark.parametrize(
    "marks", [("True", "False", "nan"), ("TRUE", "FALSE", ""), (True, False, None), (1.0, 0.0, np.nan)]
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_variable_genes_however_they_are_marked(adata, marks, dtype):
    adata.var["highly_variable"] = pd.Series(marks * 40, adata.var_names, dtype)
    assert read(adata, "X").cells.kept.tolist() == list(range(0, 120, 3))
    adata.var["highly_variable"] = "perhaps"
    with pytest.raises(InputError, match=r"highly_variable.*perhaps"):
        read(adata, "X")


def test_a_layer_stands_in_for_x(adata):
    adata.layers["counts"], adata.X = adata.X, sp.csr_matrix(adata.shape)
    cluster_anndata(adata, 3, layer="counts")
    assert ari(KINDS, adata.obs["eigencut"]) == 1
    assert adata.uns["eigencut"]["params"]["layer"] == "counts"


@pytest.mark.parametrize("key", ["links", "distances", "far"])
def test_a_stored_graph_is_clustered(adata, key):
    lengths = np.linalg.norm(CLEAN[:, None] - CLEAN, axis=2)
    adata.obsp["distances"] = adata.obsp["far"] = sp.csr_matrix(lengths)
    adata.uns["other"] = {"distances_key": "far"}
    cluster_anndata(adata, 3, obsp=key)
    assert ari(KINDS, adata.obs["eigencut"]) == 1


@pytest.mark.parametrize("source", [{"use_rep": "X"}, {"use_rep": "X_harmony"}, {"obsp": "links"}])
@pytest.mark.parametrize("backed", [None, "r"])
def test_one_type_is_split_and_the_others_stay(adata, tmp_path, source, backed):
    write_h5ad(adata, tmp_path / "cells.h5ad")
    adata = anndata.read_h5ad(tmp_path / "cells.h5ad", backed)
    cluster_anndata(adata, 2, restrict_to=("type", ["T"]), **source)
    finer = adata.obs["eigencut_R"]
    assert (finer.cat.categories.tolist(), ari(KINDS, finer)) == (["B", "T,0", "T,1"], 1)
    assert (finer[KINDS == 0] == "B").all()
    assert list(annotations(adata)) == ["type"]


def test_several_categories_of_numbers_with_gaps_are_split_together(adata, tmp_path):
    adata.obs["old"] = np.where(np.arange(90) == 0, np.nan, KINDS + 9)
    cluster_anndata(adata, 2, "X_harmony", "new", restrict_to=("old", [10, "11"]), outliers=0)
    assert adata.obs["new"].cat.categories.tolist() == ["9", "10-11,0", "10-11,1"]
    assert adata.obs["new"].isna().tolist() == [True] + [False] * 89
    np.testing.assert_array_equal(adata.obs["new_outlier_score"].isna(), KINDS == 0)
    write_h5ad(adata, tmp_path / "cells.h5ad")
    assert anndata.read_h5ad(tmp_path / "cells.h5ad").obs["new"].tolist()[1:] == adata.obs["new"].tolist()[1:]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"restrict_to": "type"}, "must be like"),
        ({"restrict_to": ("kind", ["T"])}, "no 'kind'. It has: type"),
        ({"restrict_to": ("type", "NK")}, "no 'NK'. It has: B, T"),
        ({"restrict_to": ("type", [])}, "no cell"),
        ({"layer": "counts"}, "no 'counts'. There are: none"),
        ({"obsp": "connectivities"}, "There are: links"),
        ({"obsp": "links", "use_rep": "X"}, "do not apply"),
        ({"layer": "counts", "use_rep": "X_pca"}, "cannot be given with"),
    ],
)
def test_wrong_arguments_are_named_and_change_nothing(adata, given, cause):
    with pytest.raises(InputError, match=cause):
        cluster_anndata(adata, **given)
    assert (list(adata.obs), list(adata.uns)) == (["type"], [])
