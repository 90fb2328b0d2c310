"""One self-contained page that explains a clustering."""

from collections import Counter
from importlib.resources import files as package_files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from eigencut import __version__
from eigencut.data.tables.values import as_text, counted, fold
from eigencut.data.tables.vectors import embeddings
from eigencut.explanation import neighbourhood, stability
from eigencut.explanation.account import Account
from eigencut.explanation.heat import MOST_VALUES, heat_lines
from eigencut.explanation.map import cluster_map
from eigencut.explanation.numerals import percent
from eigencut.explanation.outline import MOST_GROUPS, outline, stacked
from eigencut.explanation.subject import WIDE
from eigencut.explanation.traits import UNUSED, Trait
from eigencut.explanation.views import View
from eigencut.plot.figures import cluster_colours

_MOST_CLUSTERS, _MOST_COLUMNS = 1_000, 8
_MOST_CHARACTERS, _LONGEST_TEXT = 80, 300
_FEW = 12  # The cards of more clusters start closed.
_MOST_ACROSS = 20  # More clusters run down the heat table.
_STABLE, _DISSOLVED = 0.75, 0.5  # Hennig's thresholds.
_PIXELS_A_GROUP, _LEAST_PIXELS = 24, 320
_MOST_NAMED = 80  # The tree is tall enough to name the groups of a level of this many.


def render(account: Account) -> str:
    fitted, groups, subject = account.fitted, account.groups, account.subject
    k = groups.n_clusters
    shown = [*range(min(k, _MOST_CLUSTERS)), *range(k, len(groups))]
    repeated = stability.measure_stability(fitted, groups)
    links = account.neighbourhood.links if k > 1 else None
    leaving = None if links is None else account.neighbourhood.leaving
    overlaps = None if repeated is None else repeated.overlaps
    lines = heat_lines(account.description, shown)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(percent=percent, counted=counted, commas="{:,}".format, colour=_colour)
    source = package_files("eigencut.explanation").joinpath("report.html").read_text("utf-8")
    return environment.from_string(source).render(
        title=", ".join(view.name for view in subject.views if view.is_file),
        unit="node" if fitted.is_network else "row",
        n_rows=subject.n_rows,
        n_clusters=k,
        n_outliers=int(groups.sizes[k:].sum()),
        n_shown=min(k, _MOST_CLUSTERS),
        few=len(shown) <= _FEW,
        across=len(shown) <= _FEW or len(shown) <= min(len(lines), _MOST_ACROSS),
        largest=groups.sizes.max(),
        clusters=[_card(account, group, leaving, overlaps) for group in shown],
        text=subject.text,
        has_ids=subject.ids is not None,
        lines=lines,
        cautions=subject.cautions,
        has_markers=any(x.kind == "marker" for x in account.description.traits.measures) and not subject.text,
        is_counts=any(view.is_counts for view in subject.views),
        is_logged=any(view.genes and view.cells and view.cells.total for view in subject.views),
        is_shortened=any(line.is_one_of_few for line in lines),
        most_values=MOST_VALUES,
        has_marks=any(line.mark for line in lines),
        names_have_marks=any(
            x + UNUSED in name for name in account.names if UNUSED in name for x in subject.unused
        ),
        n_averaged=None if subject.rows is None else len(subject.rows),
        map=cluster_map(account),
        levels=_levels(account),
        touching=None if links is None or not links.sum() else 1 - links.diagonal().sum() / links.sum(),
        n_surveyed=account.neighbourhood.n_rows,
        n_neighbours=min(neighbourhood.NEIGHBOURS, account.neighbourhood.n_rows - 1),
        is_network=fitted.network is not None,
        stability=repeated and _stability(repeated, groups.sizes[:k]),
        inputs=[_input(account, *pair) for pair in zip(subject.views, subject.frames, strict=True)],
        weights=getattr(fitted.model, "weights_", None) if len(subject.views) > 1 else None,
        report=fitted.model.report_,
        is_fit=fitted.level == getattr(fitted.model, "level_", None),
        version=__version__,
    )


def _card(
    account: Account, group: int, leaving: np.ndarray | None, overlaps: np.ndarray | None
) -> dict[str, Any]:
    groups, around = account.groups, account.neighbourhood
    label, traits = groups.labels[group], account.description.traits_of(group)
    overlap = None if overlaps is None or label < 0 else overlaps[group]
    return {
        "label": label,
        "name": account.names[group],
        "size": int(groups.sizes[group]),
        "traits": traits,
        "keywords": account.description.keywords[group],
        "inside": account.inside(group),
        "leaving": None if leaving is None or label < 0 or np.isnan(leaving[group]) else leaving[group],
        "overlap": overlap,
        "verdict": None if overlap is None else _verdict(overlap),
        "nearest": [
            (groups.labels[other], account.names[other], _shared(account, group, other))
            for other in around.nearest[group]
        ],
        **_typical_rows(account, group, traits),
    }


def _shared(account: Account, group: int, other: int) -> float:
    """The share of one cluster's links that lead to another."""
    if account.neighbourhood.links is None:
        return 0
    row = account.neighbourhood.links[[group]].toarray()[0]
    return float(row[other] / (row.sum() or 1))


