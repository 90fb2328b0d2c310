import errno
import runpy
import shutil
from pathlib import Path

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


def test_a_full_disk_is_told_once_and_brings_no_older_code_back(source, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert fresh(source)() == 1
    write(source, 22)
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    jit._say_not_cached.cache_clear()
    assert [fresh(source)(), fresh(source)()] == [22, 22]
    assert caplog.text.count("NUMBA_CACHE_DIR") == 1
