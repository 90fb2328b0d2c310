"""Raw counts of three kinds of cell, sequenced to very different depths."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData


def cells(n=90, seed=0):
    """An AnnData of 120 genes, and each cell's kind. The first 30 genes mark the kinds."""
    rng, kinds = np.random.default_rng(seed), np.arange(n) % 3
    rates = np.random.default_rng(0).gamma(2, 1, 120) * np.where(np.arange(120) // 10 == kinds[:, None], 6, 1)
    counts = sp.csr_matrix(rng.poisson(rates * rng.lognormal(0.5, 0.8, (n, 1))).astype(np.float32))
    obs = pd.DataFrame(index=pd.Index([f"AAC{row}-1" for row in range(n)], dtype=object))
    var = pd.DataFrame(index=pd.Index([f"G{gene}" for gene in range(120)], dtype=object))
    return AnnData(counts, obs, var), kinds


def write_h5ad(adata, path):
    import anndata

    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(path)
