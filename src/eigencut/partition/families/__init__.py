"""Each family proposes partitions of the supernodes, with about the numbers of clusters that it is given."""

from collections.abc import Callable, Iterator

import numpy as np

from eigencut.partition.families.average_linkage import average_linkage
from eigencut.partition.families.leiden import leiden
from eigencut.partition.families.mixture import mixture
from eigencut.partition.families.normalized_cut import normalized_cut
from eigencut.partition.families.spanning_tree import spanning_tree
from eigencut.partition.supernodes import Supernodes

Family = Callable[[Supernodes, list[int]], Iterator[np.ndarray]]

FAMILIES: dict[str, Family] = {
    "leiden": leiden,
    "normalized_cut": normalized_cut,
    "mixture": mixture,
    "average_linkage": average_linkage,
    "spanning_tree": spanning_tree,
}
#: Those whose borders follow the points, and not the cheapest cut.
BY_POINTS = ("mixture", "spanning_tree")
