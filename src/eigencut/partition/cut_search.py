"""Search for the best balanced normalised cut: over-segment, group the pieces, polish.

The objective is Σ_c assoc(c) / (vol(c) + τ). A large τ keeps crumbs from using up clusters, but would also
swallow a real small group. So τ starts large, and falls only if that gives clearly better separated clusters.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import each
from eigencut.data.pairs import Pairs
from eigencut.geometry.base import Geometry
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.nodes import Nodes
from eigencut.graphs.adaptive import NEIGHBORS, Adaptive, neighbors_for
from eigencut.graphs.base import Graph
from eigencut.graphs.sparse import SparseGraph
from eigencut.partition.base import Partition
from eigencut.partition.components import adopt_strays, group_components
from eigencut.partition.grouping import group_pieces
from eigencut.partition.pieces import (
    BAG,
    Pieces,
    embedding_pieces,
    measure,
    merged_pieces,
    subdivided,
    with_pockets,
)
from eigencut.partition.polish import polish, polish_in_groups
from eigencut.partition.separation import CHANCE, CLEAR, has_chance_cut, scan, separation
from eigencut.partition.terrain import Terrain, crumb_nodes, survey
from eigencut.solvers.auto import rough_vectors
from eigencut.solvers.base import Embedding, Options

# Values of τ, as shares of a mean cluster's volume.
BALANCED, LOOSE, FREE = 0.12, 0.02, 1e-5
_POLISHING = 0.02  # Once the clusters are chosen, borders should follow valleys and not sizes.
# Large groups of nodes move under a larger τ, or they would undo that choice.
_POLISHING_LEVELS = (_POLISHING, _POLISHING, _POLISHING, _POLISHING, 0.05)


def cut_search(
    graph: Graph | None, nodes: Nodes, embedding: Embedding, n_clusters: int, options: Options
) -> Partition:
    assert graph is not None
    n, geometry = graph.n_nodes, nodes.geometry
    if n_clusters in (1, n):
        return Partition(np.arange(n) % n_clusters)
    components, sizes = graph.components(), nodes.weights
    isolated = graph.degrees() == 0 if components.any() else np.zeros(n, bool)
    crumbs = crumb_nodes(components, sizes * ~isolated, n_clusters) | isolated
    if _is_shattered(components[~isolated], crumbs[~isolated], sizes[~isolated], n_clusters):
        if geometry is not None:
            return Partition(_cut_centroids(nodes, components, n_clusters, options))
        return Partition(group_components(components, isolated, n_clusters, None))
    if nodes.pairs is None and len(np.unique(components[~crumbs])) >= n_clusters:
        labels, strays = group_components(components, crumbs, n_clusters, geometry), crumbs
    else:
        search = CutSearch(survey(graph, nodes, embedding.vectors, crumbs, options), n_clusters, nodes.pairs)
        labels, strays = search.run(options.rng(4))
    adopt_strays(labels, strays, components, geometry)
    return Partition(labels)


class CutSearch:
    def __init__(self, terrain: Terrain, n_clusters: int, pairs: Pairs | None = None) -> None:
        self._terrain, self._k, self._pairs = terrain, n_clusters, pairs
        self._graph = terrain.graph
        self._cluster_volume = terrain.graph.degrees().sum() / n_clusters

    def run(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Labels, and the nodes in crumbs that are not clusters of their own."""
        pieces, groups = self._balanced_cut(rng)
        share, pieces, groups = self._uneven_cut(pieces, groups, rng) or (BALANCED, pieces, groups)
        labels = np.maximum(groups, 0)[pieces.of_node]
        if isinstance(self._graph, SparseGraph):
            taus = [min(share, level) * self._cluster_volume for level in _POLISHING_LEVELS]
            for _ in range(2 if self._graph.n_nodes < 30_000 else 1):
                labels = polish_in_groups(self._graph, labels, taus, rng)[0]
        return labels, (groups < 0)[pieces.of_node]

    def group(self, pieces: Pieces, share: float, rng: np.random.Generator, effort: float = 1) -> np.ndarray:
        """Each piece's cluster, or −1 for a crumb left out. Only the smallest τ lets a crumb be a cluster."""
        volumes = pieces.weights.sum(axis=1)
        used = ~pieces.crumbs
        if share == FREE or used.sum() < self._k:
            used = used | ((volumes > 0) if used.sum() < self._k else pieces.components != BAG)
        inner = np.ix_(used, used)
        groups = np.full(len(used), -1)
        tau = share * self._cluster_volume
        groups[used] = group_pieces(
            pieces.weights[inner], self._bonds(pieces)[inner], self._k, tau, rng, effort
        )
        # A crumb that merely shares a cluster was put there by chance.
        for cluster in np.unique(groups[pieces.crumbs & used]):
            members = np.flatnonzero(groups == cluster)
            largest = members[np.lexsort((volumes[members], ~pieces.crumbs[members]))[-1]]
            elsewhere = pieces.components[members] != pieces.components[largest]
            groups[members[pieces.crumbs[members] & elsewhere]] = -1
        return groups

    def separation(self, pieces: Pieces, groups: np.ndarray) -> float:
        return separation(*self._grouped(pieces, groups)) if groups.max() + 1 == self._k else 0.0

    def _uneven_cut(
        self, pieces: Pieces, balanced: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, Pieces, np.ndarray] | None:
        """A smaller τ and its cut, if balance forced a chance cut and exactly k groups are real."""
        if not has_chance_cut(*self._grouped(pieces, balanced)):
            return None
        before, broken = self.separation(pieces, balanced), self._broken(pieces, balanced)
        # At zero, one cluster holds groups that are wholly apart: there may simply be more groups than k.
        needed = CLEAR if before < 0.02 else max(CHANCE, 1.5 * before)
        largest = self._graph.n_nodes // (2 * self._k)
        pieces = measure(self._terrain, with_pockets(self._terrain, pieces.of_node, largest))
        cuts = {share: self.group(pieces, share, rng) for share in (LOOSE, FREE)}
        scores = {share: self.separation(pieces, groups) for share, groups in cuts.items()}
        share = max(scores, key=scores.__getitem__)
        if scores[share] < needed or self._broken(pieces, cuts[share]) > broken:
            return None
        weights = self._grouped(pieces, cuts[share])[0]
        finer = range(self._k + 1, min(self._k + 12, len(weights) + 1))
        rival = max(scan(weights, finer, tau * self._graph.n_nodes / self._k).max(initial=0) for tau in cuts)
        # Where a finer clustering is real too, there are more groups than k, and the large ones count.
        if scores[share] < rival * np.clip(2.3 * rival, 1.4, 3):
            return None
        progress.choice("Clusters of very uneven size were kept, as they are clearly separated.")
        return share, pieces, cuts[share]

    def _grouped(self, pieces: Pieces, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        used = groups >= 0
        return pieces.weights[np.ix_(used, used)] / self._terrain.node_volume, groups[used]

    def _balanced_cut(self, rng: np.random.Generator) -> tuple[Pieces, np.ndarray]:
        """Cut several over-segmentations, then search again among the pieces on which the cuts all agree."""
        n, k = self._graph.n_nodes, self._k
        if not isinstance(self._graph, SparseGraph):  # Every measurement costs a pass over all pairs.
            count = max(k, min(n // 2, 8 * k + 40))
            pieces = measure(self._terrain, embedding_pieces(self._terrain, 0, count, rng))
            return pieces, self.group(pieces, BALANCED, rng)
        work = max(n, len(self._graph.targets) / (2 * NEIGHBORS))  # In nodes of a default graph.
        n_trials = 2 * int(np.clip(min(6e4 / work, 50 / k) + 1, 2, 6))
        trials = list(each(partial(self._trial, rng.spawn(n_trials)), range(n_trials)))
        # One over-segmentation of each kind, for the small groups that no balanced cut shows.
        finest = [trials[1][2], trials[3][2]]
        trials.sort(key=lambda trial: -trial[0])
        worth, labels, _ = trials[0]
        fine, least = labels, n / min(60 * k, max(1500, 4 * k))
        for parts in [trial[1] for trial in trials[1:]] + finest:
            fine = subdivided(fine, parts, least)
        pieces = measure(self._terrain, fine)
        cuts = list(each(partial(self.group, pieces, BALANCED, effort=min(3, 30 / k)), rng.spawn(2)))
        worths = [polished[0] for polished in each(partial(self._polished, pieces), cuts)]
        groups = cuts[int(np.argmax(worths))]
        if max(worths) < worth:
            groups[pieces.of_node] = labels
            groups[pieces.crumbs] = -1
            if len(np.unique(groups[groups >= 0])) < min(k, len(groups)):
                groups = self.group(pieces, BALANCED, rng)
        return pieces, groups

    def _trial(self, streams: list[np.random.Generator], number: int) -> tuple[float, np.ndarray, np.ndarray]:
        rng, k = streams[number], self._k
        count = max(k, min(self._graph.n_nodes // 3, min((3 + number % 3) * k, 2 * k + 200) + 20))
        if number % 4 == 3:
            of_node = merged_pieces(self._terrain, 2 * count, rng)
        else:
            of_node = embedding_pieces(self._terrain, number, count, rng)
        pieces = measure(self._terrain, of_node)
        return *self._polished(pieces, self.group(pieces, BALANCED, rng)), pieces.of_node

    def _polished(self, pieces: Pieces, groups: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective after polishing, and the labels."""
        assert isinstance(self._graph, SparseGraph)
        start = np.maximum(groups, 0)[pieces.of_node]
        labels, (inside, volume) = polish(self._graph, start, _POLISHING * self._cluster_volume)
        crumbs = pieces.weights.diagonal()[groups < 0].sum()
        inside[0], volume[0] = inside[0] - crumbs, volume[0] - crumbs
        worth = np.sum(inside / (volume + BALANCED * self._cluster_volume))
        return worth - (0 if self._pairs is None else self._bond * self._pairs.broken(labels)), labels

    @property
    def _bond(self) -> float:
        """What obeying one pair is worth. All of them together weigh as much as the whole cut."""
        assert self._pairs is not None
        return self._k / max(len(self._pairs.must) + len(self._pairs.cannot), 4 * self._k)

    def _bonds(self, pieces: Pieces) -> np.ndarray:
        bonds = np.zeros_like(pieces.weights)
        if self._pairs is not None:
            for ends, sign in zip(self._pairs.renumbered(pieces.of_node), (1, -1), strict=True):
                np.add.at(bonds, tuple(ends.T), sign * self._bond)
            bonds = bonds + bonds.T
            np.fill_diagonal(bonds, 0)
        return bonds

    def _broken(self, pieces: Pieces, groups: np.ndarray) -> int:
        return 0 if self._pairs is None else self._pairs.renumbered(pieces.of_node).broken(groups)


def _is_shattered(components: np.ndarray, crumbs: np.ndarray, sizes: np.ndarray, n_clusters: int) -> bool:
    """Whether the crumbs are the data: they hold most rows, or many while every component is small."""
    in_crumbs, largest = np.average(crumbs, weights=sizes), np.bincount(components, sizes).max() / sizes.sum()
    return bool(in_crumbs > 0.7 or (in_crumbs > 0.1 and largest < 0.5 / n_clusters))


def _cut_centroids(nodes: Nodes, components: np.ndarray, n_clusters: int, options: Options) -> np.ndarray:
    """Near-copies fill each other's neighbour lists. Cluster one point for each clump of them instead."""
    count, sizes = int(components.max()) + 1, np.bincount(components, nodes.weights)
    progress.finding(f"The rows form {count:,} tight clumps (components), which were clustered as wholes.")
    members = Coding.of_groups(components, count)
    centroids = (members.restrict(nodes.located.points) / np.bincount(components)[:, None]).astype(np.float32)
    geometry = Geometry(centroids, nodes.located.space, count, "kmeans", options.seed, weights=sizes)
    clumps = Nodes.of(geometry, None if nodes.pairs is None else nodes.pairs.renumbered(components))
    affinity = Adaptive(neighbors_for(count, n_clusters))
    with progress.recording():
        graph, options = affinity.graph(geometry), replace(options, affinity=affinity)
        embedding = rough_vectors(graph, clumps, min(count, 2 * n_clusters + 2), options)
        return cut_search(graph, clumps, embedding, n_clusters, options).labels[components]
