"""Coordinates for the nodes of a network: from its links, their signs, and the nodes' attributes."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

from eigencut._core import progress
from eigencut._core.blocks import row_blocks
from eigencut.data.checks import Matrix
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.space import fit_space, unit_rows
from eigencut.graphs.adaptive import neighbors_for

_AXES = 16  # Or twice the clusters.
_COMPONENTS = 50
_WALKS, _MOST_HOPS = 5_000, 8  # Hops go on until a node has about this many walks: more where links are few.
_SHARPNESS = 2.0  # A link between two typical strangers carries e⁻² of one between twins.
_AGREEMENT = 0.1  # From this correlation between linked nodes on, attributes are averaged in full.
_LINKS_AGAIN = 0.4  # The spread of the links' own coordinates beside one averaged attribute.
_FADING = 4
_FOES = 3  # With a third of the weight negative, the signed coordinates alone make the graph.
_NEIGHBORS = 40  # With fewer, a tight group's own links would show chance communities.
_DENSE = 300


def joint_points(
    links: sp.csr_array, attributes: Matrix, known: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """The attributes, averaged over a few hops, beside the links' leading eigenvectors.

    `attributes` has a row for each node that is `known`. Averaging removes their noise. It passes mostly
    between like nodes, so that it keeps a difference that the links do not follow.
    """
    n, count = len(known), max(_AXES, 2 * k)
    own = _components(attributes, rng)
    values = np.zeros((n, own.shape[1]), np.float32)
    values[known] = own
    edges = links.tocoo()
    blocks = row_blocks(edges.nnz, 2**16)
    gaps = np.concatenate(
        [np.square(values[edges.row[b]] - values[edges.col[b]]).sum(axis=1) / 2 for b in blocks]
    )
    is_measured = known[edges.row] & known[edges.col]
    agreement = 1 - np.average(gaps[is_measured], weights=edges.data[is_measured]) if is_measured.any() else 1
    weights = edges.data / edges.data.mean() * np.exp(-_SHARPNESS * np.minimum(gaps * is_measured, 4))
    step = sp.csr_array((weights, (edges.row, edges.col)), (n, n)) + sp.eye_array(n) * weights.mean()
    step, averaged = sp.diags_array(1 / step.sum(axis=1)) @ step, values
    hops = round(np.log(_WALKS) / np.log(np.clip(edges.nnz / n, 2, _WALKS)))
    for _ in range(min(hops, _MOST_HOPS)):
        averaged = step @ averaged
    trust = np.clip(agreement / _AGREEMENT, 0, 1)
    share = np.where(known, trust, 1)[:, None]
    progress.choice(
        f"Clustered links and attributes together. Linked nodes' attributes correlate at {agreement:.2f}."
    )
    values = _standard(share * _standard(averaged) + (1 - share) * values)
    variances, axes = np.linalg.eigh(values.T @ values / n)
    # Averaged attributes carry the links already, and the more of them the more directions they vary in.
    links_spread = 1 - trust + trust * _LINKS_AGAIN * (variances @ variances or 1)
    return unit_rows(np.c_[values @ axes[:, -count:], links_spread * link_points(links, count, rng)])


def link_points(links: sp.csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """The leading eigenvectors of D^-½ W D^-½, faded by their eigenvalues. A row is at most of length 1.

    D sums absolute weights, so that foes lie opposite each other. It gains the mean degree, or every tiny
    component would take a vector (Qin and Rohe).
    """
    n, degrees = links.shape[0], abs(links).sum(axis=1)
    roots = sp.diags_array((degrees + degrees.mean()) ** -0.5)
    matrix = roots @ links @ roots
    if n <= max(_DENSE, 2 * count):
        values, vectors = (x[..., -count:] for x in np.linalg.eigh(matrix.toarray()))
    else:
        try:
            values, vectors = eigsh(matrix, count, which="LA", v0=rng.standard_normal(n), tol=1e-3)
        except ArpackNoConvergence as partial:
            values, vectors = partial.eigenvalues, partial.eigenvectors
    return unit_rows(vectors * np.maximum(values / values.max(), 0) ** _FADING * (degrees > 0)[:, None])


def without_foes(matrix: Matrix, k: int | None, rng: np.random.Generator) -> Matrix:
    """Positive weights in which negative ones have parted their ends, as far as their share warrants.

    A dense, full matrix stays as it is. It holds correlations or the like, whose signs add nothing.
    """
    values = matrix.data if sp.issparse(matrix) else matrix
    if values.dtype.kind not in "if" or values.min(initial=0) >= -1e-9 * float(values.max(initial=0)):
        return matrix
    if not sp.issparse(matrix) and 2 * np.count_nonzero(matrix) > matrix.size:
        return matrix
    links = sp.csr_array(matrix.astype(np.float64))
    links = links + links.T - 2 * sp.diags_array(links.diagonal())
    if links.min() >= 0:
        return matrix
    links = links / abs(links).max()
    n, friends = links.shape[0], links.maximum(0)
    share = min(1.0, _FOES * (1 - friends.sum() / abs(links).sum()))
    points = link_points(links, max(_AXES, k or 0), rng).astype(np.float32)
    count = min(neighbors_for(n, k, _NEIGHBORS), n - 1)
    nearest = Index(points).neighbors(count)
    likeness = np.maximum(1 - nearest.squares / 2, 0) ** 2
    is_placed = np.count_nonzero(points, axis=1) > 0
    likeness *= is_placed[:, None] & is_placed[nearest.indices]
    near = sp.csr_array((likeness.ravel(), nearest.indices.ravel(), count * np.arange(n + 1)), (n, n), float)
    near = near + near.T
    near = near - near.multiply(links < 0)
    progress.choice("Negative weights pushed their nodes apart.")
    return (
        sp.csr_array(friends * ((1 - share) / (friends.sum() or 1)) + near * (share / (near.sum() or 1))) * n
    )


def _components(attributes: Matrix, rng: np.random.Generator) -> np.ndarray:
    """Sparse counts, such as of words, are weighted as tf-idf, so that long or common ones do not lead."""
    values = attributes.data if sp.issparse(attributes) else attributes
    n, d = attributes.shape
    if d > _COMPONENTS and values.min(initial=0) >= 0 and 4 * np.count_nonzero(values) < n * d:
        counts = sp.csr_array(attributes, dtype=np.float64)
        rarity = 1 + np.log((1 + n) / (1 + np.bincount(counts.indices, counts.data > 0, d)))
        attributes = unit_rows(counts @ sp.diags_array(rarity))
    return _standard(fit_space(attributes, "euclidean", _COMPONENTS, rng).transform(attributes))


def _standard(points: np.ndarray) -> np.ndarray:
    """Centred, with a mean squared length of 1. A few far points are pulled in first."""
    points = points - np.median(points, axis=0)
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    if lengths.any():
        limit = 2 * np.quantile(lengths[lengths > 0], 0.98)
        points = points * (limit / np.maximum(lengths, limit))
    points = points - points.mean(axis=0)
    return points / (np.sqrt(np.square(points).sum() / len(points)) or 1)
