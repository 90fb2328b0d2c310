import doctest
import inspect
import re

import pytest

import eigencut
from eigencut import graphs, metrics, plot

NAMES = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (eigencut, graphs, metrics, plot)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
METHODS = {
    f"{owner}.{name}": member
    for owner, kind in NAMES.items()
    if hasattr(kind, "fit") or kind is eigencut.Segmenter
    for name, member in inspect.getmembers_static(kind)
    # scikit-learn adds the `set_*_request` methods, as descriptors.
    if inspect.isfunction(member) and member.__module__.startswith("eigencut") and not name.startswith("_")
}
PUBLIC = NAMES | METHODS


def section(item, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.cleandoc(item.__doc__), re.M | re.S)
    return found[1] if found else ""


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_listed(name):
    item = PUBLIC[name]
    is_error = inspect.isclass(item) and issubclass(item, Exception)
    taken = set() if is_error else set(inspect.signature(item).parameters) - {"self"}
    entries = re.findall(r"^\**(\w+(?:, \w+)*)", section(item, "Parameters"), re.M)
    assert {word for entry in entries for word in entry.split(", ")} == taken


@pytest.mark.parametrize("name", NAMES)
def test_every_name_has_an_example(name):
    assert ">>>" in section(NAMES[name], "Examples")


@pytest.mark.filterwarnings("error::eigencut.EigencutWarning")
@pytest.mark.parametrize("name", [name for name, item in PUBLIC.items() if ">>>" in (item.__doc__ or "")])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert not doctest.DocTestRunner(verbose=False).run(example).failed
    assert not list(tmp_path.iterdir())
