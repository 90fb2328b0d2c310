"""What the page's script is given. `page/types.d.ts` describes each field."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut.explanation.account import Account
from eigencut.explanation.groups import Groups, ranks_within
from eigencut.explanation.held_rows import packed
from eigencut.explanation.neighbourhood import centrality
from eigencut.plot.figures import hex_colours, middles

MOST_LINKS = 20_000
_RANKS = 1_000


def explorer_data(account: Account, cards: list[dict[str, Any]]) -> dict[str, Any]:
    """All but the user's columns."""
    fitted, places = account.fitted, account.map
    cuts = [_cut(account, *cut) for cut in _cuts(account)]
    own = next(cut for cut in cuts if cut["isOwn"])
    by_label = {group["id"]: group for group in own["groups"]}
    for card in cards:
        by_label[card["label"]] |= {
            "keywords": card["keywords"],
            "traits": list(map(str, card["traits"][:3])),
            "telling": [trait.measure.column for trait in card["traits"]],
            "nearest": [int(label) for label, *_ in card["nearest"]],
            **{key: card[key] for key in ("verdict", "stability", "outcome", "trend", "change")},
        }
    # Edits belong to this report alone. Other data may well have the same labels and names.
    digest = hashlib.sha256(np.ascontiguousarray(fitted.labels, np.int64).data)
    digest.update(json.dumps(own["groups"]).encode())
    return {
        "key": digest.hexdigest()[:24],
        "unit": fitted.unit,
        "nRows": len(fitted.labels),
        "isEditable": fitted.is_own and hasattr(fitted.model, "rename"),
        "text": account.subject.text,
        "outcome": account.outcome and account.outcome.title,
        "axes": places.axes,
        "aspect": places.aspect,
        "isGlobe": places.is_globe,
        "cuts": cuts,
        "dots": _dots(account) if account.shows_rows else None,
    }


def _cuts(account: Account) -> Iterator[tuple[str, Groups, list[str], bool]]:
    """Each labelling that a reader can switch to: its title, groups, names, and whether it is a level."""
    for level, (groups, names, _) in enumerate(account.levels):
        yield f"Level {level}", groups, names, True
    if all(groups is not account.groups for groups, *_ in account.levels):
        yield "The clusters", account.groups, account.names, True
    for k, labels in account.fitted.other_cuts():
        groups = Groups.of(labels)
        yield f"k = {k}", groups, account.names_of(groups), False


def _cut(account: Account, title: str, groups: Groups, names: list[str], is_level: bool) -> dict[str, Any]:
    codes, points = groups.codes[account.map.rows], account.map.points
    if account.shows_rows:
        tops = pd.Series(points[:, 1]).groupby(codes).quantile(0.97)
        centres = {x: [*middle, tops[x]] for x, middle in middles(points, codes).items()}
    else:  # A mean is no row's place, unless the rows are very few.
        means = pd.DataFrame(points).groupby(codes).mean()
        centres = {x: mean.tolist() for x, mean in means.iterrows() if not account.is_hidden(groups, x)}
    described = zip(
        groups.labels.tolist(), names, groups.sizes.tolist(), hex_colours(groups.labels), strict=True
    )
    return {
        "title": title,
        "isLevel": is_level,
        "isOwn": groups is account.groups,
        "codes": packed(codes) if account.shows_rows else None,
        "groups": [
            {"id": label, "name": name, "size": size, "colour": colour}
            | ({"at": [float(f"{x:.8g}") for x in centres[group]]} if group in centres else {})
            for group, (label, name, size, colour) in enumerate(described)
        ],
    }


def _dots(account: Account) -> dict[str, str | None]:
    fitted, groups, rows, points = account.fitted, account.groups, account.map.rows, account.map.points
    codes = groups.codes[rows]
    ranks = ranks_within(codes, -centrality(fitted, groups, rows)) / np.bincount(codes)[codes]
    # Far finer than a pixel at the closest zoom, whatever lies far out.
    spans = np.diff(np.quantile(points, [0.05, 0.95], axis=0), axis=0)[0]
    digits = 4 - np.floor(np.log10(np.where(spans > 0, spans, 1))).astype(int)
    confidence = None if fitted.confidence is None else np.asarray(fitted.confidence[rows], np.float64)
    return {
        "x": packed(points[:, 0].astype(np.float64).round(digits[0])),
        "y": packed(points[:, 1].astype(np.float64).round(digits[1])),
        "steps": packed(np.diff(rows, prepend=0)),
        "ranks": packed(np.round(_RANKS * np.sqrt(ranks)).astype(int)),  # The root keeps the first apart.
        "confidence": None if confidence is None else packed(np.nan_to_num(confidence).round(2)),
        "links": None if fitted.network is None else packed(links_among(fitted.network, rows)[0].ravel()),
    }


def links_among(network: sp.csr_array, rows: np.ndarray) -> tuple[np.ndarray, bool]:
    """Pairs of places among `rows`, and whether those are all the network's links."""
    edges = sp.triu(network[rows][:, rows], format="coo")
    drawn = np.sort(np.random.default_rng(0).permutation(edges.nnz)[:MOST_LINKS])
    return np.column_stack([edges.row[drawn], edges.col[drawn]]), 2 * len(drawn) == network.nnz
