"""The landmarks of the default: small connected groups of nodes, on which every candidate is cheap."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import call
from typing import Any

import numpy as np

from eigencut._core.blocks import each
from eigencut.data.pairs import Pairs
from eigencut.geometry.base import Geometry
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.graphs.coarsen import compact, contract
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.density import Density, density_of
from eigencut.partition.hierarchy import Hierarchy
from eigencut.partition.moments import Moments, moments_of
from eigencut.partition.multilevel import absorbed, communities

# Beside much larger ones, a group counts if it has this share of the rows, or this many of them.
_LEAST_SHARE, _ENOUGH = 0.002, 40
#: Of a mean cluster: a smaller group yields to larger ones.
SMALL = 0.15
_NEGLIGIBLE = 0.01  # Of a typical axis's variance.
_GRAIN = 6  # Times the resolution: with fewer nodes, there is nothing to gain by grouping them.


@dataclass(frozen=True, eq=False)
class Supernodes:
    groups: np.ndarray  # Each node's supernode, or −1 if it was set aside.
    graph: SparseGraph  # Between them.
    sizes: np.ndarray  # Their rows.
    resolution: float
    seed: int
    moments: Moments | None  # These two need points.
    density: Density | None
    pairs: Pairs | None

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def are_nodes(self) -> bool:
        return len(self.groups) <= _GRAIN * self.resolution

    @property
    def points(self) -> Moments:
        """The moments, for a step that runs only on points."""
        assert self.moments is not None
        return self.moments

    @property
    def peaks(self) -> Density:
        assert self.density is not None
        return self.density

    @property
    def dimension(self) -> float:
        """The geometric mean of the points' local dimension and of how many axes they spread along."""
        variances = self.points.variances
        return float(np.sqrt(self.peaks.dimension * np.sum(variances / (variances + _NEGLIGIBLE))))

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.graph, min(self.resolution, len(self.groups) / 2), self.seed)

    def reachable(self, counts: list[int]) -> list[int]:
        """The numbers of clusters on which the edges have a say. The points join large components."""
        if self.moments is None:
            return counts
        shares = np.bincount(self.graph.components(), self.sizes) / self.sizes.sum()
        return [k for k in counts if np.sum(shares > SMALL / k) <= k]

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def lifted(self, labels: np.ndarray) -> np.ndarray:
        """The nodes' labels."""
        return np.append(labels, -1).astype(np.int32)[self.groups]

    def keeping(self, labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Labels 0, 1, … of the clusters `kept`. Each other joins the most linked, or else the nearest."""
        labels = absorbed(self.graph, labels, kept)
        if not (rest := labels < 0).any():
            return labels
        parts = compact(self.graph.components()[rest])
        if self.moments is None:  # Nothing says where they belong, so they are dealt out.
            labels[rest] = np.argsort(np.bincount(labels[~rest], self.sizes[~rest]))[parts % kept.sum()]
        else:
            means = self.moments.means.astype(np.float32)
            nearest = Index(means[~rest]).query(means[rest], 1)
            order = np.lexsort((nearest.squares[:, 0], parts))
            closest = order[np.unique(parts[order], return_index=True)[1]]
            labels[rest] = labels[~rest][nearest.indices[closest, 0]][parts]
        return labels

    def largest(self, labels: np.ndarray, k: int) -> np.ndarray:
        """`keeping` the k largest clusters."""
        return self.keeping(
            labels, np.argsort(np.argsort(-np.bincount(labels, self.sizes), kind="stable")) < k
        )


def sizeable(sizes: np.ndarray, n_clusters: int = 1) -> np.ndarray:
    """Which groups count as clusters. Small ones do only where the typical one is, or must be, small."""
    least = np.clip(_LEAST_SHARE * sizes.sum(), SMALLEST_GROUP, _ENOUGH)
    return sizes >= min(least, sizes @ sizes / sizes.sum() / 4, SMALL * sizes.sum() / n_clusters)


def find_supernodes(
    graph: SparseGraph,
    geometry: Geometry | None,
    weights: np.ndarray,
    aside: np.ndarray,
    pairs: Pairs | None,
    resolution: float,
    seed: int,
) -> Supernodes:
    """The Leiden communities at a high `resolution`. Nodes `aside` are whole components, and join none."""
    groups = np.arange(graph.n_nodes, dtype=np.int32)
    if graph.n_nodes > _GRAIN * resolution:
        groups = communities(graph, resolution, np.random.default_rng([seed, 8]))
    groups = compact(np.where(aside, graph.n_nodes, groups))
    m, inside = int(groups[~aside].max()) + 1, np.where(aside, np.int32(-1), groups)
    steps: list[Callable[[], Any]] = [
        lambda: geometry and density_of(geometry.continuous, inside),
        lambda: geometry and moments_of(geometry, inside),
        lambda: contract(graph, groups),
    ]
    density, moments, between = each(call, steps, graph.is_light or geometry is None)
    end = between.starts[m]
    between = SparseGraph(between.starts[: m + 1], between.targets[:end], between.weights[:end])
    sizes, groups = np.bincount(groups, weights)[:m], inside
    pairs = pairs and pairs.within(~aside).renumbered(groups)
    return Supernodes(groups, between, sizes, resolution, seed, moments, density, pairs)
