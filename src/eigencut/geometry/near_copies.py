"""Find rows that are copies but for a little noise. They would fill each other's neighbour lists."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.neighbors.index import Index, Nearest

_JUMP = 64.0  # In squared distance, from a row's farthest copy to its nearest other row.
_LARGEST = 0.05  # Of the points. A larger clump is a cluster.
_SHARE = 0.2  # Of the points. Fewer near-copies mislead nothing, and are not worth a second search.


def near_copies(points: np.ndarray, nearest: Nearest, fewest: int) -> np.ndarray | None:
    """Each point's kind. None if few would be merged, or if under `fewest` kinds would be left."""
    n, (indices, squares) = len(points), nearest
    jumps = squares[:, 1:] > _JUMP * squares[:, :-1]
    counts = np.where(
        jumps.any(axis=1), squares.shape[1] - 1 - jumps[:, ::-1].argmax(axis=1), squares.shape[1]
    )
    kept = indices[np.arange(squares.shape[1]) < counts[:, None]]
    links = sp.csr_array((np.ones(len(kept), bool), kept, np.r_[0, np.cumsum(counts)]), shape=(n, n))
    # A single row may reach into a clump, which does not reach back.
    count, clumps = connected_components(links, connection="strong")
    sizes = np.bincount(clumps)
    if n - count - (sizes.max() - 1) < _SHARE * n:
        return None
    centres = Coding.of_groups(clumps, count).restrict(points) / sizes[:, None]
    widths = 2 * np.bincount(clumps, np.square(points - centres[clumps]).sum(axis=1)) / sizes
    gaps = Index(centres.astype(np.float32)).neighbors(1).squares[:, 0]
    is_tight = (_JUMP * widths < gaps) & (sizes <= _LARGEST * n)
    kinds = np.unique(np.where(is_tight[clumps], clumps, count + np.arange(n)), return_inverse=True)[1]
    return kinds if fewest <= kinds.max() + 1 <= (1 - _SHARE) * n else None
