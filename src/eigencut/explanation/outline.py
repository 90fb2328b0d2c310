"""The levels as nested, named groups."""

from dataclasses import dataclass, field

import numpy as np

from eigencut.explanation.account import Account
from eigencut.explanation.groups import Groups

MOST_GROUPS = 1_000  # In a level that is listed.


@dataclass
class Branch:
    level: int
    label: int
    name: str
    size: int
    cluster: int | None = None  # Its label, where it is one of the clusters that the page describes.
    parts: list["Branch"] = field(default_factory=list)


def outline(account: Account) -> list[Branch]:
    """The broadest groups. A group that does not split at a level is listed once."""
    fitted, top = account.fitted, Branch(-1, 0, "", -1)
    above, parents = np.zeros(len(fitted.labels), np.int32), [top]
    for level in range(fitted.levels.shape[1]):
        is_described = level == fitted.level
        groups = account.groups if is_described else Groups.of(fitted.labels_at(level))
        if groups.n_clusters > MOST_GROUPS:
            break
        names = account.names if is_described else account.names_of(groups)
        parent_of = np.zeros(len(groups), np.int32)
        parent_of[groups.codes] = above
        branches = []
        for group in range(groups.n_clusters):
            parent = parents[parent_of[group]]
            branch = Branch(level, int(groups.labels[group]), names[group], int(groups.sizes[group]))
            if branch.size == parent.size:
                branch = parent
            else:
                parent.parts.append(branch)
            if is_described:
                branch.cluster, branch.name = int(groups.labels[group]), names[group]
            branches.append(branch)
        above, parents = groups.codes, branches
    return top.parts
