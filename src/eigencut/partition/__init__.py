"""From eigenvectors to labels."""

from collections.abc import Callable

from eigencut.partition.base import Partition
from eigencut.partition.cut_search import cut_search
from eigencut.partition.kmeans import kmeans_labels
from eigencut.partition.ongr import ongr_labels
from eigencut.partition.rotation import discretized_labels, qr_labels
from eigencut.solvers.base import Embedding, Problem

LABELERS: dict[str, Callable[[Problem, Embedding, int], Partition]] = {
    "cut_search": cut_search,
    "kmeans": kmeans_labels,
    "discretize": discretized_labels,
    "cluster_qr": qr_labels,
    "ongr": ongr_labels,
}
