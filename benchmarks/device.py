"""A million embeddings in 500 topics on a PyTorch device, beside a plain k-means on the same device.

python -m benchmarks.device --device cuda
"""

import argparse
import statistics

import torch
from sklearn.metrics import adjusted_rand_score

from benchmarks import workloads
from benchmarks.harness import print_table, spread, timed
from eigencut import SpectralClustering

STEPS = 25


def kmeans(X, k, device, seed):
    """Lloyd's steps from random rows, in float32. Like eigencut, it starts and ends in the host's memory."""
    rows = torch.from_numpy(X).to(device)
    centres = rows[torch.randperm(len(X), generator=torch.Generator().manual_seed(seed))[:k].to(device)]
    for _ in range(STEPS):
        norms = centres.square().sum(1)
        parts = [torch.addmm(norms, part, centres.T, alpha=-2).argmin(1) for part in rows.split(2**17)]
        labels = torch.cat(parts)
        counts = torch.bincount(labels, minlength=k)[:, None]
        means = torch.zeros_like(centres).index_add_(0, labels, rows) / counts.clamp(min=1)
        centres = torch.where(counts > 0, means, centres)
    return labels.cpu().numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=10**6)
    parser.add_argument("--topics", type=int, default=500)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    (X, topics), k, device = workloads.embeddings(given.rows, given.topics), given.topics, given.device

    def ours(n_clusters, device):
        return lambda seed: SpectralClustering(n_clusters, device=device, random_state=seed).fit_predict(X)

    contestants = {
        f"PyTorch k-means, {STEPS} steps, on {device}": lambda seed: kmeans(X, k, device, seed),
        f"eigencut with k, on {device}": ours(k, device),
        f"eigencut without k, on {device}": ours("auto", device),
        "eigencut with k, with no device": ours(k, None),
    }
    rows = []
    for name, run in contestants.items():
        run(0)  # Kernels load, and the device starts.
        labels, seconds = zip(*(timed(run, seed) for seed in range(given.seeds)), strict=True)
        index = statistics.median(100 * adjusted_rand_score(topics, found) for found in labels)
        rows.append([name, spread(seconds), index])
    print_table([f"{len(X):,} embeddings, {k} topics", "Seconds", "Adjusted Rand index × 100"], rows)


if __name__ == "__main__":
    main()
