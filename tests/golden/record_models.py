"""Record the golden model files, which stand for the files that users keep.

    PYTHONPATH=<a release>/src python tests/golden/record_models.py

A recorded model is never made again. To cover a new class or field, add a case and run this with the first
release that writes it. Those named v2-* and v3-* have those format versions. The others have version 1, and
came from commit 4f0c7c0, whose modules two cases patch. `people` is older: it came from
`eigencut cluster -k 3 --keep city --save` on the tests' `people()`.

Each NAME.npz has NAME.json beside it: new rows, and what the release that recorded them gave.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs

from eigencut import (
    KASP,
    LELVM,
    LLL,
    LSC,
    ONGR,
    SSSC,
    Nystrom,
    SpectralClustering,
    TableEncoder,
    graphs,
    load,
)

MODELS = Path(__file__).with_name("models")
sys.path.insert(0, str(Path(__file__).parents[1]))
people = import_module("people").people


def blobs(n_features=4):
    """Rows to fit, and new rows. Some lie between clusters, so that not every share is 0 or 1."""
    X, groups = make_blobs(63, n_features=n_features, centers=3, random_state=1)
    centres = np.array([X[groups == group].mean(axis=0) for group in range(3)])
    between = [share * centres + (1 - share) * np.roll(centres, 1, axis=0) for share in (0.47, 0.52, 0.6)]
    return X[:60].round(3), np.vstack([X[60:], *between]).round(3)


def fitted(path, data=None, pairs=None, **settings):
    X, new = data or blobs()
    SpectralClustering(**{"n_clusters": 3, "n_landmarks": 20} | settings).fit(X, **pairs or {}).save(path)
    return new


def named(path):
    X, new = (pd.DataFrame(rows, columns=list("abcd")) for rows in blobs())
    pairs = {"must_link": [[0, 1]], "cannot_link": [[2, 3]]}
    return fitted(path, (pd.concat([X, X[:5]]), new), pairs, n_clusters="auto")


def projected(path):
    X, new = blobs(80)
    return fitted(path, (X, new[:6]), metric="cosine", random_state=np.random.default_rng(0))


def sampled(path):
    with patch.multiple("eigencut.sampling", ALL_ROWS=50, SAMPLE_ROWS=50, _ROWS_PER_CLUSTER=15):
        return fitted(path)


def neighbour_extension(path):
    """The format holds this extension, though no clustering fit of 4f0c7c0 chooses it."""
    from eigencut.prediction import EmbeddedRule, NeighborExtension

    def classifier(points, solution, labeling, n_clusters):
        return EmbeddedRule(NeighborExtension(points, solution.vectors), labeling.rule)

    with patch("eigencut.pipeline._classifier", classifier):
        return fitted(path, method="exact")


def given_landmarks(path):
    return fitted(path, method=LLL(3, 0.1), affinity=graphs.Entropic(8), landmarks=blobs()[0][:20])


def grid(path):
    picture = np.repeat([0.0, 200.0], 24)[:, None] + np.random.default_rng(0).normal(size=(48, 1))
    affinity = graphs.SpanningTrees(graphs.Window((6, 8), (1, 2), 30.0), 3, 0.2)
    return fitted(path, (picture, None), n_clusters=2, affinity=affinity)


def table(path):
    """Numbers with a decimal comma and gaps, dates with the day first, and categories."""

    def rows(n, seed):
        frame, groups = people(n, seed)
        frame["joined"] = [f"{13 + row % 9}/03/{2001 + 8 * group}" for row, group in enumerate(groups)]
        frame["income"] = [f"{value:.2f}".replace(".", ",") for value in frame["income"]]
        frame.loc[4, "income"] = "unknown"
        return frame

    with tempfile.TemporaryDirectory() as folder:
        rows(45, 0).to_csv(
            csv := Path(folder, "rows.csv"), sep=";", index=False, columns=rows(9, 0).columns.drop("balance")
        )
        flags = ["-k", "3", "--keep", "city,joined", "--missing", "unknown", "--save", path]
        subprocess.run([sys.executable, "-m", "eigencut", "cluster", csv, *flags], check=True)
    return rows(9, 1)


def new_people(path):
    new = people(30, seed=1)[0]
    new.loc[4, "balance"] = np.nan
    return new


def levels(path):
    """Two themes of two topics each, with a far row among both the fitted rows and the new ones."""
    centres = [[x + dx, 0, 0, 0] for x in (0, 100) for dx in (0, 15)]
    X, far = make_blobs(132, centers=centres, random_state=0)[0].round(3), np.array([[0.0, 30, 0, 0]])
    data = np.r_[X[:120], far], np.r_[X[120:], -far]
    return fitted(path, data, n_clusters=3, outliers="auto", min_cluster_size=10)


def grown_sample(path):
    X = make_blobs([700, 700, 18], centers=[[0, 0], [12, 0], [0, 300]], random_state=0, shuffle=False)[
        0
    ].round(3)
    with (
        patch.multiple(
            "eigencut.geometry.sampling", ALL_ROWS=150, FLAT_SAMPLE_ROWS=150, _ROWS_PER_CLUSTER=15
        ),
        patch("eigencut.geometry.coverage._MOST_UNCOVERED", 40),
    ):
        return fitted(path, (X[:-2], np.r_[X[:1400:200] + 0.1, X[-2:]]))


def many_clusters(path):
    """The file holds the graph in place of the eigenvectors."""
    X = make_blobs(170, centers=[[20 * x, x % 2] for x in range(32)], random_state=0)[0].round(3)
    return fitted(path, (X[:160], X[160:]), n_clusters=32, n_landmarks="auto")


def frame(path):
    return fitted(path, (people(60, 0)[0], new_people(path)[:9]), outliers=0.05)


def blanks_and_range(path):
    """The file holds what fills the blanks, a range for k, and the alternatives."""
    rows = people(90, 0)[0]
    rows.loc[::7, "income"] = np.nan
    return fitted(path, (rows, new_people(path)[:9]), n_clusters=(2, 5), n_landmarks="auto")


def lasting(path):
    """A weighted, updated, corrected and named model, whose ids have gaps."""
    X, y = make_blobs(200, centers=15 * np.eye(5), random_state=0)
    X, is_first = X.round(3), (y < 4) & (np.arange(200) < 140)
    first, later, new = X[is_first], X[~is_first][:-12], X[~is_first][-12:]
    model = SpectralClustering(4, outliers="auto", encoder=TableEncoder(fill="mean"))
    model.fit(np.r_[first, [[-40.0] * 5]], sample_weight=1 + np.arange(len(first) + 1) % 2)
    model.merge([0, 1]).partial_fit(later, sample_weight=np.ones(len(later))).split(2, 2)
    model.move([0, len(first) + 1], to=3).rename({0: "Billing", 4: "Café"}).save(path)
    return new


def lasting_rule(path):
    """A published method's rule after a merge, with the points that it does not hold itself."""
    X, new = blobs()
    SpectralClustering(3, method="lll", n_landmarks=20).fit(X).merge([0, 1]).save(path)
    return new


