"""Each family proposes partitions of the supernodes, with about the numbers of clusters that it is given."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from eigencut.partition.families.average_linkage import average_linkage
from eigencut.partition.families.leiden import leiden
from eigencut.partition.families.mixture import mixture
from eigencut.partition.families.normalized_cut import normalized_cut
from eigencut.partition.families.spanning_tree import spanning_tree
from eigencut.partition.supernodes import Supernodes


class Family(NamedTuple):
    propose: Callable[[Supernodes, list[int]], Iterator[np.ndarray]]
    by_points: bool = False  # Whether it reads the points alone, and so does not follow the cheapest cut.
    finds_k_by_links: bool = False  # Whether it earns its time where there are only links, and k is unknown.


FAMILIES = {
    "leiden": Family(leiden, finds_k_by_links=True),
    "normalized_cut": Family(normalized_cut),
    "mixture": Family(mixture, by_points=True),
    "average_linkage": Family(average_linkage),
    "spanning_tree": Family(spanning_tree, by_points=True),
}
