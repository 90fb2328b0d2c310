import gzip
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.io
from command import command as cli  # noqa: F401
from counts import cells, write_h5ad
from sklearn.metrics import adjusted_rand_score as ari

from eigencut import InputError
from eigencut.io import cell_files

CELLS, KINDS = cells()


def write_tenx(folder, adata, prefix="", packed=True):
    Path(folder).mkdir()
    features = [f"ENSG{n}\t{name}" + "\tGene Expression" * packed for n, name in enumerate(adata.var_names)]
    counts = adata.X.T.toarray().astype(int)
    if packed:
        features.append("CD3\tCD3\tAntibody Capture")
        counts = np.vstack([counts, np.arange(adata.n_obs) % 2 * 9000])
    opened, end = (gzip.open, ".gz") if packed else (open, "")
    for name, lines in {"barcodes": adata.obs_names, "features" if packed else "genes": features}.items():
        with opened(f"{folder}/{prefix}{name}.tsv{end}", "wb") as file:
            file.write("\n".join(lines).encode())
    with opened(f"{folder}/{prefix}matrix.mtx{end}", "wb") as file:
        scipy.io.mmwrite(file, scipy.sparse.coo_array(counts))


def write_every_form(adata):
    write_h5ad(adata, "cells.h5ad")
    write_tenx("v3", adata)
    write_tenx("v2", adata, "GSM1_", packed=False)
    adata.to_df().T.astype(int).rename_axis("gene").assign(about="a gene").to_csv("genes.csv")
    return ["cells.h5ad", "v3", "v2", "v2/GSM1_matrix.mtx", "genes.csv --transpose"]


def test_raw_counts_are_normalised_in_every_form(cli):
    for form in write_every_form(CELLS):
        facts = cli.facts(f"cluster {form} -k 3")
        assert (facts["ids"], ari(KINDS, facts["labels"])) == (list(CELLS.obs_names), 1)
        assert "raw counts" in facts["notes"]
    assert "raw counts" not in cli.facts("cluster v3 -k 3 --no-scale")["notes"]
    assert "raw counts" in cli.facts("cluster genes.csv --transpose -k 3 --drop 'G4*'")["notes"]
    assert "10x folder" in cli.refusal("cluster genes.csv --transpose -o labels.h5ad")
    cli("cluster v3 -k 3 --levels -o labels.h5ad")
    assert ari(KINDS, anndata.read_h5ad("labels.h5ad").obs["eigencut"]) == 1


def test_the_report_names_the_normalising_and_the_marker_genes(cli):
    write_tenx("v3", CELLS)
    for _ in range(2):  # The results may lie beside the counts.
        shown = cli("cluster v3 -k 3 -o v3/labels.csv --report r.html")
    assert "Warning" not in shown.err
    assert any(f"G{gene} " in shown.out for gene in range(10))
    assert "raw counts" in Path("r.html").read_text("utf-8")


def test_new_cells_are_matched_by_gene(cli):
    write_h5ad(CELLS, "first.h5ad")
    labels = cli.facts("cluster first.h5ad -k 3 --save m.npz")["labels"]
    for form in write_every_form(cells(30, seed=1)[0][:, ::-1].copy()):
        assert cli.facts(f"predict m.npz {form}")["labels"] == labels[:30]


def test_principal_components_are_used_unless_told_otherwise(cli):
    adata, halves = CELLS.copy(), np.arange(90) // 45
    adata.obsm["X_pca"] = np.random.default_rng(0).normal(9 * halves[:, None], size=(90, 4))
    adata.obs["kind"] = pd.Categorical.from_codes(KINDS, pd.Index(list("BTN"), dtype=object))
    write_h5ad(adata, "cells.h5ad")
    assert ari(halves, cli.facts("cluster cells.h5ad -k 2 --report r.html")["labels"]) == 1
    assert ari(KINDS, cli.facts("cluster cells.h5ad -k 3 --use-rep X")["labels"]) == 1
    assert "n_clusters=3" in cli("tune cells.h5ad -k 2,3 --neighbors 10 --use-rep X --labels kind").out
    assert "There are: X, X_pca" in cli.refusal("cluster cells.h5ad --use-rep X_umap")


