"""The unit of work: a picture, or a chunk of frames with the next one as its halo."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut.data.image_stack import Frames
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.landmarks.weights import linear_coding
from eigencut.geometry.neighbors.boxes import nearest_in_order, patch_order
from eigencut.graphs.window.geometry import grid_landmarks
from eigencut.graphs.window.graph import WindowGraph
from eigencut.graphs.window.stencil import Stencil
from eigencut.segmentation.colour import ColourNormalisation, lengths
from eigencut.segmentation.features import Patches
from eigencut.segmentation.pixels import despeckled, enlarged, voted
from eigencut.segmentation.refine import Redrawn, refine_tiles
from eigencut.segmentation.regions import Regions, merge, sum_borders
from eigencut.segmentation.strokes import Strokes
from eigencut.solvers.reduced import ReducedProblem

# Colours are in units of the picture's contrast.
_SIGMA = 0.3
_COMPACTNESS = 1.5  # The difference in colour that counts as much as the spacing of the landmarks.
_NEAREST, _RIDGE = 5, 0.1
_VECTORS = 12
_BASE_LINK = 0.05  # Between touching cells of any colour, so that no eigenvector is spent on a speck.
_STEP_WEIGHT = 1.5  # Of a step in colour at a border, beside the step in the eigenvectors.
_LIGHTNESS, _TEXTURE, _MOTION, _POSITION = 0.55, 3.0, 6.0, 0.002
_FAINT = 0.05  # Fine detail below this is no texture.
_SALIENCE = 30.0
_SPECK, _SPECK_IN_A_CLIP = 2e-3, 8e-4  # As a share of the frame.
_REACH = 0.008  # How far a border may move from the regions', as a share of the frame's side.


class Summary(NamedTuple):
    """All that leaves a chunk before its pixels are labelled."""

    groups: np.ndarray  # Each landmark's region.
    regions: Regions
    seeds: np.ndarray
    first: np.ndarray  # Each cell's region in the first frame, and in the halo.
    last: np.ndarray


@dataclass(eq=False)
class FrameChunk:
    """Each step is taken once, when first needed, and depends on nothing outside the chunk."""

    frames: Frames
    index: int
    times: range  # The chunk's own frames, within the clip.
    norm: ColourNormalisation
    least_landmarks: int
    seed: int
    patches: Patches | None
    _redrawn: dict[int, Redrawn] = field(default_factory=lambda: defaultdict(dict))  # By the cells' width.

    @cached_property
    def _cells(self) -> Frames:
        return self.norm.shrunk(self.frames)

    @cached_property
    def _colours(self) -> tuple[np.ndarray, np.ndarray]:
        with progress.stage("colours"):
            return self.norm.colours(self._cells)

    @cached_property
    def _shape(self) -> tuple[int, int, int]:
        frames, rows, columns = self._cells.pixels.shape[:3]
        return frames, rows, columns

    @cached_property
    def _coding(self) -> tuple[Coding, np.ndarray]:
        """Z, and each cell's nearest landmark or −1. Every landmark is the nearest to some cell."""
        inside, order = self._cells.inside, patch_order(self._shape)
        order = order if inside is None else order[inside.ravel()[order]]
        assignment = np.full(self._shape, -1, np.int32)
        if len(order) == 0:
            return Coding.of_groups(assignment.ravel()[:0], 0), assignment
        area, layers = len(order) / self._shape[0], float(np.clip(self._shape[0] / 12, 1, 3))
        count = max(int(np.clip(4 * area**0.5, 200, 1800) * layers), self.least_landmarks)
        step = max(1.0, np.sqrt(area * layers / count)) / _COMPACTNESS
        points = self._with_positions(self._colours[0], (layers * _COMPACTNESS / self._shape[0], 1 / step))
        with progress.stage("landmarks"):
            landmarks = grid_landmarks(points, order, count, np.random.default_rng([self.seed, self.index]))
            indices = nearest_in_order(points, order, landmarks, _NEAREST).indices
            used = np.bincount(indices[order, 0], minlength=len(landmarks)) > 0
            if not used.all():
                landmarks = landmarks[used]
                indices = nearest_in_order(points, order, landmarks, _NEAREST).indices
            assignment.ravel()[order] = indices[order, 0]
            return linear_coding(points, landmarks, indices, _RIDGE), assignment

    @cached_property
    def regions(self) -> Regions:
        """The landmarks' cells. A border is strong where the eigenvectors, colours and features change."""
        (coding, assignment), (colours, detail) = self._coding, self._colours
        m = coding.n_landmarks
        members = Coding.of_groups(np.where(assignment < 0, m, assignment).ravel(), m + 1)
        sizes = np.bincount(members.indices[:, 0], minlength=m + 1)[:m].astype(np.float64)

        def means(values: np.ndarray) -> np.ndarray:
            return members.restrict(values.reshape(len(members), -1))[:m] / sizes[:, None]

        appearance = means(self._with_positions(colours, (0.0, _POSITION)))
        appearance[:, 0] *= _LIGHTNESS if self.norm.is_colour else 1
        moving = means(_moving(colours)) if len(colours) > 1 else np.zeros((m, 1))
        traits = np.hstack([appearance, _TEXTURE * means(np.log(detail + _FAINT)), _MOTION * moving])
        # What moves draws the eye, so it counts as larger, up to as much as all the rest.
        weights = sizes * (1 + moving[:, 0] * min(_SALIENCE, sizes.sum() / max(sizes @ moving[:, 0], 1)))
        features = np.empty((m, 0))
        if self.patches is not None:
            features = self.patches.sums(assignment, m, self.norm.factor) * (weights / sizes)[:, None]
        rim = np.concatenate([assignment[:, [0, -1]], assignment[..., [0, -1]]], axis=None)
        rim = np.bincount(rim[rim >= 0], minlength=m)
        regions = Regions(
            weights, traits * weights[:, None], *self._borders(), features, np.empty((m, 0)), rim
        )
        if len(regions.ends) == 0:
            return regions
        eigenvalues, vectors = self._eigenvectors(regions)
        places = means(coding.lift(vectors.astype(np.float32))) / np.sqrt(eigenvalues + 1e-4)
        (first, second), (length, step) = regions.ends.T, regions.borders.T
        jumps = length * lengths(places[first] - places[second])
        strength = jumps * length.sum() / max(jumps.sum(), 1e-30) + _STEP_WEIGHT * step
        if features.size:
            steps = regions.feature_steps()
            strength *= np.sqrt(steps / steps.mean())
        return replace(regions, borders=np.column_stack([length, strength]))

    @cached_property
    def _histograms(self) -> np.ndarray:
        (coding, assignment), bins = self._coding, len(self.norm.palette)
        order, flat = patch_order(self._shape), assignment.ravel()
        order = order[flat[order] >= 0]
        nearest = nearest_in_order(
            self._colours[0].reshape(len(flat), -1), order, self.norm.palette, 1
        ).indices
        return np.bincount(
            flat[order] * bins + nearest[order, 0], minlength=coding.n_landmarks * bins
        ).reshape(-1, bins)

    @cached_property
    def centres(self) -> np.ndarray:
        """The row and column of the middle of each landmark's cells, in pixels from the corner."""
        groups, places = self._coding[1].ravel() + 1, np.indices(self._shape)[1:].reshape(2, -1) + 0.5
        sums = np.column_stack([np.bincount(groups, place)[1:] for place in places])
        return self.norm.factor * sums / np.bincount(groups)[1:, None]

    def summary(self, strokes: Strokes | None, most_regions: int) -> Summary:
        assignment = self._coding[1]
        regions = self.regions if strokes is None else replace(self.regions, colours=self._histograms)
        groups, regions, seeds = merge(regions, most_regions, self._seeds(strokes))
        first, last = np.r_[groups, -1].astype(np.int32)[assignment[[0, -1]]]
        return Summary(groups, regions, seeds, first, last)

    def labels(self, landmark_labels: np.ndarray, strokes: Strokes | None) -> np.ndarray:
        """The labels of the chunk's own pixels."""
        (coding, assignment), count = self._coding, len(self.times)
        if len(landmark_labels) != coding.n_landmarks:
            raise RuntimeError("The clip changed while it was being read.")
        if coding.n_landmarks == 0:
            return np.full((count, *self.frames.pixels.shape[1:3]), -1, np.int32)
        with progress.stage("pixels"):
            labels = np.where(assignment < 0, -1, voted(coding, landmark_labels).reshape(self._shape))
            # A segment of one landmark can be outvoted everywhere. It then keeps that landmark's cells.
            while (lost := ~_present(labels, landmark_labels)).any():
                labels = np.where(lost[assignment] & (assignment >= 0), landmark_labels[assignment], labels)
            labels = labels[:count].astype(np.int32, copy=False)
            if strokes is not None:
                return self._refined(labels, strokes)
            labels = self._despeckled(labels, np.empty(0, np.int64))
            if self.norm.factor == 1:
                return labels
            own = Frames(self.frames.pixels[:count], self.frames.inside)
            return self._despeckled(enlarged(labels, self._cells, own, self.norm), np.empty(0, np.int64))

    def _refined(self, cells: np.ndarray, strokes: Strokes) -> np.ndarray:
        """The borders are cut anew among the cells, and then among the pixels if those are smaller."""
        factor, (pixels, inside) = self.norm.factor, self.frames

        def cut(labels: np.ndarray, width: int, reach: int, colours_at: Callable[..., np.ndarray]) -> None:
            fixed, known = strokes.impose(labels, self.times, factor // width), self._redrawn[width]
            refine_tiles(labels, fixed, colours_at, cells, self._colours[0], width, reach, known)

        reach = max(1, round(_REACH * np.sqrt(cells[0].size)))
        cut(cells, 1, reach, lambda *places: self.norm.sharp_colours(self._cells.pixels[places]))
        cells = self._despeckled(cells, np.flatnonzero(strokes.impose(cells, self.times, factor)))
        if factor == 1:
            return cells
        rows, columns = (np.arange(length) // factor for length in pixels.shape[1:3])
        labels = cells.take(columns, axis=2).take(rows, axis=1)
        if inside is not None:
            labels[~inside[: len(labels)]] = -1
        cut(labels, factor, 1, lambda *places: self.norm.sharp_colours(self.norm.unit(pixels[places], None)))
        return labels

    def _with_positions(self, colours: np.ndarray, scales: tuple[float, float]) -> np.ndarray:
        points = np.empty((*self._shape, colours.shape[3] + (3 if self._shape[0] > 1 else 2)), np.float32)
        points[..., : colours.shape[3]] = colours
        for axis, position in enumerate(np.indices(self._shape, np.float32, sparse=True)):
            if axis or self._shape[0] > 1:
                points[..., axis - 3] = position * scales[min(axis, 1)]
        return points.reshape(-1, points.shape[3])

    def _borders(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of landmarks whose cells touch, with the count of such cells and their colour steps."""
        (coding, assignment), colours = self._coding, self._colours[0].reshape(-1, self._colours[0].shape[3])
        cells, flat = np.arange(assignment.size).reshape(self._shape), assignment.ravel()
        pairs = []
        for axis in range(3):
            along, numbers = np.moveaxis(assignment, axis, 0), np.moveaxis(cells, axis, 0)
            differ = (along[:-1] != along[1:]) & (along[:-1] >= 0) & (along[1:] >= 0)
            pairs.append([numbers[:-1][differ], numbers[1:][differ]])
        first, second = np.concatenate(pairs, axis=1)
        steps = lengths(colours.take(first, axis=0) - colours.take(second, axis=0))
        values = np.column_stack([np.ones_like(steps), steps])
        return sum_borders(flat[first], flat[second], values, coding.n_landmarks)

    def _eigenvectors(self, regions: Regions) -> tuple[np.ndarray, np.ndarray]:
        coding, radius = self._coding[0], self.norm.radius
        with progress.stage("reduced problem"):
            stencil = Stencil.of_clip(self._shape, radius, radius)
            laplacian, mass = WindowGraph(self._colours[0], stencil, _SIGMA, self._cells.inside).reduce(
                coding
            )
        with progress.stage("eigenvectors"):
            base = sp.csr_array((_BASE_LINK * regions.borders[:, 0], tuple(regions.ends.T)), shape=mass.shape)
            degrees = sp.diags_array((base + base.T).sum(axis=1))
            reduced = ReducedProblem(laplacian + degrees - base - base.T, mass + degrees)
            return reduced.eigenpairs(_VECTORS + 1, 0.2)

    def _seeds(self, strokes: Strokes | None) -> np.ndarray:
        """For each landmark, 1 + the stroke that covers most of its cells; 0 if none does."""
        coding, assignment = self._coding
        seeds = np.zeros(coding.n_landmarks, np.int64)
        if strokes is not None:
            places, names = strokes.within(range(self.times.start, self.times.start + len(assignment)))
            marked = assignment[places[0], places[1] // self.norm.factor, places[2] // self.norm.factor]
            names, marked = names[marked >= 0], marked[marked >= 0]
            if len(marked):
                rows = np.unique(marked)
                seeds[rows] = (
                    np.ravel(sp.csr_array((np.ones(len(names)), (marked, names)))[rows].argmax(axis=1)) + 1
                )
        return seeds

    def _despeckled(self, labels: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        share = _SPECK if self._shape[0] == 1 else _SPECK_IN_A_CLIP
        return despeckled(labels, max(share * np.count_nonzero(labels >= 0) / len(labels), 4), fixed)


def _moving(colours: np.ndarray) -> np.ndarray:
    """From 0 to 1, how clearly each cell differs from the usual colour at its place."""
    few = np.sort(colours[:: -(-len(colours) // 9)], axis=0)
    return np.clip(lengths(colours - few[len(few) // 2]) / 2 - 0.5, 0, 1)


def _present(labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.bincount(labels.ravel() + 1, minlength=wanted.max() + 2)[wanted + 1] > 0
