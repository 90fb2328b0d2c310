"""The report's map beside UMAP, its size and times at a million rows, and the manual's picture of it."""

import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from sklearn.datasets import make_blobs
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import datasets, harness
from eigencut import SpectralClustering, explain
from eigencut.geometry.neighbors.index import Index
from eigencut.geometry.space import unit_rows

SETS = {"pbmc3k": ("cells", "euclidean"), "banking77": ("embeddings", "cosine"), "mnist": (None, "euclidean")}
#: Ways to bring up each topic of the made-up tickets, by theme.
THEMES = {
    "my card|the debit card|my new card": [
        "was stolen|was stolen with my wallet|is lost or stolen|was stolen abroad",
        "has not arrived|has not arrived by post|never arrived in the post|arrived late by post",
        "was declined|was declined at the shop|gets declined online|was declined at the till",
        "has a blocked PIN|needs a PIN change|has a forgotten PIN|wants a PIN I never set",
    ],
    "my transfer|the bank transfer|a transfer abroad": [
        "is still pending|is pending since Monday|shows as pending|is stuck pending",
        "had an extra fee|had a hidden fee|cost a high fee|was charged a fee twice",
        "had a bad exchange rate|used the wrong exchange rate|had a poor euro exchange rate",
    ],
    "the app|the phone app|your Android app": [
        "keeps crashing|is crashing after the update|is crashing at start|freezes and keeps crashing",
        "rejects my password|will not reset my password|says the password expired|forgot my password",
        "sends no security code|sends the security code late|wants a security code by text",
    ],
    "my refund|the shop's refund|a refund for my order": [
        "is missing|is missing from my statement|is missing from the balance",
        "has the wrong amount|was a partial amount|came with half the amount",
    ],
}
OPENINGS = "Hello,|Hi,|Good morning,|Sorry, but|Again:|Since yesterday|Urgent:|Somehow|Dear team,|Today"
ENDINGS = (
    "Please help.|What should I do?|Can you check?|Why is that?|Call me back.|It is urgent.|Any news?|"
    "This is the second time.|I am travelling.|Who can fix it?|I wrote last week.|Very annoying."
)


def tickets(n, rng):
    """Made-up support tickets of one year. Crashes begin in autumn, and fees drive people away."""
    topics = [(theme, topic) for theme, parts in THEMES.items() for topic in parts]
    chosen = rng.choice(len(topics), n, p=rng.dirichlet(np.full(len(topics), 8)))

    def any_of(options):
        return options.split("|")[rng.integers(options.count("|") + 1)]

    texts = [" ".join(map(any_of, (OPENINGS, *topics[x]))) + f". {any_of(ENDINGS)}" for x in chosen]
    days = 365 * rng.random(n) ** np.select([chosen == 7, chosen == 1], [0.2, 2], 1)
    return pd.DataFrame(
        {
            "ticket_id": [f"T{10_000 + row}" for row in range(n)],
            "subject": texts,
            "created": pd.Timestamp("2025-01-01") + pd.to_timedelta(days.astype(int), "D"),
            "channel": rng.choice(["chat", "mail", "phone"], n, p=[0.5, 0.3, 0.2]),
            "churned": np.where(rng.random(n) < np.where(np.isin(chosen, (5, 6)), 0.3, 0.07), "yes", "no"),
        }
    ), chosen


def topics(n):
    """The tickets explained. Noise stands in for all else that a real text would say."""
    table, chosen = tickets(n, rng := np.random.default_rng(0))
    words = TfidfVectorizer(stop_words="english").fit_transform(table["subject"])
    themes = np.repeat(np.arange(len(THEMES)), list(map(len, THEMES.values())))[chosen]
    vectors = np.c_[
        2 * TruncatedSVD(6, random_state=0).fit_transform(words),
        0.9 * np.eye(12)[chosen],
        0.7 * np.eye(4)[themes],
    ]
    model = SpectralClustering("auto").fit(rng.normal(vectors, 0.27))
    return explain(model, table, "subject", time="created", outcome="churned")


@contextmanager
def opened(path, width=1360, height=860):
    """The page once it is ready, and the seconds that took: on the clock, and of its process."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, start = browser.new_page(viewport={"width": width, "height": height}), time.perf_counter()
        meter = page.context.new_cdp_session(page)
        meter.send("Performance.enable")
        page.goto(path.as_uri())
        page.wait_for_selector('#explorer[aria-busy="false"] #names button')
        seconds, metrics = time.perf_counter() - start, meter.send("Performance.getMetrics")["metrics"]
        yield page, (seconds, next(x["value"] for x in metrics if x["name"] == "ProcessTime"))


def agreement(points, classes):
    """The share of each row's ten nearest in the plane that are of its class, in per cent."""
    return 100 * float((classes[cKDTree(points).query(points, 11)[1][:, 1:]] == classes[:, None]).mean())


