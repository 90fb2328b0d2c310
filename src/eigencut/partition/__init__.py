"""From a graph or its eigenvectors to labels."""

from eigencut.partition.base import Labeler
from eigencut.partition.cut_search import cut_search
from eigencut.partition.kmeans import kmeans_labels
from eigencut.partition.ongr import ongr_labels
from eigencut.partition.rotation import discretized_labels, qr_labels

LABELERS: dict[str, Labeler] = {
    "cut_search": cut_search,
    "kmeans": kmeans_labels,
    "discretize": discretized_labels,
    "cluster_qr": qr_labels,
    "ongr": ongr_labels,
}
#: Those that read the graph, and those that give a rule for new vectors.
GRAPH_LABELERS, RULE_LABELERS = ("cut_search", "ongr"), ("kmeans", "discretize", "cluster_qr")