def _verdict(overlap: float) -> str:
    overlap = round(overlap, 2)  # As it is shown.
    return "stable" if overlap >= _STABLE else "uncertain" if overlap > _DISSOLVED else "unstable"


def _stability(repeated: stability.Stability, sizes: np.ndarray) -> dict[str, Any]:
    stable = np.array([_verdict(overlap) == "stable" for overlap in repeated.overlaps])
    return {
        "rounds": stability.ROUNDS,
        "kept": stability.KEPT,
        "n_rows": repeated.n_rows,
        "n_stable": int(stable.sum()),
        "rows_in_stable": int(sizes[stable].sum()),
        "stable": _STABLE,
        "dissolved": _DISSOLVED,
    }


def _typical_rows(account: Account, group: int, traits: list[Trait]) -> dict[str, Any]:
    """The heading and cells of a small table: the id, then the text and the telling columns."""
    subject, cells = account.subject, account.typical_cells[group]
    names = [name for name in cells.columns if name != subject.id_column]
    telling = [name for name in (subject.text, *(trait.measure.column for trait in traits)) if name in cells]
    kept = list(dict.fromkeys(telling if subject.text or len(names) > WIDE else [*telling, *names]))
    kept = kept[:_MOST_COLUMNS]
    rows = account.neighbourhood.typical[group]
    if subject.ids is None or (subject.text and subject.text == subject.id_column):
        first, ids = f"{'node' if account.fitted.is_network else 'row'}, from 0", rows.tolist()
    else:
        first, ids = str(subject.ids.name), account.ids(rows)
    columns = [list(map(_cell, ids))]
    for name in kept:
        most = _LONGEST_TEXT if name == subject.text else _MOST_CHARACTERS
        columns.append([_cell(value, most) for value in cells[name].tolist()])
    return {"heading": [first, *kept], "rows": list(zip(*columns, strict=True))}


def _cell(value: Any, most: int = _MOST_CHARACTERS) -> str:
    is_fraction = isinstance(value, float) and abs(value) < 1e7
    text = f"{value:.7g}" if is_fraction else as_text(value)
    text = text if isinstance(value, str) else text.removesuffix(" 00:00:00")
    return text if len(text) <= most else text[: most - 1] + "…"


def _levels(account: Account) -> dict[str, Any] | None:
    fitted, groups = account.fitted, account.groups
    if fitted.levels is None or fitted.level is None:
        return None
    counts = np.asarray(fitted.levels.max(axis=0)) + 1
    listed = counts[counts <= MOST_GROUPS].tolist()
    if len(listed) < 2:
        return None
    branches, total = outline(account, len(listed)), int(groups.sizes[: groups.n_clusters].sum())
    named = max((count for count in listed[: fitted.level + 1] if count <= _MOST_NAMED), default=0)
    return {
        "counts": listed,
        "most": MOST_GROUPS if len(listed) < len(counts) else None,
        "chosen": fitted.level,
        "outline": branches,
        "boxes": [(branch, before / total, branch.size / total) for branch, before in stacked(branches)],
        "height": max(_PIXELS_A_GROUP * named, _LEAST_PIXELS),
    }


def _colour(label: int) -> str:
    return to_hex(cluster_colours(np.array([label]))[0])


def _input(account: Account, view: View, frame: pd.DataFrame) -> dict[str, Any]:
    """How a table was read: each column's name, whether it was used, how, and why."""
    columns: list[tuple[str, bool, str, str]] = []
    if view.encoder is not None and not view.is_graph:
        summary = view.encoder.summary_.drop(view.encoder.dropped(view.encoder.names))
        columns = list(summary[["used", "treatment", "reason"]].itertuples(name=None))
    fitted = {fold(name) for name, *_ in columns}
    others = [name for name in frame if name in account.subject.unused and fold(name) not in fitted]
    columns += [(name, False, "left out", "not given to the model") for name in others]
    reasons: dict[str, list[str]] = {}
    treatments: dict[str, list[str]] = {}
    ways = Counter(
        reason for _, reason in {(treatment, reason) for _, used, treatment, reason in columns if used}
    )
    for name, used, treatment, reason in columns:
        if used and reason and ways[reason] > 1:  # Such as a weight for each.
            treatments.setdefault(reason, []).append(f"{name} ({treatment})")
        elif used:
            treatments.setdefault(f"{treatment} ({reason})" if reason else treatment, []).append(name)
        else:
            reasons.setdefault(
                "holds the ids" if treatment == "ids" else reason or "no reason was saved", []
            ).append(name)
    return {
        "name": view.name,
        "notes": view.notes,
        "used": {how: _lists_joined(names) for how, names in treatments.items()},
        "left_out": {why: _lists_joined(names) for why, names in reasons.items()},
        "unknown": not columns and not view.is_graph and view.X is None and not account.fitted.is_network,
    }


def _lists_joined(names: list[str]) -> list[str]:
    """The entries of an embedding count as one column."""
    whole = {
        name: f"{stem} ({len(entries):,} entries)"
        for stem, entries in embeddings(names).items()
        for name in entries
    }
    return list(dict.fromkeys(whole.get(name, name) for name in names))
