"""Topics without k, from raw texts: eigencut beside BERTopic, with the same sentence model.

The file has the columns `text` and `label`. BERTopic is left out unless it is installed.
"""

import argparse
from importlib.util import find_spec
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from eigencut import SpectralClustering, TextEncoder
from eigencut.data.texts import sentence_models


def timed(work, *arguments):
    start = perf_counter()
    return work(*arguments), perf_counter() - start


def show(name, truth, runs, embedding):
    """`runs` has each seed's labels and seconds. The first may have compiled, so the median time counts."""
    scores = [100 * adjusted_rand_score(truth, labels) for labels, _ in runs]
    counts = [max(labels) + 1 for labels, _ in runs]
    left = np.mean([np.less(labels, 0) for labels, _ in runs])
    times = [seconds for _, seconds in runs]
    print(
        f"{name}: ARI {np.mean(scores):.1f} ({min(scores):.0f} to {max(scores):.0f}), "
        f"{min(counts)} to {max(counts)} clusters, {left:.0%} in none, embedding {embedding:.1f} s, "
        f"clustering {np.median(times):.1f} s (first run {times[0]:.1f} s)",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    table, seeds, name = pd.read_csv(given.file), range(given.seeds), TextEncoder().model
    texts, model = table.text.tolist(), sentence_models.fetch(name)
    for encoder in (name, "tfidf"):
        X, seconds = timed(TextEncoder(encoder).fit_transform, texts)
        runs = [timed(SpectralClustering("auto", random_state=seed).fit_predict, X) for seed in seeds]
        show(f"eigencut, {encoder}", table.label, runs, seconds)
    if not find_spec("bertopic"):
        return
    from bertopic import BERTopic

    vectors, seconds = timed(model.encode, texts)
    plain, reassigned = [], []
    for seed in seeds:
        peer = BERTopic(embedding_model=model)
        peer.umap_model.random_state = seed
        (labels, _), taken = timed(peer.fit_transform, texts, vectors)
        plain.append((labels, taken))
        start = perf_counter()
        labels = peer.reduce_outliers(texts, labels, strategy="embeddings", embeddings=vectors)
        reassigned.append((labels, taken + perf_counter() - start))
    show("BERTopic", table.label, plain, seconds)
    show("BERTopic, with reduce_outliers", table.label, reassigned, seconds)


if __name__ == "__main__":
    main()
