"""One method a file, each from a Problem to a Solution."""

from eigencut.solvers.auto import Auto
from eigencut.solvers.base import Method
from eigencut.solvers.exact import Exact
from eigencut.solvers.lll import LLL

__all__ = ["LLL", "METHODS", "Auto", "Exact", "Method"]

METHODS: dict[str, type[Method]] = {method.name: method for method in (Auto, LLL, Exact)}
