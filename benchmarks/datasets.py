"""The tables that the benchmarks use: from `--data DIR`, or from OpenML where it has a copy."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import fetch_openml, load_digits, make_moons

OPENML_IDS = {
    "mnist": 554,
    "usps": 41082,
    "pendigits": 32,
    "letter": 6,
    "covtype": 1596,
    "connect4": 40668,
}


def load(name, folder):
    """(X, y), with X as float32. `moons_N` is N two-moons points with noise 0.07."""
    if name.startswith("moons_"):
        X, y = make_moons(int(float(name.removeprefix("moons_"))), noise=0.07, random_state=0)
    elif name == "digits":
        X, y = load_digits(return_X_y=True)
    elif folder is not None:
        with np.load(Path(folder) / f"{name}.npz") as file:
            y = file["y"]
            if "indptr" in file:
                return sp.csr_matrix((file["data"], file["indices"], file["indptr"]), tuple(file["shape"])), y
            X = file["X"]
    elif name in OPENML_IDS:
        X, y = fetch_openml(data_id=OPENML_IDS[name], return_X_y=True, as_frame=False)
    else:
        raise SystemExit(f"There is no public copy of {name} to download: pass --data DIR with {name}.npz.")
    return np.ascontiguousarray(X, np.float32), np.unique(y, return_inverse=True)[1]
