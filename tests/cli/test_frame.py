import signal
import subprocess
import sys
import time

import pytest
from people import people

from eigencut._core import progress
from eigencut.cli import console

# Half-way through a file, in a call that Python cannot interrupt, and with a worker that never ends.
STUCK = """
import hashlib, sys, threading, time
from eigencut.cli.interrupts import stop_promptly
from eigencut._core.atomic import atomic

with stop_promptly(), atomic("labels.csv") as draft:
    draft.write_text("half")
    threading.Thread(target=time.sleep, args=(60,)).start()
    print("ready", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9) if sys.argv[1] == "native" else time.sleep(60)
"""


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from eigencut.cli import run; run(['--help']); run(['cluster', '--help']);"
        "print({'numpy', 'scipy', 'pandas', 'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--must-link" in shown
    assert shown.endswith("set()\n")


def test_clustering_a_table_loads_neither_scikit_learn_nor_scipys_statistics(tmp_path):
    people(200)[0].to_csv(tmp_path / "people.csv", index=False)
    script = (
        "import sys; from eigencut.cli import run; assert not run('cluster people.csv -o out.csv'.split());"
        "assert not {'sklearn', 'scipy.stats'} & set(sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Sends POSIX signals.")
@pytest.mark.parametrize(("call", "number"), [("native", signal.SIGINT), ("python", signal.SIGTERM)])
def test_a_signal_ends_any_work_and_leaves_no_file(tmp_path, call, number):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STUCK, call], cwd=tmp_path, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.1)
            process.send_signal(number)
            assert process.communicate(timeout=20)[1] == "Stopped.\n"
        finally:
            process.kill()
    assert process.returncode == 128 + number
    assert not list(tmp_path.iterdir())


def test_compiling_and_warnings_are_plain_lines_without_a_terminal(capsys):
    with console.plain_warnings(), console.working(), progress.stage("graph"):
        progress.listener().compiling()
        for _ in range(2):
            progress.finding("Odd \x1b[31mname.", warn=True)
    assert capsys.readouterr().err == f"{progress.COMPILING}\nWarning: Odd \\x1b[31mname.\n"


def test_an_unforeseen_error_has_no_traceback(capsys, monkeypatch):
    monkeypatch.delenv("EIGENCUT_TRACEBACK", raising=False)
    assert console.report_error(KeyError("x")) == 1
    assert capsys.readouterr().err.startswith("Error: eigencut failed unexpectedly (KeyError")
