"""What sets each cluster apart, and which of its rows are typical."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut.data.dataset import Dataset
from eigencut.data.tables.columns import MAX_CATEGORIES
from eigencut.data.tables.units import Column, shown
from eigencut.data.tables.values import as_text, parse_categories, tidy

_TRAITS, _TYPICAL = 4, 5
_SAMPLE_VALUES, _SAMPLE_ROWS = 4_000_000, 100_000
_MANY_COLUMNS = 64
_NOTABLE = 0.3  # In standard deviations.


@dataclass(frozen=True)
class Trait:
    column: str
    how: str  # "higher", "lower", "later", "is Oslo" ...
    inside: str
    overall: str
    strength: float  # The gap between the two, in standard deviations.

    def __str__(self) -> str:
        return f"{self.column} {self.how} ({self.inside} against {self.overall})"


@dataclass(frozen=True)
class Profile:
    label: int
    size: int
    traits: list[Trait]
    typical: list[int]  # Positions of rows, the most typical first.


def profile_clusters(views: list[Dataset], labels: np.ndarray, most: int) -> list[Profile]:
    """Profiles of the `most` largest clusters. Large clusters are judged by a sample."""
    sizes = np.bincount(labels)
    if views[0].is_graph:
        return _graph_profiles(views[0], labels, sizes)[:most]
    width = max(1 if sp.issparse(view.X) else view.X.shape[1] for view in views)
    members = _sample_members(
        labels, sizes, max(50, min(_SAMPLE_VALUES // width, _SAMPLE_ROWS) // len(sizes))
    )
    shares, count = sizes / sizes.sum(), min(most, len(sizes))
    traits: list[list[Trait]] = [[] for _ in range(count)]
    distances = [np.zeros(len(rows)) for rows in members[:count]]
    for view in views:
        for label, (found, far) in enumerate(_by_measurements(view, members, shares, count)):
            traits[label] += found
            distances[label] += far
        for label, trait in _by_categories(view, members, shares, count):
            traits[label].append(trait)
    return [
        Profile(
            label,
            int(sizes[label]),
            sorted(traits[label], key=lambda trait: -trait.strength)[:_TRAITS],
            members[label][np.argsort(distances[label], kind="stable")[:_TYPICAL]].tolist(),
        )
        for label in range(count)
    ]


def _sample_members(labels: np.ndarray, sizes: np.ndarray, quota: int) -> list[np.ndarray]:
    """About `quota` rows of each cluster, or all of a smaller one, in the file's order."""
    chances = (quota / np.maximum(sizes, 1)).astype(np.float32)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(labels), np.float32) < chances[labels])
    kept = kept[np.argsort(labels[kept], kind="stable")]
    return np.split(kept, np.cumsum(np.bincount(labels[kept], minlength=len(sizes)))[:-1])


def _by_measurements(
    view: Dataset, members: list[np.ndarray], shares: np.ndarray, count: int
) -> Iterator[tuple[list[Trait], np.ndarray]]:
    """For each cluster, its traits and how far its members lie from its mean, as a share of the variance."""
    X = view.take(np.concatenate(members))
    origin = 0 if sp.issparse(X) else X[0].copy()
    X = X if sp.issparse(X) else X - origin  # Squares of an offset lose digits.
    overall, squares = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    clusters: list[tuple[np.ndarray, ...]] = []
    for rows, stop, share in zip(members, np.cumsum(list(map(len, members))), shares, strict=True):
        block = X[stop - len(rows) : stop]
        squared = block * block
        mean, mean_square = (part.sum(axis=0) / max(len(rows), 1) for part in (block, squared))
        overall += share * mean
        squares += share * mean_square
        if len(clusters) < count:
            clusters.append((mean, mean_square - mean**2, squared.sum(axis=1) - 2 * (block @ mean)))
    variances = np.maximum(squares - overall**2, 1e-300)
    columns = [c for c in view.encoder.columns for _ in range(c.width)] if view.encoder else None
    many = len(overall) > _MANY_COLUMNS
    for mean, variance, distances in clusters:
        gaps = (mean - overall) / np.sqrt(variances)
        strengths = np.abs(gaps)
        if not many and len(distances) >= 10:  # A cluster between two others stands out by its narrow range.
            narrow = (variance < variances / 4) & (variances > 1e-300) & (strengths < _NOTABLE)
            strengths[narrow] = 1 - np.sqrt(np.maximum(variance[narrow], 0) / variances[narrow])
        # Among many columns, a rare pixel or word must not outrank a large difference.
        order = np.argsort(-np.abs(mean - overall) if many else -strengths)
        traits = []
        for index in order[strengths[order] >= _NOTABLE][: 8 * _TRAITS]:
            column = columns[index] if columns else Column(f"column {index + 1}", "number")
            if column.kind != "category":
                values = ((value + origin)[index] * column.scale + column.center for value in (mean, overall))
                inside, usual = (shown(column, value) for value in values)
                traits.append(
                    Trait(column.name, _direction(column, gaps[index]), inside, usual, strengths[index])
                )
        yield traits[:_TRAITS], distances / variances.sum()


