"""The manual's examples run, in the order of their page, and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from counts import cells, write_h5ad
from PIL import Image
from scipy.spatial.distance import cdist

import eigencut
from eigencut.cli import build_app, run

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page.name: re.findall(r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    for page in PAGES
}


def write_clip(name, frames):
    import av

    with av.open(name, "w") as clip:
        stream = clip.add_stream("mpeg4", 10, width=80, height=60)
        for frame in frames:
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        clip.mux(stream.encode())


def write_example_file(name):
    """Make up the file of this name, if it is one that console examples take for granted."""
    rng, group = np.random.default_rng(0), np.arange(90) % 3
    vectors = rng.normal(size=(90, 16)) + 8 * np.eye(16)[group]
    ids = [f"P{row}" for row in range(90)]
    table = pd.DataFrame({"id": ids, "height": vectors[:, 0], "width": vectors[:, 1]})
    people = table.assign(email=[f"{x}@example.com" for x in ids], segment=np.array([*"abc"])[group])
    pairs = [
        (a, b) for a in range(90) for b in range(a) if rng.random() < (0.4 if (a - b) % 3 == 0 else 0.01)
    ]
    subjects = np.array(["card was stolen", "transfer is pending", "app keeps crashing"])[group]
    tables = {
        "people.csv": people,
        "new-people.csv": people[:10],
        "names.csv": pd.DataFrame({"cluster": [0, 1], "name": ["Tall", "Wide"]}),
        "shape.csv": table[["id", "height"]],
        "colour.csv": table[["id", "width"]],
        "same.csv": pd.DataFrame({"a": ["P0"], "b": ["P3"]}),
        "apart.csv": pd.DataFrame({"a": ["P0"], "b": ["P1"]}),
        "calls.tsv": pd.DataFrame(pairs, columns=["source", "target"]),
        "purchases.csv": pd.DataFrame(pairs, columns=["customer", "product"]),
        "orders.csv": pd.DataFrame(pairs, columns=["order_id", "product"]),
        "shops.csv": pd.DataFrame({"lat": vectors[:, 0], "lon": vectors[:, 1], "visits": 1 + group}),
        "tickets.csv": pd.DataFrame({"id": ids, "subject": subjects}),
        "callers.csv": table.assign(id=range(90)),
        "cities.csv": pd.DataFrame(cdist(vectors, vectors), columns=ids),
    }
    photo, strokes = np.full((60, 80, 3), (90, 140, 220), np.uint8), np.zeros((60, 80, 3), np.uint8)
    photo[40:], photo[22:38, 12:28], photo[5:15, 60:70] = (60, 150, 60), (220, 50, 40), (250, 230, 60)
    strokes[2:5, 10:50], strokes[28:31, 15:25] = (255, 0, 0), (0, 0, 255)
    writers = {
        "tickets.parquet": pd.DataFrame({"subject": subjects, "vector": list(vectors)}).to_parquet,
        "cells.h5ad": lambda name: write_h5ad(cells()[0], name),
        "photo.jpg": Image.fromarray(photo).save,
        "strokes.png": Image.fromarray(strokes).save,
        "clip.mp4": lambda name: write_clip(name, [np.roll(photo, 2 * step, axis=1) for step in range(8)]),
    }
    if name in tables:
        tables[name].to_csv(name, sep="\t" if name.endswith(".tsv") else ",", index=False)
    elif name in writers:
        writers[name](name)


def wording(line):
    """A line of output without its figures and spacing, which may differ between machines."""
    return " ".join(re.sub(r"[\d.,]*\d", "0", line).split())


def check_command(line, promised, capsys):
    """Run an `eigencut` command. One that installs or measures is too slow, but what it names must exist."""
    match shlex.split(line, comments=True):
        case ["eigencut", *arguments]:
            for name in arguments:
                if "." in name and not Path(name).exists():
                    write_example_file(name)
            status, shown = run(arguments), capsys.readouterr()
            assert status == 0, f"{line}\n{shown.err}"
            printed = [wording(x) for x in (shown.err + shown.out).splitlines()]
            assert [x for x in promised if x != "..." and wording(x) not in printed] == [], shown
        case ["make", target, *_]:
            assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.M), line
        case ["python", "-m", module, *arguments]:
            script = ROOT / f"{module.replace('.', '/')}.py"
            source = script.read_text("utf-8") + (ROOT / "benchmarks/harness.py").read_text("utf-8")
            assert all(f'"{flag}"' in source for flag in arguments if flag.startswith("--")), line
        case words:
            assert words == ["pip", "install", "."], f"There is no check for: {line}"


@pytest.mark.parametrize("name", [name for name, blocks in EXAMPLES.items() if blocks])
def test_the_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in EXAMPLES[name]:
        if language == "python":
            exec(compile(block, name, "exec"), namespace)
            continue
        assert block.startswith("$ ")
        for command in re.split(r"^\$ ", block, flags=re.M)[1:]:
            line, *promised = command.splitlines()
            check_command(line, promised, capsys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and not anchor.startswith("eigencut."):  # `make docs` checks links to docstrings.
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


def test_the_reference_has_every_public_name_and_command():
    names = re.findall(r"^::: eigencut\.([\w.]+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
    assert set(names) == {*eigencut.__all__, *(f"graphs.{x}" for x in eigencut.graphs.__all__)} - {"graphs"}
    shown = re.findall(r"<!-- eigencut (\w+) --help", (ROOT / "docs/command-line.md").read_text("utf-8"))
    assert sorted(shown) == sorted(x.callback.__name__ for x in build_app().registered_commands)


def test_the_extras_that_the_manual_names_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    named = re.findall(r"`(\w+)` extra", manual) + ",".join(re.findall(r'"\.\[(.*?)\]"', manual)).split(",")
    assert set(named) <= set(extras)
