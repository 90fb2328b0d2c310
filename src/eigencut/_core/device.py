"""Matrix products on a PyTorch device, by one code path for every kind of device.

A run names its device with `on_device`, and each stage asks `current` for it. Arrays go in and come out as
NumPy's, so nothing that a model holds depends on PyTorch, which is imported only once a device is named.
"""

import copy
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut._core.blocks import row_blocks, thread_count
from eigencut._core.errors import InputError, TooLargeError, import_extra
from eigencut._core.wording import option

Tensor = Any

#: A search for fewer rows is over on the host before a device could answer.
FEWEST_ROWS = 256
_BLOCK_BYTES = 2**26  # The least room to work in, and a block's size where the free memory is unknown.
_MOST_BLOCK_BYTES = 2**31
_SPARE = 8  # More candidates than neighbours, since products rank them only roughly.
_ROUNDING = 4e-6  # The error of a squared distance by float32 products, as a share of the squared lengths.
_TIED = 1e-3  # Squared distances that differ by less than this share may come in either order.
_TILE = 64  # Queries that visit one cell together.
_KEPT = 4
_FULL = "out of memory", "can't allocate memory", "alloc_failed"

_current: ContextVar["Device | None"] = ContextVar("device", default=None)
_unchanged = nullcontext()
# PyTorch's settings are the process's, and a block may take much of the memory. So threads take turns on the
# device, and do the host's share of their blocks meanwhile.
_turn = threading.RLock()


def current(n_rows: int | None = None) -> "Device | None":
    """The run's device, if it has one and a search for `n_rows` is worth sending there."""
    return _current.get() if n_rows is None or n_rows >= FEWEST_ROWS else None


def on_device(name: Any) -> AbstractContextManager[None]:
    """Use this device, which is tried at once. None keeps the current one, at first none."""
    return _unchanged if name is None else _using(Device(name))


def on_host() -> AbstractContextManager[None]:
    """For what must come out the same to the last bit on a machine without the device."""
    return _using(None)


@contextmanager
def _using(device: "Device | None") -> Iterator[None]:
    token = _current.set(device)
    try:
        yield
    finally:
        _current.reset(token)


def from_tensor(data: Any) -> Any:
    """A tensor on any device as a NumPy or SciPy array, a list of them as a list, and the rest as it is."""
    torch = sys.modules.get("torch")
    if torch is None:
        return data
    if isinstance(data, list | tuple) and data and isinstance(data[0], torch.Tensor):
        return list(map(from_tensor, data))
    if not isinstance(data, torch.Tensor):
        return data
    try:
        tensor = data.detach().cpu()
        tensor = tensor.dequantize() if tensor.is_quantized else tensor
        if tensor.is_floating_point() and tensor.element_size() < 4:
            tensor = tensor.float()
        if tensor.layout == torch.strided:
            return tensor.numpy(force=True)
        if tensor.ndim != 2 or tensor.dense_dim():
            return tensor.to_dense().numpy()
        tensor = tensor.to_sparse_coo().coalesce()
        return sp.csr_array((tensor.values().numpy(), tuple(tensor.indices().numpy())), tuple(tensor.shape))
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"The tensor cannot be read as an array: {_cause(error)}") from error


