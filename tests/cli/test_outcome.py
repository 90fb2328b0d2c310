import json
from pathlib import Path

import numpy as np
import pandas as pd

from eigencut import SpectralClustering
from eigencut.cli.results import Outcome
from eigencut.data.dataset import Dataset


def test_extra_columns_and_outliers_reach_every_output(tmp_path, capsys):
    X = np.r_[0:20, 100:120][:, None] * 1.0
    model = SpectralClustering(2).fit(X)
    model.labels_ = np.where(np.arange(40) < 3, -1, model.labels_)
    rows = Dataset(X, pd.Series(map(str, range(40)), name="score"))
    outcome = Outcome([Path("x.csv")], [rows], model, extra_columns={"score": X[:, 0]})
    outcome.write(tmp_path / "labels.csv", None, None)
    written = pd.read_csv(tmp_path / "labels.csv")
    assert list(written) == ["id", "cluster", "score"]
    assert written.cluster.tolist() == model.labels_.tolist()
    outcome.show(None, as_json=True, quiet=False, verbose=False)
    shown = capsys.readouterr()
    facts = json.loads(shown.out)
    assert (sorted(facts["cluster_sizes"]), facts["score"]) == ([17, 20], X[:, 0].tolist())
    assert shown.err.splitlines()[-1].split() == ["-1", "3", "8%", "outliers"]
