"""Choose the number of clusters: the density's peaks or the hierarchy's best level, if a null is beaten."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

from eigencut._core import progress
from eigencut._core.blocks import each
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.outliers import SMALLEST_GROUP
from eigencut.graphs.adaptive import NEIGHBORS
from eigencut.graphs.coarsen import compact
from eigencut.partition.density import MOST_DIMENSIONS, PROVEN, DensityTree
from eigencut.partition.hierarchy import WINDOW, Level, agreement
from eigencut.partition.mending import mended
from eigencut.partition.mixture import means_of, silhouette
from eigencut.partition.multilevel import absorbed, modularity
from eigencut.partition.null import graph_is_clustered, points_are_clustered
from eigencut.partition.prepared import Prepared

# Beside much larger ones, a group counts if it has this share of the nodes, or this many of them.
_LEAST_SHARE, _ENOUGH = 0.002, 40
# In a level's score, against the log of its modularity: the silhouette, the log of the stability, and the
# penalty on clusters no larger than a neighbourhood, which chance makes stable and compact.
_COMPACTNESS, _STABILITY, _SMALLNESS = 2.0, 1 / 3, 0.4
_AS_GOOD = 0.99  # Of a score.
_CONFIRMED = 0.9  # An agreement of two methods that chance does not reach.
_ISOLATED = 0.1  # Of the conductance of a chance cut.
_APART = 0.5  # Of the conductance between the pieces of a Gaussian. A cloud's own fringes keep more.
_CLEAR_GAP = 1.5  # Between two heights of the centres' dendrogram.
_ALTERNATIVES = 3
_NEARLY = 0.15  # Numbers of clusters within this share of each other are no alternatives.


class Choice(NamedTuple):
    counts: list[int]  # The best k, then the runners-up.
    level: Level | None  # The level that has the best k, if that is where it came from.
    prepared: Prepared  # With as fine a hierarchy as the choice took.


class _Scored(NamedTuple):
    score: float
    n_clusters: int
    conductance: float  # The weight between clusters, as a share of what random edges would put there.
    level: Level


def choose_k(prepared: Prepared) -> Choice:
    nodes, tree = prepared.nodes, prepared.density
    if _are_crowds(nodes) and _are_equally_far(nodes.located.points):
        return Choice([nodes.count], None, prepared)
    scored = _scored_levels(prepared)
    while scored and not prepared.hierarchy.is_complete and _is_too_coarse(prepared, scored):
        prepared = prepared.finer
        scored = _scored_levels(prepared)
    ranked: list[tuple[int, Level | None]] = [(one.n_clusters, one.level) for one in scored]
    stands_apart = False
    if scored and nodes.geometry is not None:
        ranked.insert(1, (_coarser_count(prepared, scored[0].level), None))
        if tree is None:
            whole = _mended(prepared, scored[0])
            ranked.insert(0, (whole.n_clusters, whole.level))
            stands_apart = whole.conductance < _APART * scored[0].conductance
    if tree is not None and (peaks := tree.counts()):
        # Touching groups have faint peaks. They are real if the graph and the density draw them alike.
        confirmed = bool(scored) and scored[0].n_clusters > peaks[0] and _agrees(prepared, tree, scored[0])
        ranked[confirmed:confirmed] = [(count, None) for count in peaks[:2]]
    if nodes.pairs is not None:
        most = nodes.pairs.groups(nodes.count).max() + 1
        ranked = [(count, None) for count, _ in ranked if count <= most]
    if not (
        ranked and (stands_apart or _beats_null(prepared, scored[0].level.resolution if scored else 1.0))
    ):
        ranked.insert(0, _without_structure(prepared, scored))
    return Choice(_unlike([count for count, _ in ranked]), ranked[0][1], prepared)


def _is_too_coarse(prepared: Prepared, scored: list[_Scored]) -> bool:
    """Whether only the finest levels score best, so that still finer ones might score better."""
    best = (one for one in scored if one.score >= _AS_GOOD * scored[0].score)
    return all(one.level.resolution > prepared.top / 4 for one in best)


def _without_structure(prepared: Prepared, scored: list[_Scored]) -> tuple[int, Level | None]:
    """The answer where the best level is one that chance would give."""
    nodes = prepared.nodes
    # One large cloud outweighs any small groups beside it. Where there is a density, it has seen those.
    isolated = [one for one in scored if one.conductance < _ISOLATED * scored[0].conductance]
    if isolated and prepared.density is None and nodes.pairs is None:
        return isolated[0].n_clusters, isolated[0].level
    if nodes.pairs is not None and len(nodes.pairs.cannot):
        return 2, None
    # In fewer dimensions, crowds are a lattice.
    if _are_crowds(nodes) and nodes.located.points.shape[1] > MOST_DIMENSIONS:
        return nodes.count, None
    progress.finding("The data is no more clustered than matched random data, so it is one cluster.")
    return 1, None


def _scored_levels(prepared: Prepared) -> list[_Scored]:
    """Best first. A good level has a high modularity, and changes little as the resolution doubles.

    Points add that its clusters are compact, and larger than a neighbourhood. A graph alone adds that they
    keep their weight inside, and change little as the resolution halves.
    """
    hierarchy, sizes = prepared.hierarchy, prepared.supernode_sizes
    sample = None if prepared.nodes.geometry is None else prepared.sample(int(prepared.top))

    def scored(number: int) -> _Scored | None:
        resolution, raw = hierarchy.levels[number]
        labels = absorbed(hierarchy.graph, raw, _sizeable(np.bincount(raw, sizes))) + 1
        if (count := int(labels.max())) < 2:
            return None
        finer, (quality, leak) = _stability(prepared, number, 1), modularity(hierarchy.graph, labels)
        if sample is None:
            support = (1 - leak) * (finer * _stability(prepared, number, -1)) ** 2
        else:
            width = silhouette(sample[1], labels[hierarchy.supernodes[sample[0]]])
            smallness = 1 + NEIGHBORS * count / sizes.sum()
            support = np.exp(_COMPACTNESS * width) * finer**_STABILITY / smallness**_SMALLNESS
        return _Scored(
            max(quality, 0) * support, count, _conductance(quality, leak), Level(resolution, labels - 1)
        )

    found = [one for one in each(scored, range(len(hierarchy.levels) - WINDOW)) if one]
    # A level beside a better one is only its blurred copy, so those that top their neighbours come first.
    around = scipy.ndimage.maximum_filter1d([one.score for one in found], 2 * WINDOW + 1) if found else []
    order = sorted(
        zip(found, around, strict=True), key=lambda pair: (pair[0].score < pair[1], -pair[0].score)
    )
    return [one for one, _ in order]


def _mended(prepared: Prepared, best: _Scored) -> _Scored:
    graph, labels = prepared.hierarchy.graph, best.level.labels + 1
    sample, points = prepared.sample(best.n_clusters)
    joined = mended(graph, labels, prepared.hierarchy.supernodes[sample], points)
    # At the old resolution, refining would pare the joined clusters down again.
    before, after = (np.square(np.bincount(x, graph.degrees())).sum() for x in (labels, joined))
    level = Level(best.level.resolution * before / after, joined - 1)
    return _Scored(best.score, int(joined.max()), _conductance(*modularity(graph, joined)), level)


def _conductance(quality: float, leak: float) -> float:
    return leak / max(leak + quality, 1e-12)


def _coarser_count(prepared: Prepared, level: Level) -> int:
    """The clearest grouping of the level's centres. No edge tells how clusters that are wholly apart lie."""
    sample, points = prepared.sample(int(level.labels.max()) + 1)
    centres = means_of(points, compact(level.labels[prepared.hierarchy.supernodes[sample]] + 1))[0]
    heights = linkage(centres, "average")[:, 2] + 1e-12 if len(centres) > 2 else np.ones(2)
    gaps = heights[1:] / heights[:-1]
    return len(centres) - (1 + int(gaps.argmax()) if gaps.max() > _CLEAR_GAP else 0)


