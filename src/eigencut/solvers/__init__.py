"""One method a file, each from a graph or its nodes to an Embedding."""

from eigencut.solvers.auto import Auto
from eigencut.solvers.base import Method
from eigencut.solvers.exact import Exact
from eigencut.solvers.kasp import KASP
from eigencut.solvers.lelvm import LELVM
from eigencut.solvers.lll import LLL
from eigencut.solvers.lsc import LSC
from eigencut.solvers.nystrom import Nystrom
from eigencut.solvers.ongr import ONGR
from eigencut.solvers.sssc import SSSC

__all__ = ["KASP", "LELVM", "LLL", "LSC", "METHODS", "ONGR", "SSSC", "Auto", "Exact", "Method", "Nystrom"]

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Auto, LLL, Exact, ONGR, LSC, Nystrom, KASP, LELVM, SSSC)
}