class Device:
    """One run's use of a device. What it uploaded is let go with it."""

    def __init__(self, name: Any) -> None:
        self.torch = torch = import_extra("torch", "gpu", "A device")
        self.name, self._threads = name, thread_count()
        self._kept: dict[tuple[str, int], tuple[Any, Any]] = {}
        try:
            # A new thread has a default card of its own, so "cuda" is resolved here.
            self.name = torch.empty(0, device=torch.device(name)).device
            with self.working():
                probe = self.put(np.ones((2, 2), np.float32))
                (probe @ probe).cpu()
                self._block_bytes = self._room()
        except TooLargeError:
            raise
        except Exception as error:  # Each backend has its own kinds, AssertionError among them.
            if _is_full(error):
                raise self._full(_cause(error)) from error
            raise InputError(
                f"The device {str(name)!r} cannot be used: {_cause(error)} Name one that this machine and "
                f"its PyTorch have, such as cuda, cuda:1, mps or cpu, or leave out {option('device')}."
            ) from error
        self._widest = torch.float32
        with suppress(TypeError, RuntimeError):  # Not every device has float64.
            self._widest = probe.double().dtype

    def _room(self) -> int:
        """The bytes that one block may take."""
        backend = getattr(self.torch, self.name.type, None)
        if backend is None or not hasattr(backend, "mem_get_info"):
            return _BLOCK_BYTES
        cached = backend.memory_reserved(self.name) - backend.memory_allocated(self.name)
        if (free := backend.mem_get_info(self.name)[0] + cached) < _BLOCK_BYTES:
            raise self._full(f"Only {free / 1e6:.0f} MB are free.")
        return min(free // 4, _MOST_BLOCK_BYTES)

    def _full(self, cause: str) -> TooLargeError:
        return TooLargeError(
            f"The device {str(self.name)!r} is full. {cause} Free some of its memory, name another, or leave "
            f"out {option('device')}."
        )

    @contextmanager
    def working(self) -> Iterator[None]:
        """A turn on the device, in true float32 whatever the caller has set for work of their own."""
        torch = self.torch
        with _turn, ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            if torch.amp.is_autocast_available(self.name.type):
                stack.enter_context(torch.autocast(self.name.type, enabled=False))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(self._threads)
            # TF32 and bfloat16 keep three digits or fewer. PyTorch's switch for them changed in 2.9.
            if hasattr(torch.backends, "fp32_precision"):
                for products in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):
                    stack.callback(setattr, products, "fp32_precision", products.fp32_precision)
                    products.fp32_precision = "ieee"
            else:
                stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
                torch.set_float32_matmul_precision("highest")
            try:
                yield
            except RuntimeError as error:
                if _is_full(error):
                    raise self._full(_cause(error)) from error
                raise

    def put(self, array: np.ndarray) -> Tensor:
        return self.torch.tensor(np.ascontiguousarray(array), device=self.name)

    def model(self, module: Any) -> Any:
        """A copy of a network on the device. The original stays on the host for runs without one."""
        with self.working():
            return _copied(module, self.name)

    def product(self, rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """`rows @ matrix` in float32. Summed in float64, equal rows stay equal in blocks of any shape."""
        out = np.empty((len(rows), matrix.shape[1]), np.float32)
        with self.working():
            right = self._keep("matrix", matrix, lambda: self.put(matrix).to(self._widest))
            for block in self._blocks(len(rows), 12 * sum(matrix.shape)):
                out[block] = (self.put(rows[block]).to(self._widest) @ right).float().cpu().numpy()
        return out

    def assigner(self, points: np.ndarray) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """For k-means: from centres to each point's nearest, and the squared distance to it."""
        with self.working():
            rows = self.put(points)

        def assign(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            with self.working():
                found, squares, _ = self._search(rows, self._searched(centres), 1, spare=0)
                return found[:, 0].cpu().numpy(), squares[:, 0].cpu().numpy()

        return assign

    def nearest(self, queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        """Each query's nearest points and their squared distances, by trying all; and the doubtful queries.

        Those lie so far out, for the gaps between their neighbours, that rounding may have hidden one.
        """
        n, d = queries.shape
        out = np.empty((n, count), np.int32), np.empty((n, count), np.float32), np.empty(n, bool)
        with self.working():
            searched = self._keep("points", points, partial(self._searched, points))
            for block in self._blocks(n, 4 * d + 16 * count):
                rows = searched[0][block] if queries is points else self.put(queries[block])
                for whole, part in zip(out, self._search(rows, searched, count, _SPARE), strict=True):
                    whole[block] = part.cpu().numpy()
        return out[0], out[1], np.flatnonzero(out[2])

    def closest(
        self, queries: np.ndarray, points: np.ndarray, cells: tuple[np.ndarray, ...], n_probes: int
    ) -> tuple[np.ndarray, ...]:
        """Each query's nearest point within its `n_probes` nearest cells, and the queries that have a tie.

        `cells` has their centres, the points' numbers cell by cell, and where each cell starts among those.
        """
        centres, order, starts = cells

        def uploaded() -> tuple[Any, ...]:
            # A cell's last member fills its row up, so that all cells have one shape.
            places = np.minimum(
                starts[:-1, None] + np.arange(max(np.diff(starts).max(), 2)), starts[1:, None] - 1
            )
            return self.put(points), self._searched(centres), self.put(order[places]).long()

        (n, d), n_probes = queries.shape, min(n_probes, len(centres))
        indices, squares = np.empty((n, 2), np.int32), np.empty((n, 2), np.float32)
        with self.working():
            held, searched, members = self._keep("cells", order, uploaded)
            for block in self._blocks(n, 4 * d + n_probes * (8 * d + 64)):
                rows = self.put(queries[block])
                probes = self._search(rows, searched, n_probes, _SPARE)[0]
                found = self._visit(rows, probes, held, searched[0], members)
                indices[block], squares[block] = (x.cpu().numpy() for x in _measured(rows, held, found, 2))
        return indices[:, :1], squares[:, :1], np.flatnonzero(squares[:, 0] >= (1 - _TIED) * squares[:, 1])

    def _searched(self, points: np.ndarray) -> tuple[Tensor, ...]:
        """The points; and their middle, about which products cancel least, offsets and squared lengths."""
        held = self.put(points)
        middle = self.put(np.median(points[:: -(-len(points) // 255)], axis=0))
        offsets = held - middle
        return held, middle, offsets, offsets.square().sum(1)

    def _search(self, rows: Tensor, searched: tuple[Tensor, ...], count: int, spare: int) -> list[Tensor]:
        """Products pick candidates, and differences rank them. No step waits for the device."""
        points, middle, offsets, norms = searched
        (n, d), parts = points.shape, []
        width = min(count + spare, n)
        for block in self._blocks(len(rows), 4 * n + width * (8 * d + 32)):
            shifted = rows[block] - middle
            scores = self.torch.addmm(norms, shifted, offsets.T, alpha=-2)
            scores, found = scores.topk(width, dim=1, largest=False, sorted=False)
            found, squares = _measured(rows[block], points, found, count)
            lengths, last = shifted.square().sum(1), squares[:, -1]
            others = scores.amax(1) + lengths - _ROUNDING * (lengths + last)  # No other point is nearer.
            parts.append((found, squares, (others.clamp(min=0) < (1 - _TIED) * last) & (width < n)))
        return [self.torch.cat(part) for part in zip(*parts, strict=True)]

    def _visit(
        self, rows: Tensor, probes: Tensor, points: Tensor, centres: Tensor, members: Tensor
    ) -> Tensor:
        """The two nearest in each probed cell. Visits to a cell fill tiles, for one batch of products."""
        torch, (n_cells, width), d = self.torch, members.shape, rows.shape[1]
        cells, visits = probes.flatten().sort()
        firsts = torch.searchsorted(cells, torch.arange(n_cells + 1, device=self.name))
        n_tiles = (firsts.diff() + _TILE - 1) // _TILE
        shifts = (n_tiles.cumsum(0) - n_tiles) * _TILE - firsts[:-1]
        slots = shifts[cells] + torch.arange(len(cells), device=self.name)
        visitors = cells.new_zeros((int(n_tiles.sum()), _TILE))
        hosts, best = cells.new_zeros(len(visitors)), cells.new_empty((*visitors.shape, 2))
        visitors.view(-1)[slots], hosts[slots // _TILE] = visits // probes.shape[1], cells
        for block in self._blocks(len(hosts), 4 * width * (_TILE + 2 * d + 4) + 8 * _TILE * d):
            # About each cell's own centre, float32 stays accurate far from the origin.
            own, centre = members[hosts[block]], centres[hosts[block], None]
            offsets, shifted = points[own].sub_(centre), rows[visitors[block]].sub_(centre)
            scores = torch.baddbmm(offsets.square().sum(2)[:, None], shifted, offsets.mT, alpha=-2)
            best[block] = own.gather(1, scores.topk(2, largest=False).indices.flatten(1)).view(-1, _TILE, 2)
        return best.view(-1, 2)[torch.empty_like(slots).scatter_(0, visits, slots)].view(len(probes), -1)

    def _blocks(self, n: int, row_bytes: int) -> list[slice]:
        return row_blocks(n, self._block_bytes // row_bytes)

    def _keep(self, kind: str, array: np.ndarray, upload: Callable[[], Any]) -> Any:
        """The last few uploads serve again. Holding `array`, which never changes, keeps its id its own."""
        key = kind, id(array)
        self._kept[key] = self._kept.pop(key) if key in self._kept else (array, upload())
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        return self._kept[key][1]


def _measured(rows: Tensor, points: Tensor, found: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The nearest `count` of each row's candidates, by differences, which do not cancel."""
    squares, ranks = points[found].sub_(rows[:, None]).square_().sum(2).sort(dim=1, stable=True)
    return found.gather(1, ranks[:, :count]), squares[:, :count]


@lru_cache(maxsize=1)
def _copied(module: Any, device: Any) -> Any:
    return copy.deepcopy(module).to(device)


def _is_full(error: Exception) -> bool:
    return any(words in str(error).lower() for words in _FULL)


def _cause(error: Exception) -> str:
    """PyTorch's first sentence. The rest is advice for its own developers."""
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") + "."
