"""Spectral clustering of large tables, embeddings, graphs, images and video.

Public is what ``__all__`` lists, the command line and the model file. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigencut import graphs, metrics, plot
    from eigencut._core.errors import EigencutWarning, InputError
    from eigencut.cluster.estimators.clustering import SpectralClustering, load
    from eigencut.cluster.estimators.embedding import SpectralEmbedding
    from eigencut.cluster.estimators.multiview import MultiViewSpectralClustering
    from eigencut.cluster.tuning import tune
    from eigencut.segmentation import Segmenter, segment_image, segment_video
    from eigencut.solvers import KASP, LELVM, LLL, LSC, ONGR, SSSC, Nystrom

__version__ = "0.1.0"

__all__ = [
    "KASP",
    "LELVM",
    "LLL",
    "LSC",
    "ONGR",
    "SSSC",
    "EigencutWarning",
    "InputError",
    "MultiViewSpectralClustering",
    "Nystrom",
    "Segmenter",
    "SpectralClustering",
    "SpectralEmbedding",
    "graphs",
    "load",
    "metrics",
    "plot",
    "segment_image",
    "segment_video",
    "tune",
]

# Names load on first use, so that `eigencut --help` imports no numerical library.
_HOMES = {
    "_core.errors": ("EigencutWarning", "InputError"),
    "cluster.estimators.clustering": ("SpectralClustering", "load"),
    "cluster.estimators.embedding": ("SpectralEmbedding",),
    "cluster.estimators.multiview": ("MultiViewSpectralClustering",),
    "segmentation": ("Segmenter", "segment_image", "segment_video"),
    "solvers": ("KASP", "LELVM", "LLL", "LSC", "ONGR", "SSSC", "Nystrom"),
    "cluster.tuning": ("tune",),
}


def __getattr__(name: str) -> Any:
    if name in ("graphs", "metrics", "plot"):
        return import_module(f"eigencut.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"eigencut.{module}"), name)
    raise AttributeError(f"module 'eigencut' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
