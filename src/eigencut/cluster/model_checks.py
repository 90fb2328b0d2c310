"""What a model file may hold: each stored tag with its fields, the class that it builds, and its shape check.

Kernels check no bounds, so a loaded model's shapes must agree and its indices must be in range.
"""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from eigencut import graphs, solvers
from eigencut._core.report import Report
from eigencut.cluster.alternatives import Alternative
from eigencut.cluster.confidence import Trust
from eigencut.cluster.identity import CHANGES, Change, Identity
from eigencut.cluster.levels import Levels
from eigencut.cluster.multiview import JointSpace, Views
from eigencut.cluster.outliers import Outliers
from eigencut.cluster.results import Added, Clustering
from eigencut.cluster.spectrum import Eigenproblem
from eigencut.data.cells import CellRecipe
from eigencut.data.inputs import ViewInput
from eigencut.data.tables.baskets import Baskets
from eigencut.data.tables.blanks import Filler
from eigencut.data.tables.encoder import TableEncoder
from eigencut.data.tables.mixture import Mixture
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.units import Column
from eigencut.data.texts.coders import Sentences, Words
from eigencut.data.texts.encoder import TextEncoder
from eigencut.geometry.forms import Deviations, Form, Globe, Overlaps, Scaling
from eigencut.geometry.outlier_scores import Scorer
from eigencut.geometry.prediction import (
    EmbeddedRule,
    LinearExtension,
    LinearRule,
    Merged,
    NeighborExtension,
    Predictor,
    Vote,
)
from eigencut.geometry.sampling import NearestVote
from eigencut.geometry.space import Space
from eigencut.solvers.anchored import AnchorExtension
from eigencut.solvers.gaussian import KernelExtension
from eigencut.solvers.kasp import CellExtension, TreeExtension
from eigencut.solvers.ongr import ReconstructionRule
from eigencut.solvers.sssc import DirectionExtension, SubspaceRule


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"wrong {what}")


def check_clustering(clustering: Clustering, n_features: int) -> None:
    k, labels, row_to_node = clustering.n_clusters, clustering.labels, clustering.row_to_node
    _indices(labels, None, k, "labels")
    require(k <= len(labels), "number of clusters")
    require(clustering.vectors.ndim == 2 and clustering.eigenvalues.ndim == 1, "embedding")
    if (added := clustering.added) is not None:
        _rows(added.hosts, len(clustering.vectors), "added nodes")
        _rows(added.rows, len(labels), "added nodes")
        require(added.hosts.shape == added.rows.shape == added.is_open.shape, "added nodes")
        require(added.is_open.dtype == bool and 0 < added.first_row <= len(labels), "added nodes")
        require(row_to_node is not None, "added nodes")
    if row_to_node is None:
        require(len(clustering.vectors) == len(labels), "embedding")
    else:
        _indices(row_to_node, len(labels), clustering.n_nodes, "nodes of the rows")
    require(type(n_features) is int and n_features > 0, "number of columns")
    if clustering.predictor is not None:
        require(_width(clustering.predictor, n_features) == k, "number of clusters")
    if clustering.unsolved is not None:
        _width(clustering.unsolved, len(clustering.vectors))
    if clustering.levels is not None:
        _levels(clustering.levels, clustering)
    if (outliers := clustering.outliers) is not None:
        _floats(outliers.scores, (len(labels),), "outlier scores")
        require(outliers.limits is None or outliers.limits.shape == (k,), "limits of the outliers")
        require((outliers.scorer is None) == (clustering.predictor is None), "scorer")
        if outliers.scorer is not None:
            _width(outliers.scorer, n_features)
        if outliers.flagged is not None:
            _rows(outliers.flagged, len(labels), "outliers")
    if clustering.points is not None:
        space = clustering.predictor and clustering.predictor.space
        width = space.n_dimensions if space else clustering.points.shape[-1]
        require(_points(clustering.points, width) == clustering.n_nodes, "points")
    if (trust := clustering.trust) is not None:
        _floats(trust.confidence, (clustering.n_nodes,), "confidence")
        _floats(trust.stability, (k,), "stability")
    if clustering.weights is not None:
        _floats(clustering.weights, (len(labels),), "weights of the rows")
        require(clustering.weights.min() >= 0 < clustering.weights.max(), "weights of the rows")
    if (keys := clustering.keys) is not None:
        require(keys.shape == labels.shape and keys.dtype == np.uint64, "keys of the nodes")
    if clustering.identity is not None:
        _identity(clustering.identity, k, len(labels))


