"""Spectral clustering of large tables, embeddings, graphs, images and video.

Public is what ``__all__`` lists, the command line and the model file. Everything else is internal.
"""

import lazy_loader as _lazy

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that `eigencut --help` imports no numerical library.
__getattr__, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)
