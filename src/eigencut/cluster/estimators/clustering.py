"""The clustering estimator."""

from typing import Any

from sklearn.base import ClusterMixin
from sklearn.utils import ClassifierTags

from eigencut.cluster.estimators.conventions import Conventions
from eigencut.cluster.estimators.model import Model


class SpectralClustering(ClusterMixin, Conventions, Model):
    """Cluster rows, or the nodes of a graph. The defaults need no tuning.

    The default reduces the data to landmarks, lets several families of method propose clusters of those,
    ranks them by one fitted score, and refines the best on the whole graph.

    Parameters
    ----------
    n_clusters : int, (least, most) or "auto"
        A range takes the best answer within it. "auto" takes the best of all, which may be 1.
    method : str or settings object
        "auto" gives the best clusters for the time. "lll" is Locally Linear Landmarks, and "exact" converges
        to `eigen_tol`. Also "ongr", "lsc", "nystrom", "kasp", "lelvm" and "sssc".
    affinity : str, function or object from `eigencut.graphs`
        "auto", "nearest_neighbors", "rbf" or another of scikit-learn's kernels, "precomputed",
        "precomputed_nearest_neighbors", or a function of two rows.
    metric : str
        "euclidean"; "cosine" for directions, as of embeddings; "haversine" for latitude and longitude in
        degrees; "jaccard" for sets; "correlation" for shapes; or "precomputed" for a matrix of distances.
    min_cluster_size : int or "auto"
        The fewest rows in a cluster, at any level. Smaller groups join their nearest cluster.
    outliers : None, "auto" or float
        Which rows get the label -1, in `predict` too: none, those that stand far out, or this share of them.
    n_landmarks : int or "auto"
        How many landmarks the eigenvectors are solved on; "auto" is usually 1,000. The default's search
        needs no eigenvectors, and chooses landmarks of its own.
    landmarks : "kmeans", "random" or array of points
        Where those landmarks lie: at k-means centres, at random rows, or at these points.
    assign_labels : str
        "cut_search" is the default's search among candidates. "kmeans", "discretize", "cluster_qr" and
        "ongr" label the eigenvectors. "auto" is the search for `method="auto"`, except on a grid of pixels,
        and otherwise the method's published way.
    n_neighbors : int, optional
        Neighbours of each row in the graph, or its nearest landmarks in an anchor graph. By default it
        follows the data.
    gamma : float, optional
        The kernel's coefficient, as in exp(−gamma · dist²). Given alone, it selects "rbf". By default it
        follows the data for "rbf", and is 1 for other kernels.
    n_components : int, optional
        Eigenvectors to compute, the constant one included: by default k, or k + min(k, 15) + 2 with
        "cut_search". With the default method it sets only the width of `embedding_`.
    n_init : int
        Restarts of k-means, or of ONGR's start.
    eigen_tol : float or "auto"
        The largest residual of an eigenvector, for "exact" and "auto". Larger values are faster, and stay
        nearer the landmarks' answer.
    degree, coef0, kernel_params
        For scikit-learn's kernels.
    eigen_solver : None, "arpack", "lobpcg" or "amg"
        Accepted for scikit-learn's sake. One block solver serves them all.
    encoder : "auto", TableEncoder, TextEncoder or None
        "auto" encodes a DataFrame that has other columns than numbers, as the command line does, and
        normalises an AnnData's raw counts. None does neither. With a `TextEncoder`, X is texts.
    random_state : int, RandomState, Generator or None
        The same input and seed give the same labels at any `n_jobs`.
    n_jobs : int or None
        Threads; None uses every core.
    device : str or torch.device, optional
        Where the matrix products and a sentence model run, such as "cuda". It needs the `gpu` extra, and
        None never imports PyTorch. A saved model needs no device.
    verbose : bool
        Log each stage to standard error.

    Attributes
    ----------
    labels_ : (n,) array
        Each row's cluster id. A plain fit counts from 0, largest cluster first.
    cluster_ids_ : (k,) array
        The ids in use, ascending. An id is never used twice.
    names_ : dict
        The names given with `rename`, by id.
    confidence_ : (n,) array
        Each row's chance, from 0 to 1, of staying with its cluster in another fit.
    stability_ : Series
        By id, from 0 to 1: each cluster's expected overlap with its best match in another fit.
    changes_ : DataFrame
        After an update, a refit or a correction: `cluster`, `change`, `rows`, and the `earlier` ids.
    n_clusters_ : int
        How many clusters were found.
    alternatives_ : DataFrame
        The chosen clustering and its runners-up, best first: `n_clusters`, `score`, `family`, and
        `agreement` with `labels_`.
    levels_ : (n, L) array
        Up to eight labelings from broad to fine, each nested in the one before.
    level_ : int
        The column of `levels_` that equals `labels_`, apart from outliers.
    outlier_scores_ : (n,) array
        About 1 for a typical row, and higher for one that lies apart.
    embedding_ : (n, c) array
        Eigenvectors of L x = λ D x, the constant one first, with x'Dx = 1. The default solves for them
        only when this or `eigenvalues_` is read.
    eigenvalues_ : (c,) array
        Ascending, the zero included.
    encoder_ : TableEncoder, TextEncoder or None
        Fitted. A TableEncoder's `summary_` says what was done to each column.
    report_
        `str(report_)` says what was done, and anything odd in the data.
    affinity_matrix_ : (n, n) sparse matrix
        The graph, where it is stored.
    objective_history_ : array or None
        ONGR's objective at each step.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralClustering, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = SpectralClustering(2).fit(X)
    >>> metrics.accuracy(y, model.labels_)
    1.0
    >>> model.predict(X[:5]).shape, model.predict_proba(X[:5]).shape
    ((5,), (5, 2))
    >>> model.recut(3).n_clusters_
    3
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn reads this of anything that has `predict_proba`.
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags
