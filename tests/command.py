"""The command line, run in this process and in a folder of its own."""

import json
import shlex

import pytest

from eigencut.cli import run


class Command:
    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, line, status=0):
        outcome, shown = run(shlex.split(line)), self.capsys.readouterr()
        assert outcome == status, shown.err
        return shown

    def facts(self, line):
        """The JSON, with that of the first input merged in."""
        facts = json.loads(self(f"{line} --json").out)
        return facts | facts["inputs"][0] | {"notes": " ".join(facts["inputs"][0]["notes"])}

    def refusal(self, line):
        message = self(line, 1).err.splitlines()[-1]
        assert message.startswith("Error: ") and "unexpectedly" not in message
        return message


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EIGENCUT_TRACEBACK", raising=False)
    return Command(capsys)
