import os
import subprocess
import sys
from unittest.mock import MagicMock

import numba
import numpy as np
import pytest
from command import command  # noqa: F401

from eigencut._core import jit
from eigencut._core.jit import awaits_caching, filled, prefetch
from eigencut.cli.warm_up import WARM_UPS

AFTER_COMPILING = """
import numpy as np, scipy.sparse as sp
from numba.core import event
from eigencut import SpectralClustering, cli, segment_image

def loaded():
    import gc, numba
    kernels = [one for one in gc.get_objects() if isinstance(one, numba.core.dispatcher.Dispatcher)]
    ours = [one for one in kernels if one.__module__.startswith("eigencut")]
    return {(one.__name__, str(kind)) for one in ours for kind in one.signatures}

assert cli.run(["compile", "-q"]) == 0
before = loaded()
X = np.random.default_rng(0).normal(size=(300, 90)) + 3 * (np.arange(300) % 3)[:, None]
frozen = X.astype("float32")
frozen.flags.writeable = False
for table in (X[:, :2], X[:, ::9].astype("int16"), np.asfortranarray(X), frozen, sp.csc_array(X)):
    model = SpectralClustering("auto", metric="cosine" if table is frozen else "euclidean").fit(table)
    model.predict(table), model.levels_
SpectralClustering(5, affinity="precomputed").fit((model.affinity_matrix_ > 0).astype("int8"))
for picture in (X[:60, :60], X.reshape(90, 100, 3).astype("uint16"), X.reshape(60, 90, 5)):
    segment_image(picture, 3)
    strokes = np.zeros(picture.shape[:2], "uint8")
    strokes[:9, :9], strokes[40:, 40:] = 1, 2
    segment_image(picture, scribbles=strokes)
assert not loaded() - before, loaded() - before
"""


def test_no_input_needs_a_kernel_that_compile_has_left_out():
    run = subprocess.run([sys.executable, "-c", AFTER_COMPILING], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_kernel_awaits_caching_until_it_is_compiled_and_after_an_edit(tmp_path, monkeypatch):
    source = tmp_path / "one_kernel.py"
    source.write_text("from eigencut._core.jit import kernel\n@kernel\ndef one():\n    return 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    one = __import__("one_kernel").one
    assert awaits_caching(one) and one() == 1 and not awaits_caching(one)
    os.utime(source, (source.stat().st_mtime + 3600,) * 2)
    assert awaits_caching(one)
    assert not awaits_caching(one.py_func)  # What a kernel is under NUMBA_DISABLE_JIT.


@pytest.mark.parametrize("jobs", [1, 2, 9])
def test_other_processes_share_the_warm_ups_as_jobs_allow(jobs, command, monkeypatch):
    monkeypatch.setattr(jit, "awaits_caching", lambda kernel: True)
    monkeypatch.setattr("eigencut.cli.warm_up.subprocess", started := MagicMock())
    np.save("rows.npy", np.random.default_rng(0).normal(size=(60, 3)))
    command(f"cluster rows.npy -k 2 --jobs {jobs}")
    shares = [call.args[0][4:] for call in started.Popen.call_args_list]
    assert len(shares) == min(jobs - 1, 3)
    assert [name for share in shares for name in share] == list(WARM_UPS) * (jobs > 1)


def test_filling_and_fetching_do_in_a_kernel_what_they_do_in_python():
    def make():
        flags = filled(np.empty(3, np.bool_), True)
        prefetch(flags, 99)
        return flags, filled(np.empty((2, 3), np.float32), np.inf), filled(np.empty(0, np.int32), -1)

    assert all(np.array_equal(*pair) for pair in zip(make(), numba.njit(make)(), strict=True))