def _direction(column: Column, gap: float) -> str:
    if abs(gap) < _NOTABLE:
        return "in the middle"
    return (("earlier", "later") if column.kind == "date" else ("lower", "higher"))[int(gap > 0)]


def _by_categories(
    view: Dataset, members: list[np.ndarray], shares: np.ndarray, count: int
) -> Iterator[tuple[int, Trait]]:
    """The category that a cluster most favours in each column of text, whether it was clustered or not."""
    if view.frame is None or view.encoder is None:
        return
    kinds = {column.name: column.kind for column in view.encoder.columns}
    rows, clusters = np.concatenate(members), np.repeat(np.arange(len(members)), list(map(len, members)))
    for name, dtype in view.frame.dtypes.items():
        if kinds.get(name, "category" if dtype.kind in "Ob" else None) != "category":
            continue
        typed = view.frame[name].iloc[rows]
        if name == view.encoder.id or (
            name not in kinds and typed.nunique() > min(MAX_CATEGORIES, len(rows) / 2)
        ):
            continue
        codes = parse_categories(typed).codes
        inside = pd.crosstab(clusters, codes, normalize="index").reindex(range(len(members)), fill_value=0)
        inside = inside.drop(columns=-1, errors="ignore")
        overall = shares @ inside
        gaps = (inside - overall) / np.sqrt(overall * (1 - overall) + 1e-12)
        for label in range(count) if inside.size else ():
            code = gaps.loc[label].idxmax()
            # In a small cluster, a gap may be chance.
            if (gap := gaps.at[label, code]) >= max(_NOTABLE, 2 / np.sqrt(max(len(members[label]), 1))):
                spelling = tidy(as_text(typed[codes == code].value_counts().index[0]))
                yield (
                    label,
                    Trait(
                        name, f"is {spelling}", f"{inside.at[label, code]:.0%}", f"{overall[code]:.0%}", gap
                    ),
                )


def _graph_profiles(view: Dataset, labels: np.ndarray, sizes: np.ndarray) -> list[Profile]:
    """A cluster of nodes stands apart by keeping its edges to itself. Its best-linked nodes are typical."""
    edges = sp.coo_array(view.X)
    within = labels[edges.row] == labels[edges.col]
    degrees, inner = (np.bincount(edges.row, edges.data * part, len(labels)) for part in (1.0, within))
    volumes, kept = (np.bincount(labels, part, len(sizes)) for part in (degrees, inner))
    ranked = np.split(np.lexsort((-inner, labels)), np.cumsum(sizes)[:-1])
    profiles = []
    for label, volume in enumerate(volumes):
        share, chance = kept[label] / (volume or 1), volume / volumes.sum()
        typical = ranked[label][:_TYPICAL].tolist()
        hubs = "" if view.ids is None else f", around {' and '.join(view.ids.iloc[typical[:2]])}"
        verdict = "stays inside" if share > chance else "mostly leaves"
        trait = Trait("edge weight", f"{verdict}{hubs}", f"{share:.0%}", f"{chance:.0%} by chance", 2 * share)
        profiles.append(Profile(label, int(sizes[label]), [trait], typical))
    return profiles