def _identity(who: Identity, k: int, n_rows: int) -> None:
    _indices(who.ids, k, who.next_id, "ids")
    require(who.ids.dtype.kind == "i" and (np.diff(who.ids) > 0).all() and who.next_id < 2**26, "ids")
    require(len(who.names) == k and all(x.change in CHANGES for x in who.changes or ()), "names or changes")
    _rows(who.moved_rows, n_rows, "moved rows")


def _rows(array: np.ndarray, bound: int, what: str) -> None:
    """`_indices`, of which there may be none."""
    require(array.ndim == 1 and array.dtype.kind in "iu" and ((array >= 0) & (array < bound)).all(), what)


def joint_width(views: Views, clustering: Clustering) -> int:
    """Check the views, and return the width of the rows that they give the predictor."""
    count, joint = len(views.inputs), views.joint
    _floats(views.weights, (count,), "weights of the views")
    require((joint is None) == (clustering.predictor is None), "views")
    for given in views.inputs:
        check_recipes(given.encoder, given.cells, given.width)
        require(given.encoder or given.names is None or len(given.names) == given.width, "column names")
    if joint is None:
        return 1
    _floats(joint.factors, (count,), "factors of the views")
    return sum(_width(space, given.width) for space, given in zip(joint.spaces, views.inputs, strict=True))


def check_recipes(encoder: Recipe | None, cells: CellRecipe | None, n_features: int) -> None:
    if encoder is not None:
        if encoder.coder is not None:
            _width(encoder.coder, 1)
        require(encoder.n_features == n_features, "number of columns")
        for column in encoder.columns:
            finite = all(map(math.isfinite, (column.center, column.scale, column.fill or 0)))
            known = column.kind in ("number", "date", "category", "text") and column.name in encoder.names
            require(
                finite and known and column.scale > 0 and (column.log is None or 0 < column.log < math.inf),
                f"column {column.name!r}",
            )
        n_texts = sum(column.kind == "text" for column in encoder.columns)
        require(n_texts == (encoder.coder.n_columns if encoder.coder else 0), "columns of text")
        if encoder.filler is not None:
            _width(encoder.filler, n_features)
    if cells is not None:
        require(
            cells.n_features == n_features and len(cells.genes) in (0, cells.n_columns), "number of genes"
        )
        if cells.kept is not None:
            _indices(cells.kept, None, cells.n_columns, "genes")


def _levels(levels: Levels, clustering: Clustering) -> None:
    table, k, predictor = levels.table, clustering.n_clusters, clustering.predictor
    require(table.ndim == 2 and 0 <= levels.level < table.shape[1], "levels")
    _indices(table.ravel(), None, len(table), "levels")
    require(np.array_equal(np.unique(table[:, levels.level]), np.arange(k)), "levels")
    if levels.leaves is None:
        require(len(table) == k and levels.level == table.shape[1] - 1, "levels")
        return
    _indices(levels.leaves, clustering.n_nodes, len(table), "levels of the nodes")
    if predictor is not None:
        voters = predictor.classifier
        require(isinstance(voters, Vote) and len(voters.labels) == len(levels.leaves), "levels of the nodes")


def _eigenproblem(part: Eigenproblem, n: int) -> int:
    _indices(part.targets, None, n, "edges")
    _indices(part.starts, n + 1, len(part.targets) + 1, "edges")
    _floats(part.weights, part.targets.shape, "weights of the edges")
    require(part.starts[0] == 0 and part.starts[-1] == len(part.targets), "edges")
    require((np.diff(part.starts) >= 0).all() and (part.weights > 0).all(), "edges")
    require(0 < part.n_vectors <= n and part.n_landmarks > 0 and part.seed >= 0, "eigenproblem")
    return part.n_vectors


def _filler(part: Filler, d: int) -> int:
    mixture, what = part.mixture, "filler of blanks"
    k, factors = _floats(mixture.shares, (None,), what)[0], mixture.loadings.shape[-1]
    for values, shape in ((part.centre, (d,)), (part.unit, (d,)), (mixture.loadings, (d, factors))):
        _floats(values, shape, what)
    for values in (mixture.means, mixture.spreads):
        _floats(values, (k, d), what)
    require(all(values.min() > 0 for values in (part.unit, mixture.shares, mixture.spreads)), what)
    require(len(part.steps) == d and all(np.isfinite(steps).all() for steps in part.steps), what)
    require(factors <= d, what)
    return d


