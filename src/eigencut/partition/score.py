"""The score that ranks the candidates: a weighted sum of their measures.

`python -m benchmarks.fit_score` makes `weights.json`. With points, each weight is interpolated over their
dimension, since a density means much in a plane and little in an embedding. A graph without
points has one weight for a search over k, and one for a given k.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from eigencut.partition.measures import OF_GRAPHS, OF_POINTS, Pool

#: The dimensions at which a measure has a weight.
KNOTS = 2, 5, 15

Weights = dict[str, dict[str, list[float]]]


@cache
def weights() -> Weights:
    return json.loads(files(__package__).joinpath("weights.json").read_text())


def terms(pool: Pool) -> tuple[str, dict[str, np.ndarray]]:
    """Which weights apply; and by measure, what they multiply: a row a candidate, and a column a weight."""
    supernodes = pool.supernodes
    if supernodes.moments is None:
        return "graphs", {
            name: np.outer(measure(pool), [not pool.k_is_given, pool.k_is_given])
            for name, measure in OF_GRAPHS.items()
        }
    nearness = [np.interp(np.log(supernodes.dimension), np.log(KNOTS), knot) for knot in np.eye(len(KNOTS))]
    return "points", {name: np.outer(measure(pool), nearness) for name, measure in OF_POINTS.items()}


def weighted(kind: str, values: dict[str, np.ndarray]) -> np.ndarray:
    return np.sum([value @ weights()[kind][name] for name, value in values.items()], axis=0)
