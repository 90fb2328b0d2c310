"""The values of `assign_labels` that turn eigenvectors into labels.

They are kept out of `__init__`, so that importing one kernel does not load every solver.
"""

from eigencut.partition.base import Labeler
from eigencut.partition.kmeans import kmeans_labels
from eigencut.partition.ongr import ongr_labels
from eigencut.partition.rotation import discretized_labels, qr_labels

LABELERS: dict[str, Labeler] = {
    "kmeans": kmeans_labels,
    "discretize": discretized_labels,
    "cluster_qr": qr_labels,
    "ongr": ongr_labels,
}
#: Those that read the graph, and those that give a rule for new vectors.
GRAPH_LABELERS, RULE_LABELERS = ("cut_search", "ongr"), ("kmeans", "discretize", "cluster_qr")
