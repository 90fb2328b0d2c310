import pickle

import numpy as np
import pandas as pd
import pytest
from people import people
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import NearestNeighbors

from eigencut import SpectralClustering, TableEncoder, load
from eigencut.data.tables import blanks
from eigencut.data.tables.mixture import fit_mixture

pytestmark = pytest.mark.filterwarnings("ignore:A row with no values")


def blanked(X, share):
    gaps = np.random.default_rng(1).random(X.shape) < share
    gaps[gaps.all(axis=1)] = False
    return pd.DataFrame(X).add_prefix("c").mask(gaps), gaps


def neighbours(X):
    return NearestNeighbors(n_neighbors=10).fit(X).kneighbors()


@pytest.mark.parametrize(("width", "k"), [(4, 2), (9, 3), (12, 15), (60, 4)])
def test_filled_rows_stay_in_their_groups_and_on_no_sheet(width, k):
    rng, y = np.random.default_rng(0), np.arange(900) % k
    table, gaps = blanked(rng.normal(size=(900, width)) + rng.normal(0, 8, (k, width))[y], 0.3)
    X = TableEncoder().fit_transform(table)
    nearest, gaps = neighbours(X)[1], gaps - gaps.mean(axis=0)
    assert np.mean(y[nearest] == y[:, None]) > 0.93
    assert ari(y, KMeans(k, n_init=5, random_state=0).fit_predict(X)) > 0.85
    assert np.mean(gaps[nearest] * gaps[:, None]) < 0.05 * gaps.var()  # Neighbours share no blanks.


@pytest.mark.parametrize(("width", "factors"), [(2, 0), (12, 0), (8, 2), (30, 3)])
def test_one_cloud_keeps_its_correlations_and_its_spacing(width, factors):
    rng = np.random.default_rng(0)
    full = rng.normal(size=(1500, factors)) @ rng.normal(size=(factors, width))
    full += 0.4 * rng.normal(size=full.shape)
    X = TableEncoder(scale=False).fit_transform(blanked(full, 0.3)[0])
    np.testing.assert_allclose(np.corrcoef(X.T), np.corrcoef(full.T), atol=0.12)
    np.testing.assert_allclose(*(np.median(neighbours(rows)[0], axis=0) for rows in (X, full)), rtol=0.08)


def test_categories_and_ratings_are_filled_with_their_own_values():
    table, groups = people(300)
    table = table.assign(stars=1.0 + 2 * groups)
    full, gapped = TableEncoder().fit(table), table.copy()
    gapped.loc[:29, ["city", "stars"]] = np.nan
    assert np.isclose(full.transform(gapped), full.transform(table))[:30].all(axis=1).mean() > 0.7
    assert not TableEncoder(fill="median").fit_transform(gapped)[:30, 3:6].any()


def test_a_row_gets_one_fill_alone_in_company_and_from_a_saved_model(tmp_path):
    table = people(300)[0]
    table = table.mask(np.random.default_rng(0).random(table.shape) < [0, 0, 0.2, 0.2, 0.2, 0.2])
    X = TableEncoder().fit_transform(table)
    SpectralClustering(3).fit(table).save(tmp_path / "model.npz")
    encoder = load(tmp_path / "model.npz").encoder_
    np.testing.assert_allclose(encoder.transform(table[::-1])[::-1], X, atol=1e-9)
    np.testing.assert_allclose([encoder.transform(table[i : i + 1])[0] for i in range(20)], X[:20], atol=1e-9)


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1.0, np.nan, 3.0]},
        {"a": [1.0, 2.0], "b": [np.nan, 5.0]},
        {"a": [1, 2, np.nan, np.nan], "b": [np.nan, np.nan, 3, 4]},
        {"a": [1e100, 2, 3, np.nan] * 10, "b": [np.nan, 1e-100, 0, 3e-100] * 10},
        {"a": ["x", None, "y", "x"], "b": [None, "u", "v", "v"]},
        {"a": np.linspace(0, 1, 20_000), "b": np.r_[1, 2, np.full(19_998, np.nan)]},
    ],
)
def test_awkward_tables_get_finite_fills(columns):
    table = pd.DataFrame(columns)
    table = pd.concat([table] * -(-30 // len(table)), ignore_index=True)
    assert np.isfinite(TableEncoder(keep=list(table)).fit_transform(table)).all()


def test_a_full_table_fits_no_mixture_until_a_blank_comes(monkeypatch):
    rows, fits = np.random.default_rng(0).normal(size=(200, 3)), []
    monkeypatch.setattr(blanks, "fit_mixture", lambda *given: fits.append(given) or fit_mixture(*given))
    encoder = TableEncoder().fit(rows)
    encoder.transform(rows)
    assert not fits
    copy, rows[::2, 0] = pickle.loads(pickle.dumps(encoder)), np.nan
    assert np.isfinite(filled := encoder.transform(rows)).all()
    assert (encoder.transform(rows) == filled).all() and len(fits) == 1
    assert (copy.transform(rows) == filled).all()
