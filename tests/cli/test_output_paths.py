import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from eigencut._core.atomic import atomic
from eigencut.cli import run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Uses links and POSIX's limits on names.")

TABLE_OUTPUTS = [
    *(f"cluster parts -k 2 {option}" for option in ("-o", "--save", "--report")),
    *(f"tune parts -k 2 {option}" for option in ("-o", "--save", "--table", "--map")),
    "predict model.npz parts -o",
]
OUTPUTS = [*TABLE_OUTPUTS, "segment frames -o", "segment frames --overlay", "demo -o"]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    monkeypatch.chdir(tmp_path)
    for folder in ("parts/2024", "frames/old", "elsewhere"):
        Path(folder).mkdir(parents=True)
    rng = np.random.default_rng(0)
    for place, name in enumerate(
        ["parts/a.parquet", "parts/2024/b", "linked.parquet", "elsewhere/d.parquet"]
    ):
        pd.DataFrame(rng.normal(50 * (place % 2), size=(30, 2)), columns=["x", "y"]).to_parquet(name)
    Path("parts/c.parquet").symlink_to("../linked.parquet")
    Path("parts/more").symlink_to("../elsewhere")
    Path("alias.csv").symlink_to("parts/a.parquet")
    for name in ("frames/1.png", "frames/2.gif", "linked.png"):
        Image.fromarray(np.repeat(np.uint8([0, 200]), 128).reshape(16, 16)).save(name)
    Path("frames/3.png").symlink_to("../linked.png")
    Path("model.npz").touch()


def contents():
    return {Path(top, name): Path(top, name).read_bytes() for top, _, names in os.walk(".") for name in names}


def refusal(command, output, capsys):
    assert run([*command.split(), str(output)]) == 1
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("commands", "parts"),
    [
        (TABLE_OUTPUTS, "parts/a.parquet parts/2024/b linked.parquet elsewhere/d.parquet alias.csv"),
        (
            ["segment frames -o", "segment frames --frames 0 --overlay"],
            "frames/1.png frames/2.gif linked.png",
        ),
    ],
)
def test_no_part_of_an_input_folder_is_overwritten(commands, parts, capsys):
    before = contents()
    for command in commands:
        for part in parts.split():
            assert f"{part} is an input" in refusal(command, part, capsys)
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        "cluster parts -k 2 -o parts/_labels.csv",
        "segment frames -k 2 -o frames/labels.npy --overlay frames/old/overlay.gif",
    ],
)
def test_a_file_that_is_not_read_may_be_written_in_an_input_folder_again_and_again(line, capsys):
    assert run(line.split()) == run(line.split()) == 0
    assert "input folder" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "line", ["cluster parts -k 2 -o parts/2024/new.parquet", "segment frames -k 2 --overlay frames/new.gif"]
)
def test_an_output_that_would_join_the_input_gets_a_warning(line, capsys):
    assert run(line.split()) == 0
    assert "will be read as a part of it next time" in capsys.readouterr().err


@pytest.mark.parametrize("command", OUTPUTS)
def test_what_cannot_be_written_is_refused_before_the_work(command, capsys):
    Path("loop.png").symlink_to("loop.png")
    Path("dangling.png").symlink_to("missing/out.png")
    deep = Path.cwd()
    while (room := os.pathconf(".", "PC_PATH_MAX") - 12 - len(bytes(deep))) > 0:
        deep /= "d" * min(room, 100)
    deep.mkdir(parents=True)
    unusable = ["loop.png", "loop.png/out.png", "dangling.png", "missing/out.png", "model.npz/out.png"]
    for output in [*unusable, "n" * 300 + ".png", deep / "o.png"]:
        assert refusal(command, output, capsys).startswith(f"Error: Cannot write {output}: ")
    assert not list(Path().glob(".eigencut-*"))


def test_the_longest_name_is_written():
    path = Path("m." + "x" * (os.pathconf(".", "PC_NAME_MAX") - 2))
    with atomic(path) as draft:
        draft.write_text("whole")
    assert path.read_text() == "whole"


@pytest.mark.parametrize("command", TABLE_OUTPUTS)
def test_a_name_of_another_format_is_refused_before_the_work(command, capsys):
    for name in ("out.feather", "out.pkl", "out.gz", "out.parquet.gz", "out.csv.zip", "out.docx"):
        message = refusal(command, name, capsys)
        assert message.startswith("Error: Cannot write") and "Name it ." in message
        assert not Path(name).exists()
