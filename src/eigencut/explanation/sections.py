"""The parts of the report that only some clusterings have: changes, periods, an outcome, alternatives."""

from collections import Counter
from typing import Any

import numpy as np

from eigencut.explanation.account import Account

Card = dict[str, Any]
_MOST_CHARTS, _MOST_BARS = 100, 8_000


def changes(account: Account) -> dict[str, Any] | None:
    if (table := account.fitted.changes) is None or table.empty:
        return None
    names = account.fitted.names | dict(zip(account.groups.labels.tolist(), account.names, strict=True))
    return {
        "summary": ", ".join(f"{count:,} {change}" for change, count in Counter(table["change"]).items()),
        "lines": [
            (label, names.get(label, ""), change, size, sources)
            for label, change, size, sources, *_ in table.itertuples(index=False)
            if change != "kept"
        ],
    }


def periods(account: Account, cards: list[Card]) -> dict[str, Any] | None:
    if account.periods is None:
        return None
    counts = account.periods.counts
    most = min(_MOST_CHARTS, _MOST_BARS // len(counts))
    charted = sorted((x for x in cards if not x["is_hidden"]), key=lambda card: not card["trend"])
    return {
        "unit": account.periods.unit,
        "column": account.time,
        "names": [str(period).partition("/")[0] for period in counts.index],  # A week goes by its Monday.
        "charts": [(card, counts[card["label"]].tolist()) for card in charted[:most]],
        "is_partial": len(charted) > most,
    }


def outcome(account: Account, cards: list[Card]) -> dict[str, Any] | None:
    if (found := account.outcome) is None:
        return None
    known = [card for card in cards if not card["is_hidden"] and found.seen[card["group"]]]
    lines = [(card, found.rates[card["group"]], found.interval(card["group"])) for card in known]
    ends = np.array([0, found.rates[-1], *(x for _, rate, interval in lines for x in interval or [rate])])

    def place(value: float) -> str:
        return f"{100 * (value - ends.min()) / (np.ptp(ends) or 1):.1f}%"

    return {
        "title": found.title,
        "is_rate": found.measure.kind == "category",
        "overall": found.shown(-1),
        "lines": sorted(lines, key=lambda line: -line[1]),
        "place": place,
        "usual": place(found.rates[-1]),
    }


def alternatives(account: Account) -> list[Any]:
    table = account.fitted.alternatives
    return [] if table is None or table["n_clusters"].nunique() < 2 else list(table.itertuples(index=False))
