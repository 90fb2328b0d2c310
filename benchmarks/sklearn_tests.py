"""scikit-learn's own tests of SpectralClustering and SpectralEmbedding, with the import swapped.

Arguments go to pytest. docs/scikit-learn.md gives the reason for each test that fails.
"""

import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

MODULES = {
    "sklearn.cluster.tests.test_spectral": "SpectralClustering",
    "sklearn.manifold.tests.test_spectral_embedding": "SpectralEmbedding",
}
FIXTURE = """
@pytest.fixture
def global_random_seed():
    return 42
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        for module, name in MODULES.items():
            source = Path(find_spec(module).origin).read_text("utf-8")
            swapped = f"{source}\nfrom eigencut import {name}\n{FIXTURE}"
            Path(folder, f"{module.rpartition('.')[2]}.py").write_text(swapped, "utf-8")
        quiet = ["-q", "--tb=line", "--disable-warnings", "-p", "no:cacheprovider"]
        return pytest.main([folder, "--rootdir", folder, *quiet, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