def cpu_timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def by_umap(X, metric, given_neighbours):
    """Its points and CPU seconds, without its compiling. Given neighbours, it only lays them out."""
    from umap import UMAP

    def run(X, epochs):
        nearest = None, None, None
        if given_neighbours:
            indices, squares = Index(X := unit_rows(X) if metric == "cosine" else X).query(X, 15)
            nearest = indices, np.sqrt(squares), None
        umap = UMAP(metric=metric, n_epochs=epochs, precomputed_knn=nearest, random_state=0)
        return cpu_timed(umap.fit_transform, X)

    run(X[: 4200 if len(X) > 4096 else 200], 11)  # It takes another path for few rows.
    return run(X, None)


def layout(given, folder):
    rows = []
    for name, (field, metric) in SETS.items():
        X, y = datasets.load(name, given.data and (given.data / field if field else given.mnist))
        runs = []
        for seed in range(given.seeds):
            model, fitting = cpu_timed(SpectralClustering("auto", metric=metric, random_state=seed).fit, X)
            found, seconds = cpu_timed(getattr, explain(model, pd.DataFrame(index=range(len(X)))), "layout")
            runs.append((agreement(found[["x", "y"]].to_numpy(), y[found.index]), seconds, fitting))
        rows.append([name, "eigencut", *map(float, np.mean(runs, axis=0)[:2]), float(np.median(runs, 0)[2])])
        if not given.alone:
            for given_neighbours in (False, True):
                points, seconds = by_umap(X, metric, given_neighbours)
                rows.append(
                    [
                        name,
                        "UMAP" + ", neighbours given" * given_neighbours,
                        agreement(points, y),
                        seconds,
                        "",
                    ]
                )
    harness.print_table(["set", "layout", "agreement, %", "CPU s", "the fit, CPU s"], rows)


def size(given, folder):
    n, rng = 1_000_000, np.random.default_rng(0)
    X = make_blobs([n - 9 * 100_000 - 30, *[100_000] * 9, 30], 20, random_state=0)[0]
    model = SpectralClustering(11).fit(X)
    # Made-up words at Zipf's rates pack about as badly as real ones.
    words = np.array(
        ["".join(rng.choice(list("etaoinshrdlcumwfgyp"), 2 + x % 7)) for x in range(20_000)], object
    )
    texts = [" ".join(x) for x in words[rng.zipf(1.15, (n, 20)) % len(words)]]
    cases = {
        "20 columns of numbers": (pd.DataFrame(X).add_prefix("x"), {}),
        "tickets of 20 words": (
            tickets(1000, rng)[0]
            .sample(n, replace=True, ignore_index=True, random_state=0)
            .assign(subject=texts, ticket_id=np.arange(n)),
            {"text": "subject", "time": "created", "outcome": "churned"},
        ),
    }
    rows, path = [], folder / "large.html"
    for name, (data, options) in cases.items():
        start = time.perf_counter()
        cpu = cpu_timed(lambda: explain(model, data, **options).save(path))[1]  # noqa: B023
        wall = time.perf_counter() - start
        with opened(path) as (page, ready):
            print(page.inner_text("#holds"), "\n")
        rows.append([name, path.stat().st_size / 1e6, wall, cpu, *ready])
    harness.print_table(
        ["1,000,000 rows", "MB", "explain and save, s", "CPU s", "ready in, s", "CPU s"], rows
    )


def picture(given, folder):
    topics(9_000).save(path := folder / "tickets.html")
    with opened(path) as (page, _):
        page.click("#panel .entry:has-text('crashing')")
        page.fill("#name", "App crashes")
        page.press("#name", "Enter")
        page.screenshot(path=Path(__file__).parent.parent / "docs/pictures/map.png")


def main():
    parts = {"layout": layout, "size": size, "picture": picture}
    parser = harness.options(__doc__)
    parser.add_argument("--mnist", type=Path, metavar="DIR", help="folder with mnist.npz; default: download")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=["layout", "size"])
    parser.add_argument("--alone", action="store_true", help="without UMAP")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in given.only:
            parts[name](given, Path(folder))


if __name__ == "__main__":
    main()