def lasting_network(path):
    """The file holds the keys of the nodes' names."""
    graph = import_module("networkx").planted_partition_graph(3, 15, 0.6, 0.03, seed=0)
    SpectralClustering(3).fit(graph).move([0], to=2).rename({1: "Left"}).save(path)


def cases():
    solvers = import_module("eigencut.solvers")
    return {
        "named": named,
        "projected": projected,
        "sampled": sampled,
        "grid": grid,
        "table": table,
        "people": new_people,
        "neighbour-extension": neighbour_extension,
        "lll": given_landmarks,
        "auto": partial(fitted, method=solvers.Auto(), affinity="laplacian", kernel_params={"gamma": 0.5}),
        "exact": partial(fitted, method=solvers.Exact(), affinity=graphs.Neighbors(8, 2.5)),
        "lsc": partial(fitted, method=LSC(), affinity=graphs.Anchors(4)),
        "ongr": partial(fitted, method=ONGR(0.02, 0.25, 50, 1e-4)),
        "nystrom": partial(fitted, method=Nystrom(), gamma=0.1),
        "lelvm": partial(fitted, method=LELVM()),
        "kasp": partial(fitted, method=KASP()),
        "kasp-tree": partial(fitted, method=KASP("tree")),
        "sssc": partial(fitted, method=SSSC(0.04, 1e-3)),
        "sssc-kmeans": partial(fitted, method="sssc", assign_labels="kmeans"),
        "v2-levels": levels,
        "v2-frame": frame,
        "v2-grown-sample": grown_sample,
        "v2-many-clusters": many_clusters,
        "v3-blanks-and-range": blanks_and_range,
        "v3-lasting": lasting,
        "v3-lasting-rule": lasting_rule,
        "v3-lasting-network": lasting_network,
    }


def certain(model, new):
    """The rows whose answers do not rest on rounding, which differs between processors."""
    shares = model.predict_proba(new)
    kept = np.diff(np.sort(shares)[:, -2:]).ravel() > 0.01
    for seed in range(20 if isinstance(new, np.ndarray) else 0):
        shaken = new * np.random.default_rng(seed).normal(1, 1e-5, new.shape)
        kept &= np.abs(model.predict_proba(shaken) - shares).max(axis=1) < 5e-4
    return kept


def record(path, make):
    new = make(path)
    model = load(path)
    facts = {
        "settings": {
            name: repr(np.asarray(value).tolist() if name == "landmarks" else value)
            for name, value in model.get_params(False).items()
        },
        "labels": model.labels_.tolist(),
        "embedding_shape": model.embedding_.shape,
        "embedding_sums": model.embedding_.sum(axis=1, dtype=float).round(7).tolist(),
        "eigenvalues": model.eigenvalues_.tolist(),
        "report": str(model.report_),
    }
    if new is not None:
        new = new[certain(model, new)]
        facts["columns"] = list(new.columns) if hasattr(new, "columns") else None
        facts["rows"] = json.loads(pd.DataFrame(new).to_json(orient="values"))
        facts["predict"] = model.predict(new).tolist()
        facts["predict_proba"] = model.predict_proba(new).round(6).tolist()
    if getattr(getattr(model, "_clustering", None), "unsolved", None) is not None:
        del facts["embedding_sums"]  # They are solved for on loading, and a repeated eigenvalue's may turn.
    if hasattr(model, "changes_"):
        facts["ids"], facts["names"] = model.cluster_ids_.tolist(), list(model.names_.items())
        facts["changes"] = model.changes_.to_numpy().tolist()
        facts["confidence"] = model.confidence_.astype(float).round(4).tolist()
        facts["stability"] = model.stability_.round(4).tolist()
    if hasattr(model, "levels_") and new is not None:
        facts["levels"], facts["level"] = model.levels_.T.tolist(), model.level_
        facts["outlier_scores"] = model.outlier_scores_.astype(float).round(4).tolist()
        facts["predict_levels"] = [model.predict(new, level=x).tolist() for x in range(len(facts["levels"]))]
        facts["score_samples"] = model.score_samples(new).astype(float).round(4).tolist()
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in facts.items())
    path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for name, make in cases().items():
        if not (MODELS / f"{name}.json").exists():
            record(MODELS / f"{name}.npz", make)
