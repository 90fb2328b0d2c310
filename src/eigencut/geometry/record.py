"""What a fitted clustering tells other packages, beyond its public attributes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.data.inputs import ViewInput
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.prediction import Predictor


@dataclass(frozen=True, eq=False)
class FitRecord:
    """An estimator gives it from `__eigencut_fit__`. Making one computes nothing."""

    inputs: tuple[ViewInput, ...]  # One for each view.
    n_nodes: int
    row_to_node: np.ndarray | None  # Where rows were merged or sampled.
    nodes: Nodes | None  # A loaded model has none.
    predictor: Predictor | None
    eigenvalues: np.ndarray  # Those that the labels needed.
    leading_vectors: Callable[[], np.ndarray]  # For each node. It may have to solve for them.
    graph: Callable[[], sp.csr_array] | None = None  # Between the nodes, where the fit stored it.
    weights: np.ndarray | None = None  # The rows'.


def record_of(model: Any) -> FitRecord:
    return model.__eigencut_fit__()