def _scorer(part: Scorer, d: int) -> int:
    n = _points(part.points, _width(part.space, d))
    if part.stretch is not None:
        _floats(part.stretch, (part.points.shape[1],) * 2, "stretch")
    for values in (part.residuals, part.spacings, part.scales, part.scores):
        _floats(values, (n,), "outlier scores of the nodes")
    if part.horizons is not None:
        _floats(part.horizons, (n,), "outlier scores of the nodes")
    require(0 <= part.n_added < n, "outlier scores of the nodes")
    return 1


def _floats(array: np.ndarray, shape: tuple[int | None, ...], what: str) -> tuple[int, ...]:
    """Require finite floats of this shape, in which None is any size but 0, and return the shape."""
    fits = array.ndim == len(shape) and all(
        size == wanted or (wanted is None and size > 0)
        for size, wanted in zip(array.shape, shape, strict=True)
    )
    require(fits and array.dtype in (np.float32, np.float64) and np.isfinite(array).all(), what)
    return array.shape


def _indices(array: np.ndarray, length: int | None, bound: int, what: str) -> None:
    require(
        array.ndim == 1 and array.size and length in (None, len(array)) and array.dtype.kind in "iu", what
    )
    require(array.min() >= 0 and array.max() < bound, what)


def _points(points: np.ndarray, width: int) -> int:
    """Require coordinates whose squared distances stay finite in float32, and return how many there are."""
    count = _floats(points, (None, width), "points")[0]
    require(max(points.max(), -points.min()) < 1e18, "points")
    return count


def _width(part: Any, n_inputs: int) -> int:
    """Check a part that takes rows of `n_inputs` values, and return the width of the rows that it gives."""
    return _CHECKS[type(part)](part, n_inputs)


def _predictor(part: Predictor, d: int) -> int:
    k = _width(part.classifier, _width(part.space, d))
    _indices(part.order, k, k, "order of clusters")
    require(len(np.unique(part.order)) == k, "order of clusters")
    return k


def _baskets(part: Baskets, d: int) -> int:
    require(len({item.casefold().rstrip(".") for item in part.items}) == len(part.items), "items")
    return part.width


def _words(part: Words, d: int) -> int:
    _floats(part.axes, (len(part.stems), None), "words")
    require(len(set(part.stems)) == len(part.stems) > 0, "words")
    return part.width


def _sentences(part: Sentences, d: int) -> int:
    shape = _floats(part.axes, (None, None), "axes of the texts")[:1]
    for values in (part.probe, part.centre):
        _floats(values, shape, "axes of the texts")
    return part.width


def _formed(part: Form, d: int) -> int:
    return part(np.zeros((1, d))).shape[1]


def _overlaps(part: Overlaps, d: int) -> int:
    m, width = _floats(part.axes, (None, None), "sets")
    _indices(part.items, None, d, "sets")
    _indices(part.starts, m + 1, len(part.items) + 1, "sets")
    require(part.starts[0] == 0 and (part.starts[1:] >= part.starts[:-1]).all(), "sets")
    return width


def _scaling(part: Scaling, d: int) -> int:
    m, width = _floats(part.axes, (None, None), "scaling")
    _indices(part.landmarks, m, d, "scaling")
    _floats(part.means, (m,), "scaling")
    require(part.unit > 0, "scaling")
    return width


def _space(part: Space, d: int) -> int:
    if part.form is not None:
        require(part.columns is None, "columns")
        d = _width(part.form, d)
    if part.columns is not None:
        _indices(part.columns, None, d, "columns")
        require(part.basis is not None and len(part.columns) > 0, "columns")
        d = len(part.columns)
    _floats(part.centre, (d,), "centre")
    require(0 < part.scale < math.inf, "scale")
    if part.basis is None:
        return d
    width = _floats(part.basis, (d, None), "projection")[1]
    require(np.abs(part.basis).max() < 1.01, "projection")
    return width


def _follow(part: NearestVote, d: int) -> int:
    require(0 <= part.n_added < _points(part.points, d), "voters")
    return _vote(part, d)


def _vote(part: Vote, d: int) -> int:
    _indices(part.labels, _points(part.points, d), part.n_clusters, "labels of the voters")
    return part.n_clusters


def _merged(part: Merged, d: int) -> int:
    k = _width(part.rule, d)
    _indices(part.groups, k, k, "merged clusters")
    return int(part.groups.max()) + 1


