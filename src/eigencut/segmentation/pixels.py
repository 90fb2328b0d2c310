"""From the landmarks' labels to the pixels'. Pixels outside the picture have the label −1."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut._core.blocks import each, map_blocks
from eigencut._core.jit import kernel, plain
from eigencut.data.image_stack import Frames
from eigencut.geometry.landmarks.coding import Coding
from eigencut.segmentation.colour import ColourNormalisation


def voted(coding: Coding, landmark_labels: np.ndarray) -> np.ndarray:
    """For each row of Z, the label whose landmarks have the most weight."""
    labels, names = np.empty(len(coding), np.int32), plain(landmark_labels, np.int32)
    map_blocks(lambda b: _vote(coding.indices[b], coding.weights[b], names, labels[b]), len(coding), 2**18)
    return labels


def enlarged(labels: np.ndarray, cells: Frames, frames: Frames, norm: ColourNormalisation) -> np.ndarray:
    """Labels at full resolution. Near a border, each pixel follows the nearby cells of its own colour."""
    out = np.empty(frames.pixels.shape[:3], np.int32)
    tolerance = np.float32(0.5 * norm.contrast) ** 2

    def enlarge(band: tuple[int, slice, slice]) -> None:
        frame, rows, first = band[0], band[1], band[2].start
        within = None if frames.inside is None else frames.inside[frame, rows]
        values = norm.unit(frames.pixels[frame, rows], within)
        _enlarge(labels[frame], cells.pixels[frame], values, norm.factor, first, tolerance, out[frame, rows])
        if within is not None:
            out[frame, rows][~within] = -1

    list(each(enlarge, norm.bands(out.shape)))
    return out


def despeckled(labels: np.ndarray, least: float, fixed: np.ndarray) -> np.ndarray:
    """In each frame, patches of under `least` pixels take the label that they touch most.

    Spared are the patches that hold a pixel of `fixed`, given as flat indices, and each label's largest.
    """
    starts, ends, contacts = _runs(labels)
    names, sizes = labels.ravel()[starts], np.diff(starts, append=labels.size)
    linked = (names[ends] >= 0).all(axis=1)
    ends, contacts = ends[linked], contacts[linked]
    same = ends[names[ends[:, 0]] == names[ends[:, 1]]]
    links = sp.coo_array((np.ones(len(same), bool), tuple(same.T)), shape=(len(starts),) * 2)
    count, patches = connected_components(links, directed=False)
    areas, patch_labels = np.bincount(patches, sizes), np.empty(count, np.int32)
    patch_labels[patches] = names
    kept = (areas >= least) | (patch_labels < 0)
    kept[patches[np.searchsorted(starts, fixed, side="right") - 1]] = True
    largest_first = np.argsort(-areas, kind="stable")
    kept[largest_first[np.unique(patch_labels[largest_first], return_index=True)[1]]] = True
    small, other = patches[np.r_[ends, ends[:, ::-1]]].T
    contacts = np.r_[contacts, contacts]
    while (ready := ~kept[small] & kept[other]).any():
        touching = sp.csr_array((contacts[ready], (small[ready], patch_labels[other[ready]])))
        rows = np.unique(small[ready])
        patch_labels[rows], kept[rows] = np.ravel(touching[rows].argmax(axis=1)), True
        small, other, contacts = (x[~kept[small]] for x in (small, other, contacts))
    return np.repeat(patch_labels[patches], sizes).reshape(labels.shape)


def _runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each run of one label in a row starts, the pairs of runs that touch, and along how much."""
    rows, columns = labels.shape[1:]
    changes = np.ones(labels.shape, bool)
    np.not_equal(labels[..., 1:], labels[..., :-1], out=changes[..., 1:])
    starts = np.flatnonzero(changes)
    changes[:, :-1] |= changes[:, 1:]
    stretches = np.flatnonzero(changes)
    widths = np.diff(stretches, append=labels.size)
    above = stretches // columns % rows < rows - 1
    stacked = np.searchsorted(starts, [stretches[above], stretches[above] + columns], side="right").T - 1
    later = np.flatnonzero(starts % columns)
    ends = np.r_[stacked, np.column_stack([later - 1, later])]
    return starts, ends, np.r_[widths[above], np.ones(len(later), np.int64)]


@kernel
def _vote(indices: np.ndarray, weights: np.ndarray, names: np.ndarray, labels: np.ndarray) -> None:
    for i in range(len(indices)):
        labels[i], agreed = names[indices[i, 0]], True
        for a in range(1, indices.shape[1]):
            agreed &= names[indices[i, a]] == labels[i]
        if agreed:
            continue
        most = -np.inf
        for a in range(indices.shape[1]):
            name, total = names[indices[i, a]], 0.0
            for b in range(indices.shape[1]):
                total += weights[i, b] if names[indices[i, b]] == name else 0.0
            if total > most:
                most, labels[i] = total, name


@kernel
def _enlarge(
    labels: np.ndarray,
    means: np.ndarray,
    values: np.ndarray,
    factor: int,
    first: int,
    tolerance: np.float32,
    out: np.ndarray,
) -> None:
    rows, columns = labels.shape
    names, votes = np.empty(25, np.int32), np.empty(25, np.float32)
    for row in range(first, first + -(-len(out) // factor)):
        for column in range(columns):
            own, on_border = labels[row, column], False
            for r in range(max(row - 1, 0), min(row + 2, rows)):
                for c in range(max(column - 1, 0), min(column + 2, columns)):
                    on_border |= labels[r, c] != own and labels[r, c] >= 0
            for y in range((row - first) * factor, min((row - first + 1) * factor, len(out))):
                for x in range(column * factor, min((column + 1) * factor, out.shape[1])):
                    out[y, x] = own
                    if not on_border or own < 0:
                        continue
                    down, across = (y + 0.5) / factor + first - 0.5, (x + 0.5) / factor - 0.5
                    count = 0
                    for r in range(max(row - 2, 0), min(row + 3, rows)):
                        for c in range(max(column - 2, 0), min(column + 3, columns)):
                            if labels[r, c] < 0:
                                continue
                            gap = tolerance
                            for channel in range(values.shape[2]):
                                gap += (values[y, x, channel] - means[r, c, channel]) ** 2
                            slot = 0
                            while slot < count and names[slot] != labels[r, c]:
                                slot += 1
                            if slot == count:
                                names[slot], votes[slot], count = labels[r, c], 0, count + 1
                            votes[slot] += (
                                tolerance / (gap * (1 + (r - down) ** 2 + (c - across) ** 2))
                            ) ** 2
                    out[y, x] = names[np.argmax(votes[:count])]
