"""The library names an option, and the command line spells it as a flag."""

import re
from pathlib import Path

import numpy as np
import pytest
from loopback import client  # noqa: F401
from people import people

import eigencut
from eigencut.cli import run

TABLE = people()[0]
GAP = TABLE.assign(age=TABLE.age.where(TABLE.index != 80))


@pytest.fixture
def said(tmp_path, monkeypatch, capsys):
    def say(content, flags=""):
        Path("rows.csv").write_text(
            content if isinstance(content, str) else content.to_csv(index=False), "utf-8"
        )
        run(["cluster", "rows.csv", "-k", "2", *flags.split()])
        return capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EIGENCUT_TRACEBACK", raising=False)
    return say


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (TABLE, "", "since their units differ (--no-scale)."),
        (TABLE, "--drop agee", "--drop: there is no column"),
        (TABLE, "--fill some", "--fill must be one of"),
        (GAP, "--fill refuse", "or cluster with --fill median."),
        ("1,2\n2,1\n4,4\n3,1\n", "", "is data (--header)."),
        ("a;b\n1.234;5\n987;6\n2.500;9\n", "", "with --decimal . or --decimal ,"),
        ("a\n01/02/2020\n03/04/2020\n01/02/2020\n", "", "Give --day-first or --month-first, or leave"),
        ("a,b\n" + "".join(f"x{i},y{i}\n" for i in range(9)), "", "give --sep, --header or --keep."),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "", "give --sep or --skip-rows."),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "people",
)
def test_options_are_spelled_as_flags(said, content, flags, words):
    assert words in said(content, flags)


def test_a_file_of_pairs_gets_no_advice_on_options_for_the_data(said):
    Path("pairs.csv").write_text("00000,00003\n00006,00009\n00012,00015,00018\n00021,00024\n")
    assert said(TABLE, "--must-link pairs.csv").endswith("must be in quotes.\n")


def test_a_worker_spells_flags_too(said, client, monkeypatch, capsys):
    said(TABLE, "--columns age,income --fill refuse --save model.npz")
    np.save("new.npy", GAP[["age", "income"]].to_numpy())
    monkeypatch.setattr("eigencut.io.tables.streamed.LARGE_VALUES", 10)
    assert run(["predict", "model.npz", "new.npy", "--scheduler", client.scheduler.address]) == 1
    assert "--fill median" in capsys.readouterr().err


def test_python_is_told_of_no_flags(said):
    said(TABLE, "--fill refuse --save model.npz")
    with pytest.raises(eigencut.InputError, match="`fill='median'`"):
        eigencut.load("model.npz").predict(GAP)
    for path in Path(eigencut.__file__).with_name("data").rglob("*.py"):
        assert not re.search(r"--[a-z]", path.read_text("utf-8")), path
