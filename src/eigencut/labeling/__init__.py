"""From eigenvectors to labels."""

from collections.abc import Callable

from eigencut.labeling.base import Labeling
from eigencut.labeling.cut_search import cut_search
from eigencut.labeling.kmeans import kmeans_labels
from eigencut.labeling.ongr import ongr_labels
from eigencut.labeling.rotation import discretized_labels, qr_labels
from eigencut.solvers.base import Problem, Solution

LABELERS: dict[str, Callable[[Problem, Solution, int], Labeling]] = {
    "cut_search": cut_search,
    "kmeans": kmeans_labels,
    "discretize": discretized_labels,
    "cluster_qr": qr_labels,
    "ongr": ongr_labels,
}
