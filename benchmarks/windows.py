"""The LLL paper's experiments on pictures: cameraman, house, video, and the start of k-means."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh

from benchmarks import pictures
from benchmarks.harness import in_own_process, print_table, timed
from eigencut import SpectralClustering, SpectralEmbedding, metrics
from eigencut._core.blocks import threads
from eigencut.geometry.neighbors.centres import best_kmeans, lloyd
from eigencut.geometry.space import unit_rows
from eigencut.graphs import SpanningTrees, Window

CAMERAMAN = Window((256, 256), radius=20, sigma=20)


def stored_window(image, radius, sigma):
    """W as a CSR matrix, built with NumPy a row of the picture at a time."""
    rows, columns = image.shape
    side = 2 * radius + 1
    padded = np.pad(image.astype(np.float64), radius, constant_values=np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side))
    down, across = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    near = np.where((down == 0) & (across == 0), np.inf, down**2 + across**2)
    steps = (np.arange(columns)[:, None, None] + down * columns + across).astype(np.int32)
    weights, targets, counts = [], [], [[0]]
    for row in range(rows):
        squares = near + np.square(windows[row] - image[row, :, None, None])
        linked = squares < np.inf
        weights.append(np.exp(squares[linked] / (-2 * sigma**2)))
        targets.append(steps[linked] + row * columns)
        counts.append(linked.sum(axis=(1, 2)))
    starts = np.cumsum(np.concatenate(counts), dtype=np.int32)
    return sp.csr_array((np.concatenate(weights), np.concatenate(targets), starts))


def by_eigsh(weights, count):
    scale = weights.sum(axis=1) ** -0.5
    operator = LinearOperator(weights.shape, lambda x: scale * (weights @ (scale * x)), dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(len(scale))
    return scale[:, None] * eigsh(operator, count, which="LA", v0=start, tol=1e-6)[1][:, ::-1]


def kmeans(vectors, count):
    return best_kmeans(
        np.ascontiguousarray(unit_rows(vectors), "f"), count, 20, np.random.default_rng(0)
    ).labels


def cameraman(folder, seeds):
    """Four vectors besides the constant one, and four clusters, against a stored W and `eigsh`."""
    image = pictures.picture(folder, "cameraman_256")
    X = image.reshape(-1, 1)
    weights, building = timed(stored_window, image, 20, 20)
    vectors, solving = timed(by_eigsh, weights, 5)
    del weights
    labels, rows = kmeans(vectors[:, :4], 4), []
    print(f"Building W took {building:.1f} s, and eigsh {solving:.1f} s.")
    for method, count in [*(("lll", m) for m in (8, 30, 100, 300, 1000, 3000)), ("exact", 1000)]:
        settings, runs = {"method": method, "affinity": CAMERAMAN, "n_landmarks": count}, []
        SpectralEmbedding(4, **settings).fit(X)
        for seed in range(seeds):
            embedding, seconds = timed(SpectralEmbedding(4, random_state=seed, **settings).fit_transform, X)
            found = SpectralClustering(4, random_state=seed, **settings).fit_predict(X)
            errors = (
                metrics.projection_error(vectors[:, 1:], embedding),
                metrics.clustering_error(labels, found),
            )
            runs.append((seconds, *errors))
        seconds, projection, clustering = np.mean(runs, axis=0)
        rows.append(
            [method, count, seconds, (building + solving) / seconds, 100 * projection, 100 * clustering]
        )
    print_table(["method", "landmarks", "s", "× faster", "projection error %", "clustering error %"], rows)
    pictures.save_overlays("cameraman", [(image, labels.reshape(image.shape))])


def house(folder, seeds):
    """Gaussian weights beside the ensemble of trees. The picture has no true labels: look at the overlays."""
    image = pictures.picture(folder, "house_512")
    window, rows, pairs = Window(image.shape, radius=5, sigma=5), [], []
    for name, affinity in (("Gaussian", window), ("trees", SpanningTrees(window))):
        model = SpectralClustering(4, method="lll", affinity=affinity, n_landmarks=3000)
        labels, seconds = timed(model.fit_predict, image.reshape(-1, 1))
        rows.append([name, seconds, " ".join(f"{share:.1%}" for share in np.bincount(labels) / labels.size)])
        pairs.append((image, labels.reshape(image.shape)))
    print_table(["graph", "s", "sizes"], rows)
    pictures.save_overlays("house", pairs)


def _video_model(frames, seed):
    window = Window(frames.shape[:3], radius=15, sigma=15)
    return SpectralClustering(6, method="lll", affinity=window, n_landmarks=5000, random_state=seed)


def _fit_video(folder, seed):
    frames = pictures.walk(folder)
    _video_model(frames[:2, :40], 0).set_params(n_landmarks=300).fit(frames[:2, :40].reshape(-1, 3))
    labels, seconds = timed(_video_model(frames, seed).fit_predict, frames.reshape(-1, 3))
    labels = labels.reshape(frames.shape[:3])
    pictures.save_overlays("video", zip(frames[::10], labels[::10], strict=True))
    return {"seconds": seconds, "steady": float(np.mean(labels[0] == labels[-1]))}


def video(folder, seeds):
    """Beside one thread of `np.exp` on as many float32 values as the graph has links."""
    values = -np.random.default_rng(0).random(1_000_000, np.float32)
    out = np.empty_like(values)
    yardstick = timed(lambda: [np.exp(values, out=out) for _ in range(758)])[1]
    runs = [in_own_process(_fit_video, folder, seed) for seed in range(seeds)]
    seconds, steady = (float(np.mean([run[key] for run in runs])) for key in ("seconds", "steady"))
    print_table(
        ["s", "np.exp s", "ratio", "peak GB", "same label first and last %"],
        [[seconds, yardstick, seconds / yardstick, max(run["peak_gb"] for run in runs), 100 * steady]],
    )


def start(folder, seeds):
    """Twenty restarts of k-means on the video's landmarks and one full run, against twenty full runs."""
    frames = pictures.walk(folder)
    solution = _video_model(frames, 0).fit(frames.reshape(-1, 3))._state.embedding
    rows, few = (
        np.ascontiguousarray(unit_rows(x), "f") for x in (solution.vectors, solution.landmark_vectors)
    )

    def restarted(points, seed):
        return lloyd(rows, best_kmeans(points, 6, 20, np.random.default_rng(seed)).centres, 100, 1e-5).inertia

    table = []
    with threads(None):
        for name, points in (("landmarks", few), ("all pixels", rows)):
            inertia, seconds = np.mean([timed(restarted, points, seed) for seed in range(seeds)], axis=0)
            table.append([name, seconds, f"{inertia:,.0f}"])
    print_table(["restarts on", "s", "inertia"], table)


if __name__ == "__main__":
    pictures.chosen(__doc__, {"cameraman": cameraman, "house": house, "video": video, "start": start})
