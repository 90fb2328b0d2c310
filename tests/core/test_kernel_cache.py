import errno
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from numba.core.caching import IndexDataCacheFile

from eigencut._core import jit


@pytest.fixture
def source(tmp_path):
    write(path := tmp_path / "a_kernel.py", 1)
    return path


def write(source, value):
    source.write_text(f"from eigencut._core.jit import kernel\n@kernel\ndef number():\n    return {value}\n")


def fresh(source):
    """The kernel as a new process has it."""
    return runpy.run_path(str(source), run_name=__name__)["number"]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc", "*.nb?"])
@pytest.mark.parametrize("left", [0, 0.5], ids=["emptied", "cut short"])
def test_a_damaged_cache_is_made_anew(source, files, left):
    first = fresh(source)
    assert first() == 1
    for file in Path(first.stats.cache_path).glob(files):
        file.write_bytes(file.read_bytes()[: int(left * file.stat().st_size)])
    assert fresh(source)() == 1
    last = fresh(source)
    assert last() == 1 and last.stats.cache_hits


def test_a_cache_whose_folder_is_gone_for_good_is_done_without(source):
    folder = Path((number := fresh(source)).stats.cache_path)
    shutil.rmtree(folder)
    folder.touch()
    assert number() == 1


HOLDER = "import fcntl, sys; fcntl.lockf(file := open(sys.argv[1], 'a'), fcntl.LOCK_EX); print(); input()"


@pytest.mark.skipif(sys.platform == "win32", reason="Takes a POSIX lock.")
@pytest.mark.parametrize("finishes", [True, False])
def test_another_process_that_compiles_is_awaited_but_not_for_ever(source, finishes, monkeypatch):
    number, waits = fresh(source), []

    def sleep(_):
        waits.append(holder.communicate(b"\n") if finishes else None)

    monkeypatch.setattr(jit, "time", SimpleNamespace(monotonic=lambda: len(waits), sleep=sleep))
    command = [sys.executable, "-u", "-c", HOLDER, Path(number.stats.cache_path, "kernels.lock")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as holder:
        holder.stdout.readline()
        assert number() == 1
    assert len(waits) == (1 if finishes else jit._PATIENCE)


def test_a_full_disk_is_told_once_and_brings_no_older_code_back(source, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert fresh(source)() == 1
    write(source, 22)
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    jit._say_not_cached.cache_clear()
    assert [fresh(source)(), fresh(source)()] == [22, 22]
    assert caplog.text.count("NUMBA_CACHE_DIR") == 1
