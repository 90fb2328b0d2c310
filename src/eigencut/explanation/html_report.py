"""One self-contained page that explains a clustering."""

import base64
import hashlib
import json
from collections import Counter
from functools import cache, partial
from importlib.resources import files as package_files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.collections import LineCollection

from eigencut import __version__
from eigencut.data.tables.values import as_text, counted, fold
from eigencut.data.tables.vectors import embeddings
from eigencut.explanation import neighbourhood, sections
from eigencut.explanation.account import FEWEST_SHARED, MOST_GROUPS, Account
from eigencut.explanation.explorer import explorer_data, links_among
from eigencut.explanation.groups import Groups
from eigencut.explanation.heat import MOST_VALUES, heat_lines
from eigencut.explanation.held_rows import hold
from eigencut.explanation.numerals import percent
from eigencut.explanation.outline import outline, stacked
from eigencut.explanation.subject import WIDE
from eigencut.explanation.traits import UNUSED, Trait
from eigencut.explanation.views import View
from eigencut.plot.figures import data_uri, hex_colours, new_axes, scatter_clusters

_MOST_CLUSTERS, _MOST_COLUMNS = 1_000, 8
_MOST_CHARACTERS, _LONGEST_TEXT = 80, 300
_FEW = 12  # The cards of more clusters start closed.
_MOST_ACROSS = 20  # More clusters run down the heat table.
_STABLE, _DISSOLVED = 0.75, 0.5  # Hennig's thresholds.
_MOST_BYTES, _LEAST_ROOM = 9_500_000, 3_000_000  # The rows get the second even beside very long tables.
_PICTURED, _INK = 4_000, 24_000  # Dots, and their area in square points.
_SCRIPTS = "data.js", "edits.js", "colours.js", "map.js", "panel.js", "main.js"
_PIXELS_A_GROUP, _LEAST_PIXELS = 24, 320
_MOST_NAMED = 80  # The tree is tall enough to name the groups of a level of this many.


def render(account: Account) -> str:
    fitted, groups, subject = account.fitted, account.groups, account.subject
    k = groups.n_clusters
    shown = [*range(min(k, _MOST_CLUSTERS)), *range(k, len(groups))]
    links = account.neighbourhood.links if k > 1 else None
    leaving = None if links is None else account.neighbourhood.leaving
    lines = heat_lines(account.description, shown)
    for line in lines:
        for place in (place for place, group in enumerate(shown) if account.is_hidden(groups, group)):
            line.cells[place] = "–", 0
    trends = account.periods.trends() if account.periods else [""] * len(groups)
    cards = [_card(account, group, leaving, trends[group]) for group in shown]
    data = explorer_data(account, cards)
    scripts = _read("vendor/d3.min.js"), "\n".join(map(_read, _SCRIPTS))
    fill = partial(
        _environment().get_template("report.html").render,
        title=", ".join(view.name for view in subject.views if view.is_file),
        unit=fitted.unit,
        shows_rows=account.shows_rows,
        fewest=FEWEST_SHARED,
        n_rows=subject.n_rows,
        n_clusters=k,
        n_outliers=int(groups.sizes[k:].sum()),
        n_shown=min(k, _MOST_CLUSTERS),
        few=len(shown) <= _FEW,
        across=len(shown) <= _FEW or len(shown) <= min(len(lines), _MOST_ACROSS),
        largest=groups.sizes.max(),
        clusters=cards,
        described={card["label"] for card in cards},
        changes=sections.changes(account),
        periods=sections.periods(account, cards),
        outcome=sections.outcome(account, cards),
        alternatives=sections.alternatives(account),
        remarks=account.cautions,
        text=subject.text,
        has_ids=subject.ids is not None,
        lines=lines,
        cautions=subject.cautions if account.shows_rows else [],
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
        map=_map(account),
        is_editable=data["isEditable"],
        levels=_levels(account),
        touching=None if links is None or not links.sum() else 1 - links.diagonal().sum() / links.sum(),
        n_surveyed=account.neighbourhood.n_rows,
        n_neighbours=min(neighbourhood.NEIGHBOURS, account.neighbourhood.n_rows - 1),
        is_network=fitted.network is not None,
        stability=_stability(account),
        inputs=[_input(account, *pair) for pair in zip(subject.views, subject.frames, strict=True)],
        weights=getattr(fitted.model, "weights_", None) if len(subject.views) > 1 else None,
        report=fitted.model.report_,
        is_fit=fitted.is_own,
        version=__version__,
        style=Markup(_read("report.css") + _read("explorer.css")),
        licence=_read("vendor/d3-LICENSE.txt"),
        # The page's policy lets only these two run.
        scripts=[
            (Markup(x), base64.b64encode(hashlib.sha256(x.encode()).digest()).decode()) for x in scripts
        ],
    )
    page = fill(held=None, given=json.dumps(data | {"columns": []}))
    if not account.shows_rows:
        return page
    room = max(_MOST_BYTES - len(page.encode(errors="replace")), _LEAST_ROOM)
    held = hold(account, account.map.rows, [line.column for line in lines], room)
    return fill(held=held, given=json.dumps(data | {"columns": held.columns}))


