"""The levels as nested, named groups."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from eigencut.explanation.account import Account

_NEARLY_ALL = 0.9  # A part with this share of its parent has no character of its own.


@dataclass
class Branch:
    level: int
    label: int
    name: str
    size: int
    last_level: int  # At which it is still whole.
    cluster: int | None = None  # Its label, where it is one of the clusters that the page describes.
    within: int | None = None  # The cluster that it is a part of.
    parts: list["Branch"] = field(default_factory=list)


def outline(account: Account) -> list[Branch]:
    """The broadest groups, and their parts. One that does not split is listed once."""
    fitted = account.fitted
    top = Branch(-1, 0, "", int((fitted.labels >= 0).sum()), -1)
    parents = [top]
    for level, (groups, names, parent_of) in enumerate(account.levels):
        is_described = groups is account.groups
        branches = []
        for group in range(groups.n_clusters):
            parent, label = parents[parent_of[group]], int(groups.labels[group])
            within = parent.within if parent.cluster is None else parent.cluster
            branch = Branch(level, label, names[group], int(groups.sizes[group]), level, within=within)
            if branch.size == parent.size and parent is not top:
                branch, parent.last_level = parent, level
            else:
                parent.parts.append(branch)
                if _NEARLY_ALL * parent.size <= branch.size < parent.size:
                    branch.name = "the rest"
            if is_described:
                branch.cluster, branch.name = label, names[group]
            branches.append(branch)
        parents = branches
    return top.parts


def stacked(branches: list[Branch], before: int = 0) -> Iterator[tuple[Branch, int]]:
    """Every branch, with the number of rows above it when each lies beside its parts."""
    for branch in branches:
        yield branch, before
        yield from stacked(branch.parts, before)
        before += branch.size
