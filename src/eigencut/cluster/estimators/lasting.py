"""What a fitted clustering offers for living with it: ids, names, confidence, and corrections."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from eigencut._core.parts import is_dask, look_up
from eigencut._core.run import running
from eigencut.cluster import details
from eigencut.cluster.confidence import Trust
from eigencut.cluster.estimators.base import OLDER, Clusterer
from eigencut.cluster.lasting import edits
from eigencut.cluster.results import Clustering
from eigencut.data.tables.values import fold


class Lasting(Clusterer):
    """Each correction changes the model in place, and returns it."""

    @property
    def cluster_ids_(self) -> np.ndarray:
        """The ids in use, ascending. An id is never used twice."""
        self._check_fitted()
        return self._clustering.who.ids.copy()

    @property
    def names_(self) -> dict[int, str]:
        """The names given with `rename`, by id."""
        self._check_fitted()
        return self._clustering.who.named

    @property
    def changes_(self) -> pd.DataFrame:
        """What the last update, refit or correction did to each cluster."""
        self._check_fitted()
        if (changes := self._clustering.who.changes) is None:
            raise AttributeError("changes_ exists after partial_fit, a correction, or a fit with previous=.")
        return pd.DataFrame(map(vars, changes))

    @property
    def confidence_(self) -> np.ndarray:
        """Each row's chance of staying with its cluster in another fit."""
        of_nodes, clustering = self._trust().confidence, self._clustering
        rows = (
            of_nodes.copy() if clustering.row_to_node is None else look_up(of_nodes, clustering.row_to_node)
        )
        if clustering.identity is None or is_dask(rows):
            return rows
        if (
            clustering.row_to_node is not None
        ):  # An update may have found a better cluster for an earlier row.
            is_left = clustering.node_labels[clustering.row_to_node] != clustering.labels
            rows[is_left] = np.minimum(rows[is_left], 1 - rows[is_left])
        rows[clustering.who.moved_rows] = 1
        return rows

    @property
    def stability_(self) -> pd.Series:
        """Each cluster's expected overlap (Jaccard index) with its best match in another fit, by id."""
        ids = pd.Index(self.cluster_ids_, name="cluster")
        return pd.Series(self._trust().stability, ids, name="stability", copy=True)

    def rename(self, names: Mapping[int, str | None]) -> Self:
        """Name clusters. The others keep their names.

        Parameters
        ----------
        names : mapping from ids to text
            None takes a name away.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from eigencut import SpectralClustering
        >>> X, _ = make_blobs([90, 60, 30], centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
        >>> model = SpectralClustering(3).fit(X).rename({0: "Billing"}).merge([0, 1])
        >>> model.cluster_ids_.tolist(), model.names_
        ([0, 2], {0: 'Billing'})
        >>> model.split(0, n_clusters=2).move([0, 1], to=2).cluster_ids_.tolist()
        [0, 2, 3]
        """
        self._check_fitted()
        self._clustering = edits.renamed(self._clustering, names)
        return self

    def merge(self, clusters: Iterable[int]) -> Self:
        """Make clusters one. The largest keeps its id and its name; if it has no name, it takes another's.

        Parameters
        ----------
        clusters : list of two or more ids
        """
        with self._fitting():
            return self._corrected(edits.merged(self._whole(), [clusters]))

    def split(self, cluster: int, n_clusters: int | str | tuple[int, int] = "auto") -> Self:
        """Divide a cluster. The largest part keeps its id and its name, and the others get new ids.

        Parameters
        ----------
        cluster : id
        n_clusters : int, (least, most) or "auto"
            How many parts. "auto" gives at least two. Each has at least `min_cluster_size` rows.
        """
        with self._fitting():
            whole = self._whole()
            links = details.links(whole, self._state)
            return self._corrected(edits.split(whole, cluster, n_clusters, links, self._least_rows()))

    def move(self, rows: Any, to: int) -> Self:
        """Put rows in a cluster. A cluster that loses all its rows is gone.

        Parameters
        ----------
        rows : row numbers, or a mask as long as `labels_`
        to : id
        """
        with self._fitting():
            return self._corrected(edits.moved(self._whole(), rows, to))

    def _whole(self) -> Clustering:
        """With the parts that can be found only while the labels are the fit's own."""
        self._check_fitted()
        return self._clustering

    def _least_rows(self) -> int:
        least = getattr(self, "min_cluster_size", 1)
        return int(least) if isinstance(least, int | np.integer) else 1

    def _corrected(self, clustering: Clustering) -> Self:
        # A correction overrules pairs. A file does not hold them, so its model can no longer vouch for any.
        pairs, report = None if self._state is None else self._state.nodes.row_pairs, clustering.report
        if pairs is None:
            report = replace(report, n_constraints=0, broken_constraints=0)
        else:
            report = replace(report, broken_constraints=pairs.broken(clustering.labels))
        clustering = replace(clustering, report=report)
        if details.can_judge(clustering, self._state):
            clustering = replace(clustering, trust=None)
        return self._adopt(clustering, self._state)

    def _judge(self) -> None:
        self._check_fitted()
        with running(self.n_jobs):
            self._clustering = details.with_trust(self._clustering, self._state)

    def _trust(self) -> Trust:
        self._judge()
        if self._clustering.trust is None:
            raise AttributeError(
                OLDER.format("confidence or stability")
                if self._state is None
                else "A Window on Dask has no confidence or stability."
            )
        return self._clustering.trust


def retired(model: Lasting, ids: Iterable[int]) -> list[int]:
    """Those that were once in use, and no longer are."""
    who = model._clustering.who
    return [id for id in ids if id < who.next_id and id not in who.ids]


def name_and_merge(model: Lasting, names: dict[int, str]) -> bool:
    """Rename, and merge the clusters that then share one of these names, in any case. Whether any did."""
    groups: dict[str, list[int]] = {fold(name): [] for name in names.values()}
    for id, name in model.rename(names).names_.items():
        groups.get(fold(name), []).append(id)
    if shared := [ids for ids in groups.values() if len(ids) > 1]:
        model._corrected(edits.merged(model._whole(), shared))
    return bool(shared)
