"""Single cells on disk: AnnData's .h5ad, and the folder that 10x Genomics' Cell Ranger writes."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import memory, progress
from eigencut._core.errors import InputError, import_extra
from eigencut.data.cells import Genes
from eigencut.data.tables.values import counted, listed
from eigencut.io.graph_files import read_matrix_market
from eigencut.io.tables.reading import decoding, tenx_matrices

_EXPRESSION = "Gene Expression"


def read_h5ad(path: Path) -> Any:
    anndata = import_extra("anndata", "cells", "Reading .h5ad")
    memory.require(2 * path.stat().st_size, f"Reading {path.name}", "Save its X_pca alone as .npy.")
    with decoding(path, "an .h5ad file"):
        return anndata.read_h5ad(path)


def is_tenx_matrix(path: Path) -> bool:
    return path in tenx_matrices(path.parent) and any(path.parent.glob("*barcodes.tsv*"))


def read_tenx(path: Path) -> tuple[Genes, pd.Series]:
    """The counts, cells by genes, and the barcodes, given their folder or its matrix.

    The three files may share a prefix, as on GEO.
    """
    matrix, *others = tenx_matrices(path) if path.is_dir() else [path]
    prefixes = dict.fromkeys(re.sub(r"matrix\.mtx(\.gz)?$", "", file.name) for file in (matrix, *others))
    if len(prefixes) > 1:
        raise InputError(f"There are several samples ({listed(prefixes)}). Give the matrix of one.")
    stem = matrix.parent / f"{next(iter(prefixes))}matrix"
    barcodes, features = _list(stem, "barcodes"), _list(stem, "features", "genes")
    with decoding(matrix, "Matrix Market"):
        counts = sp.csr_array(read_matrix_market(matrix).T)
    if counts.shape != (len(barcodes), len(features)):
        raise InputError(
            f"{matrix.name} has {counts.shape[1]:,} genes by {counts.shape[0]:,} cells, but the files beside "
            f"it name {counted(len(features), 'gene')} and {counted(len(barcodes), 'cell')}."
        )
    names = features.iloc[:, min(1, features.shape[1] - 1)].to_numpy(object)
    if features.shape[1] > 2 and 0 < len(genes := np.flatnonzero(features[2] == _EXPRESSION)) < len(names):
        progress.choice(f"Left out {counted(len(names) - len(genes), 'feature')} other than {_EXPRESSION}.")
        counts, names = counts[:, genes], names[genes]
    return Genes(counts, list(names)), barcodes[0].astype(object).rename("cell")


def _list(stem: Path, *kinds: str) -> pd.DataFrame:
    names = [stem.name.removesuffix("matrix") + f"{kind}.tsv{end}" for kind in kinds for end in ("", ".gz")]
    for path in filter(Path.is_file, map(stem.with_name, names)):
        with decoding(path, "a list of names"):
            return pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False)
    raise InputError(f"A 10x folder needs {names[0]} or {names[1]} beside its matrix.")
