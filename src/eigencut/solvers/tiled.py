"""LLL on a Window whose cells lie on Dask's workers.

The grid is cut into slabs, each with its halo. A worker finds a slab's landmark weights and keeps them, and
runs the kernels of the local path. Only a sample and the slabs' sparse m × m sums reach the driver.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.blocks import row_blocks
from eigencut._core.errors import InputError
from eigencut._core.parts import DaskParts, Parts
from eigencut.data.sources import Source
from eigencut.geometry.landmarks.coding import Coding
from eigencut.geometry.landmarks.weights import linear_coding
from eigencut.geometry.neighbors.boxes import nearest_in_order, patch_cells, patch_order
from eigencut.geometry.nodes import Nodes
from eigencut.geometry.space import Space, fit_space
from eigencut.graphs.base import Graph
from eigencut.graphs.window.affinity import Window, colour_columns
from eigencut.graphs.window.geometry import GridGeometry, landmark_sample
from eigencut.graphs.window.graph import WindowGraph
from eigencut.graphs.window.stencil import Box, Shape
from eigencut.solvers.base import Embedding, Options
from eigencut.solvers.lll import LLL
from eigencut.solvers.reduced import ReducedProblem, standard_rotation

_LEAST_SLABS, _MOST_CELLS = 8, 2**20


class _Slab(NamedTuple):
    first: int  # Its first cell's number in the grid.
    size: int  # Its own cells, which come before those of the halo.
    shape: Shape  # With the halo.
    own: Box


class _Coded(NamedTuple):
    coding: Coding  # Of the slab's own cells.
    sums: sp.csr_array  # Its parts of Z'WZ and Z'DZ, one above the other.


@dataclass(frozen=True, eq=False)
class GridSample(GridGeometry):
    """The cells of a grid on Dask's workers that the driver holds."""

    positions: list[int | None] = field(kw_only=True)  # The columns of the source that hold coordinates.


def sample_grid(
    window: Window, source: Source, n_landmarks: int, rule: Any, seed: int, metric: str
) -> GridSample:
    places = landmark_sample(source.shape[0], n_landmarks, np.random.default_rng([seed, 1]))
    cells = patch_cells(window.grid, places)
    rows = np.sort(cells)
    with progress.stage("sample"):
        table = source.take(rows)
    positions = window.position_columns(table, rows)
    features = window.located(table, rows, positions)
    space = fit_space(features, metric, None, np.random.default_rng([seed, 0]))
    order = np.searchsorted(rows, cells)
    return GridSample(
        space.transform(features), space, n_landmarks, rule, seed, order=order, positions=positions
    )


@dataclass(frozen=True, eq=False)
class Tiling:
    window: Window
    source: Source
    geometry: GridSample

    @cached_property
    def slabs(self) -> list[_Slab]:
        """Cut across the slowest axis, so that a slab and its halo are consecutive rows of the table."""
        grid = self.window.grid
        axis = next(axis for axis, length in enumerate(grid) if length > 1)
        layer, halo = math.prod(grid[axis + 1 :]), self.window.stencil().radii[axis]
        thickness = max(1, 3 * halo, min(grid[axis] // _LEAST_SLABS, _MOST_CELLS // layer))
        slabs = []
        for layers in row_blocks(grid[axis], thickness):
            count, shape, own = layers.stop - layers.start, list(grid), [slice(None)] * 3
            shape[axis], own[axis] = min(count + halo, grid[axis] - layers.start), slice(count)
            slabs.append(
                _Slab(layers.start * layer, count * layer, (shape[0], shape[1], shape[2]), tuple(own))
            )
        return slabs

    def coded(self, n_nearest: int, ridge: float) -> Parts:
        import dask

        table = self.source.map_rows(np.asarray, like=np.empty((0, self.source.n_columns)))
        items = [
            dask.delayed((number, table[slab.first : slab.first + math.prod(slab.shape)]))
            for number, slab in enumerate(self.slabs)
        ]
        shared = self.window, self.geometry.positions, self.geometry.space, self.geometry.landmarks
        return DaskParts(items).map(_code, self.slabs, *shared, n_nearest, ridge)


@dataclass(frozen=True)
class TiledLLL(LLL):
    takes_graphs: ClassVar[bool] = False

    def solve(self, graph: Graph | None, nodes: Nodes, n_vectors: int, options: Options) -> Embedding:
        assert (
            isinstance(options.affinity, Window) and isinstance(nodes.geometry, GridSample) and nodes.source
        )
        tiling = Tiling(options.affinity, nodes.source, nodes.geometry)
        coding = self.coding(graph, nodes, n_vectors, options)
        with progress.stage("reduced problem"):
            coded = tiling.coded(coding.indices.shape[1], self.ridge)
            sums = coded.sum(attrgetter("sums"))
            affinity, mass = sums[: coding.n_landmarks], sums[coding.n_landmarks :]
            if not mass.diagonal().any():
                raise InputError("The graph has no edges: sigma is too small for the data's units.")
        progress.choice(f"The grid stayed on Dask's workers, in {len(tiling.slabs):,} slabs with halos.")
        with progress.stage("eigenvectors"):
            eigenvalues, vectors = ReducedProblem(mass - affinity, mass).eigenpairs(n_vectors)
            vectors = vectors @ standard_rotation(vectors, eigenvalues, mass.sum(axis=1))
        lifted = coded.stack(_lift, vectors, sizes=[slab.size for slab in tiling.slabs], like=vectors)
        return Embedding(coding.lift(vectors), eigenvalues, landmark_vectors=vectors, row_vectors=lifted)


def _code(
    item: tuple[int, np.ndarray],
    slabs: list[_Slab],
    window: Window,
    positions: list[int | None],
    space: Space,
    landmarks: np.ndarray,
    n_nearest: int,
    ridge: float,
) -> _Coded:
    slab, table = slabs[item[0]], item[1]
    points = space.transform(window.located(table, slab.first + np.arange(len(table)), positions))
    indices = nearest_in_order(points, patch_order(slab.shape), landmarks, n_nearest).indices
    coding = linear_coding(points, landmarks, indices, ridge)
    colours = colour_columns(points[:, : table.shape[1]], positions).reshape(*slab.shape, -1)
    graph = WindowGraph(colours, window.stencil(), window.sigma * space.scale, own=slab.own)
    return _Coded(coding[: slab.size], sp.vstack(graph.sums(coding), "csr"))


def _lift(coded: _Coded, vectors: np.ndarray) -> np.ndarray:
    return coded.coding.lift(vectors)