def _linear_rule(part: LinearRule, d: int) -> int:
    used, k = _floats(part.matrix, (None, None), "rule")
    require(used <= d, "rule")
    return _floats(part.offset, (k,), "rule")[0]


def _embedded_rule(part: EmbeddedRule, d: int) -> int:
    return _width(part.rule, _width(part.extension, d))


def _lifted(part: Any, d: int) -> int:
    """Any extension that mixes the vectors of the nearest points."""
    return _floats(part.vectors, (_points(part.points, d), None), "vectors")[1]


def _reconstruction_rule(part: ReconstructionRule, d: int) -> int:
    k = _floats(part.scores, (_points(part.points, d), None), "scores")[1]
    return _floats(part.feedback, (k, k), "feedback")[0]


def _kernel_extension(part: KernelExtension, d: int) -> int:
    _floats(part.masses, (len(part.points),), "masses")
    return _lifted(part, d)


def _tree_extension(part: TreeExtension, d: int) -> int:
    n_leaves, width = _floats(part.vectors, (None, None), "vectors")
    _floats(part.directions, (n_leaves - 1, d), "directions")
    _floats(part.thresholds, (n_leaves - 1,), "thresholds")
    return width


def _direction_extension(part: DirectionExtension, d: int) -> int:
    _floats(part.origin, (d,), "origin")
    return _floats(part.vectors, (_points(part.atoms, d), None), "vectors")[1]


def _subspace_rule(part: SubspaceRule, d: int) -> int:
    _floats(part.origin, (d,), "origin")
    _indices(part.labels, _points(part.atoms, d), part.n_clusters, "labels of the atoms")
    return part.n_clusters


class Entry(NamedTuple):
    """One stored class. Its tag and its fields' stored names are the format, so they never change.

    A field is `name:kind`, or `name=attribute:kind` where the class calls it something else. docs/models.md
    lists the kinds. A field without one is a setting, which its class checks.
    """

    tag: str
    build: type
    fields: str
    check: Callable[[Any, int], int] | None = None

    def attributes(self) -> dict[str, tuple[str, str]]:
        """The attribute and the kind behind each stored name."""
        found = re.findall(r"(\w+)=?(\w*):?(\S*)", self.fields)
        return {name: (attribute or name, kind or "setting") for name, attribute, kind in found}


