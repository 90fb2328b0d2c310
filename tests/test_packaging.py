import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import eigencut

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    junk = shutil.ignore_patterns("__pycache__", "*.egg-info", ".*")
    source = shutil.copytree(ROOT / "src", tmp_path / "src", ignore=junk)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    wanted = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert wanted <= set(wheel.namelist())


def test_every_public_name_loads_and_is_described():
    assert all(getattr(eigencut, name).__doc__ for name in eigencut.__all__)


def test_kernels_run_where_no_cache_is_writable():
    from eigencut._core.jit import kernel

    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # With no file, numba finds no place for a cache.
    assert kernel(namespace["double"])(21) == 42


def test_the_public_names_are_these():
    names = """
        KASP LELVM LLL LSC ONGR SSSC Nystrom EigencutWarning InputError MultiViewSpectralClustering Segmenter
        SpectralClustering SpectralEmbedding explain graphs load metrics plot segment_image segment_video tune
        TableEncoder cluster_anndata
    """
    assert sorted(eigencut.__all__) == sorted(names.split())
