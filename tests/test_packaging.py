import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import eigencut

ROOT = Path(__file__).parent.parent


def test_the_wheel_built_from_the_source_archive_holds_every_file_of_the_package(tmp_path):
    def build(kind, folder):
        code = f"from setuptools.build_meta import build_{kind}; build_{kind}('dist')"
        subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, capture_output=True)
        return next((folder / "dist").iterdir())

    junk = shutil.ignore_patterns("__pycache__", "*.egg-info", ".*")
    source = shutil.copytree(ROOT / "src", tmp_path / "src", ignore=junk)
    for name in ("pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    wanted = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    subprocess.run([sys.executable, "-m", "tarfile", "-e", build("sdist", tmp_path), tmp_path], check=True)
    with zipfile.ZipFile(build("wheel", tmp_path / f"eigencut-{eigencut.__version__}")) as wheel:
        assert wanted <= set(wheel.namelist())


def test_the_changelog_has_the_version():
    assert f"\n## {eigencut.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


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
        TableEncoder TextEncoder cluster_anndata
    """
    assert sorted(eigencut.__all__) == sorted(names.split())