def _read(name: str) -> str:
    return package_files("eigencut.explanation").joinpath("page", name).read_text("utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(percent=percent, counted=counted, commas="{:,}".format, colour=_colour)
    return environment


def _map(account: Account) -> dict[str, Any]:
    """What the caption says, and a picture for readers without scripts."""
    fitted, rows, points = account.fitted, account.map.rows, account.map.points
    links, has_all = (None, False) if fitted.network is None else links_among(fitted.network, rows)
    facts = {"n_rows": len(rows), "axes": account.map.axes, "has_all_links": has_all}
    if not account.shows_rows:
        return facts
    ax, some = new_axes(9, 6), Groups.of(fitted.labels[rows]).sample(_PICTURED, 4)[0]
    ax.set_axis_off()
    if links is not None and len(some) == len(rows):
        fade = float(np.clip(150 / max(len(links), 1), 0.05, 0.35))
        ax.add_collection(LineCollection(list(points[links]), colors="0.3", lw=0.5, alpha=fade, zorder=0))
    scatter_clusters(ax, points[some], fitted.labels[rows[some]], _INK)
    ax.margins(0.04)
    return facts | {"picture": data_uri(ax.figure), "n_pictured": len(some)}


def _card(account: Account, group: int, leaving: np.ndarray | None, trend: str) -> dict[str, Any]:
    fitted, groups, around = account.fitted, account.groups, account.neighbourhood
    label, is_hidden = int(groups.labels[group]), account.is_hidden(groups, group)
    traits = [] if is_hidden else account.description.traits_of(group)
    stability = _stability_of(account, label)
    changes = [] if fitted.changes is None else fitted.changes["change"][fitted.changes["cluster"] == label]
    return {
        "label": label,
        "group": group,
        "name": account.names[group],
        "size": int(groups.sizes[group]),
        "is_hidden": is_hidden,
        "traits": traits,
        "keywords": [] if is_hidden else account.description.keywords[group],
        "inside": account.inside(group),
        "leaving": None if leaving is None or label < 0 or np.isnan(leaving[group]) else leaving[group],
        "stability": stability,
        "verdict": None if stability is None else _verdict(stability),
        "outcome": None if is_hidden or account.outcome is None else account.outcome.shown(group),
        "trend": "" if is_hidden else trend,
        "change": next(iter(changes), None),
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


def _verdict(stability: float) -> str:
    return "stable" if stability >= _STABLE else "uncertain" if stability > _DISSOLVED else "unstable"


def _stability_of(account: Account, label: int) -> float | None:
    """As it is shown."""
    known = account.fitted.stability if account.groups.n_clusters > 1 else None
    return None if known is None or pd.isna(known.get(label)) else round(float(known[label]), 2)


def _stability(account: Account) -> dict[str, Any] | None:
    found = [_stability_of(account, label) for label in account.groups.labels]
    if all(x is None for x in found):
        return None
    stable = np.array([x is not None and _verdict(x) == "stable" for x in found])
    return {
        "n_stable": int(stable.sum()),
        "rows_in_stable": int(account.groups.sizes[stable].sum()),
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
        first, ids = f"{account.fitted.unit}, from 0", rows.tolist()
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
    listed = [level.n_clusters for level, *_ in account.levels]
    if len(listed) < 2 or fitted.level is None:
        return None
    branches, total = outline(account), int(groups.sizes[: groups.n_clusters].sum())
    named = max((count for count in listed[: fitted.level + 1] if count <= _MOST_NAMED), default=0)
    return {
        "counts": listed,
        "most": MOST_GROUPS if len(listed) < fitted.levels.shape[1] else None,
        "chosen": fitted.level,
        "outline": branches,
        "boxes": [(branch, before / total, branch.size / total) for branch, before in stacked(branches)],
        "height": max(_PIXELS_A_GROUP * named, _LEAST_PIXELS),
    }


@cache
def _colour(label: int) -> str:
    return hex_colours(np.array([label]))[0]


def _input(account: Account, view: View, frame: pd.DataFrame) -> dict[str, Any]:
    """How a table was read: each column's name, whether it was used, how, and why."""
    columns: list[tuple[str, bool, str, str]] = []
    if view.encoder is not None and (view.is_file or not view.is_graph):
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
