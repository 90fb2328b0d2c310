"""What a fitted model knows of its rows. The user's table need not hold the columns that were clustered."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import EigencutWarning, InputError
from eigencut.data.checks import check_table
from eigencut.data.dataset import Dataset
from eigencut.geometry.record import record_of
from eigencut.geometry.space import unit_rows

_MOST_RECUT = 50_000  # Nodes. With more, the other numbers of clusters would take most of a report's time.


class Fitted:
    def __init__(self, model: Any, views: Sequence[Dataset], level: int | None = None) -> None:
        self.model, self.views = copy.copy(model), views  # `recut` changes a model in place.
        self.record = record_of(model)
        self.labels = np.asarray(model.labels_)
        self.is_own = True  # Whether these are the model's clusters, and not those of another level.
        if level is not None:
            self.labels = self._at(level)
            self.is_own = self.level == model.level_
        self.is_globe = getattr(model, "metric", None) == "haversine"
        self.names: dict[int, str] = dict(self._own("names_") or {})

    def _own(self, attribute: str) -> Any:
        return getattr(self.model, attribute, None) if self.is_own else None

    @cached_property
    def confidence(self) -> Any:
        return self._own("confidence_")

    @cached_property
    def stability(self) -> pd.Series | None:
        return self._own("stability_")

    @cached_property
    def changes(self) -> pd.DataFrame | None:
        return self._own("changes_")

    @cached_property
    def alternatives(self) -> pd.DataFrame | None:
        return self._own("alternatives_")

    def other_cuts(self) -> Iterator[tuple[int, np.ndarray]]:
        """The labels that asking for each other good number of clusters would give."""
        if not self.is_own or not hasattr(self.model, "recut") or self.record.n_nodes > _MOST_RECUT:
            return
        for k in dict.fromkeys(self.model.report_.runners_up):
            try:
                with warnings.catch_warnings(), progress.listening(progress.Listener()):
                    warnings.simplefilter("ignore", EigencutWarning)
                    labels = np.asarray(copy.copy(self.model).recut(k).labels_)
            except InputError:  # The model no longer holds its graph.
                return
            if len(labels) == len(self.labels):
                yield k, labels

    def _at(self, level: int) -> np.ndarray:
        if self.levels is None:
            raise InputError(
                "This model has no levels. Leave `level` out, or fit a SpectralClustering again."
            )
        count = self.levels.shape[1]
        if isinstance(level, bool) or not isinstance(level, Integral) or not -count <= level < count:
            raise InputError(f"level must be a whole number from 0 to {count - 1}, not {level!r}.")
        self.level = level % count
        return self.labels_at(self.level)

    @cached_property
    def level(self) -> int | None:
        """The one described. Reading it makes the model work out its levels, so only the page does."""
        return getattr(self.model, "level_", None)

    @cached_property
    def levels(self) -> Any:
        return getattr(self.model, "levels_", None)

    def labels_at(self, level: int) -> np.ndarray:
        """Outliers are outliers at every level."""
        return np.where(self.labels < 0, -1, np.asarray(self.levels[:, level]))

    @property
    def is_network(self) -> bool:
        return self.model.report_.n_columns is None

    @property
    def unit(self) -> str:
        return "node" if self.is_network else "row"

    @property
    def graph(self) -> sp.csr_array | None:
        """Between the nodes: the user's network, or else the graph that the fit built."""
        if self.network is not None and self.record.row_to_node is None:
            return self.network
        return self.record.graph and self.record.graph().maximum(0)

    @cached_property
    def network(self) -> sp.csr_array | None:
        """The links, if a graph was clustered and either the user or the model still has it."""
        if not self.is_network:
            return None
        n = len(self.labels)
        given = [x.X for x in self.views if x.is_graph and x.X.shape == (n, n)]
        if not given or "nearest" in str(self.model.affinity):  # Distances are not links.
            stored = getattr(self.model, "affinity_matrix_", None)
            given = [] if stored is None else [stored]
        if not given:
            return None
        links: Any = sum(sp.csr_array(check_table(matrix), dtype=np.float64).maximum(0) for matrix in given)
        links = sp.csr_array((links + links.T) / 2 - sp.diags_array(links.diagonal()))
        links.eliminate_zeros()
        return links

    def nodes(self, rows: np.ndarray) -> np.ndarray:
        row_to_node = self.record.row_to_node
        return rows if row_to_node is None else np.asarray(row_to_node[rows])

    def distinct(self, rows: np.ndarray) -> np.ndarray:
        """One row for each node among these: copies of a row would be each other's only neighbours."""
        nodes, firsts = np.unique(self.nodes(rows), return_index=True)
        own = None if self.record.nodes is None else self.record.nodes.node_to_row
        if own is None:
            return np.sort(rows[firsts])
        # A row outside the sample has no place of its own, so the row that it follows stands in.
        return np.sort(
            np.where(self.labels[own[nodes]] == self.labels[rows[firsts]], own[nodes], rows[firsts])
        )

    def points(self, rows: np.ndarray) -> np.ndarray | None:
        """Where distances were taken, for rows in rising order. None if the model has not kept that."""
        predictor, nodes = self.record.predictor, self.record.nodes
        if predictor is None:
            return None
        if nodes and nodes.source is not None:
            return nodes.source.take(rows, predictor.space.transform)
        kept = nodes.located.points if nodes else getattr(predictor.classifier, "points", ())
        return kept[self.nodes(rows)] if len(kept) == self.record.n_nodes else None

    def vectors(self, rows: np.ndarray, n_clusters: int) -> np.ndarray:
        """Rows among the leading eigenvectors, which every model keeps."""
        vectors = self.record.leading_vectors()[self.nodes(rows)]
        return unit_rows(np.asarray(vectors, np.float32)[:, : n_clusters + 2])

    def unscaled_points(self, rows: np.ndarray) -> np.ndarray | None:
        """Of a flat model, in the units that were fitted."""
        if self.record.predictor is None or (points := self.points(rows)) is None:
            return None
        return (
            points.astype(np.float64) / self.record.predictor.space.scale + self.record.predictor.space.centre
        )

    def are_its_points(self, points: np.ndarray, rows: np.ndarray) -> bool:
        """Roughly, since a row outside the sample is known only by its nearest node."""
        own = self.unscaled_points(rows)
        return own is None or bool(np.median(np.abs(own - points)) <= 0.01 * np.ptp(own, axis=0).max())

    @property
    def is_flat(self) -> bool:
        """Whether the points are two columns, only shifted and scaled."""
        predictor = self.record.predictor
        if predictor is None or hasattr(self.model, "weights_"):
            return False
        return len(predictor.space.centre) == 2 and not (predictor.space.cosine or predictor.space.form)
