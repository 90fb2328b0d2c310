"""Must-link and cannot-link pairs: random true pairs on PenDigits, and the LLL paper's flower."""

import numpy as np
from PIL import Image
from scipy.ndimage import binary_erosion
from sklearn.base import clone

from benchmarks import datasets, harness
from eigencut import SpectralClustering, graphs
from eigencut.metrics import accuracy, clustering_error

# The paper's three sizes: (rows, columns), σ and the window's side, landmarks.
FLOWERS = [((64, 94), 8, 730), ((160, 240), 20, 2100), ((321, 481), 40, 3890)]
BACKGROUND, PETALS, CENTRES = range(3)


def true_pairs(ends, classes):
    same = classes[ends[:, 0]] == classes[ends[:, 1]]
    return {"must_link": ends[same], "cannot_link": ends[~same]}


def pendigits(folder, seeds):
    X, y = datasets.load("pendigits", folder)
    SpectralClustering(10).fit(X[:2000], must_link=[(0, 1)])
    rows = []
    for method in ("auto", "lll", "exact"):
        runs = []
        for seed in range(seeds):
            pairs = true_pairs(np.random.default_rng(seed).choice(len(y), (200, 2), replace=False), y)
            model = SpectralClustering(10, method=method, random_state=seed)
            free, free_seconds = harness.timed(model.fit_predict, X)
            steered, seconds = harness.timed(model.fit_predict, X, **pairs)
            obeyed = 100 - model.report_.broken_constraints / 2
            runs.append([100 * accuracy(y, free), 100 * accuracy(y, steered), obeyed, free_seconds, seconds])
        rows.append([method, *np.mean(runs, axis=0)])
    harness.print_table(
        ["PenDigits", "without, %", "200 pairs, %", "obeyed, %", "without, s", "with, s"], rows
    )


def flower_picture(folder, shape):
    """The pixels, and each one's part according to the first of BSDS500's human segmentations."""
    picture = Image.open(folder / "bsds500" / "124084.jpg").resize(shape[::-1], Image.Resampling.BOX)
    segments = Image.open(folder / "bsds500" / "124084_gt1.png").resize(shape[::-1], Image.Resampling.NEAREST)
    parts = np.array([BACKGROUND, BACKGROUND, PETALS, PETALS, CENTRES, CENTRES])[np.asarray(segments)]
    return np.asarray(picture).reshape(-1, 3), parts


def flower_pairs(parts, seed, count=43):
    """Pairs of pixels inside the three parts. They ask for the petals against all the rest."""
    rng = np.random.default_rng(seed)
    insides = [
        np.flatnonzero(binary_erosion(parts == part, iterations=len(parts) // 60)) for part in range(3)
    ]
    ends = rng.permutation(np.concatenate([rng.choice(inside, count, replace=False) for inside in insides]))
    return true_pairs(ends[: 2 * count].reshape(-1, 2), parts.ravel() == PETALS)


def cut_flower(folder, size, method, seeds, constrained):
    shape, sigma, n_landmarks = size
    pixels, parts = flower_picture(folder, shape)
    warm_up = SpectralClustering(2, method=method, affinity=graphs.Window((24, 24), 2), n_landmarks=250)
    warm_up.fit(pixels[:576], must_link=[(0, 500)])
    runs, free = [], []
    for seed in range(seeds):
        window = graphs.Window(shape, sigma // 2, sigma)
        model = SpectralClustering(
            2, method=method, affinity=window, n_landmarks=n_landmarks, random_state=seed
        )
        if constrained and method != "exact":  # Taking turns cancels the machine's drift from the ratio.
            free.append(harness.timed(clone(model).fit, pixels)[1])
        runs.append(
            harness.timed(model.fit_predict, pixels, **(flower_pairs(parts, seed) if constrained else {}))
        )
    labels, seconds = zip(*runs, strict=True)
    ratio = float(np.median(np.divide(seconds, free))) if free else ""
    return {"labels": labels, "seconds": float(np.median(seconds)), "ratio": ratio}


def flower(folder, seeds, sizes, methods):
    rows = []
    harness.OUT.mkdir(exist_ok=True)
    for size in sizes:
        pixels, parts = flower_picture(folder, size[0])
        parts, panels, firsts = parts.ravel(), [pixels], {}
        for method, constrained in [(m, c) for m in methods for c in (False, True) if c or m != "exact"]:
            run = harness.in_own_process(
                cut_flower, folder, size, method, 1 if method == "exact" else seeds, constrained
            )
            petals = [labels == np.bincount(labels[parts == PETALS]).argmax() for labels in run["labels"]]
            right = 100 * np.mean([found == (parts == PETALS) for found in petals])
            parted = 100 * np.mean([~found[parts == CENTRES] for found in petals])
            firsts[method] = petals[0]
            differ = (
                100 * clustering_error(firsts["exact"], petals[0])
                if constrained and "exact" in firsts
                else ""
            )
            name = "{} × {}".format(*size[0])
            costs = run["seconds"], run["ratio"], run["peak_gb"]
            rows.append([name, method, 43 * constrained, right, parted, differ, *costs])
            panels.append(np.where(petals[0][:, None], pixels, 255))
        sheet = np.hstack([panel.reshape(*size[0], 3) for panel in panels]).astype(np.uint8)
        Image.fromarray(sheet).save(harness.OUT / f"flower_{size[0][0]}.png")
    header = ["flower", "method", "pairs", "right, %", "centres parted, %", "unlike exact, %"]
    harness.print_table([*header, "s", "× no pairs", "GB"], rows)


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--only", choices=["pendigits", "flower"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[0, 1, 2], help="which of the flower's sizes")
    parser.add_argument("--methods", nargs="+", default=["exact", "lll"])
    given = parser.parse_args()
    if given.only != "flower":
        pendigits(given.data, given.seeds)
    if given.only != "pendigits":
        if given.data is None:
            raise SystemExit("The flower needs --data DIR, with bsds500/124084.jpg and 124084_gt1.png.")
        flower(given.data, given.seeds, [FLOWERS[size] for size in given.sizes], given.methods)
