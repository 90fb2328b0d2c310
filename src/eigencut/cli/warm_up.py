"""Tiny jobs that compile the kernels, and other processes that run them while a first command works.

numba compiles on one thread, so only another process can use another core. They meet in the cache, and
one that needs a kernel which another is compiling waits for it.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from eigencut.cli.start import lean

_MOST_HELPERS = 3  # More would only wait for these.


@contextmanager
def other_processes(jobs: int | None) -> Iterator[None]:
    """Compile beside the block if the cache is empty, and `jobs` allows more than one core."""
    from eigencut._core.blocks import thread_count, threads
    from eigencut._core.jit import awaits_caching
    from eigencut.partition.annealing import _anneal

    with threads(jobs):
        cores = thread_count()
    count = min(cores - 1, _MOST_HELPERS) if awaits_caching(_anneal) else 0
    streams: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with ExitStack() as helpers:
        for number in range(count):
            # Each has one of the first jobs, and the last has all that are left.
            jobs_of_one = list(WARM_UPS)[number : number + 1 if number + 1 < count else None]
            command = [sys.executable, "-P", "-m", __name__, *jobs_of_one]
            helpers.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, **streams))
        yield


def _rows(n: int, d: int) -> Any:
    import numpy as np

    return np.random.default_rng(0).normal(size=(n, d)) + 2 * (np.arange(n) % 3)[:, None]


def _annealing() -> None:
    import numpy as np

    from eigencut.partition.annealing import anneal

    anneal(np.ones((40, 40)), np.zeros((40, 40)), 2, 1.0, np.random.default_rng(0))


def _refinement() -> None:
    import numpy as np

    from eigencut.graphs.sparse import SparseGraph
    from eigencut.partition.multilevel import communities
    from eigencut.partition.refine import refine, refine_multilevel

    graph, labels, rng = SparseGraph.of_matrix(np.ones((40, 40))), np.arange(40) % 2, np.random.default_rng(0)
    refine(graph, labels, 1.0)
    refine_multilevel(graph, labels, [1.0, 1.0], rng)
    communities(graph, 0.5, rng)


def _landmarks() -> None:
    import numpy as np

    from eigencut.geometry.base import Geometry
    from eigencut.geometry.space import Space
    from eigencut.partition.agreement import agreements
    from eigencut.partition.density import density_of
    from eigencut.partition.linkage import of_points
    from eigencut.partition.moments import moments_of

    space, groups = Space(np.zeros(2), 1.0, None, False), np.arange(200, dtype=np.int32) % 20
    geometry = Geometry(_rows(200, 2).astype(np.float32), space, 1, "random", 0)
    agreements([groups], [groups], np.ones(200))
    of_points(moments_of(geometry, groups), ward=False)
    density_of(geometry, groups)


def _flat_table() -> None:
    """Two columns need no kernel to find neighbours, so this runs ahead of a wider table."""
    from eigencut.cluster.estimators.model import Model
    from eigencut.data.dataset import Dataset

    Model(4).fit(Dataset(_rows(900, 2)))


def _tables_and_networks() -> None:
    import numpy as np

    from eigencut import SpectralClustering
    from eigencut.geometry.neighbors.closest import Closest
    from eigencut.graphs.sparse import SparseGraph
    from eigencut.partition.batches import move_in_batches
    from eigencut.partition.multilevel import grown_groups

    for d in (8, 2):
        model = SpectralClustering("auto").fit(X := _rows(900, d)).recut(4)
        model.score_samples(X), model.embedding_, model.levels_
    SpectralClustering(4, affinity="precomputed").fit(model.affinity_matrix_)
    # Only large inputs reach these.
    Closest(X.astype(np.float32)).query(X)
    graph, rng = SparseGraph.of_matrix(model.affinity_matrix_), np.random.default_rng(0)
    move_in_batches(graph, labels := np.zeros(len(X), np.int32), 0.0, 1, 0, rng)
    grown_groups(graph, labels, rng)


def _pictures() -> None:
    import numpy as np

    from eigencut import segment_image, segment_video

    picture = np.random.default_rng(0).integers(40, size=(48, 48, 3), dtype=np.uint8)
    picture[16:32, 16:32] += 150
    segment_image(picture, 3)
    segment_image(picture, box=(12, 12, 36, 36))
    segment_video(np.tile(picture, (2, 6, 6, 1)), 3)  # Large enough to be shrunk.


def _other_methods() -> None:
    from eigencut import SpectralClustering, graphs, tune

    X = _rows(600, 3)
    for method in ("lll", "exact", "ongr", "lsc", "nystrom", "kasp", "lelvm", "sssc"):
        SpectralClustering(3, method=method, n_landmarks=60).fit(X).predict(X)
    window = graphs.Window((20, 30), 2)
    for affinity in (graphs.Entropic(10), graphs.SpanningTrees(window), window):
        SpectralClustering(3, affinity=affinity).fit(X)
        SpectralClustering(3, affinity=affinity, method="lll", n_landmarks=60).fit(X)
    tune(SpectralClustering(3), X, {"n_neighbors": [8, 10]})


#: What a fit needs last comes first, and imports little.
WARM_UPS: dict[str, Callable[[], None]] = {
    "annealing": _annealing,
    "refinement": _refinement,
    "landmarks": _landmarks,
    "flat tables": _flat_table,
    "tables and networks": _tables_and_networks,
    "pictures": _pictures,
    "other methods": _other_methods,
}


def _until_the_pipe_closes() -> None:
    """It closes when the first process leaves its block, or dies."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_until_the_pipe_closes, daemon=True).start()
    with lean():
        for name in sys.argv[1:]:
            WARM_UPS[name]()