def _stability(prepared: Prepared, number: int, side: int) -> float:
    """How far a level agrees with the next finer (`side` = 1) or coarser (−1) ones."""
    levels, sizes = prepared.hierarchy.levels, prepared.supernode_sizes
    near = (levels[max(number + side * step, 0)] for step in range(1, WINDOW + 1))
    return max(float(np.mean([agreement(levels[number].labels, other.labels, sizes) for other in near])), 0)


def _agrees(prepared: Prepared, tree: DensityTree, scored: _Scored) -> bool:
    labels = scored.level.labels[prepared.hierarchy.supernodes] + 1
    return agreement(labels, tree.labels(scored.n_clusters, 0), prepared.sizes) > _CONFIRMED


def _sizeable(sizes: np.ndarray) -> np.ndarray:
    """Small groups count only where the typical one is small too."""
    least = np.clip(_LEAST_SHARE * sizes.sum(), SMALLEST_GROUP, _ENOUGH)
    return sizes >= min(least, sizes @ sizes / sizes.sum() / 4)


def _beats_null(prepared: Prepared, resolution: float) -> bool:
    geometry, rng = prepared.nodes.geometry, prepared.options.rng(6)
    # Clusters gain nothing yet at the resolution where they appear, but a small graph's soon fall apart.
    if geometry is None:
        graphs = prepared.graph, prepared.hierarchy.graph
        return any(graph_is_clustered(*graphs, times * resolution, rng) for times in (2, 1))
    proven = prepared.density is not None and prepared.density.significance[0] > PROVEN
    return proven or points_are_clustered(geometry, 2 * resolution, rng)


def _are_crowds(nodes: Nodes) -> bool:
    """Whether every row has many copies, which no null of scattered points has."""
    return nodes.pairs is None and nodes.weights.min() >= 2 * SMALLEST_GROUP


def _are_equally_far(points: np.ndarray) -> bool:
    """If so, there is nothing between them to measure, and ties decide who is whose neighbour."""
    distances = pdist(points[:500])
    return bool(distances.max() < 2 * distances.min())


def _unlike(counts: list[int]) -> list[int]:
    kept: list[int] = []
    for count in counts:
        if all(abs(count - other) > _NEARLY * min(count, other) for other in kept):
            kept.append(count)
    return kept[: 1 + _ALTERNATIVES]
