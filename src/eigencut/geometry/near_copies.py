"""Find rows that are copies but for a little noise. They would fill each other's neighbour lists."""

import numpy as np

from eigencut._core.blocks import map_blocks
from eigencut._core.union_find import linked
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.neighbors.index import Index, Nearest

_JUMP = 64.0  # In squared distance, from a row's farthest copy to its nearest other row.
_LINKS = 6  # Neighbours, which hold a clump of any size together.
_LARGEST = 0.05  # Of the points. A larger clump is a cluster.
_SHARE = 0.2  # Of the points. Fewer near-copies mislead nothing, and are not worth a second search.


def near_copies(points: np.ndarray, nearest: Nearest, fewest: int) -> np.ndarray | None:
    """Each point's kind. None if few would be merged, or if under `fewest` kinds would be left."""
    n, (indices, squares) = len(points), nearest
    rows, ranks = np.nonzero(squares[:, 1:] > _JUMP * squares[:, :-1])
    lasts = np.full(n, squares.shape[1] - 1)
    lasts[rows] = ranks  # A row's last jump is written last.
    reach, indices, squares = squares[np.arange(n), lasts], indices[:, :_LINKS], squares[:, :_LINKS]
    # A single row may reach into a clump, which does not reach back.
    is_link = (squares <= reach[:, None]) & (squares <= _JUMP * reach[indices])
    clumps = linked(np.nonzero(is_link)[0], indices[is_link], n)
    count = int(clumps.max()) + 1
    sizes = np.bincount(clumps)
    if n - count - (sizes.max() - 1) < _SHARE * n:
        return None
    centres = Coding.of_groups(clumps, count).restrict(points) / sizes[:, None]
    offsets = map_blocks(
        lambda b: np.square(points[b] - centres[clumps[b]]).sum(axis=1), n, 2**17 // points.shape[1]
    )
    widths = 2 * np.bincount(clumps, np.concatenate(offsets)) / sizes
    gaps = Index(centres.astype(np.float32)).neighbors(1).squares[:, 0]
    is_tight = (_JUMP * widths < gaps) & (sizes <= _LARGEST * n)
    kinds = np.unique(np.where(is_tight[clumps], clumps, count + np.arange(n)), return_inverse=True)[1]
    return kinds if fewest <= kinds.max() + 1 <= (1 - _SHARE) * n else None
