"""Whether the clusters come back when a part of the data is left out."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from eigencut._core import progress
from eigencut._core.errors import EigencutWarning, InputError
from eigencut.data.dataset import Dataset
from eigencut.explanation.fitted import Fitted
from eigencut.explanation.groups import Groups

ROUNDS, KEPT = 5, 0.8
_MOST_ROWS = 5_000
_MOST_LINKS = 500_000  # A sample of a network's nodes has lost most of its links, so it is taken whole.


@dataclass(frozen=True)
class Stability:
    overlaps: np.ndarray  # For each cluster, the mean Jaccard index with its best match (Hennig's measure).
    n_rows: int | None  # In each round, on average. None where links were left out.


def measure_stability(fitted: Fitted, groups: Groups) -> Stability | None:
    """None if the model cannot be fitted again on a part of the rows, or that would take too long."""
    k, network = groups.n_clusters, fitted.network
    if k < 2 or (network is not None and network.nnz > 2 * _MOST_LINKS):
        return None
    pool = np.arange(len(groups.codes)) if network is not None else groups.sample(int(_MOST_ROWS / KEPT))[0]
    by_links = network is not None and not hasattr(fitted.model, "weights_")
    whole = None if by_links else fitted.features(pool)
    if not by_links and whole is None:
        return None
    rng, overlaps, sizes = np.random.default_rng(0), [], []
    for _ in range(ROUNDS):
        kept = np.arange(len(pool)) if by_links else _most_of_each(groups.codes[pool], rng)
        data = _thinned(network, rng) if by_links else _some_rows(whole, kept, fitted)
        try:
            share, pairs = len(kept) / len(groups.codes), _pairs_among(fitted, pool[kept])
            labels = _refit(fitted.model, data, pairs, k, share, by_links)
        except InputError:  # Too few distinct rows are left, or a setting suits only the whole.
            return None
        overlaps.append(_overlaps(groups.codes[pool[kept]], labels, k))
        sizes.append(len(kept))
    return Stability(np.mean(overlaps, axis=0), None if by_links else round(np.mean(sizes)))


def _most_of_each(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    order = np.lexsort((rng.random(len(codes)), codes))
    sizes = np.bincount(codes)
    places = np.arange(len(codes)) - (np.cumsum(sizes) - sizes)[codes[order]]
    return np.sort(order[places < np.round(KEPT * sizes)[codes[order]]])


def _thinned(network: sp.csr_array, rng: np.random.Generator) -> sp.csr_array:
    upper = sp.triu(network, format="csr")
    upper.data *= rng.random(upper.nnz) < KEPT
    return sp.csr_array(upper + upper.T)


def _some_rows(whole: Any, rows: np.ndarray, fitted: Fitted) -> Any:
    if not isinstance(whole, list):
        return whole[rows]
    return [
        Dataset(X[rows][:, rows], is_graph=True) if view.is_graph else X[rows]
        for X, view in zip(whole, fitted.views, strict=True)
    ]


def _pairs_among(fitted: Fitted, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The fit's constraints between these rows, which rise, as `fit` takes them for those alone."""
    if fitted.record.nodes is None or (pairs := fitted.record.nodes.row_pairs) is None:
        return {}
    must, cannot = pairs.within(np.isin(np.arange(len(fitted.labels)), rows)).among(rows)
    return {"must_link": must, "cannot_link": cannot}


def _refit(
    model: Any, data: Any, pairs: dict[str, np.ndarray], k: int, share: float, is_network: bool
) -> np.ndarray:
    given = model.get_params(deep=False)
    changes: dict[str, Any] = {"n_clusters": k, "verbose": False, "outliers": None, "encoder": None}
    if is_network:
        changes["affinity"] = "precomputed"
    if isinstance(least := given.get("min_cluster_size"), int | np.integer):
        changes["min_cluster_size"] = max(1, int(least * share))
    again = clone(model).set_params(**{name: changes[name] for name in changes if name in given})
    with warnings.catch_warnings(), progress.listening(progress.Listener()):
        warnings.simplefilter("ignore", EigencutWarning)
        return np.asarray(again.fit(data, **pairs).labels_)


def _overlaps(codes: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    codes, labels = codes[codes < k], labels[codes < k] + 1
    both = sp.coo_array((np.ones(len(codes)), (codes, labels)))
    both.sum_duplicates()
    either = np.bincount(codes)[both.row] + np.bincount(labels)[both.col] - both.data
    best = np.zeros(k)
    np.maximum.at(best, both.row, both.data / either)
    return best
