"""Single cells on disk: AnnData's .h5ad, and the folder that 10x Genomics' Cell Ranger writes."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import memory, progress
from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError, import_extra
from eigencut.data.adapters.anndata import annotate, as_categories
from eigencut.data.cells import Genes
from eigencut.data.tables.values import counted, listed
from eigencut.io.graph_files import read_matrix_market
from eigencut.io.tables.reading import CELLS, decoding, file_kind, tenx_matrices

_EXPRESSION = "Gene Expression"


def read_h5ad(path: Path) -> Any:
    anndata = import_extra("anndata", "cells", "Reading .h5ad")
    memory.require(2 * path.stat().st_size, f"Reading {path.name}", "Save its X_pca alone as .npy.")
    with decoding(path, "an .h5ad file"):
        return anndata.read_h5ad(path)


def is_h5ad(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".h5ad"


def check_h5ad_path(path: Path, sources: list[Path]) -> None:
    """Refuse, before the work, what `write_h5ad` could not write after it."""
    if len(sources) > 1 or not (file_kind(sources[0]) in CELLS or is_tenx_matrix(sources[0])):
        raise InputError(f"Cannot write {path}: the input must be one .h5ad or 10x folder. Name it .csv.")
    import_extra("anndata", "cells", "Writing .h5ad")


def write_h5ad(path: Path, source: Path, table: pd.DataFrame, params: dict[str, Any], report: str) -> None:
    """All that `source` holds, with a table of ids and labels added as `cluster_anndata` would add it."""
    anndata = import_extra("anndata", "cells", "Writing .h5ad")
    columns = {}
    for name, values in table.iloc[:, 1:].items():
        key = "eigencut" if name == "cluster" else f"eigencut_{name}"
        columns[key] = as_categories(values) if values.dtype.kind == "i" else values.to_numpy()
    with _plain_strings(anndata):
        with progress.recording():  # The notes were given at the first reading.
            adata = read_h5ad(source) if is_h5ad(source) else _tenx_anndata(anndata, source)
        annotate(adata, "eigencut", columns, params, report=report)
        with atomic(path) as draft:
            adata.write_h5ad(draft)


@contextmanager
def _plain_strings(anndata: Any) -> Iterator[None]:
    """Keep text in the form that it was saved in: anndata 0.12 cannot write what pandas 3 makes of it."""
    with warnings.catch_warnings(), anndata.settings.override(allow_write_nullable_strings=True):
        warnings.filterwarnings("ignore", ".*infer_string")
        with pd.option_context("future.infer_string", False):
            yield


def _tenx_anndata(anndata: Any, path: Path) -> Any:
    counts, genes, barcodes = _read_tenx(path)
    names = anndata.utils.make_index_unique(pd.Index(genes["name"].tolist()))
    var = pd.DataFrame({"gene_ids": genes["id"].tolist()}, names)
    return anndata.AnnData(
        sp.csr_matrix(counts, dtype=np.float32), pd.DataFrame(index=barcodes.tolist()), var
    )


def is_tenx_matrix(path: Path) -> bool:
    return path in tenx_matrices(path.parent) and any(path.parent.glob("*barcodes.tsv*"))


def read_tenx(path: Path) -> tuple[Genes, pd.Series]:
    """The counts, cells by genes, and the barcodes, given their folder or its matrix."""
    counts, genes, barcodes = _read_tenx(path)
    return Genes(counts, genes["name"].tolist()), barcodes


def _read_tenx(path: Path) -> tuple[sp.csr_array, pd.DataFrame, pd.Series]:
    """The three files may share a prefix, as on GEO."""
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
    names = pd.DataFrame({"id": features[0], "name": features[min(1, features.shape[1] - 1)]})
    if features.shape[1] > 2 and 0 < len(genes := np.flatnonzero(features[2] == _EXPRESSION)) < len(names):
        progress.choice(f"Left out {counted(len(names) - len(genes), 'feature')} other than {_EXPRESSION}.")
        counts, names = counts[:, genes], names.iloc[genes]
    return counts, names, barcodes[0].astype(object).rename("cell")


def _list(stem: Path, *kinds: str) -> pd.DataFrame:
    names = [stem.name.removesuffix("matrix") + f"{kind}.tsv{end}" for kind in kinds for end in ("", ".gz")]
    for path in filter(Path.is_file, map(stem.with_name, names)):
        with decoding(path, "a list of names"):
            return pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False)
    raise InputError(f"A 10x folder needs {names[0]} or {names[1]} beside its matrix.")
