"""The score that ranks the candidates: a weighted sum of their measures.

`python -m benchmarks.fit_score` makes `weights.json`. With points, each weight is interpolated over their
dimension, since a density means much in a plane and little in an embedding. Candidates that all have the
given k have weights of their own, as most measures vary more with k than with anything else.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from eigencut.partition.measures import MEASURES, Pool

#: The dimensions at which a measure has a weight.
KNOTS = 2, 15

Weights = dict[str, dict[str, list[float]]]


@cache
def weights() -> Weights:
    return json.loads(files(__package__).joinpath("weights.json").read_text())


def terms(pool: Pool) -> tuple[str, dict[str, np.ndarray]]:
    """Which weights apply; and by measure, what they multiply: a row a candidate, and a column a weight."""
    kind, nearness = "graphs", [1.0]
    if pool.supernodes.moments is not None:
        height = float(np.interp(np.log(pool.supernodes.dimension), np.log(KNOTS), (0, 1)))
        kind, nearness = "points", [1 - height, height]
    kind += " at k" * pool.k_is_given
    return kind, {name: np.outer(MEASURES[name](pool), nearness) for name in weights()[kind]}


def weighted(kind: str, values: dict[str, np.ndarray]) -> np.ndarray:
    return np.sum([value @ weights()[kind][name] for name, value in values.items()], axis=0)