# fmt: off
SCHEMA = {
    "part": (
        Entry("Clustering", Clustering, "labels:array n_clusters:int vectors:array owners=row_to_node:array? "
              "eigenvalues:array objective:array? predictor:Predictor? report:Report levels:Levels? "
              "outliers:Outliers? deferred=unsolved:Deferred? alternatives:(Alternative)? "
              "identity:Identity? trust:Trust? points:array? added:Added? weights:array? keys:array?"),
        Entry("Identity", Identity, "ids:array names:(str) next_id:int shaped:(int) moved:array? "
              "changes:(Change)?"),
        Entry("Change", Change, "cluster:int change:str rows:int earlier:(int)"),
        Entry("Trust", Trust, "confidence:array stability:array"),
        Entry("Added", Added, "hosts:array rows:array is_open:array first_row:int"),
        Entry("Deferred", Eigenproblem, "starts:array targets:array weights:array n_vectors:int "
              "n_landmarks:int seed:int tolerance:weight max_passes:count", _eigenproblem),
        Entry("Alternative", Alternative, "n_clusters:int score:float? family:str agreement:float"),
        Entry("Levels", Levels, "table:array level:int leaves:array?"),
        Entry("Outliers", Outliers, "scores:array scorer:Scorer? limits:array? flagged:array?"),
        Entry("Scorer", Scorer, "points:array space:Space residuals:array spacings:array scales:array "
              "scores:array unit:weight n_neighbors:count stretch:array? n_added:int horizons:array?",
              _scorer),
        Entry("Report", Report, "n_rows:int n_columns:int? method:str assign_labels:str? cluster_sizes:[int] "
              "choices:[str] findings:[str] seconds:{float} residuals:[float] runners_up:[int] "
              "n_constraints:int broken_constraints:int"),
        Entry("Preparation", Recipe, "columns:(Column) names:(str) id:str? has_header:bool "
              "missing:(str) reasons:{str} filler:Filler? coder:coder? fill:str?"),
        Entry("Filler", Filler, "centre:array unit:array mixture:Mixture steps:((float))", _filler),
        Entry("Mixture", Mixture, "shares:array means:array spreads:array loadings:array"),
        Entry("Column", Column, "name:str kind:str center:float scale:float fill:float? categories:(str) "
              "decimal:str? day_first:bool? log:float? weight:weight?"),
        Entry("Cells", CellRecipe, "representation:str genes:(str) n_columns:int kept:array? total:weight?"),
        Entry("Views", Views, "inputs:(ViewInput) weights:array joint:JointSpace?"),
        Entry("ViewInput", ViewInput, "width:int names:(str)? preparation=encoder:Preparation? cells:Cells?"),
        Entry("JointSpace", JointSpace, "spaces:[Space] factors:array"),
        Entry("Predictor", Predictor, "space:Space classifier:classifier order:array", _predictor),
        Entry("Space", Space, "centre:array scale:float basis:array? cosine:bool columns:array? form:form?",
              _space),
        Entry("LinearRule", LinearRule, "matrix:array offset:array", _linear_rule),
    ),
    "coder": (
        Entry("Baskets", Baskets, "items:(str)", _baskets),
        Entry("Words", Words, "language:str stems:(str) axes:array", _words),
        Entry("Sentences", Sentences, "model:str probe:array centre:array axes:array", _sentences),
    ),
    "form": (
        Entry("Globe", Globe, "", _formed),
        Entry("Deviations", Deviations, "", _formed),
        Entry("Overlaps", Overlaps, "starts:array items:array axes:array", _overlaps),
        Entry("Scaling", Scaling, "landmarks:array unit:weight means:array axes:array", _scaling),
    ),
    "classifier": (
        Entry("Vote", Vote, "points:array labels:array n_clusters:int", _vote),
        Entry("Follow", NearestVote, "points:array labels:array n_clusters:int n_added:int", _follow),
        Entry("Merged", Merged, "rule:classifier groups:array", _merged),
        Entry("EmbeddedRule", EmbeddedRule, "extension:extension rule:LinearRule", _embedded_rule),
        Entry("ReconstructionRule", ReconstructionRule,
              "points:array scores:array feedback:array n_nearest:count", _reconstruction_rule),
        Entry("SubspaceRule", SubspaceRule,
              "atoms:array origin:array labels:array n_clusters:int ridge:weight", _subspace_rule),
    ),
    "extension": (
        Entry("NeighborExtension", NeighborExtension, "points:array vectors:array", _lifted),
        Entry("CellExtension", CellExtension, "points:array vectors:array", _lifted),
        Entry("AnchorExtension", AnchorExtension, "points:array vectors:array n_nearest:count", _lifted),
        Entry("LinearExtension", LinearExtension,
              "points:array vectors:array n_nearest:count ridge:weight", _lifted),
        Entry("KernelExtension", KernelExtension,
              "points:array vectors:array masses:array gamma:weight", _kernel_extension),
        Entry("TreeExtension", TreeExtension,
              "directions:array thresholds:array vectors:array", _tree_extension),
        Entry("DirectionExtension", DirectionExtension,
              "atoms:array origin:array vectors:array", _direction_extension),
    ),
    "setting": (
        Entry("Anchors", graphs.Anchors, "n_nearest"),
        Entry("Entropic", graphs.Entropic, "perplexity"),
        Entry("Neighbors", graphs.Neighbors, "n_neighbors sigma"),
        Entry("SpanningTrees", graphs.SpanningTrees, "base n_trees jitter"),
        Entry("Window", graphs.Window, "shape radius sigma time_weight"),
        Entry("Auto", solvers.Auto, ""),
        Entry("Exact", solvers.Exact, ""),
        Entry("KASP", solvers.KASP, "partition"),
        Entry("LELVM", solvers.LELVM, ""),
        Entry("LLL", solvers.LLL, "n_nearest ridge"),
        Entry("LSC", solvers.LSC, ""),
        Entry("Nystrom", solvers.Nystrom, "form"),
        Entry("ONGR", solvers.ONGR, "coupling spare max_iter tol"),
        Entry("SSSC", solvers.SSSC, "penalty ridge"),
        Entry("TableEncoder", TableEncoder,
              "id columns keep drop categories log scale fill missing decimal day_first"),
        Entry("TextEncoder", TextEncoder, "model n_components"),
    ),
}
# fmt: on
ENTRIES = {entry.build: entry for group in SCHEMA.values() for entry in group}
_CHECKS = {build: entry.check for build, entry in ENTRIES.items() if entry.check}
