"""Small groups that lie far from the rest of their cluster. No score over all the rows would notice them."""

import numpy as np

from eigencut._core import progress
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.graphs.coarsen import compact, contract
from eigencut.partition.measures import Cut
from eigencut.partition.moments import summed
from eigencut.partition.supernodes import Supernodes

_LARGEST = 0.05  # Of the rows. The score sees larger groups.
_MOST_LEAK = 0.02  # Of an island's edges.
_DEVIATIONS = 6.0  # Between its centre and the rest's, along the line that joins them.


def with_islands(cut: Cut, most: int) -> Cut:
    """Each gets a cluster, the largest first, while there are fewer than `most`."""
    supernodes, k = cut.supernodes, len(cut.sizes)
    if supernodes.moments is None:
        return cut
    # Plain modularity parts any group that leaks so little.
    parts = supernodes.hierarchy.at(1)
    names, pieces = np.unique(cut.labels.astype(np.int64) * len(parts) + parts, return_inverse=True)
    hosts, between = names // len(parts), contract(supernodes.graph, pieces)
    sizes = np.bincount(pieces, supernodes.sizes)
    is_small = (sizes >= SMALLEST_GROUP) & (sizes < np.minimum(cut.sizes[hosts] / 2, _LARGEST * sizes.sum()))
    inside = np.bincount(between.sources, between.weights * (between.sources == between.targets), len(sizes))
    is_closed = inside > (1 - _MOST_LEAK) * between.degrees()
    closed = np.flatnonzero(is_small & is_closed)
    is_far = [_is_far(supernodes, pieces == x, cut.labels == hosts[x]) for x in closed]
    islands = closed[np.array(is_far, bool)]
    islands = islands[np.argsort(-sizes[islands], kind="stable")]
    if len(islands) > most - k:
        progress.finding(
            "Some rows lie far from the rest of their cluster: outliers, or groups of their own."
        )
    hosts[islands[: most - k]] = k + np.arange(len(islands[: most - k]))
    return Cut(supernodes, compact(hosts[pieces]))


def _is_far(supernodes: Supernodes, piece: np.ndarray, cluster: np.ndarray) -> bool:
    moments, sides = supernodes.points, piece[cluster].astype(np.intp)
    means, sizes = moments.means[cluster], moments.sizes[cluster]
    totals = np.bincount(sides, sizes)
    centres = summed(means, sides, sizes, 2) / totals[:, None]
    step = centres[1] - centres[0]
    squares = np.square((means - centres[sides]) @ step) / (step @ step + 1e-300)
    squares += moments.spreads[cluster] / max(supernodes.peaks.dimension, 1)
    variances = np.bincount(sides, squares * sizes) / totals
    # A cluster made of clumps is thin along the line to any one of them, so its usual width counts too.
    total = np.average(moments.squares[cluster], weights=sizes * (1 - sides)) - centres[0] @ centres[0]
    variances[0] = max(variances[0], total / max(supernodes.dimension, 1))
    return bool(step @ step > _DEVIATIONS**2 * variances.mean())