def test_any_table_can_be_transposed(cli):
    rng = np.random.default_rng(0)
    ratings = np.clip(rng.integers(1, 3, (60, 30)) + 3 * (np.arange(30) % 2), 1, 5)
    table = pd.DataFrame(ratings, columns=[f"{n:03}x" for n in range(30)]).assign(length=np.arange(60))
    table.rename(index="q{}".format).to_csv("ratings.csv")
    facts = cli.facts("cluster ratings.csv --transpose -k 2 --drop length,q7 --save m.npz")
    assert (facts["ids"], ari(np.arange(30) % 2, facts["labels"])) == (list(table.columns[:30]), 1)
    assert "q7" not in str(facts) and "Dropped 1 column" in facts["notes"]
    assert cli.facts("predict m.npz ratings.csv --transpose")["labels"][:30] == facts["labels"]
    np.save("ratings.npy", ratings)
    assert ari(np.arange(30) % 2, cli.facts("cluster ratings.npy --transpose -k 2")["labels"]) == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("v2/barcodes.tsv").unlink(), "needs barcodes.tsv"),
        (lambda: Path("v2/genes.tsv").write_text("a\tb\n"), "name 1 gene and 90 cells"),
        (lambda: Path("v2/b_matrix.mtx").touch(), "several samples"),
        (lambda: Path("v2/matrix.mtx").write_text("%%Matrix"), "damaged"),
    ],
)
def test_a_spoilt_10x_folder(cli, spoil, cause):
    write_tenx("v2", CELLS, packed=False)
    spoil()
    assert cause in cli.refusal("cluster v2")


def test_a_damaged_h5ad_and_a_missing_library_are_named(cli, monkeypatch):
    Path("cells.h5ad").write_text("no")
    assert "is not an .h5ad file" in cli.refusal("cluster cells.h5ad")
    assert "do not apply to single cells" in cli.refusal("cluster cells.h5ad --drop G1")
    monkeypatch.setitem(sys.modules, "anndata", None)
    assert '"cells" extra' in cli.refusal("cluster cells.h5ad")


@pytest.mark.parametrize("source", ["cells.h5ad", "v3", "v2/GSM1_matrix.mtx"])
def test_an_h5ad_holds_the_input_and_the_labels(cli, source):
    adata = CELLS.copy()
    adata.obs["donor"] = pd.Categorical.from_codes(KINDS - 1, pd.Index(["a", "b"], dtype=object))
    adata.obs["note"] = pd.Series([f"n{row}" for row in range(90)], adata.obs_names, object)
    write_every_form(adata)
    table = pd.DataFrame({"cell": adata.obs_names, "cluster": KINDS, "level_0": 0, "outlier_score": 0.5})
    table["name"] = np.array(["B", None, "T"])[KINDS]
    cell_files.write_h5ad(Path("one.h5ad"), Path(source), table, {"n_clusters": (2, 4)}, "A report")
    written = anndata.read_h5ad("one.h5ad")
    pd.testing.assert_frame_equal(written.to_df(), adata.to_df(), False, False, False)
    assert written.obs["eigencut"].tolist() == list(map(str, KINDS))
    assert written.obs["eigencut_name"].cat.categories.tolist() == ["B", "T"]
    assert list(written.uns["eigencut"]["levels"]) == ["eigencut_level_0"]
    cell_files.write_h5ad(Path("two.h5ad"), Path("one.h5ad"), table.iloc[:, :2], {}, "")
    assert list(anndata.read_h5ad("two.h5ad").obs) == ["donor", "note"] * (source == "cells.h5ad") + [
        "eigencut"
    ]


@pytest.mark.parametrize("sources", [["table.csv"], ["a.h5ad", "b.h5ad"]])
def test_an_h5ad_is_written_only_of_one_set_of_cells(sources):
    with pytest.raises(InputError, match="10x folder"):
        cell_files.check_h5ad_path(Path("out.h5ad"), list(map(Path, sources)))
