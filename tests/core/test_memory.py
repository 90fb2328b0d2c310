from types import SimpleNamespace

import psutil
import pytest

from eigencut._core import memory

FREE, USED, NO_V1_LIMIT = 9000, 100, 2**63 - 4096
V1, V2 = "memory/{}/memory.limit_in_bytes".format, "./{}/memory.max".format


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        pytest.param(None, {}, FREE, id="not Linux"),
        pytest.param(None, {V2(""): 500}, 400, id="no proc"),
        pytest.param("0::/", {V2(""): "max"}, FREE, id="v2, no limit"),
        pytest.param("0::/", {V2(""): 10**6}, FREE, id="more than is free"),
        pytest.param("0::/", {V2(""): 50}, 0, id="used up"),
        pytest.param("0::/a/b", {V2("a"): 700, V2("a/b"): 500}, 400, id="v2, own group"),
        pytest.param("0::/a/b:c", {V2(""): 900, V2("a"): 500, V2("a/b:c"): "max"}, 400, id="v2, parent"),
        pytest.param("0::/a", {V2("other"): 500, V2("a/child"): 500}, FREE, id="other groups"),
        pytest.param("4:memory:/a", {V1("a"): NO_V1_LIMIT}, FREE, id="v1, no limit"),
        pytest.param("4:memory:/a/b\n1:cpu:/c\n0::/", {V1("a"): 500, V1("a/b"): 700}, 400, id="v1, parent"),
        pytest.param("4:cpu,memory:/a", {V1("a"): 500}, 400, id="v1, shared with another controller"),
        pytest.param("4:memory:/docker/abc", {V1(""): 500}, 400, id="v1, own group mounted as the root"),
    ],
)
def test_the_tightest_limit_of_the_process_counts(groups, files, expected, tmp_path, monkeypatch):
    for name, text in (files | ({"own": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=USED))
    assert memory.available() == expected
